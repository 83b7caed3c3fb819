"""LAS and LAZ, through laspy."""

import shutil
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import XYZ
from minstats.data.formats import laz
from minstats.data.formats.colours import rescale_colours
from minstats.data.formats.vectors import as_columns
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import failing_as, import_extra, notice
from minstats.data.table import Table

SUFFIXES = (".las", ".laz")
DAMAGED = "its LAS header is damaged"

# The start of the public header block, which is the same in every version.
SIGNATURE = b"LASF"
LAYOUT_AT = 96
LAYOUT = struct.Struct("<IIB")  # The offset to the points, the number of variable length records, the point format.
POINT_FORMAT_AT = 104
START_BYTES = 105
POINT_FORMAT_MASK = 0b0011_1111  # The upper two bits mark compression.

LAST_POINT_FORMAT = 10
LAST_LEGACY_FORMAT = 5  # Up to this format a class has five bits, and after it eight.
RECORD_HEADER_BYTES = 54  # No variable length record is shorter.
STORED_COORDINATES = {"X", "Y", "Z"}  # Integers. In x, y and z the header's scale and offset are applied.
RELABELLED_AT_ONCE = 2**19  # So that a survey's points are never all in memory.


def read(path: Path) -> Table:
    """Read every point, withheld or not, with a column for each field. A declared no-data value becomes NaN."""
    with path.open("rb") as file:
        reader = _open(path, file)
        header = reader.header
        names = [*XYZ, *(name for name in header.point_format.dimension_names if name not in STORED_COORDINATES)]
        check_shape(header.point_count, len(names))
        if not header.are_points_compressed:
            _check_length(path, header)
        if not header.point_count:
            raise ValueError("holds no points")
        with _reading_points(path, header):
            points = reader.read_points(header.point_count)
    check_count(header.point_count, len(points))

    no_data = _no_data_values(header)
    columns: dict[str, Array] = {}
    for name in names:
        with failing_as(DAMAGED), np.errstate(all="ignore"):
            values = np.asarray(points[name])
            if name in no_data:
                values = np.where(points.array[name] == no_data[name], np.nan, values)
        columns |= as_columns(name, values)
    # A user's extra field may share a standard field's name but for its letter case.
    standard = {*header.point_format.standard_dimension_names, *XYZ} - STORED_COORDINATES
    clashing = {name for name in columns.keys() - standard if name.lower() in standard}
    titles = [f"extra_{name}" if name in clashing else name for name in columns]
    return rescale_colours(Table.of(titles, list(columns.values())))


def can_hold(path: Path, classes: Array) -> bool:
    """Tell whether these are numbers that fit the file's field of classification."""
    point_format = _read_start(path)[POINT_FORMAT_AT] & POINT_FORMAT_MASK
    class_count = 2**5 if point_format <= LAST_LEGACY_FORMAT else 2**8
    return classes.dtype.kind in "iuf" and bool(np.isin(classes, range(class_count)).all())


def copy_with_classes(source: Path, target: Path, labels: Array) -> None:
    """Copy a file, with these classes for the points that `read_table` keeps.

    Everything but the points is copied as bytes, since laspy's writer rebuilds the header and leaves out waveforms.
    """
    with source.open("rb") as file:
        reader = _open(source, file)
        records = _relabelled(source, reader, labels)
        if reader.header.are_points_compressed:
            laz.copy_with_points(source, target, reader.header, records)
        else:
            with shutil.copyfile(source, target).open("r+b") as copy:
                copy.seek(reader.header.offset_to_point_data)
                copy.writelines(records)


def _relabelled(path: Path, reader: Any, labels: Array) -> Iterator[bytes]:
    """Yield the records of the points, a piece at a time. A withheld point has no label, and keeps its class."""
    with _reading_points(path, reader.header):
        for points in reader.chunk_iterator(RELABELLED_AT_ONCE):
            kept = np.flatnonzero(np.logical_not(points.withheld))
            own_labels, labels = np.split(labels, [len(kept)])  # The rest are left for the pieces that follow.
            classes = np.array(points.classification)
            classes[kept] = own_labels
            points.classification = classes
            yield points.array.tobytes()


def _reading_points(path: Path, header: Any) -> AbstractContextManager[None]:
    """Return the context in which a failure to read the points gets a plain message."""
    if header.are_points_compressed:
        return laz.decompressing(path, header)
    return failing_as(DAMAGED)


def _open(path: Path, file: BinaryIO) -> Any:
    laspy = import_extra("laspy", "las", path)
    _check_start(path)
    with failing_as(f"{DAMAGED}, or describes a field or a record in text that is neither ASCII nor UTF-8"):
        # The parallel decompressor allocates whatever chunk size the file states, and aborts if it cannot.
        return laspy.open(file, closefd=False, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs)


def _no_data_values(header: Any) -> dict[str, Array]:
    """Find the stored value that stands for no measurement, for each extra field that declares one."""
    fields = [field for record in header.vlrs.get("ExtraBytesVlr") for field in record.extra_bytes_structs]
    # In a field of type 0, which is raw bytes, the bit that declares such a value is part of the length.
    return {field.format_name(): field.no_data for field in fields if field.data_type and field.no_data is not None}


def _read_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(START_BYTES)


def _check_start(path: Path) -> None:
    """Check the header before laspy does, which builds as many records as it promises, even billions."""
    start = _read_start(path)
    if not SIGNATURE.startswith(start[:4]):
        raise ValueError("not a LAS file: it does not start with 'LASF'")
    check_count(START_BYTES, len(start), "bytes")
    points_at, records, format_byte = LAYOUT.unpack_from(start, LAYOUT_AT)
    check_count(points_at, path.stat().st_size, "bytes before the points")
    check_count(records, points_at // RECORD_HEADER_BYTES, "records of metadata")
    point_format = format_byte & POINT_FORMAT_MASK
    if point_format > LAST_POINT_FORMAT:
        raise ValueError(f"has point format {point_format}; the formats 0 to {LAST_POINT_FORMAT} are read")


def _check_length(path: Path, header: Any) -> None:
    held = max(0, path.stat().st_size - header.offset_to_point_data) // header.point_format.size
    check_count(header.point_count, held)
    has_records_after_points = header.number_of_evlrs or header.start_of_waveform_data_packet_record
    if held > header.point_count and not has_records_after_points:
        notice(f"{path}: read the {header.point_count:,} points that its header declares, but it has room for {held:,}")
