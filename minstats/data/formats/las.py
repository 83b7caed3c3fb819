"""LAS and LAZ, through laspy."""

import struct
from pathlib import Path

import numpy as np

from minstats.data.channels import XYZ
from minstats.data.formats.colours import rescale_colours
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import import_extra
from minstats.data.table import Table


def read(path: Path) -> Table:
    laspy = import_extra("laspy", "las", path)
    _check_records(path)
    # The parallel decompressor allocates whatever chunk size the file states, and aborts if it cannot.
    with laspy.open(path, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs) as file:
        header = file.header
        # X, Y and Z are the stored integers; x, y and z have the header's scale and offset applied.
        names = [*XYZ, *(name for name in header.point_format.dimension_names if name not in ("X", "Y", "Z"))]
        check_shape(header.point_count, len(names))
        if not header.are_points_compressed:
            left = max(0, path.stat().st_size - header.offset_to_point_data)
            check_count(header.point_count, left // header.point_format.size)
        points = file.read_points(header.point_count)
    check_count(header.point_count, len(points))
    columns = {}
    for name in names:
        values = np.asarray(points[name])
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}{i + 1}": column for i, column in enumerate(values.T)}
    # A user's extra field may share a standard field's name but for its letter case.
    standard = {*header.point_format.standard_dimension_names, *XYZ} - {"X", "Y", "Z"}
    titles = [f"extra_{n}" if n not in standard and n.lower() in standard else n for n in columns]
    return rescale_colours(Table.of(titles, list(columns.values())))


def _check_records(path: Path) -> None:
    """laspy builds as many records of metadata as the header promises, even billions that are not there."""
    with path.open("rb") as file:
        start = file.read(104)
    check_count(104, len(start), "bytes")
    if start[:4] != b"LASF":
        raise ValueError("not a LAS file: it does not start with 'LASF'")
    points_at, records = struct.unpack_from("<II", start, 96)
    check_count(points_at, path.stat().st_size, "bytes before the points")
    check_count(records, points_at // 54, "records of metadata")  # Each takes 54 bytes or more.
