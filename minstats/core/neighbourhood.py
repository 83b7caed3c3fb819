"""A neighbourhood is a set too, so its statistics describe the shape around a point."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, to_numpy
from minstats.core.replacements import replaceable
from minstats.errors import MinstatsError


def local_statistics(cloud: Any, k: int | Sequence[int] = 16, *, dimensions: int = 3) -> Array:
    """Describe the shape around each point by the statistics of its nearest neighbours.

    Each point gets a row, which describes the offsets from it to its k nearest neighbours. In three dimensions, each k
    gives these columns:

    - 1 for the radius r, which is the distance to the last neighbour;
    - 3 for the offsets' mean, and 6 for the upper triangle of their covariance;
    - 3 for the min and 3 for the max of the weighted offsets;
    - C - 3 for the mean of each other channel;
    - 3 (C - 3) for those channels' covariances with the offset in x, then in y and then in z.

    The point itself counts too, and a neighbour at the distance s has the weight 1 - (s / r)^4. The last one weighs
    nothing, so ties and duplicates cannot make the result depend on the points' order. A smaller set uses the points
    that it has. This runs on the CPU, and has no gradient.

    Parameters
    ----------
    cloud : array
        One set, shaped (n, C). If it is on the GPU, so is the result.
    k : int or list of int
        The number of neighbours, besides the point itself.
    dimensions : int
        This many leading channels are the coordinates.

    Examples
    --------
    >>> ms.local_statistics(np.array([[0.0], [1.0], [5.0]]), k=1)[:, 0].tolist()
    [1.0, 1.0, 4.0]
    """
    points = to_numpy(cloud)
    ks = np.atleast_1d(k)
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise MinstatsError(f"a cloud is finite numbers shaped (points, channels), not an array shaped {points.shape}")
    are_counts = ks.dtype.kind in "iu" and ks.size > 0 and ks.min() >= 1
    if not are_counts or dimensions < 1:
        raise MinstatsError(f"k and dimensions are whole numbers from 1 up, not {k!r} and {dimensions!r}")
    if points.dtype != np.float32:
        points = points.astype(np.float64, copy=False)
    table = around([points], [points], ks.tolist(), min(dimensions, points.shape[1]))
    return array_module(cloud).asarray(table)


@replaceable
def around(clouds: list[Array], centres: list[Array], ks: list[int], d: int) -> Array:
    """Describe the neighbourhoods of some points of each cloud, with a row for each. d channels are coordinates."""
    tables = []
    for cloud, own in zip(clouds, centres, strict=True):
        distances = np.linalg.norm(own[:, None, :d] - cloud[:, :d], axis=2)
        neighbours = cloud.T[:, distances.argsort(axis=1).T]  # (channels, rank, centres). Rank 0 is the centre itself.
        tables.append(np.vstack([neighbourhood_statistics(own.T, neighbours[:, : k + 1], d) for k in ks]).T)
    return np.vstack(tables)


def neighbourhood_statistics(centres: Array, neighbours: Array, d: int) -> Array:
    """Compute the columns that `local_statistics` lists for one k, as (statistics, centres).

    The centres are (channels, centres), and their neighbours (channels, rank, centres). d channels are coordinates.
    r is the distance to the last neighbour, and one at distance s has the weight 1 - (s / r)^4. That is 0 at r, so
    it does not matter which of several equally distant points was taken for the last.
    """
    offsets = neighbours[:d] - centres[:d, None]
    squares = (offsets * offsets).sum(axis=0)
    r2 = squares.max(axis=0)
    has_extent = r2 > 0
    relative_squares = squares / np.where(has_extent, r2, 1)
    weights = has_extent * (1 - relative_squares**2)
    total = np.maximum(weights.sum(axis=0), 1)  # The centre weighs 1, unless all its neighbours coincide with it.

    weighted = weights * offsets
    mean = weighted.sum(axis=1) / total
    pairs = zip(*np.triu_indices(d), strict=True)
    covariance = [(weighted[i] * offsets[j]).sum(axis=0) / total - mean[i] * mean[j] for i, j in pairs]
    differences = neighbours[d:] - centres[d:, None]
    mean_difference = (weights * differences).sum(axis=1) / total
    # The way in which a channel rises around the point. In an image, that is an edge's direction.
    slopes = [(weighted[i] * differences).sum(axis=1) / total - mean[i] * mean_difference for i in range(d)]
    extremes = weighted.min(axis=1), weighted.max(axis=1)
    return np.vstack([np.sqrt(r2), mean, *covariance, *extremes, centres[d:] + mean_difference, *slopes])
