"""From clouds and labels to a trained model: check, split, choose the preprocessing, train, score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.gradients import ENGINES
from minstats.core.replacements import using
from minstats.data.channels import is_positional
from minstats.data.messages import Message, notice
from minstats.data.tiles import as_tile
from minstats.errors import MinstatsError
from minstats.training import trials
from minstats.training.assessment import Assessment
from minstats.training.augment import (
    GEOMETRIC,
    ROUGH,
    Augmenter,
    as_augmentations,
    check_augmentations,
    safe_augmentations,
)
from minstats.training.baseline import fit_baseline
from minstats.training.batches import Examples
from minstats.training.checkpoint import Checkpoint, File
from minstats.training.choices import Choices
from minstats.training.familiarity import calibrate
from minstats.training.inputs import as_clouds, as_groups, as_labels, check_orientation, one_each, with_poses
from minstats.training.kernel import KernelMachine, cross_validated, summaries
from minstats.training.loop import Run
from minstats.training.model import Model
from minstats.training.pose import spatial_channels
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import thin
from minstats.training.settings import Settings
from minstats.training.split import joined_groups, make_folds, validation_mask
from minstats.training.task import Task
from minstats.training.tiling import Tiling
from minstats.training.views import Views

VALIDATION_POINTS = 200_000  # About this many are scored after each epoch.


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


def fit(settings: Settings, kind: type[Task], given: Given, file: File | None, resume: bool) -> Model:
    data, validation = check(settings, kind, given)
    task = kind.of(data, settings)
    checkpoint = Checkpoint(file, settings, task, data, validation)
    if resume:
        checkpoint.resume()

    data = replace(data, groups=joined_groups(data.groups, data.fingerprints()))  # Copies stay on one side.
    folds = None if settings.folds is None else checked_folds(task, data, settings.folds)
    training, validation, held_out = split(settings, task, data, validation, checkpoint.held_out)
    choices = checkpoint.choices or trials.choose(settings, task, training)
    model, validation = trained(
        settings, task.under(choices, data), choices, training, validation, held_out, checkpoint
    )
    if folds is not None:
        cross_validate(settings, task, model, data, folds)
    elif task.can_score(validation, settings):
        record(model, model.assess(settings, validation, strict=False), held_out or range(len(validation)))
    if model.kernel and held_out:  # With so few sets, those that have been scored are too valuable to leave out.
        data = data.with_zeros(choices.zeros)
        model.kernel, model.held_out = kernel_machine(model.task, model.preprocessor, data), []
        model.fingerprints = np.unique(data.fingerprints())
    return model


def trained(
    settings: Settings,
    task: Task,
    choices: Choices,
    training: PosedSplit,
    validation: PosedSplit,
    held_out: list[int],
    checkpoint: Checkpoint,
) -> tuple[Model, PosedSplit]:
    """The model, and the validation sets as it sees them."""
    training = training.with_zeros(choices.zeros)
    model = untrained(settings, task, choices, training, held_out)
    if model.tiling:
        validation = replace(validation, poses=[model.tiling.pose(x, training.spatial) for x in validation.clouds])
    validation = validation.with_zeros(choices.zeros)
    train(settings, model, training, validation, checkpoint)
    model.baseline = fit_baseline(task, model.preprocessor, training)
    return model, validation


def checked_folds(task: Task, data: PosedSplit, count: int) -> Array:
    if (groups := len(np.unique(data.groups))) < count:
        problem = f"{count} folds need as many different sets or groups, and there are {groups}"
        raise MinstatsError(Message(problem, "`folds` sets their number"))
    return make_folds(task.strata(data), data.groups, count)


def cross_validate(settings: Settings, task: Task, model: Model, data: PosedSplit, folds: Array) -> None:
    """Score each set by a model that never saw it, nor made its choices with it. `model` gets the scores."""
    quiet, parts, histories = replace(settings, epochs=len(model.history), verbose=False), [], []
    for fold in range(folds.max() + 1):
        settings.say(f"cross-validation: fold {fold + 1} of {folds.max() + 1}")
        training, checkpoint = data.take(folds != fold), Checkpoint(None, quiet, task, data, None)
        choices = trials.choose(quiet, task, training)
        own, held = trained(
            quiet, task.under(choices, data), choices, training, data.take(folds == fold), [], checkpoint
        )
        parts.append(own.assess(quiet, held, strict=False))
        histories.append(own.history)
    places = np.argsort(folds, kind="stable").argsort()
    outcomes, baseline = ([o for part in parts for o in getattr(part, name)] for name in ("outcomes", "baseline"))
    pooled = Assessment(task, settings, data, [outcomes[i] for i in places], [baseline[i] for i in places], 0)
    record(model, pooled, range(len(data)), folds)
    for row, *others in zip(model.history, *histories, strict=True):  # The curves are the folds' means.
        for name in ("training_loss", "validation_loss", "validation_score"):
            row[name] = float(np.mean([other[name] for other in others if other[name] is not None]))


def record(model: Model, assessment: Assessment, indices: Sequence[int], folds: Array | None = None) -> None:
    """`indices` are the sets' places among those given to `fit`, or among its validation sets."""
    model.validation_metrics, model.validation_sets = assessment.metrics(), assessment.by_set()
    for row, index in zip(model.validation_sets, indices, strict=True):
        row |= {"index": index} | ({} if folds is None else {"fold": int(folds[index]) + 1})


