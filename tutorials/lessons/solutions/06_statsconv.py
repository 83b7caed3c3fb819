"""Solutions to lesson 6."""

import numpy as np


def tanh(x):
    y = np.tanh(x)
    return y, lambda g: (g * (1 - y * y),)


def add_to_points(points, per_set):
    return points + per_set[:, None], lambda g: (g, g.sum(axis=1))


def statistics_of_copies(per_set):
    # The mean, max, min and median are the value itself, and every central moment is 0.
    return per_set[:, None] * np.array([1, 0, 0, 0, 0, 0, 1, 1, 1])[:, None]
