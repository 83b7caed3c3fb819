"""Rows of numbers in the text forms of PLY, PCD, OFF, OBJ and STL, whose layout is known and need not be detected."""

import re
from collections.abc import Sequence

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.numbers import has_fractions, to_number


def non_empty(lines: Sequence[str]) -> list[str]:
    """Strip the lines, and keep those that hold something. DOS programs end a file with Ctrl-Z."""
    return [row for line in lines if (row := line.strip().removesuffix("\x1a"))]


def parse_rows(rows: Sequence[str], width: int, what: str = "point") -> Array:
    """Parse rows as float64 (n, width), even if a header says float32: survey coordinates need every digit."""
    if not rows:
        raise ValueError("holds no points")
    try:
        values = np.loadtxt(rows, comments=None, ndmin=2)
        if values.shape == (len(rows), width):
            return values
    except ValueError:
        pass  # Go row by row, to name the one at fault.
    for number, row in enumerate(rows, 1):
        cells = row.split()
        if len(cells) != width:
            raise ValueError(f"{what} {number:,} has {len(cells)} values, not {width}: {row[:60]!r}")
        for cell in cells:
            if to_number(cell) is None or re.search(r"[^-+.a-zA-Z0-9]", cell):  # These formats know no 1,5 or 12%.
                raise ValueError(f"{what} {number:,} holds {cell[:40]!r}, which is not a number")
    raise ValueError(f"not every {what} is a row of {width} numbers")


def whole_numbers(values: Array, name: str) -> Array:
    """Check that a column which is declared whole is so, and return it as integers where they are exact."""
    largest = np.abs(values).max()
    if has_fractions(values) or not largest < 2**64:  # NaN fails this too.
        raise ValueError(f"{name!r} is declared whole, but holds other numbers")
    # Past 2**53 the last digits are lost already, as in a timestamp in nanoseconds.
    return values.astype(np.int64) if largest < 2**53 else values
