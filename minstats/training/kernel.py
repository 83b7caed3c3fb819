"""Kernel ridge regression on each channel's mean, min and max. With fewer sets than such numbers, it beats a net."""

from dataclasses import dataclass

import numpy as np

from minstats.core.activations import exp
from minstats.core.backend import Array
from minstats.core.sets import Sets
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import covering_samples

PENALTY = 0.03
WEIGHT = 0.75  # Its share of the model's output; the net has the rest.


@dataclass
class KernelMachine:
    scaling: Array  # (location, scale) of each of the `summaries`.
    references: Array  # Those of the training sets, scaled.
    coefficients: Array  # (references + 1, outputs). The last row is the intercept.

    @staticmethod
    def fit(x: Array, y: Array) -> "KernelMachine":
        """Solve (K + penalty I) a + b = y with sum(a) = 0, which leaves the intercept b unpenalised."""
        scaling, ones = np.array([x.mean(axis=0), x.std(axis=0) + 1e-3]), np.ones((len(x), 1))
        x = (x - scaling[0]) / scaling[1]
        system = np.block([[gaussian_kernel(x, x) + PENALTY * np.eye(len(x)), ones], [ones.T, np.zeros((1, 1))]])
        return KernelMachine(scaling, x, np.linalg.solve(system, np.vstack([y, np.zeros(y.shape[1])])))

    def to(self, x: Sets) -> "KernelMachine":
        """On the device of x, and in its precision."""
        return KernelMachine(*(x.layout.xp.asarray(array.astype(x.dtype)) for array in vars(self).values()))

    def __call__(self, x: Array) -> Array:
        similarities = gaussian_kernel((x - self.scaling[0]) / self.scaling[1], self.references)
        return similarities @ self.coefficients[:-1] + self.coefficients[-1]


def gaussian_kernel(a: Array, b: Array) -> Array:
    """exp(-mean((a - b)^2)) for each row of a and each of b."""
    return exp((2 * a @ b.T - (a * a).sum(axis=1)[:, None] - (b * b).sum(axis=1)) / a.shape[1])


def summaries(preprocessor: Preprocessor, data: PosedSplit) -> Array:
    """A row for each set. Like the net, it averages a large set over samples of the training size."""
    rows = []
    for cloud, pose in zip(data.clouds, data.poses, strict=True):
        samples = covering_samples(preprocessor.rows(pose), preprocessor.sample_size)
        points = (preprocessor.points(cloud[sample], pose) for sample in samples)
        rows.append(np.mean([np.hstack([x.mean(axis=0), x.min(axis=0), x.max(axis=0)]) for x in points], axis=0))
    return np.hstack([rows, preprocessor.per_set(data)])


def cross_validated(x: Array, y: Array, folds: Array) -> Array:
    """Each row's y, as predicted from the other folds."""
    predicted = np.zeros(y.shape)
    for fold in np.unique(folds) if folds.any() else ():
        predicted[folds == fold] = KernelMachine.fit(x[folds != fold], y[folds != fold])(x[folds == fold])
    return predicted
