"""Chemistry's XYZ: the number of atoms, a line of comment, then each atom's element and place."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minstats.data.channels import positional
from minstats.data.formats.rows import filled, parse_rows
from minstats.data.limits import check_count
from minstats.data.messages import notice
from minstats.data.table import Table

ATOM = re.compile(r"\s*([A-Za-z]{1,3}\d*|[1-9]\d?|1[01]\d)(\s+[-+]?\.?\d\S*){3,}\s*")


def is_molecule(lines: Sequence[str]) -> bool:
    """A list of points may start with its count too, but its rows start with no element."""
    if len(lines) < 3 or not lines[0].strip().isdecimal() or not (atom := ATOM.fullmatch(lines[2])):
        return False
    if not atom[1].isdecimal():
        return True
    # An atomic number could be an x, unless the second line is neither a point nor a header.
    is_comment = not ATOM.fullmatch(lines[1]) and not {"x", "y"} <= set(re.split(r"\W+", lines[1].lower()))
    atoms = filled(lines[2:])
    return is_comment and len(atoms) == int(lines[0]) and all(map(ATOM.fullmatch, atoms))


def read(path: Path, lines: Sequence[str]) -> Table:
    count, rows = int(lines[0]), filled(lines[2:])
    check_count(count, len(rows), "atoms")
    if rest := rows[count:]:
        if rest[0].isdecimal():
            raise ValueError("holds several molecules or frames; give each a file of its own")
        if ATOM.fullmatch(rest[0]) and rest[0][0].isalpha():
            raise ValueError(f"holds more atoms than the {count:,} that its first line declares")
        notice(f"{path}: skipped the lines after its {count:,} atoms")
    cells = [row.replace("*^", "e").split() for row in rows[:count]]  # Mathematica's exponent, as in QM9.
    width = len(rows[0].split()) - 1
    numbers = parse_rows([" ".join(row[1:]) or "?" for row in cells], width, "atom")
    elements = np.array([row[0].capitalize() for row in cells], object)
    return Table.of([*positional(width), "element"], [*numbers.T, elements])
