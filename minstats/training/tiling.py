"""A segmenter that learned from tiles labels a larger scene in tiles of that size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from minstats.core.backend import Array
from minstats.data.tiles import Grid, side_for
from minstats.training.pose import Pose
from minstats.training.posed import PosedSplit
from minstats.training.sampling import thin


@dataclass(frozen=True)
class Tiling:
    """The training tiles."""

    side: float
    widest: float
    points: float
    is_sure: bool  # Whether they are known to be tiles, and not only shaped like them.

    @staticmethod
    def of(data: PosedSplit, setting: float | str, up: str | None) -> "Tiling | None":
        """Tiles have one size and fill their rectangles, as objects do not. If they lie apart, that settles it."""
        if setting == "none" or len(data.spatial) < 2:
            return None
        some = data.take(thin(np.arange(len(data)), 200))
        plans = [x[thin(pose.body, 4096)][:, data.spatial[:2]] for x, pose in zip(some.clouds, some.poses, strict=True)]
        extents = np.array([np.ptp(plan, axis=0) for plan in plans])
        usual = np.median(extents, axis=0)
        side, points = float(usual.max()), float(np.median(data.counts()))
        if setting != "auto":
            return Tiling(float(setting), float(setting), points, True)
        if not side or not data.are_shapes() or data.one_hot.shape[1] or (up or "z") != "z":
            return None
        alike = (abs(extents - usual) <= 0.1 * usual).all(axis=1)
        if np.mean(alike & [fills_its_rectangle(*plan.T) for plan in plans]) <= 0.5:
            return None
        apart = bool(np.std([plan.mean(axis=0) for plan in plans], axis=0).max() > side / 2)
        return Tiling(side, float(extents.max()), points, apart)

    def side_in(self, x: Array, y: Array) -> float:
        """The width of this cloud's tiles, or 0 if it is no scene."""
        if len(x) <= 2 * self.points:
            return 0
        extent = max(np.ptp(np.quantile(v, [0.01, 0.99])) for v in (x, y))
        if extent <= 1.5 * self.widest:
            return 0
        # In other units, or far sparser, tiles of the same width would be nearly empty.
        even = side_for(x, y, self.points)
        side = self.side if even < 3 * self.side else even * self.is_sure
        return side if extent > 1.5 * side else 0

    def pose(self, cloud: Array, spatial: list[int]) -> Pose:
        """A scene is never seen whole, so it has the pose of a typical tile."""
        x, y = (cloud[:, axis] for axis in spatial[:2])
        if not (side := self.side_in(x, y)):
            return Pose.of(cloud, spatial)
        tiles = sorted((rows for _, rows in Grid.over(x, y, side).cells(x, y)), key=len)
        rows = tiles[np.searchsorted(np.cumsum([len(rows) for rows in tiles]), len(cloud) / 2)]
        pose = Pose.of(cloud[rows], spatial, "keep")
        return Pose(rows[pose.order], rows[pose.present], rows[pose.body], pose.centre, pose.radius, side)


def fills_its_rectangle(x: Array, y: Array) -> bool:
    """Whether the points reach the corners, as a disc's do not, and every ninth of it."""
    width = np.ptp(x) + np.ptp(y)
    if not min(np.ptp(x + y), np.ptp(x - y)) > 0.8 * width:
        return False
    return len(np.unique(Grid.over(x, y, width, fewest=3).keys(x, y))) == 9


def tiles_of(scene: PosedSplit, rows: list[Array], zeros: str) -> PosedSplit:
    """These parts of a split's only set, as sets."""
    clouds = [scene.clouds[0][each] for each in rows]
    poses = [Pose.of(cloud, scene.spatial, zeros) for cloud in clouds]
    return replace(scene.take([0] * len(rows)), clouds=clouds, poses=poses, labels=None)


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
    sums: dict[
        tuple[int, int], Array
    ] = {}  # For each open cell: its weighted scores, and in a last column the weights.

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
