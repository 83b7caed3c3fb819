"""The statistics of each point's neighbourhoods, as further channels for the net."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from minstats.core.backend import Array
from minstats.core.neighbourhood import around
from minstats.errors import MinstatsError
from minstats.transforms.clouds import Clouds
from minstats.transforms.sampling import Sample, random_parts
from minstats.transforms.scaling import log_radius
from minstats.transforms.standard_scores import location_and_scale, standardize
from minstats.transforms.transform import Transform, learned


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
    size_scaling: Array = learned()
    scaling: Array = learned()
    after_augmenting = True

    def fit(self, x: Clouds) -> None:
        if len(x.spatial) < 2:
            raise MinstatsError("neighbours need the coordinates x and y, and these sets have none")
        self.input_scaling = location_and_scale(x.points[: len(x.names)])
        self.input_scaling[1, x.spatial] = np.linalg.norm(x.centred()[0]) / len(x.rows) ** 0.5 or 1
        self.size_scaling = location_and_scale(log_radius(x)[None])
        views = Sample(self.view).apply(x)
        self.scaling = location_and_scale(self._features(views, Sample(16).apply(views)))

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        if x.needed or x.sizes.max() <= self.view:
            views = Sample(self.view).apply(x, rng)
            x = Sample(x.needed or self.view).apply(views, rng)
            features = self._features(views, x)
        else:
            parts = [random_parts(own, self.view) for own in np.split(np.arange(len(x.rows)), x.starts[1:])]
            sets = np.repeat(np.arange(len(x)), list(map(len, parts)))
            columns = [part for own in parts for part in own]
            views = x.take(np.concatenate(columns), sets, np.array(list(map(len, columns))))
            features = self._features(views, views).take(np.concatenate(columns).argsort(), axis=1)
        return replace(x, points=np.vstack([x.points, self.weight * standardize(features, self.scaling, self.tail)]))

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        yield self.apply(replace(x, needed=x.needed or self.points))

    def _others(self, x: Clouds) -> list[int]:
        return [channel for channel in range(len(x.names)) if channel not in x.spatial][: self.means]

    def _features(self, views: Clouds, centres: Clouds) -> Array:
        """(features, centres), before they are standardised."""
        d, others, ks = len(views.spatial), len(self._others(views)), np.atleast_1d(self.k).tolist()
        channels = views.spatial + self._others(views)
        location, scale = self.input_scaling[:, channels, None]

        def as_tables(x: Clouds) -> list[Array]:
            values = ((x.points[channels] - location) / scale).clip(-1e9, 1e9)  # Their squares must fit float32.
            return np.split(values.T.astype(self.dtype, order="C"), x.starts[1:])

        table = around(as_tables(views), as_tables(centres), ks, d).T
        log_size = self.size_scaling[1] * standardize(log_radius(views)[None], self.size_scaling, self.tail)[0]
        (i, j), features = np.triu_indices(d), []
        for k, own in zip(ks, np.split(np.ascontiguousarray(table), len(ks)), strict=True):
            r, mean, covariance, extremes, rest, slopes = np.split(own, np.cumsum([1, d, len(i), 2 * d, others]))
            r = r + self.epsilon
            shifts = {"density": np.log((views.sizes / k).clip(1)) / 2, "absolute": np.nan_to_num(log_size)}
            shift = np.repeat(shifts.get(self.radius, np.zeros(len(views))), centres.sizes).astype(r.dtype)
            mean, covariance = mean / r, covariance / (r * r)
            if self.invariant:
                trace, norm = covariance[i == j].sum(axis=0), np.sqrt((2 - (i == j)).astype(r.dtype) @ covariance**2)
                features += [np.log(r) + shift, np.linalg.norm(mean, axis=0), trace, norm, rest]
            else:
                features += [np.log(r) + shift, mean, covariance, extremes / r, rest]
                features += [slopes / r] if others <= self.covariances else []
        return np.vstack(features)

    def sources(self, x: Clouds) -> Array:
        """For each new channel, a row with the share that each of the cloud's own channels has in it."""
        d, own = len(x.spatial), np.eye(len(x.names))
        shape, others = own[x.spatial].mean(axis=0), list(own[self._others(x)])
        slopes = others * d if len(others) <= self.covariances and not self.invariant else []
        geometric = 4 if self.invariant else 1 + 3 * d + d * (d + 1) // 2
        return np.array(([shape] * geometric + others + slopes) * np.size(self.k))
