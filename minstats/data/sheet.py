"""A table with a row for each set: its name, and such things as its label, split, group and covariates."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from minstats.data.channels import key
from minstats.data.cloud import Array, Cloud
from minstats.data.formats import parquet, text
from minstats.data.formats.sniffing import SEPARATORS, is_number
from minstats.data.labels import MISSING, check_grouping, normalize_name, whole_number
from minstats.data.messages import error_context, failing_as, listing, notice
from minstats.data.read import check_file
from minstats.data.suffixes import stem_of
from minstats.data.table import Table
from minstats.data.text_columns import coded

Rows = list[list[str]]


class NameIndex:
    """Finds a set by any of its spellings, in any letter case."""

    def __init__(self, spellings: Mapping[str, Sequence[str]], kind: str) -> None:
        self.spellings, self.kind = spellings, kind
        self.exact, self.loose = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for name, own in spellings.items():
            for spelling in map(normalize_name, own):
                self.exact[spelling].add(name)
                self.loose[self._loosely(spelling)].add(name)

    @staticmethod
    def of_sets(names: Mapping[str, str]) -> "NameIndex":
        return NameIndex({name: [short] for name, short in names.items()}, "set")

    @staticmethod
    def of_files(files: Iterable[Path]) -> "NameIndex":
        """A file goes by its name or by the end of its path, with or without the suffix."""

        def spellings(file: Path) -> list[str]:
            folders, names = file.absolute().parts[1:-1], (file.name, file.name.removesuffix(".gz"), stem_of(file))
            return ["/".join([*folders[start:], name]) for start in range(len(folders), -1, -1) for name in names]

        return NameIndex({str(file): spellings(file) for file in files}, "file")

    @staticmethod
    def _loosely(name: str) -> str:
        """A spreadsheet turns 007 into 7."""
        return re.sub(r"^0+(?=\d+$)", "", str(name if (n := whole_number(name)) is None else n).casefold())

    def find(self, cell: str) -> set[str]:
        parts = [part for part in re.split(r"[/\\]", normalize_name(cell)) if part not in ("", ".")]
        # A path may come from another machine, so its first folders are dropped until it fits.
        for tail in [normalize_name(cell), *("/".join(parts[start:]) for start in range(len(parts)))]:
            if found := self.exact.get(tail) or self.loose.get(self._loosely(tail)):
                return found
        return set()


@dataclass(frozen=True)
class Sheet:
    path: Path
    table: Table  # All of it text.
    name_column: str
    rows: dict[str, int]  # By the name of the set.
    spare: list[str]  # The names in the rows that match no set.

    @staticmethod
    def read(path: Path, index: NameIndex) -> "Sheet":
        """The separator and the column of names are those with which the most sets are found."""
        with error_context(path):
            check_file(path)
            readings = [(rows, _matches(rows, index)) for rows in _readings(path)]
            rows, matches = max(readings, key=lambda reading: max(reading[1], default=(0, 0))[0])
            if not max(matches, default=(0, 0))[0]:
                examples = listing((own[0] for own in index.spellings.values()), 3)
                raise ValueError(f"no column holds the names of the {index.kind}s: {examples}")
            place, *rivals = (i for i, match in enumerate(matches) if match == max(matches))
            table = _table(rows, place, index)
            column, found = list(table.columns)[place], [index.find(c) for c in list(table.columns.values())[place]]
            for rival in (list(table.columns)[i] for i in rivals):
                if list(map(index.find, table.columns[rival])) != found:
                    raise ValueError(f"both {column!r} and {rival!r} could hold the names; add the files' suffix")
            spare = [cell for cell, own in zip(table.columns[column], found, strict=True) if cell and not own]
            return Sheet(path, table, column, _row_of_each(table, column, found), spare)

    def cells(self, column: str, names: Iterable[str]) -> Array:
        return self.table.columns[column][[self.rows[name] for name in names]]

    def covariates(self, columns: Sequence[str], names: Collection[str]) -> dict[str, Cloud]:
        """For each of these sets, its cells as a cloud of one point. An empty cell is NaN."""
        values, levels = [], {}
        with error_context(self.path):
            columns = self.table.expand(columns)
            for column in columns:
                cells = self.cells(column, names)
                filled = [cell for cell in self.table.columns[column] if cell not in MISSING]
                if 2 * sum(map(is_number, filled)) > len(filled) or not filled:
                    values.append(as_numbers(column, cells))
                else:
                    levels[column], codes = coded(cells)
                    values.append(codes)
        pairs = zip(names, np.transpose(values), strict=True)
        return {name: Cloud(row[None], tuple(columns), levels=levels) for name, row in pairs}


def as_numbers(column: str, cells: Array) -> Array:
    """NaN for an empty cell."""
    check_grouping([cell for cell in cells if cell not in MISSING])
    numbers = np.full(len(cells), np.nan)
    for i, cell in enumerate(cells):
        if cell not in MISSING:
            with failing_as(f"column {column!r} holds {cell[:40]!r}, which is not a finite number"):
                numbers[i] = np.asarray_chkfinite(float(cell.replace(",", ".").replace("\u2212", "-")))
    return numbers


def _readings(path: Path) -> Iterable[Rows]:
    """The rows that hold anything, under each separator."""
    if path.suffix.lower() == ".parquet":
        columns = parquet.read(path).columns
        yield [list(columns), *(list(map(str, row)) for row in zip(*columns.values(), strict=True))]
        return
    lines = text.lines_of(path)
    for separator in [s for s in SEPARATORS if any(s in line for line in lines)] + [" "]:
        spaced = [line.replace("\t", " ").strip() for line in lines] if separator == " " else lines
        with failing_as("a quotation mark is not closed"):
            rows = list(csv.reader((f"{line}\n" for line in spaced), delimiter=separator, skipinitialspace=True))
        yield [cells for row in rows if any(cells := [cell.strip(" \t\x1a\xa0") for cell in row])]


def _matches(rows: Rows, index: NameIndex) -> list[tuple[int, bool]]:
    """For each column, how many sets it names, and whether by more than a number, which may be a row's."""
    found: list[dict[str, str]] = [{} for _ in range(max(map(len, rows), default=0))]
    for row in rows:
        for own, cell in zip(found, row, strict=False):
            own |= dict.fromkeys(sorted(index.find(cell))[:1], cell)
    return [(len(own), not all(map(is_number, own.values()))) for own in found]


