"""The rows of totals and means that spreadsheets put among a table's rows.

Only words and empty cells make a row a total. Its numbers never do, since a measurement may equal a sum or a mean.
"""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NoReturn

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.labels import factorize_names
from minstats.data.columns.numbers import MISSING, is_number, to_number

TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?", re.IGNORECASE)
SUMMARY_WORD = re.compile(f"{TOTAL.pattern}|(sum|mean|average|avg|median|min|max|std|sd|stdev):?", re.IGNORECASE)
FOOTER_ROWS = 3  # A row of sums is looked for among this many at the end, since a mean may follow it.
FEWEST_SUMMED_ROWS = 5  # Fewer may add up by chance: a corner of a box is the sum of three others.
SUM_TOLERANCE = 1e-4  # A spreadsheet saves its sums rounded.


def summary_rows(columns: Sequence[Array], numeric: Sequence[bool], line_numbers: Array) -> Array:
    """Mark the rows that are plainly totals. One that may be either a total or a measurement is an error.

    A total has one word, such as Sum, and then only numbers. It must also lack something that every measurement has,
    or else be the last row and say Total.
    """
    count = len(line_numbers)
    has_word = np.zeros(count, bool)
    for values in columns:
        if values.dtype == object:
            has_word |= _has_summary_word(values)
    always_filled = []  # The columns of text that have no gap in the rows without such a word.
    if has_word.any():
        text = [i for i, holds_numbers in enumerate(numeric) if not holds_numbers]
        always_filled = [i for i in text if MISSING.isdisjoint(columns[i][~has_word])]

    is_total = np.zeros(count, bool)
    for row in np.flatnonzero(has_word):
        cells = [str(values[row]).strip() for values in columns]
        first, *others = [i for i, cell in enumerate(cells) if cell not in MISSING]
        heading = cells[first]
        is_word_then_numbers = not is_number(heading) and all(is_number(cells[i]) for i in others)
        if is_word_then_numbers:
            is_incomplete = numeric[first] or any(cells[i] in MISSING for i in always_filled)
            is_last_total = row == count - 1 and TOTAL.fullmatch(heading)
            if not (is_incomplete or is_last_total):
                _refuse_ambiguous(line_numbers[row], heading)
            is_total[row] = True
        elif word := next(filter(TOTAL.fullmatch, cells), None):
            _refuse_ambiguous(line_numbers[row], word)

    measured = list(compress(columns, numeric))
    _check_footer(measured, np.flatnonzero(~is_total), line_numbers)
    return is_total


def _refuse_ambiguous(line: int, word: str) -> NoReturn:
    raise ValueError(
        f"line {line} says {word!r}, so it may be a total or a measurement; delete it if it sums up "
        "other rows, or else give that cell a fuller name"
    )


def _has_summary_word(values: Array) -> Array:
    """Mark the cells that hold only a word such as Sum. One in consecutive rows is a name, as of a set called Max."""
    names, codes = factorize_names(values)
    subtotals = {f"{name} Total" for name in names}  # As Excel heads them.
    is_word = np.array([name in subtotals or bool(SUMMARY_WORD.fullmatch(name)) for name in names])
    repeated = codes[1:][np.diff(codes) == 0]
    is_word[repeated] = False
    return is_word[codes]


def _check_footer(columns: Sequence[Array], rows: Array, line_numbers: Array) -> None:
    """Refuse a row at the end that holds the sums of those above it, since it may be a total in any language."""
    numbers = [list(map(to_number, column)) if column.dtype == object else column for column in columns]
    table = np.array(numbers, float)  # (columns, rows)
    for end in range(max(len(rows) - FOOTER_ROWS, FEWEST_SUMMED_ROWS), len(rows)):
        last = table[:, rows[end]]
        above = table[:, rows[:end]]
        with np.errstate(all="ignore"):
            are_sums = np.isclose(last, np.nansum(above, axis=1), rtol=SUM_TOLERANCE, atol=0) | np.isnan(last)
        # The centre of a symmetric shape, or a small count, may equal the sum too. So in some column the sum must
        # have many terms, and be larger than each.
        is_largest = abs(last) > np.fmax.reduce(abs(above), axis=1)
        has_many_terms = np.count_nonzero(above, axis=1) >= FEWEST_SUMMED_ROWS
        if are_sums.all() and np.any(is_largest & has_many_terms):
            raise ValueError(
                f"line {line_numbers[rows[end]]} holds the sums of the rows above it, so it may be a total or a "
                "measurement; delete it if it is a total, or else move it to the top"
            )
