"""Solutions to lesson 13."""

import numpy as np

import minstats as ms


def interquartile_range(x):
    return ms.quantile(x, 0.75) - ms.quantile(x, 0.25)


def soft_max(x):
    top = x.max(axis=0)
    e = np.exp(x - top)
    # The shares are a softmax: the rule for ties, made smooth.
    return top + np.log(e.mean(axis=0)), lambda g: g * e / e.sum(axis=0)
