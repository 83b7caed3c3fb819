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
MAX_WARNINGS = 5
OWNER_ONLY = 0o700
PRIVATE = ("parsed", "unpacked")  # The cache's folders that hold copies of the user's data.


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("MINSTATS_CACHE") or user_cache_path("minstats")).expanduser()


def private_folder(name: str) -> Path:
    """One of the PRIVATE folders. All of them are closed to other users, even if they were there already.

    So is the cache folder itself, unless it holds other things too, as /tmp would.
    """
    root = cache_folder()
    root.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    (root / name).mkdir(OWNER_ONLY, exist_ok=True)
    entries = list(root.iterdir())
    private = [entry for entry in entries if entry.name in PRIVATE]
    for folder in private:
        folder.chmod(OWNER_ONLY)
    if private == entries:
        root.chmod(OWNER_ONLY)
    return root / name


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def stat_digest(files: Sequence[Path]) -> str:
    """A hash of the files' paths, sizes and times. It includes ctime, because copying tools restore mtime."""
    states = []
    for file in files:
        with error_context(file):
            status = file.stat()
        states.append((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return digest((VERSION, states))


def cached(
    root: Path, settings: object, files: Sequence[Path], read: Callable[[], dict[str, Cloud]]
) -> dict[str, Cloud]:
    """What `read` returns, with its warnings. The entry for `root` and `settings` is rebuilt if `files` change."""
    try:
        entry = private_folder("parsed") / f"{digest((str(root.resolve()), settings))}.npz"
    except OSError as error:
        _cannot_cache(error)
        return read()
    state, messages = stat_digest(files), list[Message]()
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
        if len(messages) > MAX_WARNINGS:
            notice(f"{root}: {len(messages) - MAX_WARNINGS:,} more notes; `minstats describe FILE` shows a file's")
    return clouds


def _cannot_cache(error: OSError) -> None:
    notice(f"{cache_folder()}: cannot cache there ({error.strerror}); set MINSTATS_CACHE to a folder of your own")


def _store(entry: Path, state: str, clouds: dict[str, Cloud], messages: list[Message]) -> None:
    """Each array of all the clouds is joined into one. Text labels and lists of columns are stored once, as JSON."""
    arrays: dict[str, list[Array]] = defaultdict(list)
    schemas: dict[object, int] = {}
    index = []
    for name, cloud in clouds.items():
        own = {"points": cloud.points.ravel(), "labels": cloud.labels, "missing": cloud.missing, "rows": cloud.rows}
        words = None
        if cloud.labels is not None and is_text(cloud.labels):
            words, codes = factorize(cloud.labels)
            own["labels"] = codes.astype(np.min_scalar_type(len(words)))
        members = {field: f"{field}_{array.dtype.name}" for field, array in own.items() if array is not None}
        for field, member in members.items():
            arrays[member].append(np.asarray(own[field]))
        columns = (cloud.channels, cloud.unused, cloud.excluded, tuple(cloud.levels.items()))
        schema = schemas.setdefault((*columns, cloud.unclassified, cloud.naming), len(schemas))
        index.append((name, len(cloud.points), schema, members, words))
    about = [state, list(schemas), index, [(message.problem, message.hint) for message in messages]]
    joined: dict[str, Any] = {member: np.concatenate(parts) for member, parts in arrays.items()}
    if entry.is_dir():
        shutil.rmtree(entry)
    with atomically(entry) as temporary, temporary.open("wb") as file:
        temporary.chmod(0o600)
        np.savez(file, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **joined)


def _load(entry: Path, state: str) -> tuple[dict[str, Cloud], list[Message]]:
    with entry.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        if stored.zip.testzip():  # NumPy skips the checksum if a damaged header makes it stop short of the end.
            raise ValueError("a checksum differs")
        stored_state, schemas, index, pairs = json.loads(stored["about"].tobytes())
        if stored_state != state:
            raise LookupError("a file has changed")
        arrays = dict(stored)
    templates = [_empty_cloud(*schema) for schema in schemas]
    clouds = {}
    for name, size, schema, members, words in index:
        channels, own = templates[schema].channels, {}
        for field, member in members.items():
            length = size * len(channels) if field == "points" else size
            own[field], arrays[member] = arrays[member][:length], arrays[member][length:]
        own["points"] = own["points"].reshape(size, len(channels))
        if words:
            own["labels"] = as_text(words, own["labels"])
        clouds[name] = replace(templates[schema], **own)
    return clouds, [Message(*pair) for pair in pairs]


def _empty_cloud(channels: Any, unused: Any, excluded: Any, levels: Any, unclassified: Any, naming: Any) -> Cloud:
    levels = {channel: tuple(names) for channel, names in levels}
    cloud = Cloud(np.empty(0), tuple(channels), unused=tuple(unused), excluded=tuple(excluded), levels=levels)
    return replace(cloud, unclassified=unclassified, naming=naming)
