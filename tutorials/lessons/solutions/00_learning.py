"""Solutions to lesson 0."""

import numpy as np


def bias_slope(w, b, x, target):
    return np.mean(2 * (w * x + b - target))


def best_weight(x, target):
    # Only a model as simple as a line has such a formula. For a net, we have to walk downhill.
    return np.mean(target * x) / np.mean(x * x)
