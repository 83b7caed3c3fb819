"""What wraps around `fit`: holding sets out or cross-validating, and blending and scoring on those sets."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.data.columns.schema import Schema
from minstats.data.messages import Message
from minstats.errors import MinstatsError
from minstats.estimators.baseline.blend import Blend, BlendSearch
from minstats.estimators.fitting.fit import Hook, continued, fit, new_model, schedule_of
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.fitting.side_by_side import Job, process_count, side_by_side
from minstats.estimators.fitting.split import FOLDS, joined_groups, make_folds, validation_mask
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.inference import Predictor, collect
from minstats.estimators.predicting.up_axis import with_probe
from minstats.estimators.scoring.assessment import Assessment, count_trained_on
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.fast.threads import own_threads
from minstats.transforms.sampling import CHUNK, thin

BLEND_NUMBERS = 200_000  # The blend is chosen on rows with about so many outputs between them.


@own_threads()  # BLAS's own threads would round differently for each number of them.
def fit_and_score(
    settings: Settings,
    task: Task,
    data: Examples,
    validation: Examples | None,
    start: Model | None,
    resumed: Model | None,
    schema: Schema | None,
    before: Hook,
    after_epoch: Hook,
) -> Model:
    """A whole run. `start` is the model of a warm start, and `resumed` is that of a checkpoint."""
    data = replace(data, groups=joined_groups(data.groups, data.fingerprints))  # Copies stay on one side.
    folds = folds_of(settings, task, data, start)
    if resumed:
        held_out = resumed.held_out
    elif validation:
        held_out = []
    else:
        held_out = held_out_sets(settings, task, data, start)
    is_held = np.isin(data.places, held_out)
    training, validation = data.take(~is_held), validation or data.take(is_held)

    model = resumed or untrained(settings, task, training, start)
    model.held_out, model.schema = held_out, schema
    model.schedule = model.schedule or schedule_of(model, settings, training)
    final_fit = partial(fit, model, settings, training, validation, before, after_epoch)
    if settings.folds:
        cross_validate(model, settings, data, folds, start, final_fit)
    else:
        final_fit()
        validate(model, settings, validation)
    model.fingerprints = np.union1d(model.fingerprints, training.origins)  # A scene is scored whole, not as tiles.
    model.familiarity = with_probe(model, settings, training)
    return model


def untrained(settings: Settings, task: Task, training: Examples, start: Model | None) -> Model:
    """The model that a run or a fold begins with."""
    return continued(start, settings, training) if start else new_model(settings, task, training)


def is_new(data: Examples, start: Model | None) -> Array:
    """A mask of the sets that can give a fair score: in a warm start, those with no earlier training in their group."""
    if start is None:
        return np.ones(len(data), bool)
    was_trained_on = np.isin(data.fingerprints, start.fingerprints)
    return ~np.isin(data.groups, data.groups[was_trained_on])


def held_out_sets(settings: Settings, task: Task, data: Examples, start: Model | None) -> list[int]:
    """The places of the sets that training must not see. Sets that share a group are held out together."""
    if settings.folds or not settings.holdout:
        return []
    held, new = validation_mask(task.strata(data), data.groups, settings.holdout), is_new(data, start)
    if not new[held].all():
        data = data.take(new)
        held = validation_mask(task.strata(data), data.groups, settings.holdout) if new.any() else []
    return list(map(int, data.places[held]))


def folds_of(settings: Settings, task: Task, data: Examples, start: Model | None) -> Array:
    """Each set's fold, or -1 for a set that is in the training of every fold. Without `folds`, that is all of them."""
    folds, new = np.full(len(data), -1), is_new(data, start)
    if not settings.folds:
        return folds
    groups = len(np.unique(data.groups[new]))
    if groups < settings.folds:
        which = "" if new.all() else " that the model has not trained on"
        problem = f"{settings.folds} folds need as many different sets or groups{which}, and there are {groups}"
        raise MinstatsError(Message(problem, "`folds` sets their number"))
    folds[new] = make_folds(task.strata(data)[new], data.groups[new], settings.folds)
    return folds


