"""Integrated gradients (Sundararajan et al., 2017): each value's share in a model's answer.

As a set grows from one of average points, which is 0 once standardised, to x, the answer f changes by

    f(x) - f(0) = sum_i x_i * integral from 0 to 1 of df/dx_i (a x) da,

and term i is the share of value i. A max credits one point, however many are nearly as good. So where the net has
learned to judge a set by a sample, each step of the integral deals the points anew into small samples.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.gradients import value_and_grad
from minstats.core.pooling import statistics
from minstats.core.sets import Sets, concatenate
from minstats.data.tiles import Grid
from minstats.training.augment import FEWEST_POINTS
from minstats.training.inference import Inference, in_batches
from minstats.training.kernel import WEIGHT
from minstats.training.neighbour_features import channel_shares
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.tiling import tiles_of

FEWEST_STEPS, MOST_STEPS, POINTS = 8, 64, 50_000  # Between these limits, a set's steps have about that many points.
SAMPLES = 4  # Training resamples down to a quarter.


def attributions(inference: Inference, data: PosedSplit, weights: list[Array], resampled: bool) -> list[Array]:
    """An (n, C) array for each set. f is the output times the set's `weights`, or for a segmenter each point's."""
    results = []
    for i, (cloud, pose) in enumerate(zip(data.clouds, data.poses, strict=True)):
        one, steps = data.take([i]), int(np.clip(POINTS / len(cloud), FEWEST_STEPS, MOST_STEPS))
        if not pose.tile:
            results.append(_of_set(inference, one, weights[i], steps, resampled))
            continue
        results.append(np.zeros(cloud.shape))
        x, y = (cloud[:, axis] for axis in data.spatial[:2])
        for _, rows in Grid.over(x, y, pose.tile).cells(x, y):
            tile = tiles_of(one, [rows], inference.preprocessor.choices.zeros)
            results[i][rows] = _of_set(inference, tile, weights[i][rows], steps, resampled)
    return results


def _of_set(inference: Inference, one: PosedSplit, weights: Array, steps: int, resampled: bool) -> Array:
    prepare, (cloud,), (pose,) = inference.preprocessor, one.clouds, one.poses
    (shared,), (to_channels, per_set), per_point = prepare.per_set(one), _sources(prepare), weights.ndim > 1
    moving, rng = np.arange(len(shared)) < len(per_set), np.random.default_rng(0)

    def path() -> Iterator[tuple[tuple[Array, float], Array]]:
        """Rows and a step a, with the net's input there."""
        for rows, inputs in inference.samples(cloud, pose, shared):
            parts = min(math.ceil(len(rows) / max(prepare.sample_size / SAMPLES, FEWEST_POINTS)), SAMPLES)
            for a in (np.arange(steps) + 0.5) / steps:
                for part in np.array_split(rng.permutation(len(rows)), parts if resampled and not per_point else 1):
                    yield (rows[part], a), a * inputs[part]

    shares, visits, count = np.zeros(cloud.shape), np.zeros((len(cloud), 1)), 0
    for places, clouds in in_batches(path()):
        rows, a = zip(*places, strict=True)
        common = np.where(moving, np.array(a)[:, None], 1) * shared
        gradient = _gradient(inference, clouds, common, weights[np.concatenate(rows)].T if per_point else weights)
        for i, (slopes, x) in enumerate(zip(gradient.holding(gradient.points).clouds(), clouds, strict=True)):
            of_set = 0 if gradient.shared is None else (gradient.shared[i] * shared)[moving] @ per_set / len(x)
            shares[rows[i]] += (slopes * x / a[i]) @ to_channels + of_set
            visits[rows[i]] += 1
        count += len(clouds)
    # A set's answer is the mean over its samples, and a point's is that of the samples that have it.
    return shares / (visits.clip(1) if per_point else count)


def _sources(prepare: Preprocessor) -> tuple[Array, Array]:
    """For each input of the net, per point and per set, each channel's share in it. The count comes from none."""
    own = np.eye(len(prepare.spread))
    size = [own[prepare.spatial].mean(axis=0)] if "size" in prepare.mode else []
    per_set = np.array([*size, *own[prepare.spatial * ("position" in prepare.mode)]]).reshape(-1, len(own))
    return np.vstack([own, channel_shares(prepare.choices, prepare.spatial, len(own))]), per_set


def _gradient(inference: Inference, clouds: list[Array], shared: Array, weights: Array) -> Any:
    """df/dx of each of these sets."""
    settings, channels = inference.settings, len(inference.preprocessor.spread)

    def answer(x: Sets) -> Array:
        output, w = inference.net(x), x.layout.xp.asarray(weights.astype(x.dtype))
        total = ((output.broadcast().points if isinstance(output, Sets) else output) * w).sum()
        if inference.kernel is None:
            return total
        table = statistics(x.holding(x.points[:channels]), "mean,min,max").reshape(len(x), -1)
        table = table if x.shared is None else concatenate(table, x.shared, axis=1)
        return (1 - WEIGHT) * total + WEIGHT * (inference.kernel.to(x)(table) * w).sum()

    x = Sets.of(clouds, shared=shared if shared.shape[1] else None, dtype=settings.dtype).to(settings.backend)
    return value_and_grad(answer, settings.engine)(x)[1].to("numpy")
