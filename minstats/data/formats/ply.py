"""PLY, as text or binary.

trimesh would accept a truncated text file, refuses binary faces of mixed sizes, and gives labels only through a
private key. plyfile is under the GPL.
"""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.columns.channels import XYZ, canonical
from minstats.data.formats.colours import rescale_colours
from minstats.data.formats.decode import split_header, split_lines
from minstats.data.formats.polygons import triangulate
from minstats.data.formats.rows import filled, parse_rows, whole_numbers
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import listing, notice
from minstats.data.table import Table

BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
# Codes that both NumPy and struct know.
TYPES = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d"}
TYPES |= {"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q"}
TYPES |= {"uint64": "Q", "float16": "e", "float32": "f", "float64": "d"}
HEADER_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)")

Values = list[Any]  # One item a property: an array with a row for each record, or lists where their lengths differ.


@dataclass(frozen=True)
class Property:
    name: str
    kind: str
    length_kind: str | None = None  # For a list, the type of the length that precedes it.


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def plural(self) -> str:
        return {"vertex": "points", "face": "faces"}.get(self.name, f"records of {self.name!r}")


def read(path: Path) -> Table:
    elements, values = _read_elements(path.read_bytes())
    points = _find_points(elements)
    pairs = list(zip(elements[points].properties, values[points], strict=True))
    if lists := [prop.name for prop, _ in pairs if prop.length_kind]:
        notice(f"{path}: left out {listing(lists)}: not one value a point")
    pairs = [(prop, column) for prop, column in pairs if not prop.length_kind]
    table = rescale_colours(Table.of([prop.name for prop, _ in pairs], [column for _, column in pairs]))
    for element, own in zip(elements, values, strict=True):
        if element.name in ("face", "tristrips"):
            if not set(XYZ) <= set(table.columns):
                raise ValueError("has faces, but its vertices lack x, y or z")
            faces = triangulate(np.column_stack([table.columns[name] for name in XYZ]), _polygons(element, own))
            return replace(table, faces=faces)
    return table


def _find_points(elements: Sequence[Element]) -> int:
    """The element called vertex, or else the one with coordinates."""
    found = [i for i, element in enumerate(elements) if element.name == "vertex"] or [
        i for i, element in enumerate(elements) if {"x", "y"} <= set(canonical([p.name for p in element.properties]))
    ]
    if not found:
        raise ValueError("holds no points" + (": no element is called 'vertex' or has x and y" if elements else ""))
    if len(found) > 1:
        raise ValueError(f"holds points in several elements: {listing(elements[i].name for i in found)}")
    return found[0]


def _polygons(element: Element, values: Values) -> Any:
    lists = {
        p.name: v for p, v in zip(element.properties, values, strict=True) if p.length_kind and p.kind not in "efd"
    }
    if not lists:
        raise ValueError("its faces have no list of vertex indices")
    polygons = lists.get("vertex_indices", lists.get("vertex_index", next(iter(lists.values()))))
    if element.name == "face":
        return polygons
    triangles = []
    for strip in polygons:
        start = 0
        for i, corner in enumerate(strip):
            if corner == -1:  # A new strip follows.
                start = i + 1
            elif i - start >= 2:
                triangles.append(list(strip[i - 2 : i + 1])[:: -1 if (i - start) % 2 else 1])
    return triangles


def _read_elements(content: bytes) -> tuple[list[Element], list[Values]]:
    lines, start = split_header(content, HEADER_END)
    order, elements, length = _parse_header(lines)
    if order:
        return elements, _read_binary(memoryview(content)[start:], elements, order)
    return elements, _read_text(filled([*lines[length:], *split_lines(content[start:])]), elements)


def _parse_header(lines: Sequence[str]) -> tuple[str, list[Element], int]:
    """The byte order, the elements that are not empty, and the header's number of lines."""
    first = next((i for i, line in enumerate(lines) if line.strip()), 0)
    if lines[first].strip().lower() != "ply":
        raise ValueError("not a PLY file: it does not start with 'ply'")
    order = None
    elements: list[Element] = []
    for number, line in enumerate(lines[first + 1 :], first + 2):
        match line.split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in BYTE_ORDERS:
                order = BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal() and name.isprintable():
                elements.append(Element(name, int(count)))
            case ["property", "list", size, kind, name] if (
                elements and TYPES.get(size, "f") not in "efd" and kind in TYPES
            ):
                elements[-1].properties.append(Property(name, TYPES[kind], TYPES[size]))
            case ["property", kind, name] if elements and kind in TYPES:
                elements[-1].properties.append(Property(name, TYPES[kind]))
            case ["end_header"]:
                if order is None:
                    raise ValueError("the PLY header has no 'format' line")
                elements = [element for element in elements if element.count and element.properties]
                for element in elements:
                    check_shape(element.count, len(element.properties))
                return order, elements, number
            case _ if number < len(lines):
                raise ValueError(f"line {number} is not part of a PLY header: {line[:40]!r}")
    raise ValueError("truncated: the PLY header has no end")


