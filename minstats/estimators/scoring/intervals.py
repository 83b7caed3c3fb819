"""95% intervals. The sets of a group are not independent, so the group is the unit of sampling."""

import math
from collections.abc import Callable

import numpy as np

from minstats.core.backend import Array

Z = 1.959964
FEWEST_UNITS = 3  # Fewer say nothing of how a score varies.
Interval = list[float] | None


def wilson(p: float, n: float) -> Interval:
    """For a proportion of n trials: every q with (p - q)^2 <= z^2 q (1 - q) / n. It has a width at 100% too."""
    k = Z * Z / n
    middle, half = p + k / 2, math.sqrt(k * p * (1 - p) + k * k / 4)
    return [max(min((middle - half) / (1 + k), p), 0.0), min(max((middle + half) / (1 + k), p), 1.0)]


def independent_trials(right: Array, groups: Array) -> float:
    """How many independent sets would give their share of right answers the same variance.

    That lies between the number of groups, if a group's sets are all right or all wrong, and the number of sets.
    Few groups show little of how alike their sets are, so the variance is taken at the top of its likely range.
    """
    from scipy.special import chdtri

    sizes, n = sums_by(groups, np.ones(len(right))), len(right)
    most = float(sizes @ sizes) / n  # The largest possible design effect.
    if most == 1 or len(sizes) < 2 or not right.var():
        return n / most
    residuals = sums_by(groups, right - right.mean())
    effect = residuals @ residuals * len(sizes) / chdtri(len(sizes) - 1, 0.9) / (n * right.var())
    return n / float(np.clip(effect, 1, most))


def sums_by(groups: Array, values: Array) -> Array:
    codes = np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(sums, codes, values)
    return sums


def jackknife(score: Callable[[Array], Array], sums: Array, positive: bool = False) -> Interval:
    """For a score of some totals, given each group's share of them in a row. A `positive` score is taken in logs.

    Leaving each of n groups out in turn gives n scores, and n - 1 times their variance estimates the score's. Where a
    few groups make up most of that variance, as with skewed errors, it is known only from those few. They then set
    the degrees of freedom of Student's t, by Satterthwaite's rule.
    """
    from scipy.special import stdtrit

    n, total = len(sums), sums.sum(axis=0)
    with np.errstate(all="ignore"):
        scores = score(np.concatenate([total[None], total - sums]))
        scores = np.log(scores.clip(1e-300)) if positive else scores
        squares = (scores[1:] - scores[1:].mean()) ** 2
        if n < FEWEST_UNITS or not np.isfinite(scores).all():
            return None
        if not np.ptp(scores[1:]):  # Every group has the same score, which n more groups might not.
            return None if positive else wilson(float(scores[0]), n)
        freedom = min(2 + squares.sum() ** 2 / (squares @ squares), n - 1)
        ends = scores[0] + stdtrit(freedom, [0.025, 0.975]) * math.sqrt((n - 1) * squares.mean())
        if positive:  # What a sample of errors lacks is the rare large one.
            ends[1] += (ends[1] - scores[0]) * 4 / freedom
        return [float(end) for end in (np.exp(ends.clip(max=300)) if positive else ends.clip(0, 1))]
