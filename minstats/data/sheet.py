"""A table with a row for each set: its name, and such things as its label, split, group and covariates."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import check_distinct, is_positional
from minstats.data.columns.labels import normalize_name, without_decimals
from minstats.data.columns.numbers import are_numbers, decimal_mark, have_units, is_number, to_numbers
from minstats.data.columns.schema import Schema
from minstats.data.columns.text_columns import ChannelSources, coded
from minstats.data.formats import parquet, text
from minstats.data.formats.sniffing import SAMPLE_ROWS, SEPARATORS, columns_of, find_header
from minstats.data.messages import Message, error_context, failing_as, listing
from minstats.data.read import check_file
from minstats.data.suffixes import stem_of
from minstats.data.table import Table, Written

UNIQUE_NAMES_SHARE = 0.9  # A column of names hardly repeats itself, as one of ages does.
RIVAL_NAMES_SHARE = 0.25  # A column rivals the one that names the most sets if it names this share as many.
FRAME = Path("the sheet")  # What messages call a sheet that is a data frame.
ONE_COLUMN = "\x1f"  # As a separator. No text holds it.


def _parts(path: str) -> list[str]:
    """Split a path that was written on any system into its folders and its file name."""
    return [part for part in re.split(r"[/\\]", normalize_name(path)) if part not in ("", ".")]


def _tails(cell: str) -> list[str]:
    """Return a cell and ever shorter ends of it, since a path may come from a machine with other first folders."""
    parts = _parts(cell)
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    return list(dict.fromkeys([normalize_name(cell), *ends]))


def _folders(path: str) -> dict[int, str]:
    """Return a path's folders by their depth: the one that holds the file is 1."""
    innermost_first = reversed(_parts(path)[:-1])
    return {depth: folder.casefold() for depth, folder in enumerate(innermost_first, 1)}


def _loosely(name: str) -> str:
    """Return a name without its letter case and its leading zeros, since a spreadsheet turns 007 into 7."""
    return re.sub(r"^0+(?=\d+$)", "", without_decimals(name).casefold())


class NameIndex:
    """An index finds a set by any of its spellings, in any letter case.

    `spellings` has, under each set's name, the ways in which a sheet may write it. The last of them is the fullest.
    """

    def __init__(self, spellings: Mapping[str, Sequence[str]], kind: str) -> None:
        self.spellings = spellings
        self.kind = kind  # What messages call a set: "set" or "file".
        self.exact: dict[str, set[str]] = defaultdict(set)
        self.loose: dict[str, set[str]] = defaultdict(set)
        for name, own in spellings.items():
            for spelling in map(normalize_name, own):
                self.exact[spelling].add(name)
                self.loose[_loosely(spelling)].add(name)

    @staticmethod
    def of_sets(names: Mapping[str, str]) -> "NameIndex":
        """Index the sets of a long table. `names` has each one's value in the set column."""
        return NameIndex({name: [short] for name, short in names.items()}, "set")

    @staticmethod
    def of_files(files: Iterable[Path]) -> "NameIndex":
        """A file goes by its name or by the end of its path, with or without the suffix."""

        def spellings(file: Path) -> list[str]:
            _root, *folders, _name = file.absolute().parts
            names = (file.name, file.name.removesuffix(".gz"), stem_of(file))
            shortest_first = range(len(folders), -1, -1)
            return ["/".join([*folders[start:], name]) for start in shortest_first for name in names]

        return NameIndex({str(file): spellings(file) for file in files}, "file")

    def not_found(self) -> ValueError:
        examples = listing((own[0] for own in self.spellings.values()), 3)
        return ValueError(f"no column holds the names of the {self.kind}s: {examples}")

    def find(self, cell: str) -> set[str]:
        """Return the sets that a cell may name, by the longest end of it that names any."""
        for tail in _tails(cell):
            if names := self.exact.get(tail) or self.loose.get(_loosely(tail)):
                return names
        return set()

    def is_named_in(self, cells: Iterable[str]) -> bool:
        return any(map(self.find, cells))


