"""A fitted model: everything that `fit` finds out, and that a model file holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.training.familiarity import measures, objection
from minstats.training.inference import Inference
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.tasks import Task


@dataclass
class Model:
    """An estimator shows each field as an attribute, with scikit-learn's trailing underscore."""

    task: Task
    preprocessor: Preprocessor
    net: Module
    limits: Array  # Of what is familiar.
    fingerprints: Array  # Of the sets that it trained on.
    channels: tuple[str, ...] | None
    categories: Array | None
    augment: tuple[str, ...]
    up: str
    held_out: list[int]  # Which of the sets given to `fit` it did not train on.
    history: list[dict[str, Any]] = field(default_factory=list)
    validation_metrics: dict[str, Any] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # The user's own.

    def channel_names(self) -> tuple[str, ...]:
        return self.channels or tuple(f"channel {c}" for c in range(len(self.preprocessor.spread)))

    def logged_channels(self) -> list[str]:
        return [self.channel_names()[channel] for channel, *_ in self.preprocessor.logged]

    def unfamiliar(self, data: PosedSplit) -> list[str | None]:
        """For each set, how it is unlike the training data, or None."""
        found = (
            measures(self.preprocessor, *each, upper_bound=True) for each in zip(data.clouds, data.poses, strict=True)
        )
        names = self.channel_names()
        return [objection(self.limits, values, names) for values in found]

    def count_identical(self, data: PosedSplit) -> int:
        """How many of these sets it trained on."""
        return int(np.isin(data.fingerprints(), self.fingerprints).sum())

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        identical = {"identical_to_training": self.count_identical(data)} if len(self.fingerprints) else {}
        return self.task.metrics(inference, data) | identical
