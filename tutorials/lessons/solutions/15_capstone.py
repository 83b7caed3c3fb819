"""Solutions to lesson 15."""

import numpy as np

import minstats as ms
from minstats import transforms


def silu_explicit(x):
    sigmoid = 1 / (1 + np.exp(-x))
    return x * sigmoid, lambda g: (g * (sigmoid + x * sigmoid * (1 - sigmoid)),)


class SelfAttention(ms.Module):
    def __init__(self, width, rng):
        self.query = ms.Linear(width, width, rng=rng)
        self.key = ms.Linear(width, width, rng=rng)
        self.value = ms.Linear(width, width, rng=rng)

    def forward(self, x, training, rng):
        z = self.query(x) @ self.key(x).T / x.shape[1] ** 0.5
        return x + ms.softmax(z) @ self.value(x)


def new_pipeline():
    return transforms.Compose([transforms.UnitSphere(), transforms.Standardize()])
