"""A label for each set."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.core.losses import cross_entropy, softmax
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.labels import as_labels, checked_classes, codes_of
from minstats.estimators.scoring import metrics
from minstats.estimators.scoring.metrics import Scores
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.classes import UNKNOWN_CLASS, ClassTask, log_shares
from minstats.estimators.tasks.task import SET_NETS, Loss

LARGEST_CLASS_RATIO = 8  # A rare class is repeated until it is seen at least 1/8 as often as the commonest.
USUAL_SMOOTHING = 0.1  # It keeps the net from growing ever surer of its training sets.


@dataclass
class Classification(ClassTask):
    """The task of naming each set's class."""

    name = "classify"
    headline = "accuracy"
    nets = SET_NETS

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        return as_labels(labels, "the sets")

    @classmethod
    def of(cls, data: Examples, settings: Settings) -> Self:
        return cls(checked_classes(np.unique(data.labels)))

    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        totals = np.bincount(self.targets(data), self.row_weights(data, settings), self.outputs)
        commonest = totals.max()
        totals[totals == 0] = commonest  # A class that is absent needs no repeats.
        repeats = np.ceil(commonest / LARGEST_CLASS_RATIO / totals).clip(max=len(data))
        smoothing = USUAL_SMOOTHING if settings.smoothing is None else settings.smoothing
        return replace(self, smoothing=smoothing, repeats=repeats)

    def targets(self, data: Examples) -> Array:
        return codes_of(data.labels, self.classes)

    def strata(self, data: Examples) -> Array:
        return self.targets(data)

    def row_weights(self, data: Examples, settings: Settings) -> Array:
        codes = self.targets(data)
        weights = data.weights * self.class_weights(codes, settings)[codes]
        return weights / (weights.mean() or 1)

    def draws(self, data: Examples, settings: Settings) -> Array:
        return self.row_weights(data, settings) * self.repeats[self.targets(data)]

    def loss(self, settings: Settings) -> Loss:
        return partial(cross_entropy, smoothing=self.smoothing)

    def truth(self, data: Examples, settings: Settings) -> Array:
        return self.targets(data)

    def predictions(self, estimates: Array) -> Array:
        return softmax(estimates)

    def answers(self, predictions: Array, data: Examples) -> Array:
        return self.classes[predictions.argmax(axis=1)]

    def guess(self, data: Examples, settings: Settings) -> Array:
        """Guess each class's share of the sets, so the answer is always the commonest class."""
        codes = self.targets(data)
        is_known = codes != UNKNOWN_CLASS
        totals = np.bincount(codes[is_known], data.weights[is_known], self.outputs)
        return np.tile(log_shares(totals), (len(data), 1))

    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> Scores:
        classes = self.with_unseen(data.labels)
        p = np.zeros((len(data), len(classes)))
        p[:, codes_of(self.classes, classes)] = predictions
        scores = metrics.classification(codes_of(data.labels, classes), p, classes.tolist(), data.groups, data.weights)
        loss = float(np.average(losses, weights=data.weights))
        return {**scores, "loss": loss, "log_loss": loss}

    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        classes = self.classes.tolist()
        rows = []
        for label, p, loss in zip(data.labels.tolist(), predictions, losses.tolist(), strict=True):
            probabilities = dict(zip(classes, p.tolist(), strict=True))
            prediction = classes[p.argmax()]
            rows.append({"label": label, "prediction": prediction, "probabilities": probabilities, "loss": loss})
        return rows
