"""A fitted model: everything that `fit` finds out, and that a model file holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.training.assessment import Assessment
from minstats.training.baseline import BaselineInference
from minstats.training.familiarity import objection
from minstats.training.inference import Inference
from minstats.training.kernel import KernelMachine
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.settings import Settings
from minstats.training.task import Task
from minstats.training.tiling import Tiling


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
    tiling: Tiling | None = None
    baseline: Array | None = None  # From `fit_baseline`.
    history: list[dict[str, Any]] = field(default_factory=list)
    validation_metrics: dict[str, Any] | None = None
    validation_sets: list[dict[str, Any]] | None = None  # From `by_set`. It is not saved.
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

    def assess(
        self, settings: Settings, data: PosedSplit, points: int | None = None, strict: bool = True
    ) -> Assessment:
        inference, baseline = self.inference(settings, points, strict), None
        if self.baseline is not None:
            baseline = self.task.outcomes(BaselineInference(**vars(inference), table=self.baseline), data)
        copies = int(np.isin(data.fingerprints(), self.fingerprints).sum()) if len(self.fingerprints) else None
        return Assessment(self.task, settings, data, self.task.outcomes(inference, data), baseline, copies)
