"""Solutions to lesson 5."""

import numpy as np


def softmax(z):
    powers = np.exp(z - z.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def final_velocity(gradient, momentum):
    # So a momentum of 0.9 makes the steps ten times as long, wherever the gradient keeps its direction.
    return gradient / (1 - momentum)
