"""Cross-validated ridge regression: a model that trains in milliseconds, for comparing ways to prepare the data."""

from collections.abc import Iterator

import numpy as np

from minstats.core.backend import Array

PENALTIES = (0.003, 0.03, 0.3, 3)
POWERS = (0, 2)


def held_out_predictions(x: Array, y: Array, folds: Array) -> Iterator[Array]:
    """For each of several strengths of regularisation, every row's y as predicted from the other folds.

    Features are weighted by a power of their correlation with y, so that one that matters is found among many.
    """
    x = ((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-4)).astype(np.float32)
    predictions = np.zeros((len(POWERS), len(PENALTIES), *y.shape))
    for fold in np.unique(folds):
        held = folds == fold
        x_mean, y_mean = x[~held].mean(axis=0), y[~held].mean(axis=0)
        seen, unseen, target = x[~held] - x_mean, x[held] - x_mean, (y[~held] - y_mean).astype(np.float32)
        relevance = np.linalg.norm(seen.T @ target, axis=1) / len(seen) + 1e-6
        for i, power in enumerate(POWERS):
            weights = relevance**power / np.linalg.norm(relevance**power)
            predictions[i][:, held] = y_mean + _ridge(seen * weights, target, unseen * weights)
    yield from predictions.reshape(-1, *y.shape)


def _ridge(x: Array, y: Array, new: Array) -> Array:
    """new (X^T X + penalty I)^-1 X^T y, which equals new X^T (X X^T + penalty I)^-1 y. The smaller system is solved."""
    gram, right, left = (x.T @ x, x.T @ y, new) if len(x) > x.shape[1] else (x @ x.T, y, new @ x.T)
    return np.array([left @ np.linalg.solve(gram + p * np.eye(len(gram), dtype=x.dtype), right) for p in PENALTIES])
