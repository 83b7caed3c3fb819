"""From clouds and labels to a trained model: check, split, choose the preprocessing, train, score."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.gradients import ENGINES
from minstats.core.module import Module
from minstats.core.replacements import using
from minstats.errors import MinstatsError
from minstats.training import pilot
from minstats.training.augment import Augmenter, usable_augmentations
from minstats.training.batches import Examples
from minstats.training.checkpoint import fingerprint, restore_checkpoint, save_checkpoint
from minstats.training.inference import Inference
from minstats.training.inputs import as_clouds, as_labels, one_each, with_poses
from minstats.training.loop import Run
from minstats.training.model import Model
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import spatial_channels
from minstats.training.settings import Settings
from minstats.training.split import hold_out
from minstats.training.tasks import Task

MOST_HELD_OUT = 2500  # More would cost time and training data, and hardly sharpen the score.
VALIDATION_POINTS = 200_000  # About this many are scored after each epoch.
USUAL_STEPS = 9000
File = str | os.PathLike[str]


@dataclass
class Given:
    """The data as the user gave it; `Estimator.fit` explains each part."""

    clouds: Any
    labels: Any
    categories: Any
    groups: Any
    channels: Sequence[str] | None
    names: Sequence[str] | None
    validation: tuple[Any, ...] | None


def fit(settings: Settings, kind: type[Task], given: Given, checkpoint: File | None, resume: bool) -> Model:
    settings.check(kind.nets)
    if resume and checkpoint is None:
        raise MinstatsError("resume needs the checkpoint to resume from")
    channels = None if given.channels is None else tuple(given.channels)
    categories = None if given.categories is None else np.unique(as_labels(given.categories, "categories"))

    data, validation = check(kind, given, categories)
    spatial = spatial_channels(channels, data.clouds[0].shape[1])
    augment, up = usable_augmentations(settings.augment, spatial), settings.up or ("y" if len(spatial) == 2 else "z")
    task = kind.of(data)
    held_out = split(task, data, settings.holdout if validation is None else 0, settings.seed)
    training, validation = data.take(~held_out), validation or data.take(held_out)
    preprocessor = pilot.choose_preprocessing(settings, task, training, spatial)
    net = settings.build_net(task.nets, preprocessor.channels + data.one_hot.shape[1], task.outputs)
    if any(s.name == "sum" for module in net.modules().values() for s in getattr(module, "statistics", ())):
        augment = tuple(name for name in augment if name != "resample")  # It would change the sum.

    held = np.flatnonzero(held_out).tolist()
    model = Model(task, preprocessor, net, channels, categories, augment, up, held, [], None)
    train(settings, model, training, validation, checkpoint, resume)
    return replace(model, net=net.to("numpy"), validation_metrics=score(settings, model, net, validation))


def check(kind: type[Task], given: Given, known_categories: Array | None) -> tuple[PosedSplit, PosedSplit | None]:
    """The data and any validation data, checked."""

    def checked(clouds: Any, labels: Any, categories: Any, names: Any, count: int | None) -> PosedSplit:
        clouds, names = as_clouds(clouds, names, count)
        one_each(labels, len(clouds), "labels")
        labels, spatial = kind.check_labels(labels, clouds, names), spatial_channels(given.channels, clouds[0].shape[1])
        return with_poses(clouds, labels, names, spatial, categories, known_categories)

    count = None if given.channels is None else len(given.channels)
    data = checked(given.clouds, given.labels, given.categories, given.names, count)
    groups = range(len(data)) if given.groups is None else one_each(given.groups, len(data), "groups")
    data = replace(data, groups=np.unique(as_labels(groups, "groups"), return_inverse=True)[1].tolist())
    if given.validation is None:
        return data, None
    clouds, labels, categories = (*given.validation, None)[:3]
    return data, checked(clouds, labels, categories, None, data.clouds[0].shape[1])


def split(task: Task, data: PosedSplit, share: float, seed: int) -> Array:
    """A mask of the sets to hold out for validation."""
    share = min(share, MOST_HELD_OUT / len(data))
    return hold_out(task.strata(data), np.array(data.groups), share, np.random.default_rng([seed, 2]))


def train(
    settings: Settings, model: Model, data: PosedSplit, validation: PosedSplit, checkpoint: File | None, resume: bool
) -> None:
    """Train the model's net in place, and fill in its history."""
    task, net = model.task, model.net
    examples = Examples.of(data, model.preprocessor, task.targets(data), max(4 * settings.points, 4096), settings.dtype)
    identity = settings.portable() | {"data": fingerprint(examples.points, examples.sizes, examples.targets)}
    del identity["verbose"], identity["backend"]
    examples.move_to(settings.backend)
    steps = examples.steps(settings.batch_size)
    epochs = settings.epochs or min(max(USUAL_STEPS // steps, 3), 25)
    run = Run(
        net,
        settings.build_optimizer(net, epochs * steps),
        partial(task.loss, smoothing=settings.smoothing),
        examples,
        Augmenter.of(model.augment, model.preprocessor, model.channels, model.up),
        epochs,
        settings.batch_size,
        settings.points,
        settings.seed,
        settings.engine,
        model.history,
    )
    with using(ENGINES[settings.engine]):
        x = next(run.batches(0, None))[0]
        task.check_output(x, net(x))
    if resume and checkpoint and Path(checkpoint).exists():
        restore_checkpoint(checkpoint, run, identity)
    up = f"; up: {model.up}" if model.preprocessor.spatial else ""
    settings.say(
        f"training on {len(data):,} sets, validating on {len(validation):,}; at most {settings.points} points a set\n"
        f"normalize: {model.preprocessor.mode}; augment: {', '.join(model.augment) or 'none'}{up}\n"
        f"net: {identity['net']}, {sum(p.size for p in net.parameters().values()):,} parameters; "
        f"{epochs} epochs of {steps} steps" + (f", resuming after epoch {len(run.history)}" if run.history else "")
    )
    subset = validation_subset(validation, math.inf if task.per_point else settings.points)

    def after_epoch(row: dict[str, Any]) -> None:
        scores = score(settings, model, net, subset) or {}
        row.update(validation_loss=scores.get("loss"), validation_score=scores.get(task.headline))
        if checkpoint is not None:
            save_checkpoint(checkpoint, run, identity)

    run.train(after_epoch, settings.verbose)


def validation_subset(data: PosedSplit, most_points: float) -> PosedSplit:
    """Every k-th set, so that scoring after each epoch stays quick."""
    points = sum(min(len(cloud), most_points) for cloud in data.clouds)
    return data.take(np.arange(0, len(data), math.ceil(points / VALIDATION_POINTS) or 1))


def score(settings: Settings, model: Model, net: Module, data: PosedSplit) -> dict[str, Any] | None:
    inference = Inference(net, model.preprocessor, settings, strict=False)
    return model.task.metrics(inference, data) if len(data) else None
