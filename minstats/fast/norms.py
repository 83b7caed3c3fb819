"""Batch normalisation block by block, alone or fused with the ReLU after it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from minstats.core.activations import relu
from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.normalization import (
    EPSILON,
    RunningAverages,
    batch_norm,
    batch_norm_explicit,
    rescale,
    rescale_explicit,
)
from minstats.core.op import Op, compose
from minstats.core.replacements import plain, replaces
from minstats.core.tape import Backward
from minstats.fast import gpu
from minstats.fast.blocks import cut, has_rows, map_blocks, row_dot, row_sum
from minstats.fast.buffers import empty
from minstats.fast.elementwise import rectify, where_positive
from minstats.fast.rows import batch_norm_of_rows
from minstats.fast.threads import for_each


def is_transposed(x: Array) -> bool:
    """Tell whether x (channels, values) is the transpose of an array that has its channels last."""
    return has_rows(x.T) and not has_rows(x)


@replaces(batch_norm_explicit)
def blocked_batch_norm(
    x: Array, scale: Array, shift: Array, *, track: RunningAverages, then_relu: bool = False
) -> tuple[Array, Backward]:
    """Compute y = scale r c + shift, with c = x - mean and r = 1 / sqrt(variance + epsilon).

    The gradient is dx = scale r (g - c r^2 mean(g c) - mean(g)). Both passes work in place in their output, and c is
    computed again in the backward, so that no array as large as x is stored for it.
    """
    if on_gpu(x):
        return gpu.batch_norm(x, scale, shift, track, then_relu)
    if is_transposed(x) and not then_relu:
        return batch_norm_of_rows(x, scale, shift, track)
    channels, n = x.shape
    blocks = cut(channels, n, x)  # Channels do not mix, so a block of them is finished while it is in the cache.
    y = empty(x.shape, x)
    mean, variance, r = np.empty((3, channels), x.dtype)

    def forward(rows: slice) -> None:
        mean[rows] = row_sum(x[rows]) / n
        out = np.subtract(x[rows], mean[rows, None], out=y[rows])  # It is c for now.
        variance[rows] = row_dot(out, out) / n
        r[rows] = (variance[rows] + EPSILON) ** -0.5
        out *= (scale[rows] * r[rows])[:, None]
        out += shift[rows, None]
        if then_relu:
            rectify(out, out)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = empty(y.shape, y)
        sum_g, sum_gc = np.empty((2, channels), y.dtype)

        def fill(rows: slice) -> None:
            c = x[rows] - mean[rows, None]
            g = upstream[rows]
            out = dx[rows]
            if then_relu:
                where_positive(y[rows], g, out)
                g = out
            sum_g[rows] = row_sum(g)
            sum_gc[rows] = row_dot(g, c)
            c *= (r[rows] * r[rows] * sum_gc[rows] / n)[:, None]
            np.subtract(g, c, out=out)
            out -= (sum_g[rows] / n)[:, None]
            out *= (scale[rows] * r[rows])[:, None]

        for_each(blocks, fill)
        return dx, r * sum_gc, sum_g

    for_each(blocks, forward)
    track(mean, variance)
    return y, backward


@replaces(rescale_explicit)
def blocked_rescale(x: Array, gain: Array, offset: Array, *, then_relu: bool = False) -> tuple[Array, Backward]:
    """Compute y = gain x + offset for each channel, and any ReLU while the block is still in the cache."""
    if is_transposed(x) and not then_relu:  # NumPy keeps a transposed array's order in memory.
        return rescale_explicit(x, gain, offset)
    y = empty(x.shape, x)

    def forward(rows: slice) -> None:
        out = array_module(x).multiply(x[rows], gain[rows, None], out=y[rows])
        out += offset[rows, None]
        if then_relu:
            rectify(out, out)

    def backward(upstream: Array) -> tuple[Array, ...]:
        g = map_blocks(where_positive, y, upstream) if then_relu else upstream
        return g * gain[:, None], row_dot(g, x), row_sum(g)

    for_each(cut(len(x), x.shape[1], x), forward)
    return y, backward


def fused_with_relu(op: Op, form: Callable[..., tuple[Array, Backward]]) -> Op:
    """Make relu(op(...)) one op, from an explicit form that can apply the ReLU itself."""
    fused = Op(plain(compose)(relu, op), f"relu({op.name})")
    fused.explicit(partial(form, then_relu=True))
    return fused


FUSED = {
    (relu, batch_norm): fused_with_relu(batch_norm, blocked_batch_norm),
    (relu, rescale): fused_with_relu(rescale, blocked_rescale),
}


@replaces(compose)
def fusing_compose(second: Op, first: Op) -> Callable[..., Array]:
    return FUSED.get((second, first)) or plain(compose)(second, first)
