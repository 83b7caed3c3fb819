"""Reading a file to predict on, with its columns matched to the channels that a model was trained on."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.channels import LABELS, NORMALS, is_positional, positional
from minstats.data.cloud import Array, Cloud
from minstats.data.formats import arrays
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.read import check_file, read_table
from minstats.data.surface import MESH_POINTS, sample_surface, vertex_normals
from minstats.data.table import Table

MAX_SURFACE_POINTS = 200_000


def read_for_prediction(
    path: str | os.PathLike[str],
    channels: Sequence[str] | None,
    *,
    count: int | None = None,
    set_column: str | None = None,
    columns: Sequence[str] | None = None,
    remembered: Mapping[str, Any] | None = None,
    points: int = MESH_POINTS,
    vertices: bool = False,
) -> tuple[list[Array], Table]:
    """An (n, C) array for each set in the file, and the file's table, whose `sets` names them if it has several.

    channels: the model's channels, which are found by name. None if it was fitted on arrays without names.
    count: how many channels such a model takes; by default, every measurement in the file.
    set_column, columns: as for `load_dataset`. The file must fit them.
    remembered: the "set_column", "label_column" and "columns" that the training files were read with, and their
        "unused" columns. Each applies only if this file fits it.
    points: how many points to draw from a mesh, if more than 2,048.
    vertices: start a mesh's array with its vertices, so that a segmenter labels each of them.
    """
    remembered = remembered or {}
    with error_context(path):
        table, found = _read_sets(Path(path), set_column or remembered.get("set_column"))
        set_column = table.require(set_column) if set_column else found
        # The names given in training fit only files that have the same columns, the label among them.
        names = columns or remembered.get("columns", ())
        if not table.named and set_column is None and (columns or len(names) == len(table.columns)):
            table = table.renamed(names)
        source = table if table.faces is None else _sample_mesh(table, channels, max(points, MESH_POINTS), vertices)
        skip = [set_column] if set_column else []
        cloud = source.cloud(channels or _unnamed_channels(source, count, skip), skip=skip)
        _check_unused(table, cloud, remembered)
        if set_column is None:
            return [cloud.points], table
        table = table.grouped_by(set_column)
        return [cloud.points[rows] for rows in table.sets.values()], table


def _read_sets(path: Path, set_column: str | None) -> tuple[Table, str | None]:
    """The file as one table, even a stack of arrays, and the column that names each row's set if there is one."""
    if path.suffix.lower() in arrays.SUFFIXES:
        check_file(path)
        points, others = arrays.read_arrays(path)
        if points.ndim == 3 and len(points) > 1:
            tables = arrays.stacked_tables(points, others)
            columns = {name: np.concatenate([t.columns[name] for t in tables]) for name in tables[0].columns}
            columns["set"] = np.repeat(np.arange(len(points)), points.shape[1])
            return Table(columns, named=tables[0].named), "set"
    table = read_table(path, [set_column] if set_column else [], labels=True)
    return table, table.find(set_column) if set_column else None


def _unnamed_channels(table: Table, count: int | None, skip: list[str]) -> Sequence[str]:
    """A model without channel names takes a file's measurements in order, or its x y z if it has more."""
    measurements = table.measurements([*skip, table.label_column(None)])
    return measurements if count is None or len(measurements) == count else positional(count)


def _sample_mesh(mesh: Table, channels: Sequence[str] | None, points: int, vertices: bool) -> Table:
    normals = bool(set(NORMALS) & set(channels or ()))
    if not vertices:
        return sample_surface(mesh, points, normals=normals)
    # Ten sampled points to a vertex, so that the set's statistics are still those of the surface.
    sample = sample_surface(mesh, max(points, min(10 * len(mesh), MAX_SURFACE_POINTS)), normals=normals)
    first = (vertex_normals(mesh) if normals else {}) | mesh.columns
    return Table({name: np.concatenate([first[name], values]) for name, values in sample.columns.items()})


def _check_unused(table: Table, cloud: Cloud, remembered: Mapping[str, Any]) -> None:
    """Warn of extra columns that training did not see. One without a name is an error: it may shift the others."""
    expected = {table.find(name) for name in (*remembered.get("unused", ()), *LABELS)}
    if "label_column" in remembered:
        expected.add(table.find(remembered["label_column"]))
    extra = [name for name in cloud.unused if name not in expected]
    if any(map(is_positional, extra)):
        problem = (
            f"has {len(table.columns)} channels without names, but the model takes {len(cloud.channels)} "
            f"({listing(cloud.channels)})"
        )
        raise ValueError(Message(problem, "`columns` names them"))
    if extra:
        notice(f"columns that the model does not use: {listing(extra)}")
