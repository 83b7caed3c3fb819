"""One long table, a row for each point, with a column that says which set the row belongs to."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cache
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
    """A column named `split`, holding train, val and test, gives the splits. With a `frame`, `path` only names it."""

    @cache
    def table() -> Table:
        wanted = [options.set_column, options.groups, *(options.label_column or "").split(",")]
        whole = frame or read_table(path, list(filter(None, wanted)))
        whole = whole.named_as(options.columns)
        return whole.grouped_by(whole.require(options.set_column)) if options.set_column else whole

    def read() -> dict[str, Cloud]:
        return _read_sets(path, table(), study.for_files() if study else options, bool(study and study.targets))

    study = None
    if options.labels:
        if options.set_column is None:
            raise ValueError(Message("is one file", "`labels` is for a folder, or for a table with a `set_column`"))
        column = table().require(options.set_column)
        study = Study.of(NameIndex.of_sets({f"{path}, {column} {name}": name for name in table().sets}), options)
    settings = (str(path), options.groups, options.schema.group_column, replace(options, points=0).for_parsing())

    splits: dict[str, dict[str, Cloud]] = defaultdict(dict)
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}  # Ann and ann are one group: to join two groups costs little, to part one leaks.
    targets: dict[str, dict[str, float]] = {}
    for key, cloud in (read() if frame or study else cached(path, settings, [path], read)).items():
        name, split, group, own = json.loads(key)
        if study and name not in study.rows:
            continue
        targets[name] = own
        splits[(study and study.splits.get(name)) or split][name] = cloud
        if group is not None:
            groups[name] = spellings.setdefault(folded(group), group)

    several = tuple(next(iter(targets.values())))

    def labels(names: Collection[str]) -> Array:
        return np.array([list(targets[name].values()) for name in names])

    given: dict[str, Any] = {"task": "regress", "labels": labels, "targets": several} if several else {}
    return assemble(
        path, splits, splits.__getitem__, options, groups=groups, study=study, group_column=options.groups, **given
    )


def _read_sets(path: Path, table: Table, options: Options, labelled: bool) -> dict[str, Cloud]:
    """Each set, under a key that holds its name, split, group and targets as JSON, so that the cache keeps those too.

    `labelled` says that the labels come from a sheet.
    """
    several = table.expand_text(options.label_column) if options.label_column else []
    label, several = (
        (None, several) if several[1:] else (table.label_column(options.label_column, options.features), [])
    )
    if options.set_column is None or not (label or several or labelled):
        hint = "a data set in one table needs `set_column` and `label_column`"
        hint += "; one scene needs `tile`" * ({"x", "y"} <= set(table.columns) and label is not None)
        raise ValueError(Message(f"has the columns {listing(table.columns)}", hint))
    sets, split = table.require(options.set_column), table.find("split")
    group = table.require(options.groups) if options.groups else table.find(options.schema.group_column or "")
    about = {column: table.as_written(column) for column in filter(None, (group, split, *several))}
    for column in several:
        check_grouping(set(map(str, about[column])), table.decimal_mark)

    def one_value(column: str, name: str) -> str:
        values = sorted({normalize_name(str(value)) for value in set(about[column][table.sets[name]].tolist())})
        if len(set(map(folded, values))) > 1 or not values[0]:
            raise ValueError(f"set {name!r} needs one value in column {column!r}, not {listing(map(repr, values), 3)}")
        return values[0]

    whole, clouds = table.cloud(options.features, label, [sets, *about], options.exclude, text=True), {}
    for name, rows in table.sets.items():
        title, split_name = f"{path}, {sets} {name}", one_value(split, name).lower() if split else "train"
        if split_name not in SPLIT_NAMES:
            raise ValueError(f"column {split!r} holds {split_name!r}; it may hold train, val and test")
        targets = {column: regression_target(title, one_value(column, name)) for column in several}
        missing = whole.missing[rows] if whole.missing is not None and whole.missing[rows].any() else None
        labels = None if whole.labels is None else whole.labels[rows]
        own = replace(whole, points=whole.points[rows], labels=labels, missing=missing, rows=rows)
        clouds[json.dumps([title, SPLIT_NAMES[split_name], group and one_value(group, name), targets])] = own
    return clouds