def _read_binary(body: memoryview, elements: Sequence[Element], order: str) -> list[Values]:
    values = []
    for element in elements:
        own, size = _unpack_alike(body, element, order) or _unpack_each(body, element, order, element.count)
        values.append(own)
        body = body[size:]
    # Some writers end the file with a line end; more than that means that the header is wrong.
    if elements and len(body) > 2 and bytes(body).strip():
        raise ValueError(f"holds more data than the {_declared(elements)} that its header declares")
    return values


def _unpack_alike(body: memoryview, element: Element, order: str) -> tuple[Values, int] | None:
    """All records at once, with their size in bytes, if each has lists as long as the first one's."""
    fields: list[tuple[Any, ...]] = []
    lengths = {}
    for i, (prop, first) in enumerate(zip(element.properties, _unpack_each(body, element, order, 1)[0], strict=True)):
        if prop.length_kind:
            lengths[f"length{i}"] = len(first[0])
            fields.append((f"length{i}", order + prop.length_kind))
        fields.append((f"value{i}", order + prop.kind, (len(first[0]),) if prop.length_kind else ()))
    record = np.dtype(fields)
    if not lengths:
        check_count(element.count, len(body) // record.itemsize, element.plural)
    if element.count * record.itemsize > len(body):
        return None
    rows = np.frombuffer(body, record, element.count)
    if any((rows[name] != length).any() for name, length in lengths.items()):
        return None
    return [rows[f"value{i}"] for i in range(len(element.properties))], rows.nbytes


def _unpack_each(body: memoryview, element: Element, order: str, count: int) -> tuple[Values, int]:
    """The first `count` records one by one, with their size in bytes."""
    at = 0

    def take(kind: str, length: int = 1) -> tuple[Any, ...]:
        nonlocal at
        if length < 0:
            raise ValueError(f"damaged: a list among its {element.plural} has a negative length")
        start, at = at, at + length * struct.calcsize(order + kind)
        if at > len(body):
            check_count(element.count, len(values[-1]), element.plural)
        return struct.unpack_from(f"{order}{length}{kind}", body, start)

    values: Values = [[] for _ in element.properties]
    for _ in range(count):
        for prop, column in zip(element.properties, values, strict=True):
            column.append(take(prop.kind, *take(prop.length_kind)) if prop.length_kind else take(prop.kind)[0])
    return [v if p.length_kind else np.array(v, p.kind) for p, v in zip(element.properties, values, strict=True)], at


def _read_text(rows: list[str], elements: Sequence[Element]) -> list[Values]:
    blocks = []
    for element in elements:
        check_count(element.count, len(rows), element.plural)
        blocks.append(rows[: element.count])
        rows = rows[element.count :]
    if elements and rows:
        raise ValueError(f"holds more rows than the {_declared(elements)} that its header declares")
    return [_parse_records(block, element) for block, element in zip(blocks, elements, strict=True)]


def _parse_records(rows: Sequence[str], element: Element) -> Values:
    singles = [prop for prop in element.properties if not prop.length_kind]
    lists: Values = [[] for prop in element.properties if prop.length_kind]
    if lists:
        rows = [_take_lists(row, number, element, lists) for number, row in enumerate(rows, 1)]
    columns = list(parse_rows(rows, len(singles), element.name).T) if singles else []
    numbers = (c if p.kind in "efd" else whole_numbers(c, p.name) for p, c in zip(singles, columns, strict=True))
    return [lists.pop(0) if prop.length_kind else next(numbers) for prop in element.properties]


def _take_lists(row: str, number: int, element: Element, lists: Values) -> str:
    """Add a row's lists to `lists`, and return the rest of it."""
    cells, rest, columns = row.split(), [], iter(lists)
    at = 0
    try:
        for prop in element.properties:
            if prop.length_kind:
                start, at = at + 1, at + 1 + max(0, int(cells[at]))
                next(columns).append(list(map(float if prop.kind in "efd" else int, cells[start:at])))
            else:
                rest.append(cells[at])
                at += 1
    except (ValueError, IndexError):
        at = -1
    if at != len(cells):
        raise ValueError(f"{element.name} {number:,} does not have the numbers that the header declares: {row[:60]!r}")
    return " ".join(rest)


def _declared(elements: Sequence[Element]) -> str:
    return " and ".join(f"{element.count:,} {element.plural}" for element in elements[:3])
