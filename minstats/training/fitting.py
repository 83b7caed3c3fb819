"""From clouds and labels to a trained model: check, split, choose the preprocessing, train, score."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.gradients import ENGINES
from minstats.core.replacements import using
from minstats.data.channels import is_positional
from minstats.data.messages import notice
from minstats.errors import MinstatsError
from minstats.training import trials
from minstats.training.augment import GEOMETRIC, Augmenter, as_augmentations, check_augmentations, safe_augmentations
from minstats.training.batches import Examples
from minstats.training.checkpoint import Checkpoint
from minstats.training.choices import Choices
from minstats.training.familiarity import calibrate
from minstats.training.inference import Inference
from minstats.training.inputs import as_clouds, as_labels, check_orientation, one_each, with_poses
from minstats.training.loop import Run
from minstats.training.model import Model
from minstats.training.pose import spatial_channels
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.settings import Settings
from minstats.training.split import joined_groups, validation_mask
from minstats.training.tasks import Task

VALIDATION_POINTS = 200_000  # About this many are scored after each epoch.
USUAL_STEPS = 9000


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


def fit(settings: Settings, kind: type[Task], given: Given, file: str | os.PathLike[str] | None, resume: bool) -> Model:
    if resume and file is None:
        raise MinstatsError("resume needs the checkpoint to resume from")
    data, validation, categories = check(settings, kind, given)
    task, share = kind.of(data, settings), settings.holdout if validation is None else 0
    channels = None if given.channels is None else tuple(given.channels)
    names = task.name, channels and list(map(str, channels)), None if categories is None else categories.tolist()
    checkpoint = None if file is None else Checkpoint.of(file, settings, names, data, validation)
    earlier = (
        checkpoint.read(settings, task, data, share) if resume and checkpoint and Path(checkpoint.path).exists() else {}
    )

    data = replace(data, groups=joined_groups(data.groups, data.fingerprints()))  # Identical sets stay together.
    held_out = earlier["held_out"] if earlier else split(task, data, share, settings.seed)
    training, validation = data.take(np.delete(np.arange(len(data)), held_out)), validation or data.take(held_out)

    choices = Choices(**earlier["choices"]) if earlier else trials.choose(settings, task, training)
    training, validation = training.with_zeros(choices.zeros), validation.with_zeros(choices.zeros)
    model = untrained(settings, task.under(choices, data), choices, training, channels, categories, held_out)
    settings.say(choices.explained(model.logged_channels(), any(pose.has_missing for pose in data.poses)))
    if identical := model.count_identical(validation):
        notice(f"{identical:,} of the {len(validation):,} validation sets are identical to training sets")

    train(settings, model, training, validation, checkpoint)
    model.net = model.net.to("numpy")
    model.validation_metrics = score(settings, model, validation)
    return model


def check(settings: Settings, kind: type[Task], given: Given) -> tuple[PosedSplit, PosedSplit | None, Array | None]:
    """The data, any validation data, and the categories that there are."""
    settings.check(kind.nets)
    kind.check_settings(settings)
    known = (
        None if given.categories is None else np.array(np.unique(as_labels(given.categories, "categories")).tolist())
    )
    named = given.channels is not None and not any(map(is_positional, given.channels))
    geometric = named or bool(set(as_augmentations(settings.augment)) & set(GEOMETRIC))

    def checked(clouds: Any, labels: Any, categories: Any, names: Any, count: int | None) -> PosedSplit:
        clouds, names = as_clouds(clouds, names, count)
        if not named:
            check_orientation(clouds)
        one_each(labels, len(clouds), "labels")
        spatial = spatial_channels(given.channels, clouds[0].shape[1])
        check_augmentations(settings.augment, spatial)
        labels = kind.check_labels(labels, clouds, names, settings)
        return replace(with_poses(clouds, labels, names, spatial, categories, known), geometric=geometric)

    count = None if given.channels is None else len(given.channels)
    data = checked(given.clouds, given.labels, given.categories, given.names, count)
    groups = range(len(data)) if given.groups is None else one_each(given.groups, len(data), "groups")
    data = replace(data, groups=np.unique(as_labels(groups, "groups"), return_inverse=True)[1])
    if given.validation is None:
        return data, None, known
    clouds, labels, categories = (*given.validation, None)[:3]
    return data, checked(clouds, labels, categories, None, data.clouds[0].shape[1]), known


def split(task: Task, data: PosedSplit, share: float, seed: int) -> list[int]:
    """The sets to hold out for validation."""
    return [int(i) for i in np.flatnonzero(validation_mask(task.strata(data), data.groups, share, seed))]


def untrained(
    settings: Settings,
    task: Task,
    choices: Choices,
    data: PosedSplit,
    channels: tuple[str, ...] | None,
    categories: Array | None,
    held_out: list[int],
) -> Model:
    """A model that has all but its weights."""
    preprocessor = Preprocessor.fit(choices, data, task.per_point)
    net = settings.build_net(task.nets, preprocessor.channels + data.one_hot.shape[1], task.outputs)
    return Model(
        task,
        preprocessor,
        net,
        calibrate(preprocessor, data),
        np.unique(data.fingerprints()),
        channels,
        categories,
        safe_augmentations(settings.augment, preprocessor, net),
        settings.up or ("y" if len(data.spatial) == 2 else "z"),
        held_out,
    )


def train(
    settings: Settings, model: Model, data: PosedSplit, validation: PosedSplit, checkpoint: Checkpoint | None
) -> None:
    """Train the model's net in place, and fill in its history."""
    task, net, choices = model.task, model.net, model.preprocessor.choices
    examples = Examples.of(data, model.preprocessor, task.targets(data), settings.dtype)
    loss = task.loss(settings, examples.targets)
    examples.move_to(settings.backend)
    steps = examples.steps(settings.batch_size)
    epochs = settings.epochs or min(max(USUAL_STEPS // steps, 3), 25)
    run = Run(
        net,
        settings.build_optimizer(net, epochs * steps),
        loss,
        examples,
        Augmenter.of(model.augment, model.preprocessor, model.channels, model.up),
        epochs,
        settings.batch_size,
        choices.points,
        settings.seed,
        settings.engine,
        model.history,
    )
    with using(ENGINES[settings.engine]):
        x = next(run.batches(0, None))[0]
        task.check_output(x, net(x))
    if checkpoint:
        checkpoint.restore(run)
    settings.say(
        f"augment: {', '.join(model.augment) or 'none'}{f'; up: {model.up}' if data.spatial else ''}\n"
        f"training on {len(data):,} sets, validating on {len(validation):,}\n"
        f"net: {settings.portable()['net']}, {sum(p.size for p in net.parameters().values()):,} parameters; "
        f"{epochs} epochs of {steps} steps" + (f", resuming after epoch {len(run.history)}" if run.history else "")
    )
    points = None if task.per_point else choices.points
    subset = validation_subset(validation, points or math.inf)

    def after_epoch(row: dict[str, Any]) -> None:
        scores = score(settings, model, subset, points) or {}
        row.update(validation_loss=scores.get("loss"), validation_score=scores.get(task.headline))
        if checkpoint:
            checkpoint.save(run, asdict(choices), model.held_out)

    run.train(after_epoch, settings.verbose)


def validation_subset(data: PosedSplit, most_points: float) -> PosedSplit:
    """Every k-th set, so that scoring after each epoch stays quick."""
    points = sum(min(len(cloud), most_points) for cloud in data.clouds)
    return data.take(np.arange(0, len(data), math.ceil(points / VALIDATION_POINTS) or 1))


def score(settings: Settings, model: Model, data: PosedSplit, points: int | None = None) -> dict[str, Any] | None:
    if not model.task.can_score(data, settings):
        return None
    return model.metrics(Inference(model.net, model.preprocessor, settings, points, strict=False), data)
