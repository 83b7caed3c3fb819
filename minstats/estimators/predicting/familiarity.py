"""Telling when a set is unlike every set in training, so that its prediction is a guess.

Each set has a few measures, and each measure has limits, which rest on the training sets.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.estimators.baseline.simple_model import joined
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.kinds import KINDS
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.predicting.limits import range_of_pairs, rounded_up, step_for, widened_range
from minstats.estimators.tasks.scenes import typical_tile
from minstats.transforms.augmentations import FEWEST_POINTS
from minstats.transforms.compose import SAMPLED_POINTS
from minstats.transforms.sampling import affordable_points, thin
from minstats.transforms.standard_scores import location_and_scale

Model = Any  # It is estimators.model.Model, which holds a `Familiarity` and so cannot be imported here.

# These bound the cost of measuring.
MOST_MEASURED_SETS = 1000
POINTS_FOR_PAIRS = 256
POINTS_FOR_DEVIATIONS = SAMPLED_POINTS // 16
POINTS_FOR_SCALES = 64

# The first columns of the measures. Each channel's mean follows them, and then each channel's deviation.
LOG_COUNT, LOG_SIZE, LOG_PAIRS = range(3)
FIRST_CHANNEL_MEASURE = 3

CLOSE_DISTANCE = 0.4  # Two points are close within this share of their cloud's root-mean-square radius.
FEW_GROUPS = 20  # Few groups show less of the range, so n groups add FEW_GROUPS / n tails to a margin.
ALLOWED_ERRORS = 3  # A small set's mean and deviation may lie so many standard errors beyond their limits.


@dataclass
class Familiarity:
    """It holds what the training sets were like, and compares new sets with that."""

    limits: Array  # The lowest and the highest familiar value of each of the `measures`.
    deviations: Array  # Each channel's usual deviation within a set.
    points: int  # The size of a sample.
    close: float = CLOSE_DISTANCE  # The distance within which pairs were counted as close.
    up_probe: Array = None  # The coefficients that read the up axis from the net's features. See `up_axis`.
    up_threshold: float = 0  # The lead that another axis needs, in a single set, to be taken for the up axis.

    @staticmethod
    def of(model: Model, data: Examples) -> "Familiarity":
        """Measure the training sets, and set the limits."""
        choices = model.choices
        some = data.take(thin(np.arange(len(data)), MOST_MEASURED_SETS))
        points_for_scales = affordable_points(some.counts, len(model.pipeline.names), POINTS_FOR_SCALES)

        def of_chunk(x: T.Clouds) -> tuple[Array, ...]:
            x = T.Sample(SAMPLED_POINTS).apply(x)
            deviations = [cloud.std(axis=0) for cloud in seen_points(x, choices, POINTS_FOR_DEVIATIONS)]
            points = np.vstack(seen_points(x, choices, points_for_scales))
            return x.source, measures(x, choices, CLOSE_DISTANCE), deviations, points

        chunks = cleaning(model.pipeline).map_chunks(of_chunk, some.clouds, some.categories)
        sources, values, deviations, points = joined(chunks)
        _, groups = np.unique(some.groups, return_inverse=True)
        _, scales = location_and_scale(points.T)
        extra_margin = FEW_GROUPS / (groups.max() + 1)
        limits = limits_of(values[sources.argsort()], groups, scales, extra_margin)
        if not count_matters(model, data):  # Any number of points will do that is enough to show a distribution.
            times_fewer = 2 + 4 * extra_margin  # Half the smallest training set will do, or less with few groups.
            always_enough = FEWEST_POINTS - 0.5  # It lies between two counts, so rounding cannot fail FEWEST_POINTS.
            fewest = min(data.counts.min() / times_fewer, always_enough)
            limits[:, LOG_COUNT] = math.log(fewest), np.inf

        usual_deviations = np.median(deviations, axis=0)
        sample_size = min(choices.points, int(data.counts.max()))
        return Familiarity(limits, rounded_up(usual_deviations, step_for(usual_deviations)), sample_size)

    def including(self, earlier: "Familiarity | None") -> "Familiarity":
        """Widen the limits to take in earlier ones. After a warm start, what was familiar before still is."""
        if earlier is None:
            return self
        low = np.fmin(self.limits[0], earlier.limits[0])
        high = np.fmax(self.limits[1], earlier.limits[1])
        return replace(self, limits=np.array([low, high]))

    def of_sets(self, model: Model, data: Examples) -> list[str | None]:
        """Return, for each set, what is unfamiliar about it, or None."""
        clouds = as_trained_on(model, data)
        low, high = self.limits
        reasons: list[str | None] = [None] * len(data)
        for x in cleaning(model.pipeline).in_chunks(clouds, data.categories):
            values = measures(x, model.choices, self.close, upper_bound=True)
            allowance = self._allowance(x)
            is_below = values < low - allowance
            is_outside = is_below | (values > high + allowance)
            for row in np.flatnonzero(is_outside.any(axis=1)):
                i = x.source[row]
                first_measure = is_outside[row].argmax()
                missing_returns = len(clouds[i]) - x.counts[row]
                reasons[i] = in_words(first_measure, is_below[row, first_measure], x.names, missing_returns)
        return reasons

    def _allowance(self, x: T.Clouds) -> Array:
        """Return how far beyond its limits each measure of each set may lie.

        The mean and deviation of a small set are less certain than the training sets', and get that much more room.
        """
        extra_variance = (1 / x.count(x.inlier) - 1 / self.points).clip(0)
        room = ALLOWED_ERRORS * (np.sqrt(extra_variance)[:, None] * self.deviations)
        return np.hstack([np.zeros((len(x), FIRST_CHANNEL_MEASURE)), room, room])


def measures(x: T.Clouds, choices: Choices, close: float, upper_bound: bool = False) -> Array:
    """Return a row of measures for each set, with NaN for those that the net does not see.

    They are the logs of the count, the size and the share of close pairs; then each channel's mean, and its deviation.
    With `upper_bound`, the share is as high as its sampling error allows.
    """
    rows = []
    for cloud, count in zip(seen_points(x, choices, SAMPLED_POINTS), x.counts, strict=True):
        means = cloud.mean(axis=0)
        deviations = cloud.std(axis=0)
        radius = float(np.linalg.norm(deviations[x.spatial]))
        log_size = log_pairs = math.nan
        if radius and choices.normalize != "shape":
            log_size = math.log(radius)
        if len(x.spatial) > 1 and len(cloud) >= FEWEST_POINTS:
            xyz = (cloud[:, x.spatial] - means[x.spatial]) / (radius or 1)
            log_pairs = math.log(share_of_close_pairs(xyz, close, upper_bound))
        deviations[x.spatial] = np.nan  # The size stands for them.
        if not choices.has_position:
            means[x.spatial] = np.nan
        rows.append([math.log(count), log_size, log_pairs, *means, *deviations])
    return np.array(rows)


def share_of_close_pairs(xyz: Array, close: float, upper_bound: bool) -> float:
    """Return the share of pairs that are close, as in Ripley's K. At any density, noise has fewer than a surface."""
    chosen = np.random.default_rng(0).permutation(len(xyz))[:POINTS_FOR_PAIRS]
    x = xyz[chosen].astype(np.float32)
    n = len(x)
    squares = (x * x).sum(axis=1)
    # |p - q|^2 < close^2 is 2 p.q - |q|^2 > |p|^2 - close^2.
    is_close = x @ (2 * x.T) - squares > squares[:, None] - close**2
    count = (np.count_nonzero(is_close) - n) / 2  # Each point is close to itself, and each pair comes twice.
    count += 1  # The share must have a log.
    if upper_bound:
        count += 2 * math.sqrt(count)  # These are two standard errors of a count.
    return float(count) / math.comb(n, 2)


