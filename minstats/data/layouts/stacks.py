"""Point clouds stacked in arrays (B, n, C): the HDF5 releases of PointNet and ScanObjectNN, or one file like them."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import LABELS, name_key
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
STACK_SUFFIXES = (".h5", ".hdf5", ".npz")


@dataclass(frozen=True)
class Stack:
    """A stack holds one file's clouds, and any groups and categories that they have, each under its set's name."""

    clouds: dict[str, Cloud]
    groups: dict[str, str]
    categories: dict[str, str]


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Sort files named like ply_data_train0.h5, training_objectdataset.h5 or test.npz into their splits."""
    variants: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("[!.]*")):
        if match := SPLIT_IN_NAME.fullmatch(path.name):
            split_name, variant = match.groups(default="")
            split = SPLIT_NAMES[split_name.lower()]
            variants[variant][split].append(path)
    # ScanObjectNN holds the same objects several times over, perturbed in the files with longer names.
    plainest = min(variants, key=len, default="")
    return variants[plainest]


def stacks(path: Path, options: Options) -> Dataset:
    """Load one stack as the training split, or a folder of stacks whose names give their splits."""
    splits = split_files(path) if path.is_dir() else {"train": [path]}
    used = {file for files in splits.values() for file in files}
    unused = set(path.glob("[!.]*")) - used
    if others := sorted(file.name for file in unused if file.suffix in STACK_SUFFIXES):
        notice(f"{path}: skipped files of no split, or of another variant of the data: {listing(others, 3)}")
    # ShapeNet-part's list has a category's folder after its name.
    part_categories = [line.split()[0] for line in _read_list(path / "all_object_categories.txt")]
    class_names = _read_list(path / "shape_names.txt") or part_categories
    # `read` fills these as each split is read. `assemble` looks a set up in them only after that.
    groups: dict[str, str] = {}
    categories: dict[str, str] = {}
    groups_by_split: dict[str, list[str]] = {}

    @cache
    def read(split: str) -> dict[str, Cloud]:
        clouds: dict[str, Cloud] = {}
        for file in splits[split]:
            with error_context(file):
                stack = _read_stack(file, options, class_names)
            clouds.update(stack.clouds)
            groups.update(stack.groups)
            categories.update(stack.categories)
        if groups:  # Splits are read in any order. Each is checked against train once, when the later of them is read.
            groups_by_split[split] = [groups[name] for name in clouds]
            if split == "train":
                check_groups(path, groups_by_split)
            else:
                check_groups(path, {"train": groups_by_split.get("train", []), split: groups_by_split[split]})
        return clouds

    set_names = dict.fromkeys(splits, ())  # No set's name is known before its file is read.
    dataset = assemble(
        path, set_names, read, options, groups=groups, categories=categories, group_column=options.groups
    )
    shapenet_categories = {name for name, _ in CATEGORIES.values()}
    if dataset.task == "segment" and part_categories and shapenet_categories.issuperset(part_categories):
        return replace(dataset, recipe=dict(RECIPES["shapenet_part"]), label_names=PART_NAMES)
    is_y_up = class_names or any("_objectdataset" in file.name for file in used)
    return replace(dataset, recipe={"up": "y"} if is_y_up else {})


def _read_list(path: Path) -> list[str]:
    return read_list(path) if path.is_file() else []


