"""Checking what the user has given against what a model expects of its input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from minstats.core.backend import Array
from minstats.data.columns.channels import is_positional
from minstats.data.columns.schema import Schema
from minstats.data.dataset import TaskName, listed
from minstats.data.layouts.frame_lists import are_frames, as_arrays, schema_of_frames
from minstats.errors import MinstatsError
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.given import Given, numbered_names
from minstats.estimators.inputs.labels import as_categories, as_groups, as_labels, as_weights, in_order
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.transforms.checks import checked_clouds, one_each

# A transposed cloud has as many rows as clouds usually have channels, and far more columns.
TRANSPOSED_ROWS = range(2, 10)
FEWEST_TRANSPOSED_COLUMNS = 16
TRANSPOSED_COLUMNS_PER_ROW = 4


@dataclass(frozen=True)
class Expected:
    """What a model expects of every set."""

    channels: tuple[str, ...] | None  # Their names, if they have any.
    channel_count: int | None  # If it is None, the sets need only agree with each other.
    categories: Array | None  # Each set must be of one of these.
    schema: Schema | None  # The columns of data frames are matched by it.

    @staticmethod
    def by(model: Model) -> "Expected":
        """A fitted model expects sets like those that it was trained on."""
        return Expected(model.channels, len(model.pipeline.names), model.categories, model.schema)


def examples(given: Given, expected: Expected, task: type[Task], settings: Settings) -> Examples:
    """Check the given sets and all that comes with them, and return them as examples."""
    arrays = as_arrays(given.clouds, expected.schema or Schema(expected.channels or ()))
    clouds, names = checked_clouds(arrays, given.names, expected.channel_count)
    count = len(clouds)
    labels = None
    if given.labels is not None:
        labels = task.check_labels(counted_labels(given.labels, count), clouds, names, settings)
    return Examples.of(
        clouds,
        labels,
        names,
        groups=as_groups(given.groups, count),
        weights=as_weights(given.weights, count),
        categories=as_categories(given.categories, expected.categories, names),
        known_categories=expected.categories,
        channels=expected.channels,
    )


def training_examples(
    given: Given, task: type[Task], settings: Settings, start: Model | None
) -> tuple[Examples, Expected]:
    """Return the training sets, and what the model will expect of later ones. `start` is the model of a warm start."""
    categories = distinct_categories(given.categories)
    channels = channel_names(given.channels)
    if given.labels is None:
        raise MinstatsError("labels must be a list with one entry for each set")

    if start:
        if channels and start.channels and channels != start.channels:
            raise MinstatsError(f"a warm start needs the model's channels, {', '.join(start.channels)}")
        expected = Expected.by(start)
        return examples(given, expected, task, settings), expected

    schema = None
    if are_frames(given.clouds):
        schema = learn_schema(given, channels, task, settings)
        channels = schema.channels
    expected = Expected(channels, len(channels) if channels else None, categories, schema)
    data = examples(given, expected, task, settings)
    if channels is None or any(map(is_positional, channels)):
        refuse_transposed(data.clouds)
    return data, replace(expected, channel_count=data.clouds[0].shape[1])


def distinct_categories(categories: Any) -> Array | None:
    """Return the categories that occur, in sorted order."""
    if categories is None:
        return None
    distinct = np.unique(as_labels(categories, "categories"))
    return np.array(distinct.tolist())  # Names that were Python objects become an array of text.


def channel_names(channels: Sequence[str] | None) -> tuple[str, ...] | None:
    """Return the names as a tuple. They may come as a list, as the text "x,y,z", or as the letters "xyz"."""
    if channels is None:
        return None
    return listed(channels) if "," in channels else tuple(map(str, channels))


def counted_labels(labels: Any, count: int) -> Any:
    """Check that there is a label for each set. An array stays an array, so that its labels keep their type."""
    labels = in_order(labels, "labels")
    one_each(labels, count, "labels")
    return labels


def learn_schema(given: Given, channels: tuple[str, ...] | None, task: type[Task], settings: Settings) -> Schema:
    """Find out what each column of the given data frames is."""
    frames = given.clouds
    count = len(frames)
    labels = counted_labels(given.labels, count)
    check_labels = partial(task.check_labels, labels, frames, numbered_names(count), settings)
    groups = as_groups(given.groups, count)
    return schema_of_frames(frames, channels, cast(TaskName, task.name), check_labels, settings.ignore_label, groups)


def refuse_transposed(clouds: list[Array]) -> None:
    """Other libraries keep clouds as (channels, points), which would train here, and learn nothing."""
    rows, columns = clouds[0].shape
    is_wide = columns >= max(FEWEST_TRANSPOSED_COLUMNS, TRANSPOSED_COLUMNS_PER_ROW * rows)
    if rows in TRANSPOSED_ROWS and is_wide and all(len(cloud) == rows for cloud in clouds):
        raise MinstatsError(
            f"every set has {rows} points of {columns} channels, so the arrays seem to be shaped (channels, points): "
            "transpose them to (points, channels), or name the channels if they are right as they are"
        )
