"""A few large scenes as many tiles to train on. Neighbouring tiles are alike, so they are held out by area."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from minstats.data.dataset import Dataset, Split
from minstats.data.messages import Message, notice
from minstats.data.tiles import Grid, side_for
from minstats.errors import MinstatsError

TILES = 100  # Are wanted, as far as these limits on the points of one allow:
FEWEST_POINTS, MOST_POINTS = 400, 4096
AREA = 2  # An area is this many tiles wide.
FEW_SCENES = 10


def are_scenes(split: Split, channels: Sequence[str]) -> bool:
    """Whether the clouds are too few or too large to learn from whole, and wider than high, as trees are not."""
    if not {"x", "y"} <= set(channels):
        return False
    least = 4 * (FEWEST_POINTS if len(split) < FEW_SCENES else MOST_POINTS)
    axes = [channels.index(axis) for axis in "xyz" if axis in channels]
    samples = (cloud[:: len(cloud) // 10_000 + 1, axes] for cloud in split.clouds)
    extents = np.median([np.ptp(np.quantile(x, [0.01, 0.99], axis=0), axis=0) for x in samples], axis=0)
    return bool(np.median([len(cloud) for cloud in split.clouds]) >= least and extents.argmax() < 2)


def cut_into_tiles(split: Split, side: float, plan: Sequence[int] = (0, 1)) -> Split:
    """Each scene's tiles, as sets whose `groups` are areas. `plan` holds the channels of x and y."""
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


def tiled(dataset: Dataset, side: float | None) -> Dataset:
    """With its training and validation scenes cut. Test scenes stay whole, as they will in use."""
    if dataset.task != "segment" or not {"x", "y"} <= set(dataset.channels):
        raise MinstatsError(Message(f"{dataset.name}: needs x, y and a label for each point", "`tile` cuts only those"))
    train, plan = dataset.train, [dataset.channels.index(axis) for axis in "xy"]
    total, largest = sum(map(len, train.clouds)), max(train.clouds, key=len)
    x, y = (largest[:, axis] for axis in plan)
    side = side or float(f"{side_for(x, y, np.clip(total / TILES, FEWEST_POINTS, MOST_POINTS)):.3g}")
    if side < side_for(x, y, 4):
        problem = f"{dataset.name}: tiles {side:g} wide would hold under 4 points each"
        raise MinstatsError(Message(problem, "`tile` is in the units of x and y"))
    tiles = cut_into_tiles(train, side, plan)
    hint = "`tile` sets another width, or none"
    notice(Message(f"{dataset.name}: cut into {len(tiles):,} tiles, each about {side:g} wide", hint))
    loaders = dataset.loaders | {"train": lambda: tiles}
    if "validation" in loaders:
        loaders["validation"] = partial(lambda load: cut_into_tiles(load(), side, plan), loaders["validation"])
    return replace(dataset, loaders=loaders, recipe=dataset.recipe | {"tile": side})
