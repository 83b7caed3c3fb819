"""The rows of totals and means that spreadsheets put among a table's rows."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from minstats.data.cloud import Array
from minstats.data.labels import factorize

TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?", re.IGNORECASE)
SUMMARY = re.compile(r"\b((sub)?totals?|sum|mean|average|avg|median|min|max|count|std|sd|stdev)\b", re.IGNORECASE)
FOOTER = 8  # A summary in words that we do not know is looked for among this many rows at the end.
MAX_CHANCE = 0.001  # That a point should match the other rows' sums or means so closely.
MAX_PASSES = 20  # Over the table. It bounds the cost where many points have a label such as "mean".


def summary_rows(columns: Sequence[Array], numeric: Sequence[bool]) -> list[int]:
    """The rows that sum up others. Words only point to a row, and its numbers decide, unless it is a last Total."""
    count = len(columns[0])
    footer = np.arange(count) >= count - FOOTER
    worded, total, odd = np.zeros((3, count), bool)
    for values, is_number in zip(columns, numeric, strict=True):
        if values.dtype != object:
            continue
        names, codes = factorize(values)
        names, once = [name.strip() for name in names], np.bincount(codes) == 1
        changes = np.diff(codes, prepend=-1, append=-1) != 0  # The rows of a set named Max are not summaries.
        worded |= np.array([bool(SUMMARY.search(name)) for name in names])[codes] & changes[:-1] & changes[1:]
        total |= (np.array([bool(TOTAL.fullmatch(name)) for name in names]) & once)[codes] & footer
        if is_number:
            odd[footer] |= np.isnan(_numbers(values[footer]))
        else:  # A name of its own marks a row, unless most rows have one.
            odd[footer] |= [not names[code] or (once[code] and once.sum() <= count / 2 + 1) for code in codes[footer]]
    measured = [values for values, is_number in zip(columns, numeric, strict=True) if is_number]
    if not measured or count < 2:
        return []
    marked = worded | odd
    # A last row with nothing but numbers can only be told by sums that lie far from the rows above.
    last = np.abs(np.stack([_numbers(values[-FOOTER:]) for values in measured], axis=1))
    if not marked.any() and 2 * np.count_nonzero(last[-1] > last[:-1].max(axis=0)) < len(measured):
        return []

    table = np.stack([_numbers(values) for values in measured], axis=1)
    is_data = np.ones(count, bool)
    start = end = 0  # Where the rows since the last subtotal start, and where the last summary ends.
    budget = MAX_PASSES * count
    for row in np.flatnonzero(marked | (np.arange(count) == count - 1)).tolist():
        start = end if end < row else start
        spans = [slice(start, row) if row else slice(1, count), *([slice(0, row)] if start and footer[row] else [])]
        budget -= row - start
        if total[row] or (
            (budget > 0 or footer[row])
            and any(_sums_up(table[row], table[span][is_data[span]], worded[row], marked[row]) for span in spans)
        ):
            is_data[row], end = False, row + 1
    return [int(row) for row in np.flatnonzero(~is_data)]


def _numbers(values: Array) -> Array:
    """NaN for a cell that is not a number."""

    def number(cell: str) -> float:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            return np.nan

    return np.array([number(cell) for cell in values]) if values.dtype == object else values


def _sums_up(row: Array, rows: Array, worded: bool, marked: bool) -> bool:
    """Whether most of the row's numbers are one statistic of their columns, to the digits that they are given in."""
    filled = np.isfinite(row) & np.isfinite(rows).all(axis=0)
    if len(rows) < (2 if marked else FOOTER) or not filled.any():
        return bool(worded and not np.isfinite(row).any())
    row, rows = row[filled], rows[:, filled]
    with np.errstate(all="ignore"):
        digits = np.array([Decimal(repr(value).removesuffix(".0")).as_tuple().exponent for value in row.tolist()])
        rounding = np.maximum(0.501 * 10.0**digits, 1e-9 * np.abs(row))
        statistics = [rows.sum(axis=0), *([rows.mean(axis=0)] if marked else [])]
        if worded:
            statistics += [f(rows, axis=0) for f in (np.median, np.min, np.max, np.std)]
            statistics += [rows.std(axis=0, ddof=1), np.full(len(row), len(rows))]
        spread = np.ptp(rows, axis=0)
        beyond = np.abs(row - rows.mean(axis=0)) > spread
        for statistic in statistics:
            equal = np.abs(row - statistic) <= rounding
            if not marked:
                return bool(equal.all() and np.count_nonzero(beyond) > 1)
            chance = np.fmin(1, 2 * rounding / np.fmax(rows.std(axis=0), np.abs(row - rows.mean(axis=0))))[equal].prod()
            if 2 * np.count_nonzero(equal) >= len(row) and (chance < MAX_CHANCE or (worded and equal.all())):
                return True
    return False
