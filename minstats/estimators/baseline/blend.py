"""Blending the net with its baseline, and calibrating the result, on held-out sets."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from minstats.core.backend import Array
from minstats.core.losses import softmax
from minstats.estimators.tasks.task import Task

WEIGHTS = np.linspace(0, 1, 11)
LOG_TEMPERATURES = np.linspace(-1, 1, 11)
PRIOR_COUNT = 2  # Of each class. With few held-out sets it keeps the bias near 0.
PRIOR_DEVIATION = 0.3  # Of the log of the temperature. With few held-out sets it keeps the temperature near 1.


@dataclass(frozen=True)
class Blend:
    """((1 - weight) net + weight baseline) / temperature + bias, of log-probabilities or of numbers."""

    weight: float = 0
    temperature: float = 1
    bias: Array = field(default=0, repr=False)

    def __call__(self, estimates: Array) -> Array:
        """From (rows, models, outputs), where the net comes first and the baseline second."""
        net = estimates[:, 0]
        mixed = (1 - self.weight) * net + self.weight * estimates[:, 1] if self.weight else net
        return (mixed / self.temperature + self.bias).astype(net.dtype, copy=False)


class BlendSearch:
    """Each row's loss under every blend of a grid, from which the blend for any of the rows follows quickly."""

    def __init__(self, task: Task, estimates: Array, truth: Array, weights: Array, leaning: float | None) -> None:
        """The prior for the weight w is proportional to e^(leaning w). Without a `leaning`, the net answers alone."""
        self.is_number, self.estimates, self.truth, self.weights = task.has_totals, estimates, truth, weights
        self.grid = np.array(
            list(product([0] if leaning is None else WEIGHTS, [0] if self.is_number else LOG_TEMPERATURES))
        )
        self.log_prior = (leaning or 0) * self.grid[:, 0] - (self.grid[:, 1] / PRIOR_DEVIATION) ** 2 / 2
        self.losses = np.array([task.losses(Blend(w, np.exp(t))(estimates), truth) for w, t in self.grid.tolist()])

    def best(self, rows: Array) -> Blend:
        """The mean of the posterior. Few rows give about half and half, and many give the blend with the least loss."""
        losses, weights = self.losses[:, rows], self.weights[rows]
        # For Laplace errors of unknown scale, the likelihood is (sum of |errors|)^-n. One outlier cannot decide that.
        minus_log = weights.sum() * np.log(losses**0.5 @ weights + 1e-300) if self.is_number else losses @ weights
        minus_log = np.nan_to_num(minus_log, nan=np.inf) - self.log_prior
        posterior = np.exp(minus_log.min() - minus_log)
        weight, log_temperature = posterior @ self.grid / posterior.sum()
        blend = Blend(round(float(weight), 1), float(np.exp(log_temperature)))
        if self.is_number:
            return blend
        # Mixing and sharpening both lower a rare class's mean probability. The bias brings it back to its share.
        p = np.nan_to_num(softmax(blend(self.estimates[rows])))
        found = weights @ (self.truth[rows, None] == np.arange(p.shape[1]))
        return replace(blend, bias=np.log((found + PRIOR_COUNT) / (weights @ p + PRIOR_COUNT)))
