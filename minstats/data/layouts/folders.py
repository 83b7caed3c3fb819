"""A folder of files, one set each. Folder names give the split and, for classification, the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from minstats.data.cache import cached
from minstats.data.cloud import Array, Cloud
from minstats.data.columns.labels import folder_labels, to_common_type
from minstats.data.columns.numbers import check_grouping
from minstats.data.dataset import SPLIT_NAMES, Dataset, Options, TaskName
from minstats.data.finding import find_files, progress
from minstats.data.formats import text
from minstats.data.layouts.assembly import assemble
from minstats.data.layouts.study import Study
from minstats.data.layouts.targets import (
    has_several_labels,
    infer_task,
    is_mixed,
    known_labels,
    regression_target,
)
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.read import read_set, seg_file
from minstats.data.sheet import NameIndex
from minstats.errors import MinstatsError

LEGEND_NAME = re.compile(r"class|label|categor|names|legend|colou?r|synset", re.IGNORECASE)
MAX_LEGEND_BYTES = 2**16


def folder_of_files(root: Path, options: Options) -> Dataset:
    sheet = isinstance(options.labels, Path) and options.labels.resolve()
    files = [file for file in find_files(root) if not (sheet and file.name == sheet.name and file.resolve() == sheet)]
    if not files:
        raise MinstatsError(f"{root}: holds no files of points")
    study = Study.of(NameIndex.of_files(files), options) if options.labels else None
    splits: dict[str | None, list[Path]] = defaultdict(list)
    files = sorted(map(Path, study.rows)) if study else _without_strays(root, files)
    for file, (split, _) in _splits_and_folders(root, files).items():
        splits[(study and study.splits.get(str(file))) or split].append(file)
    if None in splits and "train" in splits:
        notice(f"{root}: skipped files in no train, val or test folder: {listing(splits.pop(None), 3)}")
    return from_files(root, {split or "train": paths for split, paths in splits.items()}, options, study)


def _without_strays(root: Path, files: list[Path]) -> list[Path]:
    if 0 < len(legends := set(filter(_is_legend, files))) <= len(files) / 2:
        notice(f"{root}: skipped lists of names: {listing(sorted(file.name for file in legends), 3)}")
        files = [file for file in files if file not in legends]
    inside = [file for file in files if len(file.parts) > len(root.parts) + 1]
    if 2 * len(inside) > len(files) > len(inside):
        loose = [file.name for file in files if file.parent == root]
        notice(f"{root}: skipped files that lie outside the folders: {listing(loose, 3)}")
        files = inside
    return files


def from_files(
    root: Path, splits: Mapping[str, Sequence[Path]], options: Options, study: Study | None = None
) -> Dataset:
    """`root` is the files' folder, or the only file."""
    reading = study.for_files() if study else options

    @cache
    def read(split: str) -> dict[str, Cloud]:
        files = splits[split]
        if not root.is_dir():  # One scene, of which the cache would hold a second copy.
            return _read_files(files, split, reading)
        settings = (split, str(root), reading.for_parsing())
        sources = [*files, *filter(None, map(seg_file, files))]
        return cached(root, settings, sources, partial(_read_files, files, split, reading))

    every = [file for files in splits.values() for file in files]
    folders = {str(file): own for file, (_, own) in _splits_and_folders(root, every).items()}
    first = read(options.first_split(splits))
    if not first:
        raise MinstatsError(f"{root}: holds no files of points")
    if study and not study.targets and not any(folders.values()) and next(iter(first.values())).labels is None:
        raise MinstatsError(f"{study.sheet.path}: has no column left for the labels, and the files have none either")
    task = study.task() if study and study.targets else options.task or _infer_task(root, first, folders, options)
    names = {split: list(map(str, files)) for split, files in splits.items()}
    by_folder = task != "segment" and not options.label_column and all(folders[name] for name in first)
    labels = partial(_labels_by_folder, root, task, folders) if by_folder else None
    pattern, trained = reading.groups, options.schema.group_pattern
    if pattern is None and trained and all(re.search(trained, file.relative_to(root).as_posix()) for file in every):
        pattern = trained
    groups = None if pattern is None else _groups(root, every, pattern)
    return assemble(
        root, names, read, options, task=task, labels=labels, groups=groups, study=study, group_pattern=pattern
    )


