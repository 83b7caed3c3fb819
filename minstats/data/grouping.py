"""Which rows of a long table form each set."""

from collections import defaultdict

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.labels import factorize_names, folded
from minstats.data.columns.numbers import MISSING
from minstats.data.messages import listing, notice


def rows_by_set(values: Array, column: str) -> dict[str, Array]:
    """Return the rows of each value, in order of first appearance. A set's rows need not be adjacent.

    A rare spelling that differs from a set's name only in letter case or spacing is a slip, and joins that set.
    """
    spellings = _rows_by_spelling(values, column)
    sets_spelled_one_way = [rows for alike in spellings if len(alike) == 1 for rows in alike.values()]
    usual_size = None
    sets_are_blocks = False
    if sets_spelled_one_way:
        usual_size = np.median(list(map(len, sets_spelled_one_way)))
        sets_are_blocks = all(map(_is_block, sets_spelled_one_way))

    sets = {}
    merged = []
    for alike in spellings:
        name, *slips = sorted(alike, key=lambda spelling: -len(alike[spelling]))
        rows = np.sort(np.concatenate(list(alike.values())))
        for slip in slips:
            # A true slip has too few rows to be a set. If other sets are blocks of rows, it lies in its set's too.
            full_size = usual_size or len(alike[name])
            may_be_a_set = len(alike[slip]) > full_size / 2
            lies_apart = sets_are_blocks and not _is_block(rows)
            if may_be_a_set or lies_apart:
                raise ValueError(
                    f"column {column!r} holds both {name!r} and {slip!r}, which may be one set or two; spell them "
                    "alike, or make them differ by more than letter case or spacing"
                )
            merged.append(f"{slip!r} as {name!r}")
        sets[name] = rows
    if merged:
        notice(f"in column {column!r}, read {listing(merged, 5)}")
    return sets


def _rows_by_spelling(values: Array, column: str) -> list[dict[str, Array]]:
    """Return the rows of each name. Names that differ only in letter case or spacing share one dictionary."""
    names, codes = factorize_names(values)
    ends = np.bincount(codes).cumsum()
    rows_of_each = np.split(np.argsort(codes, kind="stable"), ends[:-1])
    spellings: dict[str, dict[str, Array]] = defaultdict(dict)
    for name, rows in zip(names, rows_of_each, strict=True):
        if name in MISSING:
            raise ValueError(f"point {rows[0] + 1:,} has no set in column {column!r} (it reads {name!r})")
        alike = spellings[folded(name)]
        alike[name] = np.union1d(alike[name], rows) if name in alike else rows
    return list(spellings.values())


def _is_block(rows: Array) -> bool:
    """Tell whether sorted rows follow one another with no gap."""
    return bool(rows[-1] - rows[0] < len(rows))
