"""A fixed order for a cloud's points, and the points that are no part of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.transforms.clouds import Clouds
from minstats.transforms.sampling import thin
from minstats.transforms.transform import Transform


def sorted_order(channels: Array) -> Array:
    """Return the order of the points in (C, ..., n) by their first channel, then their second, and so on."""

    def is_settled(order: Array, count: int) -> bool:
        """Say whether an order by the first `count` channels leaves no tie that a later channel could break."""
        if len(channels) <= count:
            return True
        ordered = np.take_along_axis(channels[:count], order[None], axis=-1)
        differs_from_previous = ordered[..., 1:] != ordered[..., :-1]
        return bool(differs_from_previous.any(axis=0).all())

    # Mostly one channel settles it, or three do, and each further channel costs a whole sort.
    order = channels[0].argsort()
    if is_settled(order, 1):
        return order
    order = np.lexsort(channels[:3][::-1])  # lexsort goes by its last key first.
    if is_settled(order, 3):
        return order
    return np.lexsort(channels[::-1])


@dataclass
class Sort(Transform):
    """Sort the points by their first channel, then their second, and so on.

    After this, the order of a file's rows cannot change which points are sampled, and a sample covers a cloud evenly.
    Only the later steps see this order. When you call a pipeline, it puts the points back in the order that you gave.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = [np.array([[2.0, 0], [1, 5], [1, 3]])]
    >>> x = T.Compose().fit(clouds).pack(clouds)
    >>> T.Sort().apply(x).clouds()[0].tolist()
    [[1.0, 3.0], [1.0, 5.0], [2.0, 0.0]]
    """

    whole_cloud = True

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        order = np.empty(x.total_points, int)
        for columns in x.by_size():
            starts = columns[:, :1]
            order[columns] = starts + sorted_order(x.points.take(columns, axis=1))
        return x.reordered(order)


@dataclass
class MissingReturns(Transform):
    """Find the points that a scanner wrote as 0 0 0 because no pulse came back.

    Points at exactly 0 are missing returns if there are two or more, and `ratio` times as many as any other point has
    repeats. So a zero among whole-number counts, where other points repeat too, stays.

    Parameters
    ----------
    action : {"drop", "mark"}
        A marked point stays in the cloud, but does not count toward its centre, size or axes.
    ratio : float
        How much more often than any other point 0 must occur.
    sample : int
        The repeats of other points are counted among so many.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = [np.array([[0.0, 0, 0], [1, 2, 3], [0, 0, 0], [4, 5, 6]])]
    >>> T.Compose([T.MissingReturns()]).fit(clouds)(clouds).clouds()[0].tolist()
    [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
    """

    action: Literal["drop", "mark"] = "drop"
    ratio: float = 4
    sample: int = 4096
    whole_cloud = True

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        missing = np.zeros_like(x.inlier)
        if x.dimensions > 1:  # Along a single axis, 0 is an ordinary value.
            is_zero = ~x.xyz.any(axis=0)
            zeros = x.count(is_zero)
            for i in np.flatnonzero((zeros > 1) & (zeros < x.sizes)):
                own = x.span(i)
                if zeros[i] > self._most_real_zeros(x.points[x.spatial, own]):
                    missing[own] = is_zero[own]
        # The counts are those of the whole clouds, of which these may be samples.
        share_returned = 1 - x.count(missing) / x.sizes
        counts = np.rint(x.counts * share_returned).astype(int)
        return drop_or_mark(replace(x, counts=counts), missing, self.action)

    def _most_real_zeros(self, xyz: Array) -> float:
        """Return how many points at 0 one cloud may really have, judged by how often its other points repeat."""
        others = xyz[:, xyz.any(axis=0)]
        sampled = thin(sorted_order(others), self.sample)
        _, occurrences = np.unique(others[:, sampled], axis=1, return_counts=True)
        repeats_in_sample = occurrences.max() - 1
        zeros_in_sample = self.ratio * repeats_in_sample
        return float(zeros_in_sample * others.shape[1] / len(sampled))  # Scaled up to the whole cloud.


@dataclass
class Strays(Transform):
    """Find the few points that lie far outside a cloud.

    Sort the distances d from the centre, and look past their `percentile`. The cloud ends at d[i] if the next point is
    more than `factor` times as distant as that percentile. It also ends there if the step d[i + 1] - d[i] is wide, both
    for the cloud and for the spacing of the points before it. A tail that only thins out has no such end.

    This is done twice. The centre is first the median, which far strays cannot move, and then the mean of what is left.

    Parameters
    ----------
    action : {"drop", "mark"}
        A marked point stays in the cloud, but does not count toward its centre, size or axes.
    fewest : int
        A smaller cloud has no strays.
    percentile : int
        Only points beyond this percentile can be strays.
    factor, gap, spacing : float, float, int
        A step is wide if it exceeds `gap` d[i], and `factor` times the span of the `spacing` points before it.
    sparse : float
        Among few points, wide steps come by chance. So a step must also exceed `sparse` d[i] / sqrt(n).
    far, far_percentile : float, int
        Behind a step of `far` d[i], strays may begin at this percentile, as placeholders such as -9999 do.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> cloud = np.random.default_rng(0).uniform(-1, 1, (100, 3))
    >>> cloud[0] = 50
    >>> T.Compose([T.Strays()]).fit([cloud])([cloud]).sizes.tolist()
    [99]
    """

    action: Literal["drop", "mark"] = "drop"
    fewest: int = 16
    percentile: int = 95
    factor: float = 3
    gap: float = 0.15
    spacing: int = 5
    sparse: float = 4
    far: float = 30
    far_percentile: int = 75
    whole_cloud = True

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        strays = np.zeros_like(x.inlier)
        for centre_of in (upper_median, np.mean):
            is_left = x.inlier & ~strays
            strays[is_left] = self._beyond_the_end(x.where(is_left), centre_of)
        return drop_or_mark(x, strays, self.action)

    def _beyond_the_end(self, x: Clouds, centre_of: Callable[..., Array]) -> Array:
        """Say of each point whether it lies beyond its cloud's end, as seen from this kind of centre."""
        is_beyond = np.zeros_like(x.inlier)
        coordinates = np.array(x.spatial, int)[:, None, None]
        for columns in x.by_size():
            if columns.shape[1] >= self.fewest:
                offsets = x.points[coordinates, columns]  # (axes, sets, points)
                offsets -= centre_of(offsets, axis=2)[..., None]
                distances = np.sqrt(np.einsum("csn,csn->sn", offsets, offsets))
                is_beyond[columns] = distances > self.end(np.sort(distances))
        return is_beyond

    def end(self, d: Array) -> Array:
        """Return the distance at which each cloud ends, or infinity, given a row of sorted distances for each."""
        n = d.shape[1]
        percentile_place = (n - 1) * self.percentile // 100
        earliest = n * self.far_percentile // 100 - 1
        i = np.arange(earliest, n - 1)  # The places at which a cloud may end.
        here = d[:, i]
        following = d[:, i + 1]
        step = following - here

        # A step is wide if it exceeds both max(gap, sparse / sqrt(n)) d[i] and factor (d[i] - d[i - spacing]).
        wide_for_cloud = max(self.gap, self.sparse / n**0.5) * here
        wide_for_spacing = self.factor * (here - d[:, i - self.spacing])
        is_wide = step > np.maximum(wide_for_cloud, wide_for_spacing)
        next_is_distant = following > self.factor * d[:, percentile_place, None]
        ends_before_strays = (i >= percentile_place) & (is_wide | next_is_distant)
        ends_before_placeholders = step > self.far * here

        is_end = (ends_before_strays | ends_before_placeholders) & (here > 0)
        return np.where(is_end, here, np.inf).min(axis=1, keepdims=True)


def upper_median(values: Array, axis: int) -> Array:
    """Return the middle value along an axis, or the larger of the two middle ones."""
    return np.sort(values, axis).take(values.shape[axis] // 2, axis)


def drop_or_mark(x: Clouds, outliers: Array, action: str) -> Clouds:
    """Take these points out of the clouds, or only mark them as outliers."""
    if action == "drop":
        return x.where(~outliers)
    return replace(x, inlier=x.inlier & ~outliers)
