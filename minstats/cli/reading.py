"""The files that `predict` and `explain` are given, read as the model needs them."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.ledger import Ledger
from minstats.cli.models import schema_of
from minstats.cli.output import say_error
from minstats.data.cloud import Array
from minstats.data.columns.matching import Reader
from minstats.data.finding import find_files
from minstats.data.layouts.shapenet import CATEGORIES
from minstats.data.messages import listing, notice
from minstats.data.suffixes import stem_of
from minstats.data.table import Table
from minstats.errors import MinstatsError, UnfamiliarWarning


@dataclass
class InputFile:
    """One file, with the sets that were read from it."""

    path: Path
    clouds: list[Array]
    table: Table
    names: list[str]
    categories: list[Any] | None
    up: str | None

    def run(self, model: Any, method: str, **keywords: Any) -> tuple[Any, list[str]]:
        """Return what a model's method gives for the sets, and why each is unfamiliar, which is empty if it is not."""
        result = getattr(model, method)(
            self.clouds, names=self.names, categories=self.categories, up=self.up, warn=False, **keywords
        )
        reasons = [reason or "" for reason in model.unfamiliar(self.clouds, categories=self.categories, up=self.up)]
        unfamiliar = [(name, reason) for name, reason in zip(self.names, reasons, strict=True) if reason]
        if unfamiliar:
            (name, reason), *others = unfamiliar
            notice(str(UnfamiliarWarning(name, reason, len(others))))
        return result, reasons

    def rows_of_points(self) -> Array:
        """Return the row, in a table of several sets, of each point of each set in turn."""
        return np.concatenate(list(self.table.sets.values()))


class Inputs:
    """All the files that a command was given. They are found before any output could be among them."""

    def __init__(self, options: Namespace, model: Any, ledger: Ledger) -> None:
        if options.category and model.categories_ is None:
            raise MinstatsError("--category: this model was not trained with categories")
        self.options = options
        self.model = model
        self.failed = False
        self.files = list(self._find(ledger))
        paths = [path for path, _ in self.files]
        ledger.protect(paths)
        if options.labels:
            ledger.protect([options.labels])
        self.reader = Reader(
            schema_of(model),
            count=len(model.pipeline_.names),
            set_column=options.set_column,
            columns=options.columns or (),
            points=model.choices_.points,
            vertices=model.task.per_point,
            labels=options.labels,
            files=paths,
            name_column=options.name_column,
        )

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Report an error and go on, so that one bad file does not lose the others' results."""
        try:
            yield
        except MinstatsError as error:
            self.failed = True
            say_error(error)

    def _find(self, ledger: Ledger) -> Iterator[tuple[Path, Path]]:
        """Yield each file, with a name for its output that keeps its place in its folder and that no other has."""
        taken: set[str] = set()
        for path in self.options.paths:
            if not path.is_dir():
                yield path, _claim(Path(), stem_of(path), taken)
                continue
            with self.reporting_errors():
                for file in self._in_folder(path, ledger):
                    yield file, _claim(file.relative_to(path).parent, stem_of(file), taken)

    def _in_folder(self, folder: Path, ledger: Ledger) -> list[Path]:
        """Return the files of points in a folder, without sheets of labels and earlier outputs."""
        sheets = [schema_of(self.model).sheet]
        if self.options.labels:
            sheets.append(self.options.labels.name)
        files, outputs = [], []
        for file in find_files(folder):
            if file.name in sheets:
                continue
            if ledger.wrote(file):
                outputs.append(file.relative_to(folder))
            else:
                files.append(file)
        if outputs:
            notice(f"{folder}: skipped earlier outputs of predict: {listing(outputs, 3)}; name one to have it labelled")
        if not files:
            raise MinstatsError(f"{folder}: holds no files of points")
        return files

    def read(self, path: Path) -> InputFile:
        clouds, table = self.reader.read(path)
        names = [f"{path}, set {each}" for each in table.sets] or [str(path)]
        return InputFile(path, clouds, table, names, self._categories(path, len(clouds)), self.options.up)

    def _categories(self, path: Path, count: int) -> list[Any] | None:
        """Return each set's category: the one that was asked for, or else the name of a folder above the file."""
        if self.model.categories_ is None:
            return None
        known = self.model.categories_.tolist()
        by_key = {str(category).casefold(): category for category in known}
        candidates = [self.options.category] if self.options.category else _folder_names(path)
        for candidate in map(str.casefold, candidates):
            if candidate in by_key:
                return [by_key[candidate]] * count
        raise MinstatsError(f"{path}: this model needs --category, one of {listing(known, 50)}")


def _folder_names(path: Path) -> list[str]:
    """Return the folders above a file, the nearest first. One with a number of ShapeNet's gets its category's name."""
    category_names = {number: name for number, (name, _parts) in CATEGORIES.items()}
    return [category_names.get(folder, folder) for folder in reversed(path.parent.parts)]


def _claim(folder: Path, stem: str, taken: set[str]) -> Path:
    """Return a name that is not yet taken, in any letter case, and add it to those that are."""
    name = folder / stem
    number = 1
    while (key := str(name).casefold()) in taken:
        number += 1
        name = folder / f"{stem}-{number}"
    taken.add(key)
    return name
