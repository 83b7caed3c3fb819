"""PCD, the Point Cloud Library's format, through pypcd4."""

import struct
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from minstats.data.channels import COLOURS, XYZ
from minstats.data.formats.decode import decode
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import import_extra, notice
from minstats.data.table import Table

PADDING = "#$%&~~"  # How pypcd4 starts the name of a field that only aligns the others.


def read(path: Path) -> Table:
    pypcd4 = import_extra("pypcd4", "pcd", path)
    with path.open("rb") as file:
        header = pypcd4.MetaData.parse_header(_header_lines(file))
        check_shape(header.points, sum(header.count))
        start = file.tell()
        _check_length(file, header, path.stat().st_size - start)
        if header.data.value == "ascii":  # pypcd4 fails on a space at the end of a row.
            file.seek(start)
            rows = np.loadtxt(file, header.build_dtype(), comments=None, ndmin=1)
        else:
            file.seek(0)
            rows = pypcd4.PointCloud.from_fileobj(file).pc_data
    columns = {name: rows[name] for name in rows.dtype.names or () if not name.startswith(PADDING)}
    for name in ("rgb", "rgba"):
        if name in columns:  # Three bytes packed in one field, whatever its declared type.
            packed = np.ascontiguousarray(columns.pop(name)).view(np.uint32)
            columns |= {colour: packed >> shift & 255 for colour, shift in zip(COLOURS, (16, 8, 0), strict=True)}
    missing = np.zeros(len(rows), dtype=bool)
    for name in set(XYZ) & set(columns):
        missing |= np.isnan(columns[name])
    if missing.any():
        notice(f"{path}: dropped {missing.sum():,} of {len(rows):,} points that are NaN (missing returns)")
    return Table.of(list(columns), [values[~missing] for values in columns.values()])


def _header_lines(file: BinaryIO) -> list[str]:
    lines = []
    for line in islice(file, 1000):
        lines.append(decode(line).strip())
        if lines[-1].startswith("DATA"):
            return lines
    raise ValueError("truncated, or not a PCD file: its header has no DATA line")


def _check_length(file: BinaryIO, header: Any, left: int) -> None:
    """pypcd4 trusts the header, and returns as many points as happen to be there."""
    record = header.build_dtype().itemsize
    if not header.points:
        raise ValueError("holds no points")
    if header.data.value == "ascii":
        rows = sum(1 for line in file if line.strip())
        check_count(header.points, rows)
        if rows > header.points:
            raise ValueError(f"holds {rows:,} rows, but its header declares {header.points:,} points")
    elif header.data.value == "binary":
        check_count(header.points, left // record)
    else:
        check_count(8, left, "bytes")
        packed, unpacked = struct.unpack("<II", file.read(8))
        check_count(packed, left - 8, "compressed bytes")
        check_count(header.points, unpacked // record)
        if unpacked != header.points * record:
            raise ValueError(f"holds more data than the {header.points:,} points that its header declares")
        if max(header.count) > 1:  # pypcd4 would scramble such a field's values.
            raise ValueError("a compressed field with COUNT above 1 cannot be read; save it as binary")
