"""A folder of files, one set each. Folder names give the split and, for classification, the class."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from minstats.data.cache import cached
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, Split, TaskName, check_groups
from minstats.data.finding import find_files, progress
from minstats.data.labels import folder_labels
from minstats.data.layouts.features import select, shared_channels
from minstats.data.layouts.targets import has_mixed_labels, infer_task, labels_for, regression_target
from minstats.data.messages import Message, listing, notice
from minstats.data.read import read_cloud, seg_file
from minstats.errors import MinstatsError


def folder_of_files(root: Path, options: Options) -> Dataset:
    files = find_files(root)
    if not files:
        raise MinstatsError(f"{root}: holds no files of points")
    inside = [file for file in files if len(file.parts) > len(root.parts) + 1]
    if 2 * len(inside) > len(files) > len(inside):
        loose = [file.name for file in files if file.parent == root]
        notice(f"{root}: skipped files that lie outside the folders: {listing(loose, 3)}")
        files = inside
    splits: dict[str | None, list[Path]] = defaultdict(list)
    for file in files:
        splits[_split_and_class(root, file)[0]].append(file)
    if None in splits and "train" in splits:
        notice(f"{root}: skipped files in no train, val or test folder: {listing(splits.pop(None), 3)}")
    return from_files(root, {split or "train": paths for split, paths in splits.items()}, options)


def from_files(root: Path, splits: Mapping[str, Sequence[Path]], options: Options) -> Dataset:
    @cache
    def read(split: str) -> dict[str, Cloud]:
        files = splits[split]
        settings = (split, str(root), replace(options, task=None, groups=None, testing=False))
        sources = [*files, *filter(None, map(seg_file, files))]
        return cached(root, settings, sources, partial(_read_files, files, split, options))

    classes = {str(file): _split_and_class(root, file)[1] for files in splits.values() for file in files}
    first = read(options.first_split(splits))
    channels, unused = shared_channels(root, first)
    task = options.task or _infer_task(root, first, classes, options)
    by_folder = task != "segment" and not options.label_column and all(classes[name] for name in first)

    def load(split: str) -> Split:
        clouds = read(split)
        return Split(
            clouds=[select(name, cloud, channels) for name, cloud in clouds.items()],
            labels=_labels_by_folder(task, clouds, classes) if by_folder else labels_for(task, clouds),
            names=list(clouds),
            groups=[groups[name] for name in clouds] if groups else None,
        )

    groups = _groups(root, splits, options.groups) if options.groups else None
    loaders = {split: partial(load, split) for split in splits}
    return Dataset(root.resolve().name, task, channels, {**loaders}, unused=unused)


def _split_and_class(root: Path, file: Path) -> tuple[str | None, str | None]:
    """A file's split and class: CLASS/train/FILE and train/CLASS/FILE both work."""
    folders = file.parts[len(root.parts) : -1]
    split = next((SPLIT_NAMES[name.lower()] for name in folders if name.lower() in SPLIT_NAMES), None)
    return split, next((name for name in folders if name.lower() not in SPLIT_NAMES), None)


def _read_files(files: Sequence[Path], split: str, options: Options) -> dict[str, Cloud]:
    usual_suffix = Counter(file.suffix.lower() for file in files).most_common(1)[0][0]
    clouds = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*columns not used")  # Issued once, for the whole data set.
        for file in progress(files, split):
            try:
                clouds[str(file)] = read_cloud(
                    file,
                    channels=options.features,
                    label_column=options.label_column,
                    columns=options.columns,
                    points=options.points,
                )
            except MinstatsError as error:
                if file.suffix.lower() != ".txt" or usual_suffix == ".txt":
                    raise
                notice(f"{error}; skipped, as it may not be data")
    return clouds


def _infer_task(root: Path, clouds: dict[str, Cloud], classes: Mapping[str, str | None], options: Options) -> TaskName:
    folders = {classes[name] for name in clouds}
    if options.label_column or len(folders - {None}) < 2:
        return infer_task(root, clouds)
    if not any(map(has_mixed_labels, clouds.values())):
        return "classify"
    if any(seg_file(Path(name)) for name in clouds):
        return "segment"
    problem = f"{root}: has both a folder for each class and a label for each point"
    raise MinstatsError(Message(problem, 'pass `task="classify"` or `task="segment"`'))


def _labels_by_folder(task: TaskName, clouds: dict[str, Cloud], classes: Mapping[str, str | None]) -> Array:
    for name in clouds:
        if classes[name] is None:
            raise MinstatsError(f"{name}: lies in no class's folder")
    if task == "regress":
        return np.array([regression_target(name, classes[name]) for name in clouds])
    # Whether names are numbers is decided over all splits, so that they agree.
    folders = sorted({name for name in classes.values() if name is not None})
    labels = dict(zip(folders, folder_labels(folders), strict=True))
    return np.array([labels[classes[name] or ""] for name in clouds])


def _groups(root: Path, splits: Mapping[str, Sequence[Path]], pattern: str) -> dict[str, str]:
    """Each file's group: what the pattern's first parentheses, or else all of it, match in the file's path."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        problem = f"{pattern!r}: not a regular expression: {error}"
        raise MinstatsError(Message(problem, "for a folder, `groups` must be one")) from error
    groups = {}
    for files in splits.values():
        for file in files:
            match = expression.search(file.relative_to(root).as_posix())
            if match is None:
                problem = f"{file}: its path does not match {pattern!r}"
                raise MinstatsError(Message(problem, "`groups` must match every file"))
            groups[str(file)] = match[1 if expression.groups else 0]
    check_groups(root, {split: [groups[str(file)] for file in files] for split, files in splits.items()})
    return groups
