"""One long table, a row for each point, with a column that says which set the row belongs to."""

import json
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.cache import cached
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, check_groups
from minstats.data.labels import folded, normalize_name
from minstats.data.layouts.assembly import assemble
from minstats.data.layouts.study import Study
from minstats.data.layouts.targets import regression_target, with_unclassified
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.naming import read_named
from minstats.data.sheet import NameIndex
from minstats.data.table import Table
from minstats.errors import MinstatsWarning


def long_table(path: Path, options: Options) -> Dataset:
    """A column named `split`, holding train, val and test, gives the splits."""
    study = _study(path, options) if options.labels else None
    reading, labelled = study.for_files() if study else options, bool(study and study.targets)
    splits: dict[str, dict[str, Cloud]] = defaultdict(dict)
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}  # Ann and ann are one group: to join two groups costs little, to part one leaks.
    targets: dict[str, dict[str, float]] = {}
    settings = (str(path), reading.groups, labelled, replace(reading, points=0).for_parsing())
    wanted = set(study.names if study else ())
    for key, cloud in cached(path, settings, [path], partial(_read_sets, path, reading, labelled)).items():
        name, split, group, own = json.loads(key)
        if study and name not in wanted:
            continue
        targets[name] = own
        splits[(study and study.splits.get(name)) or split][name] = cloud
        if group is not None:
            groups[name] = spellings.setdefault(folded(group), group)

    several = tuple(next(iter(targets.values())))
    if several and options.task not in (None, "regress"):
        raise ValueError(Message(f"to {options.task} needs one column of labels", "`label_column` names it"))

    def labels(names: Collection[str]) -> Array:
        return np.array([list(targets[name].values()) for name in names])

    given: dict[str, Any] = {"task": "regress", "labels": labels} if several else {}
    dataset = assemble(path, splits, splits.__getitem__, options, groups=groups, study=study, **given)
    if groups := (study and study.groups) or groups:
        check_groups(path, {split: [groups[name] for name in clouds] for split, clouds in splits.items()})
    if options.features is None:
        _warn_of_constant_features(path, dataset, splits[options.first_split(splits)])
    unused = (*dataset.unused, *filter(None, (options.groups, "split")), *several)
    return replace(dataset, unused=unused, targets=dataset.targets or several)


def _study(path: Path, options: Options) -> Study:
    if options.set_column is None:
        raise ValueError(Message("is one file", "`labels` is for a folder, or for a table with a `set_column`"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MinstatsWarning)  # The second reading gives them.
        table = read_named(path, [options.set_column], lambda _: options.columns)
        sets = table.require(options.set_column)
        names = {f"{path}, {sets} {name}": name for name in table.grouped_by(sets).sets}
    return Study.of(NameIndex.of_sets(names), options)


def _read_sets(path: Path, options: Options, labelled: bool) -> dict[str, Cloud]:
    """Each set, under a key that holds its name, split, group and targets as JSON, so that the cache keeps those too.

    `labelled` says that the labels come from a sheet.
    """
    with error_context(path):
        named = [name for name in (options.set_column, options.label_column, options.groups) if name]
        table = read_named(path, named, lambda _: options.columns)
        several = table.expand_text(options.label_column) if options.label_column else []
        label, several = (
            (None, several) if several[1:] else (table.label_column(options.label_column, options.features), [])
        )
        if options.set_column is None or not (label or several or labelled):
            hint = "a data set in one table needs `set_column` and `label_column`"
            hint += "; one scene needs `tile`" * ({"x", "y"} <= set(table.columns) and label is not None)
            raise ValueError(Message(f"has the columns {listing(table.columns)}", hint))
        sets = table.require(options.set_column)
        group = table.require(options.groups) if options.groups is not None else None
        split = table.find("split")
        skip = filter(None, (sets, group, split, *several))
        whole = table.cloud(options.features, label, skip, options.exclude, text=True)
        if label == "classification":
            whole = with_unclassified(path, whole)
        clouds = {}
        for name, rows in table.grouped_by(sets).sets.items():
            split_name = _one_value(table, split, name, rows).lower() if split else "train"
            if split_name not in SPLIT_NAMES:
                raise ValueError(f"column {split!r} holds {split_name!r}; it may hold train, val and test")
            about = [SPLIT_NAMES[split_name], group and _one_value(table, group, name, rows)]
            targets = {
                c: regression_target(f"{path}, {sets} {name}", _one_value(table, c, name, rows)) for c in several
            }
            missing = whole.missing[rows] if whole.missing is not None and whole.missing[rows].any() else None
            labels = None if whole.labels is None else whole.labels[rows]
            own = replace(whole, points=whole.points[rows], labels=labels, missing=missing, rows=rows)
            clouds[json.dumps([f"{path}, {sets} {name}", *about, targets])] = own
        return clouds


def _one_value(table: Table, column: str, name: str, rows: Array) -> str:
    values = sorted({normalize_name(str(value)) for value in set(table.columns[column][rows].tolist())})
    if len(set(map(folded, values))) > 1 or not values[0]:
        raise ValueError(f"set {name!r} needs one value in column {column!r}, not {listing(map(repr, values), 3)}")
    return values[0]


def _warn_of_constant_features(path: Path, dataset: Dataset, clouds: Mapping[str, Cloud]) -> None:
    """A value that is constant within each set, such as an age, may be a valid feature, or may leak the label."""
    columns = next(iter(clouds.values())).channels
    channels = [column for column in columns if column not in dataset.unused]
    spans = [np.fmax.reduce(cloud.points) > np.fmin.reduce(cloud.points) for cloud in clouds.values()]
    varies = np.any(spans, axis=0)[[columns.index(channel) for channel in channels]]
    if varies.any() and not varies.all():
        constant = listing(name for name, varied in zip(channels, varies, strict=True) if not varied)
        hint = "if one gives the label away, set `features`"
        notice(Message(f"{path}: features with one value a set: {constant}", hint))
