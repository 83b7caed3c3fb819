"""CSV, TSV, XYZ, PTS and TXT, as people and programs save them."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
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


def read(path: Path, wanted: Collection[str] = ()) -> Table:
    """`wanted` are names of columns that the caller expects. A row that holds them is the header."""
    lines = lines_of(path)
    if molecules.is_molecule(lines):
        return molecules.read(path, lines)
    numbers = np.flatnonzero([bool(line.strip(BLANK)) for line in lines]) + 1
    lines = [lines[number - 1] for number in numbers]
    if not lines:
        raise ValueError("holds no points")
    form = sniff_format(lines, wanted, needs_xy=suffix_of(path) in (".xyz", ".pts"))
    if form.titles:
        notice(f"{path}: skipped above the table: {listing((repr(t[:60]) for t in form.titles), 3)}")
    rows, numbers = lines[form.start :], numbers[form.start :]

    comments = np.array([is_comment(row, form.separator, form.numeric) for row in rows])
    if comments.any():
        notice(f"{path}: skipped comments among the rows, on lines {listing(numbers[comments], 5)}")
        rows, numbers = list(compress(rows, ~comments)), numbers[~comments]
    check_shape(len(rows), len(form.numeric))

    header = _header(form)
    arrays, cell_errors = _parse(rows, numbers, form)
    is_total = summary_rows(arrays, form.numeric, numbers)
    if is_total.any():
        notice(f"{path}: skipped rows that sum up the others, on lines {listing(numbers[is_total], 5)}")
        rows, numbers = list(compress(rows, ~is_total)), numbers[~is_total]
        arrays, cell_errors = _parse(rows, numbers, form)
    if form.count is not None:
        check_count(form.count, len(rows))
        if form.count < len(rows):
            raise ValueError(f"holds {len(rows):,} rows, but its count line declares {form.count:,} points")

    # A separator at the start or end of every line makes a column with neither a name nor a value.
    used = [i for i, a in enumerate(arrays) if header[i] or a.dtype != object or any(a)]
    names = [header[i] or (f"column{i + 1}" if i else "row_index") for i in used]
    table = Table.of(names if form.header else None, [arrays[i] for i in used])
    titles = dict(zip(used, table.columns, strict=True))
    errors = {titles[i]: f"column {titles[i]!r}, {error}" for i, error in cell_errors.items()}
    content = "\n".join(rows)  # One string takes far less memory than its lines.

    def cells(places: Sequence[int]) -> Array:
        return _load(content.split("\n"), object, form.separator, usecols=[used[i] for i in places], ndmin=2).T

    written = Written([header[i] for i in used] if form.header else None, cells, form.decimal_mark)
    return replace(table, cell_errors=errors, written=written)


def lines_of(path: Path) -> list[str]:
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
    """A name for each column as it is written, which may be empty."""
    width, header = len(form.numeric), form.header or []
    if header and (any(header[width:]) or any(form.numeric[len(header) :])):
        raise ValueError(
            f"the header names {len(header)} columns but the rows have {width}"
            + ("; with decimal commas, separate the columns by semicolons" if form.separator == "," else "")
        )
    return (header + [""] * width)[:width]


def _load(rows: Sequence[str], dtype: Any, separator: str | None, **options: Any) -> Array:
    values: Array = np.loadtxt(rows, dtype, comments=None, delimiter=separator, quotechar='"', **options)
    if len(values) != len(rows):
        raise ValueError("a quotation mark is not closed on its line")
    return values


def _parse(rows: Sequence[str], numbers: Array, form: TableFormat) -> tuple[list[Array], dict[int, str]]:
    """The columns, and for each column of numbers that had to stay text, what is wrong with it."""
    if form.decimal_mark == "." or not any("." in row for row in rows):
        with suppress(ValueError):  # NumPy is quick, but takes only plain numbers.
            record = np.dtype([(f"f{i}", float if number else object) for i, number in enumerate(form.numeric)])
            values = _load(rows, record, form.separator, ndmin=1)
            return [values[name] for name in record.names or ()], {}
    try:
        arrays = list(_load(rows, object, form.separator, ndmin=2).T)
    except ValueError:
        for number, row in zip(numbers, rows, strict=True):
            if row.count('"') % 2:
                raise ValueError(f"line {number} has an unclosed quotation mark, or a line break in a cell") from None
            if (width := len(split_cells(row, form.separator))) != len(form.numeric):
                raise ValueError(
                    f"line {number} has {width} values where other rows have {len(form.numeric)}: {row[:60]!r}"
                ) from None
        raise
    cell_errors = {}
    for i in np.flatnonzero(form.numeric).tolist():
        try:
            arrays[i] = to_numbers(arrays[i], form.decimal_mark, numbers)
        except ValueError as error:
            cell_errors[i] = str(error)
    return arrays, cell_errors
