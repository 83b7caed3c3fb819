"""One long table, a row for each point, with a column that says which set the row belongs to."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.cache import cached
from minstats.data.cloud import Array, Cloud
from minstats.data.columns.labels import folded, normalize_name
from minstats.data.columns.numbers import check_grouping
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options
from minstats.data.layouts.assembly import assemble
from minstats.data.layouts.study import Study
from minstats.data.layouts.targets import regression_target
from minstats.data.messages import Message, listing
from minstats.data.read import read_table
from minstats.data.sheet import NameIndex
from minstats.data.table import Table


def long_table(path: Path, options: Options, frame: Table | None = None) -> Dataset:
    """Load a long table, whose column named `split` may give the splits. With a `frame`, `path` only names it."""
    study = None
    if options.labels:
        if options.set_column is None:
            raise ValueError(Message("is one file", "`labels` is for a folder, or for a table with a `set_column`"))
        table = _grouped_table(path, options, frame)
        column = table.require(options.set_column)
        index = NameIndex.of_sets({f"{path}, {column} {name}": name for name in table.sets})
        study = Study.of(index, options)
        sets = _read_sets(path, table, study.for_files(), labelled=bool(study.targets))
    else:

        def read() -> dict[str, Cloud]:
            return _read_sets(path, _grouped_table(path, options, frame), options, labelled=False)

        parsing = replace(options, points=0).for_parsing()  # `points` is only for meshes.
        settings = (str(path), options.groups, options.schema.group_column, parsing)
        sets = read() if frame else cached(path, settings, [path], read)

    splits: dict[str, dict[str, Cloud]] = defaultdict(dict)
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}  # Ann and ann are one group: to join two groups costs little, to part one leaks.
    targets: dict[str, dict[str, float]] = {}
    for key, cloud in sets.items():
        name, split, group, set_targets = json.loads(key)  # The cache keeps only clouds and keys, so keys hold these.
        if study:
            if name not in study.rows:
                continue
            split = study.splits.get(name, split)
        splits[split][name] = cloud
        targets[name] = set_targets
        if group is not None:
            groups[name] = spellings.setdefault(folded(group), group)

    def rows_of_targets(names: Collection[str]) -> Array:
        return np.array([list(targets[name].values()) for name in names])

    keywords: dict[str, Any] = {"groups": groups, "study": study, "group_column": options.groups}
    first_targets = next(iter(targets.values()))  # Every set has the same columns, and none unless they are several.
    if first_targets:
        keywords.update(task="regress", labels_of=rows_of_targets, targets=tuple(first_targets))
    return assemble(path, splits, splits.__getitem__, options, **keywords)


def _grouped_table(path: Path, options: Options, frame: Table | None) -> Table:
    """Return the frame, or else the file's table, with the rows of each set if a set column is named."""
    label_columns = (options.label_column or "").split(",")
    wanted = [column for column in (options.set_column, options.groups, *label_columns) if column]
    table = frame or read_table(path, wanted)
    table = table.named_as(options.columns)
    if options.set_column:
        return table.grouped_by(table.require(options.set_column))
    return table


def _read_sets(path: Path, table: Table, options: Options, labelled: bool) -> dict[str, Cloud]:
    """Return each set under a key that holds its name, split, group and targets as JSON, so the cache keeps those too.

    `labelled` says that the labels come from a sheet.
    """
    label_column, target_columns = _label_columns(table, options)
    has_labels = label_column or target_columns or labelled
    if options.set_column is None or not has_labels:
        hint = "a data set in one table needs `set_column` and `label_column`"
        if label_column is not None and table.columns.keys() >= {"x", "y"}:
            hint += "; one scene needs `tile`"
        raise ValueError(Message(f"has the columns {listing(table.columns)}", hint))
    set_column = table.require(options.set_column)
    split_column = table.find("split")
    group_column = table.require(options.groups) if options.groups else table.find(options.schema.group_column or "")
    about_sets = {
        column: table.as_written(column) for column in (group_column, split_column, *target_columns) if column
    }
    for column in target_columns:
        check_grouping(set(map(str, about_sets[column])), table.decimal_mark)

    def one_value(column: str, name: str) -> str:
        cells = about_sets[column][table.sets[name]]
        values = sorted({normalize_name(str(cell)) for cell in set(cells.tolist())})
        differ = len(set(map(folded, values))) > 1
        if differ or "" in values:
            raise ValueError(f"set {name!r} needs one value in column {column!r}, not {listing(map(repr, values), 3)}")
        return values[0]

    whole = table.cloud(options.features, label_column, [set_column, *about_sets], options.exclude, text=True)
    clouds = {}
    for name, rows in table.sets.items():
        title = f"{path}, {set_column} {name}"
        split = one_value(split_column, name).lower() if split_column else "train"
        if split not in SPLIT_NAMES:
            raise ValueError(f"column {split_column!r} holds {split!r}; it may hold train, val and test")
        targets = {column: regression_target(title, one_value(column, name)) for column in target_columns}
        group = group_column and one_value(group_column, name)
        key = json.dumps([title, SPLIT_NAMES[split], group, targets])
        clouds[key] = _take_rows(whole, rows)
    return clouds


def _label_columns(table: Table, options: Options) -> tuple[str | None, list[str]]:
    """Return either the one column of labels, or the several columns that are regressed together."""
    if options.label_column:
        columns = table.expand_text(options.label_column)
        if len(columns) > 1:
            return None, columns
    return table.label_column(options.label_column, options.features), []


def _take_rows(whole: Cloud, rows: Array) -> Cloud:
    labels = None if whole.labels is None else whole.labels[rows]
    missing = None
    if whole.missing is not None and whole.missing[rows].any():
        missing = whole.missing[rows]
    return replace(whole, points=whole.points[rows], labels=labels, missing=missing, rows=rows)
