"""The per-point matrix product, block by block, and sums over each set."""

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.layout import Layout
from minstats.core.linear import pointwise_explicit
from minstats.core.replacements import replaces
from minstats.core.sets import sum_by_set
from minstats.core.tape import Backward
from minstats.fast import gpu
from minstats.fast.blocks import columns_of, equal_size_runs, row_sum, set_ranges, stacked_runs
from minstats.fast.buffers import empty
from minstats.fast.threads import for_each, set_ufunc_buffer


@replaces(sum_by_set)
def batched_sum_by_set(points: Array, layout: Layout) -> Array:
    if on_gpu(points):
        return gpu.sum_by_set(points, layout)
    return np.concatenate([row_sum(stack).T for _, stack in stacked_runs(points, layout)])


def add_to_sets(points: Array, layout: Layout, values: Array) -> None:
    """In place, add row i of `values` (sets, channels) to every point of set i."""
    if on_gpu(points) and len(equal_size_runs(layout)) > 1:
        points += values.T[:, layout.owner]
        return
    set_ufunc_buffer(points.shape[1] // len(layout))
    for run, stack in stacked_runs(points, layout):
        stack += values.T[:, run, None]


@replaces(pointwise_explicit)
def blocked_pointwise(x: Array, weight: Array, bias: Array | None, *, layout: Layout) -> tuple[Array, Backward]:
    xp, blocks = array_module(x), set_ranges(layout, max(weight.shape))
    z = empty((weight.shape[1], x.shape[1]), x)

    def forward(block: tuple[slice, Layout]) -> None:
        sets, inner = block
        columns = columns_of(layout, sets)
        xp.matmul(weight.T, x[:, columns], out=z[:, columns])
        if bias is not None:
            add_to_sets(z[:, columns], inner, bias[sets])

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = empty(x.shape, x)

        def gradients(block: tuple[slice, Layout]) -> tuple[Array, Array]:
            sets, inner = block
            columns = columns_of(layout, sets)
            g = upstream[:, columns]
            xp.matmul(weight, g, out=dx[:, columns])
            return x[:, columns] @ g.T, None if bias is None else batched_sum_by_set(g, inner)

        dw, db = zip(*for_each(blocks, gradients), strict=True)
        return dx, sum(dw[1:], dw[0]), None if bias is None else xp.concatenate(db)

    for_each(blocks, forward)
    return z, backward
