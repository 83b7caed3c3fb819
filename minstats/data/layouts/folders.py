"""A folder of files, one set each. Folder names give the split and, for classification, the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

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
WORD = re.compile(r"[^\W\d_]{2,}\w*")  # Two letters or more, which digits may follow.
MAX_LEGEND_BYTES = 2**16  # A list of classes is short, so a longer file is not read to see if it is one.

Folders = Mapping[str, Sequence[str]]  # Each file's folders other than its split, by the file's name.


class Place(NamedTuple):
    """A file's folders say which split it is in, and perhaps which class."""

    split: str | None
    folders: tuple[str, ...]  # Its other folders, of which the first is its class.


def folder_of_files(root: Path, options: Options) -> Dataset:
    """Load the files in and below a folder, with the splits that their folders or a sheet give."""
    files = find_files(root)
    if isinstance(options.labels, Path):
        sheet = options.labels.resolve()
        files = [file for file in files if file.name != sheet.name or file.resolve() != sheet]
    if not files:
        raise MinstatsError(f"{root}: holds no files of points")

    if options.labels:
        study = Study.of(NameIndex.of_files(files), options)
        files = sorted(map(Path, study.rows))
        splits_in_sheet = study.splits
    else:
        study = None
        files = _without_strays(root, files)
        splits_in_sheet = {}
    splits: dict[str | None, list[Path]] = defaultdict(list)
    for file, place in _places(root, files).items():
        split = splits_in_sheet.get(str(file), place.split)
        splits[split].append(file)
    if None in splits and "train" in splits:
        skipped = splits.pop(None)
        notice(f"{root}: skipped files in no train, val or test folder: {listing(skipped, 3)}")
    return from_files(root, {split or "train": paths for split, paths in splits.items()}, options, study)


def _without_strays(root: Path, files: list[Path]) -> list[Path]:
    """Leave out lists of class names, and files beside the folders, unless those are most of the files."""
    legends = set(filter(_is_legend, files))
    if legends and len(legends) <= len(files) / 2:
        names = sorted(file.name for file in legends)
        notice(f"{root}: skipped lists of names: {listing(names, 3)}")
        files = [file for file in files if file not in legends]
    loose = [file.name for file in files if file.parent == root]
    if loose and len(loose) < len(files) / 2:
        notice(f"{root}: skipped files that lie outside the folders: {listing(loose, 3)}")
        files = [file for file in files if file.parent != root]
    return files


def from_files(
    root: Path, splits: Mapping[str, Sequence[Path]], options: Options, study: Study | None = None
) -> Dataset:
    """Load files that are already sorted into splits. `root` is their folder, or the only file."""
    file_options = study.for_files() if study else options

    @cache
    def read(split: str) -> dict[str, Cloud]:
        files = splits[split]
        if not root.is_dir():  # One scene, of which the cache would hold a second copy.
            return _read_files(files, split, file_options)
        settings = (split, str(root), file_options.for_parsing())
        sources = [*files, *filter(None, map(seg_file, files))]
        return cached(root, settings, sources, partial(_read_files, files, split, file_options))

    all_files = [file for files in splits.values() for file in files]
    folders = {str(file): place.folders for file, place in _places(root, all_files).items()}
    first_clouds = read(options.first_split(splits))
    if not first_clouds:
        raise MinstatsError(f"{root}: holds no files of points")
    example, *_ = first_clouds.values()
    files_have_labels = any(folders.values()) or example.labels is not None
    if study and study.targets:
        task = study.task()
    elif study and not files_have_labels:
        raise MinstatsError(f"{study.sheet.path}: has no column left for the labels, and the files have none either")
    else:
        task = options.task or _infer_task(root, first_clouds, folders, options)
    by_folder = task != "segment" and not options.label_column and all(folders[name] for name in first_clouds)
    labels_of = partial(_labels_by_folder, root, task, folders) if by_folder else None

    pattern = file_options.groups
    trained_pattern = options.schema.group_pattern
    if pattern is None and trained_pattern and all(_search(trained_pattern, root, file) for file in all_files):
        pattern = trained_pattern
    groups = None if pattern is None else _groups(root, all_files, pattern)
    names = {split: list(map(str, files)) for split, files in splits.items()}
    return assemble(
        root, names, read, options, task=task, labels_of=labels_of, groups=groups, study=study, group_pattern=pattern
    )


