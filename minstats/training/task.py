"""All that differs between a label for each set, a number for each set, and a label for each point."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import softmax
from minstats.core.sets import Sets
from minstats.data.messages import Message, listing
from minstats.errors import MinstatsError
from minstats.training.choices import Choices
from minstats.training.inference import Inference
from minstats.training.inputs import codes_of
from minstats.training.posed import PosedSplit
from minstats.training.settings import Nets, Settings

SET_NETS: Nets = {
    "small": nets.small_classifier,
    "resnet18": nets.resnet18,
    "pointnet": nets.pointnet,
    "deepsets": nets.deepsets,
}
Outcome = tuple[Array, float]  # What was predicted for a set, and its loss.
LossFunction = Callable[[Sets, Any, Array], Array]  # Of the net's input, its output and the targets.


class Task(ABC):
    """An instance's fields are what training learned about the labels."""

    name: ClassVar[str]
    headline: ClassVar[str]  # The metric that `score` returns.
    nets: ClassVar[Nets]  # Those that go by name.
    per_point: ClassVar[bool] = False
    has_totals: ClassVar[bool] = False  # Whether a label can be a sum over the points.

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        if "total" in settings.count and not cls.has_totals:
            raise MinstatsError(f"count={settings.count} is for regression: to {cls.name}, choose input or none")
        if not cls.per_point and settings.tile not in ("auto", "none"):
            raise MinstatsError(Message(f"the task is to {cls.name}", "`tile` is for the scenes of a segmenter"))
        if not cls.per_point and settings.portable()["ignore_label"] not in (-1, None):
            raise MinstatsError(
                Message(f"the task is to {cls.name}", "`ignore_label` is for the points of a segmenter")
            )

    @staticmethod
    @abstractmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Any: ...

    @classmethod
    @abstractmethod
    def of(cls, data: PosedSplit, settings: Settings) -> Self:
        """The task with these labels."""

    def under(self, choices: Choices, data: PosedSplit) -> Self:
        """The task once these choices are made."""
        return self

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def targets(self, data: PosedSplit) -> Any:
        """The labels as the loss takes them."""

    def strata(self, data: PosedSplit) -> Array:
        """Each set's stratum. A split holds out the same share of every stratum."""
        return data.category_codes()

    @abstractmethod
    def loss(self, settings: Settings, has_unlabelled: bool) -> LossFunction:
        """The loss for training. A segmenter's unlabelled points have the target -1."""

    @abstractmethod
    def predict(self, inference: Inference, data: PosedSplit) -> Any: ...

    def as_numbers(self, targets: Array) -> Array:
        """The targets as a trial regresses them: one-hot, and scaled so that all classes count alike."""
        counts = np.bincount(targets, minlength=self.outputs)
        return (targets[:, None] == np.arange(self.outputs)) * len(targets) / self.outputs / np.maximum(counts, 1)

    def errors(self, predicted: Array, targets: Array, data: PosedSplit) -> Array:
        """For a trial's predictions of `as_numbers`, each one's error as a share of a blind guess's."""
        counts = np.bincount(targets)
        weights = len(targets) / np.count_nonzero(counts) / counts[targets]
        return weights * brier(softmax(self.sharpness(predicted, targets) * predicted), targets)

    def sharpness(self, predicted: Array, targets: Array) -> float:
        """The factor that turns such predictions into outputs like a net's."""
        return min((2, 5, 12, 30), key=lambda factor: brier(softmax(factor * predicted), targets).mean())

    def can_score(self, data: PosedSplit, settings: Settings) -> bool:
        return len(data) > 0

    @abstractmethod
    def outcomes(self, inference: Inference, data: PosedSplit) -> list[Outcome]: ...

    @abstractmethod
    def metrics(self, outcomes: list[Outcome], data: PosedSplit, settings: Settings) -> dict[str, Any]:
        """The scores, their `intervals`, and the mean `loss`."""

    @abstractmethod
    def describe(self, prediction: Array, label: Any, settings: Settings) -> dict[str, Any]:
        """One set's outcome beside its label, for a user to read."""

    @abstractmethod
    def question(self, inference: Inference, data: PosedSplit, target: Any) -> list[Array]:
        """For each set, the weights of the outputs in what is to be explained."""

    def check_output(self, x: Sets, y: Any) -> None:
        if getattr(y, "shape", None) != (len(x), self.outputs):
            raise MinstatsError(
                f'the net must return an array (sets, {self.outputs}): end it with combine="reduce" and Linear'
            )


def with_unseen(classes: Array, labels: Array) -> Array:
    """The model's classes and any others among these labels, which count as errors."""
    return np.union1d(classes, labels[codes_of(labels, classes) < 0]).astype(np.result_type(classes, labels))


def margins(classes: Array, predicted: Array, target: Any) -> Array:
    """Weights that give a class's score less the mean of the others': of the predicted ones, or of `target`."""
    if target is not None and str(target) not in (names := [str(name) for name in classes.tolist()]):
        raise MinstatsError(f"the target {target!r} is none of the classes {listing(names)}")
    codes = predicted if target is None else np.full_like(predicted, names.index(str(target)))
    return np.where(codes[:, None] == np.arange(len(classes)), np.float32(1), np.float32(-1 / (len(classes) - 1)))


def brier(p: Array, codes: Array) -> Array:
    """|p - one_hot|^2 over its value for a uniform guess. Unlike the loss, no single set can dominate its mean."""
    return ((p * p).sum(axis=1) - 2 * p[np.arange(len(p)), codes] + 1) / (1 - 1 / p.shape[1])
