"""All the order statistics of a block from one sort, and their gradient."""

import numpy as np
from numpy.typing import DTypeLike

from minstats.core.backend import Array
from minstats.fast.blocks import Block, row_sum
from minstats.fast.reductions import middle_extreme


def order_statistics(x: Array, ranks: Array, block: Block) -> Array:
    """Sort a block (channels, sets, n) once, and return the values at `ranks` (R, sets), as (R, channels, sets)."""
    block.pad(x, np.nan)  # Padding sorts last, and later equals nothing.
    ordered = x.copy()
    ordered.sort(axis=-1)
    return ordered[:, np.arange(x.shape[1]), ranks].swapaxes(0, 1)


def extremes(x: Array, ends: list[str], block: Block) -> Array:
    """Find a block's "min", "max" or both without a sort, as (ends, channels, sets)."""
    found = []
    for end in ends:
        block.pad(x, np.inf if end == "min" else -np.inf)
        values = middle_extreme(x.reshape(-1, x.shape[-1], 1), end)
        found.append(values.reshape(x.shape[:-1]))
    block.pad(x, np.nan)
    return np.stack(found)


def share_gradient(x: Array, value: Array, upstream: Array, out: Array) -> None:
    """Add to `out` the gradient of one order statistic: upstream / (number of ties) at each tied point."""
    tied = (x == value[..., None]).astype(x.dtype)
    tied *= (upstream / row_sum(tied))[..., None]
    out += tied


def order_gradient(x: Array, values: Array, upstream: Array, out: Array) -> None:
    """Do what `share_gradient` does, for every rank. Row 0 of `values` is the lowest rank."""
    # After ReLU half a channel is tied at its lowest value, and that takes a pass over all the points.
    is_lowest = values == values[0]
    share_gradient(x, values[0], (upstream * is_lowest).sum(axis=0), out)
    if len(values) == 1:
        return
    # Any higher value belongs to a point or two, so it is faster to list those and leave the rest alone.
    higher = np.where(is_lowest, np.nan, values)[1:]
    place = np.flatnonzero(x == higher[..., None])  # In an array (ranks, channels, sets, n).
    tie = place // x.shape[-1]  # Points with one rank in one row are tied.
    np.add.at(out.reshape(-1), place % x.size, equal_shares(upstream[1:], tie, x.dtype))


def equal_shares(upstream: Array, tie: Array, dtype: DTypeLike) -> Array:
    """Share out gradients among listed points. Point i belongs to the entry `tie[i]` of the flattened upstream."""
    tie_sizes = np.bincount(tie)[tie].astype(dtype)
    return upstream.take(tie) / tie_sizes