def limits_of(values: Array, groups: Array, scales: Array, extra_margin: float) -> Array:
    """Return the low and the high limit of each measure. `scales` has the scale of each channel.

    The margins are in tails, except that of the pairs. The count, the size and the pairs are logs, so 0.1 is about 10%.
    """
    count, size, pairs, channels = np.split(values, [LOG_SIZE, LOG_PAIRS, FIRST_CHANNEL_MEASURE], axis=1)
    count_limits = widened_range(count, groups, margin=0.5 + extra_margin, least_tail=0.1)
    size_limits = widened_range(size, groups, margin=1 + extra_margin, least_tail=0.1)
    pairs_limits = range_of_pairs(pairs, margin=0.03 + extra_margin / 10)
    channel_limits = widened_range(channels, groups, margin=1.5 + extra_margin, least_tail=scales / 20)
    return np.hstack([count_limits, size_limits, pairs_limits, channel_limits])


def count_matters(model: Model, data: Examples) -> bool:
    """Return whether the model may go wrong on a set with another number of points than the training sets had."""
    if "input" in model.choices.count:
        return True
    # Among sets of one size, a total cannot be told from a mean. But the points of a bare shape are only samples of it.
    has_only_coordinates = len(model.pipeline.names) == len(model.pipeline.spatial)
    is_bare_shape = KINDS[model.choices.kind].hides_count and has_only_coordinates
    return model.task.has_totals and not np.ptp(data.counts) and not is_bare_shape


def in_words(measure: int, is_below: bool, channels: tuple[str, ...], missing_returns: int) -> str:
    """Say that a set has this measure outside its limits."""
    if measure == LOG_PAIRS:
        how = "evenly scattered" if is_below else "bunched together"
        return f"its points are more {how} than those of the training sets"
    side = "below" if is_below else "above"
    is_outside = f"is far outside the training range ({side} it)"
    if measure == LOG_COUNT:
        if is_below and missing_returns:
            return f"{missing_returns:,} of its points are at 0 and count as missing returns, which leaves too few"
        return f"its number of points {is_outside}"
    if measure == LOG_SIZE:
        return f"its size {is_outside}: check the units"
    names = [f"{statistic} of {channel}" for statistic in ("mean", "deviation") for channel in channels]
    return f"its {names[measure - FIRST_CHANNEL_MEASURE]} {is_outside}: check the units"


def as_trained_on(model: Model, data: Examples) -> list[Array]:
    """Return the clouds, with a typical tile in the place of each scene."""
    pairs = zip(data.clouds, data.tiles, strict=True)
    return [typical_tile(cloud, model.pipeline.spatial, side) if side else cloud for cloud, side in pairs]


def cleaning(pipeline: T.Compose) -> T.Compose:
    """Return the steps that come before the measures are taken. They leave a cloud in its own place and units."""
    return pipeline.once.without(T.UnitSphere, T.RarePoints)


def seen_points(x: T.Clouds, choices: Choices, most: int) -> list[Array]:
    """Return up to so many of the points that the statistics see of each cloud, in the cloud's own channels."""
    if not choices.every_point:
        x = x.where(x.inlier)
    x = T.Sample(most).apply(x)
    return x.holding(x.points[: len(x.names)]).clouds()