def _table(rows: Rows, place: int, index: NameIndex) -> Table:
    """The header is the first row above the names that is as full as theirs, and unlike them."""
    first = next(i for i, row in enumerate(rows) if place < len(row) and index.find(row[place]))
    example, header, start = rows[first], None, first
    for i, row in enumerate(rows[:first]):
        if len(row) > place and sum(map(bool, row)) >= max(sum(map(bool, example)) - 1, min(len(example), 2)):
            is_data = any(map(is_number, row)) or PurePath(row[place]).suffix == PurePath(example[place]).suffix != ""
            if is_data or header is None or row[0].startswith("#") < header[0].startswith("#"):
                header, start = (header, min(start, i)) if is_data else (row, i + 1)
            if is_data:
                break
    body = [row for row in rows[start:] if not row[0].startswith("#") or index.find("".join(row[place : place + 1]))]
    width = len(header or example)
    for row in body:
        if any(row[width:]):
            raise ValueError(f"a row has {len(row)} cells where {width} are expected: {listing(row, 6)}")
    names = [name.lstrip("# ") or f"column{i + 1}" for i, name in enumerate(header or [""] * width)]
    if len(set(map(key, names))) < width:
        raise ValueError(f"two columns have one name: {listing(names)}")
    cells = np.array([(row + [""] * width)[:width] for row in body], object)
    return Table(dict(zip(names, cells.T, strict=True)), named=header is not None)


def _row_of_each(table: Table, column: str, found: list[set[str]]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, names in enumerate(found):
        cell = table.columns[column][row]
        if len(names) > 1:
            raise ValueError(f"{cell!r} could be any of {listing(sorted(names), 3)}; add its folder or suffix")
        for name in names:
            if any(cells[row] != cells[rows.setdefault(name, row)] for cells in table.columns.values()):
                raise ValueError(f"has two different rows for {cell!r}")
    return rows


def name_the_unmatched(sheet: Sheet, index: NameIndex) -> None:
    what = index.kind
    if lacking := [name for name in index.spellings if name not in sheet.rows]:
        notice(f"{sheet.path}: has no row for {len(lacking):,} of the {what}s, which are left out: {listing(lacking)}")
    if sheet.spare:
        notice(f"{sheet.path}: no {what} was found for {len(sheet.spare):,} of its rows: {listing(sheet.spare)}")
