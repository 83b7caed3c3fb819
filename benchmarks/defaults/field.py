"""A data set with its splits and its score, and scoring minstats or scikit-learn on it."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, jaccard_score, mean_absolute_error, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from minstats.core.backend import Array

Split = tuple[Array, Array]  # The numbers of the sets to train on, and of those to score.
METRICS: dict[str, Callable[[Array, Array], float]] = {
    "accuracy": accuracy_score,
    "AUC": roc_auc_score,
    "R²": r2_score,
    "error": mean_absolute_error,
    "mIoU": lambda truth, predicted: jaccard_score(truth, predicted, average="macro"),
}


@dataclass
class Field:
    estimator: Any
    channels: list[str] | None
    clouds: list[Any]  # Arrays or data frames.
    labels: list[Any]  # A set's label, or its points' labels.
    tests: list[Split]
    validations: list[Split]  # They use no set that the first test split scores.
    metric: str
    peer: Any = None  # A scikit-learn estimator, on these rows of features for each set:
    features: Callable[[], list[Array]] = list

    def minstats_scores(self, splits: list[Split], **settings: Any) -> dict[str, float]:
        """Return the scores of the model, of its net alone and of its baseline alone."""
        answers: dict[str, list[Array]] = {"model": [], "net": [], "baseline": []}
        for train, test in splits:
            model = self.estimator(**settings)
            model.fit(pick(self.clouds, train), pick(self.labels, train), channels=self.channels)
            parts = {"model": model, "net": with_baseline_weight(model, 0), "baseline": with_baseline_weight(model, 1)}
            for name, part in parts.items():
                answers[name].extend(self._answers(part, pick(self.clouds, test), warn=False))
        return {name: self._pooled_score(splits, own) for name, own in answers.items()}

    def peer_score(self, splits: list[Split]) -> float:
        rows = self.features()
        answers: list[Array] = []
        for train, test in splits:
            self.peer.fit(np.vstack(pick(rows, train)), np.hstack(pick(self.labels, train)))
            answers.extend(self._answers(self.peer, np.vstack(pick(rows, test))))
        return self._pooled_score(splits, answers)

    def _answers(self, model: Any, inputs: Any, **options: Any) -> Any:
        if self.metric == "AUC":
            return model.predict_proba(inputs, **options)[:, 1]
        return model.predict(inputs, **options)

    def _pooled_score(self, splits: list[Split], answers: list[Array]) -> float:
        truth = [self.labels[i] for _, test in splits for i in test]
        return float(METRICS[self.metric](np.hstack(truth), np.hstack(answers)))


def pick(items: Sequence[Any], places: Array) -> list[Any]:
    return [items[i] for i in places]


def with_baseline_weight(model: Any, weight: float) -> Any:
    """Return the same model with another blend: 0 is its net alone, and 1 its baseline alone."""
    part = copy.copy(model)
    part.blend_ = type(model.blend_)(weight)
    return part


def split_by(is_test: Array) -> list[Split]:
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]


def shuffled_folds(classes: Sequence[Any], count: int) -> list[Split]:
    return list(StratifiedKFold(count, shuffle=True, random_state=0).split(classes, classes))


def folds_within(tests: list[Split], count: int, classes: Sequence[Any] | None = None) -> list[Split]:
    """Cut the first split's training sets into folds.

    Each class is cut in the order of the file, since neighbouring sets may be frames of one recording.
    """
    sets = tests[0][0]
    if classes is None:
        folds = KFold(count, shuffle=True, random_state=0).split(sets)
    else:
        folds = StratifiedKFold(count).split(sets, pick(classes, sets))
    return [(sets[train], sets[held_out]) for train, held_out in folds]
