"""Ridge regression on a wide layer of random units. It fits in a moment, and keeps none of its training rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.estimators.baseline.ridge import BLOCK_ROWS, held_out_predictions, linear_in_blocks, ridge

INPUTS_OF_A_UNIT = 3  # A unit that saw all the features would drown the few that matter.
FREQUENCY = 0.5  # The deviation of a weight. A unit then goes through about one wave over the range of the data.
WILD_SHARE = 0.05  # This share of the rows, at each end of a feature, may be wild, and has no say in its scale.
FEATURE_LIMIT = 4  # A standardised feature is clipped to this, so a wild row is like a merely extreme one.
NOISE_DEVIATION = 0.02  # The channels are near 1. A feature that varies less is mostly noise, and is not blown up.
WEIGHT_OF_EVIDENCE = 30  # A feature is picked so much more often for each unit of evidence. See `relevance`.
PENALTIES = (0.003, 0.03, 0.3, 3, 30)  # Those that cross-validation chooses among.
LEAST_UNEXPLAINED = 1e-3  # A feature that explains all of a target would otherwise have infinite evidence.


@dataclass
class RandomRidge:
    """The model is f(x) = sum_u a_u cos(sum_k w_uk z[inputs_uk] + b_u) + a_0, where z is x standardised.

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
        return linear_in_blocks(self.units, x, self.coefficients)

    def gradient(self, x: Array, output_weights: Array) -> Array:
        """Return the gradient of f(x) . output_weights in each row x. Below, d_v is its gradient in v."""
        d_units = output_weights @ self.coefficients[:-1].T
        d_angles = -d_units * np.sin(self._angles(x))  # The slope of cos is -sin.
        d_z = d_angles @ self._matrix()
        is_unclipped = abs(standardized(x, self.scaling)) < FEATURE_LIMIT
        _, scale = self.scaling
        return d_z * is_unclipped / scale

    def held_out(self, x: Array, y: Array, row_weights: Array, folds: Array) -> Array:
        """Return each row as it is predicted from the other folds, as (penalties, rows, outputs)."""
        h = self.units(x)
        return held_out_predictions(h, y, row_weights, self._penalties(h), folds)

    def fitted(self, x: Array, y: Array, row_weights: Array, folds: Array) -> tuple["RandomRidge", Array]:
        """Return the model with the penalty that does best on held-out folds, and its predictions there."""
        h = self.units(x)
        penalties = self._penalties(h)
        predictions = held_out_predictions(h, y, row_weights, penalties, folds)
        squared_errors = ((predictions - y) ** 2).sum(axis=2)
        best = (squared_errors @ row_weights).argmin()
        (coefficients,) = ridge(h, y, row_weights, [penalties[best]])
        return replace(self, coefficients=coefficients.astype(np.float32)), predictions[best]

    def _angles(self, x: Array) -> Array:
        """Return what is inside the cosine of every unit, for each row."""
        angles = self._matrix() @ standardized(x, self.scaling).T
        angles += self.biases[:, None]
        return angles.T

    def _penalties(self, h: Array) -> list[float]:
        """Return PENALTIES in units of a row's squared length, so that they mean the same for any number of units."""
        squared_length = max(float(h[:BLOCK_ROWS].var(axis=0).sum()), 1)
        return [penalty * squared_length for penalty in PENALTIES]

    def _matrix(self) -> Any:
        """Return the weights as a sparse matrix (units, features)."""
        from scipy.sparse import csr_array

        units, each = self.inputs.shape
        starts = np.arange(units + 1, dtype=np.int32) * each
        features = self.scaling.shape[1]
        return csr_array((self.weights.ravel(), self.inputs.ravel(), starts), (units, features))


def robust_scaling(x: Array) -> Array:
    """Return each feature's mean and deviation, measured after its outermost values are clipped."""
    ordered = np.sort(x, axis=0)
    outer = int(WILD_SHARE * len(x))
    clipped = x.clip(ordered[outer], ordered[-1 - outer])
    return np.array([clipped.mean(axis=0), np.hypot(clipped.std(axis=0), NOISE_DEVIATION)], np.float32)


def standardized(x: Array, scaling: Array) -> Array:
    """Return the standard scores of the features, clipped."""
    location, scale = scaling
    return ((x - location) / scale).clip(-FEATURE_LIMIT, FEATURE_LIMIT)


def relevance(z: Array, y: Array, observations: int) -> Array:
    """Return a weight for each feature: 1, and more as far as it explains more of a target than chance would.

    With a correlation r, the evidence is -log(1 - r^2). Among m idle features, the highest is about 2 log(m) / n.
    """
    covariances = z.T @ (y - y.mean(axis=0)) / len(z)
    correlations = covariances / (np.outer(z.std(axis=0), y.std(axis=0)) + 1e-12)
    by_chance = 2 * math.log(correlations.size) / observations
    unexplained = (1 - (correlations**2).max(axis=1)).clip(LEAST_UNEXPLAINED)
    evidence = -np.log(unexplained)
    return 1 + WEIGHT_OF_EVIDENCE * (evidence - by_chance).clip(0)
