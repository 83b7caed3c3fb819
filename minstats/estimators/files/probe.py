"""A model file holds one cloud and the model's answer to it, by which `load` knows that it built the same model."""

from dataclasses import replace

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.inference import Predictor
from minstats.estimators.predicting.runner import collect
from minstats.estimators.settings import Settings

PROBE_POINTS = 200
PROBE_ROWS = 4  # Of a segmenter's answer, only that for the first few points is kept.
LOWEST_LOG_PROBABILITY = -1e3  # A part that a category lacks has a far lower one, which would swamp the tolerance.


def probe_cloud(model: Model) -> Array:
    """Return a fixed cloud, with a stray and missing returns, whose channels are about as large as in training."""
    pipeline = model.pipeline
    channels = len(pipeline.names)
    places = np.arange(PROBE_POINTS * channels, dtype=float)
    cloud = np.sin(places**2).reshape(-1, channels)  # It looks random, and depends on no generator.
    cloud[0, pipeline.spatial] = 9  # A stray, since all the other values lie between -1 and 1.
    cloud[1:4, pipeline.spatial] = 0  # Missing returns.
    standardize = pipeline.find(T.Standardize)
    if not standardize:
        return cloud
    means, deviations = standardize.scaling
    is_real_point = cloud.all(axis=1, keepdims=True)  # The missing returns have zeros, and must stay at the origin.
    return cloud * deviations + np.where(is_real_point, means, 0)


def probe_answer(model: Model, cloud: Array) -> Array:
    """Return the blended estimate for a raw cloud, beside that of the net and of each baseline."""
    category = None if model.categories is None else model.categories[:1]
    data = Examples.of([cloud], None, ["probe"], categories=category, known_categories=model.categories)
    in_float64 = replace(model, net=model.net.astype("float64"))
    predictor = Predictor(in_float64, Settings(dtype="float64"), model.baselines)
    with np.errstate(all="ignore"):
        estimates = collect(predictor.estimates(data, strict=False), predictor.rows(data))[:PROBE_ROWS]
        answer = np.hstack([model.blend(estimates)[:, None], estimates])
    return answer.clip(LOWEST_LOG_PROBABILITY) if model.task.per_point else answer


def check_answer(found: Array, stored: Array) -> None:
    """Refuse a model whose answer differs from the stored one by more than another machine's rounding."""
    largest = abs(np.nan_to_num(stored)).max()
    if not np.allclose(found, stored, rtol=1e-3, atol=1e-4 * largest, equal_nan=True):
        raise MinstatsError(
            "the model's output is not what it was when saved: was a statistic, step or net of your own changed?"
        )
