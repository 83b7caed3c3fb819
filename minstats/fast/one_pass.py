"""The built-in statistics of a whole batch as one op, with one pass over the points and one sort."""

from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from minstats.core.backend import Array, on_gpu
from minstats.core.layout import Layout
from minstats.core.op import Op
from minstats.core.order import quantile_ranks
from minstats.core.pooling import pool
from minstats.core.replacements import plain
from minstats.core.sets import Sets
from minstats.core.statistic import Moment, Quantile, Statistic, Sum
from minstats.core.tape import Backward
from minstats.fast import gpu
from minstats.fast.blocks import Block, blocks_of
from minstats.fast.buffers import empty
from minstats.fast.power_sums import gradient_polynomial, moments, moments_gradient
from minstats.fast.ranks import extremes, order_gradient, order_statistics
from minstats.fast.threads import for_each


@Op
def built_in(points: Array, shared: Array | None, *, layout: Layout, chosen: tuple[Statistic, ...]) -> Array:
    """Compute the chosen statistics of each set, as (sets, statistics, channels)."""
    return plain(pool)(Sets(points, layout, shared), chosen)


def moment_order(statistic: Statistic) -> int:
    """Return the order of the moment from which a built-in statistic follows, or 0 for a quantile."""
    if isinstance(statistic, Moment):
        return statistic.k
    if isinstance(statistic, Sum):
        return 1
    return 0


class Plan:
    """The rows that one pass computes, moments first and then ranks, and how the statistics follow from them.

    Each statistic is the mean of two rows: of two ranks for a quantile, and otherwise of one row twice.
    """

    def __init__(self, layout: Layout, chosen: tuple[Statistic, ...], dtype: DTypeLike) -> None:
        n = layout.sizes
        xp = layout.xp
        self.n = n.astype(dtype)
        self.highest = max(1, *map(moment_order, chosen))

        # A rank has an entry for each set, since the sizes may differ. Quantiles that need the same rank share it.
        ranks_of: dict[Statistic, list[tuple[int, ...]]] = {}
        for statistic in chosen:
            if isinstance(statistic, Quantile):
                ranks_of[statistic] = [tuple(rank.tolist()) for rank in quantile_ranks(n, statistic.q)]
        ranks = sorted({rank for pair in ranks_of.values() for rank in pair})
        self.ranks = xp.asarray(np.array(ranks, int).reshape(-1, len(n)))

        # If the only ranks are the first and the last, no sort is needed.
        first_rank = (0,) * len(n)
        last_rank = tuple((n - 1).tolist())
        end_names = {first_rank: "min", last_rank: "max"}
        self.ends: list[str] = []
        if all(rank in end_names for rank in ranks):
            self.ends = [end_names[rank] for rank in ranks]

        # statistic = weight * (rows[first] + rows[second]). The weight is 1/2, or n/2 to turn a mean into a sum.
        pairs = []
        for statistic in chosen:
            if statistic in ranks_of:
                pairs.append([self.highest + ranks.index(rank) for rank in ranks_of[statistic]])
            else:
                row = moment_order(statistic) - 1
                pairs.append([row, row])
        self.first, self.second = np.transpose(pairs)
        is_sum = np.array([isinstance(statistic, Sum) for statistic in chosen])
        self.weight = xp.asarray(np.where(is_sum[:, None, None], self.n, 1) / 2)

        # For the backward pass: uses[row, statistic] counts how often that statistic takes that row.
        one_hot = np.eye(self.highest + len(ranks), dtype=dtype)
        self.uses = xp.asarray((one_hot[self.first] + one_hot[self.second]).T)

        # A shared channel is constant within its set, so each statistic is a known multiple of it. (With the sum,
        # which is not, `batched_pool` writes shared channels out.)
        self.multiples = xp.asarray(np.array([statistic.constant or 0 for statistic in chosen], dtype))


plan_for = lru_cache(maxsize=8)(Plan)  # Every layer of a net needs the same one.

# What the backward needs of a block: the block, its points, and their mean in the two parts that `moments` gives.
SavedBlock = tuple[Block, Array, list[Array]]


@built_in.explicit
def built_in_explicit(
    points: Array, shared: Array | None, *, layout: Layout, chosen: tuple[Statistic, ...]
) -> tuple[Array, Backward]:
    """Fill the plan's rows block by block, and combine them. All the moments share one pass, and all ranks a sort."""
    plan = plan_for(layout, chosen, points.dtype)
    if on_gpu(points):
        return gpu.statistics(points, shared, layout, plan)
    points = np.ascontiguousarray(points)
    channels = len(points)  # In the table, the shared channels come after these.
    rows = np.empty((len(plan.uses), channels, len(layout)), points.dtype)
    moment_rows = rows[: plan.highest]
    rank_rows = rows[plan.highest :]

    def forward(block: Block) -> SavedBlock:
        x = block.take(points)
        found, mean_parts = moments(x, plan.n[block.sets], plan.highest, block)
        block.store(moment_rows, found)
        if plan.ends:
            block.store(rank_rows, extremes(x, plan.ends, block))
        elif len(rank_rows):
            block.store(rank_rows, order_statistics(x, plan.ranks[:, block.sets], block))
        return block, x, mean_parts

    saved_blocks = for_each(blocks_of(points, layout), forward)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dstatistics = upstream[..., :channels].transpose(1, 2, 0)  # (statistics, channels, sets), like the rows.
        weighted = (dstatistics * plan.weight).astype(points.dtype, copy=False)
        drows = (plan.uses @ weighted.reshape(len(chosen), -1)).reshape(rows.shape)
        dranks = drows[plan.highest :]
        coefficients = gradient_polynomial(moment_rows, drows[: plan.highest], plan.n)
        gradient = empty(points.shape, points)

        def fill(saved: SavedBlock) -> None:
            block, x, mean_parts = saved
            out = block.buffer(gradient)
            moments_gradient(x, mean_parts, block.of(coefficients), out)
            if len(rank_rows):
                order_gradient(x, block.of(rank_rows), block.of(dranks), out)
            block.put(gradient, out)

        for_each(saved_blocks, fill)
        if shared is None:
            return gradient, None
        return gradient, plan.multiples @ upstream[..., channels:]

    if np.isnan(moment_rows[0]).any():  # A sort puts NaN last, where the min and the median would not notice it.
        has_nan = np.logical_or.reduceat(np.isnan(points), layout.starts[:-1], axis=1)
        rank_rows[:, has_nan] = np.nan

    shared_channels = 0 if shared is None else shared.shape[1]
    table = np.empty((len(layout), len(chosen), channels + shared_channels), points.dtype)
    values = (rows[plan.first] + rows[plan.second]) * plan.weight
    table[..., :channels] = values.transpose(2, 0, 1)
    if shared is not None:
        np.multiply(shared[:, None], plan.multiples[:, None], out=table[..., channels:])
    return table, backward
