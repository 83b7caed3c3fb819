"""From a user's cloud, in any place and units, to numbers near 1. All of it runs in float64."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.training.choices import Choices
from minstats.training.neighbour_features import neighbour_features
from minstats.training.pose import Pose
from minstats.training.posed import PosedSplit
from minstats.training.sampling import rarest, thin
from minstats.training.scaling import location_and_scale, log_scaling, standardize

# The neighbourhoods' many channels start small, or they would drown a point's own in a short training.
NEIGHBOUR_WEIGHT = 0.25


@dataclass
class Preprocessor:
    choices: Choices
    spatial: list[int]
    keep_strays: bool = False  # Whether the statistics see them, and missing returns, whatever the choices.
    logged: list[tuple[int, float, float]] = field(default_factory=list)  # A channel, and its `log_scaling`.
    point_scaling: Any = None  # (location, scale) of each channel, after `normalize`.
    set_scaling: Any = None  # The same for `set_features`.
    spread: Any = None  # The usual standard deviation of each channel within one cloud, after scaling.
    sample_size: int = 0  # The most points of a set that the net saw at a time.
    one_sample: bool = False  # Whether a set's label comes from a single sample of that size.
    view_size: int = 0  # The most points among which it saw neighbourhoods.
    neighbour_scaling: Any = None  # (location, scale) of each of the `neighbour_features`.

    @staticmethod
    def fit(choices: Choices, data: PosedSplit, per_point: bool) -> "Preprocessor":
        # A segmenter trains with its strays. Where they are common, it has learned to expect them.
        common = np.mean([len(pose.body) < len(pose.order) for pose in data.poses]) > 0.25
        self = Preprocessor(choices, data.spatial, bool(common and per_point))
        some = data.take(thin(np.arange(len(data)), 2000))
        samples = [
            cloud[thin(pose.present if self.keep_strays else self.rows(pose), 256)]
            for cloud, pose in zip(some.clouds, some.poses, strict=True)
        ]
        if choices.log == "heavy":
            coordinates = data.spatial if data.geometric or self.mode != "none" else []
            columns = np.concatenate(samples).T
            found = {c: log_scaling(columns[c].astype(float)) for c in range(len(columns)) if c not in coordinates}
            self.logged = [(c, *scaling) for c, scaling in found.items() if scaling]

        points = [self.normalize(sample, pose) for sample, pose in zip(samples, some.poses, strict=True)]
        self.point_scaling = location_and_scale(np.concatenate(points))
        if self.mode != "none":  # In the unit sphere, a flat cloud's thickness is rounding and no more.
            scale = self.point_scaling[1]
            scale[[c for c in self.spatial if scale[c] < 1e-12]] = 1
        self.spread = np.median([x.std(axis=0) for x in points], axis=0) / self.point_scaling[1]
        self.set_scaling = location_and_scale(np.array([self.set_features(pose) for pose in data.poses]))
        largest = max(len(self.rows(pose)) for pose in data.poses)
        self.sample_size = min(choices.points, largest)
        self.view_size = min(max(choices.points, choices.view), largest)
        self.neighbour_scaling = np.zeros((2, 0))
        if choices.neighbours:
            some = data.take(thin(np.arange(len(data)), 200))
            views = [
                self.points(x[thin(self.rows(p), self.view_size)], p)
                for x, p in zip(some.clouds, some.poses, strict=True)
            ]
            picks = [thin(np.arange(len(view)), 64) for view in views]
            self.neighbour_scaling = location_and_scale(self._neighbour_features(views, picks, self.per_set(some)))
        return self

    @staticmethod
    def restored(record: dict[str, Any]) -> "Preprocessor":
        arrays = {
            name: np.array(record[name], float)
            for name in ("point_scaling", "set_scaling", "spread", "neighbour_scaling")
        }
        fields: dict[str, Any] = {**record, **arrays, "choices": Choices(**record["choices"])}
        return Preprocessor(**fields)

    @property
    def mode(self) -> str:
        return self.choices.normalize

    @property
    def channels(self) -> int:
        """How many channels the net gets from it, per point and per set."""
        return self.point_channels + int(self.set_scaling.shape[1])

    @property
    def point_channels(self) -> int:
        return len(self.spread) + int(self.neighbour_scaling.shape[1])

    def rows(self, pose: Pose) -> Array:
        """The rows that the statistics see."""
        if self.keep_strays:
            return pose.order
        return pose.present if self.mode == "none" or self.choices.every_point else pose.body

    def rare_and_other_rows(self, cloud: Array, pose: Pose, rows: Array, size: int) -> tuple[Array, Array]:
        """Those of the rows that every sample of this size must have, and the others."""
        if self.choices.rare_points != "keep" or not 8 <= size < len(rows):
            return rows[:0], rows
        rare = rarest(lambda places: self.points(cloud[rows[places]], pose), len(rows), max(2, size // 128))
        return rows[rare], np.delete(rows, rare)

    def on_log_scale(self, rows: Array) -> Array:
        rows = rows.astype(np.float64)
        for channel, origin, unit in self.logged:
            rows[:, channel] = np.arcsinh((rows[:, channel] - origin) / unit)
        return rows

    def normalize(self, rows: Array, pose: Pose) -> Array:
        rows = self.on_log_scale(rows)
        if self.mode != "none":
            xyz = (rows[:, self.spatial] - pose.centre) / (pose.radius or 1)
            rows[:, self.spatial] = xyz.clip(-2, 2)  # Only strays lie outside the unit sphere.
        return rows

    def points(self, rows: Array, pose: Pose) -> Array:
        """Some rows of a cloud, as the net takes them."""
        return standardize(self.normalize(rows, pose), *self.point_scaling)

    def with_neighbourhoods(self, views: list[Array], shared: Array, picks: list[Array] | None = None) -> list[Array]:
        """Some or all rows of each view of `points`, with what their neighbours in it show. `shared` is `per_set`."""
        picks = picks or [np.arange(len(view)) for view in views]
        points = [view[rows] for view, rows in zip(views, picks, strict=True)]
        if not self.choices.neighbours:
            return points
        features = self._neighbour_features(views, picks, shared)
        features = standardize(features, *self.neighbour_scaling.astype(features.dtype))
        inputs = np.hstack([np.vstack(points), NEIGHBOUR_WEIGHT * features])
        if self.choices.orientation == "none":
            inputs[:, self.spatial] = 0
        return np.split(inputs, np.cumsum([len(rows) for rows in picks[:-1]]))

    def _neighbour_features(self, views: list[Array], picks: list[Array], shared: Array) -> Array:
        units = self.point_scaling[1, self.spatial]  # Each axis was standardised on its own.
        units = units / np.linalg.norm(units) if self.mode == "none" else units
        sizes = shared[:, 0] * self.set_scaling[1, 0] if "size" in self.mode else np.zeros(len(views))
        return neighbour_features(views, picks, self.spatial, units, self.choices, sizes)

    def set_features(self, pose: Pose) -> list[float]:
        """What normalising and sampling take away, where the label depends on it."""
        return [
            *[pose.size] * ("size" in self.mode),
            *list(pose.centre) * ("position" in self.mode),
            *[math.log(len(pose.present))] * ("input" in self.choices.count),
        ]

    def per_set(self, data: PosedSplit) -> Array:
        """The net's shared channels."""
        features = np.array([self.set_features(pose) for pose in data.poses])
        features = np.where(np.isnan(features), self.set_scaling[0], features)
        return np.hstack([standardize(features, *self.set_scaling), data.one_hot])
