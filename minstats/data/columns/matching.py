"""Reading files to predict on, with their columns matched to the channels that a model was trained on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import LABELS, NORMALS, is_positional, positional
from minstats.data.columns.numbers import has_fractions
from minstats.data.columns.schema import Schema
from minstats.data.columns.text_columns import joined, own_channels, without_columns
from minstats.data.dataset import listed
from minstats.data.formats import arrays
from minstats.data.formats.missing import without_missing
from minstats.data.frames import path_or_table
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.read import check_file, read_table
from minstats.data.sheet import NameIndex, Sheet
from minstats.data.surface import MESH_POINTS, sample_surface, vertex_normals
from minstats.data.table import Table
from minstats.errors import MinstatsError

MAX_SURFACE_POINTS = 200_000


def read_for_prediction(
    path: str | os.PathLike[str],
    channels: Schema | str | Sequence[str] | None,
    *,
    count: int | None = None,
    set_column: str | None = None,
    columns: str | Sequence[str] | None = None,
    points: int = MESH_POINTS,
    vertices: bool = False,
    labels: Any = None,
) -> tuple[list[Array], Table]:
    """Read a file as `minstats predict` does, and return an (n, C) array for each set in it, and the file's table.

    The table's `columns` has every column by name. If the file holds several sets, its `sets` has each one's rows.

    Parameters
    ----------
    path : path
        The file to read.
    channels : Schema, list of str or None
        A model's `schema_`, or else its `channels_`, which are found in the file by name. A schema also brings the
        set column and the column names of training, each of which applies only if this file fits it.
    count : int, optional
        How many channels a model takes that was fitted without names. By default it gets every measurement.
    set_column, columns : optional
        As for `load_dataset`. The file must fit them.
    points : int
        How many points to draw from a mesh, if more than 2,048.
    vertices : bool
        Whether a mesh's array starts with its vertices, so that a segmenter labels each of them.
    labels : path or data frame, optional
        The sheet, with a row for the file or for each of its sets, if the schema has covariates.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("new.csv").write_text("scan,Y,X\\na,2,1\\nb,4,3\\n")
    >>> clouds, table = ms.data.read_for_prediction("new.csv", "x,y", set_column="scan")
    >>> list(table.sets), clouds[1].tolist()
    (['a', 'b'], [[3.0, 4.0]])
    """
    schema = channels if isinstance(channels, Schema) else Schema(listed(channels))
    return Reader(schema, count, set_column, listed(columns), points, vertices, labels).read(Path(path))


@dataclass
class Reader:
    """`read_for_prediction` for several `files`, with a sheet that is read only once."""

    schema: Schema
    count: int | None
    set_column: str | None
    columns: Sequence[str]
    points: int
    vertices: bool
    labels: Any
    files: Sequence[Path] = ()
    name_column: str | None = None
    _sheet: Sheet | None = field(default=None, init=False)
    _file_rows: dict[str, int] | None = field(default=None, init=False)

    def read(self, path: Path) -> tuple[list[Array], Table]:
        schema = self.schema
        with error_context(path):
            table, set_column = self._table(path)
            source = self._sample_mesh(table) if table.is_mesh else table
            skip = [set_column] if set_column else []
            own = without_columns(schema.channels, schema.covariates)
            cloud = source.cloud(own or self._unnamed_channels(source, skip), skip=skip)
            check_unused(table, cloud, schema)
            clouds = {str(path): cloud}
            if set_column is not None:
                table = table.grouped_by(set_column)
                clouds = {
                    f"{path}, set {name}": replace(cloud, points=cloud.points[rows], rows=rows)
                    for name, rows in table.sets.items()
                }
            if schema.covariates:
                return schema.apply(path, self._with_covariates(path, clouds, table)), table
            return replace(schema, channels=own_channels(cloud, own)).apply(path, clouds), table

    def _table(self, path: Path) -> tuple[Table, str | None]:
        """The file as one table, even a stack of arrays, and the column that names each row's set if there is one."""
        names = self.columns or self.schema.columns
        if path.suffix.lower() in arrays.SUFFIXES:
            check_file(path)
            points, others = arrays.read_arrays(path)
            if points.ndim == 3 and len(points) > 1:
                tables = arrays.stacked_tables(points, others)
                whole = {name: np.concatenate([t.columns[name] for t in tables]) for name in tables[0].columns}
                table = Table(whole, named=tables[0].named)
                if self.columns or len(names) == points.shape[2]:
                    table = table.renamed([*names, *list(whole)[points.shape[2] :]])
                sets = np.repeat(np.arange(len(points)), points.shape[1])
                table = without_missing(replace(table, columns=table.columns | {"set": sets}), path)
                return table, table.require(self.set_column or "set")

        wanted = self.set_column or self.schema.set_column
        if wanted and bool(self.set_column) == bool(self.columns):  # A number counts a label that this file may lack.
            wanted = _empty(names).find(wanted) or wanted
        table = read_table(path, [wanted] if wanted else [])
        if not table.named and (fewer := self._without_label(table, names, wanted)):
            table = table.renamed(fewer)
        elif not table.named and (self.columns or len(names) == len(table.columns)):
            table = table.renamed(names)
        return table, wanted and (table.require(wanted) if self.set_column else table.find(wanted))

    def _without_label(self, table: Table, names: Sequence[str], sets: str | None) -> list[str]:
        """The names of the training files' columns but the label, if this headerless file seems to lack only that."""
        width = len(table.columns) + 1
        if not names and not sets and f"column{width}" in self.schema.unused:
            names = positional(width)  # Else the unused column would move into a channel's place.
        elif len(names) != width or not (sets := sets and _empty(names).find(sets)):
            return []
        label = next(filter(None, map(_empty(names).find, (self.schema.label_column or "", *LABELS))), None)
        fewer = [name for name in names if name != label]
        if label in (None, sets):
            return []
        values = list(table.columns.values())[fewer.index(sets)] if sets else np.empty(0, int)
        # If the sets' names would be measurements, it is the set column that the file lacks.
        are_measured = has_fractions(values) and len(np.unique(values)) == len(values)
        return [] if are_measured else fewer

    def _unnamed_channels(self, table: Table, skip: list[str]) -> Sequence[str]:
        """A model without channel names takes a file's measurements, or all its numbers, or else its x y z."""
        taken = {*skip, table.label_column(None)}
        choices = (table.measurements(taken), [name for name in table.numeric() if name not in taken])
        return next((own for own in choices if self.count in (None, len(own))), positional(self.count or 0))

    def _sample_mesh(self, mesh: Table) -> Table:
        normals, points = bool(set(NORMALS) & set(self.schema.channels)), max(self.points, MESH_POINTS)
        if not self.vertices:
            return sample_surface(mesh, points, normals=normals)
        # Ten sampled points to a vertex, so that the set's statistics are still those of the surface.
        sample = sample_surface(mesh, max(points, min(10 * len(mesh), MAX_SURFACE_POINTS)), normals=normals)
        first = (vertex_normals(mesh) if normals else {}) | mesh.columns
        return Table({name: np.concatenate([first[name], values]) for name, values in sample.columns.items()})

    def _with_covariates(self, path: Path, clouds: dict[str, Cloud], table: Table) -> dict[str, Cloud]:
        if self.labels is None:
            problem = f"the model also needs its {listing(self.schema.covariates)}"
            raise ValueError(Message(problem, "`labels` names a sheet with them"))
        if table.sets:
            sheet, rows = self._match(NameIndex.of_sets(dict(zip(clouds, table.sets, strict=True))))
        elif self._sheet is None or self._file_rows is None:  # All at once, so that a name that fits two is seen.
            sheet, rows = self._match(NameIndex.of_files(self.files or [path]))
            self._file_rows = rows
        else:
            sheet, rows = self._sheet, self._file_rows
        if lacking := [name for name in clouds if name not in rows]:
            raise MinstatsError(f"{lacking[0]}: has no row in {sheet.path}")
        covariates = sheet.covariates(
            self.schema.covariates, {name: rows[name] for name in clouds}, self.schema.channels
        )
        return {name: joined(name, cloud, covariates[name]) for name, cloud in clouds.items()}

    def _match(self, index: NameIndex) -> tuple[Sheet, dict[str, int]]:
        self._sheet = self._sheet or Sheet.read(path_or_table(self.labels), index, self.schema, self.name_column)
        return self._sheet, self._sheet.match(index)


def _empty(names: Sequence[str]) -> Table:
    return Table(dict.fromkeys(names, np.empty(0)))


def check_unused(table: Table, cloud: Cloud, schema: Schema) -> None:
    """Warn of extra columns that training did not see. One without a name is an error: it may shift the others."""
    expected = {column for item in (*schema.unused, *LABELS, schema.label_column or "") for column in table.span(item)}
    extra = [name for name in cloud.unused if name not in expected]
    if any(map(is_positional, extra)):
        problem = (
            f"has {len(table.columns)} channels without names, but the model takes {len(cloud.channels)} "
            f"({listing(cloud.channels)})"
        )
        raise ValueError(Message(problem, "`columns` names them"))
    if extra:
        notice(f"columns that the model does not use: {listing(extra)}")
