"""Bringing clouds, in any place and units, to numbers near 1."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array, to_numpy
from minstats.transforms.categories import categorical_columns, category_of, dependence, indicators
from minstats.transforms.clouds import Clouds
from minstats.transforms.standard_scores import CLIPPED_SHARE, location_and_scale, standardize
from minstats.transforms.transform import Transform, learned

FEWEST_FOR_A_TAIL = 20  # Among fewer different values, one cannot tell a heavy tail.
LINEAR_SHARE = 0.1  # On a log scale, this share of the values lies within one unit of the origin, where it is linear.
FEWEST_IN_CATEGORY = 3  # A category with fewer points has no scale of its own, and takes that of all the points.
FLAT_THICKNESS = 1e-12  # A cloud whose thickness is a smaller share of its width is flat, but for rounding.


@dataclass
class LogScale(Transform):
    """Put each channel that has a heavy tail on a log scale: x -> asinh((x - origin) / unit), which takes any sign.

    Standardised as it is, such a channel would have nearly all its values at one spot. Coordinates stay as they are.

    Parameters
    ----------
    reach : float
        A tail is heavy if it reaches so many interquartile ranges. A normal one reaches 2, and an exponential one 4.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> cloud = np.random.default_rng(0).lognormal(0, 3, (1000, 1))
    >>> pipeline = T.Compose([T.LogScale()]).fit([cloud], channels=["brightness"])
    >>> bool(cloud.max() > 5000), bool(pipeline([cloud]).points.max() < 20)
    (True, True)
    """

    reach: float = 10
    channels: list[tuple[int, float, float]] = learned()  # Each such channel, with its origin and its unit.
    whole_cloud = True

    def fit(self, x: Clouds) -> None:
        self.channels = []
        for channel in x.non_spatial:
            values = np.unique(x.points[channel])  # A channel that is mostly 0 would have no interquartile range.
            origin = self._origin(values)
            if origin is not None:
                unit = np.quantile(abs(values - origin), LINEAR_SHARE)
                self.channels.append((channel, float(origin), float(unit)))

    def _origin(self, values: Array) -> Array | None:
        """Return the value from which the heavy tails lead away, or None if there is no such tail."""
        if len(values) < FEWEST_FOR_A_TAIL:
            return None
        shares = [CLIPPED_SHARE, 0.25, 0.5, 0.75, 1 - CLIPPED_SHARE]
        low, lower_quartile, median, upper_quartile, high = np.quantile(values, shares, method="nearest")
        reach = self.reach * (upper_quartile - lower_quartile)
        is_heavy_below = median - low > reach
        is_heavy_above = high - median > reach
        if is_heavy_below and is_heavy_above:
            return median
        if is_heavy_above:
            return low
        if is_heavy_below:
            return high
        return None

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        if not self.channels:
            return x
        points = x.points.copy()
        for channel, origin, unit in self.channels:
            points[channel] = np.arcsinh((points[channel] - origin) / unit)
        return replace(x, points=points)


@dataclass
class WithinCategory(Transform):
    """Standardise each measurement within its point's category: x -> (x - mean[category]) / deviation[category].

    In records of (parameter, value), a pH and a pulse share one column. On one scale, all the pH values would lie at
    one spot. The categories are those of a one-hot column, which is known by its values: neighbouring channels of 0
    and 1, of which no point has two. Points that have none are one more category.

    Of several such columns, the one on which the measurements depend most is used. A measurement that does not clearly
    depend on it stays as it is.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> ph = [[7.3, 1, 0], [7.4, 1, 0], [7.5, 1, 0]]
    >>> pulse = [[60, 0, 1], [90, 0, 1], [120, 0, 1]]
    >>> clouds, names = [np.array(ph + pulse)] * 20, ["value", "parameter=pH", "parameter=pulse"]
    >>> pipeline = T.Compose([T.WithinCategory()]).fit(clouds, channels=names)
    >>> pipeline(clouds).clouds()[0][[0, 2, 3, 5], 0].round(1).tolist()
    [-1.2, 1.2, -1.2, 1.2]
    """

    levels: list[int] = learned()
    measurements: list[int] = learned()
    scaling: Array = learned()  # (levels, 2, measurements)
    # The location and scale for points with no level. Older model files lack it. They get the default, whose infinite
    # scale sets those points' measurements to 0.
    blank_scaling: Array = field(default_factory=lambda: np.array([[0], [np.inf]]), repr=False, kw_only=True)
    whole_cloud = True

    def fit(self, x: Clouds) -> None:
        zero_or_one = indicators(x)
        self.measurements = [channel for channel in x.non_spatial if channel not in zero_or_one]
        values = x.points[self.measurements]

        self.levels = []
        strongest = np.zeros(len(values))
        for levels in categorical_columns(x, zero_or_one):
            categories = category_of(x.points[levels])
            strengths = np.array([dependence(measurement, categories) for measurement in values])
            if strengths.sum() > strongest.sum():
                self.levels = levels
                strongest = strengths

        if self.levels:
            scaling = scaling_by_category(values, x.points[self.levels])
            scaling[:, :, strongest == 0] = [[0], [1]]  # This location and scale change nothing.
            self.scaling = scaling[:-1]
            self.blank_scaling = scaling[-1]

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        if not self.levels:
            return x
        each_category = np.broadcast_arrays(*self.scaling, self.blank_scaling)  # The default has only one column.
        scaling = np.stack(each_category, axis=2)  # (2, measurements, categories)
        categories = category_of(x.points[self.levels])
        location, scale = scaling.take(categories, axis=2)
        return x.with_channels(self.measurements, (x.points[self.measurements] - location) / scale)


def scaling_by_category(values: Array, one_hot: Array) -> Array:
    """Return the location and scale of the values at each level of a one-hot column, and last at points with none."""
    categories = category_of(one_hot)
    overall = location_and_scale(values)
    scalings = []
    for category in range(len(one_hot) + 1):
        own = values[:, categories == category]
        scalings.append(location_and_scale(own) if own.shape[1] >= FEWEST_IN_CATEGORY else overall)
    return np.array(scalings)


@dataclass
class Count(Transform):
    """Tell the net how many points each cloud had, which it cannot tell from a sample.

    The logarithm of that number becomes a shared channel, which is one with the same value at all of a set's points.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = [np.ones((10, 3)), np.ones((100, 3))]
    >>> T.Compose([T.Count()]).fit(clouds)(clouds).shared.round(1).tolist()
    [[2.3], [4.6]]
    """

    whole_cloud = True

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        return x.with_shared(np.log(x.counts)[:, None])


@dataclass
class UnitSphere(Transform):
    """Centre each cloud and scale it into the unit sphere: p -> (p - centre) / radius.

    The centre is the mean of the points, and the radius is the distance to the farthest. Marked points count for
    neither.

    Parameters
    ----------
    size, position : bool
        Whether log(radius), and the centre, are given back to the net as shared channels.
    limit : float
        Marked points may lie outside the sphere. Their coordinates are clipped to this.
    up : {None, "x", "y", "z"}
        For a tile of a scene, where one height must be the same number in every tile. Heights along this axis then
        start at the lowest point and are not clipped, and every tile is divided by the training tiles' median radius.
    other_units : float
        A tile that is this many times wider or narrower than those is in other units, and is divided by its own.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = [np.array([[10.0, 5], [14, 5]])]
    >>> T.Compose([T.UnitSphere()]).fit(clouds)(clouds).clouds()[0].tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """

    size: bool = False
    position: bool = False
    limit: float = 2
    up: str | None = None
    other_units: float = 3
    tile_radius: float = learned()
    whole_cloud = True

    def fit(self, x: Clouds) -> None:
        self.tile_radius = 0
        if self.up:
            offsets, _ = x.centred()
            self.tile_radius = float(np.median(self._radius(x, offsets)))

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        offsets, centre = x.centred()
        radius = self._radius(x, offsets)
        if usual := self.tile_radius:
            in_usual_units = (usual / self.other_units < radius) & (radius < usual * self.other_units)
            radius[in_usual_units] = usual

        # Heights start at each set's lowest point. Without `up`, no axis is a height, and nothing moves.
        is_height = self._is_height(x)
        heights = offsets[is_height] * x.inlier  # An outlier counts as lying at the centre.
        lowest = np.minimum.reduceat(heights, x.starts, axis=1)
        offsets[is_height] -= x.at_points(lowest)

        offsets /= x.at_points(np.where(radius > 0, radius, 1))
        limits = np.where(is_height, np.inf, self.limit)[:, None]
        offsets.clip(-limits, limits, out=offsets)

        x = replace(x.with_channels(x.spatial, offsets), centre=centre.T, radius=radius)
        if self.position:
            x = x.with_shared(x.centre)
        if self.size:
            x = x.with_shared(log_radius(x)[:, None])
        return x

    def _is_height(self, x: Clouds) -> Array:
        """Say of each coordinate whether it is the one that points up."""
        return np.array([axis == self.up for axis in "xyz"[: x.dimensions]], bool)

    def _radius(self, x: Clouds, offsets: Array) -> Array:
        """Return the distance from each set's centre to its farthest inlier. Heights do not count."""
        is_horizontal = ~self._is_height(x)
        squares = is_horizontal @ (offsets * offsets)  # A product with a mask sums the squares over its axes.
        return np.sqrt(np.maximum.reduceat(np.where(x.inlier, squares, 0), x.starts))


