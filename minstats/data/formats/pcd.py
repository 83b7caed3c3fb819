"""PCD, the Point Cloud Library's format, in every version.

pypcd4 takes only version 0.7 and no COUNT of 0, rounds text to float32, and scrambles compressed fields of several
values. What is left for a library is LZF.
"""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array
from minstats.data.formats.decode import split_header, split_lines
from minstats.data.formats.rows import non_empty, parse_rows, whole_numbers
from minstats.data.limits import check_count, check_shape, refuse_more_than
from minstats.data.messages import failing_as, import_extra
from minstats.data.table import Table

PADDING = "_"  # The name of a field that only aligns the others.
SIZES_BY_TYPE = {"I": ("1", "2", "4", "8"), "U": ("1", "2", "4", "8"), "F": ("2", "4", "8")}
FIELD_DEFAULTS = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}  # The early versions leave these lines out.
COLOUR_SHIFTS = {"red": 16, "green": 8, "blue": 0}  # Where each byte lies in a packed colour.
COMPRESSED_SIZES = struct.Struct("<II")  # Compressed data starts with its size, packed and unpacked.
HEADER_END = re.compile(rb"[\r\n][ \t]*DATA[ \t]+\w+[ \t]*(\r\n|\n|\r)")
PAGE = 4096  # PCL maps a file into memory, in pages of this many bytes.


@dataclass(frozen=True)
class Field:
    name: str
    dtype: np.dtype[np.generic]
    count: int

    @property
    def is_padding(self) -> bool:
        return self.name == PADDING

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.count


Blocks = list[tuple[Field, Array]]  # Each field with its values, shaped (points, count).


def read(path: Path) -> Table:
    """Read a PCD file: a header of keywords that ends with DATA, and then the points."""
    content = path.read_bytes()
    lines, body_start = split_header(content, HEADER_END)
    lines = non_empty(lines)
    header, header_line_count = _parse_header(lines)
    fields = _fields(header)
    points = _count_points(header)
    check_shape(points, _values_a_point(fields))
    match header["DATA"]:
        case ["ascii"]:
            rows = lines[header_line_count:] + non_empty(split_lines(content[body_start:]))
            blocks = _read_text(rows, fields, points)
        case ["binary"]:
            blocks = _read_binary(content, body_start, fields, points)
        case ["binary_compressed" | "binaryscompressed"]:
            blocks = _read_compressed(path, content[body_start:], fields, points)
        case other:
            raise ValueError(f"its DATA is {' '.join(other)[:40]!r}, not ascii, binary or binary_compressed")
    columns = []
    for field, block in blocks:
        if not field.is_padding:
            columns += _columns(field, block)
    names, values = zip(*columns, strict=True)
    return Table.of(names, values)


def _without_padding(fields: list[Field]) -> list[Field]:
    return [field for field in fields if not field.is_padding]


def _values_a_point(fields: list[Field]) -> int:
    return sum(field.count for field in fields)


def _bytes_a_point(fields: list[Field]) -> int:
    return sum(field.size for field in fields)


def _columns(field: Field, block: Array) -> list[tuple[str, Array]]:
    """Return a field's columns with their names. One with several values gives fpfh__0000, fpfh__0001 and so on."""
    if field.name in ("rgb", "rgba") and field.count == 1 and field.size == 4:
        # Three bytes packed in one field, whatever its declared type.
        with np.errstate(all="ignore"):
            packed = block[:, 0].astype(field.dtype).view("<u4")
        return [(colour, (packed >> shift) & 0xFF) for colour, shift in COLOUR_SHIFTS.items()]
    if field.count == 1:
        return [(field.name, block[:, 0])]
    return [(f"{field.name}__{i:04d}", values) for i, values in enumerate(block.T)]


def _parse_header(lines: Sequence[str]) -> tuple[dict[str, list[str]], int]:
    """Return each keyword's values, and the header's number of lines."""
    header = {}
    for number, line in enumerate(lines, 1):
        keyword, *values = line.split()
        header[keyword] = values
        if keyword == "DATA":
            return header, number
    raise ValueError("truncated, or not a PCD file: its header has no DATA line")


