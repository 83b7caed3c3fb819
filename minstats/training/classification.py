"""A label for each set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.core.losses import cross_entropy, softmax
from minstats.training import metrics
from minstats.training.inference import Inference
from minstats.training.inputs import as_labels, checked_classes, codes_of, one_each
from minstats.training.posed import PosedSplit
from minstats.training.settings import Settings
from minstats.training.task import SET_NETS, LossFunction, Outcome, Task, margins, with_unseen


@dataclass
class Classification(Task):
    name, headline, nets = "classify", "accuracy", SET_NETS
    classes: Array

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        one_each(labels, len(clouds), "labels")
        return as_labels(labels, "the sets")

    @classmethod
    def of(cls, data: PosedSplit, settings: Settings) -> Self:
        return cls(checked_classes(np.unique(data.labels)))

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def targets(self, data: PosedSplit) -> Array:
        return codes_of(data.labels, self.classes)

    def strata(self, data: PosedSplit) -> Array:
        return self.targets(data)

    def loss(self, settings: Settings, has_unlabelled: bool) -> LossFunction:
        return lambda x, output, y: cross_entropy(output, y, 0.1 if settings.smoothing is None else settings.smoothing)

    def predict(self, inference: Inference, data: PosedSplit) -> Array:
        return self.classes[inference.per_set(data).argmax(axis=1)]

    def outcomes(self, inference: Inference, data: PosedSplit) -> list[Outcome]:
        p = softmax(inference.per_set(data))
        return list(zip(p, metrics.negative_log_likelihood(p, self.targets(data)).tolist(), strict=True))

    def metrics(self, outcomes: list[Outcome], data: PosedSplit, settings: Settings) -> dict[str, Any]:
        classes, (own, losses) = with_unseen(self.classes, data.labels), zip(*outcomes, strict=True)
        p = np.zeros((len(data), len(classes)))
        p[:, codes_of(self.classes, classes)] = own
        scores = metrics.classification(codes_of(data.labels, classes), p, classes.tolist(), data.groups)
        return scores | {"loss": float(np.mean(losses))}

    def describe(self, prediction: Array, label: Any, settings: Settings) -> dict[str, Any]:
        probabilities = dict(zip(self.classes.tolist(), prediction.tolist(), strict=True))
        best = self.classes.tolist()[prediction.argmax()]
        return {"label": np.asarray(label).tolist(), "prediction": best, "probabilities": probabilities}

    def question(self, inference: Inference, data: PosedSplit, target: Any) -> list[Array]:
        return list(margins(self.classes, inference.per_set(data).argmax(axis=1), target))
