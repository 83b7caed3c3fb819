"""Finding a cloud's one-hot columns by their values, not their names, and the measurements that depend on them."""

import numpy as np

from minstats.core.backend import Array
from minstats.transforms.clouds import Clouds


def indicators(x: Clouds) -> list[int]:
    """Return the channels, other than coordinates, that hold only 0 and 1."""
    is_indicator = ((x.own_values == 0) | (x.own_values == 1)).all(axis=1)
    return [channel for channel in x.non_spatial if is_indicator[channel]]


def varies_within_a_set(x: Clouds, indicator: int) -> bool:
    """Say whether some set has this indicator at some of its points, but not at all of them."""
    ones = x.count(x.points[indicator] > 0)
    return bool(np.any((ones > 0) & (ones < x.sizes)))


def categorical_columns(x: Clouds, zero_or_one: list[int]) -> list[list[int]]:
    """Return the channels of each one-hot column: two or more neighbouring indicators, of which no point has two."""
    # Each channel of a column is one of its levels. One that varies within no set describes sets, and not points.
    levels = [channel for channel in zero_or_one if varies_within_a_set(x, channel)]
    is_on = (x.points[levels] > 0).astype(np.float32)
    together = is_on @ is_on.T  # How many points have both of two levels.

    def run_from(start: int) -> range:
        """Return the levels from this one on, for as long as no point has two of them."""
        stop = start + 1
        while stop < len(levels) and not together[stop, start:stop].any():
            stop += 1
        return range(start, stop)

    def points_covered(run: range) -> Array:
        return together.diagonal()[run].sum()

    # Runs may overlap: by chance, a column's rare last level may never meet the next column's first levels.
    # Such a false run covers fewer points than a true column, so the runs that cover the most are taken first.
    runs = map(run_from, range(len(levels)))
    columns = []
    taken: set[int] = set()
    for run in sorted(runs, key=points_covered, reverse=True):
        if len(run) > 1 and taken.isdisjoint(run):
            columns.append(levels[run.start : run.stop])
            taken.update(run)
    return columns


def category_of(one_hot: Array) -> Array:
    """Return each point's level, from (levels, points). Points with none are a further category, which comes last."""
    return np.where(one_hot.any(axis=0), one_hot.argmax(axis=0), len(one_hot))


def dependence(values: Array, categories: Array) -> float:
    """Measure how far beyond chance a measurement's level or spread differs between categories, or return 0.

    Give each point a score s. Kruskal and Wallis's statistic is H = sum_k n_k (mean_k(s) - mean(s))^2 / var(s).
    By chance alone it is chi-squared, with one degree of freedom fewer than there are categories.
    """
    sizes = np.bincount(categories)
    degrees_of_freedom = np.count_nonzero(sizes) - 1
    by_chance = 30 + 3 * degrees_of_freedom  # Chance exceeds this less than once in ten million times.

    ordered = np.sort(values)
    below = ordered.searchsorted(values, "left")
    at_or_below = ordered.searchsorted(values, "right")
    doubled_ranks = below + at_or_below  # Ties share a rank, and the middle one is n.
    distances_from_middle = abs(doubled_ranks - len(values))
    largest_h = 0.0
    for scores in (doubled_ranks, distances_from_middle):
        variance = scores.var()
        if variance > 0:
            sums = np.bincount(categories, scores - scores.mean())  # n_k (mean_k(s) - mean(s))
            h = (sums**2 / sizes.clip(1)).sum() / variance
            largest_h = max(largest_h, h)
    return max(largest_h - by_chance, 0.0)
