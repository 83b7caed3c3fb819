"""NPY, NPZ and HDF5: arrays that hold one cloud (n, C), or a stack of clouds (B, n, C)."""

import math
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

from minstats.data.channels import COLOURS, NORMALS, positional
from minstats.data.cloud import Array
from minstats.data.limits import check_bytes, check_count, check_shape
from minstats.data.messages import import_extra, listing, notice
from minstats.data.table import Table

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")
POINTS = ("points", "xyz", "pos", "vertices", "clouds", "data")
TRIPLES = {"normal": NORMALS, "normals": NORMALS, "colors": COLOURS, "colours": COLOURS, "rgb": COLOURS}


def read(path: Path) -> Table:
    points, others = read_arrays(path)
    if points.ndim == 3 and len(points) != 1:
        raise ValueError(f"holds {len(points):,} clouds, not one; read it as a data set")
    if points.ndim == 3:
        points, others = points[0], {name: np.atleast_1d(array)[0] for name, array in others.items()}
    table, left_out = as_table(points, others)
    if left_out:
        notice(f"{path}: left out {listing(left_out)}: not one value a point")
    return table


def read_arrays(path: Path) -> tuple[Array, dict[str, Array]]:
    """The array of points, and the file's other arrays by name."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return _read_npy(file, os.fstat(file.fileno()).st_size), {}
    arrays = _read_npz(path) if path.suffix.lower() == ".npz" else _read_hdf5(path)
    candidates = [name for name in POINTS if name in arrays][:1]
    candidates = candidates or [name for name, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    if len(candidates) != 1:
        raise ValueError(f"cannot tell which array holds the points ({listing(arrays)}); name it 'points'")
    return arrays.pop(candidates[0]), arrays


def as_table(points: Array, others: dict[str, Array]) -> tuple[Table, list[str]]:
    """One cloud with the arrays that have a value for each point, and the names of those that do not."""
    if points.dtype.names and points.ndim == 1:
        table = Table.of(points.dtype.names, [points[name] for name in points.dtype.names])
    elif points.ndim == 2 and points.dtype.kind in "fiub":
        check_shape(*points.shape)
        table = Table.of(None, list(points.T))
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


def stacked_tables(points: Array, others: dict[str, Array], columns: Sequence[str] | None = None) -> list[Table]:
    """Each cloud of a stack with its normals and colours. Other arrays, such as faceId, are not features."""
    if points.ndim != 3 or not len(points):
        raise ValueError(f"holds an array of shape {points.shape}, not a stack (sets, points, channels)")
    triples = {n: a for n, a in others.items() if n in TRIPLES and a.shape == (*points.shape[:2], 3)}
    # Every cloud gets the first one's names, which for an array without names may have been guessed.
    tables = [as_table(cloud, {n: a[i] for n, a in triples.items()})[0] for i, cloud in enumerate(points)]
    first = tables[0].renamed(columns) if columns and not tables[0].named else tables[0]
    return [Table(dict(zip(first.columns, t.columns.values(), strict=True)), named=first.named) for t in tables]


def _read_npy(file: IO[bytes], size: int) -> Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("holds pickled Python objects, which are never loaded; save plain arrays of numbers")
    check_shape(math.prod(shape), 1)
    check_count(math.prod(shape) * dtype.itemsize, size - file.tell(), "bytes")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _read_npz(path: Path) -> dict[str, Array]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = _read_npy(file, member.file_size)
    return arrays


def _read_hdf5(path: Path) -> dict[str, Array]:
    h5py = import_extra("h5py", "hdf5", path)
    with h5py.File(path, "r") as file:
        # Links and external storage would read other files than the one that was named.
        items = {name: file[name] for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)}
        stored = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
        if any(item.external or item.is_virtual for item in stored.values()):
            raise ValueError("keeps its data in other files, which are not followed")
        check_bytes(sum(item.nbytes for item in stored.values()))
        check_shape(sum(item.size for item in stored.values()), 1)
        return {
            name: np.asarray(item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()])
            for name, item in stored.items()
        }
