"""Training a model's net and its baseline. `validation` wraps the split, the folds and the scores around this."""

from dataclasses import replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.module import Module
from minstats.estimators.baseline.simple_model import fit_baseline
from minstats.estimators.choosing.pipelines import build_augmentations, name_of, safe_augmentations
from minstats.estimators.files.checkpoint import Checkpoint
from minstats.estimators.fitting.curves import Curves
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.familiarity import Familiarity
from minstats.estimators.settings import Settings
from minstats.training.batches import Batches, points_to_keep
from minstats.training.loop import train


def fit(
    model: Model, settings: Settings, data: Examples, validation: Examples, checkpoint: Checkpoint | None = None
) -> Model:
    """Train a model that has its `schedule`, and return the trained one. `validation` serves only the curves."""
    task = model.task
    assert model.schedule
    data = model.measured(data, settings)
    augmentations = safe_augmentations(settings.augment, model.choices, has_sums(model.net))
    prepared, pipeline = prepare(model, data, augmentations)
    batches = Batches(
        prepared,
        task.targets(data),
        pipeline,
        per_point=task.per_point,
        augment=build_augmentations(augmentations, model.up, task.per_point),
        points=model.choices.points,
        batch_size=model.schedule.batch_size,
        weights=task.draws(data, settings),
        seed=settings.seed,
        backend=settings.backend,
    )

    net = model.net.astype(settings.dtype).to(settings.backend)
    in_training = replace(model, net=net, augment=tuple(map(name_of, augmentations)))
    train_net(in_training, settings, batches, data, validation, checkpoint)

    return replace(
        in_training,
        net=net.to("numpy"),
        baselines=[fit_baseline(task, settings, data, batches, pipeline, prepared)],
        familiarity=Familiarity.of(model, data).including(model.familiarity),
        fingerprints=np.union1d(model.fingerprints, data.fingerprints),
    )


def train_net(
    model: Model,
    settings: Settings,
    batches: Batches,
    data: Examples,
    validation: Examples,
    checkpoint: Checkpoint | None,
) -> None:
    """Run the training loop. It changes the net's weights in place, and adds each epoch to the model's history."""
    assert model.schedule
    epochs = model.schedule.epochs
    steps = len(batches)
    net = model.task.in_training(model.net)
    curves = Curves(model, settings, data, validation)
    optimizer = model.schedule.build_optimizer(settings, net, epochs * steps)
    if checkpoint:
        checkpoint.restore_optimizer(optimizer)
    settings.say(introduction(model, settings, len(data), len(validation), epochs, steps))

    def after_epoch(entry: dict[str, Any]) -> None:
        entry.update(curves.scores())
        if checkpoint:
            checkpoint.save(model, optimizer)

    train(
        net,
        model.task.loss(settings),
        batches,
        optimizer,
        epochs=epochs,
        engine=settings.engine,
        after_epoch=after_epoch,
        history=model.history,
        verbose=settings.verbose,
    )


def prepare(model: Model, data: Examples, augmentations: list[Any]) -> tuple[T.Clouds, T.Compose]:
    """Return the training sets after all that need be done only once, and a pipeline that repeats the rest."""
    pipeline = model.pipeline.keeping_outliers() if model.task.per_point else model.pipeline
    most_points = points_to_keep(model.choices.points)
    repeated_steps = pipeline.repeated.without(T.Sample).steps
    only_resamples = all(augmentation == "resample" for augmentation in augmentations)
    only_standardizes = all(type(step) is T.Standardize for step in repeated_steps)
    if only_resamples and only_standardizes:
        # A table's standard scores are the same in every step, and in float32 they take half the memory.
        standardized = pipeline.prepare(data.clouds, data.categories, most_points, repeated_steps)
        return standardized, pipeline.without(T.Standardize)
    return pipeline.prepare(data.clouds, data.categories, most_points), pipeline


def has_sums(net: Module) -> bool:
    """Say whether any layer sums over the points, which makes the net depend on their number."""
    layers = net.modules().values()
    return any(statistic.name == "sum" for layer in layers for statistic in getattr(layer, "statistics", ()))


def introduction(model: Model, settings: Settings, sets: int, validation_sets: int, epochs: int, steps: int) -> str:
    """Return the lines that tell the user what was chosen, and what is about to be trained."""
    augment = f"augment: {', '.join(model.augment) or 'none'}"
    if model.choices.coordinates:
        augment += f"; up: {model.up}"
    lines = [str(model.choices), augment]

    log_scale = model.pipeline.find(T.LogScale)
    if log_scale and log_scale.channels:
        names = [model.pipeline.names[channel] for channel, *_ in log_scale.channels]
        lines.append(f"on a log scale: {', '.join(names)}")
    if model.tiling:
        lines.append(f"tile: a larger scene is labelled in tiles {model.tiling.side:.3g} wide")
    lines.append(f"training on {sets:,} sets, validating on {validation_sets:,}")

    parameters = sum(array.size for array in model.net.parameters().values())
    net = f"net: {name_of(settings.net)}, {parameters:,} parameters; {epochs} epochs of {steps} steps"
    if model.history:
        net += f", resuming after epoch {len(model.history)}"
    return "\n".join([*lines, net])
