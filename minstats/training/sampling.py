"""Choosing which of a cloud's points a net sees, in a way that the order of the rows cannot change."""

import numpy as np

from minstats.core.backend import Array


def canonical_order(cloud: Array) -> Array:
    """Rows sorted by their first channel, then their second, and so on. Shifting or scaling keeps this order."""
    return np.lexsort(cloud.T[::-1])


def stratified(j: Array, k: Array, n: Array, u: Array) -> Array:
    """Stratified sampling: cut n sorted points into k equal ranges, and take a random point from range j.

    u is uniform in [0, 1). No point is taken twice, and the k points cover the cloud more evenly than independent ones.
    """
    start, stop = j * n // k, (j + 1) * n // k
    return start + (u * (stop - start)).astype(np.int64)


def thin(rows: Array, most: int) -> Array:
    """At most `most` of the rows, always the same ones."""
    if len(rows) <= most:
        return rows
    return rows[stratified(np.arange(most), most, len(rows), np.random.default_rng(0).random(most))]
