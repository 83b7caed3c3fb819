"""`minstats predict`."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.as_written import as_written
from minstats.cli.ledger import Ledger
from minstats.cli.models import open_model
from minstats.cli.output import as_json, printable, say, with_flags
from minstats.data.channels import XYZ, key
from minstats.data.cloud import Array
from minstats.data.finding import find_files
from minstats.data.layouts.shapenet import CATEGORIES
from minstats.data.matching import read_for_prediction
from minstats.data.messages import error_context, listing, notice
from minstats.data.table import Table
from minstats.data.write import write_csv, write_labelled_points
from minstats.errors import MinstatsError, UnfamiliarWarning

LABELLED = ".labelled"  # In the name of every file that a segmenter writes, to set it apart from the scan.
Result = dict[str, Any]


def run(options: Namespace) -> int:
    model = open_model(options)
    is_segmenter = model.task.name == "segment"
    if options.category and model.categories_ is None:
        raise MinstatsError("--category: this model was not trained with categories")
    results: list[Result] = []
    failures: list[MinstatsError] = []
    ledger = Ledger()
    files = list(_files(options.paths, ledger, failures))  # All are found before any output could be among them.
    ledger.protect(path for path, _ in files)
    summary = options.out / "predictions.csv" if options.out and not is_segmenter else None
    if summary:
        ledger.check(summary)
    for path, name in files:
        try:
            clouds, table = read_for_prediction(
                path,
                model.channels_,
                count=len(model.preprocessor_.spread),
                set_column=options.set_column,
                columns=options.columns,
                remembered=model.metadata_,
                points=model.choices_.points,
                vertices=is_segmenter,
            )
            keywords = {
                "names": [f"{path}, set {each}" for each in table.sets] if table.sets else [str(path)],
                "categories": _categories(path, model, options.category, len(clouds)),
            }
            if is_segmenter:
                stem = (options.out or Path("predictions")) / name
                set_column = options.set_column or model.metadata_.get("set_column")
                new = [_segment(path, stem, clouds, table, model, keywords, ledger, set_column)]
            else:
                new = _label(path, clouds, table, model, keywords)
        except MinstatsError as error:  # One bad file does not lose the others' results.
            failures.append(error)
            say(f"error: {with_flags(error)}")
            continue
        results += new
        for result in new:
            print(as_json(result) if options.json else _line(result), flush=True)
    if summary and results:
        header = [
            name for name in ("path", "set", "label", "probability", "unfamiliar") if any(name in r for r in results)
        ]
        with ledger.writing(summary) as temporary:
            write_csv(temporary, header, ([r.get(name, "") for name in header] for r in results))
    return 1 if failures else 0


def _files(paths: list[Path], ledger: Ledger, failures: list[MinstatsError]) -> Iterator[tuple[Path, Path]]:
    """Each file, and a name for its output that keeps its place in its folder and that no other file has."""
    taken = set()
    for path in paths:
        try:
            files = _inputs_in(path, ledger) if path.is_dir() else [path]
            if not files:
                raise MinstatsError(f"{path}: holds no files of points")
        except MinstatsError as error:
            failures.append(error)
            say(f"error: {with_flags(error)}")
            continue
        for file in files:
            place = file.relative_to(path).parent if path.is_dir() else Path()
            name, number = place / file.stem, 1
            while str(name).casefold() in taken:
                number += 1
                name = place / f"{file.stem}-{number}"
            taken.add(str(name).casefold())
            yield file, name


def _inputs_in(folder: Path, ledger: Ledger) -> list[Path]:
    is_output = {file: ledger.wrote(file) for file in find_files(folder)}
    if outputs := [file.relative_to(folder) for file in is_output if is_output[file]]:
        notice(f"{folder}: skipped earlier outputs of predict: {listing(outputs, 3)}; name one to have it labelled")
    return [file for file in is_output if not is_output[file]]


def _line(result: Result) -> str:
    shown = {name: value for name, value in result.items() if name not in ("counts", "unfamiliar")}
    if "output" in shown:
        del shown["label"]
    if "probability" in shown:
        shown["probability"] = f"{shown['probability']:.1%}"
    return "\t".join(map(printable, shown.values()))


def _marked(predict: Callable[..., Any], clouds: list[Array], keywords: Result) -> tuple[Any, list[str]]:
    """The predictions and, for each set, why it is unfamiliar, or else nothing."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UnfamiliarWarning)
        predictions = predict(clouds, **keywords)
    for warning in caught:
        notice(str(warning.message))
    reasons = {w.message.name: w.message.reason for w in caught if isinstance(w.message, UnfamiliarWarning)}
    return predictions, [reasons.get(name, "") for name in keywords["names"]]


