"""Reading a file to predict on, with its columns matched to the channels that a model was trained on."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.channels import LABELS, NORMALS, is_positional, key, positional
from minstats.data.cloud import Array, Cloud
from minstats.data.formats import arrays
from minstats.data.formats.missing import without_missing
from minstats.data.layouts.leaks import is_row_number
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.naming import read_named
from minstats.data.read import check_file
from minstats.data.selection import select
from minstats.data.sheet import NameIndex, Sheet
from minstats.data.surface import MESH_POINTS, sample_surface, vertex_normals
from minstats.data.table import Table
from minstats.data.text_columns import column_and_level, joined, own_channels
from minstats.errors import MinstatsError

MAX_SURFACE_POINTS = 200_000
# A saved model without channel names may have been fitted on every column of numbers but these.
NEVER_CHANNELS = re.compile(
    r"(.*_)?(id|index)|unnamed:_\d+|alpha|gps_time|user_data|scan_angle(_rank)?|scan_direction_flag"
    r"|edge_of_flight_line|scanner_channel|synthetic|key_point|withheld|overlap|return_number|number_of_returns"
)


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
    labels: str | os.PathLike[str] | Sheet | None = None,
) -> tuple[list[Array], Table]:
    """An (n, C) array for each set in the file, and the file's table, whose `sets` names them if it has several.

    channels: the model's channels, which are found by name. None if it was fitted on arrays without names.
    count: how many channels such a model takes; by default, every measurement in the file.
    set_column, columns: as for `load_dataset`. The file must fit them.
    remembered: the "set_column", "label_column" and "columns" that the training files were read with, and their
        "unused" columns. Each applies only if this file fits it.
    points: how many points to draw from a mesh, if more than 2,048.
    vertices: start a mesh's array with its vertices, so that a segmenter labels each of them.
    labels: a sheet with a row for the file or for each of its sets, if `remembered` lists "covariates".
    """
    remembered, path = remembered or {}, Path(path)
    with error_context(path):
        table, set_column = _read_sets(path, set_column, columns, remembered)
        source = table if table.faces is None else _sample_mesh(table, channels, max(points, MESH_POINTS), vertices)
        skip = [set_column] if set_column else []
        covariates = set(map(key, remembered.get("covariates", ())))
        own = [c for c in channels or () if key(c) not in covariates and not column_and_level(c, covariates)]
        cloud = source.cloud(own or _unnamed_channels(source, count, skip), skip=skip)
        _check_unused(table, cloud, remembered)
        clouds = {str(path): cloud}
        if set_column is not None:
            table = table.grouped_by(set_column)
            clouds = {
                f"{path}, set {name}": replace(cloud, points=cloud.points[rows], rows=rows)
                for name, rows in table.sets.items()
            }
        if covariates:
            clouds = _with_covariates(clouds, table, labels, remembered["covariates"])
        names = channels if covariates else own_channels(cloud, channels)
        return select(path, clouds, names or (), remembered.get("medians")), table


def _with_covariates(clouds: dict[str, Cloud], table: Table, sheet: Any, columns: Sequence[str]) -> dict[str, Cloud]:
    if sheet is None:
        raise ValueError(Message(f"the model also needs its {listing(columns)}", "`labels` names a sheet with them"))
    if not isinstance(sheet, Sheet):
        sets = NameIndex.of_sets(dict(zip(clouds, table.sets, strict=False)))
        sheet = Sheet.read(Path(sheet), sets if table.sets else NameIndex.of_files(map(Path, clouds)))
    if lacking := [name for name in clouds if name not in sheet.rows]:
        raise MinstatsError(f"{lacking[0]}: has no row in {sheet.path}")
    covariates = sheet.covariates(columns, clouds)
    return {name: joined(name, cloud, covariates[name]) for name, cloud in clouds.items()}


def _read_sets(
    path: Path, set_column: str | None, columns: Sequence[str] | None, remembered: Mapping[str, Any]
) -> tuple[Table, str | None]:
    """The file as one table, even a stack of arrays, and the column that names each row's set if there is one."""
    wanted = set_column or remembered.get("set_column")
    if path.suffix.lower() in arrays.SUFFIXES:
        check_file(path)
        points, others = arrays.read_arrays(path)
        if points.ndim == 3 and len(points) > 1:
            tables = arrays.stacked_tables(points, others)
            joined = {name: np.concatenate([t.columns[name] for t in tables]) for name in tables[0].columns}
            table, names = Table(joined, named=tables[0].named), columns or remembered.get("columns", ())
            if columns or len(names) == points.shape[2]:
                table = table.renamed([*names, *list(joined)[points.shape[2] :]])
            sets = np.repeat(np.arange(len(points)), points.shape[1])
            table = without_missing(replace(table, columns=table.columns | {"set": sets}), path)
            return table, table.require(set_column or "set")

    names = list(columns or remembered.get("columns", ()))
    by_name = wanted
    if wanted and bool(set_column) == bool(columns):  # A number counts the label column, which this file may lack.
        by_name = _find(wanted, names) or wanted

    def names_for(table: Table) -> Sequence[str] | None:
        if fewer := _without_label(table, names, by_name, remembered):
            return fewer
        return names if columns or len(names) == len(table.columns) else None

    table = read_named(path, [by_name] if by_name else [], names_for)
    if not wanted or not by_name:
        return table, None
    return table, table.find(by_name) or (table.require(wanted) if set_column else table.find(wanted))


def _find(column: str, names: Sequence[str]) -> str | None:
    return Table(dict.fromkeys(names, np.empty(0))).find(column)


def _without_label(table: Table, names: Sequence[str], sets: str | None, remembered: Mapping[str, Any]) -> list[str]:
    """The names of the training files' columns but the label, if this headerless file seems to lack only that."""
    width = len(table.columns) + 1
    if not names and not sets and f"column{width}" in remembered.get("unused", ()):
        names = positional(width)  # Else the unused column would move into a channel's place.
    elif len(names) != width or not (sets := sets and _find(sets, names)):
        return []
    label = next(filter(None, (_find(name, names) for name in (remembered.get("label_column", ""), *LABELS))), None)
    if label is None or label == sets:
        return []
    fewer = [name for name in names if name != label]
    if sets:
        values = list(table.columns.values())[fewer.index(sets)]
        if values.dtype.kind == "f" and (values % 1).any() and len(np.unique(values)) == len(values):
            return []  # Those are measurements: it is the set column that the file lacks.
    return fewer


def _unnamed_channels(table: Table, count: int | None, skip: list[str]) -> Sequence[str]:
    """A model without channel names takes a file's measurements in order, or its x y z if it has more."""
    taken = {*skip, table.label_column(None)}
    measurements = table.measurements(taken)
    if count is None:
        return measurements
    choices = (
        measurements,
        [name for name in table.numeric() if name not in taken and not NEVER_CHANNELS.fullmatch(key(name))],
        [name for name in measurements if not is_row_number(table.columns[name])],
    )
    return next((choice for choice in choices if len(choice) == count), positional(count))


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
    if any(is_positional(name) and not is_row_number(table.columns[name]) for name in extra):
        problem = (
            f"has {len(table.columns)} channels without names, but the model takes {len(cloud.channels)} "
            f"({listing(cloud.channels)})"
        )
        raise ValueError(Message(problem, "`columns` names them"))
    if extra:
        notice(f"columns that the model does not use: {listing(extra)}")
