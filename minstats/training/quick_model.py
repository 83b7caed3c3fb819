"""A model that trains in milliseconds: the statistics of a random, untrained layer, and ridge regression on them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from minstats.core.backend import Array
from minstats.core.pooling import statistics
from minstats.core.sets import Sets
from minstats.training import kernel
from minstats.training.augment import resampled, rotations
from minstats.training.choices import Choices
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import stratified, thin
from minstats.training.task import Task

WIDTH, LABELLED_POINTS = 64, 6000
PENALTIES = (0.003, 0.03, 0.3, 3)
POWERS = (0, 2)


def errors_of(task: Task, data: PosedSplit, folds: Array, choices: Choices) -> Array:
    """Each set's held-out error under these choices, as a share of a blind guess's."""
    data, task = data.with_zeros(choices.zeros), task.under(choices, data)
    data = turned(data) if choices.orientation == "upright" else data
    preprocessor, rng = Preprocessor.fit(choices, data, task.per_point), np.random.default_rng(0)
    samples = []
    shared, targets = preprocessor.per_set(data), task.targets(data)
    for cloud, pose in zip(data.clouds, data.poses, strict=True):
        size = min(len(preprocessor.rows(pose)), choices.points)
        # Keeping the rarest points is tried on a small sample, or it would also win where it is their share that tells.
        if choices.count == "none" and choices.rare_points != "whole":
            size = int(resampled(size, rng))
        rare, others = preprocessor.rare_and_other_rows(cloud, pose, preprocessor.rows(pose), size)
        samples.append(preprocessor.points(cloud[np.concatenate([rare, draw(others, size - len(rare), rng)])], pose))
    samples = preprocessor.with_neighbourhoods(samples, shared)

    if choices.kernel == "blend":
        predicted = kernel.cross_validated(kernel.summaries(preprocessor, data), task.as_numbers(targets), folds)
        return task.errors(predicted, targets, data)
    if task.per_point:  # A row for each of some labelled points, which also knows of its set.
        each = math.ceil(LABELLED_POINTS / len(data))
        rows = [thin(pose.order[codes[pose.order] >= 0], each) for pose, codes in zip(data.poses, targets, strict=True)]
        owner = np.repeat(np.arange(len(data)), list(map(len, rows)))
        points = np.vstack(
            [preprocessor.points(x[r], p) for x, r, p in zip(data.clouds, rows, data.poses, strict=True)]
        )
        context = np.hstack([shared, statistics(Sets.of(samples), "min,max").reshape(len(data), -1) / 2])[owner]
        context -= context.mean(axis=0)
        x = np.hstack([random_features(points, WIDTH), random_features(np.hstack([points, context]), 2 * WIDTH)])
        targets = np.concatenate([codes[r] for codes, r in zip(targets, rows, strict=True)])
    else:
        owner = np.arange(len(data))
        x = np.hstack([set_features(samples), shared, random_features(shared, 8 * shared.shape[1])])

    predictions = held_out_predictions(x, task.as_numbers(targets), folds[owner])
    errors = min((task.errors(p, targets, data) for p in predictions), key=np.mean)
    rows_of_set = np.bincount(owner)
    return np.bincount(owner, errors)[rows_of_set > 0] / rows_of_set[rows_of_set > 0]


def turned(data: PosedSplit) -> PosedSplit:
    """Each cloud turned about its centre, in x and y, by a random angle."""
    plane, clouds = data.spatial[:2], [cloud.astype(np.float64) for cloud in data.clouds]
    turns = rotations(np.random.default_rng(0).uniform(0, 2 * np.pi, len(data)), 0, 1, 2)
    for cloud, pose, turn in zip(clouds, data.poses, turns, strict=True):
        cloud[:, plane] = (cloud[:, plane] - pose.centre[:2]) @ turn + pose.centre[:2]
    return replace(data, clouds=clouds)


def draw(rows: Array, size: int, rng: np.random.Generator) -> Array:
    """A sample as training draws it."""
    return rows[stratified(np.arange(size), size, len(rows), rng.random(size))]


def random_layer(inputs: int, outputs: int, rng: np.random.Generator) -> Callable[[Array], Array]:
    """relu(W x + b) for x in columns, with random W and b."""
    weight = (rng.normal(size=(outputs, inputs)) / math.sqrt(inputs or 1)).astype(np.float32)
    bias = rng.normal(0, 0.7, (outputs, 1)).astype(np.float32)
    return lambda x: (weight @ x + bias).clip(0)


def random_features(rows: Array, count: int) -> Array:
    return random_layer(rows.shape[1], count, np.random.default_rng(0))(rows.T.astype(np.float32)).T


def set_features(samples: list[Array]) -> Array:
    """Statistics of each channel and of a random layer, and how far some random places are from the nearest point."""
    rng, channels, rows = np.random.default_rng(0), samples[0].shape[1], []
    layer, places = random_layer(channels, WIDTH, rng), rng.normal(0, 0.8, (WIDTH // 2, channels)).astype(np.float32)
    for sample in samples:
        x = sample.T.astype(np.float32, order="C")
        hidden, nearest = layer(x), ((x * x).sum(axis=0) - 2 * places @ x).min(axis=1)
        rows.append(np.concatenate([x.mean(1), x.std(1), x.min(1), x.max(1), hidden.mean(1), hidden.max(1), nearest]))
    return np.array(rows)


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
