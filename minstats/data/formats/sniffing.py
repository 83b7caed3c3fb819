"""Detecting a text table's format: its separator, its header, its columns of numbers and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from minstats.data.columns.channels import canonical, name_key
from minstats.data.columns.numbers import MISSING, are_numbers, decimal_mark, is_number, to_number

SEPARATORS = ("\t", ";", "|", ",")
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+[,;\t])")
NO_ROWS = "holds no points: no row of numbers follows the header"
SAMPLE_ROWS = 60  # Rows that are looked at to find the format; every row is checked against it later.
DECIMAL_MARK_ROWS = 20  # Of those, this many suffice to tell a decimal comma from a point.
# A first row of numbers names the columns only on strong evidence, since a point would be lost otherwise.
FEWEST_RISING_COLUMNS = 8  # A stray point is unlikely to rise through so many.
FEWEST_COMPARED_ROWS = 5  # Fewer say too little of where a column's values lie.
Row = list[str]


@dataclass(frozen=True)
class TableFormat:
    separator: str | None  # None for runs of spaces and tabs.
    decimal_mark: str
    numeric: list[bool]  # For each column, whether it holds numbers.
    header: Row | None
    start: int  # The index of the first row of data.
    count: int | None  # The number of points, if a line declares it.
    titles: list[str]  # The lines above the table that are not comments.


def split_cells(line: str, separator: str | None) -> Row:
    """Split a line at its separators, outside quotation marks, and strip each cell."""
    if separator is None:
        line = line.replace("\t", " ").strip()
        separator = " "
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_comment(line: str, separator: str | None, numeric: list[bool]) -> bool:
    """Tell a comment from a row that starts with #, as one does with a set named #12, or with #DIV/0!."""
    if not line.startswith(("#", "//")) or SPREADSHEET_ERROR.match(line):
        return False
    cannot_be_row = numeric[0] or line.startswith("# ")  # No number starts with #.
    return cannot_be_row or not _is_data(split_cells(line, separator), numeric)


def sniff_format(lines: Sequence[str], wanted: Collection[str] = (), known_names_only: bool = False) -> TableFormat:
    """Find a table's format from its lines that are not empty. See `find_header` for the other arguments."""
    separator, columns = _sample_columns(lines)
    numeric = list(map(are_numbers, columns))
    padding = f" \t{separator or ''}"

    def is_count(line: str) -> bool:
        return sum(numeric) > 1 and line.strip(padding).isdecimal()

    def is_content(line: str) -> bool:
        """Tell whether a line is a title, the header or a row of data."""
        return not is_count(line) and not is_comment(line, separator, numeric)

    def is_row_of_data(line: str) -> bool:
        return is_content(line) and _is_data(split_cells(line, separator), numeric)

    first = next((i for i, line in enumerate(lines) if is_row_of_data(line)), None)
    if first is None:
        raise ValueError(NO_ROWS)
    top = [split_cells(line.lstrip("#/ "), separator) for line in lines[: first + SAMPLE_ROWS]]
    header_at, start = find_header(top, first, numeric, wanted, known_names_only)
    while start < len(lines) and not is_content(lines[start]):
        start += 1
    if start == len(lines):
        raise ValueError(NO_ROWS)

    counts = []
    titles_at = []
    for i, line in enumerate(lines[:start]):
        is_for_excel = line.lower().startswith("sep=")  # Such a line tells Excel the separator.
        if is_count(line):
            counts.append(int(line.strip(padding)))
        elif i != header_at and is_content(line) and not is_for_excel:
            titles_at.append(i)
    if header_at is None and titles_at and separator:
        filled_cells = sum(map(bool, top[titles_at[-1]]))
        if filled_cells > 1:
            header_at = titles_at.pop()  # A header of the wrong width, to be reported as one.
    names = None
    if header_at is not None:
        if top[header_at] == _numbered(len(numeric)):  # These are no names, so the line is skipped as a title is.
            titles_at.append(header_at)
        else:
            names = top[header_at]
    return TableFormat(
        separator=separator,
        decimal_mark=decimal_mark((cells[:DECIMAL_MARK_ROWS] for cells in columns), separator),
        numeric=numeric,
        header=names,
        start=start,
        count=max(counts, default=None),
        titles=[lines[i] for i in titles_at],
    )


