"""Linear, BatchNorm, ReLU and pooling by mean and max, without ever storing the wide layer.

The mean and variance of z = W^T x + b follow from the covariance of x, which is narrower. So the norm folds into the
weights before z exists, and each block of z is pooled while it is in the cache.
"""

from typing import Any

import numpy as np

from minstats.core.activations import relu
from minstats.core.backend import Array
from minstats.core.layers import BatchNorm, Linear, Sequential, check_input
from minstats.core.layout import Layout
from minstats.core.linear import affine, pointwise
from minstats.core.module import Module
from minstats.core.normalization import EPSILON, RunningAverages
from minstats.core.op import Op, untraced
from minstats.core.pooling import pool
from minstats.core.replacements import plain, replaces
from minstats.core.sets import Sets, concatenate
from minstats.core.statistic import BUILT_IN, as_statistics
from minstats.core.statsconv import Pool
from minstats.core.tape import Backward, Traced
from minstats.fast.blocks import columns_of, cut, equal_size_runs, set_ranges
from minstats.fast.buffers import empty
from minstats.fast.elementwise import rectify
from minstats.fast.products import batched_sum_by_set, product
from minstats.fast.threads import for_each, set_ufunc_buffer

POOLED = ("mean", "max")
LARGEST_SET = 1 << 14  # The mean here adds the points one after another, which on more of them loses digits.


@replaces(Sequential.forward)
def fusing_forward(net: Sequential, x: Any, training: bool, rng: Any) -> Any:
    layers: list[Any] = list(net.layers)
    while layers:
        if can_fuse(layers[:3], x):
            x, layers = wide_layer(layers[0], layers[1], layers[2], x, training), layers[3:]
        else:
            x = layers.pop(0)(x, training=training, rng=rng)
    return x


def can_fuse(layers: list[Module], x: Any) -> bool:
    match layers:
        case [Linear() as linear, BatchNorm() as norm, Pool() as pooling] if isinstance(x, Sets):
            return (
                tuple(map(type, layers)) == (Linear, BatchNorm, Pool)  # A subclass may compute something else.
                and linear.bias is None
                and norm.activation is relu
                and all(isinstance(s, BUILT_IN) and s.name in POOLED for s in pooling.statistics)
                and x.layout.xp is np
                and 0 < len(x.points) <= linear.weight.shape[1] == len(norm.scale)
                and 1 < x.sizes.max() <= LARGEST_SET
                and linear.weight.dtype == norm.scale.dtype
            )
    return False


def wide_layer(linear: Linear, norm: BatchNorm, pooling: Pool, x: Sets, training: bool) -> Array:
    x = check_input(x, linear.weight, linear)
    weight, bias = linear.weight, np.zeros((len(x), len(norm.scale)), x.dtype)
    if x.shared is not None:
        weight, bias = weight[: len(x.points)], affine(x.shared, weight[len(x.points) :], None)
    mean, variance = norm.mean, norm.variance
    if training:
        both = output_moments(x.points, weight, bias, layout=x.layout)
        mean, variance = both[0], both[1]
        RunningAverages(norm.mean, norm.variance, norm.momentum)(untraced(mean), untraced(variance))
    gain = norm.scale * (variance + EPSILON) ** -0.5
    inputs = x.points, weight * gain, (bias - mean) * gain + norm.shift
    table = pooled_relu(*inputs, layout=x.layout, for_backward=any(isinstance(each, Traced) for each in inputs))
    order = [POOLED.index(s.name) for s in pooling.statistics]
    return (table if order == [0, 1] else table[:, order]).reshape(len(x), -1)


@Op
def output_moments(x: Array, weight: Array, bias: Array, *, layout: Layout) -> Array:
    """The mean and the variance of z over all the points, as (2, K)."""
    z = pointwise(x, weight, bias, layout=layout)
    c = z - z.mean(axis=1, keepdims=True)
    return concatenate(z.mean(axis=1)[None], (c * c).mean(axis=1)[None])


