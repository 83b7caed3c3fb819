"""A fitted model: everything that `fit` finds out, and that a model file holds."""

from dataclasses import dataclass, field
from typing import Any

from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.training.preprocess import Preprocessor
from minstats.training.tasks import Task


@dataclass
class Model:
    """An estimator shows each field as an attribute, with scikit-learn's trailing underscore."""

    task: Task
    preprocessor: Preprocessor
    net: Module
    channels: tuple[str, ...] | None
    categories: Array | None
    augment: tuple[str, ...]
    up: str
    held_out: list[int]  # Which of the sets given to `fit` it did not train on.
    history: list[dict[str, Any]]
    validation_metrics: dict[str, Any] | None
    metadata: dict[str, Any] = field(default_factory=dict)  # The user's own.
