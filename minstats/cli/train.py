"""`minstats train`."""

import warnings
from argparse import Namespace
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.evaluate import score, with_labels_like
from minstats.cli.models import given
from minstats.cli.output import as_json, headline, printable, say
from minstats.cli.provenance import data_digest, difference
from minstats.cli.run_folder import RunFolder
from minstats.data import Dataset, Split, load_dataset
from minstats.data.messages import listing, notice
from minstats.errors import MinstatsError, UnfamiliarWarning
from minstats.report import SAMPLES, Results, draw_report, evenly_spaced
from minstats.training.estimators import ESTIMATORS
from minstats.training.inputs import is_labelled
from minstats.training.settings import Settings

FEW_SETS = 20
READING = ("task", "features", "set_column", "label_column", "groups", "columns", "points", "ignore_label")
SETTINGS = (
    *("net", "width", "statistics", "combine", "augment", "up", "ignore_label"),
    *("points", "normalize", "count", "rare_points", "zeros", "log", "neighbours", "orientation", "kernel"),
    *("epochs", "batch_size", "optimizer", "lr", "weight_decay", "smoothing", "holdout"),
    *("seed", "engine", "dtype", "backend"),
)


def run(options: Namespace) -> int:
    folder = RunFolder(options.out or Path("runs") / Path(options.data).resolve().stem)
    Settings(**given(options, *SETTINGS)).check()  # Before the data is read, which can take a while.
    dataset = cache(lambda: load_dataset(options.data, **given(options, *READING)))
    if not folder.path.exists():
        dataset()  # Bad data then leaves no empty folder behind.
    with folder.locked():
        if folder.is_finished(options.resume, options.overwrite):
            metrics = _finished_metrics(folder, dataset(), options)
        else:
            folder.check_results()
            metrics = _train(folder, dataset(), options)
    print(f"model: {printable(folder.model)}")
    print(headline(metrics))
    print(f"report: {printable(folder.report)}")
    return 0


def _estimator(dataset: Dataset, options: Namespace) -> Any:
    return ESTIMATORS[dataset.task](**dataset.recipe | given(options, *SETTINGS), verbose=True)


def _reading(options: Namespace) -> dict[str, Any]:
    """The reading options that the settings do not record."""
    return given(options, *(name for name in READING if name not in SETTINGS))


def _train(folder: RunFolder, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    train = dataset.train
    say(f"{dataset.name}: {len(train):,} sets to {dataset.task}, with channels {listing(dataset.channels)}")
    validation = dataset.validation and with_labels_like(dataset.validation, train.labels[0])

    model = _estimator(dataset, options)
    model.fit(
        train.clouds,
        train.labels,
        groups=train.groups,
        categories=train.categories,
        channels=dataset.channels,
        names=train.names,
        validation=validation and (validation.clouds, validation.labels, validation.categories),
        checkpoint=folder.checkpoint,
        resume=options.resume,
    )
    model.metadata_ = {
        **given(options, "set_column", "label_column", "columns"),
        "unused": dataset.unused,
        "label_names": {str(label): name for label, name in dataset.label_names.items()},
    }
    folder.save(model)  # Before the test split is read, so that a bad test file costs no training.
    metrics = _write_results(folder, model, dataset, options)
    folder.checkpoint.unlink(missing_ok=True)
    return metrics


def _finished_metrics(folder: RunFolder, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    """A finished run's metrics, if this command would have made the same run."""
    metrics = folder.read_metrics() or {}
    if "data_sha256" not in metrics:
        change: str | None = "no record of its data"
    else:
        settings = _estimator(dataset, options).settings.portable()
        change = difference(metrics["reading"] | metrics["settings"], _reading(options) | settings)
        if not change and metrics["data_sha256"] != data_digest(dataset):
            change = "other data"
    if change:
        raise MinstatsError(f"{folder.path}: cannot resume: that run had {change}; pass --overwrite or another --out")
    say(f"{folder.path}: this run is already finished")
    return metrics


def _write_results(folder: RunFolder, model: Any, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    name, split = _split_to_score(model, dataset)
    metrics = score(model, split, name)
    if len(split) < FEW_SETS and dataset.task != "segment":
        notice(f"the score rests on only {len(split)} of the sets, so it is rough")
    about = {
        "data": dataset.name,
        "data_sha256": data_digest(dataset),
        "task": dataset.task,
        "reading": _reading(options),
        "settings": model.settings.portable(),
        "choices": asdict(model.choices_),
        "history": model.history_,
    }
    folder.write(folder.metrics, f"{as_json(metrics | about, indent=1)}\n".encode())

    results = _samples(model, dataset, split)
    folder.write(
        folder.report, draw_report(dataset.name, headline(metrics), dataset.task, model.history_, metrics, results)
    )
    return metrics


def _samples(model: Any, dataset: Dataset, split: Split) -> Results:
    """The sets that the report draws, with their predictions. A regression's report plots every set."""
    if dataset.task == "segment":
        split = split.take(np.flatnonzero([is_labelled(y, model.ignore_label).any() for y in split.labels]))
    if dataset.task != "regress":
        # In order of kind, so that evenly spaced ones differ. They are not picked for being right.
        kinds = split.categories or (split.labels if dataset.task == "classify" else split.names)
        order = np.argsort(np.asarray(kinds), kind="stable")
        split = with_labels_like(split.take(order[evenly_spaced(len(split), SAMPLES[dataset.task])]), model.classes_)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnfamiliarWarning)  # Scoring gave these.
        shown: list[Any] = [split.clouds, split.labels, model.predict(split.clouds, categories=split.categories)]
    if dataset.task == "segment":
        masks = [is_labelled(y, model.ignore_label) for y in split.labels]
        shown = [[array[mask] for array, mask in zip(arrays, masks, strict=True)] for arrays in shown]
    return Results(shown[0], shown[1], shown[2], dataset.channels, model.up_, dataset.label_names)


def _split_to_score(model: Any, dataset: Dataset) -> tuple[str, Split]:
    if dataset.test:
        return "test", dataset.test
    if dataset.validation or model.held_out_:
        return "validation", dataset.validation or dataset.train.take(model.held_out_)
    notice(f"{dataset.name}: too few sets to hold any out, so the score is on the training sets, and is too high")
    return "train", dataset.train
