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
from minstats.data.columns.text_columns import append_covariates, own_channels, without_columns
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

# This many points are sampled for each vertex of a mesh, so that the set's statistics are still those of the surface.
SAMPLES_PER_VERTEX = 10
MAX_SURFACE_POINTS = 200_000  # This bounds the time and memory that a fine mesh takes.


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
    """This does the work of `read_for_prediction` for several `files`, with a sheet that is read only once."""

    schema: Schema
    count: int | None
    set_column: str | None
    columns: Sequence[str]
    points: int
    vertices: bool
    labels: Any
    files: Sequence[Path] = ()
    name_column: str | None = None
    # `_match` reads the sheet for the first file that needs covariates. Its answer for all the `files` is kept too.
    _sheet: Sheet | None = field(default=None, init=False)
    _matched_files: tuple[Sheet, dict[str, int]] | None = field(default=None, init=False)

    def read(self, path: Path) -> tuple[list[Array], Table]:
        """Return an array of the model's channels for each set in a file, and the file's table."""
        schema = self.schema
        with error_context(path):
            table, set_column = self._table(path)
            source = self._sample_mesh(table) if table.is_mesh else table
            skip = [set_column] if set_column else []
            file_channels = without_columns(schema.channels, schema.covariates)
            cloud = source.cloud(file_channels or self._unnamed_channels(source, skip), skip=skip)
            check_unused(table, cloud, schema)

            if set_column is None:
                clouds = {str(path): cloud}
            else:
                table = table.grouped_by(set_column)
                clouds = {
                    f"{path}, set {name}": replace(cloud, points=cloud.points[rows], rows=rows)
                    for name, rows in table.sets.items()
                }
            if schema.covariates:
                clouds = self._with_covariates(path, clouds, table)
            else:
                schema = replace(schema, channels=own_channels(cloud, file_channels))
            return schema.apply(path, clouds), table

    def _table(self, path: Path) -> tuple[Table, str | None]:
        """Return the file as one table, and the column that names each row's set if there is one."""
        names = self.columns or self.schema.columns
        if path.suffix.lower() in arrays.SUFFIXES:
            check_file(path)
            points, others = arrays.read_arrays(path)
            if points.ndim == 3 and len(points) > 1:
                table = without_missing(self._stack_as_table(points, others, names), path)
                return table, table.require(self.set_column or "set")

        set_column = self.set_column or self.schema.set_column
        # The set column may be a number, which points elsewhere in a file that lacks the label. So it is first turned
        # into a name, if the names were given together with it.
        came_together = bool(self.set_column) == bool(self.columns)  # Both are the caller's, or both the schema's.
        if set_column and came_together:
            set_column = _header_only(names).find(set_column) or set_column
        table = read_table(path, [set_column] if set_column else [])
        if not table.named:
            if all_but_label := self._without_label(table, names, set_column):
                table = table.renamed(all_but_label)
            elif self.columns or len(names) == len(table.columns):
                table = table.renamed(names)

        if not set_column:
            return table, set_column
        if self.set_column:
            return table, table.require(set_column)
        return table, table.find(set_column)  # A file may be a single set, though training had a long table.

    def _stack_as_table(self, points: Array, others: dict[str, Array], names: Sequence[str]) -> Table:
        """Turn a stack of sets into one long table, whose column `set` numbers them."""
        set_count, set_size, width = points.shape
        tables = arrays.stacked_tables(points, others)
        first = tables[0]
        columns = {name: np.concatenate([table.columns[name] for table in tables]) for name in first.columns}
        whole = Table(columns, named=first.named)
        if self.columns or len(names) == width:
            from_other_arrays = list(columns)[width:]
            whole = whole.renamed([*names, *from_other_arrays])
        sets = np.repeat(np.arange(set_count), set_size)
        return replace(whole, columns=whole.columns | {"set": sets})

    def _without_label(self, table: Table, names: Sequence[str], set_column: str | None) -> list[str]:
        """Return the training files' column names but the label, if this headerless file seems to lack only that."""
        trained_width = len(table.columns) + 1
        last_was_unused = f"column{trained_width}" in self.schema.unused
        if not names and not set_column and last_was_unused:  # Training had files with no names, one for each set.
            # Named by their places in this file, the columns after the label would all be off by one.
            names = positional(trained_width)
        elif set_column and len(names) == trained_width:  # Training had a long table, with names given for it.
            set_column = _header_only(names).find(set_column)
            if not set_column:
                return []
        else:
            return []

        header = _header_only(names)
        found = map(header.find, (self.schema.label_column or "", *LABELS))
        label = next(filter(None, found), None)
        if label in (None, set_column):
            return []
        all_but_label = [name for name in names if name != label]
        if set_column:
            # If the sets' names would be measurements, it is the set column that the file lacks.
            set_names = list(table.columns.values())[all_but_label.index(set_column)]
            if has_fractions(set_names) and np.unique(set_names).size == set_names.size:
                return []
        return all_but_label

    def _unnamed_channels(self, table: Table, skip: list[str]) -> Sequence[str]:
        """A model without channel names takes a file's measurements, or all its numbers, or else its x y z."""
        taken = {*skip, table.label_column(None)}
        measurements = table.measurements(taken)
        if self.count is None or self.count == len(measurements):
            return measurements
        numeric = [name for name in table.numeric() if name not in taken]
        if self.count == len(numeric):
            return numeric
        return positional(self.count)

    def _sample_mesh(self, mesh: Table) -> Table:
        """Draw points from a mesh's surface, and put its vertices before them if those are to be labelled."""
        normals = any(name in self.schema.channels for name in NORMALS)
        points = max(self.points, MESH_POINTS)
        if not self.vertices:
            return sample_surface(mesh, points, normals=normals)
        to_outweigh_vertices = min(SAMPLES_PER_VERTEX * len(mesh), MAX_SURFACE_POINTS)
        sample = sample_surface(mesh, max(points, to_outweigh_vertices), normals=normals)
        vertices = mesh.columns
        if normals:
            vertices = vertex_normals(mesh) | vertices
        return Table({name: np.concatenate([vertices[name], values]) for name, values in sample.columns.items()})

    def _with_covariates(self, path: Path, clouds: dict[str, Cloud], table: Table) -> dict[str, Cloud]:
        """Give each set of a file the covariates in its row of the sheet."""
        if self.labels is None:
            problem = f"the model also needs its {listing(self.schema.covariates)}"
            raise ValueError(Message(problem, "`labels` names a sheet with them"))
        if table.sets:
            set_names = dict(zip(clouds, table.sets, strict=True))
            sheet, rows = self._match(NameIndex.of_sets(set_names))
        else:
            if self._matched_files is None:  # All are matched at once, so that a name that fits two is seen.
                self._matched_files = self._match(NameIndex.of_files(self.files or [path]))
            sheet, rows = self._matched_files
        if lacking := [name for name in clouds if name not in rows]:
            raise MinstatsError(f"{lacking[0]}: has no row in {sheet.path}")
        rows_of_this_file = {name: rows[name] for name in clouds}
        covariates = sheet.covariates(self.schema.covariates, rows_of_this_file, self.schema.channels)
        return {name: append_covariates(name, cloud, covariates[name]) for name, cloud in clouds.items()}

    def _match(self, index: NameIndex) -> tuple[Sheet, dict[str, int]]:
        """Return the sheet, which is read on first use, and the row of each set in the index."""
        self._sheet = self._sheet or Sheet.read(path_or_table(self.labels), index, self.schema, self.name_column)
        return self._sheet, self._sheet.match(index)


def _header_only(names: Sequence[str]) -> Table:
    """Return a table with no rows, in which a column can be found by its name or number."""
    return Table(dict.fromkeys(names, np.empty(0)))


def check_unused(table: Table, cloud: Cloud, schema: Schema) -> None:
    """Warn of extra columns that training did not see. One without a name is an error: it may shift the others."""
    known_items = (*schema.unused, *LABELS, schema.label_column or "")  # Each is a name, a number or a range.
    expected = {column for item in known_items for column in table.span(item)}
    extra = [name for name in cloud.unused if name not in expected]
    if any(map(is_positional, extra)):
        problem = (
            f"has {len(table.columns)} channels without names, but the model takes {len(cloud.channels)} "
            f"({listing(cloud.channels)})"
        )
        raise ValueError(Message(problem, "`columns` names them"))
    if extra:
        notice(f"columns that the model does not use: {listing(extra)}")
