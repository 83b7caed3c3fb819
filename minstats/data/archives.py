"""Unpacking ZIP and tar archives: plain files only, within limits, and only inside their own folder."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple, cast

from minstats.atomic import atomically
from minstats.data import limits
from minstats.data.cache import cache_folder, digest, private_folder, state_of
from minstats.data.formats.zips import open_member, open_zip
from minstats.data.messages import error_context, failing_as

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
DAMAGED = "is a truncated or damaged archive"
COPIED_AT_ONCE = 2**20  # Bytes, so that a member is never all in memory.


class Member(NamedTuple):
    """A plain file in an archive."""

    name: str
    size: int
    open: Callable[[], IO[bytes] | None]  # tarfile gives None only for what is no plain file.


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(SUFFIXES)


def unpacked(archive: Path) -> Path:
    """Return a folder in the cache with the archive's files, unpacked anew if the archive has changed.

    The folder is unpacked/<digest of the archive's path>/<digest of its content>/<its name>.
    """
    with error_context(cache_folder()):
        resolved = archive.resolve()
        all_versions = private_folder("unpacked") / digest(str(resolved))
    version = state_of([resolved])[:8]
    name = archive.name.partition(".")[0] or "archive"
    folder = all_versions / version / name
    if not folder.is_dir():
        with error_context(archive):
            shutil.rmtree(all_versions, ignore_errors=True)  # The earlier ones are stale.
            with atomically(folder) as temporary:
                _unpack(archive, temporary)
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    total = 0
    with archive.open("rb") as file:
        for count, member in enumerate(members(file), 1):
            total += member.size
            if total > limits.MAX_ARCHIVE_BYTES or count > limits.MAX_ARCHIVE_FILES:
                raise ValueError(
                    f"unpacks to more than the limit of {limits.MAX_ARCHIVE_BYTES:,} bytes "
                    f"or {limits.MAX_ARCHIVE_FILES:,} files"
                )
            _extract(member, folder)


def _extract(member: Member, folder: Path) -> None:
    """Write one member into the folder, unless its name leads out of that."""
    path = PureWindowsPath(member.name)  # It parses both kinds of slash, and drive letters.
    if path.anchor or ".." in path.parts or any(":" in part for part in path.parts):
        raise ValueError(f"holds {member.name!r}, which would be unpacked outside its folder")
    target = folder.joinpath(*path.parts)
    target.parent.mkdir(parents=True, exist_ok=True)
    source = member.open()
    assert source is not None
    with source, target.open("wb") as file:
        while chunk := _read(source):
            file.write(chunk)


def _read(source: IO[bytes]) -> bytes:
    """Read the next piece. This is apart from the writing, so that a full disk is not taken for damage."""
    with failing_as(DAMAGED):
        return source.read(COPIED_AT_ONCE)


def _zip_members(file: IO[bytes]) -> Iterator[Member]:
    with open_zip(file) as zipped:
        for entry in zipped.infolist():
            if not entry.filename.endswith("/"):
                yield Member(entry.filename, entry.file_size, partial(open_member, zipped, entry))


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
                yield Member(member.name, member.size, partial(tar.extractfile, member))
            elif not member.isdir():
                raise ValueError(f"holds {member.name!r}, which is a link or a device, not a plain file")
        _check_ending(tar)


def _check_ending(tar: tarfile.TarFile) -> None:
    """Check for the zeros that end a whole archive, since tarfile stops in silence at a cut or damaged header."""
    rest = cast("IO[bytes]", tar.fileobj)
    next_block = _read(rest)[: tarfile.BLOCKSIZE]
    is_cut = rest.tell() < tar.offset + tarfile.BLOCKSIZE
    if is_cut or any(next_block):
        raise ValueError(DAMAGED)
    while _read(rest):  # Reading to the end verifies a compressed archive's checksum.
        pass