def _places(root: Path, files: Sequence[Path]) -> dict[Path, Place]:
    """Find each file's split among its folders, so that CLASS/train and train/CLASS both work.

    A folder is a split if it stands alone or beside another split. Beside only bus and car, train is a class.
    """
    paths = {file: file.parts[len(root.parts) : -1] for file in files}
    subfolders = defaultdict(set)
    for folders in set(paths.values()):
        for depth, name in enumerate(folders):
            subfolders[folders[:depth]].add(name.lower())

    def place_of(folders: tuple[str, ...]) -> Place:
        for depth, name in enumerate(folders):
            above = folders[:depth]
            siblings = subfolders[above]
            split = SPLIT_NAMES.get(name.lower())
            stands_alone = len(siblings) == 1
            is_beside_a_split = len(siblings.intersection(SPLIT_NAMES)) > 1
            if split and (stands_alone or is_beside_a_split):
                below = folders[depth + 1 :]
                return Place(split, above + below)
        return Place(None, folders)

    return {file: place_of(folders) for file, folders in paths.items()}


def _read_files(files: Sequence[Path], split: str, options: Options) -> dict[str, Cloud]:
    """Read each file as a set. An unreadable .txt file among files of another format may be a note, and is skipped."""
    suffixes = Counter(file.suffix.lower() for file in files)
    [(usual_suffix, _)] = suffixes.most_common(1)
    clouds = {}
    for file in progress(files, split):
        try:
            clouds[str(file)] = read_set(
                file,
                options.features,
                options.label_column,
                options.columns,
                options.points,
                exclude=options.exclude,
                text=True,
            )
        except MinstatsError as error:
            if file.suffix.lower() != ".txt" or usual_suffix == ".txt" or options.labels:
                raise
            notice(f"{error}; skipped, as it may not be data")
    return clouds


def _is_legend(file: Path) -> bool:
    """Tell whether a file lists the classes: it is named so, and each line has its own name and no fraction."""
    if file.suffix.lower() not in text.SUFFIXES or not LEGEND_NAME.search(file.stem):
        return False
    with error_context(file):
        if not file.is_file() or file.stat().st_size > MAX_LEGEND_BYTES:
            return False
        lines = [line for line in text.lines_of(file) if line.strip()]
    names = [tuple(WORD.findall(line)) for line in lines]  # A line's name is all of its words.
    names_differ = len(set(names)) == len(names)
    has_fractions = any(re.search(r"\d\.\d", line) for line in lines)
    return bool(lines) and all(names) and names_differ and not has_fractions


def _infer_task(root: Path, clouds: dict[str, Cloud], folders: Folders, options: Options) -> TaskName:
    """Decide whether the labels are the names of the folders, or those of the points."""
    by_class = defaultdict(list)
    for name, cloud in clouds.items():
        if folders[name]:
            by_class[folders[name][0]].append(known_labels(cloud, options.ignored))
    if options.label_column or len(by_class) < 2:
        return infer_task(root, clouds, options.ignored)
    labels_vary_in_a_set = any(map(has_several_labels, clouds.values()))
    if labels_vary_in_a_set and any(seg_file(Path(name)) for name in clouds):
        return "segment"
    labels_of_each_folder = (np.concatenate(to_common_type(labels)) for labels in by_class.values())
    if any(map(is_mixed, labels_of_each_folder)):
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


def _labels_by_folder(root: Path, task: TaskName, folders: Folders, names: Collection[str]) -> Array:
    """Label each of these files with the name of its outermost folder."""
    class_of = {name: own[0] for name, own in folders.items() if own}
    for name in names:
        if name not in class_of:
            raise MinstatsError(f"{name}: lies in no class's folder")
    # Whether names are numbers is decided over all splits, so that they agree.
    classes = sorted(set(class_of.values()))
    if task == "regress":
        with error_context(root):
            check_grouping(classes)
        return np.array([regression_target(name, class_of[name]) for name in names])
    labels = dict(zip(classes, folder_labels(classes), strict=True))
    return np.array([labels[class_of[name]] for name in names])


def _search(pattern: str, root: Path, file: Path) -> re.Match[str] | None:
    """Look for a pattern in a file's path below the root, which is spelled alike on every system."""
    return re.search(pattern, file.relative_to(root).as_posix())


def _groups(root: Path, files: Sequence[Path], pattern: str) -> dict[str, str]:
    """Return each file's group: what the pattern's first parentheses, or else all of it, match in its path."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        problem = f"{pattern!r}: not a regular expression: {error}"
        raise MinstatsError(Message(problem, "for a folder, `groups` must be one")) from error
    groups = {}
    for file in files:
        match = _search(pattern, root, file)
        if match is None:
            problem = f"{file}: its path does not match {pattern!r}"
            raise MinstatsError(Message(problem, "`groups` must match every file"))
        groups[str(file)] = match[1] if expression.groups else match[0]
    return groups
