"""From examples to a trained model. `validation` wraps the split, the folds and the scores around this."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.optimizers import Optimizer
from minstats.estimators.baseline.simple_model import fit_baseline
from minstats.estimators.choosing.candidates import USUAL_POINTS
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.pipelines import (
    build_augmentations,
    build_pipeline,
    choices_of,
    name_of,
    safe_augmentations,
    up_axis,
)
from minstats.estimators.choosing.selection import choose
from minstats.estimators.fitting.curves import Curves
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.familiarity import Familiarity
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.scenes import Tiling
from minstats.estimators.tasks.task import Task
from minstats.training.batches import Batches
from minstats.training.loop import train
from minstats.transforms.compose import SAMPLED_POINTS

Hook = Callable[[Model, Optimizer], None]


def new_model(settings: Settings, task: Task, data: Examples, choices: Choices | None = None) -> Model:
    """Choose a pipeline, fit its scales, and build an untrained net for its channels."""
    if settings.pipeline is None:
        choices = choices or choose(settings, task, data)
        up = up_axis(settings.up, choices)
        pipeline = build_pipeline(choices, task.per_point, int(data.counts.max()), up, np.dtype(settings.dtype).name)
        fit_pipeline(pipeline, data)
    else:
        pipeline, choices = own_pipeline(settings, task, data)
    net = settings.build_net(task.nets, pipeline.channels, task.outputs)
    model = Model(task, choices, pipeline, net, data.channels, data.known_categories, up_axis(settings.up, choices))
    model.task = task.for_training(choices, model.measured(data, settings), settings)
    model.tiling = Tiling.of(data, settings.tile) if settings.kind == "scenes" else None
    return model


def continued(start: Model, settings: Settings, data: Examples) -> Model:
    """For a warm start: a model with the same pipeline, scales and weights, and a training of its own ahead."""
    task = start.task.continued(start.choices, data, settings)
    return replace(start, task=task, schedule=None, history=[], validation_metrics=None, validation_sets=None)


def fit(
    model: Model,
    settings: Settings,
    data: Examples,
    validation: Examples,
    before: Hook = lambda model, optimizer: None,
    after_epoch: Hook = lambda model, optimizer: None,
) -> None:
    """Train the model's net and its baseline. The two hooks let a checkpoint restore and save the optimiser."""
    task, data = model.task, model.measured(data, settings)
    augment = safe_augmentations(settings.augment, model.choices, has_sums(model))
    prepared, pipeline = prepare(model, data, augment)

    model.schedule = schedule = model.schedule or schedule_of(model, settings, data)
    model.augment, model.net = tuple(map(name_of, augment)), model.net.astype(settings.dtype).to(settings.backend)
    batches = Batches(
        prepared,
        task.targets(data),
        pipeline,
        per_point=task.per_point,
        augment=build_augmentations(augment, model.up, task.per_point),
        points=model.choices.points,
        batch_size=schedule.batch_size,
        weights=task.draws(data, settings),
        seed=settings.seed,
        backend=settings.backend,
    )
    net, curves = task.in_training(model.net), Curves(model, settings, data, validation)
    optimizer = schedule.build_optimizer(settings, net, schedule.epochs * len(batches))
    before(model, optimizer)
    settings.say(introduction(model, settings, len(data), len(validation), len(batches)))

    def record(entry: dict[str, Any]) -> None:
        entry.update(curves.scores())
        after_epoch(model, optimizer)

    options = {"engine": settings.engine, "history": model.history, "verbose": settings.verbose}
    train(net, task.loss(settings), batches, optimizer, epochs=schedule.epochs, after_epoch=record, **options)  # type: ignore[arg-type]
    model.net = model.net.to("numpy")
    model.baselines = [fit_baseline(task, settings, data, batches, pipeline, prepared)]
    model.familiarity = Familiarity.of(model, data).including(model.familiarity)
    model.fingerprints = np.union1d(model.fingerprints, data.fingerprints)


def schedule_of(model: Model, settings: Settings, data: Examples) -> Schedule:
    data = model.measured(data, settings)
    draws, usual_size = model.task.draws(data, settings).sum(), float(np.median(data.counts))
    return Schedule.of(settings, model.choices, draws, usual_size)


def prepare(model: Model, data: Examples, augment: list[Any]) -> tuple[T.Clouds, T.Compose]:
    """Return the training sets after all that need be done only once, and a pipeline that repeats the rest."""
    pipeline = model.pipeline.keeping_outliers() if model.task.per_point else model.pipeline
    most, later = max(4 * model.choices.points, SAMPLED_POINTS), pipeline.repeated.without(T.Sample).steps
    keeps_values = all(item == "resample" for item in augment)
    if keeps_values and all(type(step) is T.Standardize for step in later):
        # A table's standard scores are the same in every step, and in float32 they take half the memory.
        return pipeline.prepare(data.clouds, data.categories, most, later), pipeline.without(T.Standardize)
    return pipeline.prepare(data.clouds, data.categories, most), pipeline


def fit_pipeline(pipeline: T.Compose, data: Examples) -> None:
    """With all the data's categories, of which a fold may lack one."""
    pipeline.fit(data.clouds, data.channels, data.categories, known_categories=data.known_categories)
    if (within := pipeline.find(T.WithinCategory)) and not within.levels:
        pipeline.steps = pipeline.without(T.WithinCategory).steps


def own_pipeline(settings: Settings, task: Task, data: Examples) -> tuple[T.Compose, Choices]:
    """The user's pipeline, fitted. It ends in a sample, so that prediction sees sets of the size that training did."""
    pipeline = settings.own_pipeline()
    sample = pipeline.find(T.Sample)
    points = settings.points or (sample.points if sample else USUAL_POINTS)
    if not task.per_point and not (sample and sample.points <= points):
        pipeline.steps = [*pipeline.steps, T.Sample(points)]
    fit_pipeline(pipeline, data)
    kernel = settings.kernel if settings.kernel != "auto" else "blend" if settings.net == "small" else "none"
    choices = replace(choices_of(pipeline, points), kernel=kernel)
    if "total" in settings.count:
        choices = replace(choices, count="total+input" if choices.count == "input" else "total")
    return pipeline, choices


def has_sums(model: Model) -> bool:
    return any(s.name == "sum" for layer in model.net.modules().values() for s in getattr(layer, "statistics", ()))


def introduction(model: Model, settings: Settings, sets: int, validation_sets: int, steps: int) -> str:
    lines = [str(model.choices), f"augment: {', '.join(model.augment) or 'none'}"]
    lines[-1] += f"; up: {model.up}" if model.choices.coordinates else ""
    if (log := model.pipeline.find(T.LogScale)) and log.channels:
        lines.append(f"on a log scale: {', '.join(model.pipeline.names[channel] for channel, *_ in log.channels)}")
    if model.tiling:
        lines.append(f"tile: a larger scene is labelled in tiles {model.tiling.side:.3g} wide")
    parameters, epochs = sum(p.size for p in model.net.parameters().values()), model.schedule and model.schedule.epochs
    lines.append(f"training on {sets:,} sets, validating on {validation_sets:,}")
    lines.append(f"net: {name_of(settings.net)}, {parameters:,} parameters; {epochs} epochs of {steps} steps")
    return "\n".join(lines) + (f", resuming after epoch {len(model.history)}" if model.history else "")
