"""Reading one file of any format, chosen by its suffix."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import NORMALS
from minstats.data.columns.schema import Schema
from minstats.data.columns.text_columns import own_channels
from minstats.data.dataset import listed
from minstats.data.formats import arrays, fcs, las, meshes, molecules, parquet, pcd, ply, text
from minstats.data.formats.decode import read_lines
from minstats.data.formats.missing import without_missing, without_points
from minstats.data.formats.rows import non_empty
from minstats.data.limits import check_bytes
from minstats.data.messages import error_context, listing, notice
from minstats.data.suffixes import stem_of, suffix_of
from minstats.data.surface import MESH_POINTS, sample_surface
from minstats.data.table import Table
from minstats.errors import MinstatsError

READERS: dict[str, Callable[[Path], Table]] = {
    ".ply": ply.read,
    ".off": meshes.read_off,
    ".obj": meshes.read_obj,
    ".stl": meshes.read_stl,
    ".pcd": pcd.read,
    **dict.fromkeys(fcs.SUFFIXES, fcs.read),
    ".sdf": molecules.read_sdf,
    ".parquet": parquet.read,
    **dict.fromkeys(las.SUFFIXES, las.read),
    **dict.fromkeys(arrays.SUFFIXES, arrays.read),
}
SUFFIXES = (*READERS, *text.SUFFIXES)
LABEL_SUFFIXES = (".seg", ".labels")  # ShapeNet's and Semantic3D's.
LAS_NEVER_CLASSIFIED = 0  # The class that the LAS standard reserves for a point with no label.


def read_points(path: str | os.PathLike[str]) -> Array:
    """Read every column of numbers in a file, as an (n, C) array of float64.

    The columns x, y and z come first, and the others stay in the file's order. A mesh gives its vertices.

    Parameters
    ----------
    path : path
        The file to read.

    Examples
    --------
    >>> np.savetxt("scan.csv", [[7, 0, 1, 2]], delimiter=",", header="intensity,x,y,z", comments="")
    >>> ms.read_points("scan.csv").tolist()
    [[0.0, 1.0, 2.0, 7.0]]
    """
    return read_columns(path)[0]


def read_columns(path: str | os.PathLike[str]) -> tuple[Array, tuple[str, ...]]:
    """Return what `read_points` does, and the columns' names."""
    with error_context(path):
        table = read_table(Path(path))
        columns = table.numeric()
        if words := [name for name in table.columns if name not in columns]:
            notice(f"{path}: left out columns that are not numbers: {listing(words)}")
        cloud = Cloud(table.numbers(columns, gaps=True), columns)
    return _finished_points(path, cloud, columns), columns


def _finished_points(path: str | os.PathLike[str], cloud: Cloud, channels: tuple[str, ...]) -> Array:
    """Return these channels of a cloud, with its text one-hot and its empty cells filled."""
    clouds = {str(path): cloud}  # A schema is applied to many clouds at once, by name.
    return Schema(channels).apply(path, clouds)[0]


def read_cloud(
    path: str | os.PathLike[str],
    *,
    channels: str | Sequence[str] | None = None,
    label_column: str | None = None,
    columns: str | Sequence[str] | None = None,
    points: int = MESH_POINTS,
    seed: int = 0,
) -> Cloud:
    """Read one file as a set, with its `points`, the names of its `channels`, and its `labels` if it has any.

    A mesh gives points on its surface. A column of text becomes channels only if `channels` names it.

    Parameters
    ----------
    path : path
        The file to read.
    channels : list of str, optional
        The columns to take, by name and in this order. By default they are the file's measurements.
    label_column : str, optional
        The column of labels, if it has no usual name and the labels are not in a .seg or .labels file.
    columns : list of str, optional
        Names for the columns of a file that has no header.
    points, seed : int
        How many points to draw from a mesh's surface, and the seed to draw them with.

    Examples
    --------
    >>> np.savetxt("scan.xyz", [[1, 2, 3], [4, 5, 6]])
    >>> ms.read_cloud("scan.xyz", channels="z,x").points.tolist()
    [[3.0, 1.0], [6.0, 4.0]]
    """
    channels = listed(channels) or None
    cloud = read_set(Path(path), channels, label_column, listed(columns), points, seed)
    if cloud.unused and channels is None:
        notice(f"{path}: columns not used as features: {listing(cloud.unused)}")
    names = own_channels(cloud, channels)
    return replace(cloud, points=_finished_points(path, cloud, names), channels=names, levels={})


