"""Detecting a text table's format: its separator, its header, its columns of numbers and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from minstats.data.columns.channels import canonical, key
from minstats.data.columns.numbers import MISSING, are_numbers, decimal_mark, is_number, to_number

SEPARATORS = ("\t", ";", "|", ",")
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+[,;\t])")
SAMPLE_ROWS = 60  # Rows that are looked at to find the format; every row is checked against it later.
Row = list[str]


@dataclass(frozen=True)
class TableFormat:
    separator: str | None  # None for runs of spaces and tabs.
    decimal_mark: str
    numeric: list[bool]  # One a column.
    header: Row | None
    start: int  # The index of the first row of data.
    count: int | None  # The number of points, if a line declares it.
    titles: list[str]  # The lines above the table that are not comments.


def split_cells(line: str, separator: str | None) -> Row:
    if separator is None:
        line, separator = line.replace("\t", " ").strip(), " "
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_comment(line: str, separator: str | None, numeric: list[bool]) -> bool:
    """A row may start with # too: with a set named #12, or with a spreadsheet's #DIV/0!."""
    if not line.startswith(("#", "//")) or SPREADSHEET_ERROR.match(line):
        return False
    return numeric[0] or line.startswith("# ") or not _is_data(split_cells(line, separator), numeric)


def sniff_format(lines: Sequence[str], wanted: Collection[str] = (), needs_xy: bool = False) -> TableFormat:
    """`lines` are the lines that are not empty. See `find_header` for the other arguments."""
    # Titles and headers come first, so the rows further down say what the table looks like.
    sample = [line for line in lines[:: -max(1, len(lines) // SAMPLE_ROWS)] if not line.startswith("# ")]
    separator = _find_separator(sample)
    rows = [row for line in sample if any(map(is_number, row := split_cells(line, separator)))]
    if not rows:
        raise ValueError("holds no points: no row has a number in it")
    columns = columns_of(rows)
    numeric = list(map(are_numbers, columns))

    def is_count(line: str) -> bool:
        return sum(numeric) > 1 and line.strip(f" \t{separator or ''}").isdecimal()

    def is_row(line: str) -> bool:
        return not is_count(line) and not is_comment(line, separator, numeric)

    first = next((i for i, x in enumerate(lines) if is_row(x) and _is_data(split_cells(x, separator), numeric)), None)
    top = [split_cells(line.lstrip("#/ "), separator) for line in lines[: (first or 0) + SAMPLE_ROWS]]
    header, start = find_header(top, first or 0, numeric, wanted, needs_xy)
    start = next((i for i in range(start, len(lines)) if is_row(lines[i])), len(lines))
    if first is None or start == len(lines):
        raise ValueError("holds no points: no row of numbers follows the header")
    counts = [int(line.strip(f" \t{separator or ''}")) for line in lines[:start] if is_count(line)]
    titles = [i for i in range(start) if i != header and is_row(lines[i]) and not lines[i].lower().startswith("sep=")]
    if header is None and titles and separator and sum(map(bool, top[titles[-1]])) > 1:
        header = titles.pop()  # A header of the wrong width, to be reported as one.
    names = None if header is None else top[header]
    if header is not None and names == [str(i) for i in range(len(numeric))]:
        names, titles = None, [*titles, header]  # That is how pandas heads columns that have no names.
    mark = decimal_mark((cells[: SAMPLE_ROWS // 3] for cells in columns), separator)
    return TableFormat(separator, mark, numeric, names, start, max(counts, default=None), [lines[i] for i in titles])


def columns_of(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """The columns of those rows that have the commonest length."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    return list(zip(*(row for row in rows if len(row) == width), strict=True))


def find_header(
    rows: Sequence[Row], first: int, numeric: list[bool], wanted: Collection[str], needs_xy: bool = False
) -> tuple[int | None, int]:
    """Which of a table's top rows is its header, if any is, and which row the data start from.

    `first` is the first row that looks like data. A row that names x and y, or the columns in `wanted`, is believed.
    With `needs_xy`, no other row of words is a header.
    """
    names = {key(name) for name in wanted if not name.isdecimal() or int(name) > len(numeric)}

    def names_known(row: Row) -> int:
        keys = set(map(key, canonical(row)))
        is_from_pandas = len(row) > 2 and row == ["", *map(str, range(len(row) - 1))]
        return (len(keys & names) + ({"x", "y"} <= keys) + is_from_pandas) * (len(row) > 1)

    # A title may hold numbers too, so the search goes on to the first row that has them in all their columns.
    last = next((i for i in range(first, len(rows)) if _is_full(rows[i], numeric)), len(rows) - 1)
    known, header = max((names_known(rows[i]), i) for i in range(last + 1))
    if known:
        return header, header + 1
    if _is_axis(rows[first:], numeric):
        return first, first + 1
    return max((i for i in range(first) if not needs_xy and _could_be_header(rows[i], numeric)), default=None), first


def _find_separator(sample: Sequence[str]) -> str | None:
    """The separator that yields the most numbers."""

    def cells(separator: str | None) -> list[str]:
        return [cell for line in sample for cell in split_cells(line, separator)]

    def numbers(separator: str | None) -> int:
        return sum(is_number(cell) and " " not in cell and "\t" not in cell for cell in cells(separator))

    present = [s for s in SEPARATORS if any(s in line and any(map(is_number, split_cells(line, s))) for line in sample)]
    if not present:
        return None
    best = max(present, key=numbers) if present[1:] else present[0]
    # Spaces win only if the separator leaves numbers unsplit: `patient 12` is one cell, `1,5 2,5` is two.
    unsplit = any(len(words := cell.split()) > 1 and is_number(words[0]) and words[1] != "%" for cell in cells(best))
    rare = 2 * sum(best in line for line in sample) < len(sample)
    return None if (unsplit or rare) and numbers(None) > numbers(best) else best


def _where_numeric(row: Row, numeric: list[bool]) -> Row:
    return [cell for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric]


def _is_full(row: Row, numeric: list[bool]) -> bool:
    return len(row) == len(numeric) and all(map(is_number, _where_numeric(row, numeric)))


def _is_data(row: Row, numeric: list[bool]) -> bool:
    """Whether a row looks like data. A damaged first row must count: taking it for a title would lose it."""
    if len(row) == len(numeric):
        cells = _where_numeric(row, numeric)
        if any(cells) and all(is_number(cell) or cell in MISSING for cell in cells):
            return True
        if not numeric[0]:
            return any(map(is_number, cells))
    return 2 * sum(map(is_number, row)) > sum(map(bool, row)) or is_number(row[0])


def _could_be_header(row: Row, numeric: list[bool]) -> bool:
    fits = len(row) >= len(numeric) - numeric[-1:].count(False) and not any(row[len(numeric) :])
    return fits and all(_where_numeric(row[1:], numeric[1:]))  # An index column comes first, and has no name.


def _is_axis(rows: Sequence[Row], numeric: list[bool]) -> bool:
    """Whether the first row's numbers name the columns, as wavelengths do: they rise, and are unlike all the others."""
    full = [_where_numeric(row, numeric) for row in rows if _is_full(row, numeric)]
    if sum(numeric) < 2 or len(full) < 2 or not _is_full(rows[0], numeric):
        return False
    are_whole = all(map(str.isdecimal, full[0])) and not any(cell.isdecimal() for row in full[1:] for cell in row)
    if not are_whole and sum(numeric) < 8:  # A stray point is unlikely to rise through so many columns.
        return False
    first, *others = np.array([list(map(to_number, row)) for row in full], float)
    with np.errstate(all="ignore"):
        is_far = len(others) > 4 and (abs(first - np.mean(others, axis=0)) > 2 * np.ptp(others, axis=0)).all()
        return bool((np.diff(first) > 0).all() and (is_far or (are_whole and (first == range(len(first))).all())))
