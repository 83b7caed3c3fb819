"""A fitted model: everything that `fit` finds out, and that a model file holds."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.data.columns.schema import Schema
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.predicting.familiarity import Familiarity
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.scenes import Tiling
from minstats.estimators.tasks.task import Task


@dataclass(frozen=True)
class LargeClouds:
    """How a segmenter labels a cloud that is too large to be seen whole."""

    sample: int = 1 << 14  # Built-in layers take their statistics from this many of its points,
    piece: int = 1 << 16  # and then label this many at a time.
    whole: int = 1 << 18  # A net with a layer of the user's own sees random parts of up to this many.


@dataclass(frozen=True)
class Model:
    """A pipeline and a net, with all that prediction needs beside them.

    A model that is still in training, as a checkpoint holds it, has the defaults for the parts that come later. An
    estimator shows each field as an attribute, with scikit-learn's trailing underscore.
    """

    task: Task
    choices: Choices
    pipeline: T.Compose
    net: Module
    channels: tuple[str, ...] | None
    categories: Array | None
    up: str
    augment: tuple[str, ...] = ()
    schedule: Schedule | None = None
    familiarity: Familiarity | None = None
    tiling: Tiling | None = None
    large_clouds: LargeClouds = field(default_factory=LargeClouds)
    # A new model has one baseline. An old file may have two: the first is blended with the net, the last is reported.
    baselines: list[Any] = field(default_factory=list)  # Each is a `Baseline` or a `StoredBaseline`.
    blend: Blend = field(default_factory=Blend)
    fingerprints: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # Of the sets that it trained on.
    held_out: list[int] = field(default_factory=list)  # Which of the sets given to `fit` it did not train on.
    history: list[dict[str, Any]] = field(default_factory=list)
    validation_metrics: dict[str, Any] | None = None
    validation_sets: list[dict[str, Any]] | None = None  # Each validation set's result. They are not saved.
    schema: Schema | None = None  # What each column of the training files or frames was.
    metadata: dict[str, Any] = field(default_factory=dict)  # The user's own.

    def measured(self, data: Examples, settings: Settings) -> Examples:
        """Return the examples with what only a model can measure: a scene's tile width, or a set's valid points."""
        if self.tiling and settings.tile != "none":
            x, y = self.pipeline.spatial[:2]
            widths = [self.tiling.width_for(cloud[:, x], cloud[:, y]) for cloud in data.clouds]
            return replace(data, tiles=np.array(widths))
        return with_counts(data, self.task, self.pipeline)


def with_counts(data: Examples, task: Task, pipeline: T.Compose) -> Examples:
    """Take the missing returns that the pipeline drops out of `counts`, if a label may be a sum over the points."""
    missing_returns = pipeline.find(T.MissingReturns)
    if not (task.has_totals and missing_returns):
        return data
    counts = data.counts.copy()
    for chunk in pipeline.with_steps([missing_returns]).in_chunks(data.clouds, data.categories):
        counts[chunk.source] = chunk.counts
    return replace(data, counts=counts)
