"""The statistics of each point's neighbourhoods, as further channels for the net."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.core.neighbourhood import around
from minstats.errors import MinstatsError
from minstats.transforms.clouds import Clouds
from minstats.transforms.sampling import Sample, random_parts
from minstats.transforms.scaling import log_radius
from minstats.transforms.standard_scores import location_and_scale, standardize
from minstats.transforms.transform import Transform, learned

FITTED_CENTRES = 16  # The features' scales are measured at so many points of each cloud.
LARGEST_INPUT = 1e9  # Values are clipped to this, since their squares must fit float32.


@dataclass
class Neighbourhoods(Transform):
    """Describe each point by its k nearest neighbours, in further channels.

    With r the distance to the last neighbour, they are log(r), and then, in units of r, the mean, covariance, min and
    max of the neighbours' offsets. Each other channel adds its mean there, and its covariance with the offsets. These
    are the `local_statistics`, standardised.

    Parameters
    ----------
    k : int or list of int
        The sizes of the neighbourhoods.
    view : int
        The most points among which neighbours are found. A denser cloud is dealt at random into parts of this size.
    radius : {"density", "relative", "absolute"}
        On a surface of n points, r shrinks as 1 / sqrt(n), and "density" undoes that. "relative" leaves r as a share
        of the cloud's radius, and "absolute" gives it in the cloud's own units, as the length of a bond needs.
    invariant : bool
        Whether to keep only what turning leaves alone: the length of the mean, and the covariance's trace and norm.
    weight : float
        The new channels' deviation. They are many, and at 1 they would drown a point's own in a short training.
    means, covariances : int
        The most other channels that are averaged, and the most for which covariances are taken at all.
    epsilon : float
        It is added to r, which is 0 where points coincide.
    tail, dtype
        As in `Standardize`.
    points : int, optional
        A prediction describes only so many points of each view, and the others serve as their neighbours. By default
        it describes them all.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = np.random.default_rng(0).normal(size=(4, 50, 3))
    >>> T.Compose([T.UnitSphere(), T.Neighbourhoods(k=8)]).fit(clouds)(clouds).channels
    19
    """

    k: int | Sequence[int] = 16
    view: int = 4096
    radius: Literal["density", "relative", "absolute"] = "density"
    invariant: bool = False
    weight: float = 0.25
    means: int = 16
    covariances: int = 4
    epsilon: float = 1e-4
    tail: float = 6
    dtype: str = "float32"
    points: int | None = None
    input_scaling: Array = learned()  # It brings the channels near 1 first, and all the coordinates to one unit.
    size_scaling: Array = learned()  # The location and scale of the clouds' log(radius).
    scaling: Array = learned()  # The location and scale of each feature.
    after_augmenting = True

    def fit(self, x: Clouds) -> None:
        if x.dimensions < 2:
            raise MinstatsError("neighbours need the coordinates x and y, and these sets have none")
        offsets, _ = x.centred()
        rms_radius = np.linalg.norm(offsets) / x.total_points**0.5
        location, scale = location_and_scale(x.own_values)
        scale[x.spatial] = rms_radius or 1
        self.input_scaling = np.array([location, scale])
        self.size_scaling = location_and_scale(log_radius(x)[None])
        views = Sample(self.view).apply(x)
        centres = Sample(FITTED_CENTRES).apply(views)
        self.scaling = location_and_scale(self._features(views, centres))

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        if x.needed or x.sizes.max() <= self.view:
            # One view of each cloud is enough. Only the points that are needed are described, and kept.
            views = Sample(self.view).apply(x, rng)
            centres = Sample(x.needed or self.view).apply(views, rng)
            features = self._features(views, centres)
        else:
            centres = x
            features = self._features_in_parts(x)
        return centres.with_more_channels(self.weight * standardize(features, self.scaling, self.tail))

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        yield self.apply(replace(x, needed=x.needed or self.points))

    def _averaged_channels(self, x: Clouds) -> list[int]:
        return x.non_spatial[: self.means]

    def _has_channel_covariances(self, averaged_count: int) -> bool:
        """Say whether so many averaged channels also give their covariances with the offsets."""
        return not self.invariant and averaged_count <= self.covariances

    def _features_in_parts(self, x: Clouds) -> Array:
        """Describe every point of clouds that are too dense for one view, by dealing them into several."""
        parts: list[Array] = []
        for own in np.split(np.arange(x.total_points), x.starts[1:]):
            parts += random_parts(own, self.view)
        columns = np.concatenate(parts)
        sets = x.layout.owner[[part[0] for part in parts]]
        views = x.take(columns, sets, [len(part) for part in parts])
        former_order = columns.argsort()
        return self._features(views, views).take(former_order, axis=1)

    def _features(self, views: Clouds, centres: Clouds) -> Array:
        """Describe each of the centres by its neighbours in its view, as (features, centres), not yet standardised."""
        ks = np.atleast_1d(self.k).tolist()
        averaged = self._averaged_channels(views)
        channels = views.spatial + averaged
        scaled_views = self._scaled(views, channels)
        scaled_centres = self._scaled(centres, channels)
        local_statistics = around(scaled_views, scaled_centres, ks, views.dimensions)  # A row for each centre.
        statistics_by_k = np.split(np.ascontiguousarray(local_statistics.T), len(ks))

        features = []
        for k, statistics in zip(ks, statistics_by_k, strict=True):
            log_factor = np.repeat(self._log_radius_factor(views, k), centres.sizes).astype(statistics.dtype)
            features += self._in_units_of_r(statistics, log_factor, views.dimensions, len(averaged))
        return np.vstack(features)

    def _scaled(self, x: Clouds, channels: list[int]) -> list[Array]:
        """Bring these channels near 1, and return them as an (n, C) array for each cloud."""
        location, scale = self.input_scaling[:, channels, None]
        values = (x.points[channels] - location) / scale
        values = values.clip(-LARGEST_INPUT, LARGEST_INPUT)
        return np.split(values.T.astype(self.dtype, order="C"), x.starts[1:])

    def _log_radius_factor(self, views: Clouds, k: int) -> Array:
        """Return what is added to log(r) in each view, as `radius` asks."""
        if self.radius == "density":  # r sqrt(n / k) does not depend on n.
            return np.log((views.sizes / k).clip(1)) / 2
        if self.radius == "absolute":  # r times the cloud's radius, over the usual radius, is in the data's units.
            _, scale = self.size_scaling
            (z,) = standardize(log_radius(views)[None], self.size_scaling, self.tail)
            log_of_ratio = scale * z  # log(radius / usual radius), but damped in the tails, as z is.
            return np.nan_to_num(log_of_ratio)
        return np.zeros(len(views))

    def _in_units_of_r(self, statistics: Array, log_factor: Array, d: int, averaged_count: int) -> list[Array]:
        """Turn the rows of the `local_statistics` for one k into features, in which only the first depends on r."""
        i, j = np.triu_indices(d)  # The covariance comes as its upper triangle.
        ends = np.cumsum([1, d, len(i), 2 * d, averaged_count])
        r, mean, covariance, extremes, averages, channel_covariances = np.split(statistics, ends)
        r = r + self.epsilon
        log_r = np.log(r) + log_factor
        mean = mean / r
        covariance = covariance / (r * r)

        if self.invariant:
            on_diagonal = i == j
            trace = covariance[on_diagonal].sum(axis=0)
            # |C|^2 = sum_ij C_ij^2, in which each entry off the diagonal occurs twice.
            occurrences = np.where(on_diagonal, 1, 2).astype(r.dtype)
            norm = np.sqrt(occurrences @ covariance**2)
            return [log_r, np.linalg.norm(mean, axis=0), trace, norm, averages]

        features = [log_r, mean, covariance, extremes / r, averages]
        if self._has_channel_covariances(averaged_count):
            features.append(channel_covariances / r)
        return features

    def sources(self, x: Clouds) -> Array:
        """Return a row for each new channel, with the share that each of the cloud's own channels has in it."""
        d = x.dimensions
        oriented_count = 1 + 3 * d + d * (d + 1) // 2  # log(r); the mean, min and max; and the covariance.
        invariant_count = 4  # log(r), the mean's length, and the covariance's trace and norm.
        geometric_count = invariant_count if self.invariant else oriented_count
        one_channel = np.eye(len(x.names))
        all_coordinates = one_channel[x.spatial].mean(axis=0)
        averages = list(one_channel[self._averaged_channels(x)])
        rows = [all_coordinates] * geometric_count + averages
        if self._has_channel_covariances(len(averages)):
            rows += averages * d
        return np.array(rows * np.size(self.k))
