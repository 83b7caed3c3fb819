"""Linear, BatchNorm, ReLU and pooling by mean and max, without ever storing the wide layer.

The mean and variance of z = W^T x + b follow from the covariance of x, which is narrower. So the norm folds into the
weights before z exists, and each block of z is pooled while it is in the cache.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minstats.core.activations import relu
from minstats.core.backend import Array
from minstats.core.layers import BatchNorm, Linear, Sequential, check_input
from minstats.core.layout import Layout
from minstats.core.linear import affine, pointwise
from minstats.core.normalization import EPSILON, RunningAverages
from minstats.core.op import Op, untraced
from minstats.core.pooling import pool
from minstats.core.replacements import plain, replaces
from minstats.core.sets import Sets, concatenate
from minstats.core.statistic import BUILT_IN, as_statistics
from minstats.core.statsconv import Pool
from minstats.core.tape import Backward, tape_of
from minstats.fast.blocks import columns_of, cut, equal_size_runs, set_ranges
from minstats.fast.buffers import empty
from minstats.fast.elementwise import rectify
from minstats.fast.products import batched_sum_by_set, product
from minstats.fast.ranks import equal_shares
from minstats.fast.threads import for_each, set_ufunc_buffer

FUSED_LAYERS = (Linear, BatchNorm, Pool)
POOLED = ("mean", "max")
LARGEST_FUSED_SET = 1 << 14  # The mean here adds the points one after another, which on more of them loses digits.


@replaces(Sequential.forward)
def fusing_forward(net: Sequential, x: Any, training: bool, rng: Any) -> Any:
    """Run the layers in turn, but take any Linear, BatchNorm and Pool that can be fused in one step."""
    layers: list[Any] = list(net.layers)
    while layers:
        if can_fuse(layers[:3], x):
            linear, norm, pooling, *layers = layers
            x = wide_layer(linear, norm, pooling, x, training)
        else:
            layer = layers.pop(0)
            x = layer(x, training=training, rng=rng)
    return x


def can_fuse(layers: list[Any], x: Any) -> bool:
    """Tell whether `wide_layer` computes just what these layers do with x, and gains by it."""
    if tuple(map(type, layers)) != FUSED_LAYERS or not isinstance(x, Sets):  # A subclass may compute something else.
        return False
    linear, norm, pooling = layers
    if linear.bias is not None or norm.activation is not relu:
        return False
    if not all(isinstance(s, BUILT_IN) and s.name in POOLED for s in pooling.statistics):
        return False
    width = linear.weight.shape[1]
    if width != len(norm.scale) or linear.weight.dtype != norm.scale.dtype:
        return False
    if not 0 < len(x.points) <= width:  # Fusing gains only if x is no wider than z.
        return False
    return x.layout.xp is np and bool(1 < x.sizes.max() <= LARGEST_FUSED_SET)


def wide_layer(linear: Linear, norm: BatchNorm, pooling: Pool, x: Sets, training: bool) -> Array:
    """Compute pooling(norm(linear(x))), with the norm folded into the weights and into a bias for each set."""
    x = check_input(x, linear.weight, linear)
    if x.shared is None:
        weight = linear.weight
        bias = np.zeros((len(x), len(norm.scale)), x.dtype)
    else:
        channels = len(x.points)
        weight = linear.weight[:channels]
        bias = affine(x.shared, linear.weight[channels:], None)

    if training:
        moments = output_moments(x.points, weight, bias, layout=x.layout)
        mean = moments[0]
        variance = moments[1]
        track = RunningAverages(norm.mean, norm.variance, norm.momentum)
        track(untraced(mean), untraced(variance))
    else:
        mean = norm.mean
        variance = norm.variance

    gain = norm.scale * (variance + EPSILON) ** -0.5
    folded_weight = weight * gain
    folded_bias = (bias - mean) * gain + norm.shift
    inputs = x.points, folded_weight, folded_bias
    table = pooled_relu(*inputs, layout=x.layout, for_backward=tape_of(inputs) is not None)
    order = [POOLED.index(statistic.name) for statistic in pooling.statistics]
    if order != [0, 1]:  # The table has the mean and then the max. Any other choice picks from it.
        table = table[:, order]
    return table.reshape(len(x), -1)


@Op
def output_moments(x: Array, weight: Array, bias: Array, *, layout: Layout) -> Array:
    """Compute the mean and the variance of z over all the points, as (2, K) for K outputs."""
    z = pointwise(x, weight, bias, layout=layout)
    c = z - z.mean(axis=1, keepdims=True)
    return concatenate(z.mean(axis=1)[None], (c * c).mean(axis=1)[None])


@output_moments.explicit
def output_moments_explicit(x: Array, weight: Array, bias: Array, *, layout: Layout) -> tuple[Array, Backward]:
    """Compute the mean and the variance of z from those of x, without z itself.

    x has the mean m and the covariance S. Set s has the share w_s of the N points, the mean m + d_s, and the bias
    b + e_s, b being the mean bias. Then

        mean = W^T m + b,    variance = diag(W^T S W) + sum_s w_s e_s (2 W^T d_s + e_s).

    The gradient at z_i is (g_mean + 2 g_variance (z_i - mean)) / N. That is linear in x_i, so it too needs no z.
    """
    count = x.shape[1]
    n = layout.sizes.astype(x.dtype)[:, None]
    w = n / count
    set_means = batched_sum_by_set(x, layout) / n
    m = (w * set_means).sum(axis=0)
    b = (w * bias).sum(axis=0)
    d = set_means - m
    e = bias - b

    def scatter(columns: slice) -> Array:
        c = x[:, columns] - m[:, None]
        return c @ c.T

    blocks = cut(count, len(x), x)
    covariance = sum(for_each(blocks, scatter)) / count
    sw = covariance @ weight  # S W
    u = d @ weight  # W^T d_s, for each set.
    from_points = (weight * sw).sum(axis=0)
    from_biases = (w * e * (2 * u + e)).sum(axis=0)
    variance = np.maximum(from_points + from_biases, 0)  # Rounding may take it below 0.
    mean = m @ weight + b

    def backward(upstream: Array) -> tuple[Array, ...]:
        g_mean = upstream[0]
        h = 2 * upstream[1]  # 2 g_variance
        # dx_i = slope x_i + intercept, with an intercept for each set.
        slope = (weight * h) @ weight.T / count
        intercept = (g_mean + h * e) @ weight.T / count - m @ slope
        dx = product(x, slope, intercept, layout)
        dweight = m[:, None] * g_mean + h * (sw + d.T @ (w * e))
        dbias = w * (g_mean + h * (u + e))
        return dx, dweight, dbias

    return np.stack([mean, variance]), backward


@Op
def pooled_relu(x: Array, weight: Array, bias: Array, *, layout: Layout, for_backward: bool = True) -> Array:
    """Compute the mean and the max of relu(z), as (sets, 2, K). `for_backward` says whether a gradient will follow."""
    y = relu(pointwise(x, weight, bias, layout=layout))
    return plain(pool)(Sets(y, layout), as_statistics(POOLED))


@pooled_relu.explicit
def pooled_relu_explicit(
    x: Array, weight: Array, bias: Array, *, layout: Layout, for_backward: bool = True
) -> tuple[Array, Backward]:
    """Compute and pool relu(z) one block at a time, so that z is never stored whole.

    A block of z is (points, K) here, since a set's mean and max are then sums and maxima of whole rows.
    The backward pass needs only where z is positive, and where it is largest.
    """
    width = weight.shape[1]
    blocks = set_ranges(layout, width)
    table = np.empty((len(layout), 2, width), x.dtype)
    kept_points = x.shape[1] if for_backward else 0
    positive = empty((kept_points, width), np.empty(0, bool))

    def forward(block: tuple[slice, Layout]) -> list[Array]:
        """Fill the block's rows of the table. For each of its runs, return the flat places of the largest values."""
        sets, inner = block
        columns = columns_of(layout, sets)
        z = np.matmul(x[:, columns].T, weight, out=empty((inner.starts[-1], width), x))
        max_places = []
        for run, y in runs_of_rows(z, sets, inner):
            n = y.shape[1]
            y += bias[run, None]
            rectify(y, y)
            top = y.max(axis=1)
            table[run, 0] = np.ones(n, y.dtype) @ y / n
            table[run, 1] = top
            if for_backward:
                positive_top = np.where(top > 0, top, np.nan)  # A max of 0 passes no gradient through ReLU.
                max_places.append(np.flatnonzero(y == positive_top[:, None]))
        if for_backward:
            np.greater(z, 0, out=positive[columns])
        return max_places

    max_places_by_block = for_each(blocks, forward)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = empty(x.shape, x)
        dbias = np.empty_like(bias)

        def gradients(i: int) -> Array:
            """Fill block i's part of dx and dbias, and return its term of the weight's gradient."""
            sets, inner = blocks[i]
            columns = columns_of(layout, sets)
            dz = empty(positive[columns].shape, x)
            dz[...] = positive[columns]
            for (run, g), places in zip(runs_of_rows(dz, sets, inner), max_places_by_block[i], strict=True):
                n = g.shape[1]
                g_mean = upstream[run, :1]
                g_max = upstream[run, 1]
                g *= g_mean / n  # Each positive point gets 1/n of the mean's gradient.
                # The largest points of one channel of one set are tied, and share the max's gradient.
                set_index = places // (n * width)
                tie = set_index * width + places % width
                g.reshape(-1)[places] += equal_shares(g_max, tie, g.dtype)
                dbias[run] = np.ones(n, g.dtype) @ g
            np.matmul(weight, dz.T, out=dx[:, columns])
            return x[:, columns] @ dz

        dweight = sum(for_each(range(len(blocks)), gradients))
        return dx, dweight, dbias

    return table, backward


def runs_of_rows(z: Array, sets: slice, inner: Layout) -> Iterator[tuple[slice, Array]]:
    """Yield each run of sets of one size in a block: its place in the batch, and its rows of z as (sets, n, K)."""
    width = z.shape[1]
    set_ufunc_buffer(width)
    for run in equal_size_runs(inner):
        in_batch = slice(sets.start + run.start, sets.start + run.stop)
        rows = z[columns_of(inner, run)]
        yield in_batch, rows.reshape(run.stop - run.start, -1, width)
