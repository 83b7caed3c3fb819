"""The sets that a run was scored on, as a table and as the report's samples."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.report import Results, View
from minstats.cli.report.clouds import evenly_spaced
from minstats.data import Dataset, Split
from minstats.data.cloud import Array
from minstats.data.write import write_csv
from minstats.estimators.inputs.labels import is_labelled
from minstats.transforms import Clouds, LogScale

Row = dict[str, Any]  # Of `evaluate(by_set=True)`.


def write_held_out(path: Path, rows: list[Row], dataset: Dataset) -> None:
    def cells(row: Row) -> Row:
        start = {name: row[name] for name in ("set", "fold") if name in row}
        if dataset.task == "segment":
            return start | {"points": row["points"], "accuracy": "" if row["accuracy"] is None else row["accuracy"]}
        if isinstance(row["label"], list):
            pairs = (
                (f"{kind}_{name}", value)
                for kind in ("label", "prediction")
                for name, value in zip(dataset.schema.targets, row[kind], strict=True)
            )
            return start | dict(pairs)
        probabilities = {f"probability_{label}": p for label, p in row.get("probabilities", {}).items()}
        return start | {"label": row["label"], "prediction": row["prediction"]} | probabilities

    write_csv(path, list(cells(rows[0])), (list(cells(row).values()) for row in rows))


def results_of(model: Any, dataset: Dataset, split: Split, rows: list[Row]) -> Results:
    clouds, labels, predictions = split.clouds, *([row[name] for row in rows] for name in ("label", "prediction"))
    shown: Sequence[int] = range(len(rows))
    if dataset.task == "segment":  # Of its labelled points only.
        shown, masks = [i for i in shown if rows[i]["points"]], [is_labelled(y, model.ignore_label) for y in labels]
        clouds, labels, predictions = (
            [array if mask.all() else array[mask] for array, mask in zip(arrays, masks, strict=True)]
            for arrays in (clouds, labels, predictions)
        )
    some = dataset.train.take(evenly_spaced(len(dataset.train), 300))
    return Results(
        [clouds[i] for i in shown],
        [labels[i] for i in shown],
        [predictions[i] for i in shown],
        [_short(split.names[i]) for i in shown],
        [rows[i]["loss"] for i in shown],
        view_of(model, some.clouds, _relevance(model, some)),
        dataset.label_names,
        dataset.schema.targets,
    )


def _short(name: str) -> str:
    """A file's name, or a set's own without that of its file."""
    return os.path.basename(name if os.path.isfile(name) else name.rpartition(", ")[2])


def view_of(model: Any, clouds: Sequence[Array], relevance: Array) -> View:
    """A table is drawn by its two most relevant channels, of those that spread its points out."""
    levels = np.max([[len(np.unique(values)) for values in cloud[:50].T] for cloud in clouds[:20]], axis=0)
    order = np.lexsort([-relevance, -levels.clip(max=3)])
    channels = model.channels_ or [*"xyz", *(f"channel {c}" for c in range(3, len(order)))][: len(order)]
    return View(channels, model.up_, order[:2].tolist(), {c: unit for c, _, unit in _log_scale(model).channels})


def _log_scale(model: Any) -> LogScale:
    return model.pipeline_.find(LogScale) or LogScale(channels=[])


def _relevance(model: Any, split: Split) -> Array:
    """The share of each channel's variance that the label explains: of its values, or of the best of some quantiles."""
    rows = [evenly_spaced(len(cloud), 20 if model.task.per_point else 500) for cloud in split.clouds]
    some = [cloud[own] for cloud, own in zip(split.clouds, rows, strict=True)]
    clouds = _log_scale(model).apply(Clouds.pack(some, model.pipeline_.names, [])).clouds()
    if model.task.per_point:
        x, y = np.vstack(clouds)[:, None], np.concatenate([y[own] for y, own in zip(split.labels, rows, strict=True)])
    else:
        x, y = np.array([np.quantile(cloud, [0, 0.1, 0.5, 0.9, 1], axis=0) for cloud in clouds]), np.array(split.labels)
    if model.task.name == "regress":
        y = y.reshape(len(y), -1)[:, 0].argsort().argsort() * 4 // len(y)  # Quartiles stand for classes.
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    return np.asarray(np.max(sum((y == c).mean() * x[y == c].mean(axis=0) ** 2 for c in np.unique(y)), axis=0))
