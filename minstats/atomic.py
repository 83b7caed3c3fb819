"""Atomic writes: after a crash at any moment, a path holds all of its old content or all of the new."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path at which to make a file or a folder, and rename that to `path` on success.

    A file replaces an existing file. A folder cannot replace one that holds anything.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside `path`, since a rename is atomic only within a file system. Without its name, which may be too long.
    temporary = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        yield temporary
        if temporary.is_file():
            with temporary.open("rb+") as file:  # Windows syncs only a file that is open for writing.
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary, ignore_errors=True)
        else:
            temporary.unlink(missing_ok=True)


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file that holds either all of this content or, after a crash, what it held before."""
    with atomically(path) as temporary:
        temporary.write_bytes(content)
