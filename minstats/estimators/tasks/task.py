"""All that differs between a label for each set, a number for each set, and a label for each point.

A task's rows are the things that get an answer: the sets, or for a segmenter all their points in turn.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.core.sets import Sets
from minstats.data.messages import Message
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Nets, Settings

SET_NETS: Nets = {
    "small": partial(nets.small_classifier, roots=True),
    "resnet18": nets.resnet18,
    "pointnet": nets.pointnet,
    "deepsets": nets.deepsets,
}
# No blind answer beats the guess in these scores. In IoU, a random one does.
BY_GUESSING = ("accuracy", "roc_auc", "r2")
ROUNDING = 1e-6
Loss = Callable[[Any, Array], Array]  # Of the net's output and the targets.


class Task(ABC):
    """An instance's fields are what training learned about the labels."""

    name: ClassVar[str]
    headline: ClassVar[str]  # The metric that `score` returns.
    nets: ClassVar[Nets]  # Those that go by name.
    per_point: ClassVar[bool] = False
    has_totals: ClassVar[bool] = False  # Whether a label can be a sum over the points.

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        settings.check(cls.nets)
        if "total" in settings.count and not cls.has_totals:
            raise MinstatsError(f"count={settings.count} is for regression: to {cls.name}, choose input or none")
        if not cls.per_point and (settings.tile not in ("auto", "none") or settings.kind == "scenes"):
            raise MinstatsError(Message(f"the task is to {cls.name}", "`tile` is for the scenes of a segmenter"))
        if not cls.per_point and settings.portable()["ignore_label"] not in (-1, None):
            raise MinstatsError(
                Message(f"the task is to {cls.name}", "`ignore_label` is for the points of a segmenter")
            )
        if cls.has_totals and settings.smoothing:
            raise MinstatsError("a regression has no classes, so it takes no smoothing")
        if settings.tile not in ("auto", "none") and settings.kind not in ("auto", "scenes"):
            raise MinstatsError(Message(f"the kind is {settings.kind}", "`tile` is for scenes"))
        if cls.has_totals and settings.class_weight is not None:
            raise MinstatsError("a regression has no classes, so it takes no class_weight: pass sample_weight to fit")

    @staticmethod
    @abstractmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Any: ...

    @classmethod
    @abstractmethod
    def of(cls, data: Examples, settings: Settings) -> Self:
        """The task with these labels."""

    @abstractmethod
    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        """With all that is needed to turn the output of a net that trained on this data into an estimate."""

    def continued(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        """The same for a net that has been trained before, and whose outputs must keep their meaning."""
        return self

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def targets(self, data: Examples) -> Any:
        """The labels as the loss takes them."""

    def strata(self, data: Examples) -> Array:
        """Each set's stratum. A split holds out the same share of every stratum."""
        return data.category_codes()

    def draws(self, data: Examples, settings: Settings) -> Array:
        """How often a pass through the data draws each set."""
        return self.row_weights(data, settings)

    def row_weights(self, data: Examples, settings: Settings) -> Array:
        return data.weights

    @abstractmethod
    def loss(self, settings: Settings) -> Loss: ...

    def in_training(self, net: Module) -> Module:
        """The net as the loss sees it."""
        return net

    def check_output(self, x: Sets, y: Any) -> None:
        if getattr(y, "shape", None) != (len(x), self.outputs):
            raise MinstatsError(
                f'the net must return an array (sets, {self.outputs}): end it with combine="reduce" and Linear'
            )

    @abstractmethod
    def trial_targets(self, targets: Array) -> Array:
        """The targets as a table of numbers, for a trial's ridge regression."""

    @abstractmethod
    def trial_errors(self, predicted: Array, targets: Array, data: Examples) -> Array:
        """For a trial's predictions of that table, each one's error as a share of a blind guess's."""

    @abstractmethod
    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        """From the (rows, models, outputs) of the net and then its baselines: log-probabilities, or the numbers."""

    @abstractmethod
    def truth(self, data: Examples, settings: Settings) -> Array:
        """What `losses` needs to know of each row."""

    @abstractmethod
    def losses(self, estimates: Array, truth: Array) -> Array:
        """For each row of one model's estimates."""

    @abstractmethod
    def predictions(self, estimates: Array) -> Array:
        """What is kept of each row's estimates for scoring."""

    def answers(self, predictions: Array, data: Examples) -> Any:
        """What `predict` returns."""
        return predictions

    def sets_of(self, data: Examples, rows: Array) -> Array:
        """The set to which each of these rows belongs."""
        return rows

    @abstractmethod
    def guess(self, data: Examples, settings: Settings) -> Array:
        """For each set, the best estimate that can be made of these labels without a look at the points."""

    def beats_guessing(self, scores: dict[str, Any], guess: dict[str, Any]) -> bool:
        """Whether some score is above the guess's by more than luck: with its whole interval, if it has one."""
        names = [name for name in BY_GUESSING if scores.get(name) is not None]
        return any(min(scores["intervals"].get(name) or [scores[name]]) > guess[name] + ROUNDING for name in names)

    def can_score(self, data: Examples, settings: Settings) -> bool:
        return len(data) > 0

    @abstractmethod
    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> dict[str, Any]:
        """The scores, their `intervals`, and the mean `loss`."""

    @abstractmethod
    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        """Each set's label, prediction and loss, for a user to read."""

    @abstractmethod
    def explained_weights(self, estimates: Array, data: Examples, target: Any) -> Array:
        """For each row, the weights of the outputs in what is to be explained."""
