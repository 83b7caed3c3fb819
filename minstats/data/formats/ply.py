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
from minstats.data.formats.rows import non_empty, parse_rows, whole_numbers
from minstats.data.limits import LINE_END_BYTES, check_count, check_shape, refuse_more_than
from minstats.data.messages import listing, notice
from minstats.data.table import Table

BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
# Codes that both NumPy and struct know.
INTEGER_CODES = {
    "char": "b", "short": "h", "int": "i",
    "uchar": "B", "ushort": "H", "uint": "I",
    "int8": "b", "int16": "h", "int32": "i", "int64": "q",
    "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
}  # fmt: skip
FLOAT_CODES = {"float": "f", "double": "d", "float16": "e", "float32": "f", "float64": "d"}
TYPE_CODES = INTEGER_CODES | FLOAT_CODES
STRIP_END = -1  # Among the corners of triangle strips, this says that a new strip follows.
HEADER_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)")

# An element's values, as a column for each property. A column has an entry for each record, and is an array or,
# where the entries are lists whose lengths may differ, a list.
Values = list[Any]


@dataclass(frozen=True)
class Property:
    name: str
    kind: str  # The code of its type, from TYPE_CODES.
    length_kind: str | None = None  # For a list, the type of the length that precedes it.

    @property
    def is_whole(self) -> bool:
        return self.kind not in FLOAT_CODES.values()


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def plural(self) -> str:
        return {"vertex": "points", "face": "faces"}.get(self.name, f"records of {self.name!r}")


def read(path: Path) -> Table:
    """Read a PLY file: a header that declares elements and their properties, and then each element's records."""
    elements, values = _read_elements(path.read_bytes())
    place = _place_of_points(elements)
    table = _vertex_table(path, elements[place], values[place])
    for element, own in zip(elements, values, strict=True):
        if element.name in ("face", "tristrips"):
            if not set(XYZ).issubset(table.columns):
                raise ValueError("has faces, but its vertices lack x, y or z")
            vertices = np.column_stack([table.columns[name] for name in XYZ])
            return replace(table, faces=triangulate(vertices, _polygons(element, own)))
    return table


def _vertex_table(path: Path, element: Element, values: Values) -> Table:
    """Make a column of each property that is not a list."""
    names = []
    columns = []
    lists = []
    for prop, column in zip(element.properties, values, strict=True):
        if prop.length_kind:
            lists.append(prop.name)
        else:
            names.append(prop.name)
            columns.append(column)
    if lists:
        notice(f"{path}: left out {listing(lists)}: not one value a point")
    return rescale_colours(Table.of(names, columns))


def _place_of_points(elements: Sequence[Element]) -> int:
    """Return the place of the element called vertex, or else of the one with coordinates."""
    found = [i for i, element in enumerate(elements) if element.name == "vertex"]
    if not found:
        found = [i for i, element in enumerate(elements) if _has_coordinates(element)]
    if not found:
        raise ValueError("holds no points: no element is called 'vertex' or has x and y")
    if len(found) > 1:
        raise ValueError(f"holds points in several elements: {listing(elements[i].name for i in found)}")
    return found[0]


def _has_coordinates(element: Element) -> bool:
    return {"x", "y"}.issubset(canonical([prop.name for prop in element.properties]))


def _polygons(element: Element, values: Values) -> Any:
    """Return the corners of each face, from the list with a usual name, or else from the first list of integers."""
    properties = zip(element.properties, values, strict=True)
    lists = {prop.name: column for prop, column in properties if prop.length_kind and prop.is_whole}
    if not lists:
        raise ValueError("its faces have no list of vertex indices")
    preferred_first = ("vertex_indices", "vertex_index", *lists)
    corners = next(lists[name] for name in preferred_first if name in lists)
    if element.name == "face":
        return corners
    return _strip_triangles(corners)


def _strip_triangles(strips: Sequence[Sequence[int]]) -> list[list[int]]:
    """Make a triangle of every three corners in a row. Every second one is reversed, so that all face one way."""
    triangles = []
    for strip in strips:
        corners_so_far = 0
        for i, corner in enumerate(strip):
            if corner == STRIP_END:
                corners_so_far = 0
                continue
            corners_so_far += 1
            if corners_so_far >= 3:
                triangle = [strip[i - 2], strip[i - 1], corner]
                if corners_so_far % 2 == 0:
                    triangle.reverse()
                triangles.append(triangle)
    return triangles


def _read_elements(content: bytes) -> tuple[list[Element], list[Values]]:
    lines, start = split_header(content, HEADER_END)
    byte_order, elements, header_line_count = _parse_header(lines)
    if byte_order:  # Text has none.
        return elements, _read_binary(memoryview(content)[start:], elements, byte_order)
    rows = non_empty(lines[header_line_count:] + split_lines(content[start:]))
    return elements, _read_text(rows, elements)


