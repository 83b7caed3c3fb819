"""The sets that a run was scored on, as a table and as the report's samples."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.report import Results, Scored, View
from minstats.cli.report.clouds import evenly_spaced, spaced_out
from minstats.data import Dataset, Split
from minstats.data.cloud import Array
from minstats.data.write import write_csv
from minstats.estimators.inputs.labels import is_labelled
from minstats.transforms import Clouds, LogScale

Row = dict[str, Any]  # One set's result, as `evaluate(by_set=True)` gives it.

# The channels that stand for a table in the pictures are chosen on a sample of this size.
RELEVANCE_SETS = 300
RELEVANCE_POINTS = 500  # Of each set.
RELEVANCE_LABELLED_POINTS = 20  # Of each set, where every point has a label.
SPREAD_SETS = 20
SPREAD_POINTS = 50
ENOUGH_DISTINCT_VALUES = 3  # A channel with fewer, such as a flag, would draw its points on top of one another.


def write_held_out(path: Path, rows: list[Row], dataset: Dataset) -> None:
    """Write a table with the result of each held-out set."""
    table = [_cells(row, dataset) for row in rows]
    write_csv(path, list(table[0]), (list(cells.values()) for cells in table))


def _cells(row: Row, dataset: Dataset) -> Row:
    cells: Row = {name: row[name] for name in ("set", "fold") if name in row}
    if dataset.task == "segment":
        accuracy = row["accuracy"]
        return cells | {"points": row["points"], "accuracy": "" if accuracy is None else accuracy}
    for kind in ("label", "prediction"):
        if isinstance(row[kind], list):
            cells |= {f"{kind}_{name}": value for name, value in zip(dataset.schema.targets, row[kind], strict=True)}
        else:
            cells[kind] = row[kind]
    return cells | {f"probability_{label}": p for label, p in row.get("probabilities", {}).items()}


def results_of(model: Any, dataset: Dataset, split: Split, rows: list[Row]) -> Results:
    """Gather what the report draws of the scored sets. Of a segmenter's, it draws only the labelled points."""
    sets = []
    for cloud, name, row in zip(split.clouds, split.names, rows, strict=True):
        scored = Scored(_short_name(name), cloud, row["label"], row["prediction"], row["loss"])
        if dataset.task != "segment":
            sets.append(scored)
        elif row["points"]:
            sets.append(_labelled_part(scored, model.ignore_label))
    some = dataset.train.take(evenly_spaced(len(dataset.train), RELEVANCE_SETS))
    view = view_of(model, some.clouds, _relevance(model, some))
    return Results(sets, view, dataset.label_names, dataset.schema.targets)


def _labelled_part(scored: Scored, ignore_label: Any) -> Scored:
    kept = is_labelled(scored.label, ignore_label)
    if kept.all():
        return scored
    return replace(scored, cloud=scored.cloud[kept], label=scored.label[kept], prediction=scored.prediction[kept])


def _short_name(name: str) -> str:
    """Return a file's name without its folder. Of a name such as `a.csv, set 7`, return what follows the comma."""
    if not os.path.isfile(name):
        _, _, name = name.rpartition(", ")
    return os.path.basename(name)


def view_of(model: Any, clouds: Sequence[Array], relevance: Array) -> View:
    """Choose how to draw clouds. A table is drawn by its two most relevant channels, of those that spread it out."""
    distinct = [_distinct_values(cloud[:SPREAD_POINTS]) for cloud in clouds[:SPREAD_SETS]]
    spread = np.max(distinct, axis=0).clip(max=ENOUGH_DISTINCT_VALUES)
    best_first = np.lexsort([-relevance, -spread]).tolist()  # By spread, and among equals by relevance.
    channels = model.channels_ or [_unnamed(channel) for channel in range(len(spread))]
    logged = {channel: linear_width for channel, _, linear_width in _log_scale(model).channels}
    return View(channels, model.up_, best_first[:2], logged)


def _unnamed(channel: int) -> str:
    """Return a name for a channel that has none. The first three are taken for coordinates."""
    return "xyz"[channel] if channel < 3 else f"channel {channel}"


def _distinct_values(cloud: Array) -> list[int]:
    return [len(np.unique(channel)) for channel in cloud.T]


def _log_scale(model: Any) -> LogScale:
    return model.pipeline_.find(LogScale) or LogScale(channels=[])


def _relevance(model: Any, split: Split) -> Array:
    """Return the share of each channel's variance that the label explains.

    A segmenter's labels explain the points' values. Other labels explain five quantiles of a set, and the best counts.
    """
    points = RELEVANCE_LABELLED_POINTS if model.task.per_point else RELEVANCE_POINTS
    thinned = [spaced_out(cloud, points) for cloud in split.clouds]
    clouds = _log_scale(model).apply(Clouds.pack(thinned, model.pipeline_.names, [])).clouds()
    if model.task.per_point:
        x = np.vstack(clouds)[:, None]
        y = np.concatenate([spaced_out(labels, points) for labels in split.labels])
    else:
        x = np.array([np.quantile(cloud, [0, 0.1, 0.5, 0.9, 1], axis=0) for cloud in clouds])
        y = np.array(split.labels)
    if model.task.name == "regress":  # The quartiles of the first target stand for classes.
        first_target = y.reshape(len(y), -1)[:, 0]
        ranks = first_target.argsort().argsort()
        y = 4 * ranks // len(y)

    z = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    between_classes = np.zeros(z.shape[1:])
    for label in np.unique(y):
        in_class = y == label
        between_classes += in_class.mean() * z[in_class].mean(axis=0) ** 2
    return np.asarray(between_classes.max(axis=0))
