"""The hash by which a checkpoint of format 1 knew its training data.

It is a hash of the preprocessed sets, and depends on every bit. So this is format 1's arithmetic, step for step: even
another order of a sum would break it.
"""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.estimators.files.migration.pipelines import OLD_STRAYS, OLD_TAIL
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.tasks.task import Task
from minstats.transforms.cleaning import sorted_order
from minstats.transforms.clouds import channels_named
from minstats.transforms.sampling import thin
from minstats.transforms.standard_scores import standardize

# The scales were measured on so many sets, and on so many points of each.
OLD_SCALED_SETS = 2000
OLD_SCALED_POINTS = 256
OLD_SHARE_WITH_STRAYS = 0.25  # If more of a segmenter's sets had strays, those counted toward the scales.


@dataclass(frozen=True)
class MeasuredCloud:
    """A cloud, with the sphere that holds all of it but its strays."""

    values: Array
    spatial: list[int]
    all_rows: Array  # In sorted order.
    body_rows: Array  # The same without the strays.
    centre: Array
    radius: float

    def normalized(self, normalize: str, with_strays: bool, most_points: int) -> Array:
        """Return an even sample of the points, which lie in the unit sphere unless `normalize` is "none"."""
        rows = thin(self.all_rows if with_strays else self.body_rows, most_points)
        values = self.values[rows].astype(float)
        if normalize != "none":
            centred = values[:, self.spatial] - self.centre
            values[:, self.spatial] = (centred / (self.radius or 1)).clip(-2, 2)
        return values


def format_1_hash(data: Examples, task: Task, normalize: str, points: int, dtype: str) -> str:
    """Return the hash that format 1 would have given these training sets under this normalisation."""
    spatial = spatial_channels(data)
    clouds = [measured_cloud(cloud, spatial) for cloud in data.clouds]
    share_with_strays = np.mean([len(cloud.body_rows) < len(cloud.all_rows) for cloud in clouds])
    scales_see_strays = normalize == "none" or bool(task.per_point and share_with_strays > OLD_SHARE_WITH_STRAYS)

    some = thin(np.arange(len(clouds)), OLD_SCALED_SETS)
    samples = [clouds[i].normalized(normalize, scales_see_strays, OLD_SCALED_POINTS) for i in some]
    scaling = scaling_of(np.concatenate(samples), [] if normalize == "none" else spatial)

    most_points = max(4 * points, 4096)
    keeps_strays = scales_see_strays or task.per_point
    kept = [cloud.normalized(normalize, keeps_strays, most_points) for cloud in clouds]
    values = np.vstack([standardize(own.T, scaling, OLD_TAIL).T for own in kept]).astype(dtype)
    sizes = np.array(list(map(len, kept)))
    targets = task.targets(data)
    if task.per_point:
        pairs = zip(targets, clouds, strict=True)
        targets = np.concatenate([codes[thin(cloud.all_rows, most_points)] for codes, cloud in pairs])
    return hashlib.sha256(values.tobytes() + sizes.tobytes() + targets.tobytes()).hexdigest()


def spatial_channels(data: Examples) -> list[int]:
    """The old formats took x, y and z for the coordinates, or without names the first three channels."""
    if data.channels:
        return channels_named(data.channels, "xyz")
    return list(range(min(data.clouds[0].shape[1], 3)))


def measured_cloud(cloud: Array, spatial: list[int]) -> MeasuredCloud:
    """Start from the median. Then, twice, drop the strays and move to the mean of the other points."""
    all_rows = sorted_order(cloud.T)
    body_rows = all_rows
    xyz = cloud.T[spatial].take(all_rows, axis=1).astype(float)
    centre = np.sort(xyz)[:, len(all_rows) // 2].copy()
    xyz -= centre[:, None]
    strays = T.Strays(**OLD_STRAYS)
    for _ in range(2):
        if len(body_rows) >= strays.fewest:
            distances = np.sqrt(np.einsum("cn,cn->n", xyz, xyz))
            (end_of_body,) = strays.end(np.sort(distances)[None])
            is_inside = distances <= end_of_body
            if not is_inside.all():  # Indexing changes the layout in memory, and with it the rounding of the sum.
                body_rows = body_rows[is_inside]
                xyz = xyz[:, is_inside]
        offset = xyz.sum(axis=1) / len(body_rows)
        xyz -= offset[:, None]
        centre += offset
    radius = math.sqrt(np.einsum("cn,cn->n", xyz, xyz).max())
    return MeasuredCloud(cloud, spatial, all_rows, body_rows, centre, radius)


def scaling_of(points: Array, normalized_channels: list[int]) -> Array:
    """Return a row of the channels' means over a row of their deviations, both with the extremes clipped."""
    scaling = []
    for channel, column in enumerate(points.T):
        clipped = column.clip(*np.quantile(column, [0.005, 0.995]))
        mean = clipped.mean()
        rounding = 1e-13 * abs(mean) + 1e-300
        deviation = clipped.std()
        if deviation <= rounding:  # Only the extremes vary.
            deviation = column.std()
        is_flat_axis = channel in normalized_channels and deviation < 1e-12
        if deviation <= rounding or is_flat_axis:
            deviation = 1.0
        scaling.append((mean, deviation))
    return np.array(scaling).T
