"""Point clouds stacked in arrays (B, n, C): PointNet's HDF5 release, or one HDF5 or NPZ file like it."""

import re
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np

from minstats.data.channels import LABELS
from minstats.data.cloud import Cloud
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, Split
from minstats.data.formats.arrays import TRIPLES, read_arrays, stacked_tables
from minstats.data.formats.decode import read_lines
from minstats.data.labels import parse_labels
from minstats.data.layouts.features import select, shared_channels
from minstats.data.layouts.targets import infer_task, labels_for
from minstats.data.messages import Message, error_context, listing
from minstats.data.read import check_file

SPLIT_IN_NAME = re.compile(r"(?:.*_)?(train|val|test)\d*\.(?:h5|hdf5|npz)")


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Files named like ply_data_train0.h5 or test.npz, by split."""
    splits = defaultdict(list)
    for path in sorted(folder.iterdir()):
        match = SPLIT_IN_NAME.fullmatch(path.name)
        if match and not path.name.startswith("."):
            splits[SPLIT_NAMES[match[1]]].append(path)
    return splits


def stacks(path: Path, options: Options) -> Dataset:
    splits = split_files(path) if path.is_dir() else {"train": [path]}
    class_names = _class_names(path / "shape_names.txt")

    @cache
    def read(split: str) -> dict[str, Cloud]:
        return {name: c for file in splits[split] for name, c in _read_stack(file, options, class_names).items()}

    first = read(options.first_split(splits))
    channels, unused = shared_channels(path, first)
    task = options.task or infer_task(path, first)

    def load(split: str) -> Split:
        clouds = read(split)
        return Split([select(n, c, channels) for n, c in clouds.items()], labels_for(task, clouds), list(clouds))

    recipe = {"up": "y"} if class_names else {}
    loaders = {split: partial(load, split) for split in splits}
    return Dataset(path.resolve().stem, task, channels, {**loaders}, recipe, unused=unused)


def _class_names(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with error_context(path):
        check_file(path)
        return [line.strip() for line in read_lines(path) if line.strip()]


def _read_stack(path: Path, options: Options, class_names: list[str]) -> dict[str, Cloud]:
    with error_context(path):
        check_file(path)
        points, others = read_arrays(path)
        tables = stacked_tables(points, others, options.columns)
        # PointNet's part files hold both: `pid` for each point, and `label` for each shape.
        usual = (*(() if options.task == "classify" else ("pid",)), *LABELS)
        name = options.label_column or next((name for name in usual if name in others), "label")
        if name not in others:
            raise ValueError(Message(f"has no array {name!r} among: {listing(others)}", "`label_column` names one"))
        if others[name].shape not in ((len(points),), (len(points), 1), points.shape[:2]):
            raise ValueError(f"holds labels of shape {others[name].shape} for points of shape {points.shape}")
        labels = parse_labels(others[name].ravel()).reshape(len(points), -1)
        if class_names and labels.dtype.kind == "i" and labels.shape[1] == 1:
            if not 0 <= labels.min() <= labels.max() < len(class_names):
                raise ValueError(f"holds a label outside the {len(class_names)} classes of shape_names.txt")
            labels = np.array(class_names)[labels]
    left_out = tuple(other for other in others if other != name and other not in TRIPLES)
    clouds = {}
    for i, table in enumerate(tables):
        with error_context(f"{path}[{i}]"):
            cloud = table.cloud(options.features)
        each = np.broadcast_to(labels[i], len(table))
        clouds[f"{path}[{i}]"] = Cloud(cloud.points, cloud.channels, each, cloud.unused + left_out)
    return clouds