def _read_stack(path: Path, options: Options, class_names: list[str]) -> Stack:
    """Read one file's sets, with the labels, groups and categories in its other arrays."""
    check_file(path)
    points, others = read_arrays(path)
    tables = stacked_tables(points, others)
    set_count, set_size, width = points.shape
    names = [f"{path}[{i}]" for i in range(set_count)]
    if options.columns:
        beside = list(tables[0].columns)[width:]  # Normals and colours from arrays of their own.
        tables = [table.renamed([*options.columns, *beside]) for table in tables]

    label_array = _label_array(others, options)
    written = others[label_array]
    if written.shape not in ((set_count,), (set_count, 1), (set_count, set_size)):
        raise ValueError(f"holds labels of shape {written.shape} for points of shape {points.shape}")
    labels, missing = parse_labels(written.ravel())
    per_point = labels.size > set_count
    if not per_point:
        labels = _named(labels, class_names)
    labels = labels.reshape(set_count, -1)
    if missing is not None:
        missing = np.broadcast_to(missing.reshape(labels.shape), (set_count, set_size))

    if options.groups is None:
        group_array = _find_array(others, options.schema.group_column or "")
    else:
        group_array = _require_array(others, options.groups, "groups")
    groups = {} if group_array is None else _value_of_each_set(others[group_array], group_array, names)
    category_array = _category_array(others, set_count) if per_point else None
    categories = {}
    if category_array:
        categories = _value_of_each_set(_named(others[category_array], class_names), category_array, names)
    left_out = tuple(name for name in others if name not in (label_array, group_array, category_array, *TRIPLES))

    clouds = {}
    notes: list[Message] = []
    with collecting_notes(notes):
        for i, (name, table) in enumerate(zip(names, tables, strict=True)):
            kept = ~is_nan(table)
            with error_context(name):
                cloud = without_missing(table, name).cloud(options.features, exclude=options.exclude)
            empty = None if missing is None else missing[i, kept]
            clouds[name] = replace(
                cloud,
                labels=labels[i, kept] if per_point else np.broadcast_to(labels[i], len(cloud.points)),
                missing=empty if empty is not None and empty.any() else None,
                unused=cloud.unused + left_out,
            )
    _notice_first(notes)
    return Stack(clouds, groups, categories)


def _notice_first(notes: list[Message]) -> None:
    """Give only the first note, since a stack that is padded with NaN has one for every set."""
    if notes:
        first, *others = notes
        more = f"; and {len(others):,} more such notes" if others else ""
        notice(first + more)


def _label_array(arrays: dict[str, Array], options: Options) -> str:
    """Find the labels. PointNet's part files hold two kinds: `pid` for each point, and `label` for each shape."""
    usual_names = LABELS if options.task in ("classify", "regress") else ("pid", *LABELS)
    usual = next((name for name in usual_names if name in arrays), "label")
    return _require_array(arrays, options.label_column or usual, "label_column")


def _category_array(arrays: dict[str, Array], set_count: int) -> str | None:
    """Find the array that says what kind of object each set is."""
    return next((name for name in CATEGORY_ARRAYS if name in arrays and arrays[name].size == set_count), None)


def _find_array(arrays: dict[str, Array], name: str) -> str | None:
    """Find the array with this name in any letter case."""
    return next((other for other in arrays if name_key(other) == name_key(name)), None)


def _require_array(arrays: dict[str, Array], name: str, option: str) -> str:
    """Find the array that an option names. One with exactly that name wins."""
    found = name if name in arrays else _find_array(arrays, name)
    if found is None:
        raise ValueError(Message(f"has no array {name!r} among: {listing(arrays)}", f"`{option}` names one"))
    return found


def _named(numbers: Array, class_names: list[str]) -> Array:
    """Replace numbered classes by their names, if the folder lists any."""
    if not class_names or numbers.dtype.kind not in "iu":
        return numbers
    if not 0 <= numbers.min() <= numbers.max() < len(class_names):
        raise ValueError(f"holds a label outside the {len(class_names)} classes that the folder lists")
    return np.array(class_names)[numbers]


def _value_of_each_set(values: Array, array_name: str, sets: list[str]) -> dict[str, str]:
    """Return each set's value in an array, which may repeat it for every point."""
    count = len(sets)
    if values.shape[:1] != (count,):
        raise ValueError(
            f"its array {array_name!r} has the shape {values.shape}, not one value for each of {count:,} sets"
        )
    names, codes = factorize_names(values.ravel())
    codes = codes.reshape(count, -1)
    each = [names[code] for code in codes[:, 0]]
    varies_in_a_set = (codes != codes[:, :1]).any()
    if varies_in_a_set or MISSING.intersection(each):
        raise ValueError(f"its array {array_name!r} needs one value for each set, and none empty")
    return dict(zip(sets, each, strict=True))
