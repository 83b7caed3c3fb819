"""Finding the point files in a folder."""

import os
import re
from collections.abc import Iterable, Sequence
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
    """Every file that can be read, at any depth, in order. Files of other kinds are named in a warning."""

    def fail(error: OSError) -> None:
        with error_context(error.filename):
            raise error

    files: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        # Linked folders are followed, unless they lead back to one that holds them.
        here = Path(parent)
        above = {here.resolve(), *(path.resolve() for path in here.parents)} if folders else set()
        folders[:] = sorted(n for n in folders if not IGNORED_NAMES.fullmatch(n) and (here / n).resolve() not in above)
        for name in sorted(names):
            suffix = suffix_of(Path(name))
            if not IGNORED_NAMES.fullmatch(name) and suffix not in SIDECAR_SUFFIXES:
                (files if suffix in SUFFIXES else others).append(here / name)
    if others:
        skipped = listing((path.relative_to(folder) for path in others), 3)
        notice(f"{folder}: skipped files of a kind that minstats does not read: {skipped}")
    return files


def progress(files: Sequence[T], split: str) -> Iterable[T]:
    """A bar that shows only on a terminal, and only if reading takes a while."""
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(files, f"reading {split}", unit="file", delay=1, leave=False, disable=None)
    return bar
