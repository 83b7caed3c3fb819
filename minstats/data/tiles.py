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

WANTED_TILES = 100  # The number of tiles to aim for, as long as the points in each stay within these limits:
FEWEST_TILE_POINTS = 400  # Fewer show too little of a point's surroundings.
MOST_TILE_POINTS = 4096  # More make a step of training slow.
FEWEST_USABLE_POINTS = 4  # Tiles with fewer suggest that their width was given in the wrong units.
FEWEST_TILES_A_SCENE = 4  # A cloud that would give fewer is learned whole.
AREA = 2  # The width in tiles of an area: a square of neighbouring tiles, which form one group.
FEW_SCENES = 10  # With fewer clouds than this, even small tiles are better than learning from them whole.
EXTENT_SAMPLE = 10_000  # The points from which a cloud's extent is judged,
EXTENT_QUANTILES = (0.01, 0.99)  # between these quantiles, so that strays do not count.
SIDE_SEARCH_STEPS = 8
LEAST_SIZE_RATIO = 0.75  # That search ends once the wanted size of a tile over its typical size lies between these.
MOST_SIZE_RATIO = 1.33
MOST_CELLS_AN_AXIS = 2**30  # Along one axis, so that a cell's two numbers fit one integer.


def as_tile(setting: float | str) -> float | str:
    """Check the setting `tile`, which is a width, "auto" or "none"."""
    if setting in ("auto", "none"):
        return setting
    with suppress(TypeError, ValueError):
        width = float(setting)
        if 0 < width < math.inf:
            return width
    raise MinstatsError(f"tile is auto, none, or a width above 0, not {setting!r}")


@dataclass(frozen=True)
class Grid:
    """Equal cells that cover a cloud's bounding box exactly, so that none at its edge is a sliver."""

    origin: Array  # The lowest x and y.
    steps: Array  # A cell's width along x and along y.
    shape: Array  # The number of cells along each.

    @staticmethod
    def over(x: Array, y: Array, side: float, fewest: int = 1) -> "Grid":
        """Lay cells about `side` wide over these points, at least `fewest` along each axis."""
        origin = np.array([x.min(), y.min()], float)
        extent = np.array([np.ptp(x), np.ptp(y)], float)
        shape = np.round(extent / side).clip(fewest, MOST_CELLS_AN_AXIS).astype(np.int64)
        return Grid(origin, np.where(extent > 0, extent / shape, side), shape)

    def place(self, values: Array, axis: int) -> Array:
        """Measure coordinates along an axis in cells from the origin."""
        return (values - self.origin[axis]) / self.steps[axis]

    def keys(self, x: Array, y: Array) -> Array:
        """Number each point's cell (i, j) as i * shape[1] + j."""
        return self._index(x, 0) * self.shape[1] + self._index(y, 1)

    def _index(self, values: Array, axis: int) -> Array:
        last = self.shape[axis] - 1
        return self.place(values, axis).astype(np.int64).clip(0, last)

    def cells(self, x: Array, y: Array) -> Iterator[tuple[tuple[int, int], Array]]:
        """Go through the cells that have points, in order, with the rows of each."""
        keys = self.keys(x, y)
        row_type = np.min_scalar_type(-len(keys))  # The smallest signed type, since a scene's rows fill much memory.
        order = np.argsort(keys, kind="stable").astype(row_type)
        keys.sort()
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        cells = [divmod(key, int(self.shape[1])) for key in keys[starts].tolist()]
        return zip(cells, np.split(order, starts[1:]), strict=True)


def side_for(x: Array, y: Array, points: float) -> float:
    """Find the side of a grid's cells at which a typical point's cell holds about this many points."""
    count = len(x)
    width = float(max(np.ptp(x), np.ptp(y)))
    share = min(points / count, 1)
    side = width * math.sqrt(share) or 1.0
    if count <= points:
        return side
    # The bounding box may be mostly empty, as around a road, or with one far point. So that guess is corrected.
    for _ in range(SIDE_SEARCH_STEPS):
        _, cell_sizes = np.unique(Grid.over(x, y, side).keys(x, y), return_counts=True)
        cell_sizes.sort()
        typical_size = cell_sizes[np.searchsorted(cell_sizes.cumsum(), count / 2)]  # That of the median point's cell.
        ratio = points / typical_size
        if LEAST_SIZE_RATIO < ratio < MOST_SIZE_RATIO:
            break
        side *= math.sqrt(ratio)
    return side


