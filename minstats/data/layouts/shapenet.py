"""ShapeNet-part, as `benchmark_v0` (.pts and .seg files) or `benchmark_v0_normal` (one .txt a shape)."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from minstats.data.cache import cached
from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import NORMALS, XYZ
from minstats.data.columns.schema import Schema
from minstats.data.dataset import Dataset, Split
from minstats.data.finding import progress
from minstats.data.formats.decode import decode
from minstats.data.formats.rows import parse_rows
from minstats.data.messages import error_context, listing, notice
from minstats.data.named.recipes import RECIPES
from minstats.data.read import check_file, read_list
from minstats.errors import MinstatsError

WITH_NORMALS = (*XYZ, *NORMALS)
# Each category's folder, its name, and its parts among the benchmark's 50.
CATEGORIES = {
    "02691156": ("Airplane", range(0, 4)),
    "02773838": ("Bag", range(4, 6)),
    "02954340": ("Cap", range(6, 8)),
    "02958343": ("Car", range(8, 12)),
    "03001627": ("Chair", range(12, 16)),
    "03261776": ("Earphone", range(16, 19)),
    "03467517": ("Guitar", range(19, 22)),
    "03624134": ("Knife", range(22, 24)),
    "03636649": ("Lamp", range(24, 28)),
    "03642806": ("Laptop", range(28, 30)),
    "03790512": ("Motorbike", range(30, 36)),
    "03797390": ("Mug", range(36, 38)),
    "03948459": ("Pistol", range(38, 41)),
    "04099429": ("Rocket", range(41, 44)),
    "04225987": ("Skateboard", range(44, 47)),
    "04379243": ("Table", range(47, 50)),
}
PART_NAMES = {part: f"{name}/{i}" for name, parts in CATEGORIES.values() for i, part in enumerate(parts, 1)}


def is_shapenet(folder: Path) -> bool:
    return (folder / "synsetoffset2category.txt").is_file()


def shapenet_part(folder: Path) -> Dataset:
    """Load either layout, with the benchmark's part numbers, 0 to 49, as labels."""
    has_normals = not any(folder.glob("*/points"))
    pattern = "*.txt" if has_normals else "points/*.pts"
    files = {f"{code}/{file.stem}": file for code in CATEGORIES for file in sorted((folder / code).glob(pattern))}
    if not files:
        raise MinstatsError(f"{folder}: has ShapeNet-part's list of categories, but none of their shapes")

    def load(split: str, names: list[str]) -> Split:
        if missing := [name for name in names if name not in files]:
            notice(f"{folder}: {len(missing):,} listed {split} shapes are missing: {listing(missing, 3)}")
        paths = {name: files[name] for name in names if name in files}
        if not paths:
            raise MinstatsError(f"{folder}: holds none of the {split} shapes")
        sources = list(paths.values())
        if not has_normals:
            sources += map(_seg_file, paths.values())

        def read() -> dict[str, Cloud]:
            return {name: _read_shape(name, paths[name]) for name in progress(list(paths), split)}

        clouds = cached(folder, split, sources, read)
        return Split(
            clouds=[cloud.points for cloud in clouds.values()],
            labels=[cloud.labels for cloud in clouds.values() if cloud.labels is not None],
            names=list(clouds),
            categories=[category for category, _ in map(_category, clouds)],
        )

    lists = _read_split_lists(folder) or {"train": list(files)}
    return Dataset(
        name="shapenet_part",
        task="segment",
        channels=WITH_NORMALS if has_normals else XYZ,
        loaders={split: partial(load, split, names) for split, names in lists.items()},
        recipe=dict(RECIPES["shapenet_part"]),
        label_names=PART_NAMES,
        schema=Schema(unused=("column7",) if has_normals else ()),  # The label follows the six channels.
    )


def _read_split_lists(folder: Path) -> dict[str, list[str]]:
    """Return the names of the shapes in each split for which the folder has a list."""
    lists = {}
    for split, short in (("train", "train"), ("validation", "val"), ("test", "test")):
        path = folder / "train_test_split" / f"shuffled_{short}_file_list.json"
        if path.is_file():
            with error_context(path):
                check_file(path)
                names = json.loads(decode(path.read_bytes()))
                lists[split] = sorted({name.removeprefix("shape_data/") for name in names})
    return lists


def _seg_file(path: Path) -> Path:
    return path.parent.with_name("points_label") / f"{path.stem}.seg"


def _category(shape: str) -> tuple[str, range]:
    """Return the category and the parts of a shape, whose name starts with its folder."""
    folder, _, _ = shape.partition("/")
    return CATEGORIES[folder]


def _read_shape(name: str, path: Path) -> Cloud:
    """Read a shape with its labels, which are in its last column or in a file of their own."""
    _, parts = _category(name)
    channels: tuple[str, ...]
    if path.suffix == ".txt":
        channels = WITH_NORMALS
        source = path
        values = _read_numbers(path, len(channels) + 1)
        points = values[:, :-1]
        labels = values[:, -1]
    else:
        channels = XYZ
        source = _seg_file(path)
        points = _read_numbers(path, 3)
        labels = _read_numbers(source, 1)[:, 0] - 1 + parts.start  # A .seg file counts from 1 in each category.
    if len(labels) != len(points):
        raise MinstatsError(f"{source}: holds {len(labels):,} labels for {len(points):,} points")
    if not np.isin(labels, parts).all():
        raise MinstatsError(f"{source}: holds a label that is not one of its category's {len(parts)} parts")
    return Cloud(points, channels, labels.astype(np.uint8))


def _read_numbers(path: Path, width: int) -> Array:
    """Read rows of numbers. The format is known, which saves detecting it in each of 34,000 files."""
    with error_context(path):
        values = parse_rows(read_list(path), width)
        if not np.isfinite(values).all():
            raise ValueError("holds NaN or infinity")
        return values
