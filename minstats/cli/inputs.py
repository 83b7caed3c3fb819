"""A file to predict on, with its columns matched to a model's channels."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data import channels
from minstats.data.cloud import Array, Cloud
from minstats.data.messages import blaming, listing, notice
from minstats.data.sets import read_sets, rows_by_set
from minstats.data.surface import MESH_POINTS, sample_surface, vertex_normals
from minstats.data.table import Table

MOST_SURFACE_POINTS = 200_000


@dataclass(frozen=True)
class Input:
    table: Table
    clouds: list[Array]
    sets: dict[str, Array] | None  # Each set's rows, if the file holds several.


def read_input(path: Path, model: Any, options: Namespace, every_point: bool) -> Input:
    """With `every_point`, a mesh's cloud starts with its vertices, so that each of them gets a label."""
    trained = model.metadata_
    with blaming(path):
        table, set_column = read_sets(path, options.set_column or trained.get("set_column"))
        if options.set_column:
            set_column = table.require(options.set_column)
        # The names given in training fit only files that have the same columns, the label among them.
        names = options.columns or trained.get("columns", ())
        if not table.named and set_column is None and (options.columns or len(names) == len(table.columns)):
            table = table.renamed(names)
        source = table if table.faces is None else _surface(table, model, every_point)
        skip = [set_column] if set_column else []
        cloud = source.cloud(model.channels_ or _unnamed_channels(source, model, skip), skip=skip)
        _check_unused(table, cloud, trained)
        if set_column is None:
            return Input(table, [cloud.points], None)
        sets = rows_by_set(table, set_column)
        return Input(table, [cloud.points[rows] for rows in sets.values()], sets)


def _unnamed_channels(table: Table, model: Any, skip: list[str]) -> Sequence[str]:
    """A model fitted on bare arrays takes a file's measurements in order, or its x y z if it has more."""
    count = len(model.preprocessor_.spread)
    measurements = table.measurements([*skip, table.label_column(None)])
    return measurements if len(measurements) == count else channels.positional(count)


def _surface(mesh: Table, model: Any, every_point: bool) -> Table:
    normals = bool(set(channels.NORMALS) & set(model.channels_ or ()))
    count = max(MESH_POINTS, model.points)
    if not every_point:
        return sample_surface(mesh, count, normals=normals)
    # The vertices are outnumbered by an even sample, so that the set's statistics are those of the surface.
    sample = sample_surface(mesh, max(count, min(10 * len(mesh), MOST_SURFACE_POINTS)), normals=normals)
    vertices = (vertex_normals(mesh) if normals else {}) | mesh.columns
    return Table({name: np.concatenate([vertices[name], values]) for name, values in sample.columns.items()})


def _check_unused(table: Table, cloud: Cloud, trained: dict[str, Any]) -> None:
    """Columns that training set aside are expected. Of the others, a nameless one may well be a mistake."""
    expected = {table.find(name) for name in (*trained.get("unused", ()), *channels.LABELS)}
    if "label_column" in trained:
        expected.add(table.find(trained["label_column"]))
    extra = [name for name in cloud.unused if name not in expected]
    if any(map(channels.is_positional, extra)):
        raise ValueError(
            f"has {len(table.columns)} channels without names, but the model takes {len(cloud.channels)} "
            f"({listing(cloud.channels)}); --columns names them"
        )
    if extra:
        notice(f"columns that the model does not use: {listing(extra)}")
