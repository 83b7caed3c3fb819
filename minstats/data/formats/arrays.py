"""NPY, NPZ and HDF5: arrays that hold one cloud (n, C), or a stack of clouds (B, n, C)."""

import io
import math
import os
from pathlib import Path
from typing import IO

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import COLOURS, NORMALS, XYZ, key, positional
from minstats.data.formats.decode import decode
from minstats.data.formats.hdf5 import read_hdf5
from minstats.data.formats.zips import open_member, open_zip
from minstats.data.limits import check_bytes, check_count, check_shape
from minstats.data.messages import failing_as, listing, notice
from minstats.data.table import Table

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")
POINTS = ("points", "xyz", "pos", "vertices", "clouds", "data")
TRIPLES = {"normal": NORMALS, "normals": NORMALS, "colors": COLOURS, "colours": COLOURS, "rgb": COLOURS}


def read(path: Path) -> Table:
    points, others = read_arrays(path)
    if points.ndim == 3 and len(points) != 1:
        raise ValueError(f"holds {len(points):,} clouds, not one; read it as a data set")
    if points.ndim == 3:
        points, others = points[0], {name: a[0] if a.shape[:1] == (1,) else a for name, a in others.items()}
    table, left_out = as_table(points, others)
    if left_out:
        notice(f"{path}: left out {listing(left_out)}: not one value a point")
    return table


def read_arrays(path: Path) -> tuple[Array, dict[str, Array]]:
    """The array of points, and the file's other arrays by name."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return _read_npy(file, os.fstat(file.fileno()).st_size), {}
    arrays = _read_npz(path) if path.suffix.lower() == ".npz" else read_hdf5(path)
    if not arrays:
        raise ValueError("holds no arrays")
    arrays = {name: _as_text(array) for name, array in arrays.items()}
    candidates = [name for name in POINTS if name in arrays][:1]
    candidates = candidates or [name for name, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    axes = [name for axis in XYZ for name in arrays if key(name) == axis]
    if not candidates and len(axes) > 1 and {arrays[name].shape for name in axes} == {(arrays[axes[0]].size,)}:
        record = [(name, arrays[name].dtype) for name in axes]  # An array for each axis.
        return np.rec.fromarrays([arrays.pop(name) for name in axes], record), arrays
    if len(candidates) != 1:
        raise ValueError(f"cannot tell which array holds the points ({listing(arrays)}); name it 'points'")
    return arrays.pop(candidates[0]), arrays


def as_table(points: Array, others: dict[str, Array]) -> tuple[Table, list[str]]:
    """One cloud with the arrays that have a value for each point, and the names of those that do not."""
    if points.dtype.names and points.ndim == 1:
        table = Table.of(points.dtype.names, [_as_text(points[name]) for name in points.dtype.names])
    elif points.ndim == 2 and points.dtype.kind in "fiub":
        check_shape(*points.shape)
        # Names are guessed from the values, among which missing returns must not count.
        measured = ~np.isnan(points[:, :6]).any(axis=1)
        names = Table.of(None, list((points[measured] if 0 < measured.sum() < len(points) else points).T)).columns
        table = Table(dict(zip(names, points.T, strict=True)), named=False)
    else:
        raise ValueError(f"holds {points.dtype} of shape {points.shape}, not numbers as (points, channels)")
    if any(values.ndim != 1 for values in table.columns.values()):
        raise ValueError("each field of a structured array must be one value a point")
    columns: dict[str, Array] = {}
    left_out = []
    for name, array in others.items():
        if name in TRIPLES and array.shape == (len(points), 3):
            columns.update(zip(TRIPLES[name], array.T, strict=True))
        elif array.shape in ((len(points),), (len(points), 1)):
            columns[name] = array.ravel()
        else:
            left_out.append(name)
    if columns:
        header = [*(table.columns if table.named else positional(len(table.columns))), *columns]
        table = Table.of(header, [*table.columns.values(), *columns.values()])
    return table, left_out


def stacked_tables(points: Array, others: dict[str, Array]) -> list[Table]:
    """Each cloud of a stack with its normals and colours. Other arrays, such as faceId, are not features."""
    if points.ndim != 3 or not len(points):
        raise ValueError(f"holds an array of shape {points.shape}, not a stack (sets, points, channels)")
    triples = {n: a for n, a in others.items() if n in TRIPLES and a.shape == (*points.shape[:2], 3)}
    # Every cloud gets the first one's names, which for an array without names may have been guessed.
    tables = [as_table(cloud, {n: a[i] for n, a in triples.items()})[0] for i, cloud in enumerate(points)]
    first = tables[0]
    return [Table(dict(zip(first.columns, t.columns.values(), strict=True)), named=first.named) for t in tables]


def _as_text(array: Array) -> Array:
    """Bytes, which is how HDF5 and older programs store names, as strings."""
    if array.dtype.kind != "S":
        return array
    distinct, index = np.unique(array, return_inverse=True)
    return np.array([decode(name) for name in distinct.tolist()], dtype=str)[index.ravel()].reshape(array.shape)


def _read_npy(file: IO[bytes], size: int) -> Array:
    npy = np.lib.format
    with failing_as("not an NPY file: it does not start with NumPy's signature"):
        version = npy.read_magic(file)
    with failing_as("its NPY header is truncated or damaged"):
        shape, _, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise ValueError("holds pickled Python objects, which are never loaded; save plain arrays of numbers")
    check_shape(math.prod(shape), 1)
    promised, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    check_count(promised, held, "bytes")
    if held > promised + 2:  # As when several arrays were saved to one open file.
        raise ValueError(f"holds more data than the array of shape {shape} that its header declares")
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
