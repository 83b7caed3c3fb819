"""Batch normalisation of a (channels, values) array, with ReLU in the same pass if asked."""

from collections.abc import Callable
from typing import Any

from minstats.core.activations import rectify, relu, where_positive
from minstats.core.backend import Array, array_module
from minstats.core.op import Op, untraced
from minstats.core.tape import Backward
from minstats.core.tuning.blocks import cut, dot, elementwise, total
from minstats.core.tuning.buffers import empty
from minstats.core.tuning.threads import for_each

EPSILON = 1e-5
Report = Callable[[Array, Array], Any]  # Is told the batch's mean and variance.


def weighted_norm(x: Array, scale: Array, shift: Array, weights: Array, report: Report) -> Array:
    """y = scale (x - mean) / sqrt(variance + epsilon) + shift. The weights of the values sum to 1."""
    mean = (x * weights).sum(axis=1)
    c = x - mean[:, None]
    variance = (c * c * weights).sum(axis=1)
    report(untraced(mean), untraced(variance))
    return c * (scale * (variance + EPSILON) ** -0.5)[:, None] + shift[:, None]


@Op
def batch_norm(x: Array, scale: Array, shift: Array, *, report: Report, then_relu: bool = False) -> Array:
    y = weighted_norm(x, scale, shift, 1 / x.shape[1], report)
    return relu.definition(y) if then_relu else y


@batch_norm.explicit
def batch_norm_explicit(
    x: Array, scale: Array, shift: Array, *, report: Report, then_relu: bool = False
) -> tuple[Array, Backward]:
    """With c = x - mean and r = 1 / sqrt(variance + epsilon), y = scale r c + shift.

    x_i reaches the loss through its own c_i, through the mean (1/n), and through the variance (2 c_i / n,
    and dr/dvariance = -r^3 / 2). With the upstream gradient g, the three paths give

        dx = scale r (g - mean(g) - c r^2 mean(g c)),    dscale = r sum(g c),    dshift = sum(g).
    """
    xp, (channels, n) = array_module(x), x.shape
    blocks = cut(channels, n, x)  # Channels do not mix, so a block of them is finished while it is in the cache.
    y = empty(x.shape, x)
    mean, variance, r = xp.empty((3, channels), x.dtype)

    def forward(rows: slice) -> None:
        mean[rows] = total(x[rows]) / n
        out = c = xp.subtract(x[rows], mean[rows, None], out=y[rows])
        variance[rows] = dot(c, c) / n
        r[rows] = (variance[rows] + EPSILON) ** -0.5
        out *= (scale[rows] * r[rows])[:, None]
        out += shift[rows, None]
        if then_relu:
            rectify(out, out)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = empty(y.shape, y)
        sum_g, sum_gc = xp.empty((2, channels), y.dtype)

        def fill(rows: slice) -> None:
            c, g, out = x[rows] - mean[rows, None], upstream[rows], dx[rows]
            if then_relu:
                where_positive(y[rows], g, out)
                g = out
            sum_g[rows], sum_gc[rows] = total(g), dot(g, c)
            c *= (r[rows] * r[rows] * sum_gc[rows] / n)[:, None]
            xp.subtract(g, c, out=out)
            out -= (sum_g[rows] / n)[:, None]
            out *= (scale[rows] * r[rows])[:, None]

        for_each(blocks, fill)
        return dx, r * sum_gc, sum_g

    for_each(blocks, forward)
    report(mean, variance)
    return y, backward


@Op
def rescale(x: Array, gain: Array, offset: Array, *, then_relu: bool = False) -> Array:
    """y = gain x + offset for each channel: all that is left once the mean and variance are fixed."""
    y = x * gain[:, None] + offset[:, None]
    return relu.definition(y) if then_relu else y


@rescale.explicit
def rescale_explicit(x: Array, gain: Array, offset: Array, *, then_relu: bool = False) -> tuple[Array, Backward]:
    """dx = gain g,    dgain = sum(g x),    doffset = sum(g)."""
    y = empty(x.shape, x)

    def forward(rows: slice) -> None:
        out = array_module(x).multiply(x[rows], gain[rows, None], out=y[rows])
        out += offset[rows, None]
        if then_relu:
            rectify(out, out)

    def backward(upstream: Array) -> tuple[Array, ...]:
        g = elementwise(where_positive, y, upstream) if then_relu else upstream
        return g * gain[:, None], dot(g, x), total(g)

    for_each(cut(len(x), x.shape[1], x), forward)
    return y, backward
