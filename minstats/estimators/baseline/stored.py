"""The baselines of model files of formats 2 and 3. They can predict and be explained, and are never trained."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array, to_numpy
from minstats.core.layout import Layout
from minstats.core.op import untraced
from minstats.core.pooling import statistics
from minstats.core.sets import Sets, concatenate
from minstats.estimators.baseline.random_ridge import BLOCK
from minstats.estimators.baseline.simple_model import mean_by_source
from minstats.fast.threads import for_each
from minstats.transforms.standard_scores import standardize

TAIL = 6  # Format 2 standardised with this tail.


@dataclass
class KernelRidge:
    """f(x) = sum_j a_j exp(-sum_c |z_c - reference_jc|^power) + b, where z is x scaled."""

    scaling: Array  # (location, scale) of each feature.
    references: Array  # Some training rows, scaled.
    coefficients: Array  # (references + 1, outputs). The last row is b.
    power: int = 1

    def similarities(self, x: Array) -> Array:
        """Return the kernel between each row and each reference."""
        from scipy.spatial.distance import cdist

        z = (x - self.scaling[0]) / self.scaling[1]
        return np.exp(-cdist(z, self.references, "cityblock" if self.power == 1 else "sqeuclidean"))

    def __call__(self, x: Array) -> Array:
        blocks = np.array_split(x, math.ceil(len(x) / BLOCK))
        products = for_each(blocks, lambda rows: self.similarities(rows) @ self.coefficients[:-1])
        return np.vstack(products) + self.coefficients[-1]

    def gradient(self, x: Array, weights: Array) -> Array:
        """Of f(x) . weights in each row x: -sum_j a_j k_j power |d_j|^(power - 1) sign(d_j) / scale."""
        terms, slopes = self.similarities(x) * (weights @ self.coefficients[:-1].T), []
        for z, own in zip((x - self.scaling[0]) / self.scaling[1], terms, strict=True):
            d = z - self.references
            slopes.append(own @ (np.sign(d) if self.power == 1 else 2 * d))
        return -np.array(slopes) / self.scaling[1]


@dataclass
class SetBaseline:
    """Its features are six statistics of each channel, and of each measurement within each category."""

    kernel: KernelRidge
    counts: bool = False  # Whether it is also told each category's number of points, sums and sums of squares.

    def summary(self, x: Sets, pipeline: T.Compose) -> Array:
        """A row for each sample. It takes traced sets too, for explanations."""
        own = list(range(len(pipeline.names))) + ([-1] if pipeline.find(T.Distance) else [])
        tables = [six_statistics(x.holding(x.points[own]))] + ([] if x.shared is None else [x.shared])
        within = pipeline.find(T.WithinCategory)
        if within and within.measurements:  # The points of one category in one set are a set too.
            levels = to_numpy(untraced(x.points[within.levels])).argmax(axis=0)
            cells, xp = np.repeat(np.arange(len(x)), x.sizes) * len(within.levels) + levels, x.layout.xp
            sizes = np.bincount(cells, minlength=len(x) * len(within.levels))
            parts = Sets(x.points[within.measurements][:, cells.argsort()], Layout(sizes[sizes > 0], xp))
            table = six_statistics(parts)
            if self.counts:
                table = concatenate(
                    table, *(statistics(each, "sum")[:, 0] for each in (parts, parts.map(lambda v: v * v))), axis=1
                )
            is_filled = xp.asarray((sizes > 0).astype(x.dtype))[:, None]
            tables.append((table[(sizes > 0).cumsum() - 1] * is_filled).reshape(len(x), -1))
            tables += [xp.asarray(sizes.reshape(len(x), -1).astype(x.dtype))] if self.counts else []
        return concatenate(*tables, axis=1)

    def features(self, x: T.Clouds, pipeline: T.Compose) -> Array:
        """A row for each prepared cloud: the mean over its samples, without their neighbourhoods."""
        x = replace(x, source=np.arange(len(x)))
        samples = pipeline.repeated.without(T.Neighbourhoods).variants(x)
        return mean_by_source([(each.source, self.summary(each, pipeline)) for each in samples], len(x))

    def __call__(self, prepared: T.Clouds, pipeline: T.Compose, inputs: Any = None) -> Array:
        return self.kernel(self.features(prepared, pipeline))


@dataclass
class PointBaseline:
    """Its features are the channels that the net sees of a point."""

    kernel: KernelRidge

    def summary(self, x: Sets, pipeline: T.Compose) -> Array:
        return x.broadcast().points.T

    def __call__(self, prepared: T.Clouds, pipeline: T.Compose, inputs: Any = None) -> Array:
        return self.kernel(self.summary(inputs, pipeline))


def six_statistics(x: Sets) -> Array:
    """Each channel's deviation, third moment over variance, mean, min, max and median, which all have its own unit."""
    table = statistics(x, "moment2,moment3,mean,min,max,median")
    variance = table[:, 0] + 1e-6
    return concatenate(variance**0.5, table[:, 1] / variance, table[:, 2:].reshape(len(x), -1), axis=1)


@dataclass
class MeanMinMax(SetBaseline):
    """Format 2's kernel machine, which saw each channel's mean, min and max."""

    def summary(self, x: Sets, pipeline: T.Compose) -> Array:
        table = statistics(x.holding(x.points[: len(pipeline.names)]), "mean,min,max").reshape(len(x), -1)
        return table if x.shared is None else concatenate(table, x.shared, axis=1)

    def features(self, x: T.Clouds, pipeline: T.Compose) -> Array:
        steps: Any = [pipeline.find(T.Standardize), pipeline.find(T.Sample)]
        return super().features(_unranked(x, pipeline), pipeline.with_steps(steps))


@dataclass
class LinearBaseline:
    """Format 2's baseline. Its table has each feature's location, scale and weights, and in a last row the bias."""

    table: Array

    def __call__(self, prepared: T.Clouds, pipeline: T.Compose, inputs: Any = None) -> Array:
        scales: Any = replace(pipeline.find(T.Standardize), dtype="float64")  # type: ignore[type-var]
        if inputs is None:
            x = scales.apply(T.Sample(4096).apply(_unranked(prepared, pipeline)))
            nine = statistics(x.holding(x.points))
            roots = np.sign(nine) * abs(nine) ** (1 / np.array([1, 2, 3, 4, 5, 6, 1, 1, 1]))[:, None]
            sphere = prepared if pipeline.find(T.UnitSphere) or not x.spatial else T.UnitSphere().apply(prepared)
            radius = sphere.radius * bool(x.spatial)
            rows = [roots.reshape(len(x), -1), x.counts[:, None] * nine[:, 0], x.counts[:, None], radius[:, None]]
            features = np.hstack(rows if x.shared is None else [*rows, x.shared]).T
        else:
            x = scales.apply(prepared)
            features = x.holding(x.points, x.shared[:, -x.categories :] if x.categories else None).broadcast().points
        z = standardize(features.astype(float), self.table[:-1, :2].T, TAIL)
        z[self.table[:-1, 1] < 1e-11] = (
            0  # A centred cloud's mean varies only by rounding, and that had been scaled up.
        )
        return z.T @ self.table[:-1, 2:] + self.table[-1, 2:]


def _unranked(x: T.Clouds, pipeline: T.Compose) -> T.Clouds:
    """Those two models gave rare points no special place."""
    return replace(T.Sort().apply(x), rare=0 * x.rare) if pipeline.find(T.RarePoints) else x
