"""Solutions to lesson 14."""

import numpy as np


def edge_kernel():
    # Each row adds up to 0, so a picture that is constant along its rows gives 0.
    return np.array([[-1, 1], [-1, 1]])


def receptive_field(layers, K):
    # Each layer widens it by K - 1. So a convolution needs many layers to see a whole picture, and StatsConv needs one.
    return layers * (K - 1) + 1


def max_pool(x):
    height, width = x.shape
    blocks = x.reshape(height // 2, 2, width // 2, 2)
    top = blocks.max(axis=(1, 3), keepdims=True)

    def backward(g):
        tied = blocks == top
        shares = tied / tied.sum(axis=(1, 3), keepdims=True)
        return ((shares * g[:, None, :, None]).reshape(x.shape),)

    return top[:, 0, :, 0], backward
