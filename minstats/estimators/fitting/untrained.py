"""The model that training begins with: a fitted pipeline, and a net that is new or that a warm start brings."""

from dataclasses import replace

import numpy as np

from minstats import transforms as T
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.kinds import USUAL_POINTS
from minstats.estimators.choosing.pipelines import build_pipeline, choices_of, up_axis
from minstats.estimators.choosing.selection import choose
from minstats.estimators.fitting.run import Run
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model, with_counts
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.scenes import Tiling
from minstats.estimators.tasks.task import Task


def untrained(run: Run, training: Examples) -> Model:
    """Return the model that a run, or one of its folds, is about to train on these sets."""
    start = run.start
    if start is None:
        return new_model(run.settings, run.task, training)
    # A warm start keeps the pipeline, the scales and the weights, and has a training of its own ahead.
    task = start.task.continued(start.choices, training, run.settings)
    return replace(start, task=task, schedule=None, history=[], validation_metrics=None, validation_sets=None)


def new_model(settings: Settings, task: Task, data: Examples, choices: Choices | None = None) -> Model:
    """Choose a pipeline unless the `choices` are given, fit its scales, and build a net for its channels."""
    if settings.pipeline is None:
        choices = choices or choose(settings, task, data)
        pipeline = built_in_pipeline(settings, task, data, choices)
    else:
        pipeline, choices = own_pipeline(settings, task, data)
    return Model(
        net=settings.build_net(task.nets, pipeline.channels, task.outputs),
        task=task.for_training(choices, with_counts(data, task, pipeline), settings),
        choices=choices,
        pipeline=pipeline,
        channels=data.channels,
        categories=data.known_categories,
        up=up_axis(settings.up, choices),
        tiling=Tiling.of(data, settings.tile) if settings.kind == "scenes" else None,
    )


def built_in_pipeline(settings: Settings, task: Task, data: Examples, choices: Choices) -> T.Compose:
    """Return the fitted pipeline that carries out these choices."""
    largest_set = int(data.counts.max())
    up = up_axis(settings.up, choices)
    pipeline = build_pipeline(choices, task.per_point, largest_set, up, np.dtype(settings.dtype).name)
    fit_pipeline(pipeline, data)
    return pipeline


def own_pipeline(settings: Settings, task: Task, data: Examples) -> tuple[T.Compose, Choices]:
    """Return a fitted copy of the user's pipeline, and the choices that it amounts to."""
    pipeline = settings.own_pipeline()
    sample = pipeline.find(T.Sample)
    points = settings.points or (sample.points if sample else USUAL_POINTS)
    samples_enough = sample and sample.points <= points
    if not (task.per_point or samples_enough):  # Prediction must see sets of the size that training did.
        pipeline.steps = [*pipeline.steps, T.Sample(points)]
    fit_pipeline(pipeline, data)

    # The blend and the totals lie outside a pipeline, so they come from the settings.
    choices = choices_of(pipeline, points)
    kernel = settings.kernel
    if kernel == "auto":
        kernel = "blend" if settings.net == "small" else "none"
    count = choices.count
    if "total" in settings.count:
        count = "total+input" if count == "input" else "total"
    return pipeline, replace(choices, kernel=kernel, count=count)


def fit_pipeline(pipeline: T.Compose, data: Examples) -> None:
    """Fit the pipeline in place. It is told all the categories, since a fold may lack one."""
    pipeline.fit(data.clouds, data.channels, data.categories, known_categories=data.known_categories)
    within_category = pipeline.find(T.WithinCategory)
    if within_category and not within_category.levels:  # The step would do nothing.
        pipeline.steps = pipeline.without(T.WithinCategory).steps
