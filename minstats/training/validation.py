"""What wraps around `fit`: holding sets out or cross-validating, and blending and scoring on those sets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minstats.core.backend import Array
from minstats.data.messages import Message, notice
from minstats.errors import MinstatsError
from minstats.training.assessment import Assessment
from minstats.training.blend import Blend, BlendSearch
from minstats.training.examples import Examples
from minstats.training.fit import continued, fit, new_model
from minstats.training.inference import Predictor, collect
from minstats.training.model import Model
from minstats.training.settings import Settings
from minstats.training.split import FOLDS, make_folds, validation_mask
from minstats.training.task import Task
from minstats.transforms.sampling import CHUNK, thin

BLEND_NUMBERS = 200_000  # The blend is chosen on rows with about so many outputs between them.


def held_out_sets(settings: Settings, task: Task, data: Examples, validation: Examples | None) -> list[int]:
    """The numbers of the sets that training must not see. Sets that share a group are held out together."""
    if settings.folds and (groups := len(np.unique(data.groups))) < settings.folds:
        problem = f"{settings.folds} folds need as many different sets or groups, and there are {groups}"
        raise MinstatsError(Message(problem, "`folds` sets their number"))
    if validation and (count := np.isin(validation.fingerprints, data.fingerprints).sum()):
        notice(f"{count:,} of the {len(validation):,} validation sets are identical to training sets")
    share = 0 if validation or settings.folds else settings.holdout
    return [int(i) for i in np.flatnonzero(validation_mask(task.strata(data), data.groups, share))] if share else []


def validate(model: Model, settings: Settings, data: Examples) -> None:
    """Choose the model's blend on sets that it did not train on, and score it there."""
    model.blend = Blend(1 / 2 if settings.kernel == "blend" else 0)
    if model.task.can_score(data, settings):
        data = model.measured(data, settings)
        blend_and_score(model, settings, data, estimates_of(model, settings, data))
        assert model.validation_metrics
        model.validation_metrics["identical_to_training"] = int(np.isin(data.fingerprints, model.fingerprints).sum())
        number_sets(model, model.held_out or range(len(data)))


def cross_validate(model: Model, settings: Settings, data: Examples, start: Model | None) -> None:
    """Score each set by a model that never saw it, nor made its choices with it. `start` is that of a warm start."""
    quiet, folds = (
        replace(settings, verbose=False),
        make_folds(model.task.strata(data), data.groups, settings.folds or 0),
    )
    fold_of_row = np.repeat(folds, list(map(len, data.clouds)) if model.task.per_point else 1)
    parts, histories = [], []
    for fold in range(folds.max() + 1):
        settings.say(f"cross-validation: fold {fold + 1} of {folds.max() + 1}")
        training, held = data.take(folds != fold), data.take(folds == fold)
        own = continued(start, quiet, training) if start else new_model(quiet, model.task, training)
        own.schedule = model.schedule
        fit(own, quiet, training, held)
        parts.append((fold_of_row == fold, estimates_of(own, quiet, own.measured(held, quiet))))
        histories.append(own.history)
    blend_and_score(model, settings, model.measured(data, settings), collect(parts, len(fold_of_row)))
    assert model.validation_metrics
    model.validation_metrics["identical_to_training"] = 0
    number_sets(model, range(len(data)), folds)
    for entry, *others in zip(model.history, *histories, strict=True):  # The curves are the folds' means.
        for name in ("training_loss", "validation_loss", "validation_score"):
            entry[name] = float(np.mean([other[name] for other in others if other[name] is not None]))


def estimates_of(model: Model, settings: Settings, data: Examples) -> Array:
    """An overflow here gives a poor score, and no error. A segmenter's many estimates are kept in half precision."""
    predictor, dtype = Predictor(model, settings, model.baselines), np.float16 if model.task.per_point else float
    stream = ((rows, estimates.astype(dtype)) for rows, estimates in predictor.estimates(data, strict=False))
    with np.errstate(over="ignore"):
        return collect(stream, predictor.rows(data))


def blend_and_score(model: Model, settings: Settings, data: Examples, estimates: Array) -> None:
    """Each set is scored with a blend that was chosen on the other folds of these sets, and so not by itself."""
    task, has_baseline = model.task, model.choices.kernel == "blend"
    weights, folds = task.row_weights(data, settings), make_folds(task.strata(data).clip(0), data.groups, FOLDS)
    folds = np.repeat(folds.astype(np.int8), list(map(len, data.clouds)) if task.per_point else 1)
    rows = thin(np.flatnonzero(weights), BLEND_NUMBERS // max(task.outputs, 10))
    leaning = 0 if has_baseline else None
    search = BlendSearch(task, estimates[rows].astype(float), task.truth(data, settings)[rows], weights[rows], leaning)
    model.blend = search.best(np.arange(len(rows)))
    blends = [search.best(np.flatnonzero(folds[rows] != fold)) for fold in range(FOLDS)]
    stream = (
        (own, estimates[own].astype(float), blend)
        for fold, blend in enumerate(blends)
        for own in np.array_split(np.flatnonzero(folds == fold), len(folds) // CHUNK + 1)
        if len(own)
    )
    assessment = Assessment.of(task, settings, data, stream, has_baseline)
    model.validation_metrics = assessment.metrics() | {"baseline_weight": model.blend.weight}
    model.validation_sets = assessment.by_set()


def number_sets(model: Model, indices: Sequence[int], folds: Array | None = None) -> None:
    """`indices` are the sets' places among those given to `fit`, or among its validation sets."""
    for row, index in zip(model.validation_sets or (), indices, strict=True):
        row |= {"index": index} | ({} if folds is None else {"fold": int(folds[index]) + 1})