def _parse_header(lines: Sequence[str]) -> tuple[str, list[Element], int]:
    """Return the byte order, the elements that are not empty, and the header's number of lines."""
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
            case ["property", "list", size, kind, name] if elements and size in INTEGER_CODES and kind in TYPE_CODES:
                elements[-1].properties.append(Property(name, TYPE_CODES[kind], TYPE_CODES[size]))
            case ["property", kind, name] if elements and kind in TYPE_CODES:
                elements[-1].properties.append(Property(name, TYPE_CODES[kind]))
            case ["end_header"]:
                if order is None:
                    raise ValueError("the PLY header has no 'format' line")
                elements = [element for element in elements if element.count and element.properties]
                if not elements:
                    raise ValueError("holds no points")
                for element in elements:
                    check_shape(element.count, len(element.properties))
                return order, elements, number
            case _ if number < len(lines):  # A last line that makes no sense was cut short.
                raise ValueError(f"line {number} is not part of a PLY header: {line[:40]!r}")
    raise ValueError("truncated: the PLY header has no end")


def _read_binary(body: memoryview, elements: Sequence[Element], order: str) -> list[Values]:
    values = []
    for element in elements:
        own, size = _unpack_alike(body, element, order) or _unpack_each(body, element, order, element.count)
        values.append(own)
        body = body[size:]
    if len(body) > LINE_END_BYTES and bytes(body).strip():
        refuse_more_than(_declared(elements))
    return values


def _unpack_alike(body: memoryview, element: Element, order: str) -> tuple[Values, int] | None:
    """Unpack all records at once, if each has lists as long as the first one's. Also return their size in bytes."""
    first_record, _ = _unpack_each(body, element, order, 1)
    fields: list[tuple[Any, ...]] = []
    lengths = {}
    for i, prop in enumerate(element.properties):
        if prop.length_kind:
            length = len(first_record[i][0])
            length_field = f"length{i}"
            lengths[length_field] = length
            fields.append((length_field, order + prop.length_kind))
            fields.append((f"value{i}", order + prop.kind, (length,)))
        else:
            fields.append((f"value{i}", order + prop.kind))
    record = np.dtype(fields)
    held = len(body) // record.itemsize
    if lengths and held < element.count:
        return None
    check_count(element.count, held, element.plural)
    rows = np.frombuffer(body, record, element.count)
    if any((rows[name] != length).any() for name, length in lengths.items()):
        return None
    return [rows[f"value{i}"] for i, _ in enumerate(element.properties)], rows.nbytes


def _unpack_each(body: memoryview, element: Element, order: str, count: int) -> tuple[Values, int]:
    """Unpack the first `count` records one by one. Also return their size in bytes."""
    values: Values = [[] for _ in element.properties]
    at = 0

    def take(kind: str, length: int = 1) -> tuple[Any, ...]:
        nonlocal at
        if length < 0:
            raise ValueError(f"damaged: a list among its {element.plural} has a negative length")
        start = at
        at += length * struct.calcsize(order + kind)
        if at > len(body):
            whole_records = len(values[-1])
            check_count(element.count, whole_records, element.plural)  # They are too few, so this raises.
        return struct.unpack_from(f"{order}{length}{kind}", body, start)

    for _ in range(count):
        for prop, column in zip(element.properties, values, strict=True):
            if prop.length_kind:
                (length,) = take(prop.length_kind)
                column.append(take(prop.kind, length))
            else:
                column.extend(take(prop.kind))
    columns = zip(element.properties, values, strict=True)
    return [column if prop.length_kind else np.array(column, prop.kind) for prop, column in columns], at


def _read_text(rows: list[str], elements: Sequence[Element]) -> list[Values]:
    blocks = []
    for element in elements:
        check_count(element.count, len(rows), element.plural)
        blocks.append(rows[: element.count])
        rows = rows[element.count :]
    if rows:
        raise ValueError(f"holds more rows than the {_declared(elements)} that its header declares")
    return [_parse_records(block, element) for block, element in zip(blocks, elements, strict=True)]


def _parse_records(rows: Sequence[str], element: Element) -> Values:
    """Parse an element's rows of text. Any lists are taken out first, which leaves a table of numbers."""
    lists: Values = [[] for prop in element.properties if prop.length_kind]
    if lists:  # `_take_lists` fills them, row by row.
        rows = [_take_lists(row, number, element, lists) for number, row in enumerate(rows, 1)]
    width = len(element.properties) - len(lists)
    columns = list(parse_rows(rows, width, element.name).T) if width else []
    values: Values = []
    for prop in element.properties:
        if prop.length_kind:
            values.append(lists.pop(0))
        elif prop.is_whole:
            values.append(whole_numbers(columns.pop(0), prop.name))
        else:
            values.append(columns.pop(0))
    return values


def _take_lists(row: str, number: int, element: Element, lists: Values) -> str:
    """Add a row's lists to `lists`, and return the rest of it."""
    cells = row.split()
    columns = iter(lists)
    rest = []
    at = 0
    try:
        for prop in element.properties:
            cell = cells[at]
            at += 1
            if prop.length_kind:
                end = at + max(0, int(cell))
                parse = int if prop.is_whole else float
                next(columns).append(list(map(parse, cells[at:end])))
                at = end
            else:
                rest.append(cell)
        if at == len(cells):
            return " ".join(rest)
    except (ValueError, IndexError):
        pass
    raise ValueError(f"{element.name} {number:,} does not have the numbers that the header declares: {row[:60]!r}")


def _declared(elements: Sequence[Element]) -> str:
    """Describe the first three elements for a message, as in "8 points and 6 faces"."""
    return " and ".join(f"{element.count:,} {element.plural}" for element in elements[:3])