def read_set(
    path: Path,
    channels: Sequence[str] | None,
    label_column: str | None,
    columns: Sequence[str] | None,
    points: int,
    seed: int = 0,
    exclude: Sequence[str] = (),
    text: bool = False,
) -> Cloud:
    """Read a file as one cloud, in which empty cells are still NaN and text is still codes.

    `exclude` and `text` are as for `Table.cloud`, and the other arguments as for `read_cloud`.
    """
    with error_context(path):
        wanted = [label_column] if label_column else []
        table = _read_every_row(path, wanted).named_as(columns)
        if label_column is None and (seg := seg_file(path)):
            table = _with_labels(path, table, seg)
            label_column = seg.name
        else:
            table = _apply_format_rules(path, table)
        if table.is_mesh:
            wants_normals = any(name in NORMALS for name in channels or ())
            table = sample_surface(table, points, seed, normals=wants_normals)
        return table.cloud(channels, table.label_column(label_column, channels), exclude=exclude, text=text)


def read_table(path: Path, wanted: Collection[str] = ()) -> Table:
    """Read a file's points, inside `error_context(path)`. `wanted` are names of columns that the caller expects."""
    return _apply_format_rules(path, _read_every_row(path, wanted))


def _read_every_row(path: Path, wanted: Collection[str]) -> Table:
    """Read a file with the reader for its suffix. Whatever has no reader of its own is tried as text."""
    check_file(path)
    suffix = suffix_of(path)
    if suffix in READERS:
        if path.suffix.lower() == ".gz":
            raise ValueError("is compressed, and only text is read so; unpack it first")
        return READERS[suffix](path)
    try:
        return text.read(path, wanted)
    except ValueError as error:
        if suffix in text.SUFFIXES:
            raise
        raise ValueError(f"{error}. It was read as text, since its suffix is none of {' '.join(READERS)}") from error


def _apply_format_rules(path: Path, table: Table) -> Table:
    """Leave out withheld points and missing returns, and record what the file's format says of its columns."""
    suffix = path.suffix.lower()
    if suffix in las.SUFFIXES:  # The standard says to treat these as deleted.
        table = without_points(table, table.columns["withheld"] != 0, path, "are marked as withheld")
        table = replace(table, unclassified=LAS_NEVER_CLASSIFIED)
    if suffix in fcs.SUFFIXES:
        table = replace(table, clock=table.find("time"))
    is_general_table = suffix not in READERS or suffix == ".parquet"  # Text and workbooks are not in READERS.
    if is_general_table:
        return table  # There, NaN is more likely a gap in the data than a missing return.
    return without_missing(table, path)


def check_file(path: Path) -> None:
    """Refuse a path that is no file, or is empty, or is too large to read."""
    size = path.stat().st_size
    if not path.is_file():
        raise ValueError("is not a file")
    if not size:
        raise ValueError("is empty: it holds no points")
    check_bytes(size)


def read_list(path: Path) -> list[str]:
    """Read the lines of a file that hold something."""
    with error_context(path):
        check_file(path)
        return non_empty(read_lines(path))


def seg_file(path: Path) -> Path | None:
    """Find the file with this cloud's labels, one a line: beside it, or in points_label beside its folder."""
    candidates = [path.with_name(stem_of(path) + suffix) for suffix in LABEL_SUFFIXES]
    if path.parent.name == "points":
        candidates.append(path.parent.with_name("points_label") / candidates[0].name)
    return next((candidate for candidate in candidates if candidate != path and candidate.is_file()), None)


def _with_labels(path: Path, table: Table, seg: Path) -> Table:
    """Apply the format's rules and add the labels in `seg`, which has one for every row or for every point kept."""
    rows = len(table)
    labels = _read_labels(seg, rows)
    count = len(labels)
    if count == rows:
        return _apply_format_rules(path, table.with_columns({seg.name: labels}))
    kept = _apply_format_rules(path, table)
    if count != len(kept):
        raise MinstatsError(f"{seg}: holds {count:,} labels for {rows:,} points")
    return kept.with_columns({seg.name: labels})


def _read_labels(seg: Path, points: int) -> Array:
    """Read a label from each line. Where there is a line for each point, an empty one is an unlabelled point."""
    with error_context(seg):
        check_file(seg)
        lines = read_lines(seg)
        if not lines[-1]:  # What follows the last line end is no line.
            lines.pop()
        labels = non_empty(lines)
        has_gaps = len(labels) < points and len(lines) == points
        return np.array(lines if has_gaps else labels, object)
