"""Choosing points by their distances: the nearest ones, and those that lie farthest apart.

Both searches give indices, which have no gradient. Both first sort the points by their values, so that a tie is
decided in the same way whatever order the points came in.
"""

from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, to_numpy
from minstats.core.replacements import replaceable
from minstats.core.tape import array_of
from minstats.errors import MinstatsError


def nearest_neighbours(cloud: Any, k: int, *, among: Any = None, dimensions: int | None = None) -> Array:
    """Find the indices of the k points nearest to each point, as an (n, k) array.

    The nearest comes first, and without `among` that is the point itself. Of equally distant points, the one with the
    lower values comes first, so the order of the points does not matter. The search runs on the CPU, and has no
    gradient.

    Parameters
    ----------
    cloud : array
        One set shaped (n, C), or a batch shaped (sets, n, C). It may be traced, or on the GPU.
    k : int
        The number of neighbours. A set with fewer points gives all that it has.
    among : array, optional
        Another set shaped (m, C), or a batch shaped (sets, m, C), in which the neighbours are found. The indices are
        then its rows.
    dimensions : int, optional
        Distances are measured in this many leading channels. By default they are measured in all.

    Examples
    --------
    >>> line = np.array([[0.0], [1.0], [5.0]])
    >>> ms.nearest_neighbours(line, k=2).tolist()
    [[0, 1], [1, 0], [2, 1]]
    >>> ms.nearest_neighbours(np.array([[4.0]]), k=2, among=line).tolist()
    [[2, 1]]
    """
    check_counts(k, dimensions)
    queries = checked_points(cloud)
    points = queries if among is None else checked_points(among)
    check_comparable(queries[..., :dimensions], points[..., :dimensions])
    k = min(k, points.shape[-2])

    found = np.empty((*queries.shape[:-1], k), np.int64)
    for i in np.ndindex(queries.shape[:-2]):  # For each set.
        order = order_by_values(points[i])
        rows = order[nearest(points[i][order, :dimensions], queries[i][:, :dimensions], k)]
        found[i] = with_itself_first(rows) if among is None else rows
    return array_module(array_of(cloud if among is None else among)).asarray(found)


@replaceable
def nearest(xyz: Array, queries: Array, k: int) -> Array:
    """Find each query's k nearest rows of xyz. Of equally distant ones, the earlier comes first."""
    found = np.empty((len(queries), k), np.int64)
    for i, query in enumerate(queries):
        squares = ((xyz - query) ** 2).sum(axis=1)
        found[i] = squares.argsort(kind="stable")[:k]
    return found


def with_itself_first(neighbours: Array) -> Array:
    """Put each point at the head of its own neighbours. Among points in one place, a tie may have put it later."""
    itself = np.arange(len(neighbours))[:, None]
    is_itself = neighbours == itself
    itself_last = np.argsort(is_itself, axis=1, kind="stable")  # False sorts first, so the others keep their order.
    others = np.take_along_axis(neighbours, itself_last[:, :-1], axis=1)
    return np.hstack([itself, others])


def farthest_points(cloud: Any, count: int, *, dimensions: int | None = None) -> Array:
    """Choose points that cover a cloud evenly, and return their indices. This is farthest-point sampling.

    The first is the point farthest from the cloud's mean. Each further one is the point farthest from all that have
    been chosen. No row is chosen twice, and the order of the points does not matter. The search runs on the CPU, and
    has no gradient.

    Parameters
    ----------
    cloud : array
        One set shaped (n, C), which gives indices shaped (count,), or a batch shaped (sets, n, C), which gives
        (sets, count). It may be traced, or on the GPU.
    count : int
        The number of points to choose. A set with fewer points gives all that it has.
    dimensions : int, optional
        Distances are measured in this many leading channels. By default they are measured in all.

    Examples
    --------
    >>> ms.farthest_points(np.array([[0.0], [1.0], [5.0], [9.0]]), count=3).tolist()
    [3, 0, 2]
    """
    check_counts(count, dimensions)
    points = checked_points(cloud)
    batch = points.reshape(-1, *points.shape[-2:])
    sets = np.arange(len(batch))[:, None]
    order = order_by_values(batch)
    chosen = farthest(batch[sets, order, :dimensions], min(count, batch.shape[1]))
    rows = order[sets, chosen].reshape(*points.shape[:-2], -1)
    return array_module(array_of(cloud)).asarray(rows)


@replaceable
def farthest(xyz: Array, count: int) -> Array:
    """Sample the farthest points of each set in (sets, n, dimensions). Of equally far rows, the earlier wins."""

    def squared_distances_to(places: Array) -> Array:
        offsets = xyz - places[:, None]
        return np.einsum("snd,snd->sn", offsets, offsets)

    sets = np.arange(len(xyz))
    chosen = [squared_distances_to(xyz.mean(axis=1)).argmax(axis=1)]
    gaps = np.full(xyz.shape[:2], np.inf)  # From each point to the nearest chosen one, squared.
    while len(chosen) < count:
        gaps = np.minimum(gaps, squared_distances_to(xyz[sets, chosen[-1]]))
        gaps[sets, chosen[-1]] = -1  # Its duplicates have a gap of 0 too, and must be chosen before it is again.
        chosen.append(gaps.argmax(axis=1))
    return np.stack(chosen, axis=1)


@replaceable
def order_by_values(points: Array) -> Array:
    """Return the order that sorts each set's rows by their first channel, then by their second, and so on."""
    channels = np.moveaxis(points, -1, 0)
    return np.lexsort(channels[::-1])


# The checks of the arguments.


def checked_points(cloud: Any) -> Array:
    """Check a set or a batch, and return it as a NumPy array of float64."""
    points = to_numpy(array_of(cloud))
    is_table = points.ndim >= 2 and points.size > 0 and points.dtype.kind in "biuf"
    if not is_table or not np.isfinite(points).all():
        raise MinstatsError(f"a cloud is finite numbers shaped (points, channels), not an array shaped {points.shape}")
    return points.astype(np.float64)


def check_counts(count: int, dimensions: int | None) -> None:
    numbers = [count] if dimensions is None else [count, dimensions]
    if not all(isinstance(number, int | np.integer) and number >= 1 for number in numbers):
        raise MinstatsError(f"points and dimensions are counted in whole numbers from 1 up, not {numbers}")


def check_comparable(queries: Array, points: Array) -> None:
    has_same_sets = queries.shape[:-2] == points.shape[:-2]
    if not has_same_sets or queries.shape[-1] != points.shape[-1]:
        raise MinstatsError(
            f"among must have the cloud's numbers of sets and of channels, but is {points.shape} beside {queries.shape}"
        )
