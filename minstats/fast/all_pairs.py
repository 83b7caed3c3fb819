"""The nearest neighbours in a small cloud, from all its distances. For more than a few, that beats a tree."""

from typing import Any

import numpy as np

from minstats.core.backend import Array

MOST_FOR_ALL_PAIRS = 1 << 10
BLOCK = 1 << 16  # Distances that fit the cache.


def smallest_squares(xyz: Array, centres: Array, count: int, dtype: Any) -> tuple[Array, Array]:
    """For each centre, its `count` smallest squared distances in rising order, and the rows of those points.

    Positive floats sort as their bits do. So with its row in the lowest bits of each squared distance, a plain
    partition of integers will do, which is several times as quick as `argpartition`. The price is up to ten bits:
    in float32, two points whose distances agree to about 1 in 10,000 may swap places.
    """
    integer = np.dtype(f"i{np.dtype(dtype).itemsize}")
    rows = np.arange(len(xyz), dtype=integer)
    row_bits = (1 << (len(xyz) - 1).bit_length()) - 1
    origin = xyz[0].astype(float)
    p, c = xyz - origin, centres - origin
    # |c - p|^2 = -2 c.p + |c|^2 + |p|^2, as one product.
    left = np.column_stack([c, np.einsum("ij,ij->i", c, c), np.ones(len(c))])
    right = np.vstack([-2 * p.T, np.ones(len(p)), np.einsum("ij,ij->i", p, p)])
    smallest, step = np.empty((len(c), count), integer), max(BLOCK // len(p), 1)
    for start in range(0, len(c), step):
        keys = (left[start : start + step] @ right).astype(dtype, copy=False).view(integer)
        keys &= ~row_bits
        keys |= rows
        keys.partition(count - 1, axis=1)
        smallest[start : start + step] = keys[:, :count]
    smallest.sort(axis=1)
    return smallest.view(dtype), smallest & row_bits


def nearest_of_all(xyz: Array, centres: Array, count: int) -> Array:
    """For each centre, the rows of its `count` nearest points, the nearest first."""
    return smallest_squares(xyz, centres, count, np.float32)[1]
