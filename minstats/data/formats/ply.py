"""PLY. The vertices are a plain table, which NumPy reads; trimesh reads the faces.

trimesh alone would accept a truncated text file, and gives labels only through a private key.
"""

import os
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from minstats.data.cloud import Array
from minstats.data.formats.colours import rescale_colours
from minstats.data.formats.decode import decode
from minstats.data.limits import check_count, check_shape
from minstats.data.table import Table

BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8", "float32": "f4", "float64": "f8"}
TYPES |= {f"{sign}int{8 * size}": f"{sign or 'i'}{size}" for sign in ("", "u") for size in (1, 2, 4, 8)}
MAX_HEADER_LINES = 200_000


@dataclass
class Element:
    name: str
    count: int
    properties: list[tuple[str, str]] = field(default_factory=list)  # Name and type; lists are left out.
    has_lists: bool = False


def read(path: Path) -> Table:
    with path.open("rb") as file:
        order, elements = _read_header(file)
        elements = [element for element in elements if element.count]
        if not any(element.name == "vertex" for element in elements):
            raise ValueError("holds no points")
        vertex, *others = elements
        if vertex.name != "vertex" or vertex.has_lists or not vertex.properties:
            raise ValueError("the vertices must come first, and their properties must be single numbers")
        check_shape(vertex.count, len(vertex.properties))
        arrays = _read_binary(file, vertex, others, order) if order else _read_text(file, vertex, others)
        faces = _read_faces(file) if any(element.name == "face" for element in others) else None
    table = Table.of([name for name, _ in vertex.properties], arrays, faces)
    return rescale_colours(table)


def _read_header(file: BinaryIO) -> tuple[str, list[Element]]:
    if file.readline(16).removeprefix(b"\xef\xbb\xbf").strip().lower() != b"ply":
        raise ValueError("not a PLY file: it does not start with 'ply'")
    order = None
    elements: list[Element] = []
    for number, line in enumerate(islice(iter(lambda: file.readline(65536), b""), MAX_HEADER_LINES), 2):
        match decode(line).split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in BYTE_ORDERS:
                order = BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(Element(name, int(count)))
            case ["property", "list", _, _, _] if elements:
                elements[-1].has_lists = True
            case ["property", kind, name] if elements and kind in TYPES:
                elements[-1].properties.append((name, TYPES[kind]))
            case ["end_header"] if order is not None:
                return order, elements
            case _:
                raise ValueError(f"line {number} of the PLY header is damaged: {line[:40]!r}")
    raise ValueError("truncated: the PLY header has no end")


def _read_binary(file: BinaryIO, vertex: Element, others: list[Element], order: str) -> list[Array]:
    record = np.dtype([(f"f{i}", order + kind) for i, (_, kind) in enumerate(vertex.properties)])
    left = os.fstat(file.fileno()).st_size - file.tell()
    check_count(vertex.count, left // record.itemsize)
    # Some writers end the file with a line end; more than that means that the header is wrong.
    if not others and left - vertex.count * record.itemsize > 2:
        raise ValueError(f"holds more data than the {vertex.count:,} points that its header declares")
    rows = np.fromfile(file, record, vertex.count)
    return [rows[name] for name in record.names or ()]


def _read_text(file: BinaryIO, vertex: Element, others: list[Element]) -> list[Array]:
    start = file.tell()
    rows = sum(1 for line in file if line.strip())
    check_count(vertex.count, rows)
    check_count(sum(element.count for element in others), rows - vertex.count, "faces or other elements")
    if not others and rows > vertex.count:
        raise ValueError(f"holds {rows:,} rows, but its header declares {vertex.count:,} points")
    file.seek(start)
    lines = islice((line for line in file if line.strip()), vertex.count)
    # Decimals are read as float64 even where the header says float: survey coordinates need every digit.
    record = np.dtype([(f"f{i}", "f8") for i in range(len(vertex.properties))])
    values = np.loadtxt(lines, dtype=record, comments=None, ndmin=1)
    arrays = [values[name] for name in record.names or ()]
    for i, (name, kind) in enumerate(vertex.properties):
        if kind[0] != "f":
            if not ((arrays[i] == np.round(arrays[i])) & (np.abs(arrays[i]) < 2**53)).all():
                raise ValueError(f"property {name!r} is declared whole, but holds other numbers")
            arrays[i] = arrays[i].astype(np.int64)
    return arrays


def _read_faces(file: BinaryIO) -> Array:
    from trimesh.exchange.ply import load_ply
    from trimesh.geometry import triangulate_quads

    file.seek(0)
    try:
        faces = load_ply(file, fix_texture=False, skip_materials=True)["faces"]
    except Exception as error:
        raise ValueError("its faces are truncated or damaged, or mix triangles and quads in a binary file") from error
    return triangulate_quads(faces)
