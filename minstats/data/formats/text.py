"""CSV, TSV, XYZ, PTS and TXT, as people and programs save them."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.numbers import to_numbers
from minstats.data.formats import molecules, xlsx
from minstats.data.formats.decode import read_lines
from minstats.data.formats.sniffing import TableFormat, is_comment, sniff_format, split_cells
from minstats.data.formats.totals import summary_rows
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import listing, notice
from minstats.data.suffixes import suffix_of
from minstats.data.table import Table, Written

SUFFIXES = (".csv", ".tsv", ".txt", ".xyz", ".pts", ".asc", ".xyzn", ".xyzrgb", ".extxyz", ".xlsx")
BLANK = ' \t,;|"\x1a\xa0'  # A spreadsheet saves an empty row as its separators.
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")  # Not white space, or escape.


@dataclass(frozen=True)
class Lines:
    """Some lines of a file, each with its number there, by which a message names it."""

    texts: list[str]
    numbers: Array

    def without(self, skipped: Array, path: Path, what: str) -> "Lines":
        """Leave out the lines that the mask marks, with a note that says `what` they are."""
        if not skipped.any():
            return self
        notice(f"{path}: skipped {what}, on lines {listing(self.numbers[skipped], 5)}")
        kept = ~skipped
        return Lines(list(compress(self.texts, kept)), self.numbers[kept])


def read(path: Path, wanted: Collection[str] = ()) -> Table:
    """Read a table of text. `wanted` are names of columns that the caller expects: a row with them is the header."""
    lines = lines_of(path)
    if molecules.is_molecule(lines):
        return molecules.read(path, lines)
    line_numbers = np.flatnonzero([bool(line.strip(BLANK)) for line in lines]) + 1
    lines = [lines[number - 1] for number in line_numbers]
    if not lines:
        raise ValueError("holds no points")
    form = sniff_format(lines, wanted, known_names_only=suffix_of(path) in (".xyz", ".pts"))
    if form.titles:
        notice(f"{path}: skipped above the table: {listing((repr(title[:60]) for title in form.titles), 3)}")
    rows = Lines(lines[form.start :], line_numbers[form.start :])

    comments = np.array([is_comment(row, form.separator, form.numeric) for row in rows.texts])
    rows = rows.without(comments, path, "comments among the rows")
    check_shape(len(rows.texts), len(form.numeric))

    header = _header(form)
    arrays, cell_errors = _parse(rows, form)
    totals = summary_rows(arrays, form.numeric, rows.numbers)
    if totals.any():
        rows = rows.without(totals, path, "rows that sum up the others")
        arrays, cell_errors = _parse(rows, form)
    if form.count is not None:
        held = len(rows.texts)
        check_count(form.count, held)
        if form.count < held:
            raise ValueError(f"holds {held:,} rows, but its count line declares {form.count:,} points")
    return _table(rows.texts, form, header, arrays, cell_errors)


def _table(
    rows: Sequence[str], form: TableFormat, header: list[str], arrays: list[Array], cell_errors: dict[int, str]
) -> Table:
    """Name the parsed columns, and keep the rows' text for those that are needed as they were written."""
    # A separator at the start or end of every line makes a column with neither a name nor a value.
    used = [i for i, values in enumerate(arrays) if header[i] or values.dtype != object or any(values)]
    names = None
    written_names = None
    if form.header:
        names = [header[i] or _default_name(i) for i in used]
        written_names = [header[i] for i in used]
    table = Table.of(names, [arrays[i] for i in used])
    name_at = dict(zip(used, table.columns, strict=True))
    errors = {name_at[i]: f"column {name_at[i]!r}, {error}" for i, error in cell_errors.items()}
    content = "\n".join(rows)  # One string takes far less memory than its lines.

    def cells(places: Sequence[int]) -> Array:
        return _load(content.split("\n"), object, form.separator, usecols=[used[i] for i in places], ndmin=2).T

    return replace(table, cell_errors=errors, written=Written(written_names, cells, form.decimal_mark))


def _default_name(place: int) -> str:
    """Name a column whose heading is empty. In the first place, pandas and R write an index so."""
    return "row_index" if place == 0 else f"column{place + 1}"


def lines_of(path: Path) -> list[str]:
    """Read the lines of a text file or a workbook, and refuse binary data."""
    lines = xlsx.read_lines(path) if path.suffix.lower() == ".xlsx" else read_lines(path)
    text = "\n".join(lines).rstrip("\x1a\n")  # DOS ends a file with that byte.
    if match := CONTROL_CHARACTER.search(text):
        number = text.count("\n", 0, match.start()) + 1
        raise ValueError(
            f"holds binary data on line {number}, the control byte {ord(match[0]):#04x}; if the file is text, "
            "remove that, or save it as UTF-8"
        )
    return lines


def _header(form: TableFormat) -> list[str]:
    """Return a name for each column as it is written, which may be empty."""
    width = len(form.numeric)
    header = form.header or []
    has_spare_names = any(header[width:])
    has_unnamed_numbers = any(form.numeric[len(header) :])
    if header and (has_spare_names or has_unnamed_numbers):
        problem = f"the header names {len(header)} columns but the rows have {width}"
        if form.separator == ",":
            problem += "; with decimal commas, separate the columns by semicolons"
        raise ValueError(problem)
    return (header + [""] * width)[:width]


def _load(rows: Sequence[str], dtype: Any, separator: str | None, **options: Any) -> Array:
    values: Array = np.loadtxt(rows, dtype, comments=None, delimiter=separator, quotechar='"', **options)
    if len(values) != len(rows):
        raise ValueError("a quotation mark is not closed on its line")
    return values


def _parse(rows: Lines, form: TableFormat) -> tuple[list[Array], dict[int, str]]:
    """Return the columns, and the errors by a column's place. A column of numbers with a bad cell stays text."""
    # Beside decimal commas 1.234 may be over a thousand, which NumPy would misread without an error.
    dots_may_group_digits = form.decimal_mark != "." and any("." in row for row in rows.texts)
    if not dots_may_group_digits:
        with suppress(ValueError):  # NumPy is quick, but takes only plain numbers.
            fields = {f"f{i}": float if is_numeric else object for i, is_numeric in enumerate(form.numeric)}
            values = _load(rows.texts, list(fields.items()), form.separator, ndmin=1)
            return [values[name] for name in fields], {}
    try:
        arrays = list(_load(rows.texts, object, form.separator, ndmin=2).T)
    except ValueError:
        _check_each_row(rows, form)
        raise
    cell_errors = {}
    for i in np.flatnonzero(form.numeric).tolist():
        try:
            arrays[i] = to_numbers(arrays[i], form.decimal_mark, rows.numbers)
        except ValueError as error:
            cell_errors[i] = str(error)
    return arrays, cell_errors


def _check_each_row(rows: Lines, form: TableFormat) -> None:
    """Name the first line that does not split into the table's columns."""
    width = len(form.numeric)
    for number, row in zip(rows.numbers, rows.texts, strict=True):
        if row.count('"') % 2:
            raise ValueError(f"line {number} has an unclosed quotation mark, or a line break in a cell") from None
        held = len(split_cells(row, form.separator))
        if held != width:
            raise ValueError(f"line {number} has {held} values where other rows have {width}: {row[:60]!r}") from None
