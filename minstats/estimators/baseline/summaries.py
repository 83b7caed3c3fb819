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

WIDTH = 128  # Of the random layer on each point.
BIAS_DEVIATION = 0.7
MOST_CELLS = 64  # At most so many pairs of a category and a measurement are summarised: the commonest categories'.
LEAST_VARIANCE = 1e-6  # It keeps the skewness of a constant channel at 0.


@dataclass
class SetSummary:
    """Six statistics of each channel, the same within each category, and the mean and max of a random layer.

    The random layer shows how the channels go together, which no statistic of one channel can.
    """

    weight: Array  # (width, channels + 1)
    bias: Array
    levels: list[int]  # The one-hot channels of the categories within which the `measurements` are summarised.
    measurements: list[int]

    @staticmethod
    def of(x: Sets, pipeline: T.Compose) -> "SetSummary":
        rng = np.random.default_rng(0)
        usual_length = np.sqrt(x.points.var(axis=1).sum()) or 1
        weight = rng.normal(0, 1 / usual_length, (WIDTH, len(x.points) + 1)).astype(np.float32)
        bias = rng.normal(0, BIAS_DEVIATION, WIDTH).astype(np.float32)
        within = pipeline.find(T.WithinCategory)
        if not within or not within.levels:
            return SetSummary(weight, bias, [], [])
        counts = (x.points[within.levels] > 0).sum(axis=1)
        commonest = np.argsort(-counts, kind="stable")[: MOST_CELLS // len(within.measurements)]
        return SetSummary(weight, bias, [within.levels[i] for i in commonest], within.measurements)

    def __call__(self, x: Sets) -> Array:
        xp = x.layout.xp
        weight, bias = xp.asarray(self.weight.astype(x.dtype)), xp.asarray(self.bias.astype(x.dtype))
        # A max of linear functions sees only a cloud's hull. With each point's length, it can also see inside.
        lengths = ((x.points * x.points).mean(axis=0, keepdims=True) + LEAST_VARIANCE) ** 0.5
        points = concatenate(x.points, lengths)
        hidden = relu(weight @ points + bias[:, None])
        pooled = statistics(x.holding(hidden), "mean,max").reshape(len(x), -1)
        tables = [six_statistics(x.holding(points)), pooled]
        if x.shared is not None:
            tables.append(x.shared)
        if self.levels:
            tables.append(self._within_categories(x))
        return concatenate(*tables, axis=1)

    def _within_categories(self, x: Sets) -> Array:
        """The points of one category in one set are a set too. A category that a set lacks gets zeros."""
        xp = x.layout.xp
        has_level = to_numpy(untraced(x.points[self.levels])) > 0
        levels, points = np.nonzero(has_level)
        cells = np.repeat(np.arange(len(x)), x.sizes)[points] * len(self.levels) + levels
        sizes = np.bincount(cells, minlength=len(x) * len(self.levels))
        is_filled = sizes > 0

        rows = xp.zeros((1, 6 * len(self.measurements)), x.dtype)
        if is_filled.any():
            values = x.points[self.measurements][:, points[cells.argsort(kind="stable")]]
            rows = concatenate(rows, six_statistics(Sets(values, Layout(sizes[is_filled], xp))))
        row_of_cell = np.where(is_filled, is_filled.cumsum(), 0)
        return rows[row_of_cell].reshape(len(x), -1)


@dataclass
class PointSummary:
    """All the channels of a point, and the min and max of its set in the cloud's own channels."""

    own: int  # How many channels the cloud had, before the pipeline added any.

    @staticmethod
    def of(x: Sets, pipeline: T.Compose) -> "PointSummary":
        return PointSummary(len(pipeline.names))

    def __call__(self, x: Sets) -> Array:
        extremes = statistics(x.holding(x.points[: self.own]), "min,max").reshape(len(x), -1)
        return concatenate(x.broadcast().points, broadcast(extremes, x).points).T


def six_statistics(x: Sets) -> Array:
    """Return each channel's deviation, skewness, mean, min, max and median, in a row for each set."""
    table = statistics(x, "moment2,moment3,mean,min,max,median")
    variance = table[:, 0] + LEAST_VARIANCE
    skewness = table[:, 1] / variance**1.5
    return concatenate(variance**0.5, skewness, table[:, 2:].reshape(len(x), -1), axis=1)
