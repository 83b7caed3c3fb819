"""Trying a pipeline with the simple model, which trains in a moment."""

from dataclasses import replace

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.estimators.baseline.simple_model import Rows, points_to_describe
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.pipelines import build_augmentations, build_pipeline, safe_augmentations, up_axis
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.transforms.sampling import chunks, sample

LABELLED_POINTS = 8000  # A segmenter's trial learns from so many.
ENOUGH_SAMPLES = 100  # With one small sample of each of fewer sets, luck would decide a trial.


def trial_errors(settings: Settings, task: Task, data: Examples, sorted_clouds: T.Clouds, choices: Choices) -> Array:
    """Return each set's held-out error under these choices, as a share of a blind guess's."""
    pipeline = trial_pipeline(settings, task, data, choices)
    x = net_inputs(task, pipeline, sorted_clouds, choices)
    first_samples = np.unique(x.source, return_index=True)[1]
    data = replace(data, counts=x.counts[first_samples])
    task = task.for_training(choices, data, settings)
    parts = (x.select(sets) for sets in chunks(x.sizes, len(x.points)))
    rows = Rows.of(task, data, pipeline, parts, LABELLED_POINTS)
    folds = rows.folds(task, data)
    if not np.ptp(folds):
        return np.ones(len(data))

    y = task.trial_targets(rows.targets)
    by_penalty = rows.untrained_ridge(y).held_out(rows.features, y, np.ones(len(y)), folds)
    sets_of_rows = data if task.per_point else data.take(rows.sets)
    errors = min((task.trial_errors(predicted, rows.targets, sets_of_rows) for predicted in by_penalty), key=np.mean)
    counts = np.bincount(rows.sets, minlength=len(data))
    sums = np.bincount(rows.sets, errors, len(data))
    return np.where(counts > 0, sums / counts.clip(1), errors.mean())


def trial_pipeline(settings: Settings, task: Task, data: Examples, choices: Choices) -> T.Compose:
    """Return the steps from a sorted cloud to one sample of it, as training would draw it."""
    up = up_axis(settings.up, choices)
    pipeline = build_pipeline(choices, task.per_point, int(data.counts.max()), up, "float32")
    pipeline.name_channels(data.clouds[0], data.channels, data.categories)
    if task.per_point:
        pipeline = pipeline.keeping_outliers()
    augment = build_augmentations(safe_augmentations(settings.augment, choices), up, task.per_point)
    # A net learns to see through noise, which a random layer cannot. So that is left out.
    augment = [step for step in augment if not step.is_noise]
    if rare := pipeline.find(T.RarePoints):
        # The rarest points are marked even in sets that are too small to need it, since a trial resamples those.
        rare.points = max(rare.points // 4, 8)
    after_sorting = pipeline.once.steps[1:]
    return pipeline.with_steps([*after_sorting, *augment, *pipeline.repeated.steps, T.Sample(choices.points)])


def net_inputs(task: Task, pipeline: T.Compose, x: T.Clouds, choices: Choices) -> T.Clouds:
    """Fit the pipeline on the clouds, and return its output."""
    rng = np.random.default_rng(0)
    needed = choices.points
    if task.per_point:
        needed = min(needed, points_to_describe(LABELLED_POINTS, len(x)))
    x = pipeline.fit_apply(replace(x, names=pipeline.names, spatial=pipeline.spatial, needed=needed), rng)
    # Keeping the rarest points is tried on small samples too, or it would also win where it is their share that tells.
    if choices.count == "none" and choices.rare_points != "whole":
        repeats = 1 if task.per_point else max(ENOUGH_SAMPLES // len(x), 1)
        sets = np.arange(len(x)).repeat(repeats)
        sizes = np.array([T.RandomResample().step_sizes(size, rng) for size in x.sizes[sets]])
        x = sample(x, sets, sizes, rng)
    return x
