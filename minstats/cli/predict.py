"""`minstats predict` labels files and folders with a model."""

from argparse import Namespace
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.ledger import Ledger
from minstats.cli.models import open_model, schema_of
from minstats.cli.output import as_json, printable
from minstats.cli.reading import InputFile, Inputs
from minstats.data.cloud import Array
from minstats.data.columns.channels import XYZ, name_key
from minstats.data.formats import las
from minstats.data.messages import error_context, listing, notice
from minstats.data.write import write_csv, write_labelled_points

LABELLED = ".labelled"  # In the name of every file that a segmenter writes, to set it apart from the scan.
Result = dict[str, Any]  # What is printed of a set or, for a segmenter, of a file.


def run(options: Namespace) -> int:
    model = open_model(options)
    ledger = Ledger()
    inputs = Inputs(options, model, ledger)
    summary = None
    if options.out and not model.task.per_point:
        summary = options.out / "predictions.csv"
        ledger.check(summary)

    rows = []
    for path, name in inputs.files:
        with inputs.reporting_errors():
            file = inputs.read(path)
            if model.task.per_point:
                folder = options.out or Path("predictions")
                results = [_segment(file, folder / name, model, ledger)]
            else:
                results = _label(file, model)
            for result in results:
                row = _flat(result)
                rows.append(row)
                print(as_json(result) if options.json else _line(row), flush=True)
    if summary and rows:
        with ledger.writing(summary) as temporary:
            _write_summary(temporary, rows)
    return int(inputs.failed)


def _write_summary(path: Path, rows: list[Result]) -> None:
    """Write a table with every column that any row has: first which set it is, then the answer, then any doubt."""
    place_of_answers = 2
    other_places = {"path": 0, "set": 1, "unfamiliar": 3}  # Any column not named here is an answer.
    names = dict.fromkeys(name for row in rows for name in row)
    header = sorted(names, key=lambda name: other_places.get(name, place_of_answers))
    write_csv(path, header, ([row.get(name, "") for name in header] for row in rows))


def _flat(result: Result) -> Result:
    """Return the result with an entry for each of several targets, in the place of its dict of them."""
    if not isinstance(result["label"], dict):
        return result
    others = dict(result)
    targets = others.pop("label")
    return others | {f"label_{target}": value for target, value in targets.items()}


def _line(result: Result) -> str:
    shown = {name: value for name, value in result.items() if name not in ("counts", "unfamiliar")}
    if "output" in shown:  # A segmenter's answer is its file, and not the commonest label.
        del shown["label"]
    if "probability" in shown:
        shown["probability"] = f"{shown['probability']:.1%}"
    return "\t".join(map(printable, shown.values()))


def _label(file: InputFile, model: Any) -> list[Result]:
    """Return a classifier's or a regressor's result for each set of a file."""
    path = str(file.path)
    is_number = model.task.name == "regress"
    results: list[Result] = [{"path": path, "set": name} for name in file.table.sets] or [{"path": path}]
    predictions, reasons = file.run(model, "predict" if is_number else "predict_proba")
    for result, prediction, reason in zip(results, predictions, reasons, strict=True):
        if not is_number:
            result["label"] = model.classes_.tolist()[prediction.argmax()]
            result["probability"] = round(float(prediction.max()), 4)
        elif prediction.ndim:
            targets = schema_of(model).targets or range(len(prediction))
            result["label"] = dict(zip(targets, prediction.tolist(), strict=True))
        else:
            result["label"] = float(prediction)
        if reason:
            result["unfamiliar"] = reason
    return results


def _segment(file: InputFile, stem: Path, model: Any, ledger: Ledger) -> Result:
    """Label every point of a file, and write them to a file whose name begins with `stem`."""
    table = file.table
    is_shape = {"x", "y"} <= set(table.columns) and not table.sets  # Else a viewer could not show it.
    suffix = "ply" if is_shape else "csv"
    output = Path(f"{stem}{LABELLED}.{suffix}")
    las_copy = _las_output(file.path, stem, model.classes_)
    ledger.check(output)
    if las_copy:
        ledger.check(las_copy)

    labels_by_set, reasons = file.run(model, "predict")
    file.clouds.clear()  # They are done with, and writing a large file needs the memory.
    labels = _in_file_order(file, labels_by_set)
    with error_context(file.path):
        if is_shape:
            points = table.numbers([axis for axis in XYZ if axis in table.columns], gaps=True)
            with ledger.writing(output) as temporary:
                write_labelled_points(temporary, points, labels, model.classes_)
        else:
            _write_labelled_table(output, file, labels, reasons, ledger)
        if las_copy:
            with ledger.writing(las_copy) as temporary:
                las.copy_with_classes(file.path, temporary, labels)

    counts = {label: n for label in model.classes_.tolist() if (n := np.count_nonzero(labels == label))}
    commonest = max(counts, key=counts.__getitem__)
    result = {"path": str(file.path), "label": commonest, "output": str(output), "counts": counts}
    if las_copy:
        result["survey"] = str(las_copy)
    if any(reasons):
        by_set = {name: reason for name, reason in zip(table.sets, reasons, strict=False) if reason}
        result["unfamiliar"] = by_set or reasons[0]
    return result


def _in_file_order(file: InputFile, values_by_set: list[Array]) -> Array:
    """Return a value for each row of a file, from those for the points of each of its sets."""
    if not file.table.sets:
        return values_by_set[0][: len(file.table)]  # Any points after these were drawn on a mesh's faces.
    values = np.empty(len(file.table), values_by_set[0].dtype)
    values[file.rows_of_points()] = np.concatenate(values_by_set)
    return values


def _write_labelled_table(output: Path, file: InputFile, labels: Array, reasons: list[str], ledger: Ledger) -> None:
    """Copy a file's table, and add a column of labels. If any set is unfamiliar, another column says why."""
    table = file.table
    header, columns = table.all_as_written()
    added = {"predicted": labels}
    if any(reasons):
        reason_of_row = np.full(len(table), reasons[0], object)  # A table with no named sets is one set.
        for rows, reason in zip(table.sets.values(), reasons, strict=False):
            reason_of_row[rows] = reason
        added["unfamiliar"] = reason_of_row
    with ledger.writing(output) as temporary:
        names = [_new_column(file.path, header, name) for name in added]
        write_csv(temporary, [*header, *names], zip(*columns, *added.values(), strict=True))


def _new_column(path: Path, header: Sequence[str], wanted: str) -> str:
    """Return the wanted name for a column, with a number after it if the file has such a column already."""
    taken = set(map(name_key, header))
    if wanted not in taken:
        return wanted
    numbered = (f"{wanted}_{number}" for number in count(2))
    name = next(name for name in numbered if name not in taken)
    notice(f"{path}: has a column named {wanted}, so the new one is named {name}")
    return name


def _las_output(path: Path, stem: Path, classes: Array) -> Path | None:
    """Return where to write a labelled copy of a LAS file. Other files get none."""
    suffix = path.suffix.lower()
    if suffix not in las.SUFFIXES:
        return None
    with error_context(path):
        if las.can_hold(path, classes):
            return Path(f"{stem}{LABELLED}{suffix}")
    notice(f"{path}: its classification cannot hold the classes {listing(classes)}, so no labelled LAS file is written")
    return None
