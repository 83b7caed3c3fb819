"""LAS and LAZ, through laspy."""

import shutil
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import XYZ
from minstats.data.formats import laz
from minstats.data.formats.colours import rescale_colours
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import failing_as, import_extra, notice
from minstats.data.table import Table

SUFFIXES = (".las", ".laz")
DAMAGED = "its LAS header is damaged"


def read(path: Path) -> Table:
    """Read every point, withheld or not, with a column for each field. A declared no-data value becomes NaN."""
    with path.open("rb") as file:
        reader = _open(path, file)
        header = reader.header
        # X, Y and Z are the stored integers; x, y and z have the header's scale and offset applied.
        names = [*XYZ, *(name for name in header.point_format.dimension_names if name not in ("X", "Y", "Z"))]
        check_shape(header.point_count, len(names))
        if not header.are_points_compressed:
            _check_length(path, header)
        if not header.point_count:
            raise ValueError("holds no points")
        with laz.decompressing(path, header) if header.are_points_compressed else failing_as(DAMAGED):
            points = reader.read_points(header.point_count)
    check_count(header.point_count, len(points))
    columns, no_data = dict[str, Array](), _no_data_values(header)
    for name in names:
        with failing_as(DAMAGED), np.errstate(all="ignore"):
            values = np.asarray(points[name])
            if name in no_data:
                values = np.where(points.array[name] == no_data[name], np.nan, values)
        columns |= {name: values} if values.ndim == 1 else {f"{name}{i}": v for i, v in enumerate(values.T, 1)}
    # A user's extra field may share a standard field's name but for its letter case.
    standard = {*header.point_format.standard_dimension_names, *XYZ} - {"X", "Y", "Z"}
    titles = [f"extra_{n}" if n not in standard and n.lower() in standard else n for n in columns]
    return rescale_colours(Table.of(titles, list(columns.values())))


def can_hold(path: Path, classes: Array) -> bool:
    """Whether these are numbers that fit the file's classification, which has five bits in the older formats."""
    with path.open("rb") as file:
        most = 255 if file.read(105)[104] & 63 > 5 else 31
    return classes.dtype.kind in "iuf" and bool(np.isin(classes, range(most + 1)).all())


def copy_with_classes(source: Path, target: Path, labels: Array) -> None:
    """Copy a file, with these classes for the points that `read_table` keeps.

    Everything but the points is copied as bytes, since laspy's writer rebuilds the header and leaves out waveforms.
    """
    with source.open("rb") as file:
        reader = _open(source, file)
        if reader.header.are_points_compressed:
            laz.copy_with_points(source, target, reader.header, _relabelled(source, reader, labels))
        else:
            with shutil.copyfile(source, target).open("r+b") as copy:
                copy.seek(reader.header.offset_to_point_data)
                copy.writelines(_relabelled(source, reader, labels))


def _relabelled(path: Path, reader: Any, labels: Array) -> Iterator[bytes]:
    """The records of the points, a piece at a time. A withheld point has no label, and keeps its class."""
    with laz.decompressing(path, reader.header) if reader.header.are_points_compressed else failing_as(DAMAGED):
        for points in reader.chunk_iterator(1 << 19):
            classes, kept = np.array(points.classification), np.flatnonzero(~np.asarray(points.withheld, bool))
            classes[kept], labels = labels[: len(kept)], labels[len(kept) :]
            points.classification = classes
            yield points.array.tobytes()


def _open(path: Path, file: BinaryIO) -> Any:
    laspy = import_extra("laspy", "las", path)
    _check_start(path)
    with failing_as(f"{DAMAGED}, or describes a field or a record in text that is neither ASCII nor UTF-8"):
        # The parallel decompressor allocates whatever chunk size the file states, and aborts if it cannot.
        return laspy.open(file, closefd=False, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs)


def _no_data_values(header: Any) -> dict[str, Array]:
    """For each extra field that declares one, the stored value that stands for no measurement."""
    fields = [field for record in header.vlrs.get("ExtraBytesVlr") for field in record.extra_bytes_structs]
    # In a field of type 0, which is raw bytes, the bit that declares such a value is part of the length.
    return {field.format_name(): field.no_data for field in fields if field.data_type and field.no_data is not None}


def _check_start(path: Path) -> None:
    """laspy builds as many records of metadata as the header promises, even billions that are not there."""
    with path.open("rb") as file:
        start = file.read(105)
    if not b"LASF".startswith(start[:4]):
        raise ValueError("not a LAS file: it does not start with 'LASF'")
    check_count(105, len(start), "bytes")
    points_at, records, point_format = struct.unpack_from("<IIB", start, 96)
    check_count(points_at, path.stat().st_size, "bytes before the points")
    check_count(records, points_at // 54, "records of metadata")  # Each takes 54 bytes or more.
    if point_format & 63 > 10:  # The upper bits mark compression.
        raise ValueError(f"has point format {point_format & 63}; the formats 0 to 10 are read")


def _check_length(path: Path, header: Any) -> None:
    held = max(0, path.stat().st_size - header.offset_to_point_data) // header.point_format.size
    check_count(header.point_count, held)
    if held > header.point_count and not (header.number_of_evlrs or header.start_of_waveform_data_packet_record):
        notice(f"{path}: read the {header.point_count:,} points that its header declares, but it has room for {held:,}")
