"""Numbers as people write them: with either decimal mark, as percentages, or as clock times."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse

import numpy as np

from minstats.data.cloud import Array

MISSING = {"", "nan", "-nan", "NaN", "NAN", "NA", "<NA>", "N/A", "n/a", "#N/A", "NULL", "null"}
CLOCK_TIME = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
RATIO = re.compile(r"\d+:\d+")  # Beside 1:80, 1:40 is a dilution and no time.
# What is meant as a number, even if it will not parse as one: 1 234.5 and an accountant's (1.50) are not words.
NUMBER = re.compile(
    r"[-+\u2212]?([.,]?\d+([.,'\u2019\s]\d+)*\.?(e[-+]?\d+)?(\s?%)?"  # -1 234.5, .5e-3 or 12%
    r"|nan|inf|infinity)"
    rf"|{CLOCK_TIME.pattern}"
    r"|\(\d[\d,]*[.,]\d+\)|\d[\d,]*[.,]\d+-",  # The negative numbers (1.50) and 1.50-
    re.IGNORECASE,
)
# A number whose first mark may separate thousands. If more marks follow, it surely does.
GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}([,.'\u2019\s])\d{3}((?:\1\d{3})*(?:(?!\1)[.,]\d*)?)\s*")


def is_number(cell: str) -> bool:
    """Tell whether a cell is meant as a number, whether or not it will parse as one."""
    return NUMBER.fullmatch(cell) is not None


def are_numbers(cells: Collection[str]) -> bool:
    """Tell whether a column holds numbers. Half are enough, so that a bad cell is reported and makes no categories."""
    filled = [cell for cell in cells if cell not in MISSING]
    if not filled:
        return any(map(is_number, cells))  # NaN is a number, and NA is not.
    words = list(filterfalse(is_number, filled))
    has_ratios = any(map(RATIO.fullmatch, words))
    return 2 * len(words) <= len(filled) and not has_ratios


def has_fractions(values: Array) -> bool:
    """Tell whether any value lies between two whole numbers."""
    return values.dtype.kind == "f" and bool((values > np.floor(values)).any())


def have_units(cells: Collection[str]) -> bool:
    """Tell whether these are all percentages or clock times, which a data frame can only hold as text."""
    return all(cell in MISSING or (is_number(cell) and _unit(cell)) for cell in cells)


def _unit(cell: str) -> str:
    """Return the signs that give a number's unit: a percent sign, or a clock time's colons."""
    return "%" * cell.count("%") + ":" * cell.count(":")


def to_number(cell: str) -> float | None:
    """Return a cell's value, or None if it has none. 12% is 0.12, as in a spreadsheet, and 07:45 is 7.75 hours."""
    text = cell.strip().replace(",", ".").replace("\u2212", "-")
    if ":" in text and (clock := CLOCK_TIME.fullmatch(text)):
        hours, minutes, seconds = clock.groups(default="0")
        return int(hours) + int(minutes) / 60 + float(seconds) / 3600
    if "_" in text:  # Python would read the name 1_2 as 12.
        return None
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return float(text)
    except ValueError:
        return None


def decimal_mark(columns: Iterable[Iterable[str]], separator: str | None) -> str:
    """Return the mark that a table's numbers show, or both if they disagree. 1.2 shows a point; 1.200 does not."""
    numerals = [list(filter(is_number, cells)) for cells in columns]
    # Semicolons suggest decimal commas, but a column of thousands seldom has a point in every cell.
    long_columns = [cells for cells in numerals if len(cells) > 1]
    has_points = any(all("." in cell for cell in cells) for cells in long_columns)
    usual = "," if separator == ";" and not has_points else "."
    return _marks_shown(cell for cells in numerals for cell in cells) or usual


def _marks_shown(numerals: Iterable[str]) -> str:
    """Return the decimal marks of those numerals in which a mark cannot separate thousands."""
    plain = "".join(filterfalse(GROUPED.fullmatch, numerals))
    return "".join(mark for mark in ",." if mark in plain)


def check_grouping(cells: Collection[str], mark: str = ".") -> None:
    """Refuse a number whose digits may be grouped. `mark` is the table's, and counts if the column shows none."""
    matches = list(filter(None, map(GROUPED.fullmatch, cells)))
    if not matches:
        return
    mark = _marks_shown(cells) or mark
    for match in matches:
        first_mark, further_groups = match.groups()
        if further_groups or first_mark != mark:
            raise ValueError(
                f"{match[0]!r} may have {first_mark!r} as a thousands separator; write numbers without one, and with "
                "one decimal mark throughout"
            )


def check_units(cells: Sequence[str] | Array) -> None:
    """Refuse a column whose numbers are written in different units.

    Beside 12%, 7 may be 7% or 700%. Beside 1:00:05, 59:30 may be minutes or hours. Zero is zero in any unit.
    """
    if _unit("".join(cells)):
        examples = {_unit(cell): cell for cell in cells if cell.strip() not in MISSING and to_number(cell)}
        if len(examples) > 1:
            unlike = " and ".join(map(repr, examples.values()))
            raise ValueError(f"{unlike} may be in different units; write them alike")


def to_numbers(cells: Sequence[str] | Array, mark: str = ".", lines: Array | None = None) -> Array:
    """Read a column as floats, with NaN for an empty cell. An error names the cell, and its line among `lines`."""
    check_grouping(cells, mark)
    with suppress(ValueError):  # Most columns differ from plain numbers only in their commas and empty cells.
        if "_" not in "".join(cells):
            return np.array([np.nan if cell in MISSING else float(cell.replace(",", ".")) for cell in cells])
    values = [np.nan if cell.strip() in MISSING else to_number(cell) for cell in cells]
    if None in values:
        row = values.index(None)
        place = "" if lines is None else f"line {lines[row]}: "
        raise ValueError(f"{place}{cells[row][:40]!r} is not a number")
    check_units(cells)
    return np.array(values, float)
