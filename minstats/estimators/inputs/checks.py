"""From what the user passes to `fit` or `predict` to checked examples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from minstats.core.backend import Array
from minstats.data.columns.channels import is_positional
from minstats.data.columns.schema import Schema
from minstats.data.dataset import TaskName, listed
from minstats.data.layouts.frame_lists import are_frames, as_arrays, as_list, schema_of_frames
from minstats.data.tiles import are_scenes
from minstats.errors import MinstatsError
from minstats.estimators.choosing.selection import choose_tile
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.labels import (
    as_categories,
    as_groups,
    as_labels,
    as_weights,
    in_order,
    refuse_transposed,
)
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.scenes import Tiling, are_tiles, extents_and_centres, lie_apart, plan_of, tiles_of
from minstats.estimators.tasks.task import Task
from minstats.transforms.checks import checked_clouds, one_each


def examples(
    settings: Settings,
    task: type[Task],
    clouds: Any,
    labels: Any,
    categories: Any,
    *,
    known: Array | None,
    channels: tuple[str, ...] | None,
    count: int | None,
    schema: Schema | None,
    names: Sequence[str] | None = None,
    groups: Any = None,
    weights: Any = None,
) -> Examples:
    """Each cloud must have `count` channels, and one of the `known` categories. Frames are matched by name."""
    clouds, names = checked_clouds(as_arrays(clouds, schema or Schema(channels or ())), names, count)
    if labels is not None:
        labels = in_order(labels, "labels")
        one_each(labels, len(clouds), "labels")
        labels = task.check_labels(labels, clouds, names, settings)
    found = {"groups": as_groups(groups, len(clouds)), "weights": as_weights(weights, len(clouds))}
    found |= {"categories": as_categories(categories, known, names), "known_categories": known}
    return Examples.of(clouds, labels, names, channels=channels, **found)


def training_examples(
    settings: Settings,
    task: type[Task],
    start: Model | None,
    clouds: Any,
    labels: Any,
    categories: Any,
    channels: Sequence[str] | None,
    validation: tuple[Any, ...] | None,
    **each_set: Any,
) -> tuple[Examples, Examples | None, Schema | None]:
    """The data, any validation data, and the schema of any frames. After a warm `start`, they must be like its own."""
    known = None if categories is None else np.array(np.unique(as_labels(categories, "categories")).tolist())
    names = None if channels is None else listed(channels) if "," in channels else tuple(map(str, channels))
    if labels is None:
        raise MinstatsError("labels must be a list with one entry for each set")
    clouds, schema = as_list(clouds), start.schema if start else None
    if not start and are_frames(clouds):
        labels = in_order(labels, "labels")
        one_each(labels, len(clouds), "labels")
        checked = partial(task.check_labels, labels, clouds, [f"set {i}" for i in range(len(clouds))], settings)
        groups = as_groups(each_set.get("groups"), len(clouds))
        schema = schema_of_frames(clouds, names, cast(TaskName, task.name), checked, settings.ignore_label, groups)
        names = schema.channels
    if start and names and start.channels and names != start.channels:
        raise MinstatsError(f"a warm start needs the model's channels, {', '.join(start.channels)}")
    like: dict[str, Any] = {"known": known, "channels": names, "count": names and len(names)}
    if start:
        like = {"known": start.categories, "channels": start.channels, "count": len(start.pipeline.names)}
    like["schema"] = schema
    data = examples(settings, task, clouds, labels, categories, **like, **each_set)
    if not start and (names is None or any(map(is_positional, names))):
        refuse_transposed(data.clouds)
    if validation is None:
        return data, None, schema
    return data, examples(settings, task, *(*validation, None)[:3], **like | {"count": data.clouds[0].shape[1]}), schema


def in_tiles(
    settings: Settings, task: Task, data: Examples, validation: Examples | None
) -> tuple[Settings, Examples, Examples | None]:
    """If a segmenter's clouds are scenes or their tiles, then the tiles, and settings that say so."""
    if (
        not task.per_point
        or len(plan_of(data)) < 2
        or settings.kind not in ("auto", "scenes")
        or settings.tile == "none"
    ):
        return settings, data, validation
    is_large = are_scenes(data.clouds, data.channels or ("xyz" if settings.kind == "scenes" else ""))
    if settings.kind == "auto" and settings.tile == "auto":
        may_be = data.categories is None and settings.up in (None, "z")
        if not (may_be and (lie_apart(data) if is_large else are_tiles(data))):
            return settings, data, validation
    settings = replace(settings, kind="scenes")
    if not is_large:
        return settings, data, validation
    width = choose_tile(settings, task, data) if settings.tile == "auto" else float(settings.tile)
    if extents_and_centres(data)[0].max() > Tiling.wider * width:
        data, validation = tiles_of(data, width), validation and tiles_of(validation, width)
    return replace(settings, tile=width), data, validation
