"""Choosing how a model blends its net with its baseline, and scoring it, on sets that it did not train on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from minstats.core.backend import Array
from minstats.estimators.baseline.blend import Blend, BlendSearch
from minstats.estimators.fitting.split import FOLDS, make_folds
from minstats.estimators.inputs.examples import Examples, sizes_of
from minstats.estimators.model import Model
from minstats.estimators.predicting.inference import Predictor
from minstats.estimators.predicting.runner import collect
from minstats.estimators.scoring.assessment import Assessment
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.transforms.sampling import CHUNK, thin

# The search for a blend goes through its rows many times, so they and their outputs are limited.
MOST_BLEND_ROWS = 20_000
MOST_BLEND_NUMBERS = 200_000


def estimates_of(model: Model, settings: Settings, data: Examples) -> Array:
    """Return the net's and the baseline's estimates for each row. An overflow gives a poor score, and no error."""
    predictor = Predictor(model, settings, model.baselines)
    dtype = np.float16 if model.task.per_point else float  # A segmenter has very many rows.
    chunks = ((rows, estimates.astype(dtype)) for rows, estimates in predictor.estimates(data, strict=False))
    with np.errstate(over="ignore"):
        return collect(chunks, predictor.rows(data))


def for_each_row(values: Array, task: Task, data: Examples) -> Array:
    """Give each row the value of its set. A segmenter's rows are the points, and any other task's are the sets."""
    return np.repeat(values, sizes_of(data.clouds)) if task.per_point else values


def blended_and_scored(model: Model, settings: Settings, data: Examples, estimates: Array, copies: int = 0) -> Model:
    """Return the model with the best blend of these estimates, and with its validation scores.

    A blend would flatter the sets that it was chosen on, so each set is scored with one that was chosen on the other
    folds. `copies` is the number of these sets that are identical to a training set.
    """
    task = model.task
    has_baseline = model.choices.kernel == "blend"
    weights = task.row_weights(data, settings)
    truth = task.truth(data, settings)
    strata = task.strata(data).clip(0)  # A class that the model does not know is dealt out with the first.
    fold_of_set = make_folds(strata, data.groups, FOLDS)
    fold_of_row = for_each_row(fold_of_set.astype(np.int8), task, data)

    most_rows = min(MOST_BLEND_ROWS, MOST_BLEND_NUMBERS // task.outputs)
    searched = thin(np.flatnonzero(weights), most_rows)
    searched_estimates = estimates[searched].astype(float)
    search = BlendSearch(task, searched_estimates, truth[searched], weights[searched], has_baseline=has_baseline)
    blend = search.best(np.arange(len(searched)))

    def chunks_with_their_blends() -> Iterator[tuple[Array, Array, Blend]]:
        chunk_count = len(fold_of_row) // CHUNK + 1
        for fold in range(FOLDS):
            in_other_folds = np.flatnonzero(fold_of_row[searched] != fold)
            blend_of_others = search.best(in_other_folds)
            own_rows = np.flatnonzero(fold_of_row == fold)
            for chunk in np.array_split(own_rows, chunk_count):
                if len(chunk):
                    yield chunk, estimates[chunk].astype(float), blend_of_others

    assessment = Assessment.of(task, settings, data, chunks_with_their_blends(), has_baseline)
    metrics = assessment.metrics() | {"baseline_weight": blend.weight, "identical_to_training": copies}
    pairs = zip(assessment.by_set(), data.places.tolist(), strict=True)
    results = [result | {"index": place} for result, place in pairs]
    return replace(model, blend=blend, validation_metrics=metrics, validation_sets=results)
