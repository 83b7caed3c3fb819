"""Detecting a text table's format: its separator, its header, its columns of numbers and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from minstats.data.channels import canonical, key

SEPARATORS = ("\t", ";", "|", ",")
# What is meant as a number, even if it will not parse as one: 1,5 and 1 234.5 are not words.
NUMBER = re.compile(r"[-+\u2212]?(([.,]?\d+)([.,'\s]\d+)*\.?(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+[,;\t])")
SAMPLE_ROWS = 60  # Rows that are looked at to find the format; every row is checked against it later.


@dataclass(frozen=True)
class TableFormat:
    separator: str | None  # None for runs of spaces and tabs.
    numeric: list[bool]  # One a column.
    header: list[str] | None
    start: int  # The index of the first row of data.
    count: int | None  # The number of points, if a line declares it.
    titles: list[str]  # The lines above the table that are not comments.


def split_cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        line, separator = line.replace("\t", " ").strip(), " "
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_comment(line: str, separator: str | None, numeric: list[bool]) -> bool:
    """A row may start with # too: with a set named #12, or with a spreadsheet's #DIV/0!."""
    if not line.startswith(("#", "//")) or SPREADSHEET_ERROR.match(line):
        return False
    return numeric[0] or line.startswith("# ") or not _is_data(split_cells(line, separator), numeric)


def sniff_format(lines: Sequence[str], wanted: Collection[str] = (), needs_xy: bool = False) -> TableFormat:
    """`lines` are the lines that are not empty; `wanted` are column names that the caller expects.

    With `needs_xy`, a row of words is a header only if it names x and y or a wanted column.
    """
    # Titles and headers come first, so the rows further down say what the table looks like.
    sample = [line for line in lines[:: -max(1, len(lines) // SAMPLE_ROWS)] if not line.startswith("# ")]
    separator = _find_separator(sample)
    rows = [row for line in sample if any(map(is_number, row := split_cells(line, separator)))]
    if not rows:
        raise ValueError("holds no points: no row has a number in it")
    width = Counter(map(len, rows)).most_common(1)[0][0]
    numeric = [
        2 * sum(map(is_number, column)) >= max(1, sum(map(bool, column)))
        for column in zip(*(row for row in rows if len(row) == width), strict=True)
    ]

    header, count, titles = None, None, []
    names = {key(name) for name in wanted if not name.isdecimal()}
    top = [split_cells(line.lstrip("#/ "), separator) for line in lines[:SAMPLE_ROWS]]
    known = next((i for i, cells in enumerate(top) if _is_known_header(cells, names)), None)
    if known is not None and any(_is_full_row(cells, numeric) for cells in top[:known]):
        known = None
    for start, line in enumerate(lines):
        cells = split_cells(line.lstrip("#/ "), separator)
        filled = [cell for cell in cells if cell]
        comment = is_comment(line, separator, numeric)
        above_header = known is not None and start < known
        if start == known:
            header = cells
        elif sum(numeric) > 1 and len(filled) == 1 and filled[0].isdecimal() and not comment:
            if count is not None:
                break
            count = int(filled[0])
        elif not comment and not above_header and _is_data(cells, numeric):
            break
        elif known is None and not needs_xy and _could_be_header(cells, numeric):
            if header is not None:
                titles.append(" ".join(header))
            header = cells
        elif not comment and not line.lower().startswith("sep="):
            if known is not None and not above_header:
                break  # Below the header everything is data, and a bad row is reported as one.
            titles.append(line)
    else:
        raise ValueError("holds no points: no row of numbers follows the header")
    if header is None and titles and separator and sum(map(bool, split_cells(titles[-1], separator))) > 1:
        header = split_cells(titles.pop(), separator)  # A header of the wrong width, to be reported as one.
    if header is None and _is_range_header(top[start : start + 5], numeric):
        titles, start = [*titles, lines[start]], start + 1
    return TableFormat(separator, numeric, header, start, count, titles)


def _find_separator(sample: Sequence[str]) -> str | None:
    """The separator that yields the most numbers."""

    def cells(separator: str | None) -> list[str]:
        return [cell for line in sample for cell in split_cells(line, separator)]

    def numbers(separator: str | None) -> int:
        return sum(is_number(cell) and " " not in cell and "\t" not in cell for cell in cells(separator))

    present = [s for s in SEPARATORS if any(s in line and any(map(is_number, split_cells(line, s))) for line in sample)]
    if not present:
        return None
    best = max(present, key=numbers)
    # Spaces win only if the separator leaves numbers unsplit: `patient 12` is one cell, `1,5 2,5` is two.
    unsplit = any(len(words := cell.split()) > 1 and is_number(words[0]) for cell in cells(best))
    rare = 2 * sum(best in line for line in sample) < len(sample)
    return None if (unsplit or rare) and numbers(None) > numbers(best) else best


def _is_known_header(cells: list[str], names: set[str]) -> bool:
    keys = {key(name) for name in canonical(cells)}
    return {"x", "y"} <= keys or (len(names) > 0 and len(cells) > 1 and names <= keys)


def _is_full_row(cells: list[str], numeric: list[bool]) -> bool:
    pairs = zip(cells, numeric, strict=False)
    return len(cells) == len(numeric) and all(is_number(cell) for cell, number in pairs if number)


def _is_data(cells: list[str], numeric: list[bool]) -> bool:
    """A damaged first row is still data: taking it for a title would lose it."""
    numbers = sum(map(is_number, cells))
    if len(cells) == len(numeric) and not numeric[0] and not any(map(is_number, cells[:1])):
        return numbers > 0
    return numbers > 0 and (2 * numbers > sum(map(bool, cells)) or is_number(cells[0]))


def _could_be_header(cells: list[str], numeric: list[bool]) -> bool:
    pairs = zip(cells[1:], numeric[1:], strict=False)  # An index column comes first, and has no name.
    fits = len(cells) >= len(numeric) - numeric[-1:].count(False) and not any(cells[len(numeric) :])
    return fits and all(cell for cell, number in pairs if number)


def _is_range_header(rows: list[list[str]], numeric: list[bool]) -> bool:
    """pandas heads unnamed columns with 0, 1, 2, which differs from a point by having no decimals."""
    if len(rows) < 2 or rows[0] != [str(i) for i in range(len(numeric))] or len(numeric) < 2:
        return False
    return all("." in cell for row in rows[1:] for cell in row)
