"""The folder that `train` writes: one run at a time, and no file lost that is not that run's to replace."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from minstats.cli.ledger import Ledger, not_ours
from minstats.cli.models import MODEL_FILE
from minstats.errors import MinstatsError
from minstats.estimators.files.container import read_container

LOCK_FILE = ".minstats-lock"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model, self.checkpoint = path / MODEL_FILE, path / "checkpoint.safetensors"
        self.metrics, self.report = path / "metrics.json", path / "report.png"
        self.held_out = path / "held_out.csv"
        self._ledger = Ledger()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system holds the lock, and so frees it when a run is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / LOCK_FILE).acquire(timeout=0)
        except Timeout:
            raise MinstatsError(f"{self.path}: another run is using it; wait for that, or pass another --out") from None
        with lock:
            yield

    def is_finished(self, resume: bool, overwrite: bool) -> bool:
        """Whether --resume has nothing left to do. Refuses to lose an earlier run's work without --overwrite."""
        has_model, has_checkpoint = _holds(self.model, "model"), _holds(self.checkpoint, "checkpoint")
        if overwrite or (resume and has_checkpoint):
            return False
        if has_checkpoint:
            raise MinstatsError(f"{self.path}: holds an unfinished run; pass --resume, --overwrite or another --out")
        if has_model and not (resume and self.read_metrics()):
            raise MinstatsError(f"{self.model}: exists; pass --overwrite to replace it, or another --out")
        return has_model

    def read_metrics(self) -> dict[str, Any] | None:
        """The content of metrics.json, if that is a run's."""
        try:
            metrics = json.loads(self.metrics.read_bytes())
        except (OSError, ValueError):
            return None
        return metrics if isinstance(metrics, dict) and {"split", "settings", "history"} <= metrics.keys() else None

    def check_results(self) -> None:
        """Refuse if the results would replace a file of the user's."""
        # A run of version 0.1, or one copied without its hidden files, is in no ledger and is known by its content.
        if not self._ledger.lists(self.metrics) and self.model.exists() and self.read_metrics():
            self._ledger.enter(self.metrics, self.metrics)
            for path, mark in ((self.report, b"Matplotlib"), (self.held_out, b'\xef\xbb\xbf"set","')):
                if path.is_file() and mark in path.read_bytes():
                    self._ledger.enter(path, path)
        for path in (self.metrics, self.report, self.held_out):
            self._ledger.check(path)

    def save(self, model: Any) -> None:
        """Save the model, and remove the results of the one that it replaces."""
        for stale in filter(self._ledger.wrote, (self.metrics, self.report, self.held_out)):
            stale.unlink()
        model.save(self.model)

    def writing(self, path: Path) -> AbstractContextManager[Path]:
        return self._ledger.writing(path)


def _holds(path: Path, kind: str) -> bool:
    """Whether there is a model or a checkpoint at `path`. Other programs use the same names, and theirs are refused."""
    if not os.path.lexists(path):
        return False
    try:
        read_container(path, kind)
    except MinstatsError:
        raise not_ours(path) from None
    return True
