"""The files that `predict` and `explain` are given, read as the model needs them."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minstats.cli.ledger import Ledger
from minstats.cli.models import schema_of
from minstats.cli.output import say, with_flags
from minstats.data.cloud import Array
from minstats.data.columns.matching import Reader
from minstats.data.finding import find_files
from minstats.data.layouts.shapenet import CATEGORIES
from minstats.data.messages import listing, notice
from minstats.data.suffixes import stem_of
from minstats.data.table import Table
from minstats.errors import MinstatsError, UnfamiliarWarning


@dataclass
class Input:
    path: Path
    clouds: list[Array]
    table: Table
    names: list[str]
    categories: list[Any] | None
    up: str | None

    def run(self, model: Any, method: str, **keywords: Any) -> tuple[Any, list[str]]:
        """What a model's method gives for the sets and, for each, why it is unfamiliar, or else nothing."""
        result = getattr(model, method)(
            self.clouds, names=self.names, categories=self.categories, up=self.up, warn=False, **keywords
        )
        reasons = [reason or "" for reason in model.unfamiliar(self.clouds, categories=self.categories, up=self.up)]
        if marked := [pair for pair in zip(self.names, reasons, strict=True) if pair[1]]:
            notice(str(UnfamiliarWarning(*marked[0], len(marked) - 1)))
        return result, reasons


class Inputs:
    """`files` has each file, and a name for its output that keeps its place in its folder and that no other has."""

    def __init__(self, options: Namespace, model: Any, ledger: Ledger) -> None:
        if options.category and model.categories_ is None:
            raise MinstatsError("--category: this model was not trained with categories")
        self.options, self.model, self.failed = options, model, False
        self.files: list[tuple[Path, Path]] = []  # All are found before any output could be among them.
        taken = set()
        for path in options.paths:
            with self.reporting_errors():
                for file in self._in_folder(path, ledger) if path.is_dir() else [path]:
                    place = file.relative_to(path).parent if path.is_dir() else Path()
                    name, number = place / stem_of(file), 1
                    while str(name).casefold() in taken:
                        number += 1
                        name = place / f"{stem_of(file)}-{number}"
                    taken.add(str(name).casefold())
                    self.files.append((file, name))
        ledger.protect([*(path for path, _ in self.files), *filter(None, [options.labels])])
        self.reader = Reader(
            schema_of(model),
            count=len(model.pipeline_.names),
            set_column=options.set_column,
            columns=options.columns or (),
            points=model.choices_.points,
            vertices=model.task.per_point,
            labels=options.labels,
            files=[file for file, _ in self.files],
            name_column=options.name_column,
        )

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """One bad file does not lose the others' results."""
        try:
            yield
        except MinstatsError as error:
            self.failed = True
            say(f"error: {with_flags(error)}")

    def _in_folder(self, folder: Path, ledger: Ledger) -> list[Path]:
        sheets = (schema_of(self.model).sheet, self.options.labels and self.options.labels.name)
        is_output = {file: ledger.wrote(file) for file in find_files(folder) if file.name not in sheets}
        if outputs := [file.relative_to(folder) for file in is_output if is_output[file]]:
            notice(f"{folder}: skipped earlier outputs of predict: {listing(outputs, 3)}; name one to have it labelled")
        if all(is_output.values()):
            raise MinstatsError(f"{folder}: holds no files of points")
        return [file for file in is_output if not is_output[file]]

    def read(self, path: Path) -> Input:
        clouds, table = self.reader.read(path)
        names = [f"{path}, set {each}" for each in table.sets] or [str(path)]
        return Input(path, clouds, table, names, self._categories(path, len(clouds)), self.options.up)

    def _categories(self, path: Path, count: int) -> list[Any] | None:
        """The category that was asked for, or else the one that a folder above the file is named after."""
        if self.model.categories_ is None:
            return None
        known, wanted = self.model.categories_.tolist(), self.options.category
        folders = [CATEGORIES[part][0] if part in CATEGORIES else part for part in reversed(path.parent.parts)]
        by_key = {str(name).casefold(): name for name in known}
        for candidate in [wanted] if wanted else folders:
            if candidate.casefold() in by_key:
                return [by_key[candidate.casefold()]] * count
        raise MinstatsError(f"{path}: this model needs --category, one of {listing(known, 50)}")
