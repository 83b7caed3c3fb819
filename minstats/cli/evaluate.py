"""`minstats evaluate`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from minstats.cli.models import given, open_model, schema_of
from minstats.cli.output import as_json, print_rows, print_scores
from minstats.data import Split, load_dataset
from minstats.data.columns.labels import is_text
from minstats.data.messages import listing, notice
from minstats.errors import MinstatsError
from minstats.estimators.inputs.labels import is_labelled

READING = ("set_column", "label_column", "columns", "groups", "labels", "name_column")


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
        **given(options, *READING),
    )
    name = options.split or next(name for name in ("test", "validation", "train") if name in dataset.loaders)
    if name not in dataset.loaders:
        raise MinstatsError(f"{options.data}: has no {name} split, only {' and '.join(dataset.loaders)}")
    metrics = score(model, getattr(dataset, name), name, points=options.points, up=options.up)
    if name == "train" and not options.split:
        metrics["split"] = "all"
        notice(f"{options.data}: has no test split, so every set is scored, even any that the model trained on")

    if options.json:
        print(as_json(metrics))
        return 0
    parts = "pooled_iou_by_part" if metrics["headline"] == "pooled_miou" else "iou_by_part"
    for key, header in (("accuracy_by_class", ("class", "accuracy")), (parts, ("part", "IoU"))):
        if scores := metrics.get(key):
            print_rows([header, *((schema.label_names.get(str(k), k), f"{v:.1%}") for k, v in scores.items())])
    print_scores(metrics, schema.targets)
    return 0


def score(model: Any, split: Split, name: str, **keywords: Any) -> dict[str, Any]:
    if model.task.name != "regress":
        split = with_labels_like(split, model.classes_)
        present = np.concatenate([np.unique(labels) for labels in split.labels])
        present = present[is_labelled(present, model.ignore_label)] if model.task.per_point else present
        if unseen := np.setdiff1d(present, model.classes_).tolist():  # Often another spelling of a known one.
            notice(f"labels that the model never trained on, and so gets wrong: {listing(map(repr, unseen))}")
    categories = None if model.categories_ is None else split.categories
    metrics = model.evaluate(
        split.clouds, split.labels, categories=categories, groups=split.groups, names=split.names, **keywords
    )
    return {"split": name, **metrics}


def with_labels_like(split: Split, example: Any) -> Split:
    """Cast labels to the type of `example`: a split with only 7 is read as integers, one with 7 and "wall" as text."""
    wants_text, has_text = (is_text(np.asarray(labels)) for labels in (example, split.labels[0]))
    if has_text and not wants_text:
        for name, labels in zip(split.names, split.labels, strict=True):
            if words := [word for word in np.unique(labels).tolist() if not word.lstrip("-").isdecimal()]:
                raise MinstatsError(f"{name}: has the label {words[0]!r}, but the training labels are numbers")
    if has_text == wants_text:
        return split
    kind = str if wants_text else int
    if isinstance(split.labels, list):
        return replace(split, labels=[labels.astype(kind) for labels in split.labels])
    return replace(split, labels=split.labels.astype(kind))
