"""Molecules and crystals, as a point for each atom. Plain XYZ is read here; extended XYZ and SDF go through ASE."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.columns.channels import XYZ, positional
from minstats.data.formats.decode import read_lines
from minstats.data.formats.rows import non_empty, parse_rows
from minstats.data.formats.vectors import as_columns
from minstats.data.limits import check_count
from minstats.data.messages import failing_as, import_extra, notice
from minstats.data.table import Table

# An atom's line has a symbol or an atomic number, three coordinates, and perhaps more.
ATOM = re.compile(r"\s*(?P<element>[A-Za-z]{1,3}\d*|[1-9]\d?|1[01]\d)(\s+[-+]?\.?\d\S*){3}(\s.*)?")
# The keys by which a comment declares extended XYZ. ASE knows them only with a capital, and OVITO in any case.
EXTENDED = re.compile(r"\b(Properties(?=\s*=\s*\S+:[SRIL]:\d)|Lattice(?=\s*=\s*[\"'[{]))", re.IGNORECASE)
LATTICE = [f"lattice_{name}" for name in ("a", "b", "c", "alpha", "beta", "gamma")]
# An atom of V2000 starts with three fields of ten characters, which touch when they are full.
SDF_POSITION = re.compile(r"^([ \d-]{5}\.\d{4})([ \d-]{5}\.\d{4})([ \d-]{5}\.\d{4})(?= )", re.MULTILINE)
HYDROGEN_ISOTOPE = re.compile(r"(?<=\.\d{4} )[DT](?= |$)", re.MULTILINE)
SDF_DIMENSIONS = slice(20, 22)  # Where the second line says 2D or 3D.
SEVERAL = "holds several molecules or frames; give each a file of its own"


def is_molecule(lines: Sequence[str]) -> bool:
    """Tell whether these lines are chemistry's XYZ: the number of atoms, a comment, then a line for each atom."""
    if len(lines) < 3:
        return False
    count, comment, first_row = lines[:3]
    if not count.strip().isdecimal():
        return False
    if EXTENDED.search(comment):
        return True
    # A list of points may start with its count too, but its rows start with no element.
    atom = ATOM.fullmatch(first_row)
    if not atom:
        return False
    if not atom["element"].isdecimal():
        return True
    # An atomic number could be an x, unless the second line is neither a point nor a header.
    is_header = {"x", "y"}.issubset(re.split(r"\W+", comment.lower()))
    if is_header or ATOM.fullmatch(comment):
        return False
    atoms = non_empty(lines[2:])
    return len(atoms) == int(count) and all(map(ATOM.fullmatch, atoms))


def read(path: Path, lines: Sequence[str]) -> Table:
    """Read the lines of an XYZ file, plain or extended, that `is_molecule` has accepted."""
    count = int(lines[0])
    comment = lines[1]
    rows = non_empty(lines[2:])
    check_count(count, len(rows), "atoms")
    atoms = rows[:count]
    if len(rows) > count:
        following = rows[count]
        if following.isdecimal():
            raise ValueError(SEVERAL)
        if ATOM.fullmatch(following) and following[0].isalpha():
            raise ValueError(f"holds more atoms than the {count:,} that its first line declares")
        notice(f"{path}: skipped the lines after its {count:,} atoms")
    if EXTENDED.search(comment):
        spelled_for_ase = EXTENDED.sub(lambda match: match[0].capitalize(), comment)
        return _extended(path, spelled_for_ase, atoms)
    cells = [row.replace("*^", "e").split() for row in atoms]  # Mathematica's exponent, as in QM9.
    width = len(rows[0].split()) - 1
    # NumPy would skip an empty row, so an atom without numbers gets a ?, which is refused.
    numbers = parse_rows([" ".join(row[1:]) or "?" for row in cells], width, "atom")
    elements = np.array([row[0].capitalize() for row in cells], object)
    return Table.of([*positional(width), "element"], [*numbers.T, elements])


def _extended(path: Path, comment: str, rows: Sequence[str]) -> Table:
    extxyz = import_extra("ase.io.extxyz", "molecules", path)
    with failing_as("its second line is not valid extended XYZ: Lattice needs nine numbers, and Properties triples"):
        stated = extxyz.key_val_str_to_dict(comment)
        declared = stated.get("Properties", "species:S:1:pos:R:3")
        counts = declared.split(":")[2::3]  # Each property is name:type:count.
        width = sum(map(int, counts))
    # ASE would put atoms with no position at the origin, and ignore the columns that are not declared.
    if not re.search(r"(^|:)pos(itions)?:R:3", declared):
        raise ValueError("its Properties do not say where the positions are, as pos:R:3")
    for number, row in enumerate(rows, 1):
        held = len(row.split())
        if held != width:
            raise ValueError(f"atom {number:,} has {held} values, not the {width} of {declared[:200]!r}")
    with failing_as(f"an atom has an unknown element, or values that do not fit {declared[:200]!r}"):
        atoms = next(extxyz.read_xyz(io.StringIO("\n".join([str(len(rows)), comment, *rows]))))
    # ASE keeps forces and charges among a calculator's results. The values that the comment states, such as the
    # energy, are there too, and are left out because they belong to the whole molecule.
    if atoms.calc:
        atoms.arrays |= {name: values for name, values in atoms.calc.results.items() if name not in stated}
    return _table(atoms)


def read_sdf(path: Path) -> Table:
    """Read an SDF file that holds one molecule. Its bonds and data items are not used."""
    sdf = import_extra("ase.io.sdf", "molecules", path)
    lines = read_lines(path)
    # ASE checks none of this: it would return the first molecule, the atoms that are left, or none.
    ends = [line for line in lines if line.split() == ["M", "END"]]
    if not ends:
        raise ValueError("is not an SDF file, or is truncated: it has no line 'M  END'")
    if len(ends) > 1:
        raise ValueError(SEVERAL)
    counts_line = "".join(lines[3:4])  # It is empty if the file has no fourth line.
    if "V3000" in counts_line:
        raise ValueError("is an SDF file of version V3000; save it as V2000 or as XYZ")
    spaced = SDF_POSITION.sub(r"\1 \2 \3", "\n".join(lines))  # ASE splits at spaces, and knows neither D nor T.
    with failing_as("is damaged, or has an atom that is no element"):
        atoms = sdf.read_sdf(io.StringIO(HYDROGEN_ISOTOPE.sub("H", spaced)))
    if lines[1][SDF_DIMENSIONS] == "2D":
        notice(f"{path}: its coordinates are those of a flat drawing, not of the molecule in space")
    return _table(atoms)


def _table(atoms: Any) -> Table:
    """Turn ASE's atoms into columns. If they have a periodic cell, every atom carries it."""
    columns = dict(zip(XYZ, atoms.positions.T, strict=True))
    for name, values in atoms.arrays.items():
        if name not in ("positions", "numbers"):
            columns |= as_columns(name, values)
    if atoms.pbc.any():  # Lengths and angles, which stay the same however the crystal is turned.
        for name, value in zip(LATTICE, atoms.cell.cellpar(), strict=True):
            columns[name] = np.full(len(atoms), value)
    return Table.of([*columns, "element"], [*columns.values(), np.array(list(atoms.symbols), object)])
