"""The baselines of model files of formats 2 and 3. They can predict and be explained, and are never trained."""

from dataclasses import dataclass, replace

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array, to_numpy
from minstats.core.layout import Layout
from minstats.core.op import untraced
from minstats.core.pooling import statistics
from minstats.core.sets import Sets, concatenate
from minstats.estimators.baseline.ridge import linear, linear_in_blocks
from minstats.estimators.baseline.simple_model import mean_by_source
from minstats.estimators.baseline.summaries import cast_like, owners, row_of_statistics, six_statistics
from minstats.transforms.standard_scores import standardize

SKEWNESS_POWER = 1  # These models divided the third moment by the variance, which keeps the channel's own unit.
# The linear baseline of format 2 was fitted with these.
LINEAR_TAIL = 6
LINEAR_POINTS = 4096
ROOTS_OF_THE_NINE = 1 / np.array([[1], [2], [3], [4], [5], [6], [1], [1], [1]])  # Moment k enters as its k-th root.
ROUNDING_SCALE = 1e-11  # A feature with a smaller scale, such as a centred cloud's mean, varied only by rounding.


@dataclass
class KernelRidge:
    """The model is f(x) = sum_j a_j exp(-sum_c |z_c - reference_jc|^power) + b, where z is x scaled."""

    scaling: Array  # (location, scale) of each feature.
    references: Array  # Some training rows, scaled.
    coefficients: Array  # (references + 1, outputs). The last row is b.
    power: int = 1

    def similarities(self, x: Array) -> Array:
        """Return the kernel between each row and each reference."""
        from scipy.spatial.distance import cdist

        metric = "cityblock" if self.power == 1 else "sqeuclidean"
        return np.exp(-cdist(self._scaled(x), self.references, metric))

    def __call__(self, x: Array) -> Array:
        return linear_in_blocks(self.similarities, x, self.coefficients)

    def gradient(self, x: Array, weights: Array) -> Array:
        """Return the gradient of f(x) . weights in each row x.

        With the kernel k_j and d_j = z - reference_j, it is -sum_j a_j k_j power |d_j|^(power - 1) sign(d_j) / scale.
        """
        terms = self.similarities(x) * (weights @ self.coefficients[:-1].T)
        slopes = []
        for z, own_terms in zip(self._scaled(x), terms, strict=True):
            d = z - self.references
            slopes.append(own_terms @ (np.sign(d) if self.power == 1 else 2 * d))
        _, scale = self.scaling
        return -np.array(slopes) / scale

    def _scaled(self, x: Array) -> Array:
        location, scale = self.scaling
        return (x - location) / scale


@dataclass
class SetBaseline:
    """Its features are six statistics of each channel, and of each measurement within each category."""

    kernel: KernelRidge
    counts: bool = False  # Whether it is also told each category's number of points, sums and sums of squares.

    def summary(self, x: Sets, pipeline: T.Compose) -> Array:
        """Return a row of features for each sample. It takes traced sets too, for explanations."""
        channels = list(range(len(pipeline.names)))
        if pipeline.find(T.Distance):
            channels.append(-1)  # The distance is the last channel.
        tables = [six_statistics(x.holding(x.points[channels]), SKEWNESS_POWER)]
        if x.shared is not None:
            tables.append(x.shared)
        within = pipeline.find(T.WithinCategory)
        if within and within.measurements:
            tables += self._within_categories(x, within)
        return concatenate(*tables, axis=1)

    def _within_categories(self, x: Sets, within: T.WithinCategory) -> list[Array]:
        """Summarise each cell, which is the points of one category in one set. An empty cell gets zeros."""
        levels = to_numpy(untraced(x.points[within.levels])).argmax(axis=0)
        cells = owners(x) * len(within.levels) + levels
        sizes = np.bincount(cells, minlength=len(x) * len(within.levels))
        is_filled = sizes > 0
        measurements = x.points[within.measurements][:, cells.argsort()]
        filled_cells = Sets(measurements, Layout(sizes[is_filled], x.layout.xp))

        def by_set(table: Array) -> Array:
            row_of_cell = is_filled.cumsum() - 1  # An empty cell gets another's row, which the mask then clears.
            mask = cast_like(x, is_filled)[:, None]
            every_cell = table[row_of_cell] * mask
            return every_cell.reshape(len(x), -1)

        table = six_statistics(filled_cells, SKEWNESS_POWER)
        if not self.counts:
            return [by_set(table)]
        sums = row_of_statistics(filled_cells, "sum")
        sums_of_squares = row_of_statistics(filled_cells.map(lambda v: v * v), "sum")
        return [by_set(concatenate(table, sums, sums_of_squares, axis=1)), cast_like(x, sizes.reshape(len(x), -1))]

    def __call__(self, prepared: T.Clouds, pipeline: T.Compose, inputs: Sets | None = None) -> Array:
        """Return a row of outputs for each cloud, from the mean summary of its samples without their neighbourhoods."""
        count = len(prepared)
        samples = pipeline.repeated.without(T.Neighbourhoods).variants(replace(prepared, source=np.arange(count)))
        summaries = [(sample.source, self.summary(sample, pipeline)) for sample in samples]
        return self.kernel(mean_by_source(summaries, count))