def _sample_columns(lines: Sequence[str]) -> tuple[str | None, list[tuple[str, ...]]]:
    """Return the separator, and the columns of a sample of the rows that hold a number."""
    # Titles and headers come first, so the sample starts from the last line.
    step = max(1, len(lines) // SAMPLE_ROWS)
    sample = [line for line in lines[::-step] if not line.startswith("# ")]
    separator = _find_separator(sample)
    rows = [split_cells(line, separator) for line in sample]
    rows = list(filter(_has_number, rows))
    if not rows:
        raise ValueError("holds no points: no row has a number in it")
    return separator, columns_of(rows)


def _numbered(count: int) -> Row:
    """Return 0, 1, 2 and so on, with which pandas heads columns that have no names."""
    return list(map(str, range(count)))


def _has_number(row: Row) -> bool:
    return any(map(is_number, row))


def columns_of(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """Return the columns of those rows that have the commonest length."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    return list(zip(*(row for row in rows if len(row) == width), strict=True))


def find_header(
    rows: Sequence[Row], first: int, numeric: list[bool], wanted: Collection[str], known_names_only: bool = False
) -> tuple[int | None, int]:
    """Find which of a table's top rows is its header, if any is, and which row the data start from.

    `first` is the first row that looks like data. A row that names x and y, or a column in `wanted`, is the header.
    Failing that, the last row of names above the data is, unless `known_names_only` is set.
    """
    # A wanted number that could be a column's place is no name.
    wanted_keys = {name_key(name) for name in wanted if not name.isdecimal() or int(name) > len(numeric)}

    # A title may hold numbers too, so the search goes on to the first row that has them in all their columns.
    last = next((i for i in range(first, len(rows)) if _is_full(rows[i], numeric)), len(rows) - 1)
    # Of rows with equal evidence, the last wins.
    evidence, header = max((_header_evidence(rows[i], wanted_keys), i) for i in range(last + 1))
    if evidence:
        return header, header + 1
    if _starts_with_numeric_header(rows[first:], numeric):
        return first, first + 1
    if known_names_only:
        return None, first
    candidates = [i for i in range(first) if _could_be_header(rows[i], numeric)]
    return max(candidates, default=None), first


def _header_evidence(row: Row, wanted: set[str]) -> int:
    """Count the signs that a row is the header: each wanted name, x with y, and the numbering of pandas."""
    if len(row) < 2:
        return 0
    keys = set(map(name_key, canonical(row)))
    has_xy = {"x", "y"} <= keys
    is_from_pandas = len(row) > 2 and row == ["", *_numbered(len(row) - 1)]
    return len(keys & wanted) + sum([has_xy, is_from_pandas])


def _find_separator(sample: Sequence[str]) -> str | None:
    """Return the separator that yields the most numbers, or None if runs of spaces do."""

    def cells(separator: str | None) -> list[str]:
        return [cell for line in sample for cell in split_cells(line, separator)]

    def count_numbers(separator: str | None) -> int:
        return sum(is_number(cell) and " " not in cell and "\t" not in cell for cell in cells(separator))

    def yields_a_number(separator: str) -> bool:
        return any(separator in line and _has_number(split_cells(line, separator)) for line in sample)

    present = list(filter(yields_a_number, SEPARATORS))
    if not present:
        return None
    best = max(present, key=count_numbers) if len(present) > 1 else present[0]
    is_rare = sum(best in line for line in sample) < len(sample) / 2
    is_doubtful = is_rare or any(map(_is_unsplit, cells(best)))
    if is_doubtful and count_numbers(None) > count_numbers(best):
        return None
    return best


def _is_unsplit(cell: str) -> bool:
    """Tell whether a cell should have been split at its spaces: `patient 12` is one value, and `1,5 2,5` is two."""
    words = cell.split()
    return len(words) > 1 and is_number(words[0]) and words[1] != "%"


def _where_numeric(row: Row, numeric: list[bool]) -> Row:
    return [cell for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric]


def _is_full(row: Row, numeric: list[bool]) -> bool:
    """Tell whether a row has the table's width, and a number in each column of numbers."""
    return len(row) == len(numeric) and all(map(is_number, _where_numeric(row, numeric)))


def _is_data(row: Row, numeric: list[bool]) -> bool:
    """Tell whether a row looks like data. A damaged first row must count: taken for a title, it would be lost."""
    if len(row) == len(numeric):
        cells = _where_numeric(row, numeric)
        if any(cells) and all(is_number(cell) or cell in MISSING for cell in cells):
            return True
        if not numeric[0]:
            return _has_number(cells)
    filled_cells = sum(map(bool, row))
    is_mostly_numbers = sum(map(is_number, row)) > filled_cells / 2
    return is_mostly_numbers or is_number(row[0])


def _could_be_header(row: Row, numeric: list[bool]) -> bool:
    """Tell whether a row has the table's width, and a name for each column of numbers."""
    width = len(numeric)
    fewest_names = width
    if numeric and not numeric[-1]:  # A last column of text needs none.
        fewest_names -= 1
    fits = len(row) >= fewest_names and not any(row[width:])
    return fits and all(_where_numeric(row[1:], numeric[1:]))  # An index column comes first, and has no name.


def _starts_with_numeric_header(rows: Sequence[Row], numeric: list[bool]) -> bool:
    """Tell whether the first row's numbers name the columns, as wavelengths do: they rise, and are unlike the rest."""
    width = sum(numeric)
    full = [_where_numeric(row, numeric) for row in rows if _is_full(row, numeric)]
    is_too_small = width < 2 or len(full) < 2
    if is_too_small or not _is_full(rows[0], numeric):
        return False
    others_have_integers = any(cell.isdecimal() for row in full[1:] for cell in row)
    only_first_has_integers = all(map(str.isdecimal, full[0])) and not others_have_integers
    if not only_first_has_integers and width < FEWEST_RISING_COLUMNS:
        return False
    first, *others = np.array([list(map(to_number, row)) for row in full], float)
    if only_first_has_integers and np.array_equal(first, range(width)):
        return True
    with np.errstate(all="ignore"):
        rises = np.all(np.diff(first) > 0)
        is_far = abs(first - np.mean(others, axis=0)) > 2 * np.ptp(others, axis=0)
    return len(others) >= FEWEST_COMPARED_ROWS and bool(rises and is_far.all())
