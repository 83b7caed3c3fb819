"""`minstats predict`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.models import open_model
from minstats.cli.output import as_json, printable, say, with_flags
from minstats.data.channels import XYZ
from minstats.data.cloud import Array
from minstats.data.finding import find_files
from minstats.data.layouts.shapenet import CATEGORIES
from minstats.data.matching import read_for_prediction
from minstats.data.messages import error_context, listing
from minstats.data.table import Table
from minstats.data.write import write_csv, write_labelled_points
from minstats.errors import MinstatsError

LABELLED = ".labelled"  # In the name of every file that a segmenter writes, so that none replaces a scan.
Result = dict[str, Any]


def run(options: Namespace) -> int:
    model = open_model(options)
    is_segmenter = model.task.name == "segment"
    if options.category and model.categories_ is None:
        raise MinstatsError("--category: this model was not trained with categories")
    results: list[Result] = []
    failures: list[MinstatsError] = []
    for path, name in _files(options.paths, failures):
        try:
            clouds, table = read_for_prediction(
                path,
                model.channels_,
                count=len(model.preprocessor_.spread),
                set_column=options.set_column,
                columns=options.columns,
                remembered=model.metadata_,
                points=model.points,
                vertices=is_segmenter,
            )
            keywords = {
                "names": [f"{path}, set {each}" for each in table.sets] if table.sets else [str(path)],
                "categories": _categories(path, model, options.category, len(clouds)),
            }
            if is_segmenter:
                new = [_segment(path, name, clouds, table, model, keywords, options.out or Path("predictions"))]
            else:
                new = _label(path, clouds, table, model, keywords)
        except MinstatsError as error:  # One bad file does not lose the others' results.
            failures.append(error)
            say(f"error: {with_flags(error)}")
            continue
        results += new
        for result in new:
            print(as_json(result) if options.json else _line(result), flush=True)
    if options.out and results and not is_segmenter:
        header = [name for name in ("path", "set", "label", "probability") if any(name in r for r in results)]
        write_csv(options.out / "predictions.csv", header, ([r.get(name, "") for name in header] for r in results))
    return 1 if failures else 0


def _files(paths: list[Path], failures: list[MinstatsError]) -> Iterator[tuple[Path, Path]]:
    """Each file, and a name for its output that keeps its place in its folder and that no other file has."""
    taken = set()
    for path in paths:
        try:
            files = [file for file in find_files(path) if LABELLED not in file.suffixes] if path.is_dir() else [path]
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


def _line(result: Result) -> str:
    shown = {name: value for name, value in result.items() if name != "counts"}
    if "output" in shown:
        del shown["label"]
    if "probability" in shown:
        shown["probability"] = f"{shown['probability']:.1%}"
    return "\t".join(printable(f"{v:.6g}" if isinstance(v, float) else v) for v in shown.values())


def _label(path: Path, clouds: list[Array], table: Table, model: Any, keywords: Result) -> list[Result]:
    results: list[Result] = [{"path": str(path), "set": name} for name in table.sets] or [{"path": str(path)}]
    if model.task.name == "regress":
        values = model.predict(clouds, **keywords).tolist()
        return [result | {"label": value} for result, value in zip(results, values, strict=True)]
    probabilities = model.predict_proba(clouds, **keywords)
    return [
        result | {"label": model.classes_.tolist()[row.argmax()], "probability": round(float(row.max()), 4)}
        for result, row in zip(results, probabilities, strict=True)
    ]


def _segment(
    path: Path, name: Path, clouds: list[Array], table: Table, model: Any, keywords: Result, folder: Path
) -> Result:
    predicted = model.predict(clouds, **keywords)
    if table.sets:
        labels = np.empty(len(table), dtype=model.classes_.dtype)
        labels[np.concatenate(list(table.sets.values()))] = np.concatenate(predicted)
    else:
        labels = predicted[0][: len(table)]

    stem = folder / name
    if {"x", "y"} <= set(table.columns) and not table.sets:
        output = Path(f"{stem}{LABELLED}.ply")
        with error_context(path):
            points = table.numbers([axis for axis in XYZ if axis in table.columns])
        write_labelled_points(output, points, labels, model.classes_)
    else:  # Not one shape that a viewer could show: the table again, with one more column.
        output = Path(f"{stem}{LABELLED}.csv")
        columns = [values.tolist() for values in (*table.columns.values(), labels)]
        write_csv(output, [*table.columns, "predicted"], zip(*columns, strict=True))
    counts = {label: n for label in model.classes_.tolist() if (n := np.count_nonzero(labels == label))}
    return {"path": str(path), "label": max(counts, key=counts.__getitem__), "output": str(output), "counts": counts}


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