@dataclass
class PointBaseline:
    """Its features are the channels that the net sees of a point."""

    kernel: KernelRidge

    def summary(self, x: Sets, pipeline: T.Compose) -> Array:
        return x.broadcast().points.T

    def __call__(self, prepared: T.Clouds, pipeline: T.Compose, inputs: Sets | None = None) -> Array:
        """Return a row of outputs for each point of the net's `inputs`."""
        assert inputs is not None
        return self.kernel(self.summary(inputs, pipeline))


@dataclass
class MeanMinMax(SetBaseline):
    """This is format 2's kernel machine, which saw each channel's mean, min and max."""

    def summary(self, x: Sets, pipeline: T.Compose) -> Array:
        own_channels = x.holding(x.points[: len(pipeline.names)])
        table = row_of_statistics(own_channels, "mean,min,max")
        return table if x.shared is None else concatenate(table, x.shared, axis=1)

    def __call__(self, prepared: T.Clouds, pipeline: T.Compose, inputs: Sets | None = None) -> Array:
        scales = pipeline.find(T.Standardize)
        sample = pipeline.find(T.Sample)
        assert scales and sample
        return super().__call__(_without_rare_points(prepared, pipeline), pipeline.with_steps([scales, sample]))


@dataclass
class LinearBaseline:
    """This is format 2's baseline, a linear function of standardised features."""

    table: Array  # A row has a feature's location, its scale and its weights. The last row has the bias as its weights.

    def __call__(self, prepared: T.Clouds, pipeline: T.Compose, inputs: Sets | None = None) -> Array:
        """Return a row of outputs for each cloud or, for a segmenter, which gives `inputs`, for each point."""
        scales = pipeline.find(T.Standardize)
        assert scales
        scales = replace(scales, dtype="float64")
        if inputs is None:
            features = self._features_of_sets(prepared, pipeline, scales)
        else:
            x = scales.apply(prepared)
            category = None
            if x.shared is not None and x.categories:  # The last shared channels are the one-hot category.
                category = x.shared[:, -x.categories :]
            features = x.holding(x.points, category).broadcast().points
        scaling = self.table[:-1, :2].T
        z = standardize(features.astype(float), scaling, LINEAR_TAIL)
        z[scaling[1] < ROUNDING_SCALE] = 0
        return linear(z.T, self.table[:, 2:])

    @staticmethod
    def _features_of_sets(prepared: T.Clouds, pipeline: T.Compose, scales: T.Standardize) -> Array:
        """Return a column for each set: the nine statistics, the totals, the count, the radius and shared channels."""
        x = scales.apply(T.Sample(LINEAR_POINTS).apply(_without_rare_points(prepared, pipeline)))
        nine = statistics(x.holding(x.points))
        roots = np.sign(nine) * abs(nine) ** ROOTS_OF_THE_NINE
        totals = x.counts[:, None] * nine[:, 0]
        if not x.spatial:
            radius = np.zeros(len(x))
        elif pipeline.find(T.UnitSphere):
            radius = prepared.radius
        else:
            radius = T.UnitSphere().apply(prepared).radius
        tables = [roots.reshape(len(x), -1), totals, x.counts, radius]
        if x.shared is not None:
            tables.append(x.shared)
        return np.column_stack(tables).T


# Each is called with the prepared clouds, before they are sampled, and for a segmenter with the net's inputs too.
StoredBaseline = SetBaseline | PointBaseline | LinearBaseline


def _without_rare_points(x: T.Clouds, pipeline: T.Compose) -> T.Clouds:
    """Undo `RarePoints`, since the baselines of format 2 gave those points no special place."""
    if not pipeline.find(T.RarePoints):
        return x
    return replace(T.Sort().apply(x), rare=np.zeros_like(x.rare))
