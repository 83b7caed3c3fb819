"""Which files the commands wrote, so that they replace no others."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from minstats.atomic import atomically
from minstats.data.cache import file_digest
from minstats.data.messages import error_context
from minstats.errors import MinstatsError

LEDGER_FILE = ".minstats-written"


def not_ours(path: Path) -> MinstatsError:
    """Return the error that refuses to replace a file of the user's."""
    return MinstatsError(
        f"{path}: exists, and minstats did not write it or it has changed since; move it, or pass another --out"
    )


class Ledger:
    """A hidden file in each folder of outputs has a line for every output: a hash of its content, and its name."""

    def __init__(self) -> None:
        self._entries = cache(_read_entries)  # Each folder's file is read once.
        self._inputs: set[str] = set()

    def protect(self, inputs: Iterable[Path]) -> None:
        """Never replace these, even those that are earlier outputs."""
        self._inputs.update(map(os.path.realpath, inputs))

    def lists(self, path: Path) -> bool:
        """Return whether an output was ever written at `path`."""
        return bool(self._digests(path))

    def wrote(self, path: Path) -> bool:
        """Return whether `path` is an output that nobody has changed."""
        return self.lists(path) and path.is_file() and file_digest(path) in self._digests(path)

    def check(self, path: Path) -> None:
        """Refuse unless `path` can be written without loss. Call it before the work, too."""
        nearest_existing = next(filter(Path.exists, path.parents))
        if not nearest_existing.is_dir():
            raise MinstatsError(f"{nearest_existing}: is not a folder; pass another --out")
        if os.path.realpath(path) in self._inputs:
            raise MinstatsError(f"{path}: is an input, and the output would replace it; pass another --out")
        if os.path.lexists(path) and not self.wrote(path):
            raise not_ours(path)

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path to write to, which then replaces `path`."""
        with error_context(path), atomically(path) as temporary:
            yield temporary
            self.check(path)
            # Entered before the rename, so that whenever a kill comes, the file at `path` is in the ledger.
            self.enter(path, temporary)

    def enter(self, path: Path, content: Path) -> None:
        """Record that the bytes of the file `content` are ours under the name `path`."""
        digest = file_digest(content)
        digests = self._digests(path)
        if digest not in digests:
            with (path.parent / LEDGER_FILE).open("a", encoding="ascii") as file:  # Two commands may append at once.
                file.write(f"{digest} {_name_of(path)}\n")
            digests.add(digest)

    def _digests(self, path: Path) -> set[str]:
        """Return the hashes of all the outputs that were ever written at `path`."""
        return self._entries(path.parent)[_name_of(path)]


def _read_entries(folder: Path) -> defaultdict[str, set[str]]:
    """Return the hashes that a folder's ledger has for each name."""
    entries = defaultdict(set)
    file = folder / LEDGER_FILE
    if file.is_file():
        for line in file.read_text("latin-1").splitlines():
            digest, _, name = line.partition(" ")
            entries[name].add(digest)
    return entries


def _name_of(path: Path) -> str:
    """Return a file's name as one line of ASCII, without letter case, which Windows and macOS ignore."""
    return ascii(path.name.casefold())
