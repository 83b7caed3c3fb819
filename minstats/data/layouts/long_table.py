"""One long table, a row for each point, with a column that says which set the row belongs to."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from minstats.data.cache import Clouds
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, Split, check_groups
from minstats.data.layouts.features import shared_channels
from minstats.data.layouts.tasks import infer_task, labels_for
from minstats.data.messages import blaming, listing
from minstats.data.read import read_table
from minstats.data.sets import rows_by_set
from minstats.data.table import Table


def long_table(path: Path, options: Options) -> Dataset:
    """A column named `split`, holding train, val and test, gives the splits."""
    splits: dict[str, Clouds] = defaultdict(dict)
    groups = {}
    with blaming(path):
        named = [name for name in (options.set_column, options.label_column, options.groups) if name]
        table = read_table(path, named, options.columns, labels=True)
        label = table.label_column(options.label_column, options.features)
        if options.set_column is None or label is None:
            raise ValueError(
                "a data set in one table needs --set-column and --label-column; "
                f"its columns are {listing(table.columns)}"
            )
        sets = table.require(options.set_column)
        group = table.require(options.groups) if options.groups else None
        split = table.find("split")
        whole = table.cloud(options.features, label, filter(None, (sets, group, split)))
        assert whole.labels is not None
        for name, rows in rows_by_set(table, sets).items():
            title = f"{path}, {sets} {name}"
            side = _one_value(table, split, name, rows).lower() if split else "train"
            if side not in SPLIT_NAMES:
                raise ValueError(f"column {split!r} holds {side!r}; it may hold train, val and test")
            cloud = Cloud(whole.points[rows], whole.channels, whole.labels[rows], whole.unused)
            splits[SPLIT_NAMES[side]][title] = cloud
            if group:
                groups[title] = _one_value(table, group, name, rows)

    sample = splits[options.lead_split(splits)]
    channels, unused = shared_channels(path, sample)
    task = options.task or infer_task(path, sample)
    if groups:
        check_groups(path, {side: [groups[name] for name in clouds] for side, clouds in splits.items()})

    def load(clouds: Clouds) -> Split:
        points = [cloud.points for cloud in clouds.values()]
        own_groups = [groups[name] for name in clouds] if groups else None
        return Split(points, labels_for(task, clouds), list(clouds), groups=own_groups)

    loaders = {side: partial(load, clouds) for side, clouds in splits.items()}
    return Dataset(path.stem, task, channels, {**loaders}, unused=(*unused, *filter(None, (group, split))))


def _one_value(table: Table, column: str, name: str, rows: Array) -> str:
    values = sorted({str(value).strip() for value in table.columns[column][rows]})
    if len(values) > 1 or not values[0]:
        raise ValueError(f"set {name!r} needs one value in column {column!r}, not {listing(map(repr, values), 3)}")
    return values[0]
