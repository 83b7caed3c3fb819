"""Cutting a scene, such as an aerial survey, into square tiles. Its first two coordinates are the ground plan."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError

MOST_CELLS = 2**30  # Along one axis, so that a cell's two numbers fit one integer.


def as_tile(setting: float | str) -> float | str:
    """A width, "auto" or "none"."""
    if setting in ("auto", "none"):
        return setting
    with suppress(TypeError, ValueError):
        if 0 < float(setting) < math.inf:
            return float(setting)
    raise MinstatsError(f"tile is auto, none, or a width above 0, not {setting!r}")


@dataclass(frozen=True)
class Grid:
    """Equal cells that cover a cloud's bounding box exactly, so that none at its edge is a sliver."""

    origin: Array
    steps: Array
    shape: Array

    @staticmethod
    def over(x: Array, y: Array, side: float, fewest: int = 1) -> "Grid":
        origin, extent = np.array([x.min(), y.min()], float), np.array([np.ptp(x), np.ptp(y)], float)
        shape = np.round(extent / side).clip(fewest, MOST_CELLS).astype(np.int64)
        return Grid(origin, np.where(extent > 0, extent / shape, side), shape)

    def place(self, values: Array, axis: int) -> Array:
        """Coordinates along an axis, in cells from the origin."""
        return (values - self.origin[axis]) / self.steps[axis]

    def keys(self, x: Array, y: Array) -> Array:
        """Each point's cell (i, j), as i * shape[1] + j."""
        i, j = (self.place(v, axis).astype(np.int64).clip(0, self.shape[axis] - 1) for axis, v in enumerate((x, y)))
        return i * self.shape[1] + j

    def cells(self, x: Array, y: Array) -> Iterator[tuple[tuple[int, int], Array]]:
        """Each cell that has points, in order, with their rows."""
        keys = self.keys(x, y)
        order = np.argsort(keys, kind="stable").astype(np.min_scalar_type(-len(keys)))
        keys.sort()
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        cells = [divmod(key, int(self.shape[1])) for key in keys[starts].tolist()]
        return zip(cells, np.split(order, starts[1:]), strict=True)


def side_for(x: Array, y: Array, points: float) -> float:
    """The side of a square that holds this many points, where the typical point lies."""
    side = float(max(np.ptp(x), np.ptp(y))) * math.sqrt(min(points / len(x), 1)) or 1.0
    for _ in range(8):  # The bounding box may be mostly empty, as around a road, or with one far point.
        counts = np.sort(np.unique(Grid.over(x, y, side).keys(x, y), return_counts=True)[1])
        ratio = points / counts[np.searchsorted(counts.cumsum(), len(x) / 2)]
        if 0.75 < ratio < 1.33 or len(x) <= points:
            break
        side *= math.sqrt(ratio)
    return side