def are_scenes(clouds: Sequence[Array], channels: Sequence[str]) -> bool:
    """Tell whether the clouds are too few or too large to learn from whole, and wider than high, as trees are not."""
    if not {"x", "y"}.issubset(channels):
        return False
    tile_points = FEWEST_TILE_POINTS if len(clouds) < FEW_SCENES else MOST_TILE_POINTS
    are_large = np.median([len(cloud) for cloud in clouds]) >= FEWEST_TILES_A_SCENE * tile_points
    axes = [channels.index(axis) for axis in "xyz" if axis in channels]
    extents = np.median([_extent(cloud, axes) for cloud in clouds], axis=0)
    are_wide = extents.argmax() < 2  # The longest extent is along x or y.
    return bool(are_large and are_wide)


def _extent(cloud: Array, axes: list[int]) -> Array:
    step = len(cloud) // EXTENT_SAMPLE + 1
    low, high = np.quantile(cloud[::step, axes], EXTENT_QUANTILES, axis=0)
    return high - low


def _ground_plan(scene: Array, plan: Sequence[int]) -> list[Array]:
    """Return a scene's x and y. `plan` has the indices of those two channels."""
    return [scene[:, axis] for axis in plan]


def _side_in_largest(scenes: Sequence[Array], plan: Sequence[int], points: float) -> float:
    """Find the side of a square that holds this many points of the largest scene."""
    x, y = _ground_plan(max(scenes, key=len), plan)
    return side_for(x, y, points)


def usual_side(scenes: Sequence[Array], plan: Sequence[int]) -> float:
    """Find the width of the tiles that gives about a hundred of them, rounded to three digits."""
    total = sum(map(len, scenes))
    tile_points = np.clip(total / WANTED_TILES, FEWEST_TILE_POINTS, MOST_TILE_POINTS)
    return float(f"{_side_in_largest(scenes, plan, tile_points):.3g}")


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
    clouds = []
    labels = []
    names = []
    areas = []
    scenes = []  # The scene of each tile.
    for scene, (cloud, own_labels, name) in enumerate(zip(split.clouds, split.labels, split.names, strict=True)):
        x, y = _ground_plan(cloud, plan)
        for (i, j), rows in Grid.over(x, y, side).cells(x, y):
            clouds.append(cloud[rows])
            labels.append(own_labels[rows])
            names.append(f"{name}, tile {i} {j}")
            areas.append(f"{name}, area {i // AREA} {j // AREA}")
            scenes.append(scene)
    # A tile has the category and the group of its scene, if the scenes have any.
    categories = split.categories and [split.categories[scene] for scene in scenes]
    groups = split.groups and [split.groups[scene] for scene in scenes]
    return Split(clouds, labels, names, categories, groups or areas)


def tiled(dataset: Dataset, side: float) -> Dataset:
    """Cut a data set's training and validation scenes into tiles. Test scenes stay whole, as they will in use."""
    if dataset.task != "segment" or not {"x", "y"}.issubset(dataset.channels):
        raise MinstatsError(Message(f"{dataset.name}: needs x, y and a label for each point", "`tile` cuts only those"))
    train = dataset.train
    plan = [dataset.channels.index(axis) for axis in "xy"]
    if side < _side_in_largest(train.clouds, plan, FEWEST_USABLE_POINTS):
        problem = f"{dataset.name}: tiles {side:g} wide would hold under {FEWEST_USABLE_POINTS} points each"
        raise MinstatsError(Message(problem, "`tile` is in the units of x and y"))
    tiles = cut_into_tiles(train, side, plan)
    hint = "`tile` sets another width, or none"
    notice(Message(f"{dataset.name}: cut into {len(tiles):,} tiles, each about {side:g} wide", hint))
    loaders = dataset.loaders | {"train": lambda: tiles}
    if load := loaders.get("validation"):
        loaders["validation"] = lambda: cut_into_tiles(load(), side, plan)
    return replace(dataset, loaders=loaders, recipe=dataset.recipe | {"tile": side})
