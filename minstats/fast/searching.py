"""The nearest and the farthest points of a cloud, found with fewer and longer calls."""

import numpy as np

from minstats.core.backend import Array
from minstats.core.replacements import plain, replaces
from minstats.core.searching import farthest, nearest, order_by_values
from minstats.fast.all_pairs import MOST_FOR_ALL_PAIRS, smallest_squares
from minstats.fast.kd_tree import nearest_by_tree

# The most by which `smallest_squares` errs in float64, as a share of the cloud's squared extent.
SQUARES_ERROR = 1e-11


@replaces(nearest)
def nearest_by_size(xyz: Array, queries: Array, k: int) -> Array:
    """Find each query's k nearest rows: by a tree in a large cloud, and from all the distances in a small one.

    A query whose distances are so close that rounding could decide their order goes to the tree too.
    """
    if len(xyz) > MOST_FOR_ALL_PAIRS:
        return nearest_by_tree(xyz, queries, k)
    squares, found = smallest_squares(xyz, queries, min(k + 1, len(xyz)), np.float64)
    origin = xyz[0]
    extent = max(abs(xyz - origin).max(), abs(queries - origin).max())
    error = SQUARES_ERROR * xyz.shape[1] * extent**2
    is_clear = (np.diff(squares, axis=1) > error).all(axis=1)
    found = found[:, :k]
    if not is_clear.all():
        found[~is_clear] = nearest_by_tree(xyz, queries[~is_clear], k)
    return found


@replaces(farthest)
def farthest_by_planes(xyz: Array, count: int) -> Array:
    """Sample the farthest points with each coordinate contiguous, so that NumPy's loops run along the points."""
    planes = np.ascontiguousarray(xyz.transpose(2, 0, 1))
    return plain(farthest)(planes.transpose(1, 2, 0), count)


@replaces(order_by_values)
def order_by_first_channel(points: Array) -> Array:
    """Sort the points by their first channel alone, unless it has ties. Only then do the later ones matter."""
    first = points[..., 0]
    rising = np.sort(first)
    if (rising[..., 1:] > rising[..., :-1]).all():
        return first.argsort()
    return plain(order_by_values)(points)
