"""`minstats train` trains a model, and writes it with its metrics and a report."""

from argparse import Namespace
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.evaluate import BEST_SPLIT_FIRST, score, with_labels_like
from minstats.cli.models import given
from minstats.cli.output import as_json, number_of_sets, printable, say
from minstats.cli.report import draw_report
from minstats.cli.results import Row, results_of, write_held_out
from minstats.cli.run_folder import RunFolder
from minstats.cli.scores import guess_verdict, headline, print_scores, verdict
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

FEWEST_FOR_HOLDOUT = {"classify": 200, "regress": 200, "segment": 30}  # A tenth of fewer is too little to score.
FEWEST_FOR_FOLDS = 4  # With fewer sets, a fold would train on next to nothing.
EVERY_CORE = -1
# These options go to `load_dataset`, and those after them to the estimator.
READING_OPTIONS = (
    *("task", "features", "exclude", "set_column", "label_column", "groups", "columns", "labels", "covariates"),
    *("name_column", "points", "ignore_label", "tile"),
)
SETTING_OPTIONS = (
    *("net", "width", "statistics", "combine", "augment", "up", "ignore_label", "tile"),
    *("kind", "points", "normalize", "count", "rare_points", "zeros", "log", "neighbours", "orientation", "kernel"),
    *("epochs", "batch_size", "optimizer", "lr", "weight_decay", "smoothing", "holdout", "folds"),
    *("seed", "engine", "dtype", "backend"),
)


def run(options: Namespace) -> int:
    name = stem_of(Path(options.data).resolve())
    folder = RunFolder(options.out or Path("runs", name))
    Settings(**given(options, *SETTING_OPTIONS)).check()  # Before the data is read, which can take a while.
    read_once = cache(lambda: load_dataset(options.data, **given(options, *READING_OPTIONS)))
    if not folder.path.exists():
        read_once()  # Bad data then leaves no empty folder behind.
    with folder.locked():
        if folder.is_finished(options.resume, options.overwrite):
            metrics = _finished_metrics(folder, read_once(), options)
        else:
            folder.check_results()
            metrics = _train(folder, read_once(), options)
    print(f"model: {printable(folder.model)}")
    if folder.held_out.exists():
        print(f"each set: {printable(folder.held_out)}")
    for scores in filter(None, (metrics, metrics.get("test"))):
        print_scores(scores, read_once().schema.targets)
    print(f"report: {printable(folder.report)}")
    return 0


def _estimator(dataset: Dataset, options: Namespace) -> Any:
    """Build the estimator. Few sets, with none set aside for scoring, are cross-validated unless the user says not."""
    settings = dataset.recipe | given(options, *SETTING_OPTIONS)
    are_few = len(dataset.train) < FEWEST_FOR_HOLDOUT[dataset.task] and not _are_scenes(dataset)
    has_one_split = list(dataset.loaders) == ["train"]
    if are_few and has_one_split and "holdout" not in settings:
        settings.setdefault("folds", _usual_folds(dataset.train))
    return ESTIMATORS[dataset.task](**settings, n_jobs=thread_limit() or EVERY_CORE, verbose=True)


def _are_scenes(dataset: Dataset) -> bool:
    """Return whether `fit` will cut each cloud into many tiles. `load_dataset` sets `kind` only for scenes."""
    return "kind" in dataset.recipe


def _usual_folds(train: Split) -> int | None:
    """Return as many folds as there are independent sets, up to FOLDS, or None if there are too few for any."""
    groups = joined_groups(as_groups(train.groups, len(train)), fingerprints(train.clouds))
    independent = len(np.unique(groups))
    if independent < 2 or len(train) < FEWEST_FOR_FOLDS:
        return None
    return min(independent, FOLDS)


def _digest(dataset: Dataset) -> str:
    """Return a hash of every split. A group may be named after a path, which may change, so only its members count."""

    def examples(split: Split) -> Examples:
        first_member: dict[object, int] = {}
        groups = split.groups or range(len(split))
        numbered_groups = [first_member.setdefault(group, i) for i, group in enumerate(groups)]  # By first member.
        return Examples.of(
            split.clouds,
            split.labels,
            split.names,
            groups=numbered_groups,
            channels=dataset.channels,
            categories=split.categories,
            known_categories=split.categories and np.unique(split.categories),
        )

    splits = (dataset.train, dataset.validation, dataset.test)
    return digest(*(examples(split) for split in splits if split))