@output_moments.explicit
def output_moments_explicit(x: Array, weight: Array, bias: Array, *, layout: Layout) -> tuple[Array, Backward]:
    """x has the mean m and the covariance S. Set s has the share w_s of the N points, the mean m + d_s, and the bias
    b + e_s, b being the mean bias. Then

        mean = W^T m + b,    variance = diag(W^T S W) + sum_s w_s e_s (2 W^T d_s + e_s).

    The gradient at z_i is (g_mean + 2 g_variance (z_i - mean)) / N. That is linear in x_i, so it too needs no z.
    """
    count = x.shape[1]
    n = layout.sizes.astype(x.dtype)[:, None]
    w, set_means = n / count, batched_sum_by_set(x, layout) / n
    m, b = (w * set_means).sum(axis=0), (w * bias).sum(axis=0)
    d, e = set_means - m, bias - b

    def scatter(columns: slice) -> Array:
        c = x[:, columns] - m[:, None]
        return c @ c.T

    sw, u = sum(for_each(cut(count, len(x), x), scatter)) / count @ weight, d @ weight
    variance = (weight * sw).sum(axis=0) + (w * e * (2 * u + e)).sum(axis=0)

    def backward(upstream: Array) -> tuple[Array, ...]:
        g_mean, g = upstream[0], 2 * upstream[1]
        slope = (weight * g) @ weight.T / count
        dx = product(x, slope, (g_mean + g * e) @ weight.T / count - m @ slope, layout)
        return dx, m[:, None] * g_mean + g * (sw + d.T @ (w * e)), w * (g_mean + g * (u + e))

    return np.stack([m @ weight + b, np.maximum(variance, 0)]), backward  # Rounding may take it below 0.


@Op
def pooled_relu(x: Array, weight: Array, bias: Array, *, layout: Layout, for_backward: bool = True) -> Array:
    """The mean and the max of relu(z), as (sets, 2, K)."""
    return plain(pool)(Sets(relu(pointwise(x, weight, bias, layout=layout)), layout), as_statistics(POOLED))


@pooled_relu.explicit
def pooled_relu_explicit(
    x: Array, weight: Array, bias: Array, *, layout: Layout, for_backward: bool = True
) -> tuple[Array, Backward]:
    """A block of z is (points, K) here, since a set's mean and max are then sums and maxima of whole rows.

    The backward pass needs only where z is positive, and where it is largest.
    """
    width, blocks = weight.shape[1], set_ranges(layout, weight.shape[1])
    table = np.empty((len(layout), 2, width), x.dtype)
    positive = empty((x.shape[1] * for_backward, width), np.empty(0, bool))

    def runs(z: Array, sets: slice, inner: Layout) -> list[tuple[slice, Array]]:
        """Each run of sets of one size in a block, with its rows of z as (sets, n, K)."""
        set_ufunc_buffer(width)
        return [
            (
                slice(sets.start + r.start, sets.start + r.stop),
                z[columns_of(inner, r)].reshape(r.stop - r.start, -1, width),
            )
            for r in equal_size_runs(inner)
        ]

    def forward(block: tuple[slice, Layout]) -> list[Array]:
        columns, largest = columns_of(layout, block[0]), []
        z = np.matmul(x[:, columns].T, weight, out=empty((block[1].starts[-1], width), x))
        for run, y in runs(z, *block):
            y += bias[run, None]
            rectify(y, y)
            table[run, 0] = np.ones(y.shape[1], y.dtype) @ y / y.shape[1]
            table[run, 1] = top = y.max(axis=1)
            if for_backward:  # A max of 0 passes no gradient through ReLU.
                largest.append(np.flatnonzero(y == np.where(top > 0, top, np.nan)[:, None]))
        if for_backward:
            np.greater(z, 0, out=positive[columns])
        return largest

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx, dbias = empty(x.shape, x), np.empty_like(bias)

        def gradients(i: int) -> Array:
            columns = columns_of(layout, blocks[i][0])
            dz = empty(positive[columns].shape, x)
            dz[...] = positive[columns]
            for (run, g), places in zip(runs(dz, *blocks[i]), largest[i], strict=True):
                g *= upstream[run, :1] / g.shape[1]
                which = places // g[0].size * width + places % width  # Of the (set, channel) pairs. Ties share.
                g.reshape(-1)[places] += upstream[run, 1].take(which) / np.bincount(which)[which].astype(g.dtype)
                dbias[run] = np.ones(g.shape[1], g.dtype) @ g
            np.matmul(weight, dz.T, out=dx[:, columns])
            return x[:, columns] @ dz

        return dx, sum(for_each(range(len(blocks)), gradients)), dbias

    largest = for_each(blocks, forward)
    return table, backward
