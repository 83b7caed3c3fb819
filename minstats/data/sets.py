"""The sets in one file: usually one, but many in a long table or in a stack of arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array
from minstats.data.formats import arrays
from minstats.data.labels import tidy_text
from minstats.data.read import check_file, read_table
from minstats.data.table import Table


def read_sets(path: Path, set_column: str | None) -> tuple[Table, str | None]:
    """The file as one table, and the column that names each row's set if there is one."""
    if path.suffix.lower() in arrays.SUFFIXES:
        check_file(path)
        points, others = arrays.read_arrays(path)
        if points.ndim == 3 and len(points) > 1:
            tables = stacked_tables(points, others)
            columns = {name: np.concatenate([t.columns[name] for t in tables]) for name in tables[0].columns}
            columns["set"] = np.repeat(np.arange(len(points)), points.shape[1])
            return Table(columns, named=tables[0].named), "set"
    table = read_table(path, [set_column] if set_column else [], labels=True)
    return table, table.find(set_column) if set_column else None


def rows_by_set(table: Table, column: str) -> dict[str, Array]:
    """Each set's row numbers. Sets come in the order of their first rows, which need not be adjacent."""
    values = tidy_text(table.columns[column], f"set in column {column!r}")
    names, first, index = np.unique(values, return_index=True, return_inverse=True)
    rows = np.split(np.argsort(index, kind="stable"), np.bincount(index).cumsum()[:-1])
    return {str(names[i]): rows[i] for i in np.argsort(first)}


def stacked_tables(points: Array, others: dict[str, Array], columns: Sequence[str] | None = None) -> list[Table]:
    """Each cloud of a stack with its normals and colours. Other arrays, such as faceId, are not features."""
    if points.ndim != 3 or not len(points):
        raise ValueError(f"holds an array of shape {points.shape}, not a stack (sets, points, channels)")
    triples = {n: a for n, a in others.items() if n in arrays.TRIPLES and a.shape == (*points.shape[:2], 3)}
    # Every cloud gets the first one's names, which for an array without names may have been guessed.
    tables = [arrays.as_table(cloud, {n: a[i] for n, a in triples.items()})[0] for i, cloud in enumerate(points)]
    first = tables[0].renamed(columns) if columns and not tables[0].named else tables[0]
    return [Table(dict(zip(first.columns, t.columns.values(), strict=True)), named=first.named) for t in tables]
