"""`minstats evaluate` scores a model on a data set."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from minstats.cli.models import given, open_model, schema_of
from minstats.cli.output import as_json, print_rows
from minstats.cli.scores import print_scores
from minstats.data import Schema, Split, load_dataset
from minstats.data.cloud import Array
from minstats.data.columns.labels import is_text
from minstats.data.messages import listing, notice
from minstats.errors import MinstatsError
from minstats.estimators.inputs.labels import is_labelled

BEST_SPLIT_FIRST = ("test", "validation", "train")
EVALUATE_READING_OPTIONS = ("set_column", "label_column", "columns", "groups", "labels", "name_column")


def run(options: Namespace) -> int:
    model = open_model(options).set_params(**given(options, "ignore_label"))
    model.task.check_settings(model.settings)
    schema = schema_of(model)
    dataset = load_dataset(
        options.data,
        task=model.task.name,
        points=options.points or model.choices_.points,
        ignore_label=model.ignore_label,
        testing=options.split in (None, "test"),
        tile="none",
        schema=schema,
        **given(options, *EVALUATE_READING_OPTIONS),
    )
    name = options.split or next(name for name in BEST_SPLIT_FIRST if name in dataset.loaders)
    if name not in dataset.loaders:
        raise MinstatsError(f"{options.data}: has no {name} split, only {' and '.join(dataset.loaders)}")
    metrics = score(model, getattr(dataset, name), name, points=options.points, up=options.up)
    if name == "train" and not options.split:
        metrics["split"] = "all"
        notice(f"{options.data}: has no test split, so every set is scored, even any that the model trained on")

    if options.json:
        print(as_json(metrics))
    else:
        _print_by_class(metrics, schema)
        print_scores(metrics, schema.targets)
    return 0


def _print_by_class(metrics: dict[str, Any], schema: Schema) -> None:
    """Print a classifier's accuracy on each class, or a segmenter's IoU on each part."""
    iou_name = "pooled_iou_by_part" if metrics["headline"] == "pooled_miou" else "iou_by_part"
    header_by_metric = {"accuracy_by_class": ("class", "accuracy"), iou_name: ("part", "IoU")}
    for name, header in header_by_metric.items():
        if scores := metrics.get(name):
            rows = [(schema.label_names.get(str(label), label), f"{value:.1%}") for label, value in scores.items()]
            print_rows([header, *rows])


def score(model: Any, split: Split, name: str, **keywords: Any) -> dict[str, Any]:
    """Return the model's metrics on the split of this name. The keywords are for its `evaluate`."""
    if model.task.name != "regress":
        split = with_labels_like(split, model.classes_)
        _note_unknown_labels(model, split)
    categories = None if model.categories_ is None else split.categories
    metrics = model.evaluate(
        split.clouds, split.labels, categories=categories, groups=split.groups, names=split.names, **keywords
    )
    return {"split": name, **metrics}


def _note_unknown_labels(model: Any, split: Split) -> None:
    """A label that the model does not know is often another spelling of one that it does."""
    present = np.concatenate([np.unique(labels) for labels in split.labels])
    if model.task.per_point:
        present = present[is_labelled(present, model.ignore_label)]
    if unknown := np.setdiff1d(present, model.classes_).tolist():
        notice(f"labels that the model never trained on, and so gets wrong: {listing(map(repr, unknown))}")


def with_labels_like(split: Split, example: Array) -> Split:
    """Cast labels to the type of `example`: a split with only 7 is read as integers, one with 7 and "wall" as text."""
    wants_text = is_text(np.asarray(example))
    has_text = is_text(np.asarray(split.labels[0]))
    if has_text == wants_text:
        return split
    if has_text:
        _check_are_numbers(split)
    kind = str if wants_text else int
    if isinstance(split.labels, list):
        return replace(split, labels=[labels.astype(kind) for labels in split.labels])
    return replace(split, labels=split.labels.astype(kind))


def _check_are_numbers(split: Split) -> None:
    for name, labels in zip(split.names, split.labels, strict=True):
        for label in np.unique(labels).tolist():
            if not label.lstrip("-").isdecimal():
                raise MinstatsError(f"{name}: has the label {label!r}, but the training labels are numbers")
