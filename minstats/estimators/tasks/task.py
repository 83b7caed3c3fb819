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
from minstats.estimators.scoring.metrics import Scores
from minstats.estimators.settings import Nets, Settings

SET_NETS: Nets = {
    "small": partial(nets.small_classifier, roots=True),
    "resnet18": nets.resnet18,
    "pointnet": nets.pointnet,
    "deepsets": nets.deepsets,
}
# A model is compared with the guess in these scores. IoU is left out, since random answers can beat the guess in it.
COMPARED_WITH_GUESS = ("accuracy", "roc_auc", "r2")
SCORE_ROUNDING = 1e-6  # Scores that differ by less are the same but for rounding.
Loss = Callable[[Any, Array], Array]  # Of the net's output and the targets.


class Task(ABC):
    """What is to be predicted. An instance's fields are what training learned about the labels."""

    name: ClassVar[str]
    headline: ClassVar[str]  # The metric that `score` returns.
    nets: ClassVar[Nets]  # Those that go by name.
    per_point: ClassVar[bool] = False
    has_totals: ClassVar[bool] = False  # Whether a label can be a sum over the points.

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        """Refuse a setting that is bad in itself, or that means nothing for this task."""
        settings.check(cls.nets)
        is_regression = cls.name == "regress"
        has_tile = settings.tile not in ("auto", "none")
        if "total" in settings.count and not cls.has_totals:
            raise MinstatsError(f"count={settings.count} is for regression: to {cls.name}, choose input or none")
        if not cls.per_point:
            this_task = f"the task is to {cls.name}"
            if has_tile or settings.kind == "scenes":
                raise MinstatsError(Message(this_task, "`tile` is for the scenes of a segmenter"))
            if settings.portable()["ignore_label"] not in (-1, None):
                raise MinstatsError(Message(this_task, "`ignore_label` is for the points of a segmenter"))
        if is_regression and settings.smoothing:
            raise MinstatsError("a regression has no classes, so it takes no smoothing")
        if has_tile and settings.kind not in ("auto", "scenes"):
            raise MinstatsError(Message(f"the kind is {settings.kind}", "`tile` is for scenes"))
        if is_regression and settings.class_weight is not None:
            raise MinstatsError("a regression has no classes, so it takes no class_weight: pass sample_weight to fit")

    # Learning about the labels.

    @staticmethod
    @abstractmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array | list[Array]:
        """Return the user's labels as arrays, or refuse them with the name of the set that is at fault."""

    @classmethod
    @abstractmethod
    def of(cls, data: Examples, settings: Settings) -> Self:
        """Return the task that these labels pose."""

    @abstractmethod
    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        """Return the task with all that it needs to turn the output of a net trained on this data into estimates."""

    def continued(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        """Return the task for training a net further on this data. The net's outputs must keep their meaning."""
        return self

    # Training.

    @property
    @abstractmethod
    def outputs(self) -> int:
        """The number of the net's outputs for each row."""

    @abstractmethod
    def targets(self, data: Examples) -> Any:
        """Return the labels as the loss takes them: an array, or for a segmenter a list with one for each set."""

    def strata(self, data: Examples) -> Array:
        """Return each set's stratum. A split holds out the same share of every stratum."""
        return data.category_codes()

    def draws(self, data: Examples, settings: Settings) -> Array:
        """Return how often a pass through the data draws each set."""
        return data.weights

    def row_weights(self, data: Examples, settings: Settings) -> Array:
        """Return how much each row counts, by the weights of its set and of its class."""
        return data.weights

    @abstractmethod
    def loss(self, settings: Settings) -> Loss:
        """Return the function that training minimises."""

    def in_training(self, net: Module) -> Module:
        """Return the net as the loss sees it."""
        return net

    def check_output(self, x: Sets, y: object) -> None:
        """Refuse a net whose output `y` for the sets `x` has the wrong form."""
        if getattr(y, "shape", None) != (len(x), self.outputs):
            raise MinstatsError(
                f'the net must return an array (sets, {self.outputs}): end it with combine="reduce" and Linear'
            )

    # Trials.

    @abstractmethod
    def trial_targets(self, targets: Array) -> Array:
        """Return the targets as a table of numbers, for a trial's ridge regression."""

    @abstractmethod
    def trial_errors(self, predicted: Array, targets: Array, data: Examples) -> Array:
        """Return the error of each row that a trial predicted of that table, as a share of a blind guess's."""

    # Predicting. An estimate is a row's log-probabilities up to a constant, or its numbers in the user's units.

    @abstractmethod
    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        """Turn outputs into estimates. Both are shaped (rows, models, outputs), with the net before its baselines."""

    @abstractmethod
    def predictions(self, estimates: Array) -> Array:
        """Return what is kept of each row's estimates for scoring."""

    def answers(self, predictions: Array, data: Examples) -> Any:
        """Turn predictions into what `predict` returns."""
        return predictions

    def sets_of(self, data: Examples, rows: Array) -> Array:
        """Return the set to which each of these rows belongs."""
        return rows

    @abstractmethod
    def explained_weights(self, estimates: Array, data: Examples, target: Any) -> Array:
        """Return, for each row, the weights of the outputs in the number that is to be explained."""

    # Scoring.

    def can_score(self, data: Examples, settings: Settings) -> bool:
        """Return whether the data has any labelled row."""
        return len(data) > 0

    @abstractmethod
    def truth(self, data: Examples, settings: Settings) -> Array:
        """Return what `losses` needs to know of each row."""

    @abstractmethod
    def losses(self, estimates: Array, truth: Array) -> Array:
        """Return the loss of each row of one model's estimates."""

    @abstractmethod
    def guess(self, data: Examples, settings: Settings) -> Array:
        """Return, for each set, the best estimate that can be made of these labels without a look at the points."""

    def beats_guessing(self, scores: Scores, guess: Scores) -> bool:
        """Return whether some score is above the guess's by more than luck: with its whole interval, if it has one."""
        for name in COMPARED_WITH_GUESS:
            score = scores.get(name)
            if score is None:
                continue
            interval = scores["intervals"].get(name)
            lowest = min(interval) if interval else score
            if lowest > guess[name] + SCORE_ROUNDING:
                return True
        return False

    @abstractmethod
    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> Scores:
        """Return the scores, their `intervals`, and the mean `loss`."""

    @abstractmethod
    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        """Return each set's label, prediction and loss, for a user to read."""
