"""Blending the net with its baseline, and calibrating the result, on held-out sets."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from minstats.core.backend import Array
from minstats.core.losses import softmax
from minstats.estimators.tasks.task import Task

BASELINE_WEIGHTS = np.linspace(0, 1, 11)
LOG_TEMPERATURES = np.linspace(-1, 1, 11)
PRIOR_COUNT = 2  # Of each class. With few held-out sets it keeps the bias near 0.
PRIOR_DEVIATION = 0.3  # Of the log of the temperature. With few held-out sets it keeps the temperature near 1.


@dataclass(frozen=True)
class Blend:
    """A model's answer is ((1 - weight) net + weight baseline) / temperature + bias.

    The net and the baseline both give log-probabilities, or both give numbers.
    """

    weight: float = 0
    temperature: float = 1
    bias: Array = field(default=0, repr=False)

    def __call__(self, estimates: Array) -> Array:
        """Blend estimates of the shape (rows, models, outputs), where the net comes first and the baseline second."""
        mixed = estimates[:, 0]
        if self.weight:
            mixed = (1 - self.weight) * mixed + self.weight * estimates[:, 1]
        calibrated = mixed / self.temperature + self.bias
        return calibrated.astype(estimates.dtype, copy=False)


class BlendSearch:
    """It keeps each row's loss under every blend of a grid, so the blend for any of the rows follows quickly."""

    def __init__(self, task: Task, estimates: Array, truth: Array, weights: Array, *, has_baseline: bool) -> None:
        self.is_number = task.name == "regress"
        self.estimates = estimates
        self.truth = truth
        self.weights = weights

        baseline_weights = BASELINE_WEIGHTS if has_baseline else [0]
        log_temperatures = [0] if self.is_number else LOG_TEMPERATURES  # Only probabilities have a temperature.
        self.grid = np.array(list(product(baseline_weights, log_temperatures)))
        self.minus_log_prior = (self.grid[:, 1] / PRIOR_DEVIATION) ** 2 / 2
        blends = [Blend(weight, np.exp(log_temperature)) for weight, log_temperature in self.grid.tolist()]
        self.losses = np.array([task.losses(blend(estimates), truth) for blend in blends])

    def best(self, rows: Array) -> Blend:
        """Return the mean of the posterior over the blends, given these rows.

        Few rows give about half and half, and many give the blend with the least loss.
        """
        minus_log = np.nan_to_num(self._minus_log_likelihood(rows), nan=np.inf) + self.minus_log_prior
        posterior = np.exp(minus_log.min() - minus_log)
        weight, log_temperature = posterior @ self.grid / posterior.sum()
        blend = Blend(round(float(weight), 1), float(np.exp(log_temperature)))
        if self.is_number:
            return blend
        return replace(blend, bias=self._bias(blend, rows))

    def _minus_log_likelihood(self, rows: Array) -> Array:
        losses = self.losses[:, rows]
        weights = self.weights[rows]
        if not self.is_number:
            return losses @ weights
        # For Laplace errors of unknown scale, the likelihood is (sum of |errors|)^-n. One outlier cannot decide that.
        absolute_errors = losses**0.5  # A regressor's loss is its squared error.
        return weights.sum() * np.log(absolute_errors @ weights + 1e-300)

    def _bias(self, blend: Blend, rows: Array) -> Array:
        """Mixing and sharpening both lower a rare class's mean probability. The bias brings it back to its share."""
        weights = self.weights[rows]
        probabilities = np.nan_to_num(softmax(blend(self.estimates[rows])))
        classes = np.arange(probabilities.shape[1])
        true_counts = weights @ (self.truth[rows, None] == classes)
        expected_counts = weights @ probabilities
        return np.log((true_counts + PRIOR_COUNT) / (expected_counts + PRIOR_COUNT))
