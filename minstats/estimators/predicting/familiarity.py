"""Telling when a set is unlike every set in training, so that its prediction is a guess.

Each set has a few measures, and each measure has limits. They are calibrated by holding out every group of training
sets in turn, and seeing how far it lies beyond the others. A limit rests on the most extreme training set, so all that
is kept is rounded, and a model file does not give that set's values away.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.tasks.scenes import typical_tile
from minstats.transforms.augmentations import FEWEST_POINTS
from minstats.transforms.compose import SAMPLED_POINTS
from minstats.transforms.sampling import affordable_points, thin
from minstats.transforms.standard_scores import location_and_scale

MOST_SETS = 1000
PAIRS_STEP = 1 / 64  # The log of a share of close pairs is rounded to this.
SHARE = 0.995  # Of the held-out groups lie within a limit, before its margin is doubled.


@dataclass
class Familiarity:
    limits: Array  # The lowest and the highest familiar value of each of the `measures`.
    deviations: Array  # Each channel's usual deviation within a set.
    points: int  # The size of a sample.
    close: float = 0.4  # Two points are close within this share of their cloud's root-mean-square radius.
    up_probe: Array = None  # From `up_axis`, with the lead that another axis needs in a single set.
    up_threshold: float = 0

    @staticmethod
    def of(model: Any, data: Examples) -> "Familiarity":
        choices, some = model.choices, data.take(thin(np.arange(len(data)), MOST_SETS))
        groups = np.unique(some.groups, return_inverse=True)[1]
        self = Familiarity(None, None, min(choices.points, int(data.counts.max())))
        sample_points = affordable_points(some.counts, len(model.pipeline.names), 64)

        def of_chunk(x: T.Clouds) -> tuple[Array, ...]:
            x = T.Sample(SAMPLED_POINTS).apply(x)
            deviations = np.array([cloud.std(axis=0) for cloud in own_values(x, choices, SAMPLED_POINTS // 16)])
            return x.source, self.measures(x, choices), deviations, np.vstack(own_values(x, choices, sample_points))

        found = cleaning(model.pipeline).map_chunks(of_chunk, some.clouds, some.categories)
        sources, measures, own_deviations, points = map(np.concatenate, zip(*found, strict=True))
        count, size, pairs, channels = np.split(measures[sources.argsort()], [1, 2, 3], axis=1)
        deviations = np.median(own_deviations, axis=0)
        self.deviations = rounded_up(deviations, step_for(deviations))
        scale = np.tile(location_and_scale(points.T)[1], 2)
        few = 20 / (groups.max() + 1)  # Few sets show less of the range.
        self.limits = np.hstack(
            [
                widened_range(count, groups, 0.5 + few, 0.1),
                widened_range(size, groups, 1 + few, 0.1),
                range_of_pairs(pairs, 0.03 + few / 10),
                widened_range(channels, groups, 1.5 + few, scale / 20),
            ]
        )
        # Among sets of one size, a total cannot be told from a mean. Otherwise, unless the net is told the number of
        # points, any will do that is enough to show a distribution.
        is_bare_shape = choices.kind == "shapes" and len(model.pipeline.names) == len(model.pipeline.spatial)
        if "input" not in choices.count and (np.ptp(data.counts) or is_bare_shape or not model.task.has_totals):
            self.limits[:, 0] = math.log(min(data.counts.min() / (2 + 4 * few), FEWEST_POINTS - 0.5)), np.inf
        return self

    def including(self, earlier: "Familiarity | None") -> "Familiarity":
        """After a warm start, what was familiar before still is."""
        if earlier is None:
            return self
        limits = np.array([np.fmin(self.limits[0], earlier.limits[0]), np.fmax(self.limits[1], earlier.limits[1])])
        return replace(self, limits=limits)

    def measures(self, x: T.Clouds, choices: Choices, upper_bound: bool = False) -> Array:
        """The logs of the count, the size and the share of close pairs; then each channel's mean, and its deviation.

        What the net does not see is NaN. With `upper_bound`, the share is as high as its sampling error allows.
        """
        rows = []
        for cloud, count in zip(own_values(x, choices, SAMPLED_POINTS), x.counts, strict=True):
            means, deviations = cloud.mean(axis=0), cloud.std(axis=0)
            radius = float(np.linalg.norm(deviations[x.spatial]))
            size, pairs = math.log(radius) if radius and choices.normalize != "shape" else math.nan, math.nan
            if len(x.spatial) > 1 and len(cloud) >= FEWEST_POINTS:
                xyz = (cloud[:, x.spatial] - means[x.spatial]) / (radius or 1)
                pairs = math.log(self.close_pairs(xyz, upper_bound))
            deviations[x.spatial] = np.nan
            means[[] if choices.has_position else x.spatial] = np.nan
            rows.append([math.log(count), size, pairs, *means, *deviations])
        return np.array(rows)

    def close_pairs(self, xyz: Array, upper_bound: bool) -> float:
        """The share of pairs that are close, as in Ripley's K. At any density, noise has fewer than a surface."""
        x = xyz[np.random.default_rng(0).permutation(len(xyz))[:256]].astype(np.float32)
        squares, n = (x * x).sum(axis=1), len(x)
        count = (np.count_nonzero(x @ (2 * x.T) - squares > squares[:, None] - self.close**2) - n) / 2
        return float(count + 1 + upper_bound * 2 * math.sqrt(count + 1)) / (n * (n - 1) / 2)

    def of_sets(self, model: Any, data: Examples) -> list[str | None]:
        """For each set, what is unfamiliar about it, if anything."""
        clouds, reasons = as_trained_on(model, data), np.empty(len(data), object)
        for x in cleaning(model.pipeline).in_chunks(clouds, data.categories):
            missing = [len(clouds[i]) for i in x.source] - x.counts
            reasons[x.source] = self.reasons(x, model.choices, missing)
        return list(reasons)

    def reasons(self, x: T.Clouds, choices: Choices, missing: Array) -> list[str | None]:
        """The same for cleaned clouds, each of which has lost so many `missing` returns."""
        values, (low, high) = self.measures(x, choices, upper_bound=True), self.limits
        # The mean and deviation of a small set are less certain than the training sets', and get that much more room.
        errors = np.sqrt((1 / x.count(x.inlier) - 1 / self.points).clip(0))[:, None] * self.deviations
        allowance = np.hstack([np.zeros((len(x), 3)), 3 * errors, 3 * errors])
        below, outside = values < low - allowance, (values < low - allowance) | (values > high + allowance)
        names = ["number of points", "size", "", *(f"{what} of {c}" for what in ("mean", "deviation") for c in x.names)]

        def reason(row: int, i: int) -> str | None:
            if not outside[row, i]:
                return None
            if i == 0 and below[row, i] and missing[row]:
                return f"{missing[row]:,} of its points are at 0 and count as missing returns, which leaves too few"
            if i == 2:
                how = "evenly scattered" if below[row, i] else "bunched together"
                return f"its points are more {how} than those of the training sets"
            side = "below" if below[row, i] else "above"
            return f"its {names[i]} is far outside the training range ({side} it)" + ": check the units" * bool(i)

        return [reason(row, i) for row, i in enumerate(outside.argmax(axis=1))]


