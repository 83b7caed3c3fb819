"""What classifying sets and segmenting them have in common."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.core.losses import softmax
from minstats.data.messages import listing
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.labels import codes_of
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task


@dataclass
class ClassTask(Task):
    classes: Array
    smoothing: float = 0  # The share of each label that training spread over all the classes.
    repeats: Array = 1  # How often training drew each class, beyond what the user's weights ask for.
    sharpness: float = 4  # Of the bend in `estimates`.

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def continued(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        if (unknown := self.truth(data, settings) == -1).any():
            label = np.hstack(data.labels)[unknown.argmax()]
            raise MinstatsError(f"a warm start keeps the classes {listing(self.classes)}, and {label} is none of them")
        return self.for_training(choices, data, settings)

    def class_weights(self, codes: Array, settings: Settings) -> Array:
        """As in scikit-learn: "balanced" gives each class n / (classes * its count), and a dict gives others."""
        given = settings.class_weight
        if isinstance(given, str) and given == "balanced":
            return np.sum(codes >= 0) / self.outputs / np.bincount(codes[codes >= 0], minlength=self.outputs).clip(1)
        if given is not None and (not isinstance(given, dict) or given.keys() - set(self.classes.tolist())):
            raise MinstatsError(f'class_weight is "balanced", or a dict of some of the classes {listing(self.classes)}')
        weights = np.array([(given or {}).get(name, 1) for name in self.classes.tolist()], float)
        if not 0 <= weights.min() <= weights.max() < np.inf or not weights.any():
            raise MinstatsError("class weights are finite numbers from 0 up, and not all 0")
        return weights

    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        """Smoothing teaches the net q = (1 - s) p + s / K, and repeating a class r times multiplies its p by r.

        So p is proportional to (q - s / K) / r. A softplus keeps that above 0, and keeps the order of small values.
        """
        net = outputs[:, 0]
        if self.smoothing:
            excess = softmax(net) / (self.smoothing / self.outputs) - 1
            net = np.log(np.logaddexp(0, self.sharpness * excess))
        outputs[:, 0] = net - np.log(self.repeats)
        return outputs

    def losses(self, estimates: Array, truth: Array) -> Array:
        """-log of the probability of the true class. The class -1 is one that the model does not know."""
        p = softmax(estimates)[np.arange(len(truth)), truth]
        return -np.log(np.where(truth < 0, 0, p).clip(1e-12))

    def log_shares(self, totals: Array) -> Array:
        """From the totals of the classes in each row of a table, the logs of their shares."""
        totals = totals + 1e-12
        return np.log(totals / totals.sum(axis=-1, keepdims=True))

    def trial_targets(self, targets: Array) -> Array:
        """One-hot, and scaled so that all classes count alike."""
        counts = np.bincount(targets, minlength=self.outputs)
        return (targets[:, None] == np.arange(self.outputs)) * len(targets) / self.outputs / counts.clip(1)

    def trial_errors(self, predicted: Array, targets: Array, data: Examples) -> Array:
        """The Brier score |p - one_hot|^2. Unlike the loss, no single set can dominate its mean."""

        def brier(factor: float) -> Array:
            p = softmax(factor * predicted)
            return ((p * p).sum(axis=1) - 2 * p[np.arange(len(p)), targets] + 1) / (1 - 1 / self.outputs)

        counts = np.bincount(targets)
        return len(targets) / np.count_nonzero(counts) / counts[targets] * min(map(brier, (2, 5, 12, 30)), key=np.mean)

    def explained_weights(self, estimates: Array, data: Examples, target: Any) -> Array:
        """They give a class's score less the mean of the others': of the predicted class, or of `target`."""
        names = [str(name) for name in self.classes.tolist()]
        if target is not None and str(target) not in names:
            raise MinstatsError(f"the target {target!r} is none of the classes {listing(names)}")
        codes = estimates.argmax(axis=1) if target is None else np.full(len(estimates), names.index(str(target)))
        return np.where(codes[:, None] == np.arange(self.outputs), np.float32(1), np.float32(-1 / (self.outputs - 1)))

    def with_unseen(self, labels: Array) -> Array:
        """The model's classes and any others among these labels, which count as errors."""
        unseen = labels[codes_of(labels, self.classes) < 0]
        return np.union1d(self.classes, unseen).astype(np.result_type(self.classes, labels))
