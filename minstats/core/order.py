"""Order statistics, and the rule for their gradient: tied points share it equally.

The value of rank r is one of the points, so its gradient is 1 there and 0 elsewhere. If several points have
that value, picking one would make the gradient depend on their order, and ReLU makes such ties routine.
"""

import numpy as np

from minstats.core.backend import Array, array_module
from minstats.core.op import Op, namespace, untraced
from minstats.core.tuning.blocks import Block, total
from minstats.errors import MinstatsError


def quantile_ranks(n: Array, q: float) -> tuple[Array, Array]:
    """The two ranks, counted from 0, whose values average to quantile q of n points.

    They differ only where q cuts exactly between two points. This is NumPy's `averaged_inverted_cdf`: it
    gives the usual median and, unlike interpolation, does not move when every point is repeated
    (unless, as in NumPy, n * q just misses a whole number by rounding).
    """
    if not 0 <= q <= 1:
        raise MinstatsError(f"a quantile lies between 0 and 1, not at {q}")
    cut = n * q
    return np.maximum(np.ceil(cut) - 1, 0).astype(int), np.minimum(np.floor(cut), n - 1).astype(int)


def shared_among_ties(x: Array, value: Array) -> Array:
    """`value`, written as the mean of the points that have it, so that autograd shares its gradient."""
    tied = (untraced(x) == value).astype(value.dtype)
    motion = x - untraced(x)  # Zero, but with the gradient of x.
    return value + (motion * tied).sum(axis=0) / tied.sum(axis=0)


def quantile(x: Array, q: float) -> Array:
    """Quantile q of each channel of an (n, C) set: 0 is the min, 0.5 the median and 1 the max."""
    ordered = array_module(untraced(x)).sort(untraced(x), axis=0)
    low, high = (shared_among_ties(x, ordered[int(rank)]) for rank in quantile_ranks(len(x), q))
    return (low + high) / 2


def median(x: Array) -> Array:
    """The median of each channel of an (n, C) set."""
    return quantile(x, 0.5)


@Op
def sort(x: Array) -> Array:
    """Each channel of an (n, C) set in ascending order. autograd cannot differentiate NumPy's sort."""
    plain = untraced(x)
    if plain is x:
        return array_module(x).sort(x, axis=0)
    rows, channels = np.arange(len(x))[:, None], np.arange(x.shape[1])
    order = plain.argsort(axis=0)
    ordered = plain[order, channels]
    # Ties are now neighbours. Every row learns where its stretch of equal values starts and stops.
    rises = ordered[1:] != ordered[:-1]
    edge = np.ones_like(ordered[:1], bool)
    first = np.maximum.accumulate(np.where(np.vstack([edge, rises]), rows, 0))
    last = np.minimum.accumulate(np.where(np.vstack([rises, edge]), rows, len(x))[::-1])[::-1]
    motion = (x - plain)[order, channels].astype(np.float64)
    running = namespace(x).cumsum(motion.T, axis=1).T
    mean_motion = (running[last, channels] - running[first, channels] + motion[first, channels]) / (last - first + 1)
    return ordered + mean_motion.astype(plain.dtype)


def order_statistics(x: Array, ranks: Array, block: Block) -> Array:
    """From one sort of a block (channels, sets, n), the values at `ranks` (R, sets), as (R, channels, sets)."""
    block.blank(x, np.nan)  # Slack sorts last, and later equals nothing.
    ordered = x.copy()
    ordered.sort(axis=-1)
    return ordered[:, np.arange(x.shape[1]), ranks].swapaxes(0, 1)


def extremes(x: Array, ends: list[str], block: Block) -> Array:
    """The same for the "min" and the "max" alone, which need no sort."""
    found = []
    for end in ends:
        block.blank(x, np.inf if end == "min" else -np.inf)
        place = x.argmin(axis=-1) if end == "min" else x.argmax(axis=-1)  # Faster than `min` and `max`.
        found.append(np.take_along_axis(x, place[..., None], axis=-1)[..., 0])
    block.blank(x, np.nan)
    return np.stack(found)


def share_gradient(x: Array, value: Array, upstream: Array, out: Array) -> None:
    """Add to `out` the gradient of one order statistic: upstream / (number of ties) at each tied point."""
    tied = (x == value[..., None]).astype(x.dtype)
    tied *= (upstream / total(tied))[..., None]
    out += tied


def order_gradient(x: Array, values: Array, upstream: Array, out: Array) -> None:
    """`share_gradient` for every rank. Row 0 of `values` is the lowest rank."""
    # After ReLU half a channel is tied at its lowest value, and that takes a pass over all the points.
    lowest = values == values[0]
    share_gradient(x, values[0], (upstream * lowest).sum(axis=0), out)
    if len(values) == 1:
        return
    # Any higher value belongs to a point or two, so it is faster to list those and leave the rest alone.
    higher = np.where(lowest, np.nan, values)[1:]
    chosen = x == higher[0, ..., None]
    for value in higher[1:]:
        chosen |= x == value[..., None]
    place = np.flatnonzero(chosen)
    row = place // x.shape[-1]
    # Each listed point, with every rank whose value it has.
    rank, point = np.nonzero(x.take(place) == higher.reshape(len(higher), -1)[:, row])
    tie = rank * values[0].size + row[point]  # Points with one rank in one row are tied.
    share = upstream[1:].take(tie) / np.bincount(tie)[tie].astype(x.dtype)
    np.add.at(out.reshape(-1), place[point], share)
