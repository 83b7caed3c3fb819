"""Ridge regression, and its predictions for rows that it has not seen."""

from collections.abc import Callable, Sequence

import numpy as np

from minstats.core.backend import Array
from minstats.fast.threads import for_each


def ridge(x: Array, y: Array, weights: Array, penalties: Sequence[float]) -> Array:
    """For each penalty, the W that minimises sum_i weight_i |x_i W + b - y_i|^2 + penalty |W|^2, with b as a last row.

    Once x and y are centred, W = (X^T X + penalty I)^-1 X^T y = X^T (X X^T + penalty I)^-1 y. The smaller is solved.
    """
    x_mean, y_mean = (np.asarray(weights / weights.sum(), values.dtype) @ values for values in (x, y))
    roots = np.sqrt(weights)[:, None]
    x = (x - x_mean) * roots.astype(x.dtype)
    y = ((y - y_mean) * roots).astype(x.dtype)
    is_tall = len(x) > x.shape[1]
    gram, right = (x.T @ x, x.T @ y) if is_tall else (x @ x.T, y)
    solutions = np.array([np.linalg.solve(gram + penalty * np.eye(len(gram)), right) for penalty in penalties])
    slopes = solutions if is_tall else x.T @ solutions.astype(x.dtype)
    return np.concatenate([slopes, (y_mean - x_mean @ slopes)[:, None]], axis=1)


def held_out_predictions(x: Array, folds: Array, fit: Callable[[Array], Array]) -> Array:
    """Each row as predicted from the other folds, for each of the solutions that `fit` gives for a mask of rows."""

    def of_fold(fold: int) -> Array:
        solutions = fit(folds != fold).astype(x.dtype)
        return x[folds == fold] @ solutions[:, :-1] + solutions[:, -1:]

    parts = for_each(np.unique(folds).tolist(), of_fold)
    return np.concatenate(parts, axis=1)[:, np.argsort(folds, kind="stable").argsort()]
