"""A list of data frames, one a set, as an estimator's `fit` and `predict` take it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minstats.data.cloud import Cloud
from minstats.data.columns.features import fit_schema
from minstats.data.columns.schema import Schema
from minstats.data.dataset import Options, TaskName
from minstats.data.frames import has_names, is_numbered, table_of
from minstats.data.messages import error_context

SOURCE = "the frames"


def as_list(sets: Any) -> Any:
    """Return the sets as a list, since a generator can be looked through only once. An array stays whole."""
    return sets if getattr(sets, "ndim", 1) > 1 else list(sets)


def as_arrays(sets: Any, schema: Schema) -> Any:
    """Turn frames into arrays of the schema's channels. Arrays stay, and so do frames if it knows no names."""
    sets = as_list(sets)
    if not isinstance(sets, list):
        return sets
    sets = [_by_numbers(own, schema.channels) if is_numbered(own) else own for own in sets]
    if schema.channels and are_frames(sets):
        return schema.apply(SOURCE, _clouds(sets, schema.channels))
    return sets


def are_frames(sets: Any) -> bool:
    """Tell whether any of the sets is a data frame with named columns."""
    return isinstance(sets, list) and any(map(has_names, sets))


def _by_numbers(frame: Any, channels: Sequence[str]) -> Any:
    """Take a frame's numbered columns as names if the channels are named so, or else put them in numerical order."""
    if channels and set(channels) <= set(map(str, frame.columns)):
        return frame.rename(columns=str)
    return frame.sort_index(axis=1)


def schema_of_frames(
    frames: Sequence[Any],
    channels: Sequence[str] | None,
    task: TaskName,
    labels: Callable[[], Any],
    ignore_label: Any,
    groups: Sequence[int],
) -> Schema:
    """Fit a schema with the channels that are asked for, or else the measurements, in the first frame's order."""
    ignored = map(str, np.ravel(ignore_label).tolist())
    options = Options(features=channels, ignored=("", *ignored))  # An empty label also marks an unlabelled point.
    clouds = _clouds(frames, channels)
    group_of = dict(zip(clouds, groups, strict=True))
    return fit_schema(SOURCE, clouds, lambda: task, labels, options, group_of, keyword="channels")


def _clouds(frames: Sequence[Any], channels: Sequence[str] | None) -> dict[str, Cloud]:
    """Read each frame's channels or, with none given, its measurements and its text."""
    clouds = {}
    for i, frame in enumerate(frames):
        name = f"set {i}"
        with error_context(name):
            if not has_names(frame):
                raise ValueError("has no names for its columns, though other sets are data frames that have")
            table = table_of(frame)
            measured = set(table.measurements(skip=()))
            usable = [column for column in table.columns if column in measured or column not in table.metadata]
            clouds[name] = table.cloud(channels or usable)
    return clouds