def _fields(header: dict[str, list[str]]) -> list[Field]:
    """Return the fields that hold any value. The early versions call them COLUMNS."""
    names = header.get("FIELDS") or header.get("COLUMNS")
    if not names:
        raise ValueError("its header has no FIELDS line")
    lines = {keyword: header.get(keyword, [default] * len(names)) for keyword, default in FIELD_DEFAULTS.items()}
    for keyword, values in lines.items():
        if len(values) != len(names):
            raise ValueError(f"its header has {len(names)} FIELDS, but {len(values)} values of {keyword}")
    fields = []
    for name, kind, size, count in zip(names, *lines.values(), strict=True):
        if size not in SIZES_BY_TYPE.get(kind, ()) or not count.isdecimal():
            raise ValueError(f"field {name!r} has TYPE {kind!r}, SIZE {size!r} and COUNT {count!r}, which PCD lacks")
        fields.append(Field(name, np.dtype(f"<{kind.lower()}{size}"), int(count)))
    fields = [field for field in fields if field.count]
    if not _without_padding(fields):
        raise ValueError("holds no points: its fields are all padding")
    return fields


def _count_points(header: dict[str, list[str]]) -> int:
    def number(keyword: str) -> int:
        match header.get(keyword):
            case [value] if value.isdecimal():
                return int(value)
        raise ValueError(f"its header has no whole number for {keyword}")

    if "POINTS" in header or "WIDTH" not in header:
        points = number("POINTS")
    elif "HEIGHT" in header:
        points = number("WIDTH") * number("HEIGHT")
    else:
        points = number("WIDTH")
    if not points:
        raise ValueError("holds no points")
    return points


def _read_text(rows: Sequence[str], fields: list[Field], points: int) -> Blocks:
    check_count(points, len(rows))
    if len(rows) > points:
        raise ValueError(f"holds {len(rows):,} rows, but its header declares {points:,} points")
    named = _without_padding(fields)
    if len(rows[0].split()) == _values_a_point(named):  # Writers differ on padding in text.
        fields = named
    rest = parse_rows(rows, _values_a_point(fields))
    blocks = []
    for field in fields:
        own, rest = np.hsplit(rest, [field.count])
        if field.dtype.kind != "f":
            own = whole_numbers(own, field.name)
        blocks.append((field, own))
    return blocks


def _read_binary(content: bytes, start: int, fields: list[Field], points: int) -> Blocks:
    record = np.dtype([(f"f{i}", field.dtype, (field.count,)) for i, field in enumerate(fields)])
    size = points * record.itemsize
    check_count(points, (len(content) - start) // record.itemsize)
    # PCL fills a page with zeros: after the points, or in its early versions between the header and the points.
    fits_after_a_page = start < PAGE and len(content) == PAGE + size
    header_is_padded = fits_after_a_page and not any(content[start:PAGE])
    if header_is_padded and any(content[start + size :]):  # Were the padding at the end, these would be zeros.
        start = PAGE
    surplus = content[start + size :].rstrip(b"\0\r\n")
    if len(surplus) >= record.itemsize:
        refuse_more_than(f"{points:,} points")
    rows = np.frombuffer(content, record, points, start)
    return [(field, rows[f"f{i}"]) for i, field in enumerate(fields)]


def _read_compressed(path: Path, body: bytes, fields: list[Field], points: int) -> Blocks:
    """Decompress the data, which lies field by field, and not point by point."""
    lzf = import_extra("lzf", "pcd", path)
    check_count(COMPRESSED_SIZES.size, len(body), "bytes")
    packed_size, size = COMPRESSED_SIZES.unpack_from(body)
    packed = body[COMPRESSED_SIZES.size : COMPRESSED_SIZES.size + packed_size]
    check_count(packed_size, len(packed), "compressed bytes")
    if size != points * _bytes_a_point(fields):  # PCL leaves the padding out.
        fields = _without_padding(fields)
    point_bytes = _bytes_a_point(fields)
    check_count(points, size // point_bytes)
    if size != points * point_bytes:
        refuse_more_than(f"{points:,} points")
    with failing_as("its compressed points are damaged"):
        data = np.frombuffer(lzf.decompress(packed, size), np.uint8, size)
    blocks = []
    for field in fields:
        own, data = np.split(data, [points * field.size])
        blocks.append((field, own.view(field.dtype).reshape(points, field.count)))
    return blocks
