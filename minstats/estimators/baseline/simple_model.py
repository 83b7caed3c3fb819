"""The simple model: it judges the pipelines in their trials, and is then the baseline that the net must beat.

It is an untrained net with a fitted last layer. It sees the same input as the real net.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.core.losses import softmax
from minstats.core.sets import Sets
from minstats.estimators.baseline.random_ridge import RandomRidge
from minstats.estimators.baseline.summaries import PointSummary, SetSummary
from minstats.estimators.fitting.split import FOLDS, make_folds
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.training.batches import Batches
from minstats.transforms.sampling import chunks, thin

SET_UNITS = 4096  # The number of random units, where a row stands for a set.
POINT_UNITS = 512  # Points have fewer features than sets, and there are far more of them to label.
CONTEXT_PRIOR = 0.01  # The extremes of a point's set are few values, and so are easily learned by heart.
# These bound the cost of fitting.
MOST_BASELINE_SETS = 2000
MOST_SEGMENTED_SETS = 500
MOST_LABELLED_POINTS = 20_000
MOST_CALIBRATING_ROWS = 2000
ENOUGH_BASELINE_SAMPLES = 600  # Few sets each give several samples, up to so many in all.
FEWEST_FOR_EXTREMES = 64  # Fewer points say too little of their set's min and max.
PLATT_SLOPES = 2 ** np.arange(1, 5.5, 0.5)  # Those that Platt scaling tries.
PLATT_STEPS = 4  # For each slope, so many steps bring the bias near its fixed point.
LEAST_ROW_WEIGHT = 1e-9  # A fold must not weigh 0 in all.


@dataclass
class Baseline:
    """The fitted simple model is a ridge regression on a summary of each set or point."""

    summary: SetSummary | PointSummary
    ridge: RandomRidge

    def __call__(self, x: Sets) -> Array:
        """Return a row of outputs for each set, or for a segmenter each point."""
        return self.ridge(self.summary(x))

    def on_part(self, part: Sets, sample: Sets) -> Array:
        """Return a segmenter's outputs for part of a large cloud, with the statistics of that cloud's `sample`."""
        assert isinstance(self.summary, PointSummary)
        return self.ridge(self.summary(part, sample))


@dataclass
class Rows:
    """The simple model is fitted on a row for each sample of a set, or for each of some labelled points."""

    summary: SetSummary | PointSummary
    features: Array
    sets: Array  # The set that each row came from.
    places: Array  # The number of each row's set or, for a segmenter, of its point among all the sets' points.
    targets: Array

    @staticmethod
    def of(task: Task, data: Examples, pipeline: T.Compose, parts: Iterator[T.Clouds], most_points: int) -> "Rows":
        """Summarise the net's input, which comes in parts. A segmenter keeps about `most_points` of its points."""
        if task.per_point:
            return Rows._of_points(task, data, pipeline, T.Clouds.joined(list(parts)), most_points)
        first = next(parts)
        summary = SetSummary.of(first, pipeline)
        sets, features = joined((x.source, summary(x)) for x in chain([first], parts))
        return Rows(summary, features, sets, places=sets, targets=task.targets(data)[sets])

    @staticmethod
    def _of_points(task: Task, data: Examples, pipeline: T.Compose, x: T.Clouds, most_points: int) -> "Rows":
        sets = x.source[x.layout.owner]
        first_places = np.cumsum([0, *map(len, data.labels)])
        places = first_places[sets] + x.rows
        targets = np.concatenate(task.targets(data))[places]
        is_labelled = (targets >= 0) & (x.rows >= 0)  # A point that training made up has the row -1.
        used = thin(np.flatnonzero(is_labelled), most_points)
        summary = PointSummary(len(pipeline.names))
        return Rows(summary, summary(x)[used], sets[used], places[used], targets[used])

    def untrained_ridge(self, y: Array) -> RandomRidge:
        """Draw the random units for these rows, to predict y."""
        observations = len(np.unique(self.places))
        if isinstance(self.summary, SetSummary):
            return RandomRidge.untrained(self.features, y, SET_UNITS, observations)
        priors = np.ones(self.features.shape[1])
        extremes = 2 * self.summary.own  # The last features are the min and the max of the point's set.
        priors[-extremes:] = CONTEXT_PRIOR
        return RandomRidge.untrained(self.features, y, POINT_UNITS, observations, priors)

    def folds(self, task: Task, data: Examples) -> Array:
        """Return each row's fold. Rows of one set or group share one, or the held-out error would flatter."""
        return make_folds(task.strata(data), data.groups, FOLDS)[self.sets]


