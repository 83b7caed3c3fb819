"""The mean and the central moments of one (n, C) set (equations 2 and 3), and their gradients.

An explicit form returns the value and a backward function. That function is given g, the loss's gradient at the
value, and returns the loss's gradient at x.
"""

from math import prod

from minstats.core.backend import Array, array_module
from minstats.core.op import untraced
from minstats.core.tape import Backward


def total(x: Array) -> Array:
    return x.sum(axis=0)


def total_explicit(x: Array) -> tuple[Array, Backward]:
    """d/dx_i = 1."""
    return total(x), lambda g: g * array_module(x).ones_like(x)


def mean(x: Array) -> Array:
    return x.sum(axis=0) / len(x)


def mean_explicit(x: Array) -> tuple[Array, Backward]:
    """d/dx_i = 1/n."""
    return mean(x), lambda g: g * array_module(x).ones_like(x) / len(x)


def moment(x: Array, k: int) -> Array:
    """m_k = mean(c^k), with c = x - mean(x). The power is written as a product of k copies of c."""
    return mean(prod([centred(x)] * k))


def moment_explicit(x: Array, k: int) -> tuple[Array, Backward]:
    """Moving point i moves its own c_i, and through the mean it moves every c_j: dc_j/dx_i = [i = j] - 1/n. So

    dm_k/dx_i = (1/n) sum_j k c_j^(k-1) ([i = j] - 1/n) = (k/n) (c_i^(k-1) - mean(c^(k-1))).
    """
    power = prod([centred(x)] * (k - 1))
    return moment(x, k), lambda g: g * k / len(x) * (power - mean(power))


def centred(x: Array) -> Array:
    """x - mean(x). Far from the origin a mean is off by its rounding, which a second mean then removes."""
    c = x - mean(untraced(x))  # A constant shift changes no central moment, so it needs no gradient.
    return c - mean(c)
