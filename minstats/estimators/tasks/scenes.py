"""Scenes, such as aerial surveys. A segmenter learns from their tiles, and labels a scene in tiles of that size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np

from minstats.core.backend import Array
from minstats.data.dataset import Split
from minstats.data.tiles import AREA, Grid, cut_into_tiles, side_for
from minstats.estimators.inputs.examples import Examples, fingerprints
from minstats.transforms.clouds import channels_named
from minstats.transforms.sampling import thin

APART = 0.5  # Tiles lie apart if their centres are scattered by this share of their width.
MEASURED_CLOUDS = 200  # So many show well enough how large the clouds are, and where they lie.
EDGE_QUANTILES = (0.002, 0.998)  # A few far points do not move a cloud's edges.
SAME_EXTENT = 0.1  # A tile's extent differs from the usual one by at most this share.
FILLED_DIAGONAL = 0.8  # The share of its box's diagonals that a tile spans at least. A disc spans 0.71.
EDGE_WEIGHT = 1e-3  # A point at the edge of a scene lies at the edge of its only tile, and needs some weight there.
CELLS_OF_A_TILE = tuple(product((0, 1), repeat=2))  # As steps from the tile's first cell.
Cell = tuple[int, int]


def plan_of(data: Examples) -> list[int]:
    """Return the channels of x and y, if there are any. They are a cloud's ground plan: its view from above."""
    if data.channels:
        return channels_named(data.channels, "xy")
    return list(range(data.clouds[0].shape[1]))[:2]


def has_x_and_y(data: Examples) -> bool:
    """Return whether the clouds have a ground plan, without which they cannot be cut into tiles."""
    return len(plan_of(data)) >= 2


def some_plans(data: Examples) -> Iterator[Array]:
    """Yield the x and y of some of the clouds."""
    for i in thin(np.arange(len(data)), MEASURED_CLOUDS):
        yield data.clouds[i][:, plan_of(data)]


def extents_and_centres(data: Examples) -> tuple[Array, Array]:
    """Return the extents and the centres, in x and y, of some of the clouds."""
    edges = [np.quantile(plan, EDGE_QUANTILES, axis=0, method="nearest") for plan in some_plans(data)]
    low, high = np.stack(edges, axis=1)
    return high - low, (high + low) / 2


def lie_apart(data: Examples) -> bool:
    """Return whether the clouds lie in different places, as the parts of a survey do."""
    if len(data) == 1:
        return True
    extents, centres = extents_and_centres(data)
    scatter = centres.std(axis=0).max()
    return bool(scatter > APART * np.median(extents))


def are_tiles(data: Examples) -> bool:
    """Return whether the clouds lie apart, and most have one size and fill their rectangles, as objects do not."""
    if len(data) == 1 or not lie_apart(data):
        return False
    extents, _ = extents_and_centres(data)
    usual = np.median(extents, axis=0)
    has_usual_size = (abs(extents - usual) <= SAME_EXTENT * usual).all(axis=1)
    is_filled = [fills_its_rectangle(*plan.T) for plan in some_plans(data)]
    return bool(np.mean(has_usual_size & is_filled) > 0.5)


def fills_its_rectangle(x: Array, y: Array) -> bool:
    """Return whether the points reach the corners of their bounding box, and every ninth of it."""
    corner_to_corner = np.ptp(x) + np.ptp(y)  # How far x + y and x - y range in a full rectangle.
    shorter_diagonal = min(np.ptp(x + y), np.ptp(x - y))
    if shorter_diagonal <= FILLED_DIAGONAL * corner_to_corner:
        return False
    # Cells of this side would be larger than the box, so the grid has its fewest cells: 3 by 3.
    ninths = Grid.over(x, y, side=corner_to_corner, fewest=3).keys(x, y)
    return len(np.unique(ninths)) == 9


def tiles_of(data: Examples, side: float) -> Examples:
    """Cut the scenes into tiles. Neighbouring ones are alike, so an area is a group, unless the scenes have groups."""
    has_groups = len(np.unique(data.groups)) < len(data)
    groups = list(map(str, data.groups)) if has_groups else None
    # A tile keeps its scene's category. So with each scene's number as that, the tiles tell where they came from.
    numbers = [str(i) for i in range(len(data))]
    tiles = cut_into_tiles(Split(data.clouds, data.labels, data.names, numbers, groups), side, plan_of(data))
    scene_of_each = np.array(tiles.categories, int)

    _, group_codes = np.unique(np.array(tiles.groups), return_inverse=True)
    return replace(
        data.take(scene_of_each).with_clouds(tiles.clouds, tiles.labels),
        names=tiles.names,
        groups=group_codes,
        places=np.arange(len(scene_of_each)),
        fingerprints=fingerprints(tiles.clouds),
    )


def areas(data: Examples, scene: int) -> Array:
    """Return the number of the area in which each point of a scene lies. Areas are taken to be independent."""
    x, y = (data.clouds[scene][:, axis] for axis in plan_of(data))
    grid = Grid.over(x, y, AREA * data.tiles[scene])
    _, numbers = np.unique(grid.keys(x, y), return_inverse=True)
    return numbers


