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
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.classes import ClassTask
from minstats.estimators.tasks.task import SET_NETS, Loss

RAREST = 8  # A rare class is repeated until it is seen at least 1/8 as often as the commonest.


@dataclass
class Classification(ClassTask):
    name, headline, nets = "classify", "accuracy", SET_NETS

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        return as_labels(labels, "the sets")

    @classmethod
    def of(cls, data: Examples, settings: Settings) -> Self:
        return cls(checked_classes(np.unique(data.labels)))

    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        totals = np.bincount(self.targets(data), self.row_weights(data, settings), self.outputs)
        repeats = np.ceil(totals.max() / RAREST / np.where(totals > 0, totals, totals.max())).clip(max=len(data))
        return replace(self, smoothing=0.1 if settings.smoothing is None else settings.smoothing, repeats=repeats)

    def targets(self, data: Examples) -> Array:
        return codes_of(data.labels, self.classes)

    def strata(self, data: Examples) -> Array:
        return self.targets(data)

    def row_weights(self, data: Examples, settings: Settings) -> Array:
        weights = data.weights * self.class_weights(self.targets(data), settings)[self.targets(data)]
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
        """Each class's share of the sets, so the answer is always the commonest class."""
        codes = self.targets(data)
        totals = np.bincount(codes[codes >= 0], data.weights[codes >= 0], self.outputs)
        return np.tile(self.log_shares(totals), (len(data), 1))

    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> dict[str, Any]:
        classes = self.with_unseen(data.labels)
        p = np.zeros((len(data), len(classes)))
        p[:, codes_of(self.classes, classes)] = predictions
        scores = metrics.classification(codes_of(data.labels, classes), p, classes.tolist(), data.groups, data.weights)
        return scores | dict.fromkeys(("loss", "log_loss"), float(np.average(losses, weights=data.weights)))

    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        classes = self.classes.tolist()
        return [
            {
                "label": label,
                "prediction": classes[p.argmax()],
                "probabilities": dict(zip(classes, p.tolist(), strict=True)),
                "loss": loss,
            }
            for label, p, loss in zip(data.labels.tolist(), predictions, losses.tolist(), strict=True)
        ]
