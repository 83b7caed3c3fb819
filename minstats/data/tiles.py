"""Cutting a scene, such as an aerial survey, into square tiles. Its first two coordinates are the ground plan."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from minstats.core.backend import Array
from minstats.data.dataset import Dataset, Split
from minstats.data.messages import Message, notice
from minstats.errors import MinstatsError

TILES = 100  # Are wanted, as far as these limits on the points of one allow:
FEWEST_TILE_POINTS, MOST_TILE_POINTS = 400, 4096
AREA = 2  # An area is this many tiles wide.
FEW_SCENES = 10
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


def are_scenes(clouds: Sequence[Array], channels: Sequence[str]) -> bool:
    """Whether the clouds are too few or too large to learn from whole, and wider than high, as trees are not."""
    if not {"x", "y"} <= set(channels):
        return False
    least = 4 * (FEWEST_TILE_POINTS if len(clouds) < FEW_SCENES else MOST_TILE_POINTS)
    axes = [channels.index(axis) for axis in "xyz" if axis in channels]
    samples = (cloud[:: len(cloud) // 10_000 + 1, axes] for cloud in clouds)
    extents = np.median([np.ptp(np.quantile(x, [0.01, 0.99], axis=0), axis=0) for x in samples], axis=0)
    return bool(np.median([len(cloud) for cloud in clouds]) >= least and extents.argmax() < 2)


def usual_side(scenes: Sequence[Array], plan: Sequence[int]) -> float:
    """The width of the tiles that gives about a hundred of them."""
    x, y = (max(scenes, key=len)[:, axis] for axis in plan)
    return float(f"{side_for(x, y, np.clip(sum(map(len, scenes)) / TILES, FEWEST_TILE_POINTS, MOST_TILE_POINTS)):.3g}")


def cut_into_tiles(split: Split, side: float, plan: Sequence[int] = (0, 1)) -> Split:
    """Cut each scene into square tiles, and return those as a `Split`.

    Neighbouring tiles are alike, so each area of 2 by 2 tiles is made a group. Scenes that have groups keep those.

    Parameters
    ----------
    split : Split
        The scenes, with a label for each point.
    side : float
        The width of a tile, in the units of the coordinates.
    plan : pair of int
        The channels of x and y.

    Examples
    --------
    >>> from minstats.data import Split, cut_into_tiles
    >>> scene = np.random.default_rng(0).uniform(0, 100, (5000, 3))
    >>> tiles = cut_into_tiles(Split([scene], [np.zeros(5000, int)], ["field"]), side=25)
    >>> len(tiles), len(set(tiles.groups))
    (16, 4)
    """
    clouds, labels, names, areas, scenes = [], [], [], [], []
    for scene, (cloud, own, name) in enumerate(zip(split.clouds, split.labels, split.names, strict=True)):
        x, y = (cloud[:, axis] for axis in plan)
        for (i, j), rows in Grid.over(x, y, side).cells(x, y):
            clouds.append(cloud[rows])
            labels.append(own[rows])
            names.append(f"{name}, tile {i} {j}")
            areas.append(f"{name}, area {i // AREA} {j // AREA}")
            scenes.append(scene)
    categories, groups = (each and [each[i] for i in scenes] for each in (split.categories, split.groups))
    return Split(clouds, labels, names, categories, groups or areas)


def tiled(dataset: Dataset, side: float) -> Dataset:
    """With its training and validation scenes cut. Test scenes stay whole, as they will in use."""
    if dataset.task != "segment" or not {"x", "y"} <= set(dataset.channels):
        raise MinstatsError(Message(f"{dataset.name}: needs x, y and a label for each point", "`tile` cuts only those"))
    train, plan = dataset.train, [dataset.channels.index(axis) for axis in "xy"]
    x, y = (max(train.clouds, key=len)[:, axis] for axis in plan)
    if side < side_for(x, y, 4):
        problem = f"{dataset.name}: tiles {side:g} wide would hold under 4 points each"
        raise MinstatsError(Message(problem, "`tile` is in the units of x and y"))
    tiles = cut_into_tiles(train, side, plan)
    hint = "`tile` sets another width, or none"
    notice(Message(f"{dataset.name}: cut into {len(tiles):,} tiles, each about {side:g} wide", hint))
    loaders = dataset.loaders | {"train": lambda: tiles}
    if load := loaders.get("validation"):
        loaders["validation"] = lambda: cut_into_tiles(load(), side, plan)
    return replace(dataset, loaders=loaders, recipe=dataset.recipe | {"tile": side})
