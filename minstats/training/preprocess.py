"""From a user's cloud, in any place and units, to numbers near 1. All of it runs in float64."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsWarning
from minstats.training.sampling import canonical_order, thin

# Under "shape", each cloud's coordinates are centred and scaled into the unit sphere. What follows a plus is
# handed back to the net as a per-set feature. "none" leaves every cloud where it is.
MODES = ("shape", "shape+size", "shape+position", "shape+size+position", "none")
TAIL = 6  # Beyond this many standard deviations values are compressed, so that moment 6 stays in range.


def spatial_channels(channels: Sequence[str] | None, count: int) -> list[int]:
    """The coordinates: the channels named x, y and z, or without names the first three."""
    if channels is None:
        return list(range(min(count, 3)))
    names = [name.lower() for name in channels]
    return [names.index(axis) for axis in "xyz" if axis in names] if "x" in names and "y" in names else []


def outlier_distance(distances: Array) -> float:
    """The distance from a cloud's centre beyond which its points are strays."""
    d, n = np.sort(distances), len(distances)
    if n < 16:  # In a handful of points, none is a stray.
        return math.inf
    i, few = np.arange(3 * n // 4 - 1, n - 1), (n - 1) * 95 // 100
    here, gap = d[i], d[i + 1] - d[i]
    # The body may end where the outermost 5% lie three times as far out as the rest, or behind a gap that is
    # wide both for the cloud and for the spacing of the points before it. A tail that only thins out has none.
    ends = (i >= few) & ((d[i + 1] > 3 * d[few]) | (gap > np.maximum(0.15 * here, 3 * (here - d[i - 5]))))
    ends |= gap > 30 * here  # Up to a quarter may be missing returns, written as zeros beside survey coordinates.
    ends &= here > 0
    return float(here[ends.argmax()]) if ends.any() else math.inf


@dataclass
class Pose:
    """Where a cloud lies and how large it is, leaving its stray points aside."""

    order: Array  # All the rows, in canonical order.
    body: Array  # The same without the strays.
    centre: Array
    radius: float

    @staticmethod
    def of(cloud: Array, spatial: list[int]) -> "Pose":
        order = body = canonical_order(cloud).astype(np.int32)
        xyz, n = cloud.T[spatial].take(order, axis=1).astype(np.float64, copy=False), len(cloud)
        centre = np.sort(xyz)[:, n // 2].copy()
        xyz -= centre[:, None]
        # The median is safe from far strays. The mean of what it leaves is the sharper centre for finding near ones.
        for _ in range(2):
            distances = np.sqrt(np.einsum("cn,cn->n", xyz, xyz))
            if not (inside := distances <= outlier_distance(distances)).all():
                body, xyz = body[inside], xyz[:, inside]
            offset = xyz.sum(axis=1) / len(body)
            xyz -= offset[:, None]
            centre += offset
        return Pose(order, body, centre, math.sqrt(np.einsum("cn,cn->n", xyz, xyz).max()))

    @property
    def size(self) -> float:
        return math.log(self.radius) if self.radius else math.nan


def location_and_scale(values: Array) -> Array:
    """The mean and standard deviation of each column, which a few outliers cannot dominate."""
    result = []
    for column in values.T:
        column = column[~np.isnan(column)] if not np.isnan(column).all() else np.zeros(1)
        clipped = column.clip(*np.quantile(column, [0.005, 0.995]))
        noise = 1e-13 * abs(clipped.mean()) + 1e-300  # A channel that varies only by rounding is constant.
        result.append((clipped.mean(), next((s for s in (clipped.std(), column.std()) if s > noise), 1.0)))
    return np.array(result).reshape(-1, 2).T


def standardize(values: Array, location: Array, scale: Array) -> Array:
    z = (values - location) / scale
    if z.size and np.abs(z).max() > TAIL:
        inside = z.clip(-TAIL, TAIL)
        z = inside + np.sign(z) * np.log1p(np.abs(z - inside))
    return z


@dataclass
class Preprocessor:
    mode: str
    spatial: list[int]
    keep_strays: bool = False  # Whether the statistics see them.
    point_scaling: Any = None  # (location, scale) of each channel, after `normalize`.
    set_scaling: Any = None  # The same for `removed`.
    spread: Any = None  # The usual standard deviation of each channel within one cloud, after scaling.
    limits: Any = None  # (low, high) of `measures`, beyond which a cloud is unlike any in training.

    def fit(self, clouds: list[Array], poses: list[Pose]) -> "Preprocessor":
        some = thin(np.arange(len(clouds)), 2000)
        points = [self.normalize(clouds[i][thin(self.rows(poses[i]), 256)], poses[i]) for i in some]
        self.point_scaling = location_and_scale(np.concatenate(points))
        if self.mode != "none":  # In the unit sphere, a flat cloud's thickness is rounding and no more.
            scale = self.point_scaling[1]
            scale[[c for c in self.spatial if scale[c] < 1e-12]] = 1
        self.spread = np.median([x.std(axis=0) for x in points], axis=0) / self.point_scaling[1]
        self.set_scaling = location_and_scale(np.array([self.removed(pose) for pose in poses]))

        seen = np.array([self.measures(cloud, pose) for cloud, pose in zip(clouds, poses, strict=True)])
        low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        # "Far outside" is three times too large or small, or as far again as the training clouds lay apart.
        margin = np.concatenate([[math.log(3)], np.maximum((high - low)[1:], np.tile(self.point_scaling[1], 2))])
        self.limits = np.array([low - margin, high + margin])
        return self

    @staticmethod
    def restored(record: dict[str, Any]) -> "Preprocessor":
        arrays = ("point_scaling", "set_scaling", "spread", "limits")
        fields: dict[str, Any] = record | {name: np.array(record[name], float) for name in arrays}
        return Preprocessor(**fields)

    @property
    def channels(self) -> int:
        """How many channels the net gets from it, per point and per set."""
        return len(self.spread) + int(self.set_scaling.shape[1])

    def keeps(self, what: str) -> bool:
        return self.mode == "none" or what in self.mode

    def rows(self, pose: Pose) -> Array:
        return pose.order if self.keep_strays or self.mode == "none" else pose.body

    def normalize(self, rows: Array, pose: Pose) -> Array:
        rows = rows.astype(np.float64)
        if self.mode != "none":
            xyz = (rows[:, self.spatial] - pose.centre) / (pose.radius or 1)
            rows[:, self.spatial] = xyz.clip(-2, 2)  # Only strays lie outside the unit sphere.
        return rows

    def removed(self, pose: Pose) -> list[float]:
        return [pose.size] * ("size" in self.mode) + list(pose.centre) * ("position" in self.mode)

    def points(self, rows: Array, pose: Pose) -> Array:
        """Some rows of a cloud, as the net takes them."""
        return standardize(self.normalize(rows, pose), *self.point_scaling)

    def per_set(self, poses: list[Pose], one_hot: Array) -> Array:
        """The net's per-set features."""
        removed = np.array([self.removed(pose) for pose in poses])
        removed = np.where(np.isnan(removed), self.set_scaling[0], removed)
        return np.hstack([standardize(removed, *self.set_scaling), one_hot])

    def measures(self, cloud: Array, pose: Pose) -> Array:
        """The log of the size, then each channel's mean, then its range: NaN for what the net never learns of."""
        x = cloud[thin(self.rows(pose), 4096)].T.astype(np.float64, order="C")
        means, ranges = x.sum(axis=1) / x.shape[1], x.max(axis=1) - x.min(axis=1)
        ranges[self.spatial] = np.nan
        if not self.keeps("position"):
            means[self.spatial] = np.nan
        # Where position matters, so do the units, and size is what shows them.
        return np.concatenate([[np.nan if self.mode == "shape" else pose.size], means, ranges])

    def warn_if_unfamiliar(self, cloud: Array, pose: Pose, name: str, channels: tuple[str, ...] | None) -> None:
        values, (low, high) = self.measures(cloud, pose), self.limits
        for i in np.flatnonzero((values < low) | (values > high))[:1]:
            columns = channels or [f"channel {c}" for c in range(cloud.shape[1])]
            what = ["size", *(f"mean of {c}" for c in columns), *(f"range of {c}" for c in columns)][i]
            value, a, b = np.exp([values[i], low[i], high[i]]) if i == 0 else (values[i], low[i], high[i])
            warnings.warn(
                f"{name}: its {what}, {value:.4g}, is far outside the training range (the model accepts {a:.4g} to "
                f"{b:.4g}) and matters to this model, so the prediction is a guess: check the units",
                MinstatsWarning,
                stacklevel=4,
            )
