"""What a scanner could not measure: points without a position, and normals that could not be estimated."""

from dataclasses import replace

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import NORMALS, XYZ
from minstats.data.messages import notice
from minstats.data.table import Table


def is_nan(table: Table, names: tuple[str, ...] = XYZ) -> Array:
    """For each point, whether any of these columns is NaN. Without coordinates, it is a missing return."""
    found = np.zeros(len(table), bool)
    for name in names:
        if name in table.columns and table.columns[name].dtype.kind == "f":
            found |= np.isnan(table.columns[name])
    return found


def without_missing(table: Table, source: object) -> Table:
    """Drop the missing returns, and give a point whose normal is NaN the zero vector. Each is counted in a note."""
    table = without_points(table, is_nan(table), source, "are NaN (missing returns)")
    unknown = is_nan(table, NORMALS)
    if not unknown.any():
        return table
    notice(f"{source}: {unknown.sum():,} of {len(table):,} points have a NaN normal, which is read as 0 0 0")
    columns = {name: np.where(unknown, 0, table.columns[name]) for name in NORMALS if name in table.columns}
    if (curvature := unknown & is_nan(table, ("curvature",))).any():  # PCL estimates it along with the normal.
        columns["curvature"] = np.where(curvature, 0, table.columns["curvature"])
    return replace(table, columns=table.columns | columns)


def without_points(table: Table, dropped: Array, source: object, reason: str) -> Table:
    """The faces that touch a dropped point go with it."""
    if not dropped.any():
        return table
    if dropped.all():
        raise ValueError(f"holds no points: all {len(table):,} {reason}")
    notice(f"{source}: dropped {dropped.sum():,} of {len(table):,} points that {reason}")
    kept, faces = ~dropped, table.faces
    if faces is not None:
        faces = (kept.cumsum() - 1)[faces[kept[faces].all(axis=1)]]
    columns = {name: values[kept] for name, values in table.columns.items()}
    return replace(table, columns=columns, faces=faces)