@dataclass(frozen=True)
class Sheet:
    """A sheet is a table with a row for each set, and a column that names those sets."""

    path: Path
    table: Table  # All of it as text.
    name_column: str
    words: Collection[str]  # The columns that hold categories, and not numbers.

    @staticmethod
    def read(
        source: Path | Table, index: NameIndex, schema: Schema, name_column: str | None, reserved: Sequence[str] = ()
    ) -> "Sheet":
        """Read a sheet. Its names are in `name_column`, or where they were in training, or in the column that matches.

        `reserved` are columns that the caller needs for something else. So are the schema's covariates and targets.
        """
        reserved = [*reserved, *schema.covariates, *schema.targets]
        path = source if isinstance(source, Path) else FRAME
        with error_context(path):
            if isinstance(source, Path):
                source = _read_file(source, index, [name_column or schema.name_column, *reserved])
            # A text file has no types. A frame's column of strings is taken as text, unless it holds units such as 12%.
            is_text_file = source.written is not None
            looks_numeric = are_numbers if is_text_file else have_units
            columns = {}
            words = set()
            for name, values in source.columns.items():
                cells = np.array(list(map(str, values)), object)
                columns[name] = cells
                if values.dtype == object and not looks_numeric(cells):
                    words.add(name)
            table = Table(columns, named=source.named, written=source.written)

            if not name_column and schema.name_column and not is_positional(schema.name_column):
                name_column = table.find(schema.name_column)
            taken = {column for item in reserved for column in table.span(item)}
            name_column = name_column or _find_names(table, index, taken)
            return Sheet(path, table, table.require(name_column), words)

    @property
    def names(self) -> Array:
        """This is the name in each row."""
        return self.table.columns[self.name_column]

    @cached_property
    def _rows_by_name(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, cell in enumerate(self.names):
            for tail in _tails(cell):
                rows[_loosely(tail)].append(row)
        return rows

    @cached_property
    def _named_folders(self) -> set[tuple[int, str]]:
        return {folder for cell in self.names for folder in _folders(cell).items()}

    def match(self, index: NameIndex) -> dict[str, int]:
        """Return the row of each set that has one. The time that this takes grows with the sets, not with the sheet."""
        folders_of = {name: _folders(spellings[-1]) for name, spellings in index.spellings.items()}
        real_folders = {folder for folders in folders_of.values() for folder in folders.items()}

        def is_elsewhere(cell: str, name: str) -> bool:
            """Tell whether a cell names a file of another folder than this set's.

            The cell siteB/p3 is not the file siteA/p3 if there is a folder siteB, or if other rows name siteA.
            """
            for depth, written in _folders(cell).items():
                real = folders_of[name].get(depth, written)
                if real != written:
                    return (depth, written) in real_folders or (depth, real) in self._named_folders
            return False

        likely_rows = {row for name in index.loose for row in self._rows_by_name.get(name, ())}
        rows: dict[str, int] = {}
        with error_context(self.path):
            for row in sorted(likely_rows):
                cell = self.names[row]
                names = [name for name in index.find(cell) if not is_elsewhere(cell, name)]
                if not names:
                    continue
                if len(names) > 1:
                    raise ValueError(f"{cell!r} could be any of {listing(sorted(names), 3)}; add its folder or suffix")
                first_row = rows.setdefault(names[0], row)
                if any(cells[row] != cells[first_row] for cells in self.table.columns.values()):
                    raise ValueError(f"has two different rows for {cell!r}")
        return rows

    def numbers(self, column: str, rows: Sequence[int]) -> Array:
        """Read these rows of a column as numbers, with NaN for an empty cell."""
        with error_context(f"{self.path}, column {column!r}"):
            values = to_numbers(self.table.columns[column][rows], self.table.decimal_mark)
            if np.isinf(values).any():
                raise ValueError("holds infinity")
        return values

    def covariates(self, columns: Sequence[str], rows: Mapping[str, int], channels: Sequence[str]) -> dict[str, Cloud]:
        """Return each set's cells as a cloud of one point. A column is text if it has levels among the `channels`."""
        with error_context(self.path):
            columns = tuple(self.table.expand(columns))
        places = list(rows.values())
        trained_as_text = ChannelSources.of(channels, columns).text
        levels = {}
        values = []
        for column in columns:
            if column in self.words or column in trained_as_text:
                levels[column], codes = coded(self.table.columns[column][places])
                values.append(codes)
            else:
                values.append(self.numbers(column, places))
        points = np.transpose(values)
        return {name: Cloud(point[None], columns, levels=levels) for name, point in zip(rows, points, strict=True)}


def _read_file(path: Path, index: NameIndex, wanted: Iterable[str | None]) -> Table:
    """Read a sheet from Parquet or text. `wanted` are columns that its header should have."""
    check_file(path)
    if path.suffix.lower() == ".parquet":
        return parquet.read(path)
    rows, separator = _split_into_cells(text.lines_of(path), index)
    numeric = list(map(are_numbers, columns_of(rows)))
    usual_width = len(numeric)
    first_data_row = _first_data_row(rows, usual_width, index)
    sample = rows[: first_data_row + SAMPLE_ROWS]
    uncommented = [[first.lstrip("# "), *rest] for first, *rest in sample]  # A header may be written as a comment.
    top_rows = [row[:usual_width] for row in uncommented]
    header, body_start = find_header(top_rows, first_data_row, numeric, list(filter(None, wanted)))
    titles = [""] * usual_width if header is None else [name.lstrip("# ") for name in rows[header]]

    width = len(titles)
    body = [row for row in rows[body_start:] if not _is_comment(row) or index.is_named_in(row)]
    cells = np.full((len(body), width), "", object)
    for number, row in enumerate(body):
        if any(row[width:]):
            raise ValueError(f"a row has {len(row)} cells where {width} are expected: {listing(row, 6)}")
        cells[number, : len(row)] = row[:width]
    columns = cells.T
    names = [title or f"column{number}" for number, title in enumerate(titles, 1)]
    check_distinct(names)
    written = Written(titles, lambda places: columns[list(places)], decimal_mark(columns, separator))
    return Table(dict(zip(names, columns, strict=True)), named=header is not None, written=written)


def _split_into_cells(lines: Sequence[str], index: NameIndex) -> tuple[list[list[str]], str]:
    """Return the rows that are not blank, and their separator: the commonest one with which a set's name is found."""
    commonest_first = sorted(SEPARATORS, key=lambda separator: -sum(separator in line for line in lines))
    for separator in [*commonest_first, " ", ONE_COLUMN]:
        rows = _rows(lines, separator)
        fewest_cells = 1 if separator == ONE_COLUMN else 2
        if any(len(row) >= fewest_cells and index.is_named_in(row) for row in rows):
            return rows, separator
    raise index.not_found()


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    with failing_as("a quotation mark is not closed"):
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
        rows = [[cell.strip(" \t\x1a\xa0") for cell in row] for row in reader]
    return [row for row in rows if any(row)]


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("#")


def _first_data_row(rows: Sequence[Sequence[str]], width: int, index: NameIndex) -> int:
    """Find the first row of data.

    It may lie above the first row that names a set, since a sheet may also list sets that are not there.
    """
    first_named = next(number for number, row in enumerate(rows) if index.is_named_in(row))
    fewest_filled = width - 1 if width > 2 else width  # A header may lack a title for the names.
    rows_with_numbers = []
    for number, row in enumerate(rows[:first_named]):
        if sum(map(bool, row)) < fewest_filled:
            continue
        if any(map(is_number, row)):
            rows_with_numbers.append(number)
        elif not _is_comment(row):
            return number + 1  # A row that is full of words is the header.
    return min(rows_with_numbers, default=first_named)


def counts_rows(cells: Array) -> bool:
    """Tell whether a column only numbers the rows, from 0 or from 1. Two rows are too few to tell."""
    counting = list(map(str, range(len(cells) + 1)))
    return len(cells) > 2 and list(cells) in (counting[:-1], counting[1:])


def _find_names(table: Table, index: NameIndex, taken: Collection[str]) -> str:
    """Find the column that names the sets. If two could, and they differ, the user must say which."""
    matches = {}  # For each column, the sets that each of its cells may name.
    sets_named = {}
    for column, cells in table.columns.items():
        if column not in taken and index.is_named_in(cells):
            matches[column] = list(map(index.find, cells))
            # A cell that may name several sets counts for only one of them.
            sets_named[column] = len({min(sets) for sets in matches[column] if sets})
    if not matches:
        raise index.not_found()
    candidates = [column for column in matches if not _is_row_numbers(table, column)]
    if not candidates:
        problem = f"only its row numbers match the {index.kind}s' names, and they may do so by chance"
        raise ValueError(Message(problem, "if they are the names, pass `name_column=1`"))

    leader, *runners_up = sorted(candidates, key=sets_named.__getitem__, reverse=True)
    most_named = sets_named[leader]
    beyond_chance = min(most_named, 2)  # One match alone may be chance, unless the leader has no more.
    fewest_named = max(RIVAL_NAMES_SHARE * most_named, beyond_chance)
    rivals = [leader]
    for column in runners_up:
        distinct = len(set(table.columns[column]))
        if sets_named[column] >= fewest_named and distinct >= UNIQUE_NAMES_SHARE * len(table):
            rivals.append(column)

    # A word that matches outweighs a number that does.
    worded = []
    for column in rivals:
        matching_cells = compress(table.columns[column], matches[column])
        if not all(map(is_number, matching_cells)):
            worded.append(column)
    best, *others = worded or rivals
    for other in others:
        pairs = zip(matches[best], matches[other], strict=True)
        if any(one and two and one.isdisjoint(two) for one, two in pairs):
            raise ValueError(Message(f"both {best!r} and {other!r} could hold the names", "`name_column` says which"))
    return best


def _is_row_numbers(table: Table, column: str) -> bool:
    """R and pandas write the rows' numbers in a first column that has no name."""
    return table.named and is_positional(column) and counts_rows(table.columns[column])
