"""Parsed and sampled clouds, kept in the user's cache folder until one of their files changes."""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.atomic import atomically
from minstats.data.cloud import Array, Cloud
from minstats.data.columns.labels import as_text, factorize, is_text
from minstats.data.messages import Message, collecting_notes, error_context, notice

VERSION = 7  # Raise it when a reader's results change.
MAX_WARNINGS = 5  # A folder may have a note for each of thousands of files.
OWNER_ONLY = 0o700
OWNER_ONLY_FILE = 0o600
PRIVATE = ("parsed", "unpacked")  # The cache's folders that hold copies of the user's data.


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("MINSTATS_CACHE") or user_cache_path("minstats")).expanduser()


def private_folder(name: str) -> Path:
    """Return one of the PRIVATE folders. All of them are closed to other users, even if they were there already.

    So is the cache folder itself, unless it holds other things too, as /tmp would.
    """
    root = cache_folder()
    root.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    wanted = root / name
    wanted.mkdir(OWNER_ONLY, exist_ok=True)
    entries = list(root.iterdir())
    private = [entry for entry in entries if entry.name in PRIVATE]
    for folder in private:
        folder.chmod(OWNER_ONLY)
    holds_nothing_else = private == entries
    if holds_nothing_else:
        root.chmod(OWNER_ONLY)
    return wanted


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with error_context(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def state_of(files: Sequence[Path]) -> str:
    """Hash the files' paths and contents. Sizes and times can miss a change: copying tools restore the times."""
    contents = [(str(file), file_digest(file)) for file in files if file.is_file()]  # The readers refuse the others.
    return digest((VERSION, contents))


def cached(
    root: Path, settings: object, files: Sequence[Path], read: Callable[[], dict[str, Cloud]]
) -> dict[str, Cloud]:
    """Return the result of `read` and issue its warnings, from the cache if they are there.

    There is one entry for each `root` and `settings`, which is rebuilt when any of `files` changes.
    """
    try:
        entry = private_folder("parsed") / f"{digest((str(root.resolve()), settings))}.npz"
    except OSError as error:
        _cannot_cache(error)
        return read()
    state = state_of(files)
    messages: list[Message] = []
    try:
        clouds, messages = _load(entry, state)
    except Exception:  # Absent, stale, or damaged, on which zipfile and NumPy may raise any exception.
        with collecting_notes(messages):
            clouds = read()
        try:
            _store(entry, state, clouds, messages)
        except OSError as error:
            _cannot_cache(error)
    finally:  # Also if reading failed, since a note may tell why.
        for message in messages[:MAX_WARNINGS]:
            notice(message)
        unshown = len(messages) - MAX_WARNINGS
        if unshown > 0:
            notice(f"{root}: {unshown:,} more notes; `minstats describe FILE` shows a file's")
    return clouds


def _cannot_cache(error: OSError) -> None:
    notice(f"{cache_folder()}: cannot cache there ({error.strerror}); set MINSTATS_CACHE to a folder of your own")


def _store(entry: Path, state: str, clouds: dict[str, Cloud], messages: list[Message]) -> None:
    """Write the clouds as one NPZ file, which is far quicker to read than a file for each.

    The arrays of one field and type are joined into one member. The member `about` says, as JSON, how to cut them
    apart, and holds the words of text labels and each distinct description of columns once.
    """
    parts: dict[str, list[Array]] = defaultdict(list)
    schemas: dict[object, int] = {}
    index = []  # For each cloud: its name, its size, its schema's number, each field's member, and its labels' words.
    for name, cloud in clouds.items():
        labels = cloud.labels
        words = None
        if labels is not None and is_text(labels):
            words, codes = factorize(labels)
            labels = codes.astype(np.min_scalar_type(len(words)))
        fields = {"points": cloud.points.ravel(), "labels": labels, "missing": cloud.missing, "rows": cloud.rows}
        members = {}
        for field, array in fields.items():
            if array is not None:
                member = f"{field}_{array.dtype.name}"
                members[field] = member
                parts[member].append(array)
        schema_number = schemas.setdefault(_schema_of(cloud), len(schemas))
        index.append((name, len(cloud.points), schema_number, members, words))
    notes = [(message.problem, message.hint) for message in messages]
    about = json.dumps([state, list(schemas), index, notes]).encode()
    joined: dict[str, Any] = {member: np.concatenate(arrays) for member, arrays in parts.items()}
    if entry.is_dir():
        shutil.rmtree(entry)
    with atomically(entry) as temporary, temporary.open("wb") as file:
        temporary.chmod(OWNER_ONLY_FILE)
        np.savez(file, about=np.frombuffer(about, np.uint8), **joined)


def _load(entry: Path, state: str) -> tuple[dict[str, Cloud], list[Message]]:
    """Read what `_store` wrote. An entry that is stale or damaged raises an exception."""
    with entry.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        if stored.zip.testzip():  # NumPy skips the checksum if a damaged header makes it stop short of the end.
            raise ValueError("a checksum differs")
        stored_state, schemas, index, notes = json.loads(stored["about"].tobytes())
        if stored_state != state:
            raise LookupError("a file has changed")
        unread = dict(stored)  # Each cloud in turn cuts its own values from the front of these.
    templates = [_empty_cloud(schema) for schema in schemas]
    clouds = {}
    for name, size, schema_number, members, words in index:
        template = templates[schema_number]
        width = len(template.channels)
        own = {}
        for field, member in members.items():
            length = size * width if field == "points" else size
            rest = unread[member]
            own[field] = rest[:length]
            unread[member] = rest[length:]
        own["points"] = own["points"].reshape(size, width)
        if words:
            own["labels"] = as_text(words, own["labels"])
        clouds[name] = replace(template, **own)
    return clouds, [Message(*note) for note in notes]


def _schema_of(cloud: Cloud) -> tuple[object, ...]:
    """Return all that a cloud holds beside its arrays, in a form that can be hashed and written as JSON."""
    return cloud.channels, cloud.unused, cloud.excluded, tuple(cloud.levels.items()), cloud.unclassified, cloud.naming


def _empty_cloud(schema: list[Any]) -> Cloud:
    """Build a cloud without points from what `_schema_of` gave, whose tuples JSON has turned into lists."""
    channels, unused, excluded, levels, unclassified, naming = schema
    return Cloud(
        points=np.empty(0),
        channels=tuple(channels),
        unused=tuple(unused),
        excluded=tuple(excluded),
        levels={channel: tuple(names) for channel, names in levels},
        unclassified=unclassified,
        naming=naming,
    )