def check(settings: Settings, kind: type[Task], given: Given) -> tuple[PosedSplit, PosedSplit | None]:
    """The data and any validation data, checked."""
    settings.check(kind.nets)
    kind.check_settings(settings)
    known = (
        None if given.categories is None else np.array(np.unique(as_labels(given.categories, "categories")).tolist())
    )
    channels = None if given.channels is None else tuple(map(str, given.channels))
    named = channels is not None and not any(map(is_positional, channels))
    geometric = named or bool(set(as_augmentations(settings.augment)) & set(GEOMETRIC))

    def checked(clouds: Any, labels: Any, categories: Any, names: Any, count: int | None) -> PosedSplit:
        clouds, names = as_clouds(clouds, names, count)
        if not named:
            check_orientation(clouds)
        one_each(labels, len(clouds), "labels")
        spatial = spatial_channels(channels, clouds[0].shape[1])
        check_augmentations(settings.augment, spatial)
        labels = kind.check_labels(labels, clouds, names, settings)
        data = with_poses(clouds, labels, names, spatial, categories, known)
        return replace(data, channels=channels, known_categories=known, geometric=geometric)

    count = None if channels is None else len(channels)
    data = checked(given.clouds, given.labels, given.categories, given.names, count)
    data = replace(data, groups=as_groups(given.groups, len(data)))
    if given.validation is None:
        return data, None
    clouds, labels, categories = (*given.validation, None)[:3]
    return data, checked(clouds, labels, categories, None, data.clouds[0].shape[1])


def split(
    settings: Settings, task: Task, data: PosedSplit, validation: PosedSplit | None, held_out: list[int] | None
) -> tuple[PosedSplit, PosedSplit, list[int]]:
    """The training sets, the validation sets, and the numbers of those held out."""
    if validation:
        if count := np.isin(validation.fingerprints(), data.fingerprints()).sum():
            notice(f"{count:,} of the {len(validation):,} validation sets are identical to training sets")
        return data, validation, []
    if held_out is None:
        mask = validation_mask(task.strata(data), data.groups, 0 if settings.folds else settings.holdout, settings.seed)
        held_out = [int(i) for i in np.flatnonzero(mask)]
    return data.take(np.delete(np.arange(len(data)), held_out)), data.take(held_out), held_out


