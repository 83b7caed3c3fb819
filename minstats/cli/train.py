"""`minstats train`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.evaluate import score, with_labels_like
from minstats.cli.models import MODEL_FILE, given
from minstats.cli.output import as_json, headline, printable, say
from minstats.data import Dataset, Split, load_dataset
from minstats.data.atomic import write_atomically
from minstats.data.messages import error_context, listing, notice
from minstats.errors import MinstatsError
from minstats.report import SAMPLES, Results, draw_report, evenly_spaced
from minstats.training.estimators import ESTIMATORS
from minstats.training.settings import Settings

CHECKPOINT_FILE = "checkpoint.safetensors"
FEW_SETS = 20
READING = ("task", "features", "set_column", "label_column", "groups", "columns", "points")
SETTINGS = (
    *("net", "width", "statistics", "combine", "points", "normalize", "augment", "up"),
    *("epochs", "batch_size", "optimizer", "lr", "weight_decay", "smoothing", "holdout"),
    *("seed", "engine", "dtype", "backend"),
)


def run(options: Namespace) -> int:
    folder: Path = options.out or Path("runs") / Path(options.data).resolve().stem
    checkpoint = folder / CHECKPOINT_FILE
    settings = given(options, *SETTINGS)
    Settings(**settings).check()  # Before the data is read, which can take a while.
    if _is_finished(folder, options):
        return _repeat_results(folder, settings)

    dataset = load_dataset(options.data, **given(options, *READING))
    train = dataset.train
    say(f"{dataset.name}: {len(train):,} sets to {dataset.task}, with channels {listing(dataset.channels)}")
    validation = dataset.validation and with_labels_like(dataset.validation, train.labels[0])
    folder.mkdir(parents=True, exist_ok=True)

    model: Any = ESTIMATORS[dataset.task](**dataset.recipe | settings, verbose=True)
    model.fit(
        train.clouds,
        train.labels,
        groups=train.groups,
        categories=train.categories,
        channels=dataset.channels,
        names=train.names,
        validation=validation and (validation.clouds, validation.labels, validation.categories),
        checkpoint=checkpoint,
        resume=options.resume,
    )
    model.metadata_ = {
        **given(options, "set_column", "label_column", "columns"),
        "unused": dataset.unused,
        "label_names": {str(label): name for label, name in dataset.label_names.items()},
    }
    # Saved before the test split is read, so that a bad test file costs no training.
    for stale in ("metrics.json", "report.png"):
        (folder / stale).unlink(missing_ok=True)
    model.save(folder / MODEL_FILE)
    metrics = _write_results(folder, model, dataset)
    checkpoint.unlink(missing_ok=True)
    _print_results(folder, metrics)
    return 0


def _is_finished(folder: Path, options: Namespace) -> bool:
    """Whether --resume has nothing left to do. Refuses to lose an earlier run's work without --overwrite."""
    has_model, has_checkpoint = (folder / MODEL_FILE).exists(), (folder / CHECKPOINT_FILE).exists()
    if options.overwrite or (options.resume and has_checkpoint):
        return False
    if has_checkpoint:
        raise MinstatsError(f"{folder}: holds an unfinished run; pass --resume, --overwrite or another --out")
    if has_model and not (options.resume and (folder / "metrics.json").exists()):
        raise MinstatsError(f"{folder / MODEL_FILE}: exists; pass --overwrite to replace it, or another --out")
    return has_model


def _repeat_results(folder: Path, settings: dict[str, Any]) -> int:
    with error_context(folder / "metrics.json"):
        metrics = json.loads((folder / "metrics.json").read_bytes())
        asked = Settings(**settings).portable()
        for name in settings.keys() - {"backend"}:
            if (then := metrics["settings"][name]) != asked[name]:
                raise MinstatsError(f"{folder}: cannot resume: that run had {name}={then}, not {asked[name]}")
        say(f"{folder}: this run is already finished")
        _print_results(folder, metrics)
    return 0


def _write_results(folder: Path, model: Any, dataset: Dataset) -> dict[str, Any]:
    name, split = _split_to_score(model, dataset)
    metrics = score(model, split, name)
    if len(split) < FEW_SETS and dataset.task != "segment":
        notice(f"the score rests on only {len(split)} of the sets, so it is rough")
    about = {
        "data": dataset.name,
        "task": dataset.task,
        "settings": model.settings.portable(),
        "history": model.history_,
    }
    write_atomically(folder / "metrics.json", f"{as_json(metrics | about, indent=1)}\n".encode())

    if dataset.task != "regress":  # A regression's report plots every set.
        # In order of kind, so that an even spread shows different ones. They are not picked for being right.
        kinds = split.categories or (split.labels if dataset.task == "classify" else split.names)
        order = np.argsort(np.asarray(kinds), kind="stable")
        split = with_labels_like(split.take(order[evenly_spaced(len(split), SAMPLES[dataset.task])]), model.classes_)
    predictions = model.predict(split.clouds, categories=split.categories, names=split.names)
    results = Results(split.clouds, split.labels, predictions, dataset.channels, model.up_, dataset.label_names)
    picture = draw_report(f"{dataset.name}: {headline(metrics)}", dataset.task, model.history_, metrics, results)
    write_atomically(folder / "report.png", picture)
    return metrics


def _split_to_score(model: Any, dataset: Dataset) -> tuple[str, Split]:
    if dataset.test:
        return "test", dataset.test
    if dataset.validation or model.held_out_:
        return "validation", dataset.validation or dataset.train.take(model.held_out_)
    notice(f"{dataset.name}: too few sets to hold any out, so the score is on the training sets, and is too high")
    return "train", dataset.train


def _print_results(folder: Path, metrics: dict[str, Any]) -> None:
    print(f"model: {printable(folder / MODEL_FILE)}")
    print(headline(metrics))
    print(f"report: {printable(folder / 'report.png')}")