def log_radius(x: Clouds) -> Array:
    """Return the logarithm of each cloud's former radius. It is NaN for a single point, which has no size."""
    return np.log(np.where(x.radius > 0, x.radius, np.nan))


@dataclass
class Standardize(Transform):
    """Give each channel mean 0 and deviation 1 over the training data: z = (x - mean) / deviation.

    The outermost half percent of the values, at each end, are clipped before those two are measured. The shared
    channels are standardised too, but not the one-hot category, nor what `Neighbourhoods` added.

    Parameters
    ----------
    tail : float
        Beyond so many deviations, z grows only as log(1 + excess), so that moment 6 stays in range.
    dtype : str
        The precision of the result.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = np.random.default_rng(0).normal(500, 20, (8, 100, 3))
    >>> x = T.Compose([T.Standardize()]).fit(clouds)(clouds)
    >>> abs(round(float(x.points.mean()), 1)), round(float(x.points.std()), 1)
    (0.0, 1.0)
    """

    tail: float = 6
    dtype: str = "float32"
    scaling: Array = learned()
    set_scaling: Array = learned()
    after_augmenting = on_device = True

    def fit(self, x: Clouds) -> None:
        location, scale = location_and_scale(x.own_values)
        width = scale[x.spatial].max(initial=0)
        for axis in x.spatial:
            if scale[axis] < FLAT_THICKNESS * width:
                scale[axis] = 1  # Its own scale would blow rounding errors up to the size of the cloud.
        self.scaling = np.array([location, scale])

        shared = np.zeros((len(x), 0)) if x.shared is None else to_numpy(x.shared)
        before_category = shared.shape[1] - x.categories
        self.set_scaling = location_and_scale(shared.T[:before_category])

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        xp = x.layout.xp

        def standardize_first_channels(values: Array, scaling: Array) -> Array:
            count = scaling.shape[1]
            result = xp.empty(values.shape, self.dtype)
            result[:count] = standardize(values[:count], scaling, self.tail)
            result[count:] = values[count:]
            return result

        shared = x.shared
        if shared is not None:
            shared = standardize_first_channels(shared.T, self.set_scaling).T
            shared = xp.where(xp.isnan(shared), 0, shared)  # A size that is unknown counts as the usual one.
        return replace(x, points=standardize_first_channels(x.points, self.scaling), shared=shared)
