"""Ridge regression on a wide layer of random units. It fits in a moment, and keeps none of its training rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.estimators.baseline.ridge import held_out_predictions, ridge
from minstats.fast.threads import for_each

INPUTS_OF_A_UNIT = 3  # A unit that saw all the features would drown the few that matter.
FREQUENCY = 0.5  # The deviation of a weight. A unit then goes through about one wave over the range of the data.
TRIMMED = 0.05  # This share of the rows, at each end of a feature, has no say in its scale. They may be wild.
LIMIT = 4  # A standardised feature is clipped to this, so that a wild row is like a merely extreme one.
FAINT = 0.02  # The channels are near 1. A feature that varies less than this is mostly noise, and is not blown up.
RELEVANCE = 30  # How much more often a feature is picked for each unit of its evidence, as `relevance` measures that.
PENALTIES = (0.003, 0.03, 0.3, 3, 30)
BLOCK = 1024  # The units of so many rows fit the processor's cache.


@dataclass
class RandomRidge:
    """f(x) = sum_u a_u cos(sum_k w_uk z[inputs_uk] + b_u) + a_0, where z is x standardised.

    The units are random Fourier features (Rahimi and Recht, 2007), and only the a are fitted.
    The random numbers are stored too, since NumPy may change what a seed draws.
    """

    scaling: Array  # (location, scale) of each feature.
    inputs: Array  # (units, inputs of a unit): the features that each unit sees.
    weights: Array  # w, in the same shape.
    biases: Array  # b.
    coefficients: Array = None  # (units + 1, outputs). The last row is a_0.

    @staticmethod
    def untrained(x: Array, y: Array, units: int, observations: int, priors: Array = 1) -> "RandomRidge":
        """Draw the units for these rows of features. They favour the features that go with the targets y.

        Of the rows, so many `observations` are independent. `priors` make some features likelier to be picked.
        """
        rng = np.random.default_rng(0)
        scaling = robust_scaling(x)
        chances = priors * relevance(standardized(x, scaling), y, observations)
        inputs = rng.choice(len(chances), (units, INPUTS_OF_A_UNIT), p=chances / chances.sum())
        weights = rng.normal(0, FREQUENCY, inputs.shape)
        biases = rng.uniform(0, 2 * np.pi, units)
        return RandomRidge(scaling, inputs.astype(np.int32), weights.astype(np.float32), biases.astype(np.float32))

    def units(self, x: Array) -> Array:
        """Return the value of every unit for each row."""
        angles = self._angles(x)
        return np.cos(angles, out=angles)

    def __call__(self, x: Array) -> Array:
        blocks = np.array_split(x, math.ceil(len(x) / BLOCK))
        products = for_each(blocks, lambda rows: self.units(rows) @ self.coefficients[:-1])
        return np.vstack(products) + self.coefficients[-1]

    def gradient(self, x: Array, weights: Array) -> Array:
        """Return the gradient of f(x) . weights in each row x. The slope of cos is -sin."""
        at_angles = -(weights @ self.coefficients[:-1].T) * np.sin(self._angles(x))
        at_z = at_angles @ self._matrix()
        is_unclipped = abs(standardized(x, self.scaling)) < LIMIT
        return at_z * is_unclipped / self.scaling[1]

    def held_out(self, x: Array, y: Array, weights: Array, folds: Array) -> Array:
        """Return each row as it is predicted from the other folds, as (penalties, rows, outputs)."""
        if not np.ptp(folds):
            return np.zeros((1, *y.shape))
        h = self.units(x)
        penalties = self._penalties(h)
        return held_out_predictions(h, folds, lambda rows: ridge(h[rows], y[rows], weights[rows], penalties))

    def fitted(self, x: Array, y: Array, weights: Array, folds: Array) -> tuple["RandomRidge", Array]:
        """Return the model with the penalty that does best on held-out folds, and its predictions there."""
        predictions = self.held_out(x, y, weights, folds)
        squared_errors = ((predictions - y) ** 2).sum(axis=2)
        best = (squared_errors @ weights).argmin()
        h = self.units(x)
        (coefficients,) = ridge(h, y, weights, [self._penalties(h)[best]])
        return replace(self, coefficients=coefficients.astype(np.float32)), predictions[best]

    def _angles(self, x: Array) -> Array:
        angles = self._matrix() @ standardized(x, self.scaling).T
        angles += self.biases[:, None]
        return angles.T

    def _penalties(self, h: Array) -> list[float]:
        """They are in units of a row's squared length, so they mean the same for any number of units."""
        squared_length = max(float(h[:BLOCK].var(axis=0).sum()), 1)
        return [penalty * squared_length for penalty in PENALTIES]

    def _matrix(self) -> Any:
        """The weights as a sparse matrix (units, features)."""
        from scipy.sparse import csr_array

        units, each = self.inputs.shape
        starts = np.arange(units + 1, dtype=np.int32) * each
        return csr_array((self.weights.ravel(), self.inputs.ravel(), starts), (units, self.scaling.shape[1]))


def robust_scaling(x: Array) -> Array:
    """Return each feature's mean and deviation, measured after its outermost values are clipped."""
    ordered = np.sort(x, axis=0)
    outer = int(TRIMMED * len(x))
    clipped = x.clip(ordered[outer], ordered[-1 - outer])
    return np.array([clipped.mean(axis=0), np.hypot(clipped.std(axis=0), FAINT)], np.float32)


def standardized(x: Array, scaling: Array) -> Array:
    location, scale = scaling
    return ((x - location) / scale).clip(-LIMIT, LIMIT)


def relevance(z: Array, y: Array, observations: int) -> Array:
    """Return a weight for each feature: 1, and more as far as it explains more of a target than chance would.

    With a correlation r, the evidence is -log(1 - r^2). Among m idle features, the highest is about 2 log(m) / n.
    """
    covariances = z.T @ (y - y.mean(axis=0)) / len(z)
    correlations = covariances / (np.outer(z.std(axis=0), y.std(axis=0)) + 1e-12)
    by_chance = 2 * math.log(correlations.size) / observations
    unexplained = (1 - (correlations**2).max(axis=1)).clip(1e-3)
    evidence = -np.log(unexplained)
    return 1 + RELEVANCE * (evidence - by_chance).clip(0)
