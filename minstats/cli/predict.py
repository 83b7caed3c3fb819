"""`minstats predict`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.ledger import Ledger
from minstats.cli.models import open_model, schema_of
from minstats.cli.output import as_json, printable
from minstats.cli.reading import Input, Inputs
from minstats.data.cloud import Array
from minstats.data.columns.channels import XYZ, key
from minstats.data.formats import las
from minstats.data.messages import error_context, listing, notice
from minstats.data.write import write_csv, write_labelled_points

LABELLED = ".labelled"  # In the name of every file that a segmenter writes, to set it apart from the scan.
Result = dict[str, Any]


def run(options: Namespace) -> int:
    model, ledger = open_model(options), Ledger()
    inputs, results = Inputs(options, model, ledger), list[Result]()
    summary = options.out / "predictions.csv" if options.out and not model.task.per_point else None
    if summary:
        ledger.check(summary)
    for path, name in inputs.files:
        with inputs.reporting_errors():
            if model.task.per_point:
                stem = (options.out or Path("predictions")) / name
                new = [_segment(inputs.read(path), stem, model, ledger)]
            else:
                new = _label(inputs.read(path), model)
            results += map(_flat, new)
            for result in new:
                print(as_json(result) if options.json else _line(_flat(result)), flush=True)
    if summary and results:
        header = sorted(
            {name: None for r in results for name in r}, key=lambda n: {"path": 0, "set": 1, "unfamiliar": 3}.get(n, 2)
        )
        with ledger.writing(summary) as temporary:
            write_csv(temporary, header, ([r.get(name, "") for name in header] for r in results))
    return int(inputs.failed)


def _flat(result: Result) -> Result:
    """With an entry for each of several targets."""
    if not isinstance(result["label"], dict):
        return result
    return {k: v for k, v in result.items() if k != "label"} | {f"label_{k}": v for k, v in result["label"].items()}


def _line(result: Result) -> str:
    shown = {name: value for name, value in result.items() if name not in ("counts", "unfamiliar")}
    if "output" in shown:
        del shown["label"]
    if "probability" in shown:
        shown["probability"] = f"{shown['probability']:.1%}"
    return "\t".join(map(printable, shown.values()))


def _label(given: Input, model: Any) -> list[Result]:
    path, is_number = str(given.path), model.task.name == "regress"
    results: list[Result] = [{"path": path, "set": name} for name in given.table.sets] or [{"path": path}]
    predictions, reasons = given.run(model, "predict" if is_number else "predict_proba")
    for result, row, reason in zip(results, predictions, reasons, strict=True):
        if is_number and row.ndim:
            result["label"] = dict(zip(schema_of(model).targets or range(len(row)), row.tolist(), strict=True))
        elif is_number:
            result["label"] = float(row)
        else:
            result |= {"label": model.classes_.tolist()[row.argmax()], "probability": round(float(row.max()), 4)}
        if reason:
            result["unfamiliar"] = reason
    return results


def _segment(given: Input, stem: Path, model: Any, ledger: Ledger) -> Result:
    path, table = given.path, given.table
    is_shape = {"x", "y"} <= set(table.columns) and not table.sets  # Else a viewer could not show it.
    output = Path(f"{stem}{LABELLED}.{'ply' if is_shape else 'csv'}")
    survey = _survey_output(path, stem, model.classes_)
    for each in filter(None, (output, survey)):
        ledger.check(each)
    predicted, reasons = given.run(model, "predict")
    given.clouds.clear()  # Their memory is needed.
    marks = np.full(len(table) if any(reasons) and not is_shape else 0, reasons[0], object)
    if table.sets:
        labels = np.empty(len(table), dtype=predicted[0].dtype)
        labels[np.concatenate(list(table.sets.values()))] = np.concatenate(predicted)
        for rows, reason in zip(table.sets.values(), reasons, strict=True) if any(reasons) else ():
            marks[rows] = reason
    else:
        labels = predicted[0][: len(table)]

    with error_context(path):
        if is_shape:
            points = table.numbers([axis for axis in XYZ if axis in table.columns], gaps=True)
            with ledger.writing(output) as temporary:
                write_labelled_points(temporary, points, labels, model.classes_)
        else:
            header, columns = table.all_as_written()
            added = {"predicted": labels} | ({"unfamiliar": marks} if any(reasons) else {})
            with ledger.writing(output) as temporary:
                names = [_new_column(path, header, name) for name in added]
                write_csv(temporary, [*header, *names], zip(*columns, *added.values(), strict=True))
        if survey:
            with ledger.writing(survey) as temporary:
                las.copy_with_classes(path, temporary, labels)
    counts = {label: n for label in model.classes_.tolist() if (n := np.count_nonzero(labels == label))}
    result = {"path": str(path), "label": max(counts, key=counts.__getitem__), "output": str(output), "counts": counts}
    result |= {"survey": str(survey)} if survey else {}
    by_set = {name: reason for name, reason in zip(table.sets, reasons, strict=False) if reason}
    return result | {"unfamiliar": by_set or reasons[0]} if any(reasons) else result


def _new_column(path: Path, header: Sequence[str], wanted: str) -> str:
    taken = set(map(key, header))
    if wanted not in taken:
        return wanted
    name = next(name for number in range(2, len(taken) + 2) if (name := f"{wanted}_{number}") not in taken)
    notice(f"{path}: has a column named {wanted}, so the new one is named {name}")
    return name


def _survey_output(path: Path, stem: Path, classes: Array) -> Path | None:
    if path.suffix.lower() not in las.SUFFIXES:
        return None
    with error_context(path):
        if las.can_hold(path, classes):
            return Path(f"{stem}{LABELLED}{path.suffix.lower()}")
    notice(f"{path}: its classification cannot hold the classes {listing(classes)}, so no labelled LAS file is written")
    return None
