"""Parsed and sampled clouds, kept in the user's cache folder until one of their files changes."""

import hashlib
import json
import os
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from minstats.data.atomic import atomically
from minstats.data.cloud import Array, Cloud
from minstats.data.labels import to_common_type
from minstats.data.messages import Message, error_context, message_of, notice
from minstats.errors import MinstatsWarning

VERSION = 2  # Raise it when a reader's results change.
MAX_WARNINGS = 5


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("MINSTATS_CACHE") or user_cache_path("minstats")).expanduser()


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
    entry = cache_folder() / "parsed" / f"{digest((str(root.resolve()), settings))}.npz"
    state = stat_digest(files)
    try:
        clouds, messages = _load(entry, state)
    except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile):  # Absent, stale or damaged.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", MinstatsWarning)
            clouds = read()
        messages = [message_of(warning.message) for warning in caught]
        try:
            _store(entry, state, clouds, messages)
        except OSError as error:
            notice(f"{entry.parent}: cannot cache there ({error.strerror}); set MINSTATS_CACHE to a folder")
    for message in messages[:MAX_WARNINGS]:
        notice(message)
    if len(messages) > MAX_WARNINGS:
        notice(f"{root}: {len(messages) - MAX_WARNINGS:,} more notes; `minstats describe FILE` shows a file's")
    return clouds


def _store(entry: Path, state: str, clouds: dict[str, Cloud], messages: list[Message]) -> None:
    labels = to_common_type([cloud.labels for cloud in clouds.values() if cloud.labels is not None])
    index = [(name, len(c.points), c.channels, c.labels is not None, c.unused) for name, c in clouds.items()]
    pairs = [(message.problem, message.hint) for message in messages]
    with atomically(entry) as temporary, temporary.open("wb") as file:
        np.savez(
            file,
            about=np.frombuffer(json.dumps([state, index, pairs]).encode(), np.uint8),
            points=np.concatenate([cloud.points.ravel() for cloud in clouds.values()] or [np.empty(0)]),
            labels=np.concatenate(labels or [np.empty(0)]),
        )


def _load(entry: Path, state: str) -> tuple[dict[str, Cloud], list[Message]]:
    with entry.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        stored_state, index, pairs = json.loads(stored["about"].tobytes())
        if stored_state != state:
            raise LookupError("a file has changed")
        points: Array = stored["points"]
        labels: Array = stored["labels"]
    clouds = {}
    for name, size, channels, has_labels, unused in index:
        values, points = points[: size * len(channels)], points[size * len(channels) :]
        own, labels = (labels[:size], labels[size:]) if has_labels else (None, labels)
        clouds[name] = Cloud(values.reshape(size, -1), tuple(channels), own, tuple(unused))
    return clouds, [Message(*pair) for pair in pairs]
