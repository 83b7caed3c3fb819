"""A model's parts as JSON and tensors. Each is stored by its class and fields. Only listed classes are built."""

import copy
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.data.columns.schema import Schema
from minstats.errors import MinstatsError
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.baseline.random_ridge import RandomRidge
from minstats.estimators.baseline.simple_model import Baseline
from minstats.estimators.baseline.stored import KernelRidge, LinearBaseline, MeanMinMax, PointBaseline, SetBaseline
from minstats.estimators.baseline.summaries import PointSummary, SetSummary
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.pipelines import name_of
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.model import LargeClouds
from minstats.estimators.predicting.familiarity import Familiarity
from minstats.estimators.tasks.classification import Classification
from minstats.estimators.tasks.regression import Regression
from minstats.estimators.tasks.scenes import Tiling
from minstats.estimators.tasks.segmentation import Segmentation

STEPS = [getattr(T, name) for name in T.__all__ if name not in ("Clouds", "Transform")]
PARTS = [Classification, Regression, Segmentation, Choices, Schedule, Familiarity, Tiling, LargeClouds, Blend]
BASELINES = [Baseline, SetSummary, PointSummary, RandomRidge]
STORED_BASELINES = [KernelRidge, SetBaseline, PointBaseline, LinearBaseline, MeanMinMax]
CLASSES = {kind.__name__: kind for kind in (*STEPS, *PARTS, *BASELINES, *STORED_BASELINES, Schema)}


def encode(value: Any, name: str, tensors: dict[str, Array]) -> Any:
    """As JSON can hold it. Arrays of numbers go into `tensors`, under their path from `name`."""

    def each(items: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        return {key: encode(item, f"{name}/{key}", tensors) for key, item in items}

    if type(value) in CLASSES.values():
        return {"class": type(value).__name__, "fields": each((f.name, getattr(value, f.name)) for f in fields(value))}
    if isinstance(value, T.Transform):  # Whatever else a user's step holds, such as a function, comes with the step.
        plain = (np.ndarray, np.generic, int, float, str, list, tuple, dict, type(None))
        return {
            "own": name_of(value),
            "fields": each(item for item in vars(value).items() if isinstance(item[1], plain)),
        }
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        tensors[name] = value
        return {"tensor": name}
    if isinstance(value, np.ndarray):
        return {"text": value.tolist()}
    if isinstance(value, list | tuple):
        items = list(each(enumerate(value)).values())
        return items if isinstance(value, list) else {"tuple": items}
    return {"dict": each(value.items())} if isinstance(value, dict) else value


def decode(value: Any, tensors: dict[str, Array], own: list[Any]) -> Any:
    """The inverse of `encode`. The user's own steps are taken from `own`, by name and in turn."""

    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {key: decode(item, tensors, own) for key, item in items.items()}

    match value:
        case list():
            return [decode(item, tensors, own) for item in value]
        case {"class": name, "fields": items}:
            return CLASSES[name](**each(items))
        case {"own": name, "fields": items}:
            if name not in (names := list(map(name_of, own))):
                raise MinstatsError(f"needs your own step {name}: use minstats.load(path, pipeline=[{name}(...)])")
            step = copy.copy(own.pop(names.index(name)))
            vars(step).update(each(items))
            return step
        case {"tensor": name}:
            return tensors[name]
        case {"text": items}:
            return np.array(items, str)
        case {"tuple": items}:
            return tuple(decode(items, tensors, own))
        case {"dict": items}:
            return each(items)
    return value
