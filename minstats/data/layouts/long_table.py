"""One long table, a row for each point, with a column that says which set the row belongs to."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from minstats.data.cache import cached
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, check_groups
from minstats.data.labels import folded, normalize_name
from minstats.data.layouts.assembly import assemble
from minstats.data.layouts.features import select
from minstats.data.layouts.targets import with_unclassified
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.naming import read_named
from minstats.data.table import Table


def long_table(path: Path, options: Options) -> Dataset:
    """A column named `split`, holding train, val and test, gives the splits."""
    splits: dict[str, dict[str, Cloud]] = defaultdict(dict)
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}  # Ann and ann are one group: to join two groups costs little, to part one leaks.
    settings = (str(path), options.groups, replace(options, points=0).for_parsing())
    for key, cloud in cached(path, settings, [path], partial(_read_sets, path, options)).items():
        name, split, group = json.loads(key)
        splits[split][name] = cloud
        if group is not None:
            groups[name] = spellings.setdefault(folded(group), group)

    dataset = assemble(path, splits, splits.__getitem__, options, groups=groups)
    if groups:
        check_groups(path, {split: [groups[name] for name in clouds] for split, clouds in splits.items()})
    if options.features is None:
        _warn_of_constant_features(path, dataset.channels, splits[options.first_split(splits)])
    return replace(dataset, unused=(*dataset.unused, *filter(None, (options.groups, "split"))))


def _read_sets(path: Path, options: Options) -> dict[str, Cloud]:
    """Each set, under a key that holds its name, split and group as JSON, so that the cache keeps those too."""
    with error_context(path):
        named = [name for name in (options.set_column, options.label_column, options.groups) if name]
        table = read_named(path, named, lambda _: options.columns)
        label = table.label_column(options.label_column, options.features)
        if options.set_column is None or label is None:
            hint = "a data set in one table needs `set_column` and `label_column`"
            raise ValueError(Message(f"has the columns {listing(table.columns)}", hint))
        sets = table.require(options.set_column)
        group = table.require(options.groups) if options.groups is not None else None
        split = table.find("split")
        whole = table.cloud(options.features, label, filter(None, (sets, group, split)))
        if label == "classification":
            whole = with_unclassified(path, whole)
        assert whole.labels is not None
        clouds = {}
        for name, rows in table.grouped_by(sets).sets.items():
            split_name = _one_value(table, split, name, rows).lower() if split else "train"
            if split_name not in SPLIT_NAMES:
                raise ValueError(f"column {split!r} holds {split_name!r}; it may hold train, val and test")
            key = [f"{path}, {sets} {name}", SPLIT_NAMES[split_name], group and _one_value(table, group, name, rows)]
            missing = whole.missing[rows] if whole.missing is not None and whole.missing[rows].any() else None
            own = replace(whole, points=whole.points[rows], labels=whole.labels[rows], missing=missing, rows=rows)
            clouds[json.dumps(key)] = own
        return clouds


def _one_value(table: Table, column: str, name: str, rows: Array) -> str:
    values = sorted({normalize_name(str(value)) for value in set(table.columns[column][rows].tolist())})
    if len(set(map(folded, values))) > 1 or not values[0]:
        raise ValueError(f"set {name!r} needs one value in column {column!r}, not {listing(map(repr, values), 3)}")
    return values[0]


def _warn_of_constant_features(path: Path, channels: tuple[str, ...], clouds: Mapping[str, Cloud]) -> None:
    """A value that is constant within each set, such as an age, may be a valid feature, or may leak the label."""
    varies = np.any([np.ptp(points, axis=0) for points in select(clouds, channels)], axis=0)
    if varies.any() and not varies.all():
        constant = listing(name for name, varied in zip(channels, varies, strict=True) if not varied)
        hint = "if one gives the label away, set `features`"
        notice(Message(f"{path}: features with one value a set: {constant}", hint))
