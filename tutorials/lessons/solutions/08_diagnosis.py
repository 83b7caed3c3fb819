"""Solutions to lesson 8."""

import numpy as np


def worst_confusion(table):
    errors = table - np.diag(table.diagonal())
    return np.unravel_index(errors.argmax(), errors.shape)


def clipped(gradients, limit):
    # One factor for all the arrays keeps the direction. Clipping each on its own would turn it.
    length = np.sqrt(sum((g**2).sum() for g in gradients.values()))
    return {name: g * limit / max(length, limit) for name, g in gradients.items()}


def sparse_moment6(p):
    # For a small p this is about 1 / p^2: a variance of 1 puts no bound on moment 6.
    return (p * (1 - p) ** 6 + (1 - p) * p**6) / (p * (1 - p)) ** 3
