"""The score to beat: a linear model on each set's statistics and size, or on each point's channels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.gradients import value_and_grad
from minstats.core.layers import Linear
from minstats.core.losses import cross_entropy
from minstats.core.optimizers import Adam, warmup_cosine
from minstats.core.pooling import statistics
from minstats.core.sets import Sets
from minstats.training.inference import Inference, in_batches
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import thin
from minstats.training.scaling import location_and_scale, standardize
from minstats.training.task import Task

MOST_ROWS, STEPS = 10_000, 150
ROOTS = 1 / np.array([1, 2, 3, 4, 5, 6, 1, 1, 1])[:, None]  # They bring the nine statistics to one unit.


def set_rows(preprocessor: Preprocessor, data: PosedSplit) -> Array:
    """Each channel's nine statistics and its sum, the number of points, the radius, and what the net gets per set."""
    pairs = zip(data.clouds, data.poses, strict=True)
    samples = (preprocessor.points(cloud[thin(preprocessor.rows(pose), 4096)], pose) for cloud, pose in pairs)
    table = np.concatenate([np.array(statistics(Sets.of(clouds))) for _, clouds in in_batches(enumerate(samples))])
    roots, counts = (np.sign(table) * abs(table) ** ROOTS).reshape(len(data), -1), data.counts()[:, None]
    radii = [[pose.radius] for pose in data.poses]
    return np.hstack([roots, counts * table[:, 0], counts, radii, preprocessor.per_set(data)])


def point_rows(preprocessor: Preprocessor, data: PosedSplit, i: int, rows: Array) -> Array:
    points = preprocessor.points(data.clouds[i][rows], data.poses[i])
    return np.hstack([points, data.one_hot[[i]].repeat(len(rows), axis=0)])


def fit_baseline(task: Task, preprocessor: Preprocessor, data: PosedSplit) -> Array:
    """A row for each feature, and one for the bias: its location, its scale, and its weight in each output."""
    data = data.take(thin(np.arange(len(data)), MOST_ROWS))
    y = task.targets(data)
    if task.per_point:
        most = math.ceil(MOST_ROWS / len(data))
        rows = [thin(pose.order[codes[pose.order] >= 0], most) for pose, codes in zip(data.poses, y, strict=True)]
        x = np.vstack([point_rows(preprocessor, data, i, own) for i, own in enumerate(rows)])
        y = np.concatenate([codes[own] for codes, own in zip(y, rows, strict=True)])
    else:
        x = set_rows(preprocessor, data)
    scaling = location_and_scale(x)
    x = standardize(x, *scaling)
    weights = ridge(x, task.as_numbers(y)) if y.dtype.kind == "f" else logistic(x, y, task.outputs)
    return np.hstack([np.vstack([scaling.T, [0, 1]]), weights])


def ridge(x: Array, y: Array) -> Array:
    """With x = U S V^T, w = V S / (S^2 + penalty) U^T y. The penalty is that with the least leave-one-out error."""
    u, s, vt = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    centred = y - y.mean(axis=0)

    def error(penalty: float) -> float:
        kept = s * s / (s * s + penalty)
        residuals, leverage = centred - u * kept @ (u.T @ centred), (u * u) @ kept + 1 / len(x)
        return float(((residuals / (1 - leverage + 1e-9)[:, None]) ** 2).mean())

    weights = vt.T * (s / (s * s + min(10.0 ** np.arange(-3, 6), key=error))) @ (u.T @ centred)
    return np.vstack([weights, y.mean(axis=0) - x.mean(axis=0) @ weights])


def logistic(x: Array, y: Array, classes: int) -> Array:
    """Minimise the cross-entropy's sum plus |W|^2 / 2."""
    layer, x = Linear(x.shape[1], classes, rng=np.random.default_rng(0)), x.astype(np.float32)
    layer.weight[:] = 0
    optimizer = Adam(layer, warmup_cosine(2 / math.sqrt(x.shape[1]), STEPS, warmup=5), betas=(0.9, 0.99))
    loss = value_and_grad(lambda f: cross_entropy(f(x), y) + (f.weight * f.weight).sum() / (2 * len(x)))
    for _ in range(STEPS):
        optimizer.step(loss(layer)[1])
    return np.vstack(list(layer.parameters().values()))


@dataclass
class BaselineInference(Inference):
    """Predicts with the table from `fit_baseline`, in place of the net."""

    table: Any = None

    def _linear(self, x: Array) -> Array:
        return standardize(x, *self.table[:-1, :2].T) @ self.table[:-1, 2:] + self.table[-1, 2:]

    def per_set(self, data: PosedSplit) -> Array:
        return self._linear(set_rows(self.preprocessor, data))

    def scores(self, data: PosedSplit) -> Iterator[tuple[int, Array, Array]]:
        for i, pose in enumerate(data.poses):
            for rows in np.array_split(pose.order, math.ceil(len(pose.order) / 2**16)):
                yield i, rows, self._linear(point_rows(self.preprocessor, data, i, rows))
