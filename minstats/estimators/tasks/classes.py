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

UNKNOWN_CLASS = -1  # The code that `codes_of` gives a label that is none of the model's classes.
LEAST_PROBABILITY = 1e-12  # It keeps a logarithm finite.
# Ridge regression gives no probabilities. Its outputs become logits when multiplied by the best of these factors.
BRIER_FACTORS = (2, 5, 12, 30)


@dataclass
class ClassTask(Task):
    """A task whose labels are classes. A class's code is its place in `classes`."""

    classes: Array
    smoothing: float = 0  # The share of each label that training spread over all the classes.
    repeats: Array = 1  # How often training drew each class, beyond what the user's weights ask for.
    sharpness: float = 4  # Of the softplus in `estimates`.

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def continued(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        is_unknown = self.truth(data, settings) == UNKNOWN_CLASS
        if is_unknown.any():
            label = np.hstack(data.labels)[is_unknown.argmax()]
            raise MinstatsError(f"a warm start keeps the classes {listing(self.classes)}, and {label} is none of them")
        return self.for_training(choices, data, settings)

    def class_counts(self, codes: Array) -> Array:
        """Return how many of the codes are of each class. Negative codes are of none."""
        return np.bincount(codes[codes >= 0], minlength=self.outputs)

    def one_hot(self, codes: Array) -> Array:
        """Return a row for each code, which is true in the column of its class."""
        return codes[:, None] == np.arange(self.outputs)

    def class_weights(self, codes: Array, settings: Settings) -> Array:
        """Return each class's weight. As in scikit-learn, "balanced" is n / (classes * the class's count)."""
        given = settings.class_weight
        if given is None:
            return np.ones(self.outputs)
        if isinstance(given, str) and given == "balanced":
            counts = self.class_counts(codes)
            return counts.sum() / self.outputs / counts.clip(1)

        names = self.classes.tolist()
        if not isinstance(given, dict) or given.keys() - names:
            raise MinstatsError(f'class_weight is "balanced", or a dict of some of the classes {listing(self.classes)}')
        weights = np.array([given.get(name, 1) for name in names], float)
        if not (weights.min() >= 0 and 0 < weights.max() < np.inf):
            raise MinstatsError("class weights are finite numbers from 0 up, and not all 0")
        return weights

    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        """Undo what smoothing and repeating did to the net's probabilities.

        Smoothing teaches the net q = (1 - s) p + s / K, and repeating a class r times multiplies its p by r.
        So p is proportional to (q - s / K) / r. A softplus keeps that above 0, and keeps the order of small values.
        """
        logits = outputs[:, 0]
        if self.smoothing:
            excess = softmax(logits) / (self.smoothing / self.outputs) - 1
            logits = np.log(np.logaddexp(0, self.sharpness * excess))
        outputs[:, 0] = logits - np.log(self.repeats)
        return outputs

    def losses(self, estimates: Array, truth: Array) -> Array:
        """Return -log of the probability of the true class. A class that the model does not know has none."""
        p = softmax(estimates)[np.arange(len(truth)), truth]
        p = np.where(truth == UNKNOWN_CLASS, 0, p)
        return -np.log(p.clip(LEAST_PROBABILITY))

    def trial_targets(self, targets: Array) -> Array:
        """Return one-hot rows, scaled so that all classes count alike."""
        balanced = len(targets) / self.outputs / self.class_counts(targets).clip(1)
        return np.where(self.one_hot(targets), balanced, 0)

    def trial_errors(self, predicted: Array, targets: Array, data: Examples) -> Array:
        """Return the Brier score |p - one_hot|^2. Unlike the loss, no single set can dominate its mean."""
        brier_of_guess = 1 - 1 / self.outputs

        def brier(factor: float) -> Array:
            p = softmax(factor * predicted)
            of_true_class = p[np.arange(len(p)), targets]
            return ((p * p).sum(axis=1) - 2 * of_true_class + 1) / brier_of_guess

        counts = np.bincount(targets)
        balancing_weights = len(targets) / np.count_nonzero(counts) / counts[targets]
        return balancing_weights * min(map(brier, BRIER_FACTORS), key=np.mean)

    def explained_weights(self, estimates: Array, data: Examples, target: Any) -> Array:
        """Return weights that give one class's score minus the mean of the other scores.

        That class is `target` or, without one, the predicted class.
        """
        names = list(map(str, self.classes.tolist()))
        if target is None:
            codes = estimates.argmax(axis=1)
        elif str(target) in names:
            codes = np.full(len(estimates), names.index(str(target)))
        else:
            raise MinstatsError(f"the target {target!r} is none of the classes {listing(names)}")
        weight_of_others = np.float32(-1 / (self.outputs - 1))
        return np.where(self.one_hot(codes), np.float32(1), weight_of_others)

    def with_unseen(self, labels: Array) -> Array:
        """Return the model's classes and any others among these labels, which count as errors."""
        unseen = labels[codes_of(labels, self.classes) == UNKNOWN_CLASS]
        return np.union1d(self.classes, unseen).astype(np.result_type(self.classes, labels))


def log_shares(totals: Array) -> Array:
    """Turn the totals of the classes, in each row of a table, into the logs of their shares."""
    totals = totals + LEAST_PROBABILITY
    return np.log(totals / totals.sum(axis=-1, keepdims=True))
