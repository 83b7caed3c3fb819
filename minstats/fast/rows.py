"""Softmax and the norms, for arrays that have their channels last. core/ derives the gradients."""

import numpy as np

from minstats.core.backend import Array
from minstats.core.losses import softmax_explicit
from minstats.core.normalization import EPSILON, RunningAverages, layer_norm_explicit
from minstats.core.replacements import replaces
from minstats.core.tape import Backward
from minstats.fast.blocks import column_dot, column_sum, for_rows, has_rows, row_dot, row_sum
from minstats.fast.buffers import empty
from minstats.fast.reductions import middle_extreme


@replaces(softmax_explicit)
def blocked_softmax(scores: Array, *, axis: int = -1) -> tuple[Array, Backward]:
    """Compute p = softmax(z) for blocks of rows, in place in the output. The gradient is dz = p (g - sum(g p))."""
    if not has_rows(scores) or axis not in (-1, scores.ndim - 1):
        return softmax_explicit(scores, axis=axis)
    shape = scores.shape
    rows = scores.reshape(-1, shape[-1])
    p = empty(rows.shape, rows)

    def forward(z: Array, p: Array) -> None:
        stack = z[..., None]  # (rows, n, 1), with the axis to reduce in the middle.
        largest = middle_extreme(stack, "max")[:, 0]
        np.subtract(z, largest, out=p)
        np.exp(p, out=p)
        p /= row_sum(p)[:, None]

    def gradient(p: Array, g: Array, dz: Array) -> None:
        np.subtract(g, row_dot(g, p)[:, None], out=dz)
        dz *= p

    def backward(upstream: Array) -> Array:
        dz = empty(p.shape, p)
        for_rows(gradient, p, upstream.reshape(p.shape), dz)
        return dz.reshape(shape)

    for_rows(forward, rows, p)
    return p.reshape(shape), backward


@replaces(layer_norm_explicit)
def blocked_layer_norm(x: Array, scale: Array, shift: Array) -> tuple[Array, Backward]:
    """Compute y = scale u + shift for blocks of rows, with u = r (x - mean) and r = 1 / sqrt(variance + epsilon).

    With h = scale g, the gradient is dx = r (h - mean(h) - u mean(h u)).
    """
    if not has_rows(x):
        return layer_norm_explicit(x, scale, shift)
    shape = x.shape
    n = shape[-1]
    rows = x.reshape(-1, n)
    u = empty(rows.shape, x)
    y = empty(rows.shape, x)
    r = np.empty((len(rows), 1), x.dtype)

    def forward(x: Array, u: Array, r: Array, y: Array) -> None:
        c = np.subtract(x, row_sum(x)[:, None] / n, out=u)
        r[:, 0] = 1 / np.sqrt(row_dot(c, c) / n + EPSILON)
        u *= r
        np.multiply(u, scale, out=y)
        y += shift

    def gradients(u: Array, r: Array, g: Array, dx: Array) -> tuple[Array, Array]:
        gu = g * u
        dscale = column_sum(gu)
        mean_hu = np.dot(gu, scale) / n
        h = np.multiply(g, scale, out=dx)
        dx -= row_sum(h)[:, None] / n
        dx -= np.multiply(u, mean_hu[:, None], out=gu)
        dx *= r
        return dscale, column_sum(g)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = empty(u.shape, u)
        scale_parts, shift_parts = zip(*for_rows(gradients, u, r, upstream.reshape(u.shape), dx), strict=True)
        return dx.reshape(shape), sum(scale_parts), sum(shift_parts)

    for_rows(forward, rows, u, r, y)
    return y.reshape(shape), backward


def batch_norm_of_rows(x: Array, scale: Array, shift: Array, track: RunningAverages) -> tuple[Array, Backward]:
    """Compute `batch_norm` for x (channels, values) that is the transpose of an array of rows.

    The equations are those of `norms.blocked_batch_norm`. Here a block is some rows, which lie together in memory, so
    each sum over a channel is added up from all the blocks.
    """
    rows = x.T
    n = len(rows)
    c = empty(rows.shape, x)
    y = empty(rows.shape, x)
    mean = sum(for_rows(column_sum, rows)) / n

    def centre(rows: Array, c: Array) -> Array:
        np.subtract(rows, mean, out=c)
        return column_dot(c, c)

    variance = sum(for_rows(centre, rows, c)) / n
    r = (variance + EPSILON) ** -0.5

    def rescale(c: Array, y: Array) -> None:
        np.multiply(c, scale * r, out=y)
        y += shift

    def backward(upstream: Array) -> tuple[Array, ...]:
        g = upstream.T
        parts = for_rows(lambda g, c: (column_sum(g), column_dot(g, c)), g, c)
        sum_g, sum_gc = np.sum(parts, axis=0)

        def overwrite(c: Array, g: Array) -> None:
            """The tape plays a backward only once, so c can become dx."""
            c *= -r * r * sum_gc / n
            c += g
            c -= sum_g / n
            c *= scale * r

        for_rows(overwrite, c, g)
        return c.T, r * sum_gc, sum_g

    for_rows(rescale, c, y)
    track(mean, variance)
    return y.T, backward
