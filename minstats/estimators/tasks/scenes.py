"""Scenes, such as aerial surveys. A segmenter learns from their tiles, and labels a scene in tiles of that size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from minstats.core.backend import Array
from minstats.data.dataset import Split
from minstats.data.tiles import AREA, Grid, cut_into_tiles, side_for
from minstats.estimators.inputs.examples import Examples, fingerprints
from minstats.transforms.clouds import channels_named
from minstats.transforms.sampling import thin

APART = 0.5  # Tiles lie apart if their centres are scattered by this share of their width.


def plan_of(data: Examples) -> list[int]:
    """The channels of x and y, if there are any."""
    return (channels_named(data.channels, "xy") if data.channels else list(range(data.clouds[0].shape[1])))[:2]


def extents_and_centres(data: Examples) -> tuple[Array, Array]:
    """Of some of the clouds, in x and y."""
    plans = (data.clouds[i][:, plan_of(data)] for i in thin(np.arange(len(data)), 200))
    low, high = np.array([np.quantile(plan, [0.002, 0.998], axis=0, method="nearest") for plan in plans]).swapaxes(0, 1)
    return high - low, (high + low) / 2


def lie_apart(data: Examples) -> bool:
    extents, centres = extents_and_centres(data)
    return bool(len(data) == 1 or centres.std(axis=0).max() > APART * np.median(extents))


def are_tiles(data: Examples) -> bool:
    """Tiles have one size, fill their rectangles and lie apart, as objects do not."""
    extents = extents_and_centres(data)[0]
    alike = (abs(extents - np.median(extents, axis=0)) <= 0.1 * np.median(extents, axis=0)).all(axis=1)
    filled = [fills_its_rectangle(*data.clouds[i][:, plan_of(data)].T) for i in thin(np.arange(len(data)), 200)]
    return bool(len(data) > 1 and lie_apart(data) and np.mean(alike & filled) > 1 / 2)


def fills_its_rectangle(x: Array, y: Array) -> bool:
    """Whether the points reach the corners, as a disc's do not, and every ninth of it."""
    width = np.ptp(x) + np.ptp(y)
    if not min(np.ptp(x + y), np.ptp(x - y)) > 0.8 * width:
        return False
    return len(np.unique(Grid.over(x, y, width, fewest=3).keys(x, y))) == 9


def tiles_of(data: Examples, side: float) -> Examples:
    """The scenes' tiles. Neighbouring ones are alike, so an area is a group, unless the scenes have groups."""
    scenes = [str(i) for i in range(len(data))]
    groups = list(map(str, data.groups)) if len(np.unique(data.groups)) < len(data) else None
    tiles = cut_into_tiles(Split(data.clouds, data.labels, data.names, scenes, groups), side, plan_of(data))
    data = data.take(np.array(tiles.categories, int)).with_clouds(tiles.clouds, tiles.labels)
    codes = np.unique(np.array(tiles.groups), return_inverse=True)[1]
    places = np.arange(len(data))
    return replace(data, names=tiles.names, groups=codes, places=places, fingerprints=fingerprints(tiles.clouds))


def areas(data: Examples, i: int) -> Array:
    """The area of each point of a scene. Areas are taken to be independent of one another."""
    x, y = (data.clouds[i][:, axis] for axis in plan_of(data))
    return np.unique(Grid.over(x, y, AREA * data.tiles[i]).keys(x, y), return_inverse=True)[1]


@dataclass(frozen=True)
class Tiling:
    """The training tiles, and how much larger than they a scene is."""

    side: float
    widest: float
    points: float
    in_other_units: bool = True  # Whether a far sparser scene is cut into tiles with the usual number of points.
    wider: float = 1.5
    denser: float = 2
    sparser: float = 3
    trimmed: float = 0.01  # This share of the points, at each end, does not count toward a cloud's width.

    @staticmethod
    def of(data: Examples, setting: float | str) -> "Tiling | None":
        if setting == "none":
            return None
        extents, points = extents_and_centres(data)[0], float(np.median(data.counts))
        if setting == "auto":
            side, widest = np.median(extents, axis=0).max(), extents.max()
            return Tiling(float(f"{side:.2g}"), float(f"{widest:.2g}"), points)  # Rounded, to be no one tile's own.
        return Tiling(float(setting), float(setting), points)

    def width_for(self, x: Array, y: Array) -> float:
        """The width of this cloud's tiles, or 0 if it is no scene."""
        if len(x) <= self.denser * self.points:
            return 0
        extent = max(np.ptp(np.quantile(v, [self.trimmed, 1 - self.trimmed])) for v in (x, y))
        if extent <= self.wider * self.widest:
            return 0
        even = side_for(x, y, self.points)  # In other units, tiles of the same width would be nearly empty.
        side = self.side if even < self.sparser * self.side else even * self.in_other_units
        return side if extent > self.wider * side else 0


def typical_tile(cloud: Array, plan: list[int], side: float) -> Array:
    """Half of the scene's points lie in fuller tiles."""
    x, y = (cloud[:, axis] for axis in plan[:2])
    tiles = sorted((rows for _, rows in Grid.over(x, y, side).cells(x, y)), key=len)
    return cloud[tiles[np.searchsorted(np.cumsum([len(rows) for rows in tiles]), len(cloud) / 2)]]


def blended(
    x: Array, y: Array, side: float, scores_of: Callable[[list[Array]], list[Array]]
) -> Iterator[tuple[Array, Array]]:
    """Rows of a scene with their scores, strip by strip. `scores_of` gives those of some tiles, from their rows.

    A tile is 2 by 2 cells, so most points lie in four. Its weight falls to 0 at its edges, which leaves no seams.
    """
    grid = Grid.over(x, y, side / 2, fewest=2)
    cells = dict(grid.cells(x, y))
    last = grid.shape - 2
    corners = {(i - a, j - b) for i, j in cells for a in (0, 1) for b in (0, 1)}
    # For each open cell: its weighted scores, and in a last column the weights.
    sums: dict[tuple[int, int], Array] = {}

    def finished(before: float) -> Iterator[tuple[Array, Array]]:
        for cell in [cell for cell in sums if cell[0] < before]:
            total = sums.pop(cell)
            yield cells[cell], total[:, :-1] / total[:, -1:]

    inside = sorted((i, j) for i, j in corners if 0 <= i <= last[0] and 0 <= j <= last[1])
    for i, column in groupby(inside, key=lambda corner: corner[0]):
        yield from finished(i)
        own = {j: [c for a in (0, 1) for b in (0, 1) if (c := (i + a, j + b)) in cells] for _, j in column}
        tiles = [np.concatenate([cells[cell] for cell in each]) for each in own.values()]
        for (j, each), rows, scores in zip(own.items(), tiles, scores_of(tiles), strict=True):
            u, v = 1 - abs(grid.place(x[rows], 0) - i - 1), 1 - abs(grid.place(y[rows], 1) - j - 1)
            weights = (len(rows) * (u + 1e-3) * (v + 1e-3))[:, None]  # A nearly empty tile knows little.
            weighted = np.hstack([weights * scores, weights]).astype(scores.dtype)
            for cell, part in zip(each, np.split(weighted, np.cumsum([len(cells[c]) for c in each[:-1]])), strict=True):
                sums[cell] = sums.get(cell, 0) + part
    yield from finished(np.inf)
