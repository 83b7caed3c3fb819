"""Trying a pipeline with the simple model, which trains in a moment."""

from dataclasses import replace

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.estimators.baseline.simple_model import Rows, points_to_describe
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.pipelines import build_augmentations, build_pipeline, safe_augmentations, up_axis
from minstats.estimators.fitting.split import hold_out, shuffled_groups
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.transforms.compose import SAMPLED_POINTS
from minstats.transforms.sampling import affordable_points, chunks, sample

# To be quick, the trials take about so many points in all, from a number of sets within these bounds.
TRIAL_POINTS = 500_000
FEWEST_TRIAL_SETS = 100
MOST_TRIAL_SETS = 600
MOST_POINTS_OF_A_TRIAL_SET = 2 * SAMPLED_POINTS  # Even the largest sample is then a choice among the points.
FEWEST_FOR_RARITY = 8  # Among fewer points, none can be called rare.
RARE_POINTS_KEPT = 8  # A large cloud's sample keeps about so many of its rarest points, for each kind of rarity.
RARITY_SAMPLE_DIVISOR = 4  # A trial marks the rarest points as if its samples were so many times smaller.
LABELLED_POINTS = 8000  # A segmenter's trial learns from so many.
ENOUGH_SAMPLES = 100  # With one small sample of each of fewer sets, luck would decide a trial.


def trial_sets(task: Task, data: Examples) -> tuple[Examples, T.Clouds]:
    """Return the sets on which all the trials are run, and their clouds, packed and sorted."""
    usual_count = data.counts.clip(max=MOST_POINTS_OF_A_TRIAL_SET).mean()
    most_sets = np.clip(TRIAL_POINTS // usual_count, FEWEST_TRIAL_SETS, MOST_TRIAL_SETS)
    if len(data) > most_sets:
        each_alone = shuffled_groups(np.arange(len(data)))
        data = data.take(hold_out(task.strata(data), each_alone, most_sets / len(data)))

    clouds = sorted_samples(data)
    if task.per_point:  # From here on, a point's row is its place in its sample.
        sampled_rows = np.split(clouds.rows, clouds.starts[1:])
        labels = [own[rows] for own, rows in zip(data.labels, sampled_rows, strict=True)]
        data = replace(data, labels=labels)
        clouds = replace(clouds, rows=T.clouds.positions(clouds.sizes))
    return data, clouds


def sorted_samples(data: Examples) -> T.Clouds:
    """Pack and sort the clouds. Of a large one, a sample that has its rarest points will do."""
    channels = data.clouds[0].shape[1]
    points = affordable_points(data.counts, channels, MOST_POINTS_OF_A_TRIAL_SET)
    steps: list[T.Transform] = [T.Sort()]
    if data.counts.max() > points:
        steps.append(T.RarePoints(points, one_in=max(points // RARE_POINTS_KEPT, FEWEST_FOR_RARITY)))
    pipeline = T.Compose(steps, coordinates=0).fit(data.clouds, None, data.categories)
    clouds = pipeline.prepare(data.clouds, data.categories, points)
    return replace(clouds, rare=0 * clouds.rare)  # Each trial's own pipeline decides whether rare points are kept.


def trial_errors(settings: Settings, task: Task, data: Examples, sorted_clouds: T.Clouds, choices: Choices) -> Array:
    """Return each set's held-out error under these choices, as a share of a blind guess's."""
    pipeline = trial_pipeline(settings, task, data, choices)
    x = net_inputs(task, pipeline, sorted_clouds, choices)
    _, first_samples = np.unique(x.source, return_index=True)
    data = replace(data, counts=x.counts[first_samples])
    task = task.for_training(choices, data, settings)

    parts = map(x.select, chunks(x.sizes, channels=len(x.points)))
    rows = Rows.of(task, data, pipeline, parts, LABELLED_POINTS)
    folds = rows.folds(task, data)
    if not np.ptp(folds):  # Nothing can be held out, so no pipeline is shown to beat a guess.
        return np.ones(len(data))

    y = task.trial_targets(rows.targets)
    equal_weights = np.ones(len(y))
    predictions_by_penalty = rows.untrained_ridge(y).held_out(rows.features, y, equal_weights, folds)
    sets_of_rows = data if task.per_point else data.take(rows.sets)
    errors_by_penalty = (task.trial_errors(each, rows.targets, sets_of_rows) for each in predictions_by_penalty)
    errors = min(errors_by_penalty, key=np.mean)
    return mean_by_set(errors, rows.sets, len(data))


def mean_by_set(errors: Array, sets: Array, count: int) -> Array:
    """Return the mean error of each set's rows. A set that has no row gets the mean of all."""
    sizes = np.bincount(sets, minlength=count)
    sums = np.bincount(sets, errors, count)
    return np.where(sizes > 0, sums / sizes.clip(1), errors.mean())


def trial_pipeline(settings: Settings, task: Task, data: Examples, choices: Choices) -> T.Compose:
    """Return the steps from a sorted cloud to one sample of it, as training would draw it."""
    up = up_axis(settings.up, choices)
    pipeline = build_pipeline(choices, task.per_point, int(data.counts.max()), up, "float32")
    pipeline.name_channels(data.clouds[0], data.channels, data.categories)
    if task.per_point:
        pipeline = pipeline.keeping_outliers()
    if rare := pipeline.find(T.RarePoints):
        # The rarest points are marked even in sets that are too small to need it, since a trial resamples those.
        rare.points = max(rare.points // RARITY_SAMPLE_DIVISOR, FEWEST_FOR_RARITY)

    augmentations = build_augmentations(safe_augmentations(settings.augment, choices), up, task.per_point)
    # A net learns to see through noise, which a random layer cannot. So that is left out.
    noiseless = [step for step in augmentations if not step.is_noise]
    after_sorting = pipeline.once.steps[1:]
    return pipeline.with_steps([*after_sorting, *noiseless, *pipeline.repeated.steps, T.Sample(choices.points)])


def net_inputs(task: Task, pipeline: T.Compose, x: T.Clouds, choices: Choices) -> T.Clouds:
    """Fit the pipeline on the clouds, and return its output: thinned at random, unless a set's every point counts."""
    rng = np.random.default_rng(0)
    needed = choices.points
    if task.per_point:
        needed = min(needed, points_to_describe(LABELLED_POINTS, len(x)))
    x = pipeline.fit_apply(replace(x, names=pipeline.names, spatial=pipeline.spatial, needed=needed), rng)
    if choices.count != "none" or choices.rare_points == "whole":
        return x

    # Sets are thinned under rare_points="keep" too. Otherwise it would win merely by having the larger samples, even
    # where the label depends on the share of some points, and not on any single one.
    repeats = 1 if task.per_point else max(ENOUGH_SAMPLES // len(x), 1)
    sets = np.arange(len(x)).repeat(repeats)
    sizes = np.array([T.RandomResample().step_sizes(size, rng) for size in x.sizes[sets]])
    return sample(x, sets, sizes, rng)
