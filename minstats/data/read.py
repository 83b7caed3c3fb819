"""Reading one file of any format, chosen by its suffix."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from minstats.data.channels import NORMALS
from minstats.data.cloud import Array, Cloud
from minstats.data.formats import arrays, las, meshes, pcd, ply, text
from minstats.data.formats.decode import read_lines
from minstats.data.formats.missing import without_missing, without_points
from minstats.data.formats.rows import filled
from minstats.data.limits import check_bytes
from minstats.data.messages import error_context, listing, notice
from minstats.data.surface import MESH_POINTS, sample_surface
from minstats.data.table import Table
from minstats.errors import MinstatsError

READERS: dict[str, Callable[[Path], Table]] = {
    ".ply": ply.read,
    ".off": meshes.read_off,
    ".obj": meshes.read_obj,
    ".stl": meshes.read_stl,
    ".pcd": pcd.read,
    **dict.fromkeys(las.SUFFIXES, las.read),
    **dict.fromkeys(arrays.SUFFIXES, arrays.read),
}
SUFFIXES = (*READERS, *text.SUFFIXES)
LABEL_SUFFIXES = (".seg", ".labels")  # ShapeNet's and Semantic3D's.


def read_points(path: str | os.PathLike[str]) -> Array:
    """Every column of numbers as float64 (n, C), x y z first, in the file's order. A mesh gives its vertices."""
    return read_columns(path)[0]


def read_columns(path: str | os.PathLike[str]) -> tuple[Array, tuple[str, ...]]:
    """What `read_points` returns, and the columns' names."""
    with error_context(path):
        table = read_table(Path(path))
        columns = table.numeric()
        if words := [name for name in table.columns if name not in columns]:
            notice(f"{path}: left out columns that are not numbers: {listing(words)}")
        return table.numbers(columns), columns


def read_cloud(
    path: str | os.PathLike[str],
    *,
    channels: Sequence[str] | None = None,
    label_column: str | None = None,
    columns: Sequence[str] | None = None,
    points: int = MESH_POINTS,
    seed: int = 0,
) -> Cloud:
    """A file's measurements with their names, and its labels if it has a label column or a .seg or .labels file.

    `channels` picks columns by name, in that order. `columns` names the columns of a file with no header.
    A mesh gives `points` points, drawn by area from its surface with `seed`.
    """
    with error_context(path):
        table = _read_every_row(Path(path), [label_column] if label_column else [], columns, labels=True)
        if label_column is None and (seg := seg_file(Path(path))):
            table, label_column = _measured_with_labels(Path(path), table, seg), seg.name
        else:
            table = _measured(Path(path), table)
        if table.faces is not None:
            table = sample_surface(table, points, seed, normals=bool(set(NORMALS) & set(channels or ())))
        cloud = table.cloud(channels, table.label_column(label_column, channels))
    if cloud.unused and channels is None:
        notice(f"{path}: columns not used as features: {listing(cloud.unused)}")
    return cloud


def read_table(
    path: Path, verbatim: Collection[str] = (), columns: Sequence[str] | None = None, labels: bool = False
) -> Table:
    """See `formats.text.read` for `verbatim` and `labels`. Call this inside `error_context(path)`."""
    return _measured(path, _read_every_row(path, verbatim, columns, labels))


def _read_every_row(path: Path, verbatim: Collection[str], columns: Sequence[str] | None, labels: bool) -> Table:
    check_file(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"the suffix {suffix!r} is not one that minstats reads: {' '.join(SUFFIXES)}")
    table = READERS[suffix](path) if suffix in READERS else text.read(path, verbatim, labels)
    return table.renamed(columns) if columns and not table.named else table


def _measured(path: Path, table: Table) -> Table:
    """Without the rows that are not points. In a text table, NaN is more likely a gap in the data, and is refused."""
    suffix = path.suffix.lower()
    if suffix in las.SUFFIXES:  # The standard says to treat these as deleted.
        table = without_points(table, table.columns["withheld"] != 0, path, "are marked as withheld")
    return without_missing(table, path) if suffix in READERS else table


def check_file(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise ValueError("is not a file")
    if not size:
        raise ValueError("is empty: it holds no points")
    check_bytes(size)


def seg_file(path: Path) -> Path | None:
    """The file with this cloud's labels, one a line: beside it, or in points_label beside its folder."""
    candidates = [path.with_suffix(suffix) for suffix in LABEL_SUFFIXES]
    if path.parent.name == "points":
        candidates.append(path.parent.with_name("points_label") / candidates[0].name)
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _measured_with_labels(path: Path, table: Table, seg: Path) -> Table:
    """There may be a label for every row of the file, or only for the points that are kept."""
    with error_context(seg):
        check_file(seg)
        lines = read_lines(seg)
        # Where there is a line for each point, an empty one is an unlabelled point.
        has_gaps = len(filled(lines)) < len(table) == len(lines) - (not lines[-1])
        labels = {seg.name: np.array(lines[: len(table)] if has_gaps else filled(lines), object)}
    count = len(labels[seg.name])
    if count == len(table):
        return _measured(path, replace(table, columns=table.columns | labels))
    kept = _measured(path, table)
    if count != len(kept):
        raise MinstatsError(f"{seg}: holds {count:,} labels for {len(table):,} points")
    return replace(kept, columns=kept.columns | labels)
