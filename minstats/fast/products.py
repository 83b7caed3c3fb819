"""The per-point matrix product, block by block, and sums over each set."""

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.layout import Layout
from minstats.core.linear import linear
from minstats.core.op import Op
from minstats.core.replacements import plain, replaces
from minstats.core.sets import Sets, sum_by_set
from minstats.core.tape import Backward
from minstats.fast import gpu
from minstats.fast.blocks import columns_of, row_sum, set_ranges, stacked_runs
from minstats.fast.buffers import empty
from minstats.fast.threads import for_each, set_ufunc_buffer


@replaces(sum_by_set)
def batched_sum_by_set(points: Array, layout: Layout) -> Array:
    if on_gpu(points):
        return gpu.sum_by_set(points, layout)
    return np.concatenate([row_sum(stack).T for _, stack in stacked_runs(points, layout)])


def add_to_sets(points: Array, layout: Layout, values: Array) -> None:
    """In place, add row i of `values` (sets, channels) to every point of set i."""
    if on_gpu(points):
        return gpu.add_to_sets(points, layout, values)
    set_ufunc_buffer(points.shape[1] // len(layout))
    for run, stack in stacked_runs(points, layout):
        stack += values.T[:, run, None]


def product(x: Array, weight: Array, bias: Array | None, layout: Layout) -> Array:
    """z = W^T x + b, with one row of `bias` for each set."""
    z = empty((weight.shape[1], x.shape[1]), x)

    def fill(block: tuple[slice, Layout]) -> None:
        sets, inner = block
        columns = columns_of(layout, sets)
        array_module(x).matmul(weight.T, x[:, columns], out=z[:, columns])
        if bias is not None:
            add_to_sets(z[:, columns], inner, bias[sets])

    for_each(set_ranges(layout, max(weight.shape)), fill)
    return z


@replaces(linear)
def linear_as_one_op(x: Array, weight: Array, bias: Array | None) -> Array:
    if not isinstance(x, Sets):
        return plain(linear)(x, weight, bias)
    return x.holding(linear_on_sets(x.points, x.shared, weight, bias, layout=x.layout))


@Op
def linear_on_sets(x: Array, shared: Array | None, weight: Array, bias: Array | None, *, layout: Layout) -> Array:
    return plain(linear)(Sets(x, layout, shared), weight, bias).points


@linear_on_sets.explicit
def linear_on_sets_explicit(
    x: Array, shared: Array | None, weight: Array, bias: Array | None, *, layout: Layout
) -> tuple[Array, Backward]:
    xp, for_points, for_shared = array_module(x), weight[: len(x)], weight[len(x) :]
    offset = None if shared is None else shared @ for_shared
    if bias is not None:
        offset = xp.broadcast_to(bias, (len(layout), len(bias))) if offset is None else offset + bias

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx, dw = empty(x.shape, x), xp.empty(weight.shape, weight.dtype)

        def gradients(block: tuple[slice, Layout]) -> tuple[Array, Array]:
            sets, inner = block
            columns = columns_of(layout, sets)
            g = upstream[:, columns]
            xp.matmul(for_points, g, out=dx[:, columns])
            part = xp.matmul(x[:, columns], g.T, out=dw[: len(x)] if sets.start == 0 else None)
            return part, None if offset is None else batched_sum_by_set(g, inner)

        parts, totals = zip(*for_each(set_ranges(layout, max(for_points.shape)), gradients), strict=True)
        for part in parts[1:]:
            xp.add(parts[0], part, out=parts[0])
        if offset is None:
            return dx, None, dw, None
        g = totals[0] if len(totals) == 1 else xp.concatenate(totals)
        if shared is not None:
            xp.matmul(shared.T, g, out=dw[len(x) :])
        return dx, None if shared is None else g @ for_shared.T, dw, None if bias is None else g.sum(axis=0)

    return product(x, for_points, offset, layout), backward
