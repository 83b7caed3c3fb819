"""A data set from its name, or from a path whose layout is detected."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data import archives
from minstats.data.cloud import Cloud
from minstats.data.columns.channels import XYZ, canonical
from minstats.data.columns.labels import UNLABELLED
from minstats.data.columns.schema import Schema
from minstats.data.dataset import SPLIT_NAMES, TASK_NAMES, Dataset, IgnoreLabel, Options, Split, TaskName, listed
from minstats.data.finding import IGNORED_NAMES
from minstats.data.formats import arrays, las
from minstats.data.frames import is_frame, path_or_table, table_of
from minstats.data.layouts import folders, images, long_table, resampled, shapenet, stacks
from minstats.data.messages import Message, error_context, listing
from minstats.data.named import downloads
from minstats.data.named.recipes import RECIPES
from minstats.data.named.shapes import make_shape_parts, make_shapes
from minstats.data.surface import MESH_POINTS
from minstats.data.tiles import are_scenes, as_tile, tiled
from minstats.errors import MinstatsError

NAMES = ("shapes", "shape-parts", "digits", *downloads.SOURCES)
FRAME_NAME = "data frame"  # What a data set is called if it is a data frame, and so has no path.
SCENE_SUFFIXES = (*las.SUFFIXES, ".ply", ".pcd")  # A lone file of these formats is a scene to segment.
# Each generated data set's task, its generator, and the number of its training sets and of its test sets.
GENERATED: dict[str, tuple[TaskName, Callable[..., Split], int, int]] = {
    "shapes": ("classify", make_shapes, 1600, 400),
    "shape-parts": ("segment", make_shape_parts, 800, 200),
}


def load_dataset(
    name_or_path: Any,
    *,
    task: TaskName | None = None,
    features: str | Sequence[str] | None = None,
    set_column: str | int | None = None,
    label_column: str | int | Sequence[str] | None = None,
    groups: str | None = None,
    columns: str | Sequence[str] | None = None,
    points: int | None = None,
    testing: bool = False,
    ignore_label: IgnoreLabel = UNLABELLED,
    labels: Any = None,
    name_column: str | int | None = None,
    covariates: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    tile: float | str = "auto",
    schema: Schema | None = None,
) -> Dataset:
    """Load a data set by its name, or from a folder, a table, an archive or one long data frame.

    A column is given by its name, or by its number counting from 1. A list of columns may be one string with commas,
    and may hold ranges such as "3-168".

    Parameters
    ----------
    name_or_path : str, path or data frame
        What to load. A path that exists wins over a data set's name.
    task : {"classify", "segment", "regress"}, optional
        It is needed only where the labels leave it open.
    features : list of columns, optional
        The columns that the net sees. By default it sees every measurement that all the files have.
    set_column : column, optional
        The column of a long table that says which set each row belongs to.
    label_column : column or list of columns, optional
        The column of the labels. Several columns are regressed together.
    groups : str, optional
        What keeps related sets on one side of a split. It is a column of the table or the sheet, an array of a stack,
        or for a folder a regular expression that finds the group in a file's path.
    columns : list of str, optional
        Names for the columns of files that have no header.
    points : int, optional
        How many points to draw from each mesh, if more than 2,048.
    testing : bool
        Whether to look at the test split first, so that the training files need not be read.
    ignore_label : label, list of labels or None
        The label of unlabelled points. To segment, a point whose label is empty, or a LAS point of class 0, is given
        the first of them. With None, class 0 stays 0 and an empty label is an error.
    labels : path or data frame, optional
        A sheet with a row for each file or set, which gives its label and perhaps its split and group.
    name_column : column, optional
        The column of the sheet that names the files or sets. By default it is the one that matches their names.
    covariates : list of columns
        Further columns of the sheet, which every point of a set gets as channels.
    exclude : list of columns
        Columns to leave out of the features.
    tile : float, "auto" or "none"
        The width of the tiles that scenes are cut into for training. On "auto" they stay whole, and `fit` cuts them.
    schema : Schema, optional
        A model's `schema_`. The data then gets that model's channels, and the options of its training are the defaults.

    Examples
    --------
    >>> import pandas as pd
    >>> cells = pd.DataFrame({"patient": list("aabb"), "CD4": [0.5, 0.7, 2.5, 2.1], "label": [0, 0, 1, 1]})
    >>> data = ms.load_dataset(cells, set_column="patient")
    >>> data.task, data.channels, data.train.labels.tolist()
    ('classify', ('CD4',), [0, 1])
    """
    if task not in (None, *TASK_NAMES):
        raise MinstatsError(f"task must be one of {', '.join(TASK_NAMES)}, not {task!r}")
    name = FRAME_NAME if is_frame(name_or_path) else os.fspath(name_or_path)
    with error_context(name):
        options = Options(
            task=task,
            features=listed(features) or None,
            set_column=_as_text(set_column),
            label_column=_as_text(label_column),
            groups=_as_text(groups),
            columns=listed(columns) or None,
            points=max(points or 0, MESH_POINTS),
            testing=testing,
            ignored=_ignored_labels(ignore_label),
            labels=None if labels is None else path_or_table(labels),
            name_column=_as_text(name_column),
            covariates=listed(covariates),
            exclude=listed(exclude),
            tile=as_tile(tile),
        )
        if schema:
            options = _as_in_training(options, schema, name)
        _check_sheet_is_given(options)

        path = Path(name)
        if is_frame(name_or_path):
            dataset = long_table.long_table(path, options, table_of(name_or_path))
            return _tiled(dataset, path, options)
        if os.path.exists(name):
            return _from_path(path, options)
        if name in downloads.SOURCES:
            dataset = _from_path(downloads.download(name), options)
            return replace(dataset, name=name, recipe=dict(RECIPES[name]))
        if name in GENERATED:
            return _benchmark_with_options(_generated(name), options)
        if name == "digits":
            return _benchmark_with_options(images.digits(), options)
        raise ValueError(f"no such file or folder, and not one of the data sets {', '.join(NAMES)}")


def _as_text(columns: str | int | Sequence[str] | None) -> str | None:
    """Spell one column, or several, as the command line would."""
    if columns is None:
        return None
    if isinstance(columns, str | int):
        return str(columns)
    return ",".join(listed(columns))


def _ignored_labels(ignore_label: IgnoreLabel) -> tuple[str, ...]:
    if ignore_label is None:
        return ()
    labels = np.array(ignore_label, object).flat  # It may be one label or several.
    return tuple(map(str, labels))


def _check_sheet_is_given(options: Options) -> None:
    needed = list(options.covariates)
    if options.name_column:
        needed.append(options.name_column)
    if needed and options.labels is None:
        raise ValueError(Message(f"needs a sheet with the columns {listing(needed)}", "`labels` names it"))


def _as_in_training(options: Options, schema: Schema, name: str) -> Options:
    """Take the schema's channels, and its other columns wherever the options name none."""
    defaults = schema
    is_one_table = name == FRAME_NAME or os.path.isfile(name)
    if schema.set_column and not is_one_table:
        defaults = Schema()  # A long table's columns fit no folder.

    sheet = options.labels
    if not sheet and schema.sheet and Path(name, schema.sheet).is_file():
        sheet = Path(name, schema.sheet)
    labels_in_sheet = ",".join(schema.targets) if sheet else None
    return replace(
        options,
        schema=schema,
        features=schema.channels or options.features,
        set_column=options.set_column or defaults.set_column,
        label_column=options.label_column or labels_in_sheet or defaults.label_column,
        columns=options.columns or defaults.columns or None,
        labels=sheet,
        covariates=schema.covariates,
    )


