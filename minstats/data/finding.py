"""Finding the point files in a folder."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import TypeVar

from minstats.data.messages import error_context, listing, notice
from minstats.data.read import LABEL_SUFFIXES, SUFFIXES
from minstats.data.suffixes import suffix_of

T = TypeVar("T")

# What operating systems, spreadsheets and authors leave beside the data.
IGNORED_NAMES = re.compile(
    r"\..*|~\$.*|__MACOSX|__pycache__|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.(txt|md|rst))?", re.IGNORECASE
)
SIDECAR_SUFFIXES = (*LABEL_SUFFIXES, ".mtl")


def find_files(folder: Path) -> list[Path]:
    """List every file that can be read, at any depth, in order. Files of other kinds are named in a warning."""

    def fail(error: OSError) -> None:
        """Report a folder that cannot be listed, which os.walk would skip in silence."""
        with error_context(error.filename):
            raise error

    files: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        here = Path(parent)
        if folders:
            # Linked folders are followed, unless they lead back to one that holds them.
            above = {path.resolve() for path in (here, *here.parents)}
            folders[:] = [name for name in _not_ignored(folders) if (here / name).resolve() not in above]
        for name in _not_ignored(names):
            path = here / name
            suffix = suffix_of(path)
            if suffix in SUFFIXES:
                files.append(path)
            elif suffix not in SIDECAR_SUFFIXES:
                others.append(path)
    if others:
        skipped = listing((path.relative_to(folder) for path in others), 3)
        notice(f"{folder}: skipped files of a kind that minstats does not read: {skipped}")
    return files


def _not_ignored(names: Iterable[str]) -> list[str]:
    return sorted(filterfalse(IGNORED_NAMES.fullmatch, names))


def progress(files: Sequence[T], split: str) -> Iterable[T]:
    """Go through the files with a bar, which shows only on a terminal, and only if reading takes a while."""
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(files, f"reading {split}", unit="file", delay=1, leave=False, disable=None)
    return bar
