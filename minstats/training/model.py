"""A fitted model: everything that `fit` finds out, and that a model file holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.training.familiarity import objection
from minstats.training.inference import Inference
from minstats.training.kernel import KernelMachine
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.settings import Settings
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
    kernel: KernelMachine | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    validation_metrics: dict[str, Any] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # The user's own.

    def inference(self, settings: Settings, points: int | None = None, strict: bool = True) -> Inference:
        return Inference(self.net, self.preprocessor, settings, self.kernel, points, strict)

    def channel_names(self) -> tuple[str, ...]:
        return self.channels or tuple(f"channel {c}" for c in range(len(self.preprocessor.spread)))

    def logged_channels(self) -> list[str]:
        return [self.channel_names()[channel] for channel, *_ in self.preprocessor.logged]

    def unfamiliar(self, data: PosedSplit) -> list[str | None]:
        """For each set, how it is unlike the training data, or None."""
        names, pairs = self.channel_names(), zip(data.clouds, data.poses, strict=True)
        return [objection(self.limits, self.preprocessor, cloud, pose, names) for cloud, pose in pairs]

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        scores = self.task.metrics(inference, data)
        if len(self.fingerprints):
            scores["identical_to_training"] = int(np.isin(data.fingerprints(), self.fingerprints).sum())
        return scores
