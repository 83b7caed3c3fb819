"""Finding the categories among a cloud's channels, and the measurements that depend on them. Only values are used."""

import numpy as np

from minstats.core.backend import Array
from minstats.transforms.clouds import Clouds


def indicators(x: Clouds) -> list[int]:
    """The channels, other than coordinates, that hold only 0 and 1."""
    own = x.points[: len(x.names)]
    is_indicator = ((own == 0) | (own == 1)).all(axis=1)
    return [channel for channel in np.flatnonzero(is_indicator).tolist() if channel not in x.spatial]


def categorical_columns(x: Clouds, channels: list[int]) -> list[list[int]]:
    """The channels of each one-hot column: two or more neighbouring indicators, of which no point has two."""
    # A set's covariate is the same at all its points, and is left to the net.
    levels = [channel for channel in channels if (x.count(x.points[channel] > 0) % x.sizes).any()]
    is_on = (x.points[levels] > 0).astype(np.float32)
    together = is_on @ is_on.T  # How many points have both of two levels.

    def run_from(start: int) -> range:
        stop = start + 1
        while stop < len(levels) and not together[stop, start:stop].any():
            stop += 1
        return range(start, stop)

    # A rare level may happen to fit the next column's first levels, but that run covers fewer points than the column.
    runs = sorted(map(run_from, range(len(levels))), key=lambda run: -together.diagonal()[run].sum())
    columns, taken = [], set[int]()
    for run in runs:
        if len(run) > 1 and taken.isdisjoint(run):
            columns.append([levels[place] for place in run])
            taken.update(run)
    return columns


def category_of(one_hot: Array) -> Array:
    """Each point's level, from (levels, points). Points with none are a further category, which comes last."""
    return np.where(one_hot.any(axis=0), one_hot.argmax(axis=0), len(one_hot))


def dependence(values: Array, categories: Array) -> float:
    """How far beyond chance a measurement's level or spread differs between categories. It is 0 within chance.

    Give each point a score s. Kruskal and Wallis's statistic is H = sum_k n_k (mean_k(s) - mean(s))^2 / var(s).
    By chance alone it is chi-squared, with one degree of freedom fewer than there are categories.
    """
    ordered, sizes = np.sort(values), np.bincount(categories)
    ranks = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")  # Ties share a rank.
    distances_from_middle = abs(ranks - len(values))
    by_chance = 30 + 3 * (np.count_nonzero(sizes) - 1)  # Chance exceeds this less than once in ten million times.
    largest = float(by_chance)
    for scores in (ranks, distances_from_middle):
        if scores.var() > 0:
            sums = np.bincount(categories, scores - scores.mean())
            largest = max(largest, (sums**2 / sizes.clip(1)).sum() / scores.var())
    return largest - by_chance
