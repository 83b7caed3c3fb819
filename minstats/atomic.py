"""Atomic writes: after a crash at any moment, a path holds all of its old content or all of the new."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 1)  # The waits before each further try of a rename.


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
        _rename(temporary, path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary, ignore_errors=True)
        else:
            temporary.unlink(missing_ok=True)


def _rename(source: Path, target: Path) -> None:
    """Windows refuses while any program has either file open, as a virus scanner does for a moment. So try again."""
    for seconds in RETRY_SECONDS:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(seconds)
    source.replace(target)


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file that holds either all of this content or, after a crash, what it held before."""
    with atomically(path) as temporary:
        temporary.write_bytes(content)