def untrained(settings: Settings, task: Task, choices: Choices, data: PosedSplit, held_out: list[int]) -> Model:
    """A model that has all but its weights."""
    preprocessor = Preprocessor.fit(choices, data, task.per_point)
    net = settings.build_net(task.nets, preprocessor.channels + data.one_hot.shape[1], task.outputs)
    return Model(
        task,
        preprocessor,
        net,
        calibrate(preprocessor, data, task.has_totals),
        np.unique(data.fingerprints()),
        data.channels,
        data.known_categories,
        safe_augmentations(settings.augment, preprocessor, net, data.are_shapes()),
        settings.up or ("y" if len(data.spatial) == 2 else "z"),
        held_out,
        kernel_machine(task, preprocessor, data) if choices.kernel == "blend" else None,
        Tiling.of(data, as_tile(settings.tile), settings.up) if task.per_point else None,
    )


def kernel_machine(task: Task, preprocessor: Preprocessor, data: PosedSplit) -> KernelMachine:
    x, targets = summaries(preprocessor, data), task.targets(data)
    y = task.as_numbers(targets)
    held_out = cross_validated(x, y, make_folds(task.strata(data), data.groups, trials.FOLDS))
    return KernelMachine.fit(x, task.sharpness(held_out, targets) * y)


def train(settings: Settings, model: Model, data: PosedSplit, validation: PosedSplit, checkpoint: Checkpoint) -> None:
    """Train the model's net, and fill in its history."""
    task, net, choices = model.task, model.net, model.preprocessor.choices
    kind = Views if choices.neighbours or set(model.augment) & set(ROUGH) else Examples
    examples = kind.of(data, model.preprocessor, task.targets(data), settings.dtype)
    loss = task.loss(settings, "clutter" in model.augment or examples.targets.min() < 0)
    examples.move_to(settings.backend)
    steps = examples.steps(settings.batch_size)
    epochs = settings.epochs or usual_epochs(steps, bool(choices.neighbours))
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
    checkpoint.restore(run)
    settings.say(
        f"{choices.explained(model.logged_channels(), any(pose.has_missing for pose in data.poses))}\n"
        f"augment: {', '.join(model.augment) or 'none'}{f'; up: {model.up}' if data.spatial else ''}\n"
        + (f"tile: a larger scene is labelled in tiles {model.tiling.side:.3g} wide\n" if model.tiling else "")
        + f"training on {len(data):,} sets, validating on {len(validation):,}\n"
        f"net: {settings.portable()['net']}, {sum(p.size for p in net.parameters().values()):,} parameters; "
        f"{epochs} epochs of {steps} steps" + (f", resuming after epoch {len(run.history)}" if run.history else "")
    )
    points = None if task.per_point else choices.points
    subset = thinned(validation, points or math.inf, VALIDATION_POINTS)
    own = thinned(data, points or math.inf, VALIDATION_POINTS // 8)

    def after_epoch(row: dict[str, Any]) -> None:
        # The steps' loss has smoothing, dropout and augmentation, so it cannot be compared with the validation loss.
        scores, training = (score(settings, model, each, points) for each in (subset, own))
        row.update(validation_loss=scores.get("loss"), validation_score=scores.get(scores.get("headline", "")))
        row.update(training_loss=training.get("loss"))
        checkpoint.save(run, choices, model.held_out)

    run.train(after_epoch, settings.verbose)
    model.net = net.to("numpy")


def usual_epochs(steps: int, has_neighbours: bool) -> int:
    """For epochs of this many steps. With neighbourhoods there is more to learn, if there is the data for it."""
    if has_neighbours:
        return max(min(14_000 // steps, max(steps, 25), 40), 3)
    return max(min(9000 // steps, 25), 3)


def thinned(data: PosedSplit, most_points: float, total: int) -> PosedSplit:
    """Sets from all through the data with about `total` points, so that scoring after each epoch stays quick."""
    points = sum(min(len(cloud), most_points) for cloud in data.clouds)
    return data.take(thin(np.arange(len(data)), math.ceil(len(data) * total / max(points, 1))))


def score(settings: Settings, model: Model, data: PosedSplit, points: int | None) -> dict[str, Any]:
    if not model.task.can_score(data, settings):
        return {}
    return model.task.metrics(
        model.task.outcomes(model.inference(settings, points, strict=False), data), data, settings
    )