@dataclass(frozen=True)
class Tiling:
    """The size of the training tiles, and the limits beyond which a new cloud is a scene that must be cut up."""

    side: float  # The usual width of a training tile.
    widest: float
    points: float  # The usual number of a training tile's points.
    in_other_units: bool = True  # Whether a far sparser scene is cut into tiles with the usual number of points.
    wider: float = 1.5  # A scene is more than so many times as wide as any tile,
    denser: float = 2  # and has more than so many times a tile's points.
    sparser: float = 3  # It is far sparser if a tile with the usual points would be so many times as wide.
    trimmed: float = 0.01  # This share of the points, at each end, does not count toward a cloud's width.

    @staticmethod
    def of(data: Examples, setting: float | str) -> "Tiling | None":
        """Describe these training tiles, given the setting `tile`."""
        if setting == "none":
            return None
        points = float(np.median(data.counts))
        if setting != "auto":
            return Tiling(float(setting), float(setting), points)
        extents, _ = extents_and_centres(data)
        side = np.median(extents, axis=0).max()
        return Tiling(float(f"{side:.2g}"), float(f"{extents.max():.2g}"), points)  # Rounded, to be no one tile's own.

    def width_for(self, x: Array, y: Array) -> float:
        """Return the width of this cloud's tiles, or 0 if it is no scene."""
        if len(x) <= self.denser * self.points:
            return 0
        edges = [self.trimmed, 1 - self.trimmed]
        extent = max(np.ptp(np.quantile(values, edges)) for values in (x, y))
        if extent <= self.wider * self.widest:
            return 0

        side_with_usual_points = side_for(x, y, self.points)
        if side_with_usual_points < self.sparser * self.side:
            side = self.side
        elif self.in_other_units:  # Tiles of the same width would be nearly empty.
            side = side_with_usual_points
        else:
            return 0.0
        return side if extent > self.wider * side else 0


def typical_tile(cloud: Array, plan: list[int], side: float) -> Array:
    """Return a typical tile of a scene: half of the scene's points lie in fuller tiles."""
    x, y = (cloud[:, axis] for axis in plan[:2])
    cells = dict(Grid.over(x, y, side).cells(x, y))
    tiles = sorted(cells.values(), key=len)
    points_so_far = np.cumsum([len(rows) for rows in tiles])
    middle = np.searchsorted(points_so_far, len(cloud) / 2)
    return cloud[tiles[middle]]


def blended(
    x: Array, y: Array, side: float, scores_of: Callable[[list[Array]], list[Array]]
) -> Iterator[tuple[Array, Array]]:
    """Score a scene in overlapping tiles, and yield groups of its rows with the weighted means of their tiles' scores.

    `scores_of` takes the rows of each tile in one strip of the scene, and returns the scores of each.

    A tile is 2 by 2 cells, so most points lie in four. Its weight falls to 0 at its edges, which leaves no seams.
    """
    grid = Grid.over(x, y, side / 2, fewest=2)
    cells = dict(grid.cells(x, y))
    # For each cell that more tiles may cover: its weighted scores, and in a last column the weights.
    sums: dict[Cell, Array] = {}

    def add_tile(first: Cell, own_cells: list[Cell], rows: Array, scores: Array) -> None:
        i, j = first
        along_x = tent(grid.place(x[rows], 0) - i)
        along_y = tent(grid.place(y[rows], 1) - j)
        weights = (len(rows) * along_x * along_y)[:, None]  # A nearly empty tile knows little.
        weighted = np.hstack([weights * scores, weights]).astype(scores.dtype)
        ends = np.cumsum([len(cells[cell]) for cell in own_cells])
        for cell, part in zip(own_cells, np.split(weighted, ends[:-1]), strict=True):
            sums[cell] = sums.get(cell, 0) + part

    def finish_cells(before_strip: float) -> Iterator[tuple[Array, Array]]:
        for cell in [cell for cell in sums if cell[0] < before_strip]:
            total = sums.pop(cell)
            yield cells[cell], total[:, :-1] / total[:, -1:]

    tiles = overlapping_tiles(cells, grid)
    for i, group in groupby(tiles, key=lambda first: first[0]):
        yield from finish_cells(before_strip=i)
        strip = list(group)
        tile_rows = [np.concatenate([cells[cell] for cell in tiles[first]]) for first in strip]
        for first, rows, scores in zip(strip, tile_rows, scores_of(tile_rows), strict=True):
            add_tile(first, tiles[first], rows, scores)
    yield from finish_cells(before_strip=np.inf)


def overlapping_tiles(cells: Iterable[Cell], grid: Grid) -> dict[Cell, list[Cell]]:
    """Return which of these cells each tile of the grid covers. A tile goes by its first cell, and they are sorted."""
    last_i, last_j = grid.shape - 2
    tiles = defaultdict(list)
    for (i, j), (step_i, step_j) in product(cells, CELLS_OF_A_TILE):
        first_i = i - step_i
        first_j = j - step_j
        if 0 <= first_i <= last_i and 0 <= first_j <= last_j:
            tiles[first_i, first_j].append((i, j))
    return dict(sorted(tiles.items()))


def tent(place: Array) -> Array:
    """Return the weight of a place from 0 to 2 across a tile: 1 in the middle, and nearly 0 at the edges."""
    return 1 - abs(place - 1) + EDGE_WEIGHT
