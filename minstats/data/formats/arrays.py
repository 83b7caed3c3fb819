"""NPY, NPZ and HDF5: arrays that hold one cloud (n, C), or a stack of clouds (B, n, C)."""

import io
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import COLOURS, NORMALS, XYZ, name_key, positional
from minstats.data.formats.decode import decode
from minstats.data.formats.hdf5 import read_hdf5
from minstats.data.formats.zips import open_member, open_zip
from minstats.data.limits import LINE_END_BYTES, check_bytes, check_count, check_shape, refuse_more_than
from minstats.data.messages import failing_as, listing, notice
from minstats.data.table import Table

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")
POINT_ARRAY_NAMES = ("points", "xyz", "pos", "vertices", "clouds", "data")
# The names of arrays that have three values for each point, and the columns that they give.
TRIPLES = {"normal": NORMALS, "normals": NORMALS, "colors": COLOURS, "colours": COLOURS, "rgb": COLOURS}


def read(path: Path) -> Table:
    """Read a file of arrays that holds one cloud, or a stack of just one."""
    points, others = read_arrays(path)
    if points.ndim == 3:
        if len(points) != 1:
            raise ValueError(f"holds {len(points):,} clouds, not one; read it as a data set")
        points = points[0]
        others = {name: array[0] if array.shape[:1] == (1,) else array for name, array in others.items()}
    table, left_out = as_table(points, others)
    if left_out:
        notice(f"{path}: left out {listing(left_out)}: not one value a point")
    return table


def read_arrays(path: Path) -> tuple[Array, dict[str, Array]]:
    """Return the array of points, and the file's other arrays by name."""
    match path.suffix.lower():
        case ".npy":
            with path.open("rb") as file:
                return _read_npy(file, path.stat().st_size), {}
        case ".npz":
            arrays = _read_npz(path)
        case _:
            arrays = read_hdf5(path)
    if not arrays:
        raise ValueError("holds no arrays")
    arrays = {name: _as_text(array) for name, array in arrays.items()}
    points = _pop_points(arrays)
    return points, arrays


def _pop_points(arrays: dict[str, Array]) -> Array:
    """Take the points out: an array with a usual name, or else the only table, or else an array for each axis."""
    for name in POINT_ARRAY_NAMES:
        if name in arrays:
            return arrays.pop(name)
    tables = [name for name, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    if len(tables) == 1:
        return arrays.pop(tables[0])
    axes = [name for axis in XYZ for name in arrays if name_key(name) == axis]
    if not tables and len(axes) > 1:
        length = arrays[axes[0]].size
        if all(arrays[name].shape == (length,) for name in axes):
            record = [(name, arrays[name].dtype) for name in axes]
            return np.rec.fromarrays([arrays.pop(name) for name in axes], record)
    raise ValueError(f"cannot tell which array holds the points ({listing(arrays)}); name it 'points'")


def as_table(points: Array, others: dict[str, Array]) -> tuple[Table, list[str]]:
    """Return a table of the points and the arrays with a value for each point, and the names of those left out."""
    table = _points_table(points)
    count = len(points)
    columns: dict[str, Array] = {}
    left_out = []
    for name, array in others.items():
        if name in TRIPLES and array.shape == (count, 3):
            columns.update(zip(TRIPLES[name], array.T, strict=True))
        elif array.shape in ((count,), (count, 1)):
            columns[name] = array.ravel()
        else:
            left_out.append(name)
    if columns:
        own_names = table.columns if table.named else positional(len(table.columns))
        table = Table.of([*own_names, *columns], [*table.columns.values(), *columns.values()])
    return table, left_out


def _points_table(points: Array) -> Table:
    """Make a column of each field of a structured array, or of each column of a plain one."""
    if points.dtype.names and points.ndim == 1:
        fields = [_as_text(points[name]) for name in points.dtype.names]
        table = Table.of(points.dtype.names, fields)
        if any(values.ndim != 1 for values in fields):
            raise ValueError("each field of a structured array must be one value a point")
        return table
    if points.ndim != 2 or points.dtype.kind not in "fiub":
        raise ValueError(f"holds {points.dtype} of shape {points.shape}, not numbers as (points, channels)")
    check_shape(*points.shape)
    # Names are guessed from the first six columns, which may be x y z and a normal. Rows with NaN there would spoil
    # the guess, so it is made without them, and they are put back afterwards.
    is_measured = ~np.isnan(points[:, :6]).any(axis=1)
    measured = points
    if is_measured.any() and not is_measured.all():
        measured = points[is_measured]
    named = Table.of(None, list(measured.T))
    return _with_values(named, points.T)


def _with_values(table: Table, columns: Iterable[Array]) -> Table:
    """Return a table that has this one's names, and other columns of values."""
    return replace(table, columns=dict(zip(table.columns, columns, strict=True)))


def stacked_tables(points: Array, others: dict[str, Array]) -> list[Table]:
    """Return each cloud of a stack with its normals and colours. Other arrays, such as faceId, are not features."""
    if points.ndim != 3 or not len(points):
        raise ValueError(f"holds an array of shape {points.shape}, not a stack (sets, points, channels)")
    triple_shape = (*points.shape[:2], 3)
    triples = {name: array for name, array in others.items() if name in TRIPLES and array.shape == triple_shape}
    tables = []
    for i, cloud in enumerate(points):
        table, _ = as_table(cloud, {name: array[i] for name, array in triples.items()})
        tables.append(table)
    # Every cloud gets the first one's names, which for an array without names may have been guessed.
    return [_with_values(tables[0], table.columns.values()) for table in tables]


def _as_text(array: Array) -> Array:
    """Turn bytes, which is how HDF5 and older programs store names, into strings."""
    if array.dtype.kind != "S":
        return array
    distinct, index = np.unique(array, return_inverse=True)
    names = np.array([decode(name) for name in distinct.tolist()], dtype=str)
    return names[index.ravel()].reshape(array.shape)


def _read_npy(file: IO[bytes], size: int) -> Array:
    """Read the array of a file of `size` bytes, once its header is known to fit them."""
    npy = np.lib.format
    with failing_as("not an NPY file: it does not start with NumPy's signature"):
        version = npy.read_magic(file)
    with failing_as("its NPY header is truncated or damaged"):
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("holds pickled Python objects, which are never loaded; save plain arrays of numbers")
    count = math.prod(shape)
    check_shape(count, 1)
    promised = count * dtype.itemsize
    held = size - file.tell()
    check_count(promised, held, "bytes")
    if held > promised + LINE_END_BYTES:  # As when several arrays were saved to one open file.
        refuse_more_than(f"array of shape {shape}")
    with failing_as("its array is damaged"):
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _read_npz(path: Path) -> dict[str, Array]:
    arrays = {}
    with path.open("rb") as file, open_zip(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_bytes(sum(member.file_size for member in members))
        for member in members:
            with open_member(archive, member) as packed, failing_as(f"its entry {member.filename!r} is damaged"):
                content = packed.read()
            arrays[member.filename.removesuffix(".npy")] = _read_npy(io.BytesIO(content), len(content))
    return arrays
