"""Unpacking ZIP and tar archives: plain files only, within limits, and only inside their own folder."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, cast

from minstats.atomic import atomically
from minstats.data import limits
from minstats.data.cache import cache_folder, digest, private_folder, stat_digest
from minstats.data.formats.zips import open_member, open_zip
from minstats.data.messages import error_context, failing_as

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
DAMAGED = "is a truncated or damaged archive"
CHUNK = 1 << 20

Member = tuple[str, int, Callable[[], IO[bytes] | None]]  # A file's name, its size, and what opens it.


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(SUFFIXES)


def unpacked(archive: Path) -> Path:
    """A folder in the cache with the archive's files, unpacked anew if the archive has changed."""
    with error_context(cache_folder()):
        home = private_folder("unpacked") / digest(str(archive.resolve()))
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
    for count, (name, size, open_source) in enumerate(_members(archive), 1):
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
        source = open_source()
        assert source is not None
        with source, target.open("wb") as file:
            while chunk := _read(source):
                file.write(chunk)


def _read(source: IO[bytes]) -> bytes:
    """Apart from the writing, so that a full disk is not taken for a damaged archive."""
    with failing_as(DAMAGED):
        return source.read(CHUNK)


def _members(archive: Path) -> Iterator[Member]:
    with archive.open("rb") as file:
        yield from _zip_members(file) if archive.suffix.lower() == ".zip" else _tar_members(file)


def _zip_members(file: IO[bytes]) -> Iterator[Member]:
    with open_zip(file) as zipped:
        for entry in zipped.infolist():
            if not entry.filename.endswith("/"):
                yield entry.filename, entry.file_size, partial(open_member, zipped, entry)


def _tar_members(file: IO[bytes]) -> Iterator[Member]:
    with failing_as("truncated or damaged, or not a tar archive"):
        tar = tarfile.open(fileobj=file)  # noqa: SIM115
    with tar:
        while True:
            with failing_as(DAMAGED):
                member = tar.next()
            if member is None:
                break
            if member.isfile():
                yield member.name, member.size, partial(tar.extractfile, member)
            elif not member.isdir():
                raise ValueError(f"holds {member.name!r}, which is a link or a device, not a plain file")
        # tarfile stops in silence at a header that is cut or damaged. A whole archive ends in zeros, and reading
        # those to the end verifies a compressed one's checksum.
        rest = cast(IO[bytes], tar.fileobj)
        ending = _read(rest)
        if rest.tell() < tar.offset + tarfile.BLOCKSIZE or any(ending[: tarfile.BLOCKSIZE]):
            raise ValueError(DAMAGED)
        while _read(rest):
            pass
