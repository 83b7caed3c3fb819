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
    rf"[-+\u2212]?([.,]?\d+([.,'\u2019\s]\d+)*\.?(e[-+]?\d+)?(\s?%)?|nan|inf|infinity)|{CLOCK_TIME.pattern}"
    r"|\(\d[\d,]*[.,]\d+\)|\d[\d,]*[.,]\d+-",
    re.IGNORECASE,
)
# A number whose first mark may separate thousands. If more marks follow, it surely does.
GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}([,.'\u2019\s])\d{3}((?:\1\d{3})*(?:(?!\1)[.,]\d*)?)\s*")


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def are_numbers(cells: Collection[str]) -> bool:
    """Whether a column holds numbers. Half are enough, so that a bad cell is reported and makes no categories."""
    filled = [cell for cell in cells if cell not in MISSING] or list(filter(is_number, cells))  # NaN is a number.
    words = list(filterfalse(is_number, filled))
    return 2 * len(words) <= len(filled) > 0 and not any(map(RATIO.fullmatch, words))


def has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values > np.floor(values)).any())


def have_units(cells: Collection[str]) -> bool:
    """Whether these are all percentages or clock times, which a data frame can only hold as text."""
    return all(cell in MISSING or (is_number(cell) and _unit(cell)) for cell in cells)


def _unit(cell: str) -> str:
    return "%" * cell.count("%") + ":" * cell.count(":")


def to_number(cell: str) -> float | None:
    """A cell's value, or None if it has none. 12% is 0.12, as in a spreadsheet, and 07:45 is 7.75 hours."""
    text = cell.strip().replace(",", ".").replace("\u2212", "-")
    if ":" in text and (clock := CLOCK_TIME.fullmatch(text)):
        return int(clock[1]) + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
    try:
        return None if "_" in text else float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def decimal_mark(columns: Iterable[Iterable[str]], separator: str | None) -> str:
    """The mark that a table's numbers show, or both if they disagree. 1.200 shows nothing, and 1.2 shows a point."""
    numerals = [list(filter(is_number, cells)) for cells in columns]
    # Semicolons suggest decimal commas, but a column of thousands seldom has a point in every cell.
    has_points = any(len(cells) > 1 and all("." in cell for cell in cells) for cells in numerals)
    usual = "," if separator == ";" and not has_points else "."
    return _marks_shown(cell for cells in numerals for cell in cells) or usual


def _marks_shown(numerals: Iterable[str]) -> str:
    plain = "".join(filterfalse(GROUPED.fullmatch, numerals))
    return "".join(mark for mark in ",." if mark in plain)


def check_grouping(cells: Collection[str], mark: str = ".") -> None:
    """Refuse a number whose digits may be grouped. `mark` is the table's, and counts if the column shows none."""
    matches = list(filter(None, map(GROUPED.fullmatch, cells)))
    mark = (_marks_shown(cells) if matches else "") or mark
    for match in matches:
        if match[2] or match[1] != mark:
            raise ValueError(
                f"{match[0]!r} may have {match[1]!r} as a thousands separator; write numbers without one, and with "
                "one decimal mark throughout"
            )


def check_units(cells: Sequence[str] | Array) -> None:
    """Beside 12%, 7 may be 7% or 700%. Beside 1:00:05, 59:30 may be minutes or hours. Zero is zero in any unit."""
    if _unit("".join(cells)):
        examples = {_unit(cell): cell for cell in cells if cell.strip() not in MISSING and to_number(cell)}
        if len(examples) > 1:
            raise ValueError(
                " and ".join(map(repr, examples.values())) + " may be in different units; write them alike"
            )


def to_numbers(cells: Sequence[str] | Array, mark: str = ".", lines: Array | None = None) -> Array:
    """A column as floats, with NaN for an empty cell. An error names the cell, and its line if `lines` has that."""
    check_grouping(cells, mark)
    with suppress(ValueError):  # Most columns differ from plain numbers only in their commas and empty cells.
        if "_" not in "".join(cells):
            return np.array([np.nan if cell in MISSING else float(cell.replace(",", ".")) for cell in cells])
    values = [np.nan if cell.strip() in MISSING else to_number(cell) for cell in cells]
    if None in values:
        row = values.index(None)
        raise ValueError(("" if lines is None else f"line {lines[row]}: ") + f"{cells[row][:40]!r} is not a number")
    check_units(cells)
    return np.array(values, float)
