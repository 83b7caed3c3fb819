"""Ridge regression, and its predictions for rows that it has not seen."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from minstats.core.backend import Array
from minstats.fast.threads import for_each

BLOCK_ROWS = 1024  # A wide basis of so many rows fits the processor's cache.


def ridge(x: Array, y: Array, weights: Array, penalties: Sequence[float]) -> Array:
    """Return, for each penalty, the W that minimises sum_i weight_i |x_i W + b - y_i|^2 + penalty |W|^2.

    Once x and y are centred, W = (X^T X + penalty I)^-1 X^T y = X^T (X X^T + penalty I)^-1 y. The smaller is solved.
    The bias b is returned as a last row of W.
    """
    shares = weights / weights.sum()
    x_mean = shares.astype(x.dtype) @ x
    y_mean = shares.astype(y.dtype) @ y
    roots = np.sqrt(weights)[:, None]
    x = (x - x_mean) * roots.astype(x.dtype)
    y = ((y - y_mean) * roots).astype(x.dtype)

    def solved(gram: Array, right: Array) -> Array:
        size = len(gram)
        return np.array([np.linalg.solve(gram + penalty * np.eye(size), right) for penalty in penalties])

    rows, features = x.shape
    if rows > features:
        slopes = solved(x.T @ x, x.T @ y)
    else:
        by_row = solved(x @ x.T, y)
        slopes = x.T @ by_row.astype(x.dtype)
    biases = y_mean - x_mean @ slopes
    return np.concatenate([slopes, biases[:, None]], axis=1)


def linear(x: Array, coefficients: Array) -> Array:
    """Return x W + b, where the coefficients are W with b as a last row, as `ridge` gives them."""
    return x @ coefficients[..., :-1, :] + coefficients[..., -1:, :]


def linear_in_blocks(basis: Callable[[Array], Array], x: Array, coefficients: Array) -> Array:
    """Return basis(x) W + b. The basis is far wider than x, so it is computed for a few rows at a time."""
    blocks = np.array_split(x, math.ceil(len(x) / BLOCK_ROWS))
    return np.vstack(for_each(blocks, lambda rows: linear(basis(rows), coefficients)))


def held_out_predictions(x: Array, y: Array, weights: Array, penalties: Sequence[float], folds: Array) -> Array:
    """Return each row as a ridge regression on the other folds predicts it, as (penalties, rows, outputs)."""
    if not np.ptp(folds):  # With one fold, there is nothing to predict from.
        return np.zeros((1, *y.shape))

    def of_fold(fold: int) -> Array:
        others = folds != fold
        coefficients = ridge(x[others], y[others], weights[others], penalties)
        return linear(x[~others], coefficients.astype(x.dtype))

    fold_by_fold = np.concatenate(for_each(np.unique(folds).tolist(), of_fold), axis=1)
    rows_by_fold = np.argsort(folds, kind="stable")
    return fold_by_fold[:, rows_by_fold.argsort()]  # This puts the rows back in their own order.
