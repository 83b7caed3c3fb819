"""The limits within which a measure of a set is familiar.

They are calibrated by holding out every group of training sets in turn, and seeing how far it lies beyond the others.
A limit rests on the most extreme training set, so it is rounded, and a model file does not give that set's values away.
"""

import math

import numpy as np

from minstats.core.backend import Array

COVERED_SHARE = 0.995  # This share of the held-out groups lies within a limit, even without its safety factor.
TAIL_QUANTILE = 0.9  # The values above this quantile are the tail.
PAIRS_STEP = 1 / 64  # The log of a share of close pairs is rounded to this.


def widened_range(values: Array, groups: Array, margin: float, least_tail: Array) -> Array:
    """Return each column's range, widened at each end by `margin` tails or, if it is more, by the `held_out_margin`.

    A tail is the outermost tenth of the values: short for a bounded measure, and long for a heavy-tailed one.
    It is taken to be at least `least_tail` long. That number or array is repeated until every column has an entry.
    """
    values = np.where(np.isnan(values), np.fmax.reduce(values), values)  # A gap filled so does not change the range.
    signed = np.hstack([-values, values])  # The lower limit is the upper one of the negated values.
    least_tail = np.resize(least_tail, signed.shape[1])
    highest = signed.max(axis=0)
    tail = np.maximum(highest - np.quantile(signed, TAIL_QUANTILE, axis=0), least_tail)
    deviation = np.maximum(signed.std(axis=0), least_tail)

    with np.errstate(all="ignore"):  # A column may be NaN throughout.
        margins = np.maximum(margin * tail, held_out_margin(signed, groups, deviation))
        step = step_for(tail)
        margin_below, margin_above = np.split(rounded_up(margins, step), 2)
        minus_low, high = np.split(rounded_up(highest, step), 2)
        low = -minus_low
        # What is always well above zero is widened downwards by a factor, or no smaller unit could fall outside.
        is_well_above_zero = low > tail[: len(low)]
        low = np.where(is_well_above_zero, low * np.exp(-margin_below / low), low - margin_below)
    return np.array([low, high + margin_above])


def held_out_margin(values: Array, groups: Array, deviation: Array) -> Array:
    """Return a margin for each column, above its highest value, that nearly every held-out group stays well within."""
    group_count = groups.max() + 1
    highest_by_group = np.full((group_count, values.shape[1]), -np.inf)
    np.fmax.at(highest_by_group, groups, values)
    # Only the highest group lies above all the others, and it does so by its distance from the runner-up.
    runner_up = np.sort(highest_by_group, axis=0)[-min(group_count, 2)]
    excess = (highest_by_group - runner_up) / deviation
    worst_by_group = np.fmax.reduce(excess, axis=1, initial=0)
    usual_excess = np.quantile(worst_by_group, COVERED_SHARE, method="higher")
    safety_factor = 2 + 30 / group_count  # Few groups say little of how far the next one may lie.
    return safety_factor * usual_excess * deviation


def range_of_pairs(values: Array, margin: float) -> Array:
    """Return the limits of the log of the share of close pairs. They run from a low quantile to twice the highest.

    A small margin will do, since a new set's share is raised by its sampling error before it meets the lower limit.
    """
    known = values[~np.isnan(values)]
    if not len(known):
        return np.full((2, 1), np.nan)
    lowest = np.quantile(known, 1 - COVERED_SHARE, method="lower")
    low = -rounded_up(-lowest, PAIRS_STEP)
    high = rounded_up(known.max(), PAIRS_STEP)
    return np.array([[low - margin], [high + math.log(2) + margin]])


def step_for(scale: Array) -> Array:
    """Return the power of two that lies between an eighth and a quarter of each scale."""
    _, exponent = np.frexp(scale)
    return np.ldexp(1 / 8, exponent)


def rounded_up(values: Array, step: Array) -> Array:
    return np.ceil(values / step) * step
