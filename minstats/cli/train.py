"""`minstats train`."""

from argparse import Namespace
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.evaluate import score, with_labels_like
from minstats.cli.models import given
from minstats.cli.output import as_json, guess_verdict, headline, print_scores, printable, say, verdict
from minstats.cli.report import draw_report
from minstats.cli.results import Row, results_of, write_held_out
from minstats.cli.run_folder import RunFolder
from minstats.data import Dataset, Split, load_dataset
from minstats.data.messages import listing, notice
from minstats.data.suffixes import stem_of
from minstats.data.tiles import tiled
from minstats.errors import MinstatsError
from minstats.estimators import ESTIMATORS
from minstats.estimators.fitting.split import FOLDS, joined_groups
from minstats.estimators.inputs.examples import Examples, digest, fingerprints
from minstats.estimators.inputs.labels import as_groups
from minstats.estimators.settings import Settings, difference
from minstats.fast.threads import thread_limit

FEW_SETS = {"classify": 200, "regress": 200, "segment": 30}  # A tenth of fewer is too little to score.
EVERY_CORE = -1
READING = (
    *("task", "features", "exclude", "set_column", "label_column", "groups", "columns", "labels", "covariates"),
    *("name_column", "points", "ignore_label", "tile"),
)
SETTINGS = (
    *("net", "width", "statistics", "combine", "augment", "up", "ignore_label", "tile"),
    *("kind", "points", "normalize", "count", "rare_points", "zeros", "log", "neighbours", "orientation", "kernel"),
    *("epochs", "batch_size", "optimizer", "lr", "weight_decay", "smoothing", "holdout", "folds"),
    *("seed", "engine", "dtype", "backend"),
)


def run(options: Namespace) -> int:
    folder = RunFolder(options.out or Path("runs") / stem_of(Path(options.data).resolve()))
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
    if folder.held_out.exists():
        print(f"each set: {printable(folder.held_out)}")
    for scores in filter(None, (metrics, metrics.get("test"))):
        print_scores(scores, dataset().schema.targets)
    print(f"report: {printable(folder.report)}")
    return 0


def _estimator(dataset: Dataset, options: Namespace) -> Any:
    train, settings = dataset.train, dataset.recipe | given(options, *SETTINGS)
    are_few = len(train) < FEW_SETS[dataset.task] and "kind" not in dataset.recipe  # A scene becomes many sets.
    if list(dataset.loaders) == ["train"] and are_few and "holdout" not in settings:
        settings = {"folds": _usual_folds(train)} | settings
    return ESTIMATORS[dataset.task](**settings, n_jobs=thread_limit() or EVERY_CORE, verbose=True)


def _usual_folds(train: Split) -> int | None:
    """As many as there are independent sets, up to FOLDS."""
    groups = len(np.unique(joined_groups(as_groups(train.groups, len(train)), fingerprints(train.clouds))))
    return min(groups, FOLDS) if groups > 1 and len(train) > 3 else None


def _digest(dataset: Dataset) -> str:
    """Of every split. A group may be named after a path, which may change, so only its members count."""

    def examples(split: Split) -> Examples:
        first: dict[object, int] = {}
        groups = [first.setdefault(group, i) for i, group in enumerate(split.groups or range(len(split)))]
        kinds = {"categories": split.categories, "known_categories": split.categories and np.unique(split.categories)}
        return Examples.of(split.clouds, split.labels, split.names, groups=groups, channels=dataset.channels, **kinds)

    return digest(*map(examples, filter(None, (dataset.train, dataset.validation, dataset.test))))


def _reading(options: Namespace) -> dict[str, Any]:
    """The reading options that the settings do not record. A sheet may move, and what it says is in the digest."""
    return given(options, *(name for name in READING if name not in (*SETTINGS, "labels")))


def _train(folder: RunFolder, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    train = dataset.train
    sets = f"{len(train):,} set{'s' * (len(train) != 1)}"
    say(f"{dataset.name}: {sets} to {dataset.task}, with channels {listing(dataset.channels)}")
    if dataset.schema.targets:
        say(f"labels: {listing(dataset.schema.targets)}")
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
    model.schema_ = dataset.schema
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
        if not change and metrics["data_sha256"] != _digest(dataset):
            change = "other data"
    if change:
        raise MinstatsError(f"{folder.path}: cannot resume: that run had {change}; pass --overwrite or another --out")
    say(f"{folder.path}: this run is already finished")
    return metrics


def _write_results(folder: RunFolder, model: Any, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    data_sha256 = _digest(dataset)
    if "kind" in dataset.recipe and model.tiling_:  # The sets that `fit` scored are its tiles of the scenes.
        dataset = tiled(dataset, model.tiling_.side)
    metrics, split, rows = _scores(model, dataset)
    about = {
        "data": dataset.name,
        "data_sha256": data_sha256,
        "task": dataset.task,
        "reading": _reading(options),
        "settings": model.settings.portable(),
        "choices": asdict(model.choices_),
        "history": model.history_,
    }
    with folder.writing(folder.metrics) as temporary:
        temporary.write_bytes(f"{as_json(metrics | about, indent=1)}\n".encode())
    if metrics["split"] != "train":
        with folder.writing(folder.held_out) as temporary:
            write_held_out(temporary, rows, dataset)
    title = list(filter(None, [headline(metrics), guess_verdict(metrics) or verdict(metrics)]))
    results = results_of(model, dataset, split, rows)
    with folder.writing(folder.report) as temporary:
        temporary.write_bytes(draw_report(dataset.name, title, dataset.task, model.history_, metrics, results))
    return metrics


def _scores(model: Any, dataset: Dataset) -> tuple[dict[str, Any], Split, list[Row]]:
    """The run's scores, the sets that they are of, and each one's result."""
    if model.folds or (model.validation_sets_ and not dataset.test and not dataset.validation):
        rows, name = model.validation_sets_, "cross-validation" if model.folds else "validation"
        test = {"test": score(model, dataset.test, "test")} if dataset.test else {}
        return (
            {"split": name, **model.validation_metrics_, **test},
            dataset.train.take([r["index"] for r in rows]),
            rows,
        )
    name = next(name for name in ("test", "validation", "train") if getattr(dataset, name))
    if name == "train":
        notice(f"{dataset.name}: too few sets to hold any out, so the score is on the training sets, and is too high")
    metrics = score(model, getattr(dataset, name), name, by_set=True)
    return metrics, getattr(dataset, name), metrics.pop("sets")
