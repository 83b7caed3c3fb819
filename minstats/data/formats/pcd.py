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
from minstats.data.columns.channels import COLOURS
from minstats.data.formats.decode import split_header, split_lines
from minstats.data.formats.rows import filled, parse_rows, whole_numbers
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import failing_as, import_extra
from minstats.data.table import Table

PADDING = "_"  # The name of a field that only aligns the others.
TYPES = {
    (kind, str(size)): f"<{kind.lower()}{size}" for kind in "IUF" for size in (1, 2, 4, 8) if (kind, size) != ("F", 1)
}
HEADER_END = re.compile(rb"[\r\n][ \t]*DATA[ \t]+\w+[ \t]*(\r\n|\n|\r)")
PAGE = 4096


@dataclass(frozen=True)
class Field:
    name: str
    kind: np.dtype[np.generic]
    count: int

    @property
    def size(self) -> int:
        return self.kind.itemsize * self.count


def read(path: Path) -> Table:
    content = path.read_bytes()
    lines, start = split_header(content, HEADER_END)
    lines = filled(lines)
    header, length = _parse_header(lines)
    fields, points = _fields(header), _count_points(header)
    check_shape(points, sum(field.count for field in fields))
    match header["DATA"]:
        case ["ascii"]:
            blocks = _read_text([*lines[length:], *filled(split_lines(content[start:]))], fields, points)
        case ["binary"]:
            blocks = _read_binary(content, start, fields, points)
        case ["binary_compressed" | "binaryscompressed"]:
            blocks = _read_compressed(path, content[start:], fields, points)
        case other:
            raise ValueError(f"its DATA is {' '.join(other)[:40]!r}, not ascii, binary or binary_compressed")
    columns = [column for field, block in blocks if field.name != PADDING for column in _columns(field, block)]
    return Table.of([name for name, _ in columns], [values for _, values in columns])


def _columns(field: Field, block: Array) -> list[tuple[str, Array]]:
    if field.name in ("rgb", "rgba") and field.count == 1 and field.size == 4:
        # Three bytes packed in one field, whatever its declared type.
        with np.errstate(all="ignore"):
            packed = block[:, 0].astype(field.kind).view("<u4")
        return [(colour, packed >> shift & 255) for colour, shift in zip(COLOURS, (16, 8, 0), strict=True)]
    return [(field.name if field.count == 1 else f"{field.name}__{i:04d}", v) for i, v in enumerate(block.T)]


def _parse_header(lines: Sequence[str]) -> tuple[dict[str, list[str]], int]:
    """Each keyword's values, and the header's number of lines."""
    header = {}
    for number, line in enumerate(lines, 1):
        keyword, *values = line.split()
        header[keyword] = values
        if keyword == "DATA":
            return header, number
    raise ValueError("truncated, or not a PCD file: its header has no DATA line")


def _fields(header: dict[str, list[str]]) -> list[Field]:
    """The early versions say COLUMNS, and leave out the types: all are float32."""
    names = header.get("FIELDS") or header.get("COLUMNS")
    if not names:
        raise ValueError("its header has no FIELDS line")
    defaults = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}
    lines = {keyword: header.get(keyword, [default] * len(names)) for keyword, default in defaults.items()}
    for keyword, values in lines.items():
        if len(values) != len(names):
            raise ValueError(f"its header has {len(names)} FIELDS, but {len(values)} values of {keyword}")
    fields = []
    for name, kind, size, count in zip(names, *lines.values(), strict=True):
        if (kind, size) not in TYPES or not count.isdecimal():
            raise ValueError(f"field {name!r} has TYPE {kind!r}, SIZE {size!r} and COUNT {count!r}, which PCD lacks")
        fields.append(Field(name, np.dtype(TYPES[kind, size]), int(count)))
    if not any(field.count and field.name != PADDING for field in fields):
        raise ValueError("holds no points: its fields are all padding")
    return [field for field in fields if field.count]


def _count_points(header: dict[str, list[str]]) -> int:
    def number(keyword: str) -> int:
        match header.get(keyword):
            case [value] if value.isdecimal():
                return int(value)
        raise ValueError(f"its header has no whole number for {keyword}")

    if "POINTS" in header or "WIDTH" not in header:
        points = number("POINTS")
    else:
        points = number("WIDTH") * (number("HEIGHT") if "HEIGHT" in header else 1)
    if not points:
        raise ValueError("holds no points")
    return points


def _read_text(rows: Sequence[str], fields: list[Field], points: int) -> list[tuple[Field, Array]]:
    check_count(points, len(rows))
    if len(rows) > points:
        raise ValueError(f"holds {len(rows):,} rows, but its header declares {points:,} points")
    named = [field for field in fields if field.name != PADDING]
    if len(rows[0].split()) == sum(field.count for field in named):  # Writers differ on padding in text.
        fields = named
    ends = np.cumsum([field.count for field in fields])
    blocks = np.split(parse_rows(rows, int(ends[-1])), ends[:-1], axis=1)
    return [
        (field, block if field.kind.kind == "f" else whole_numbers(block, field.name))
        for field, block in zip(fields, blocks, strict=True)
    ]


def _read_binary(content: bytes, start: int, fields: list[Field], points: int) -> list[tuple[Field, Array]]:
    record = np.dtype([(f"f{i}", field.kind, (field.count,)) for i, field in enumerate(fields)])
    size = points * record.itemsize
    check_count(points, (len(content) - start) // record.itemsize)
    # PCL fills a page with zeros: after the points, or in its early versions between the header and the points.
    if len(content) == PAGE + size and start < PAGE and not any(content[start:PAGE]) and any(content[start + size :]):
        start = PAGE
    if len(content[start + size :].rstrip(b"\0\r\n")) >= record.itemsize:
        raise ValueError(f"holds more data than the {points:,} points that its header declares")
    rows = np.frombuffer(content, record, points, start)
    return [(field, rows[f"f{i}"]) for i, field in enumerate(fields)]


def _read_compressed(path: Path, body: bytes, fields: list[Field], points: int) -> list[tuple[Field, Array]]:
    """The data lies field by field, not point by point."""
    lzf = import_extra("lzf", "pcd", path)
    check_count(8, len(body), "bytes")
    packed, size = struct.unpack_from("<II", body)
    check_count(packed, len(body) - 8, "compressed bytes")
    if size != points * sum(field.size for field in fields):  # PCL leaves the padding out.
        fields = [field for field in fields if field.name != PADDING]
    record = sum(field.size for field in fields)
    check_count(points, size // record)
    if size != points * record:
        raise ValueError(f"holds more data than the {points:,} points that its header declares")
    with failing_as("its compressed points are damaged"):
        data = np.frombuffer(lzf.decompress(body[8 : 8 + packed], size), np.uint8, size)
    blocks = np.split(data, np.cumsum([points * field.size for field in fields])[:-1])
    return [(f, block.view(f.kind).reshape(points, f.count)) for f, block in zip(fields, blocks, strict=True)]
