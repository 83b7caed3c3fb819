"""Solutions to lesson 7."""

import numpy as np


def layer_norm(x):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)


def folded(W, b, scale, shift, m1, sigma):
    return W * scale / sigma, (b - m1) * scale / sigma + shift


def uncorrected_step(t):
    # This is 3.2 in the first step, and peaks at 6.6 in the twelfth. With the correction it is always 1.
    return (1 - 0.9**t) / np.sqrt(1 - 0.999**t)
