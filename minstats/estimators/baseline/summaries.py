"""A row of features for each set or point of a net's input, on which a simple model can be fitted.

They take traced sets too, so that a blend can be explained.
"""

from dataclasses import dataclass

import numpy as np

from minstats import transforms as T
from minstats.core.activations import relu
from minstats.core.backend import Array, to_numpy
from minstats.core.layout import Layout
from minstats.core.op import untraced
from minstats.core.pooling import statistics
from minstats.core.sets import Sets, broadcast, concatenate

RANDOM_LAYER_WIDTH = 128  # A random layer gives each point so many features.
BIAS_DEVIATION = 0.7  # A unit's input has a deviation near 1, so its kink mostly lies among the points.
MOST_SUMMARISED_PAIRS = 64  # Of a category and a measurement. The commonest categories come first.
LEAST_VARIANCE = 1e-6  # It keeps the skewness of a constant channel at 0.


@dataclass
class SetSummary:
    """It has six statistics of each channel, overall and by category, and the mean and max of a random layer.

    The random layer shows how the channels go together, which no statistic of one channel can.
    """

    weight: Array  # (width, channels + 1)
    bias: Array
    levels: list[int]  # The one-hot channels of the categories within which the `measurements` are summarised.
    measurements: list[int]

    @staticmethod
    def of(x: Sets, pipeline: T.Compose) -> "SetSummary":
        """Draw the random layer at the scale of these sets, and choose the categories to summarise."""
        rng = np.random.default_rng(0)
        usual_length = np.sqrt(x.points.var(axis=1).sum()) or 1
        inputs = len(x.points) + 1  # The last is the point's length.
        weight = rng.normal(0, 1 / usual_length, (RANDOM_LAYER_WIDTH, inputs)).astype(np.float32)
        bias = rng.normal(0, BIAS_DEVIATION, RANDOM_LAYER_WIDTH).astype(np.float32)
        within = pipeline.find(T.WithinCategory)
        if not within or not within.levels:
            return SetSummary(weight, bias, [], [])
        counts = (x.points[within.levels] > 0).sum(axis=1)
        commonest = np.argsort(-counts, kind="stable")[: MOST_SUMMARISED_PAIRS // len(within.measurements)]
        return SetSummary(weight, bias, [within.levels[i] for i in commonest], within.measurements)

    def __call__(self, x: Sets) -> Array:
        # A max of linear functions sees only a cloud's hull. With each point's length, it can also see inside.
        lengths = ((x.points * x.points).mean(axis=0, keepdims=True) + LEAST_VARIANCE) ** 0.5
        points = concatenate(x.points, lengths)
        hidden = relu(cast_like(x, self.weight) @ points + cast_like(x, self.bias)[:, None])
        pooled = row_of_statistics(x.holding(hidden), "mean,max")
        tables = [six_statistics(x.holding(points)), pooled]
        if x.shared is not None:
            tables.append(x.shared)
        if self.levels:
            tables.append(self._within_categories(x))
        return concatenate(*tables, axis=1)

    def _within_categories(self, x: Sets) -> Array:
        """Return six statistics of the measurements in each category, in a row for each set."""
        has_level = to_numpy(untraced(x.points[self.levels])) > 0
        levels, points = np.nonzero(has_level)
        cells = owners(x)[points] * len(self.levels) + levels  # A cell is the points of one category in one set.
        sizes = np.bincount(cells, minlength=len(x) * len(self.levels))
        is_filled = sizes > 0

        rows = x.layout.xp.zeros((1, 6 * len(self.measurements)), x.dtype)  # Every empty cell gets this first row.
        if is_filled.any():
            cell_by_cell = points[cells.argsort(kind="stable")]
            filled_cells = Sets(x.points[self.measurements][:, cell_by_cell], Layout(sizes[is_filled], x.layout.xp))
            rows = concatenate(rows, six_statistics(filled_cells))
        row_of_cell = np.where(is_filled, is_filled.cumsum(), 0)
        return rows[row_of_cell].reshape(len(x), -1)


@dataclass
class PointSummary:
    """It has all the channels of a point, and the min and max of its set in the cloud's own channels."""

    own: int  # How many channels the cloud had, before the pipeline added any.

    def __call__(self, x: Sets, sample: Sets | None = None) -> Array:
        """Return a row for each point. If x is part of a cloud, the min and max are those of that cloud's `sample`."""
        whole = x if sample is None else sample
        extremes = row_of_statistics(whole.holding(whole.points[: self.own]), "min,max")
        return concatenate(x.broadcast().points, broadcast(extremes, x).points).T


def cast_like(x: Sets, values: Array) -> Array:
    """Return the values on the backend of the sets, and in their precision."""
    return x.layout.xp.asarray(values.astype(x.dtype))


def owners(x: Sets) -> Array:
    """Return the number of each point's set, as a NumPy array on either backend."""
    return np.repeat(np.arange(len(x)), x.sizes)


def row_of_statistics(x: Sets, names: str) -> Array:
    """Return these statistics of every channel, side by side in a row for each set."""
    return statistics(x, names).reshape(len(x), -1)


def six_statistics(x: Sets, skewness_power: float = 1.5) -> Array:
    """Return each channel's deviation, skewness, mean, min, max and median, in a row for each set.

    The skewness is the third moment over the variance to `skewness_power`.
    """
    table = statistics(x, "moment2,moment3,mean,min,max,median")
    variance = table[:, 0] + LEAST_VARIANCE
    skewness = table[:, 1] / variance**skewness_power
    locations = table[:, 2:].reshape(len(x), -1)
    return concatenate(variance**0.5, skewness, locations, axis=1)