def _splits_and_folders(root: Path, files: Sequence[Path]) -> dict[Path, tuple[str | None, list[str]]]:
    """Each file's split, and its other folders, of which the first is its class: CLASS/train and train/CLASS both work.

    A folder is a split if it stands alone or beside another split. Beside only bus and car, train is a class.
    """
    places = {file: file.parts[len(root.parts) : -1] for file in files}
    siblings = defaultdict(set)
    for place in set(places.values()):
        for depth, name in enumerate(place):
            siblings[place[:depth]].add(name.lower())
    split_folders = {
        parent for parent, names in siblings.items() if len(names & SPLIT_NAMES.keys()) >= min(2, len(names))
    }

    def parted(place: tuple[str, ...]) -> tuple[str | None, list[str]]:
        at = next(
            (i for i, name in enumerate(place) if place[:i] in split_folders and name.lower() in SPLIT_NAMES), None
        )
        return (None, list(place)) if at is None else (SPLIT_NAMES[place[at].lower()], [*place[:at], *place[at + 1 :]])

    return {file: parted(place) for file, place in places.items()}


def _read_files(files: Sequence[Path], split: str, options: Options) -> dict[str, Cloud]:
    usual_suffix = Counter(file.suffix.lower() for file in files).most_common(1)[0][0]
    clouds = {}
    for file in progress(files, split):
        try:
            names = options.features, options.label_column, options.columns
            clouds[str(file)] = read_set(file, *names, options.points, exclude=options.exclude, text=True)
        except MinstatsError as error:
            if file.suffix.lower() != ".txt" or usual_suffix == ".txt" or options.labels:
                raise
            notice(f"{error}; skipped, as it may not be data")
    return clouds


def _is_legend(file: Path) -> bool:
    """Whether a file lists the classes: it is named so, and each line has a name of its own and no fraction."""
    if file.suffix.lower() not in text.SUFFIXES or not LEGEND_NAME.search(file.stem):
        return False
    with error_context(file):
        if not file.is_file() or file.stat().st_size > MAX_LEGEND_BYTES:
            return False
        lines = [line for line in text.lines_of(file) if line.strip()]
    words = [tuple(re.findall(r"[^\W\d_]{2,}\w*", line)) for line in lines]
    return all(words) and len(set(words)) == len(words) > 0 and not any(re.search(r"\d\.\d", line) for line in lines)


def _infer_task(root: Path, clouds: dict[str, Cloud], folders: Mapping[str, list[str]], options: Options) -> TaskName:
    by_class = defaultdict(list)
    for name, cloud in clouds.items():
        if folders[name]:
            by_class[folders[name][0]].append(known_labels(cloud, options.ignored))
    if options.label_column or len(by_class) < 2:
        return infer_task(root, clouds, options.ignored)
    if any(map(has_several_labels, clouds.values())) and any(map(seg_file, map(Path, clouds))):
        return "segment"
    if any(is_mixed(np.concatenate(to_common_type(labels))) for labels in by_class.values()):
        problem = f"{root}: has both a folder for each class and a label for each point"
        raise MinstatsError(Message(problem, 'pass `task="classify"` or `task="segment"`'))
    # Areas, rooms or subjects are as likely as classes to be the outermost of several folders.
    if deep := next((name for name in clouds if len(folders[name]) > 1), None):
        problem = (
            f"{root}: its files lie in folders within folders, as {Path(deep).relative_to(root)} does, so it is "
            f"unclear whether {listing(by_class, 3)} are classes"
        )
        hint = 'if they are, pass `task="classify"`; to segment, make each scene one file with a column named label'
        raise MinstatsError(Message(problem, hint))
    return "classify"


def _labels_by_folder(root: Path, task: TaskName, folders: Mapping[str, list[str]], names: Collection[str]) -> Array:
    for name in names:
        if not folders[name]:
            raise MinstatsError(f"{name}: lies in no class's folder")
    # Whether names are numbers is decided over all splits, so that they agree.
    classes = sorted({own[0] for own in folders.values() if own})
    if task == "regress":
        with error_context(root):
            check_grouping(classes)
        return np.array([regression_target(name, folders[name][0]) for name in names])
    labels = dict(zip(classes, folder_labels(classes), strict=True))
    return np.array([labels[folders[name][0]] for name in names])


def _groups(root: Path, files: Sequence[Path], pattern: str) -> dict[str, str]:
    """Each file's group: what the pattern's first parentheses, or else all of it, match in the file's path."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        problem = f"{pattern!r}: not a regular expression: {error}"
        raise MinstatsError(Message(problem, "for a folder, `groups` must be one")) from error
    groups = {}
    for file in files:
        match = expression.search(file.relative_to(root).as_posix())
        if match is None:
            problem = f"{file}: its path does not match {pattern!r}"
            raise MinstatsError(Message(problem, "`groups` must match every file"))
        groups[str(file)] = match[1 if expression.groups else 0]
    return groups
