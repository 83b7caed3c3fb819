"""One long table, a row for each point, with a column that says which set the row belongs to."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from minstats.data.cache import cached
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, Split, check_groups
from minstats.data.layouts.features import shared_channels
from minstats.data.layouts.targets import infer_task, labels_for
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.read import read_table
from minstats.data.table import Table


def long_table(path: Path, options: Options) -> Dataset:
    """A column named `split`, holding train, val and test, gives the splits."""
    splits: dict[str, dict[str, Cloud]] = defaultdict(dict)
    groups = {}
    settings = (str(path), replace(options, task=None, testing=False, points=0))
    for key, cloud in cached(path, settings, [path], partial(_read_sets, path, options)).items():
        name, split_name, groups[name] = json.loads(key)
        splits[split_name][name] = cloud

    first = splits[options.first_split(splits)]
    channels, unused = shared_channels(path, first)
    task = options.task or infer_task(path, first)
    if options.groups:
        check_groups(path, {split_name: [groups[name] for name in clouds] for split_name, clouds in splits.items()})
    if options.features is None:
        _warn_of_constant_features(path, channels, first)

    def load(clouds: dict[str, Cloud]) -> Split:
        points = [cloud.points for cloud in clouds.values()]
        own_groups = [groups[name] for name in clouds] if options.groups else None
        return Split(points, labels_for(task, clouds), list(clouds), groups=own_groups)

    loaders = {split_name: partial(load, clouds) for split_name, clouds in splits.items()}
    return Dataset(path.stem, task, channels, {**loaders}, unused=(*unused, *filter(None, (options.groups, "split"))))


def _read_sets(path: Path, options: Options) -> dict[str, Cloud]:
    """Each set, under a key that holds its name, split and group as JSON, so that the cache keeps those too."""
    with error_context(path):
        named = [name for name in (options.set_column, options.label_column, options.groups) if name]
        table = read_table(path, named, options.columns, labels=True)
        label = table.label_column(options.label_column, options.features)
        if options.set_column is None or label is None:
            hint = "a data set in one table needs `set_column` and `label_column`"
            raise ValueError(Message(f"has the columns {listing(table.columns)}", hint))
        sets = table.require(options.set_column)
        group = table.require(options.groups) if options.groups else None
        split = table.find("split")
        whole = table.cloud(options.features, label, filter(None, (sets, group, split)))
        assert whole.labels is not None
        clouds = {}
        for name, rows in table.grouped_by(sets).sets.items():
            split_name = _one_value(table, split, name, rows).lower() if split else "train"
            if split_name not in SPLIT_NAMES:
                raise ValueError(f"column {split!r} holds {split_name!r}; it may hold train, val and test")
            key = [f"{path}, {sets} {name}", SPLIT_NAMES[split_name], group and _one_value(table, group, name, rows)]
            clouds[json.dumps(key)] = replace(whole, points=whole.points[rows], labels=whole.labels[rows])
        return clouds


def _one_value(table: Table, column: str, name: str, rows: Array) -> str:
    values = sorted({str(value).strip() for value in table.columns[column][rows]})
    if len(values) > 1 or not values[0]:
        raise ValueError(f"set {name!r} needs one value in column {column!r}, not {listing(map(repr, values), 3)}")
    return values[0]


def _warn_of_constant_features(path: Path, channels: tuple[str, ...], clouds: dict[str, Cloud]) -> None:
    """A value that is constant within each set, such as an age, may be a valid feature, or may leak the label."""
    varies = np.any([np.ptp(cloud.points, axis=0) for cloud in clouds.values()], axis=0)
    if varies.any() and not varies.all():
        constant = listing(np.array(channels)[~varies])
        hint = "if one gives the label away, set `features`"
        notice(Message(f"{path}: features with one value a set: {constant}", hint))
