"""The nearest neighbours in a small cloud, from all its distances. For more than a few, that beats a tree."""

import numpy as np
from numpy.typing import DTypeLike

from minstats.core.backend import Array

MOST_FOR_ALL_PAIRS = 1 << 10  # The number of a row then takes at most ten bits.
DISTANCES_IN_BLOCK = 1 << 16  # So many fit the cache.


def smallest_squares(xyz: Array, centres: Array, count: int, dtype: DTypeLike) -> tuple[Array, Array]:
    """Find each centre's `count` smallest squared distances, in rising order, and the rows of those points.

    Positive floats sort as their bits do. So with its row in the lowest bits of each squared distance, a plain
    partition of integers will do, which is several times as quick as `argpartition`. The price is up to ten bits:
    in float32, two points whose distances agree to about 1 in 10,000 may swap places.
    """
    integer = np.dtype(f"i{np.dtype(dtype).itemsize}")  # The integer type with as many bytes as the floats.
    rows = np.arange(len(xyz), dtype=integer)
    row_mask = (1 << (len(xyz) - 1).bit_length()) - 1  # Ones in the bits that hold a row's number.
    origin = xyz[0].astype(float)  # Far from the origin, the difference of squares below would lose its digits.
    p = xyz - origin
    c = centres - origin
    # |c - p|^2 = -2 c.p + |c|^2 + |p|^2, as one product.
    left = np.column_stack([c, np.einsum("ij,ij->i", c, c), np.ones(len(c))])
    right = np.vstack([-2 * p.T, np.ones(len(p)), np.einsum("ij,ij->i", p, p)])
    smallest = np.empty((len(c), count), integer)
    step = max(DISTANCES_IN_BLOCK // len(p), 1)
    for start in range(0, len(c), step):
        block = slice(start, start + step)
        keys = (left[block] @ right).astype(dtype, copy=False).view(integer)
        keys &= ~row_mask
        keys |= rows
        keys.partition(count - 1, axis=1)
        smallest[block] = keys[:, :count]
    smallest.sort(axis=1)
    return smallest.view(dtype), smallest & row_mask


def nearest_of_all(xyz: Array, centres: Array, count: int) -> Array:
    """Find the rows of each centre's `count` nearest points, the nearest first."""
    _, rows = smallest_squares(xyz, centres, count, np.float32)
    return rows
