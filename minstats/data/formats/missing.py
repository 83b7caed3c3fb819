"""What a scanner could not measure: points without a position, and normals that could not be estimated."""

from dataclasses import replace

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import NORMALS, XYZ
from minstats.data.messages import notice
from minstats.data.table import Table


def is_nan(table: Table, names: tuple[str, ...] = XYZ) -> Array:
    """Mark the points for which any of these columns is NaN. One without coordinates is a missing return."""
    found = np.zeros(len(table), bool)
    for name in names:
        values = table.columns.get(name)
        if values is not None and values.dtype.kind == "f":
            found |= np.isnan(values)
    return found


def without_missing(table: Table, source: object) -> Table:
    """Drop the missing returns, and give a point whose normal is NaN the zero vector. Each is counted in a note."""
    table = without_points(table, is_nan(table), source, "are NaN (missing returns)")
    unknown = is_nan(table, NORMALS)
    if not unknown.any():
        return table
    notice(f"{source}: {unknown.sum():,} of {len(table):,} points have a NaN normal, which is read as 0 0 0")
    columns = {name: np.where(unknown, 0, table.columns[name]) for name in NORMALS if name in table.columns}
    lacks_curvature = unknown & is_nan(table, ("curvature",))  # PCL estimates it along with the normal.
    if lacks_curvature.any():
        columns["curvature"] = np.where(lacks_curvature, 0, table.columns["curvature"])
    return table.with_columns(columns)


def without_points(table: Table, dropped: Array, source: object, reason: str) -> Table:
    """Drop the marked points and the faces that touch them, with a note that gives the reason."""
    if not dropped.any():
        return table
    if dropped.all():
        raise ValueError(f"holds no points: all {len(table):,} {reason}")
    notice(f"{source}: dropped {dropped.sum():,} of {len(table):,} points that {reason}")
    kept = ~dropped
    faces = table.faces
    if faces is not None:
        is_whole = kept[faces].all(axis=1)
        new_index = kept.cumsum() - 1
        faces = new_index[faces[is_whole]]
    columns = {name: values[kept] for name, values in table.columns.items()}
    return replace(table, columns=columns, faces=faces)
