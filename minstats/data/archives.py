"""Unpacking ZIP and tar archives: plain files only, within limits, and only inside their own folder."""

import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from minstats.data import limits
from minstats.data.atomic import atomically
from minstats.data.cache import cache_folder, digest, stat_digest
from minstats.data.messages import error_context

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(SUFFIXES)


def unpacked(archive: Path) -> Path:
    """A folder in the cache with the archive's files, unpacked anew if the archive has changed."""
    home = cache_folder() / "unpacked" / digest(str(archive.resolve()))
    folder = home / stat_digest([archive.resolve()])[:8] / (archive.name.partition(".")[0] or "archive")
    if not folder.is_dir():
        with error_context(archive):
            shutil.rmtree(home, ignore_errors=True)
            with atomically(folder) as temporary:
                _unpack(archive, temporary)
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    total = 0
    for count, (name, size, open_member) in enumerate(_members(archive), 1):
        total += size
        if total > limits.MAX_ARCHIVE_BYTES or count > limits.MAX_ARCHIVE_FILES:
            raise ValueError(
                f"unpacks to more than the limit of {limits.MAX_ARCHIVE_BYTES:,} bytes "
                f"or {limits.MAX_ARCHIVE_FILES:,} files"
            )
        path = PureWindowsPath(name)  # It parses both kinds of slash, and drive letters.
        if path.anchor or ".." in path.parts or any(":" in part for part in path.parts):
            raise ValueError(f"holds {name!r}, which would be unpacked outside its folder")
        target = folder.joinpath(*path.parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        source = open_member()
        assert source is not None
        with source, target.open("wb") as file:
            shutil.copyfileobj(source, file)


def _members(archive: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, partial(zipped.open, entry)
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile():
                    yield member.name, member.size, partial(tar.extractfile, member)
                elif not member.isdir():
                    raise ValueError(f"holds {member.name!r}, which is a link or a device, not a plain file")
