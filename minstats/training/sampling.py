"""Choosing which of a cloud's points a net sees, in a way that the order of the rows cannot change."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from minstats.core.backend import Array

CHUNK = 1 << 14


def canonical_order(cloud: Array) -> Array:
    """Rows sorted by their first channel, then their second, and so on. Shifting or scaling keeps this order."""
    return np.lexsort(cloud.T[::-1])


def stratified(j: Array, k: Array, n: Array, u: Array) -> Array:
    """Stratified sampling: cut n sorted points into k equal ranges, and take a random point from range j.

    u is uniform in [0, 1). No point is taken twice, and the k points cover the cloud more evenly than independent ones.
    """
    start, stop = j * n // k, (j + 1) * n // k
    return start + (u * (stop - start)).astype(np.int64)


def covering_samples(rows: Array, size: int) -> Iterator[Array]:
    """Stratified samples of this size that between them have every row, always the same ones."""
    if len(rows) <= size:
        yield rows
        return
    first = stratified(np.arange(size), size, len(rows), np.random.default_rng(0).random(size))
    edges = np.arange(size + 1) * len(rows) // size
    for step in range(math.ceil(len(rows) / size)):  # Each sample takes the next point of every range.
        yield rows[edges[:-1] + (first - edges[:-1] + step) % np.diff(edges)]


def thin(rows: Array, most: int) -> Array:
    """At most `most` of the rows, always the same ones."""
    return next(covering_samples(rows, most))


def rarest(points_at: Callable[[Array], Array], n: int, count: int) -> Array:
    """The places of the `count` most extreme of n standardised points, and of the `count` most isolated."""
    reference = points_at(thin(np.arange(n), 64)).astype(np.float32)
    middle, scores = np.median(reference, axis=0), np.empty((2, n), np.float32)
    for places in np.array_split(np.arange(n), math.ceil(n / CHUNK)):
        x = points_at(places).astype(np.float32)
        squares = (x * x).sum(axis=1)[:, None] - 2 * x @ reference.T + (reference * reference).sum(axis=1)
        squares[np.arange(len(x)), squares.argmin(axis=1)] = np.inf  # The nearest may be the point itself.
        scores[:, places] = abs(x - middle).max(axis=1), squares.min(axis=1)
    return np.unique(np.argpartition(-scores, count, axis=1)[:, :count])
