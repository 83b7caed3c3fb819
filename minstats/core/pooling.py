"""The statistics of a whole batch. All the built-in ones share one sweep over the points and one sort."""

from functools import lru_cache
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu
from minstats.core.layout import Layout
from minstats.core.moments import gradient_polynomial, moments, moments_gradient
from minstats.core.op import Op
from minstats.core.order import extremes, order_gradient, order_statistics, quantile_ranks
from minstats.core.sets import Sets, concatenate
from minstats.core.statistic import BUILT_IN, Moment, Quantile, Statistic, Sum, as_statistics
from minstats.core.tape import Backward
from minstats.core.tuning import gpu
from minstats.core.tuning.blocks import Block, blocks_of
from minstats.core.tuning.buffers import empty
from minstats.core.tuning.threads import for_each
from minstats.errors import MinstatsError


def statistics(x: Sets, which: Any = None) -> Array:
    """Each statistic of each channel of each set, as (sets, statistics, channels). By default, the nine."""
    if not isinstance(x, Sets):
        x = Sets.of(x)
    return pool(x, as_statistics(which))


def pool(x: Sets, chosen: tuple[Statistic, ...]) -> Array:
    if not isinstance(x, Sets):
        raise MinstatsError("statistics are taken of a batch of sets: make one with minstats.Sets.of(clouds)")
    if x.sample is not None:
        x = Sets(x.points[:, : x.sample], Layout([x.sample], x.layout.xp), x.shared)
    if any(s.constant is None for s in chosen):
        x = x.broadcast()

    built_in = tuple(s for s in chosen if isinstance(s, BUILT_IN))
    table = sweep(x.points, layout=x.layout, chosen=built_in) if built_in else None
    if built_in != chosen:
        rows = [
            table[:, built_in.index(s), None]
            if table is not None and s in built_in
            else one_statistic(s, x.points, x.layout)
            for s in chosen
        ]
        table = concatenate(*rows, axis=1)

    if x.shared is None:
        return table
    # A shared channel is constant within its set, so its statistics are known without looking at a point.
    multiples = x.layout.xp.asarray(np.array([s.constant for s in chosen], x.dtype))
    return concatenate(table, x.shared[:, None, :] * multiples[:, None], axis=2)


def one_statistic(function: Any, points: Array, layout: Layout) -> Array:
    """Apply a function of one (n, C) set to every set, giving (sets, 1, channels)."""
    parts = []
    for _, stack in layout.stacks(points):
        channels, sets, n = stack.shape
        # Channels do not mix, so sets of one size can pass as one set with more channels.
        parts.append(function(stack.reshape(channels * sets, n).T).reshape(channels, sets).T)
    result = concatenate(*parts)[:, None, :]
    return result if result.dtype == points.dtype else result.astype(points.dtype)


@Op
def sweep(points: Array, *, layout: Layout, chosen: tuple[Statistic, ...]) -> Array:
    return concatenate(*(one_statistic(s.definition, points, layout) for s in chosen), axis=1)


class Plan:
    """The rows that a sweep computes, moments first and then ranks, and how the statistics follow from them.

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
        totals = [n if isinstance(s, Sum) else np.ones_like(n) for s in chosen]
        self.weight = xp.asarray(np.array(totals, dtype)[:, None] / 2)
        # For the way back: uses[row, statistic] counts how often that statistic takes that row.
        self.uses = xp.asarray(np.eye(self.highest + len(ranks), dtype=dtype)[np.array(pairs)].sum(axis=1).T)


plan_for = lru_cache(maxsize=8)(Plan)  # Every layer of a net needs the same one.


@sweep.explicit
def sweep_explicit(points: Array, *, layout: Layout, chosen: tuple[Statistic, ...]) -> tuple[Array, Backward]:
    plan = plan_for(layout, chosen, points.dtype)
    if on_gpu(points):
        return gpu.sweep(points, layout, plan)
    points, blocks = np.ascontiguousarray(points), blocks_of(points, layout)
    rows = np.empty((len(plan.uses), len(points), len(layout)), points.dtype)
    m, ranked = rows[: plan.highest], rows[plan.highest :]

    def forward(block: Block) -> tuple[Block, Array, list[Array]]:
        x = block.take(points)
        found, mean = moments(x, plan.n[block.sets], plan.highest, block)
        block.store(m, found)
        if plan.ends:
            block.store(ranked, extremes(x, plan.ends, block))
        elif len(ranked):
            block.store(ranked, order_statistics(x, plan.ranks[:, block.sets], block))
        return block, x, mean

    def backward(upstream: Array) -> Array:
        weighted = (upstream.transpose(1, 2, 0) * plan.weight).astype(points.dtype, copy=False)
        to_rows = (plan.uses @ weighted.reshape(len(chosen), -1)).reshape(rows.shape)
        a = gradient_polynomial(m, to_rows[: plan.highest], plan.n)
        gradient = empty(points.shape, points)

        def fill(saved: tuple[Block, Array, list[Array]]) -> None:
            block, x, mean = saved
            out = block.draft(gradient)
            moments_gradient(x, mean, block.of(a), out)
            if len(ranked):
                order_gradient(x, block.of(ranked), block.of(to_rows[plan.highest :]), out)
            block.put(gradient, out)

        for_each(kept, fill)
        return gradient

    kept = for_each(blocks, forward)
    ranked += 0 * m[0]  # A sort puts NaN last, where the min and the median would not notice it.
    return ((rows[plan.first] + rows[plan.second]) * plan.weight).transpose(2, 0, 1), backward
