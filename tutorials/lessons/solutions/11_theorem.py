"""Solutions to lesson 11."""

import numpy as np


def slope(sizes, errors):
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0]


def mode_counterexample():
    # Both values are commonest, and the first one wins. Random decimals would be such a set too.
    return np.array([[0.0], [1.0]])


def unsettled_sample(rng, n):
    # Whether the lower lump gets more or less than a quarter of the points is a toss-up at every n.
    return np.where(rng.random(n) < 0.25, -1.0, 1.0)