def as_trained_on(model: Any, data: Examples) -> list[Array]:
    """The clouds, with a typical tile in the place of each scene."""
    pairs = zip(data.clouds, data.tiles, strict=True)
    return [typical_tile(cloud, model.pipeline.spatial, side) if side else cloud for cloud, side in pairs]


def cleaning(pipeline: T.Compose) -> T.Compose:
    """The steps before the measures are taken. They leave a cloud in its own place and units."""
    return pipeline.once.without(T.UnitSphere, T.RarePoints)


def own_values(x: T.Clouds, choices: Choices, most: int) -> list[Array]:
    """Some of the points that the statistics see of each cloud."""
    x = T.Sample(most).apply(x if choices.every_point else x.where(x.inlier))
    return x.holding(x.points[: len(x.names)]).clouds()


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
        step = step_for(tail)
        margins = np.maximum(margin * tail, (2 + 30 / len(highest)) * beyond * deviation)
        below, above = np.split(rounded_up(margins, step), 2)
        minus_low, high = np.split(rounded_up(signed.max(axis=0), step), 2)
        # What is always well above zero is widened downwards by a factor, or no smaller unit could fall outside.
        low = -minus_low
        low = np.where(low > tail[: len(low)], low * np.exp(-below / low), low - below)
    return np.array([low, high + above])


def range_of_pairs(values: Array, margin: float) -> Array:
    """From the lowest few values to twice the highest. A new set is given its upper bound, so little margin will do."""
    known = values[~np.isnan(values)] if not np.isnan(values).all() else np.array([np.nan])
    low = -rounded_up(-np.quantile(known, 1 - SHARE, method="lower"), PAIRS_STEP)
    high = rounded_up(known.max(), PAIRS_STEP)
    return np.array([[low - margin], [high + math.log(2) + margin]])


def step_for(scale: Array) -> Array:
    """The power of two that lies between an eighth and a quarter of each scale."""
    return np.ldexp(1 / 8, np.frexp(scale)[1])


def rounded_up(values: Array, step: Array) -> Array:
    return np.ceil(values / step) * step
