"""The built-in statistics of a whole batch as one op, with one pass over the points and one sort."""

from functools import lru_cache
from typing import Any

import numpy as np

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
    return plain(pool)(Sets(points, layout, shared), chosen)


class Plan:
    """The rows that one pass computes, moments first and then ranks, and how the statistics follow from them.

    Each statistic is the mean of two rows: of two ranks for a quantile, and otherwise of one row twice.
    """

    def __init__(self, layout: Layout, chosen: tuple[Statistic, ...], dtype: Any) -> None:
        n, xp = layout.sizes, layout.xp
        self.n = n.astype(dtype)
        orders = [s.k if isinstance(s, Moment) else int(isinstance(s, Sum)) for s in chosen]  # 0 for a quantile.
        self.highest = max(1, *orders)

        # A rank has an entry for each set, since the sizes may differ. Quantiles that need the same rank share it.
        needs = {s: [tuple(r.tolist()) for r in quantile_ranks(n, s.q)] for s in chosen if isinstance(s, Quantile)}
        ranks = sorted({rank for pair in needs.values() for rank in pair})
        self.ranks = xp.asarray(np.array(ranks, int).reshape(-1, len(n)))
        ends = {(0,) * len(n): "min", tuple((n - 1).tolist()): "max"}
        self.ends = [ends[rank] for rank in ranks] if set(ranks) <= set(ends) else []  # These need no sort.

        # statistic = weight * (rows[first] + rows[second]). The weight is 1/2, or n/2 to turn a mean into a sum.
        pairs = [
            [self.highest + ranks.index(rank) for rank in needs[s]] if s in needs else [k - 1, k - 1]
            for s, k in zip(chosen, orders, strict=True)
        ]
        self.first, self.second = np.transpose(pairs)
        is_sum = np.array([isinstance(s, Sum) for s in chosen])[:, None, None]
        self.weight = xp.asarray(np.where(is_sum, self.n, 1) / 2)
        # For the backward pass: uses[row, statistic] counts how often that statistic takes that row.
        self.uses = xp.asarray(np.eye(self.highest + len(ranks), dtype=dtype)[np.array(pairs)].sum(axis=1).T)
        # A shared channel is constant within its set, so each statistic is a known multiple of it. (With the sum,
        # which is not, `batched_pool` writes shared channels out.)
        self.multiples = xp.asarray(np.array([s.constant or 0 for s in chosen], dtype))


plan_for = lru_cache(maxsize=8)(Plan)  # Every layer of a net needs the same one.


@built_in.explicit
def built_in_explicit(
    points: Array, shared: Array | None, *, layout: Layout, chosen: tuple[Statistic, ...]
) -> tuple[Array, Backward]:
    plan = plan_for(layout, chosen, points.dtype)
    if on_gpu(points):
        return gpu.statistics(points, shared, layout, plan)
    points, blocks = np.ascontiguousarray(points), blocks_of(points, layout)
    rows = np.empty((len(plan.uses), len(points), len(layout)), points.dtype)
    m, ranked, own = rows[: plan.highest], rows[plan.highest :], len(points)

    def forward(block: Block) -> tuple[Block, Array, list[Array]]:
        x = block.take(points)
        found, mean = moments(x, plan.n[block.sets], plan.highest, block)
        block.store(m, found)
        if plan.ends:
            block.store(ranked, extremes(x, plan.ends, block))
        elif len(ranked):
            block.store(ranked, order_statistics(x, plan.ranks[:, block.sets], block))
        return block, x, mean

    def backward(upstream: Array) -> tuple[Array, ...]:
        weighted = (upstream[..., :own].transpose(1, 2, 0) * plan.weight).astype(points.dtype, copy=False)
        to_rows = (plan.uses @ weighted.reshape(len(chosen), -1)).reshape(rows.shape)
        a = gradient_polynomial(m, to_rows[: plan.highest], plan.n)
        gradient = empty(points.shape, points)

        def fill(saved: tuple[Block, Array, list[Array]]) -> None:
            block, x, mean = saved
            out = block.buffer(gradient)
            moments_gradient(x, mean, block.of(a), out)
            if len(ranked):
                order_gradient(x, block.of(ranked), block.of(to_rows[plan.highest :]), out)
            block.put(gradient, out)

        for_each(kept, fill)
        return gradient, None if shared is None else plan.multiples @ upstream[..., own:]

    kept = for_each(blocks, forward)
    if np.isnan(m[0]).any():  # A sort puts NaN last, where the min and the median would not notice it.
        ranked[:, np.logical_or.reduceat(np.isnan(points), layout.starts[:-1], axis=1)] = np.nan
    table = np.empty((len(layout), len(chosen), own + (0 if shared is None else shared.shape[1])), points.dtype)
    table[..., :own] = ((rows[plan.first] + rows[plan.second]) * plan.weight).transpose(2, 0, 1)
    if shared is not None:
        np.multiply(shared[:, None], plan.multiples[:, None], out=table[..., own:])
    return table, backward
