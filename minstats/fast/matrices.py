"""Matrix products of arrays, block by block. In each backward, g is the upstream gradient."""

from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.contractions import matrix_product
from minstats.core.linear import affine_explicit
from minstats.core.replacements import replaces
from minstats.core.tape import Backward
from minstats.fast.blocks import THREADED_SIZE, column_sum, for_rows, has_rows
from minstats.fast.buffers import empty

# With AVX-512, OpenBLAS multiplies small matrices without first copying them into its own order. That is up to twice
# as fast, so a tall matrix is multiplied as a stack of slabs, each with this many rows.
SLAB = 64
LARGEST_WEIGHT = 10**6 // SLAB  # OpenBLAS calls a product small if it has at most a million multiplications.
THREADED_STACK = THREADED_SIZE // 2  # A product does more work for each number, so threads pay sooner.


def slabs(x: Array) -> tuple[Array, Array]:
    """Split a matrix into a stack of slabs, and the rows that are left over."""
    whole = len(x) - len(x) % SLAB
    return x[:whole].reshape(-1, SLAB, x.shape[1]), x[whole:]


def multiply_into(x: Array, weight: Array, out: Array) -> None:
    """Write x @ weight to `out`, slab by slab if the weight is small enough to gain by it."""
    if len(weight) == 1:  # `matmul` does not hand an outer product to BLAS.
        np.dot(x, weight, out=out)
    elif weight.size > LARGEST_WEIGHT:
        np.matmul(x, weight, out=out)
    else:
        weight = np.ascontiguousarray(weight)
        for part, out_part in zip(slabs(x), slabs(out), strict=True):
            np.matmul(part, weight, out=out_part)


def transposed_product(x: Array, g: Array) -> Array:
    """Compute x^T g for two matrices with as many rows."""
    if x.shape[1] * g.shape[1] > LARGEST_WEIGHT:
        return x.T @ g
    x_slabs, x_rest = slabs(x)
    g_slabs, g_rest = slabs(g)
    return (x_slabs.swapaxes(1, 2) @ g_slabs).sum(axis=0) + x_rest.T @ g_rest


def is_large(x: Array, weight: Array) -> bool:
    """Tell whether x @ weight has the rows and the work to be cut into blocks."""
    rows = x.size // max(len(weight), 1)
    if rows < 2 * SLAB or weight.size == 0:
        return False
    if rows * max(weight.shape) < THREADED_SIZE:
        return False
    return type(weight) is np.ndarray and has_rows(x) and x.dtype == weight.dtype


def tall_product(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """Compute x W + b along the last axis of x, in blocks of rows."""
    rows = x.reshape(-1, len(weight))
    z = empty((len(rows), weight.shape[1]), x)

    def fill(rows: Array, z: Array) -> None:
        multiply_into(rows, weight, z)
        if bias is not None:
            z += bias

    for_rows(fill, rows, z)
    return z.reshape(*x.shape[:-1], -1)


@replaces(affine_explicit)
def blocked_affine(x: Array, weight: Array, bias: Array | None) -> tuple[Array, Backward]:
    """Compute x W + b in blocks. The backward takes all three gradients from a block while it is in the cache."""
    suits_bias = bias is None or (bias.ndim == 1 and bias.dtype == x.dtype)
    if not is_large(x, weight) or not suits_bias:
        return affine_explicit(x, weight, bias)
    rows = x.reshape(-1, len(weight))

    def gradients(rows: Array, g: Array, dx: Array) -> tuple[Array, Array]:
        multiply_into(g, weight.T, dx)
        return transposed_product(rows, g), None if bias is None else column_sum(g)

    def backward(upstream: Array) -> tuple[Array, ...]:
        g = np.ascontiguousarray(upstream, x.dtype).reshape(len(rows), -1)
        dx = empty(rows.shape, rows)
        weight_parts, bias_parts = zip(*for_rows(gradients, rows, g, dx), strict=True)
        dbias = None if bias is None else sum(bias_parts)
        return dx.reshape(x.shape), sum(weight_parts), dbias

    return tall_product(x, weight, bias), backward


def stacked_product(a: Array, b: Array) -> Array:
    """Compute a @ b. Two large stacks of as many matrices are shared among threads along their first axis."""
    are_numpy = type(a) is type(b) is np.ndarray
    if not are_numpy or a.dtype != b.dtype:
        return a @ b
    are_equal_stacks = a.ndim > 2 and a.shape[:-2] == b.shape[:-2]
    if not are_equal_stacks or max(a.size, b.size) < THREADED_STACK:
        return a @ b
    out = empty((*a.shape[:-1], b.shape[-1]), a)
    for_rows(np.matmul, a, b, out)
    return out


@replaces(matrix_product)
def blocked_matrix_product(a: Array, b: Array) -> Any:
    """Return a @ b, with the backwards da = g b^T and db = a^T g."""
    is_one_matrix = b.ndim == 2 and a.shape[-1] == len(b)
    if is_one_matrix and is_large(a, b):
        return (
            tall_product(a, b),
            lambda g: tall_product(np.ascontiguousarray(g, a.dtype), b.T),
            lambda g: weight_gradient(a, g),
        )
    return (
        stacked_product(a, b),
        lambda g: stacked_product(g, b.swapaxes(-1, -2)),
        lambda g: stacked_product(a.swapaxes(-1, -2), g),
    )


def weight_gradient(x: Array, g: Array) -> Array:
    """Compute x^T g, summed over all the rows of both."""
    x_rows = x.reshape(-1, x.shape[-1])
    g_rows = g.reshape(-1, g.shape[-1])
    return sum(for_rows(transposed_product, x_rows, g_rows))