def _reading(options: Namespace) -> dict[str, Any]:
    """Return the reading options that the settings do not record.

    The path of the --labels sheet is left out, since the file may move, and the digest covers its content.
    """
    return given(options, *(name for name in READING_OPTIONS if name not in (*SETTING_OPTIONS, "labels")))


def _train(folder: RunFolder, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    """Fit the model, write it and its results, and return its metrics."""
    train = dataset.train
    say(f"{dataset.name}: {number_of_sets(len(train))} to {dataset.task}, with channels {listing(dataset.channels)}")
    if dataset.schema.targets:
        say(f"labels: {listing(dataset.schema.targets)}")
    validation = None
    if dataset.validation:
        split = with_labels_like(dataset.validation, train.labels[0])
        validation = (split.clouds, split.labels, split.categories)

    model = _estimator(dataset, options)
    model.fit(
        train.clouds,
        train.labels,
        groups=train.groups,
        categories=train.categories,
        channels=dataset.channels,
        names=train.names,
        validation=validation,
        checkpoint=folder.checkpoint,
        resume=options.resume,
    )
    model.schema_ = dataset.schema
    folder.save(model)  # Before the test split is read, so that a bad test file costs no training.
    metrics = _write_results(folder, model, dataset, options)
    folder.checkpoint.unlink(missing_ok=True)
    return metrics


def _finished_metrics(folder: RunFolder, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    """Return a finished run's metrics, if this command would have made the same run."""
    metrics = folder.read_metrics() or {}
    if change := _change(metrics, dataset, options):
        raise MinstatsError(f"{folder.path}: cannot resume: that run had {change}; pass --overwrite or another --out")
    say(f"{folder.path}: this run is already finished")
    return metrics


def _change(metrics: dict[str, Any], dataset: Dataset, options: Namespace) -> str | None:
    """Say how the run that wrote these metrics differs from this command's, if it does."""
    if "data_sha256" not in metrics:
        return "no record of its data"
    earlier = metrics["reading"] | metrics["settings"]
    settings = _estimator(dataset, options).settings.portable()
    if change := difference(earlier, _reading(options) | settings):
        return change
    if metrics["data_sha256"] != _digest(dataset):
        return "other data"
    return None


def _write_results(folder: RunFolder, model: Any, dataset: Dataset, options: Namespace) -> dict[str, Any]:
    """Score the model, write the metrics, the held-out sets' results and the report, and return the metrics."""
    data_sha256 = _digest(dataset)
    if _are_scenes(dataset) and model.tiling_:  # The sets that `fit` scored are its tiles of the scenes.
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
    with folder.ledger.writing(folder.metrics) as temporary:
        temporary.write_bytes(f"{as_json(metrics | about, indent=1)}\n".encode())
    if metrics["split"] != "train":
        with folder.ledger.writing(folder.held_out) as temporary:
            write_held_out(temporary, rows, dataset)
    title = list(filter(None, [headline(metrics), guess_verdict(metrics) or verdict(metrics)]))
    results = results_of(model, dataset, split, rows)
    with folder.ledger.writing(folder.report) as temporary:
        temporary.write_bytes(draw_report(dataset.name, title, dataset.task, model.history_, metrics, results))
    return metrics


def _scores(model: Any, dataset: Dataset) -> tuple[dict[str, Any], Split, list[Row]]:
    """Return the run's scores, the sets that they are of, and each one's result."""
    has_split_to_score = dataset.test or dataset.validation
    if model.folds or (model.validation_sets_ and not has_split_to_score):  # `fit` has scored the sets it held out.
        metrics = {"split": "cross-validation" if model.folds else "validation", **model.validation_metrics_}
        if dataset.test:
            metrics["test"] = score(model, dataset.test, "test")
        rows = model.validation_sets_
        return metrics, dataset.train.take([row["index"] for row in rows]), rows

    name = next(name for name in BEST_SPLIT_FIRST if getattr(dataset, name))
    if name == "train":
        notice(f"{dataset.name}: too few sets to hold any out, so the score is on the training sets, and is too high")
    split = getattr(dataset, name)
    metrics = score(model, split, name, by_set=True)
    rows = metrics.pop("sets")
    return metrics, split, rows
