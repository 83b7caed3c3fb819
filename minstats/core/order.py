"""Order statistics of one (n, C) set: the min, the median, the max and other quantiles, and their gradients.

The value of rank r is one of the points, so its gradient is 1 there and 0 elsewhere. If several points have
that value, they share the gradient equally. Picking one would make the gradient depend on their order, and ReLU
makes such ties routine.
"""

import numpy as np

from minstats.core.backend import Array, array_module
from minstats.core.op import Op, namespace, untraced
from minstats.core.tape import Backward
from minstats.errors import MinstatsError


def quantile(x: Array, q: float) -> Array:
    """Return a quantile of each channel. Tied points share its gradient.

    Parameters
    ----------
    x : array
        One set, shaped (n, C).
    q : float
        0 gives the min, 0.5 the median and 1 the max.

    Examples
    --------
    >>> ms.quantile(np.array([[4.0], [1.0], [2.0], [9.0]]), 0.25).tolist()
    [1.5]
    """
    low, high = (mean_of_ties(x, value) for value in values_around(untraced(x), q))
    return (low + high) / 2


def quantile_explicit(x: Array, q: float) -> tuple[Array, Backward]:
    """Each of the two values gets half of g, which the points that have that value share."""
    at_low, at_high = ((x == value).astype(x.dtype) for value in values_around(x, q))
    return quantile(x, q), lambda g: g * (at_low / at_low.sum(axis=0) + at_high / at_high.sum(axis=0)) / 2


def median(x: Array) -> Array:
    """Return the median of each channel. Tied points share its gradient.

    Parameters
    ----------
    x : array
        One set, shaped (n, C).

    Examples
    --------
    >>> ms.median(np.array([[4.0], [1.0], [2.0], [9.0]])).tolist()
    [3.0]
    """
    return quantile(x, 0.5)


def quantile_ranks(n: Array, q: float) -> tuple[Array, Array]:
    """Return the two ranks, counted from 0, whose values average to quantile q of n points.

    They differ only where q cuts exactly between two points. This is NumPy's `averaged_inverted_cdf`: it
    gives the usual median and, unlike interpolation, does not move when every point is repeated
    (unless, as in NumPy, n * q just misses a whole number by rounding).
    """
    if not 0 <= q <= 1:
        raise MinstatsError(f"a quantile lies between 0 and 1, not at {q}")
    cut = n * q
    low = np.maximum(np.ceil(cut) - 1, 0)
    high = np.minimum(np.floor(cut), n - 1)
    return low.astype(int), high.astype(int)


def values_around(x: Array, q: float) -> list[Array]:
    """Return the two values of each channel whose mean is its quantile q."""
    ordered = array_module(x).sort(x, axis=0)
    return [ordered[int(rank)] for rank in quantile_ranks(len(x), q)]


def mean_of_ties(x: Array, value: Array) -> Array:
    """Write `value` as the mean of the points that have it, so that autograd shares its gradient among them."""
    tied = (untraced(x) == value).astype(value.dtype)
    return value + (change_in(x) * tied).sum(axis=0) / tied.sum(axis=0)


def change_in(x: Array) -> Array:
    """Return zeros that have the gradient of x. Infinite points are left out, since inf - inf is NaN."""
    x = namespace(x).where(abs(untraced(x)) == np.inf, 0, x)
    return x - untraced(x)


@Op
def sort(x: Array) -> Array:
    """Put each channel in ascending order. Unlike NumPy's sort it has a gradient, which tied points share.

    Parameters
    ----------
    x : array
        One set, shaped (n, C).

    Examples
    --------
    >>> ms.sort(np.array([[4.0], [1.0], [2.0], [9.0]]))[:, 0].tolist()
    [1.0, 2.0, 4.0, 9.0]
    """
    plain = untraced(x)
    rows = np.arange(len(x))[:, None]
    channels = np.arange(x.shape[1])
    order = plain.argsort(axis=0)
    ordered = plain[order, channels]
    # Ties are now neighbours, from row `first` to row `last`. As in `mean_of_ties`, each is written as their mean.
    rises = ordered[1:] != ordered[:-1]
    edge = np.ones_like(ordered[:1], bool)
    is_first = np.vstack([edge, rises])
    is_last = np.vstack([rises, edge])
    first = np.maximum.accumulate(np.where(is_first, rows, 0))
    last_rows = np.where(is_last, rows, len(x))
    last = np.minimum.accumulate(last_rows[::-1])[::-1]  # From the bottom up, each row finds the next that is last.
    change = change_in(x)[order, channels].astype(np.float64)
    running = namespace(x).cumsum(change.T, axis=1).T
    total_change = running[last, channels] - running[first, channels] + change[first, channels]
    mean_change = total_change / (last - first + 1)
    return ordered + mean_change.astype(plain.dtype)


@sort.explicit
def sort_explicit(x: Array) -> tuple[Array, Backward]:
    """A point gets the gradient of its rank. Tied points get the mean over their ranks."""
    xp = array_module(x)
    ordered = xp.sort(x, axis=0)

    def of_channel(values: Array, ordered: Array, g: Array) -> Array:
        first, stop = (xp.searchsorted(ordered, values, side=side) for side in ("left", "right"))
        running = xp.concatenate([xp.zeros(1), xp.cumsum(g.astype("float64"))])
        return ((running[stop] - running[first]) / (stop - first)).astype(x.dtype)

    def backward(g: Array) -> Array:
        channels = list(map(of_channel, x.T, ordered.T, g.T))
        return xp.stack(channels, axis=1)

    return ordered, backward
