"""A whole run: hold sets out or make folds, train the model, and score it on sets that it has not seen."""

from dataclasses import replace
from functools import partial

import numpy as np

from minstats.core.backend import Array
from minstats.data.messages import Message
from minstats.errors import MinstatsError
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.files.checkpoint import Checkpoint
from minstats.estimators.fitting.blending import blended_and_scored, estimates_of, for_each_row
from minstats.estimators.fitting.curves import Epoch, with_mean_curves
from minstats.estimators.fitting.fit import fit
from minstats.estimators.fitting.run import Run
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.fitting.side_by_side import Job, process_count, side_by_side
from minstats.estimators.fitting.split import joined_groups, make_folds, validation_mask
from minstats.estimators.fitting.untrained import untrained
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.runner import collect
from minstats.estimators.predicting.up_axis import with_probe
from minstats.estimators.scoring.assessment import count_trained_on
from minstats.estimators.settings import Settings
from minstats.fast.threads import own_threads

NO_FOLD = -1  # A set with this number is in the training of every fold, and is never scored.


@own_threads()  # BLAS's own threads would round differently for each number of them.
def fit_and_score(run: Run, checkpoint: Checkpoint | None) -> Model:
    """Carry out a run, and return its finished model."""
    settings = run.settings
    groups = joined_groups(run.data.groups, run.data.fingerprints)  # Copies of a set stay on one side.
    data = replace(run.data, groups=groups)
    run = replace(run, data=data)
    resumed = checkpoint.resumed if checkpoint else None

    folds = folds_of(run, settings.folds) if settings.folds else None
    held_out = resumed.held_out if resumed else held_out_places(run)
    is_held_out = np.isin(data.places, held_out)
    training = data.take(~is_held_out)
    validation = run.validation or data.take(is_held_out)

    model = resumed or untrained(run, training)
    schedule = model.schedule or schedule_of(model, settings, training)
    model = replace(model, schedule=schedule, held_out=held_out, schema=run.schema)
    final_fit = partial(fit, model, settings, training, validation, checkpoint)
    if folds is None:
        model = validated(final_fit(), settings, validation)
    else:
        model = cross_validated(final_fit, replace(run, task=model.task), schedule, folds)

    return replace(
        model,
        fingerprints=np.union1d(model.fingerprints, training.origins),  # A scene is scored whole, not as tiles.
        familiarity=with_probe(model, settings, training),
    )


def schedule_of(model: Model, settings: Settings, data: Examples) -> Schedule:
    """Return the optimiser, batch size and number of epochs that suit these training sets."""
    data = model.measured(data, settings)
    draws = model.task.draws(data, settings).sum()
    usual_size = float(np.median(data.counts))
    return Schedule.of(settings, model.choices, draws, usual_size)


def unseen_sets(run: Run) -> Array:
    """Mark the sets that can give a fair score. In a warm start, no set of their group was trained on before."""
    data = run.data
    if run.start is None:
        return np.ones(len(data), bool)
    was_trained_on = np.isin(data.fingerprints, run.start.fingerprints)
    return ~np.isin(data.groups, data.groups[was_trained_on])


def held_out_places(run: Run) -> list[int]:
    """Return the places of the sets that training must not see. Sets that share a group are held out together."""
    share = run.settings.holdout
    if run.validation or run.settings.folds or not share:
        return []
    is_unseen = unseen_sets(run)
    if not is_unseen.any():
        return []

    data = run.data
    is_held_out = validation_mask(run.task.strata(data), data.groups, share)
    if not is_unseen[is_held_out].all():  # A warm start has trained on some of these, so choose among the others.
        data = data.take(is_unseen)
        is_held_out = validation_mask(run.task.strata(data), data.groups, share)
    places: list[int] = data.places[is_held_out].tolist()
    return places


def folds_of(run: Run, count: int) -> Array:
    """Return the number of the fold that scores each set."""
    is_unseen = unseen_sets(run)
    groups = run.data.groups[is_unseen]
    group_count = len(np.unique(groups))
    if group_count < count:
        which = "" if is_unseen.all() else " that the model has not trained on"
        problem = f"{count} folds need as many different sets or groups{which}, and there are {group_count}"
        raise MinstatsError(Message(problem, "`folds` sets their number"))
    folds = np.full(len(run.data), NO_FOLD)
    folds[is_unseen] = make_folds(run.task.strata(run.data)[is_unseen], groups, count)
    return folds


def validated(model: Model, settings: Settings, data: Examples) -> Model:
    """Return the model with a blend that is chosen on these validation sets, and with its scores on them."""
    if not model.task.can_score(data, settings):
        # There is nothing to choose a blend on, so a baseline that the user asked for counts half.
        return replace(model, blend=Blend(0.5 if settings.kernel == "blend" else 0))
    data = model.measured(data, settings)
    copies = count_trained_on(data, model.fingerprints, "validation sets")
    return blended_and_scored(model, settings, data, estimates_of(model, settings, data), copies)


def cross_validated(final_fit: Job, run: Run, schedule: Schedule, folds: Array) -> Model:
    """Return the model that `final_fit` trains, with the blend, the scores and the curves of the folds.

    Each set is scored by a model that never saw it, nor made its choices with it.
    """
    settings = run.settings
    count = int(folds.max()) + 1
    processes = process_count(settings.n_jobs, 1 + count) if settings.backend == "numpy" else 1
    if processes > 1:
        settings.say(f"cross-validation: {count} folds are trained too, in {processes} processes in all")
        run = replace(run, settings=replace(settings, verbose=False))  # Their lines would disturb the final fit's.
    fold_fits = [partial(fit_fold, run, schedule, folds, fold) for fold in range(count)]
    model: Model
    model, *results = side_by_side([final_fit, *fold_fits], processes)
    fold_estimates, fold_histories = zip(*results, strict=True)

    is_scored = folds != NO_FOLD
    scored = model.measured(run.data.take(is_scored), settings)
    fold_of_set = folds[is_scored]
    fold_of_row = for_each_row(fold_of_set, model.task, scored)
    parts = [(fold_of_row == fold, estimates) for fold, estimates in enumerate(fold_estimates)]
    model = blended_and_scored(model, settings, scored, collect(parts, len(fold_of_row)))

    pairs = zip(model.validation_sets or (), fold_of_set.tolist(), strict=True)
    validation_sets = [result | {"fold": fold + 1} for result, fold in pairs]
    return replace(model, validation_sets=validation_sets, history=with_mean_curves(model.history, fold_histories))


def fit_fold(run: Run, schedule: Schedule, folds: Array, fold: int) -> tuple[Array, list[Epoch]]:
    """Train a model on the other folds. Return its estimates for this one, and its history."""
    run.settings.say(f"cross-validation: fold {fold + 1} of {folds.max() + 1}")
    quiet = replace(run.settings, verbose=False)
    training = run.data.take(folds != fold)
    held_out = run.data.take(folds == fold)
    model = untrained(replace(run, settings=quiet), training)
    model = fit(replace(model, schedule=schedule), quiet, training, held_out)
    return estimates_of(model, quiet, model.measured(held_out, quiet)), model.history