def points_to_describe(labelled_points: int, sets: int) -> int:
    """Return how many points of each set a segmenter's simple model needs, to find so many labelled ones in all."""
    spare = 2  # Some sets are small, and some points have no label.
    return max(math.ceil(spare * labelled_points / sets), FEWEST_FOR_EXTREMES)


def fit_baseline(
    task: Task, settings: Settings, data: Examples, batches: Batches, pipeline: T.Compose, prepared: T.Clouds
) -> Baseline:
    """Fit the simple model on the `prepared` training sets, as the net's `batches` show them."""
    rows = Rows.of(task, data, pipeline, samples_of(task, batches, pipeline, prepared), MOST_LABELLED_POINTS)
    weights = task.row_weights(data, settings)[rows.places] + LEAST_ROW_WEIGHT
    if not task.per_point:
        weights /= np.bincount(rows.sets)[rows.sets]  # A set counts the same, however many samples it gave.
    is_number = rows.targets.dtype.kind == "f"
    y = rows.targets if is_number else np.eye(task.outputs)[rows.targets]
    ridge, held_out = rows.untrained_ridge(y).fitted(rows.features, y, weights, rows.folds(task, data))
    if not is_number:
        some = thin(np.arange(len(y)), MOST_CALIBRATING_ROWS)
        slope, bias = platt_scaling(held_out[some], y[some], weights[some])
        ridge.coefficients *= slope
        ridge.coefficients[-1] += bias
    return Baseline(rows.summary, ridge)


def samples_of(task: Task, batches: Batches, pipeline: T.Compose, prepared: T.Clouds) -> Iterator[T.Clouds]:
    """Yield the net's input for some of the sets, without the augmentations that are noise.

    If there are few sets, and a row stands for a set, further samples of them follow, with every augmentation.
    """
    every_set = np.arange(len(prepared))
    if task.per_point:
        sets = thin(every_set, MOST_SEGMENTED_SETS)
        points = points_to_describe(MOST_LABELLED_POINTS, len(sets))
    else:
        sets = thin(every_set, MOST_BASELINE_SETS)
        points = batches.points
    neighbourhoods = pipeline.find(T.Neighbourhoods)
    # Neighbours are sought in a larger sample, the view. Only the `needed` points are then described by theirs.
    view = T.Sample(neighbourhoods.view if neighbourhoods else points)
    rng = np.random.default_rng(0)

    def drawn(sets: Array, augment: list[T.Transform]) -> Iterator[T.Clouds]:
        steps = T.Compose([view, *augment, pipeline.repeated.without(T.Sample), T.Sample(points)])
        for some in chunks(prepared.sizes[sets], len(prepared.points)):
            x = prepared.select(sets[some])
            yield steps.apply(replace(x, needed=points), rng)

    yield from drawn(sets, [step for step in batches.augment if not step.is_noise])
    can_differ = batches.augment or prepared.sizes.max() > points
    repeats = ENOUGH_BASELINE_SAMPLES // len(sets) - 1
    if can_differ and repeats > 0 and not task.per_point:
        yield from drawn(sets.repeat(repeats), batches.augment)


def platt_scaling(predicted: Array, one_hot: Array, weights: Array) -> tuple[float, Array]:
    """Return the slope, and a bias for each class, that turn held-out estimates of labels into log-probabilities."""
    rows, classes = one_hot.shape
    soft_labels = (one_hot * rows + 1 / classes) / (rows + 1)  # Few rows cannot make it certain.
    fits = []
    for slope in PLATT_SLOPES:
        bias = np.zeros(classes)
        for _ in range(PLATT_STEPS):  # Toward the bias at which each class's mean probability is its share.
            mean_probabilities = weights @ softmax(slope * predicted + bias)
            bias += np.log(weights @ soft_labels / mean_probabilities)
        log_probabilities = np.log(softmax(slope * predicted + bias))
        loss = -weights @ (soft_labels * log_probabilities).sum(axis=1)
        fits.append((loss, float(slope), bias))
    _, best_slope, best_bias = min(fits, key=lambda fit: fit[0])
    return best_slope, best_bias


def joined(parts: Iterable[tuple[Array, ...]]) -> Iterator[Array]:
    """Each part has a piece of several arrays. Yield each of those arrays whole."""
    return map(np.concatenate, zip(*parts, strict=True))


def mean_by_source(parts: Iterable[tuple[Array, Array]], count: int) -> Array:
    """Return the mean row of each of `count` sets. A part is a pair: the set of each row, and the rows."""
    sources, rows = joined(parts)
    sums = np.zeros((count, *rows.shape[1:]))
    np.add.at(sums, sources, rows)
    return (sums.T / np.bincount(sources)).T
