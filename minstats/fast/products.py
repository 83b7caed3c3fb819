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
    """Sum over each set's points, with one call for each run of sets of one size."""
    if on_gpu(points):
        return gpu.sum_by_set(points, layout)
    return np.concatenate([row_sum(stack).T for _, stack in stacked_runs(points, layout)])


def add_to_sets(points: Array, layout: Layout, values: Array) -> None:
    """In place, add row i of `values` (sets, channels) to every point of set i."""
    if on_gpu(points):
        return gpu.add_to_sets(points, layout, values)
    mean_size = points.shape[1] // len(layout)
    set_ufunc_buffer(mean_size)
    for run, stack in stacked_runs(points, layout):
        stack += values.T[:, run, None]


def product(x: Array, weight: Array, bias: Array | None, layout: Layout) -> Array:
    """Compute z = W^T x + b in blocks of sets, with one row of `bias` for each set."""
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
    """Apply a linear layer to sets. The shared channels are multiplied once for each set, and act as its bias."""
    xp = array_module(x)
    channels = len(x)
    for_points = weight[:channels]
    for_shared = weight[channels:]
    offset = None  # What is added to all the points of a set, as (sets, outputs).
    if shared is not None:
        offset = shared @ for_shared
        if bias is not None:
            offset = offset + bias
    elif bias is not None:
        offset = xp.broadcast_to(bias, (len(layout), len(bias)))

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = empty(x.shape, x)
        dweight = xp.empty(weight.shape, weight.dtype)

        def gradients(block: tuple[slice, Layout]) -> tuple[Array, Array]:
            """Fill the block's part of dx, and return its terms of the weight's and the offset's gradients."""
            sets, inner = block
            columns = columns_of(layout, sets)
            g = upstream[:, columns]
            xp.matmul(for_points, g, out=dx[:, columns])
            # The first block writes its term straight into dweight. The others are added to it below.
            out = dweight[:channels] if sets.start == 0 else None
            term = xp.matmul(x[:, columns], g.T, out=out)
            if offset is None:
                return term, None
            return term, batched_sum_by_set(g, inner)

        blocks = set_ranges(layout, max(for_points.shape))
        terms, set_sums = zip(*for_each(blocks, gradients), strict=True)
        for term in terms[1:]:
            xp.add(terms[0], term, out=terms[0])  # terms[0] is a view of dweight.
        if offset is None:
            return dx, None, dweight, None

        doffset = set_sums[0] if len(set_sums) == 1 else xp.concatenate(set_sums)
        dshared = None
        if shared is not None:
            xp.matmul(shared.T, doffset, out=dweight[channels:])
            dshared = doffset @ for_shared.T
        dbias = None if bias is None else doffset.sum(axis=0)
        return dx, dshared, dweight, dbias

    return product(x, for_points, offset, layout), backward