def _generated(name: str) -> Dataset:
    task, make, training_sets, test_sets = GENERATED[name]
    return Dataset(
        name=name,
        task=task,
        channels=XYZ,
        loaders={"train": partial(make, training_sets, seed=0), "test": partial(make, test_sets, seed=1)},
        recipe=dict(RECIPES[name]),
    )


def _from_path(path: Path, options: Options) -> Dataset:
    """Load a file, a folder or an archive of either."""
    if archives.is_archive(path):
        path = archives.unpacked(path)
        # Most archives wrap their contents in one folder.
        entries = [entry for entry in path.iterdir() if not IGNORED_NAMES.fullmatch(entry.name)]
        if len(entries) == 1 and entries[0].name.lower() not in SPLIT_NAMES:
            path = entries[0]
    return _tiled(_by_layout(path, options), path, options)


def _tiled(dataset: Dataset, path: Path, options: Options) -> Dataset:
    """Cut scenes into tiles of the width that was asked for, or else mark surveys so that `fit` cuts them."""
    if options.testing or options.tile == "none" or "train" not in dataset.loaders:
        return dataset
    if options.tile != "auto":
        return tiled(dataset, float(options.tile))
    if dataset.task != "segment" or dataset.recipe:  # A benchmark's recipe already says how to train on it.
        return dataset
    names = dataset.train.names
    is_one_scene = names == [str(path)]
    are_surveys = is_one_scene or all(Path(name).suffix.lower() in las.SUFFIXES for name in names)
    if are_surveys and are_scenes(dataset.train.clouds, dataset.channels):
        dataset.recipe = {"kind": "scenes"}  # `fit` then chooses the width of their tiles.
    return dataset