def _label(path: Path, clouds: list[Array], table: Table, model: Any, keywords: Result) -> list[Result]:
    results: list[Result] = [{"path": str(path), "set": name} for name in table.sets] or [{"path": str(path)}]
    is_number = model.task.name == "regress"
    predictions, reasons = _marked(model.predict if is_number else model.predict_proba, clouds, keywords)
    for result, row, reason in zip(results, predictions, reasons, strict=True):
        if is_number:
            result["label"] = float(row)
        else:
            result |= {"label": model.classes_.tolist()[row.argmax()], "probability": round(float(row.max()), 4)}
        if reason:
            result["unfamiliar"] = reason
    return results


def _segment(
    path: Path,
    stem: Path,
    clouds: list[Array],
    table: Table,
    model: Any,
    keywords: Result,
    ledger: Ledger,
    set_column: str | None,
) -> Result:
    is_shape = {"x", "y"} <= set(table.columns) and not table.sets  # Else a viewer could not show it.
    output = Path(f"{stem}{LABELLED}.{'ply' if is_shape else 'csv'}")
    ledger.check(output)
    predicted, reasons = _marked(model.predict, clouds, keywords)
    marks = np.full(len(table) if any(reasons) else 0, reasons[0], object)
    if table.sets:
        labels = np.empty(len(table), dtype=predicted[0].dtype)
        labels[np.concatenate(list(table.sets.values()))] = np.concatenate(predicted)
        for rows, reason in zip(table.sets.values(), reasons, strict=True) if any(reasons) else ():
            marks[rows] = reason
    else:
        labels = predicted[0][: len(table)]

    with error_context(path):
        if is_shape:
            points = table.numbers([axis for axis in XYZ if axis in table.columns])
            with ledger.writing(output) as temporary:
                write_labelled_points(temporary, points, labels, model.classes_)
        else:
            header, columns = as_written(path, table, set_column)
            added = {"predicted": labels} | ({"unfamiliar": marks} if any(reasons) else {})
            with ledger.writing(output) as temporary:
                names = [_new_column(path, header, name) for name in added]
                write_csv(temporary, [*header, *names], zip(*columns, *added.values(), strict=True))
    counts = {label: n for label in model.classes_.tolist() if (n := np.count_nonzero(labels == label))}
    result = {"path": str(path), "label": max(counts, key=counts.__getitem__), "output": str(output), "counts": counts}
    by_set = {name: reason for name, reason in zip(table.sets, reasons, strict=False) if reason}
    return result | {"unfamiliar": by_set or reasons[0]} if any(reasons) else result


def _new_column(path: Path, header: Sequence[str], wanted: str) -> str:
    taken = set(map(key, header))
    if wanted not in taken:
        return wanted
    name = next(name for number in range(2, len(taken) + 2) if (name := f"{wanted}_{number}") not in taken)
    notice(f"{path}: has a column named {wanted}, so the new one is named {name}")
    return name


def _categories(path: Path, model: Any, wanted: str | None, count: int) -> list[Any] | None:
    """The category that was asked for, or else the one that a folder above the file is named after."""
    if model.categories_ is None:
        return None
    known = model.categories_.tolist()
    folders = [CATEGORIES[part][0] if part in CATEGORIES else part for part in reversed(path.parent.parts)]
    by_key = {str(name).casefold(): name for name in known}
    for candidate in [wanted] if wanted else folders:
        if candidate.casefold() in by_key:
            return [by_key[candidate.casefold()]] * count
    raise MinstatsError(f"{path}: this model needs --category, one of {listing(known, 50)}")
