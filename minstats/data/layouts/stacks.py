"""Point clouds stacked in arrays (B, n, C): the HDF5 releases of PointNet and ScanObjectNN, or one file like them."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import LABELS, key
from minstats.data.columns.labels import factorize_names, parse_labels
from minstats.data.columns.numbers import MISSING
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, check_groups
from minstats.data.formats.arrays import TRIPLES, read_arrays, stacked_tables
from minstats.data.formats.missing import is_nan, without_missing
from minstats.data.layouts.assembly import assemble
from minstats.data.layouts.shapenet import CATEGORIES, PART_NAMES
from minstats.data.messages import Message, collecting_notes, error_context, listing, notice
from minstats.data.named.recipes import RECIPES
from minstats.data.read import check_file, read_list

SPLIT_IN_NAME = re.compile(rf"(?:.*_)?({'|'.join(SPLIT_NAMES)})\d*(_objectdataset\w*)?\.(?:h5|hdf5|npz)", re.IGNORECASE)
CATEGORY_ARRAYS = ("category", "categories", "label", "labels")


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Files named like ply_data_train0.h5, training_objectdataset.h5 or test.npz, by split."""
    matches = {path: SPLIT_IN_NAME.fullmatch(path.name) for path in sorted(folder.glob("[!.]*"))}
    found = [(path, SPLIT_NAMES[match[1].lower()], match[2] or "") for path, match in matches.items() if match]
    # ScanObjectNN holds the same objects several times over, perturbed in the files with longer names.
    plainest = min((variant for *_, variant in found), key=len, default="")
    splits = defaultdict(list)
    for path, split, variant in found:
        if variant == plainest:
            splits[split].append(path)
    return splits


def stacks(path: Path, options: Options) -> Dataset:
    splits = split_files(path) if path.is_dir() else {"train": [path]}
    used = {file for files in splits.values() for file in files}
    if others := sorted(file.name for file in {*path.glob("[!.]*")} - used if file.suffix in (".h5", ".hdf5", ".npz")):
        notice(f"{path}: skipped files of no split, or of another variant of the data: {listing(others, 3)}")
    # ShapeNet-part's list has a category's folder after its name.
    part_categories = [line.split()[0] for line in _read_list(path / "all_object_categories.txt")]
    class_names = _read_list(path / "shape_names.txt") or part_categories
    groups: dict[str, str] = {}
    categories: dict[str, str] = {}
    seen: dict[str, list[str]] = {}

    @cache
    def read(split: str) -> dict[str, Cloud]:
        clouds: dict[str, Cloud] = {}
        for file in splits[split]:
            with error_context(file):
                own, own_groups, own_categories = _read_stack(file, options, class_names)
            clouds |= own
            groups.update(zip(own, own_groups, strict=False))
            categories.update(zip(own, own_categories, strict=False))
        if groups:  # Each split is read only when it is used, so it is checked then.
            seen[split] = [groups[name] for name in clouds]
            check_groups(path, seen if split == "train" else {"train": seen.get("train", []), split: seen[split]})
        return clouds

    unread = dict.fromkeys(splits, ())
    dataset = assemble(path, unread, read, options, groups=groups, categories=categories, group_column=options.groups)
    if dataset.task == "segment" and part_categories and {*part_categories} <= {n for n, _ in CATEGORIES.values()}:
        return replace(dataset, recipe=dict(RECIPES["shapenet_part"]), label_names=PART_NAMES)
    is_y_up = class_names or any("_objectdataset" in file.name for file in used)
    return replace(dataset, recipe={"up": "y"} if is_y_up else {})


def _read_list(path: Path) -> list[str]:
    return read_list(path) if path.is_file() else []


def _read_stack(path: Path, options: Options, class_names: list[str]) -> tuple[dict[str, Cloud], list[str], list[str]]:
    """The clouds, and their groups and categories if they have any."""
    check_file(path)
    points, others = read_arrays(path)
    tables = stacked_tables(points, others)
    if options.columns:
        beside = list(tables[0].columns)[points.shape[2] :]  # Normals and colours from arrays of their own.
        tables = [table.renamed([*options.columns, *beside]) for table in tables]

    # PointNet's part files hold both: `pid` for each point, and `label` for each shape.
    usual = (*(() if options.task in ("classify", "regress") else ("pid",)), *LABELS)
    label = _array(others, options.label_column or next((n for n in usual if n in others), "label"), "label_column")
    if others[label].shape not in ((len(points),), (len(points), 1), points.shape[:2]):
        raise ValueError(f"holds labels of shape {others[label].shape} for points of shape {points.shape}")
    labels, missing = parse_labels(others[label].ravel())
    per_point = len(labels) > len(points)
    labels = (labels if per_point else _named(labels, class_names)).reshape(len(points), -1)

    trained = next((name for name in others if key(name) == key(options.schema.group_column or "")), None)
    group = trained if options.groups is None else _array(others, options.groups, "groups")
    kinds = [name for name in CATEGORY_ARRAYS if per_point and name in others and others[name].size == len(points)]
    groups = [] if group is None else _one_a_set(others[group], group, len(points))
    categories = _one_a_set(_named(others[kinds[0]], class_names), kinds[0], len(points)) if kinds else []

    left_out = tuple(name for name in others if name not in (label, group, *kinds[:1], *TRIPLES))
    clouds, notes = {}, list[Message]()
    with collecting_notes(notes):
        for i, table in enumerate(tables):
            name, kept = f"{path}[{i}]", ~is_nan(table)
            with error_context(name):
                cloud = without_missing(table, name).cloud(options.features, exclude=options.exclude)
            empty = None if missing is None else np.broadcast_to(missing.reshape(labels.shape)[i], len(table))[kept]
            clouds[name] = replace(
                cloud,
                labels=labels[i][kept] if per_point else np.broadcast_to(labels[i], len(cloud.points)),
                missing=empty if empty is not None and empty.any() else None,
                unused=cloud.unused + left_out,
            )
    if notes:  # A stack that is padded with NaN has one for every set.
        notice(notes[0] + (f"; and {len(notes) - 1:,} more such notes" if notes[1:] else ""))
    return clouds, groups, categories


def _array(arrays: dict[str, Array], name: str, option: str) -> str:
    """The array with this name, in any letter case."""
    found = name if name in arrays else next((other for other in arrays if key(other) == key(name)), None)
    if found is None:
        raise ValueError(Message(f"has no array {name!r} among: {listing(arrays)}", f"`{option}` names one"))
    return found


def _named(numbers: Array, class_names: list[str]) -> Array:
    if not class_names or numbers.dtype.kind not in "iu":
        return numbers
    if not 0 <= numbers.min() <= numbers.max() < len(class_names):
        raise ValueError(f"holds a label outside the {len(class_names)} classes that the folder lists")
    return np.array(class_names)[numbers]


def _one_a_set(values: Array, name: str, count: int) -> list[str]:
    if values.shape[:1] != (count,):
        raise ValueError(f"its array {name!r} has the shape {values.shape}, not one value for each of {count:,} sets")
    names, codes = factorize_names(values.ravel())
    codes = codes.reshape(count, -1)
    each = [names[code] for code in codes[:, 0]]
    if (codes != codes[:, :1]).any() or MISSING.intersection(each):
        raise ValueError(f"its array {name!r} needs one value for each set, and none empty")
    return each
