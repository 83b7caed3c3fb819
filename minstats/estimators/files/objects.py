"""A model's parts as JSON and tensors. Each is stored by its class and fields. Only listed classes are built."""

import copy
from dataclasses import fields
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.data.columns.schema import Schema
from minstats.errors import MinstatsError
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.baseline.random_ridge import RandomRidge
from minstats.estimators.baseline.simple_model import Baseline
from minstats.estimators.baseline.stored import KernelRidge, LinearBaseline, MeanMinMax, PointBaseline, SetBaseline
from minstats.estimators.baseline.summaries import PointSummary, SetSummary
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.pipelines import name_of
from minstats.estimators.files.container import Record, Tensors
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.model import LargeClouds
from minstats.estimators.predicting.familiarity import Familiarity
from minstats.estimators.tasks.classification import Classification
from minstats.estimators.tasks.regression import Regression
from minstats.estimators.tasks.scenes import Tiling
from minstats.estimators.tasks.segmentation import Segmentation

BUILT_IN_STEPS = [getattr(T, name) for name in T.__all__ if name not in ("Clouds", "Transform")]
STORED_CLASSES = {
    kind.__name__: kind
    for kind in (
        *BUILT_IN_STEPS,
        *(Classification, Regression, Segmentation),
        *(Choices, Schedule, Familiarity, Tiling, LargeClouds, Blend, Schema),
        *(Baseline, SetSummary, PointSummary, RandomRidge),
        *(KernelRidge, SetBaseline, PointBaseline, LinearBaseline, MeanMinMax),  # The baselines of older files.
    )
}
# Of a user's step, only attributes of these types are stored. Any other, such as a function, comes with the step.
STORED_TYPES = (np.ndarray, np.generic, int, float, str, list, tuple, dict, type(None))


def is_built_in(value: Any) -> bool:
    """Say whether the value is of a class that a file can build again."""
    return type(value) in STORED_CLASSES.values()


def encode(value: Any, path: str, tensors: Tensors) -> Any:
    """Return the value as JSON can hold it. Each array of numbers is added to `tensors`, under its own path."""

    def encode_each(items: Record) -> Record:
        return {key: encode(item, f"{path}/{key}", tensors) for key, item in items.items()}

    if is_built_in(value):
        attributes = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"class": type(value).__name__, "fields": encode_each(attributes)}
    match value:
        case T.Transform():
            attributes = {name: item for name, item in vars(value).items() if isinstance(item, STORED_TYPES)}
            return {"own": name_of(value), "fields": encode_each(attributes)}
        case np.ndarray() if value.dtype.kind in "biuf":
            tensors[path] = value
            return {"tensor": path}
        case np.ndarray():
            return {"text": value.tolist()}
        case list():
            return [encode(item, f"{path}/{i}", tensors) for i, item in enumerate(value)]
        case tuple():
            return {"tuple": encode(list(value), path, tensors)}
        case dict():
            return {"dict": encode_each(value)}
    return value


def decode(value: Any, tensors: Tensors, own_steps: list[T.Transform]) -> Any:
    """Undo `encode`. Each step of the user's own is taken out of `own_steps`, by name and in turn."""

    def decode_each(items: Record) -> Record:
        return {key: decode(item, tensors, own_steps) for key, item in items.items()}

    match value:
        case {"class": name, "fields": items}:
            return STORED_CLASSES[name](**decode_each(items))
        case {"own": name, "fields": items}:
            step = copy.copy(_take_step(own_steps, name))
            vars(step).update(decode_each(items))
            return step
        case {"tensor": path}:
            return tensors[path]
        case {"text": items}:
            return np.array(items, str)
        case list():
            return [decode(item, tensors, own_steps) for item in value]
        case {"tuple": items}:
            return tuple(decode(items, tensors, own_steps))
        case {"dict": items}:
            return decode_each(items)
    return value


def _take_step(steps: list[T.Transform], name: str) -> T.Transform:
    for i, step in enumerate(steps):
        if name_of(step) == name:
            return steps.pop(i)
    raise MinstatsError(f"needs your own step {name}: use minstats.load(path, pipeline=[{name}(...)])")
