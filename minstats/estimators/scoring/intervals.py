"""95% intervals. The sets of a group are not independent, so the group is the unit of sampling."""

import math
from collections.abc import Callable

import numpy as np

from minstats.core.backend import Array

Z = 1.959964  # 95% of a normal distribution lies within so many deviations of its mean.
INTERVAL_QUANTILES = (0.025, 0.975)
VARIANCE_CONFIDENCE = 0.9  # A variance is replaced by its upper confidence bound at this level.
FEWEST_UNITS = 3  # Fewer say nothing of how a score varies.
ADDED_FREEDOM = 2  # Where one group makes all the variance, t has 3 degrees of freedom and not 1, whose tails are huge.
RARE_ERRORS = 4  # An error's interval is lengthened upward by this share of itself, over the degrees of freedom.
SMALLEST_SCORE = 1e-300  # A positive score's log must be finite,
LARGEST_LOG_SCORE = 300  # and so must the ends of its interval.
Interval = list[float] | None


def wilson(p: float, n: float) -> Interval:
    """Return the interval of a proportion p of n trials, which has a width at 100% too.

    It holds every q with (p - q)^2 <= z^2 q (1 - q) / n, so its ends are the roots of that quadratic.
    """
    k = Z * Z / n
    middle = p + k / 2
    half_width = math.sqrt(k * p * (1 - p) + k * k / 4)
    low = (middle - half_width) / (1 + k)
    high = (middle + half_width) / (1 + k)
    # Rounding must not put an end beyond p, or outside 0 to 1.
    return [max(min(low, p), 0.0), min(max(high, p), 1.0)]


def independent_trials(right: Array, groups: Array) -> float:
    """Return how many independent sets would give their share of right answers the same variance.

    That lies between the number of groups, if a group's sets are all right or all wrong, and the number of sets.
    Few groups show little of how alike their sets are, so the variance is taken at the top of its likely range.
    The design effect is the factor by which grouping raises the variance.
    """
    from scipy.special import chdtri

    n = len(right)
    sizes = sums_by(groups, np.ones(n))
    group_count = len(sizes)
    largest_design_effect = float(sizes @ sizes) / n
    if group_count in (1, n) or not right.var():
        return n / largest_design_effect
    residuals = sums_by(groups, right - right.mean())
    variance = residuals @ residuals * group_count / chdtri(group_count - 1, VARIANCE_CONFIDENCE)
    design_effect = variance / (n * right.var())
    return n / float(np.clip(design_effect, 1, largest_design_effect))


def sums_by(groups: Array, values: Array) -> Array:
    """Return the sum of each group's rows, in the order of the groups."""
    names, codes = np.unique(groups, return_inverse=True)
    sums = np.zeros((len(names), *values.shape[1:]))
    np.add.at(sums, codes, values)
    return sums


@np.errstate(all="ignore")  # Without one of the groups a score may be undefined, and then there is no interval.
def jackknife(score: Callable[[Array], Array], sums: Array, positive: bool = False) -> Interval:
    """Return the interval of a score of some totals, given each group's share of them in a row.

    Leaving each of n groups out in turn gives n scores, and n - 1 times their variance estimates the score's. Where a
    few groups make up most of that variance, as with skewed errors, it is known only from those few. They then set
    the degrees of freedom of Student's t, by Satterthwaite's rule.

    The score is a proportion, unless it is `positive`, as an error is. Then the interval is found for its log.
    """
    from scipy.special import stdtrit

    n = len(sums)
    total = sums.sum(axis=0, keepdims=True)
    scores = score(np.concatenate([total, total - sums]))
    if positive:
        scores = np.log(scores.clip(SMALLEST_SCORE))
    if n < FEWEST_UNITS or not np.isfinite(scores).all():
        return None
    of_all = scores[0]
    without_one = scores[1:]
    if not np.ptp(without_one):  # Every group has the same score, which n more groups might not.
        return None if positive else wilson(float(of_all), n)

    squares = (without_one - without_one.mean()) ** 2
    standard_error = math.sqrt((n - 1) * squares.mean())
    effective_groups = squares.sum() ** 2 / (squares @ squares)
    freedom = min(ADDED_FREEDOM + effective_groups, n - 1)
    low, high = of_all + stdtrit(freedom, INTERVAL_QUANTILES) * standard_error
    if positive:
        high += (high - of_all) * RARE_ERRORS / freedom  # What a sample of errors lacks is the rare large one.
        ends = np.exp(np.minimum([low, high], LARGEST_LOG_SCORE))
    else:
        ends = np.clip([low, high], 0, 1)
    return list(map(float, ends))
