"""95% intervals. The sets of a group are not independent, so the group is the unit of sampling."""

import math
from collections.abc import Callable

import numpy as np

from minstats.core.backend import Array

Z = 1.959964
Interval = list[float] | None


def wilson(p: float, n: float) -> Interval:
    """For a proportion of n trials: every q with (p - q)^2 <= z^2 q (1 - q) / n. It has a width at 100% too."""
    k = Z * Z / n
    middle, half = p + k / 2, math.sqrt(k * p * (1 - p) + k * k / 4)
    return [max(min((middle - half) / (1 + k), p), 0.0), min(max((middle + half) / (1 + k), p), 1.0)]


def design_effect(right: Array, groups: Array) -> float:
    """How many sets count as one: the variance of the mean over groups, over that for independent sets."""
    sizes = sums_by(groups, np.ones(len(right)))
    most = float(sizes @ sizes) / len(right)  # If a group's sets are all right or all wrong.
    if most == 1 or len(sizes) < 2 or not right.var():
        return most
    residuals = sums_by(groups, right - right.mean())
    return float(np.clip(residuals @ residuals * len(sizes) / (len(sizes) - 1) / (len(right) * right.var()), 1, most))


def sums_by(groups: Array, values: Array) -> Array:
    codes = np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(sums, codes, values)
    return sums


def jackknife(score: Callable[[Array], Array], sums: Array, positive: bool = False) -> Interval:
    """For a score of some totals, given each group's share of them in a row. A `positive` score is taken in logs.

    Leaving each of n groups out in turn gives n scores, and n - 1 times their variance estimates the score's.
    """
    from scipy.special import stdtrit

    n, total = len(sums), sums.sum(axis=0)
    with np.errstate(all="ignore"):
        scores = score(np.concatenate([total[None], total - sums]))
        scores = np.log(scores.clip(1e-300)) if positive else scores
        if n < 2 or not np.isfinite(scores).all():
            return None
        ends = scores[0] + stdtrit(n - 1, [0.025, 0.975]) * math.sqrt((n - 1) * scores[1:].var())
        return [float(end) for end in (np.exp(ends.clip(max=300)) if positive else ends.clip(0, 1))]