def _by_layout(path: Path, options: Options) -> Dataset:
    """Detect how a path is laid out, and hand it to that layout's loader."""
    if not path.is_dir():
        return _from_one_file(path, options)
    if options.set_column is not None:
        raise ValueError(Message("is a folder, where each file is a set", "`set_column` is for one long table"))
    if options.labels:
        return folders.folder_of_files(path, options)
    if images.is_mnist(path):
        return _benchmark_with_options(images.mnist(path), options)
    if images.is_cifar10(path):
        return _benchmark_with_options(images.cifar10(path), options)
    if shapenet.is_shapenet(path):
        return _benchmark_with_options(shapenet.shapenet_part(path), options)
    if resampled.list_prefix(path):
        return resampled.resampled(path, options)
    if stacks.split_files(path):
        return stacks.stacks(path, options)
    return folders.folder_of_files(path, options)


def _from_one_file(path: Path, options: Options) -> Dataset:
    """Load a file as one scene, as a stack of sets, or as a long table."""
    if options.set_column is None and not options.labels:
        suffix = path.suffix.lower()
        if suffix in SCENE_SUFFIXES or options.tile != "auto":
            return folders.from_files(path, {"train": [path]}, replace(options, task=options.task or "segment"))
        if suffix in arrays.SUFFIXES:
            return stacks.stacks(path, options)
    return long_table.long_table(path, options)


def _benchmark_with_options(dataset: Dataset, options: Options) -> Dataset:
    """Give a benchmark the chosen features, and refuse options that would change its task, labels or layout."""
    if options.task not in (None, dataset.task):
        raise ValueError(f"its task is to {dataset.task}, not to {options.task}")
    if options.labels or options.exclude:
        raise ValueError(Message("has its own labels and channels", "`features` chooses among those"))
    # A schema may bring columns along from the files that it was fitted on.
    names_columns = options.set_column or options.label_column or options.columns
    if options.groups or (names_columns and options.schema == Schema()):
        raise ValueError("has a fixed layout, so it takes no set column, label column, groups or column names")
    if options.features is None:
        return dataset
    channels = tuple(canonical(options.features))

    def load(name: str) -> Split:
        split = dataset.loaders[name]()
        clouds = {f"{dataset.name}, set {i}": Cloud(points, dataset.channels) for i, points in enumerate(split.clouds)}
        return replace(split, clouds=Schema(channels).apply(dataset.name, clouds))

    return replace(dataset, channels=channels, loaders={name: partial(load, name) for name in dataset.loaders})