def validate(model: Model, settings: Settings, data: Examples) -> None:
    """Choose the model's blend on sets that it did not train on, and score it there."""
    model.blend = Blend(1 / 2 if settings.kernel == "blend" else 0)
    if model.task.can_score(data, settings):
        data = model.measured(data, settings)
        copies = count_trained_on(data, model.fingerprints, "validation sets")
        blend_and_score(model, settings, data, estimates_of(model, settings, data), copies)


def cross_validate(
    model: Model, settings: Settings, data: Examples, folds: Array, start: Model | None, final_fit: Job
) -> None:
    """Score each set by a model that never saw it, nor made its choices with it. `start` is that of a warm start.

    `final_fit` trains the model itself, beside those of the folds.
    """
    count = int(folds.max()) + 1
    processes = process_count(settings.n_jobs, 1 + count) if settings.backend == "numpy" else 1
    if processes > 1:  # Their lines would get in the way of the final fit's.
        settings.say(f"cross-validation: {count} folds are trained too, in {processes} processes in all")
    of_folds = replace(settings, verbose=settings.verbose and processes == 1)
    jobs = [partial(fit_fold, of_folds, model.task, model.schedule, data, folds, fold, start) for fold in range(count)]
    estimates, histories = zip(*side_by_side([final_fit, *jobs], processes)[1:], strict=True)

    scored, scored_folds = data.take(folds >= 0), folds[folds >= 0]
    fold_of_row = np.repeat(scored_folds, list(map(len, scored.clouds)) if model.task.per_point else 1)
    parts = [(fold_of_row == fold, own) for fold, own in enumerate(estimates)]
    blend_and_score(model, settings, model.measured(scored, settings), collect(parts, len(fold_of_row)))
    for row, fold in zip(model.validation_sets or (), scored_folds.tolist(), strict=True):
        row["fold"] = fold + 1
    for entry, *others in zip(model.history, *histories, strict=True):  # The curves are the folds' means.
        for name in ("training_loss", "validation_loss", "validation_score"):
            entry[name] = float(np.mean([other[name] for other in others if other[name] is not None]))


def fit_fold(
    settings: Settings,
    task: Task,
    schedule: Schedule | None,
    data: Examples,
    folds: Array,
    fold: int,
    start: Model | None,
) -> tuple[Array, list[dict[str, Any]]]:
    """Train a model on the other folds. Return its estimates for this one, and its history."""
    settings.say(f"cross-validation: fold {fold + 1} of {folds.max() + 1}")
    quiet = replace(settings, verbose=False)
    training, held = data.take(folds != fold), data.take(folds == fold)
    model = untrained(quiet, task, training, start)
    model.schedule = schedule
    fit(model, quiet, training, held)
    return estimates_of(model, quiet, model.measured(held, quiet)), model.history


def estimates_of(model: Model, settings: Settings, data: Examples) -> Array:
    """An overflow here gives a poor score, and no error. A segmenter's many estimates are kept in half precision."""
    predictor, dtype = Predictor(model, settings, model.baselines), np.float16 if model.task.per_point else float
    stream = ((rows, estimates.astype(dtype)) for rows, estimates in predictor.estimates(data, strict=False))
    with np.errstate(over="ignore"):
        return collect(stream, predictor.rows(data))


def blend_and_score(model: Model, settings: Settings, data: Examples, estimates: Array, copies: int = 0) -> None:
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
    model.validation_metrics = assessment.metrics()
    model.validation_metrics |= {"baseline_weight": model.blend.weight, "identical_to_training": copies}
    pairs = zip(assessment.by_set(), data.places.tolist(), strict=True)
    model.validation_sets = [row | {"index": place} for row, place in pairs]
