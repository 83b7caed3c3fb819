"""Telling when a set is unlike every set in training, so that its prediction is a guess.

Each set has a few `measures`, and each measure has limits. They are calibrated by holding out every group of training
sets in turn, and seeing how far it lies beyond the others.
"""

import math
from collections.abc import Sequence

import numpy as np

from minstats.core.backend import Array
from minstats.training.augment import FEWEST_POINTS
from minstats.training.pose import Pose
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import thin

MOST_SETS = 2000
SHARE = 0.995  # Of the held-out groups lie within a limit, before its margin is doubled.
CLOSE = 0.4  # Two points are close within this share of their cloud's root-mean-square radius.


def measures(preprocessor: Preprocessor, cloud: Array, pose: Pose, upper_bound: bool = False) -> Array:
    """The logs of the count, the size and the share of close pairs; then each channel's mean, and its deviation.

    What the net does not see is NaN. With `upper_bound`, the share is as high as its sampling error allows.
    """
    spatial, choices = preprocessor.spatial, preprocessor.choices
    x = preprocessor.on_log_scale(cloud[thin(pose.present if choices.every_point else pose.body, 4096)])
    means, deviations = x.mean(axis=0), x.std(axis=0)
    radius = float(np.linalg.norm(deviations[spatial]))
    size = math.log(radius) if radius and choices.normalize != "shape" else math.nan
    pairs = math.nan
    if len(spatial) > 1 and len(x) >= FEWEST_POINTS:
        pairs = math.log(close_pairs((x[:, spatial] - means[spatial]) / (radius or 1), upper_bound))
    deviations[spatial] = np.nan
    if not choices.has_position:
        means[spatial] = np.nan
    return np.concatenate([[math.log(len(pose.present)), size, pairs], means, deviations])


def close_pairs(xyz: Array, upper_bound: bool) -> float:
    """The share of pairs of points that are close, as in Ripley's K. At any density, noise has fewer than a surface."""
    x = xyz[np.random.default_rng(0).permutation(len(xyz))[:256]].astype(np.float32)
    squares, n = (x * x).sum(axis=1), len(x)
    count = (np.count_nonzero(x @ (2 * x.T) - squares > squares[:, None] - CLOSE**2) - n) / 2
    return float(count + 1 + upper_bound * 2 * math.sqrt(count + 1)) / (n * (n - 1) / 2)


def calibrate(preprocessor: Preprocessor, data: PosedSplit, may_be_total: bool) -> Array:
    """The lowest and the highest familiar value of each measure."""
    counts, data = data.counts(), data.take(thin(np.arange(len(data)), MOST_SETS))
    groups = np.unique(data.groups, return_inverse=True)[1]
    seen = np.array([measures(preprocessor, *each) for each in zip(data.clouds, data.poses, strict=True)])
    count, size, pairs, channels = np.split(seen, [1, 2, 3], axis=1)
    few, scale = 20 / (groups.max() + 1), np.tile(preprocessor.point_scaling[1], 2)  # Few sets show less of the range.
    limits = np.hstack(
        [
            widened_range(count, groups, 0.5 + few, 0.1),
            widened_range(size, groups, 1 + few, 0.1),
            range_of_pairs(pairs, 0.03 + few / 10),
            widened_range(channels, groups, 1.5 + few, scale / 20),
        ]
    )
    # Among sets of one size, a total cannot be told from a mean. Otherwise, unless the net is told the number of
    # points, any will do that is enough to show a distribution.
    is_bare_shape = data.are_shapes() and len(scale) == 2 * len(data.spatial)
    if "input" not in preprocessor.choices.count and (np.ptp(counts) or is_bare_shape or not may_be_total):
        limits[:, 0] = math.log(min(counts.min() / (2 + 4 * few), FEWEST_POINTS - 0.5)), np.inf
    return limits


def widened_range(values: Array, groups: Array, margin: float, least_tail: Array) -> Array:
    """Each column's range, widened by `margin` tails, or by over twice what a held-out group lies outside the others.

    A tail is the outermost tenth of the values: short for a bounded measure, and long for a heavy-tailed one.
    """
    values = np.where(np.isnan(values), np.fmax.reduce(values), values)
    signed = np.hstack([-values, values])  # The lower limit is the upper one of the negated values.
    tail = np.maximum(signed.max(axis=0) - np.quantile(signed, 0.9, axis=0), np.resize(least_tail, signed.shape[1]))
    deviation = np.maximum(signed.std(axis=0), np.resize(least_tail, signed.shape[1]))
    highest = np.full((groups.max() + 1, signed.shape[1]), -np.inf)
    np.fmax.at(highest, groups, signed)
    with np.errstate(all="ignore"):  # A column may be NaN throughout.
        excess = (highest - np.sort(highest, axis=0)[-min(len(highest), 2)]) / deviation
        beyond = np.quantile(np.fmax.reduce(excess, axis=1, initial=0), SHARE, method="higher")
        below, above = np.split(np.maximum(margin * tail, (2 + 30 / len(highest)) * beyond * deviation), 2)
        # What is always well above zero is widened downwards by a factor, or no smaller unit could fall outside.
        low = values.min(axis=0)
        low = np.where(low > tail[: len(low)], low * np.exp(-below / low), low - below)
    return np.array([low, values.max(axis=0) + above])


def range_of_pairs(values: Array, margin: float) -> Array:
    """From the lowest few values to twice the highest. A new set is given its upper bound, so little margin will do."""
    known = values[~np.isnan(values)] if not np.isnan(values).all() else np.array([np.nan])
    return np.array([[np.quantile(known, 1 - SHARE, method="lower") - margin], [known.max() + math.log(2) + margin]])


def objection(
    limits: Array, preprocessor: Preprocessor, cloud: Array, pose: Pose, channels: Sequence[str]
) -> str | None:
    """What is unfamiliar about this set, if anything."""
    values = measures(preprocessor, cloud, pose, upper_bound=True)
    # The mean and deviation of a small set are less certain than the training sets', and get that much more room.
    added_variance = max(1 / len(pose.body) - 1 / preprocessor.sample_size, 0)
    errors = preprocessor.spread * preprocessor.point_scaling[1] * math.sqrt(added_variance)
    allowance = np.concatenate([np.zeros(3), 3 * errors, 3 * errors])
    outside = np.flatnonzero((values < limits[0] - allowance) | (values > limits[1] + allowance))
    if not len(outside):
        return None
    i, side = outside[0], "below" if values[outside[0]] < limits[0, outside[0]] else "above"
    if i == 2:
        how = "evenly scattered" if side == "below" else "bunched together"
        return f"its points are more {how} than those of the training sets"
    names = ["number of points", "size", "", *(f"{what} of {c}" for what in ("mean", "deviation") for c in channels)]
    return f"its {names[i]} is far outside the training range ({side} it)" + ": check the units" * bool(i)
