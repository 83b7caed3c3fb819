"""The folder that `train` writes: one run at a time, and no file lost that is not that run's to replace."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from minstats.cli.ledger import Ledger, not_ours
from minstats.cli.models import MODEL_FILE
from minstats.errors import MinstatsError
from minstats.estimators.files.container import read_container

LOCK_FILE = ".minstats-lock"
# The report and the table of held-out sets can be told from a user's files by these bytes in them.
REPORT_MARK = b"Matplotlib"
HELD_OUT_MARK = b'\xef\xbb\xbf"set","'  # A byte order mark, and the start of the header.


class RunFolder:
    """It knows where each file of a run goes, and whether that may be written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / MODEL_FILE
        self.checkpoint = path / "checkpoint.safetensors"
        self.metrics = path / "metrics.json"
        self.report = path / "report.png"
        self.held_out = path / "held_out.csv"
        self._results = (self.metrics, self.report, self.held_out)
        self.ledger = Ledger()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The operating system holds the lock, and so frees it when a run is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / LOCK_FILE).acquire(timeout=0)
        except Timeout:
            raise MinstatsError(f"{self.path}: another run is using it; wait for that, or pass another --out") from None
        with lock:
            yield

    def is_finished(self, resume: bool, overwrite: bool) -> bool:
        """Return whether --resume has nothing left to do. Refuse to lose an earlier run without --overwrite."""
        has_model = _holds(self.model, "model")
        has_checkpoint = _holds(self.checkpoint, "checkpoint")
        if overwrite or (resume and has_checkpoint):
            return False
        if has_checkpoint:
            raise MinstatsError(f"{self.path}: holds an unfinished run; pass --resume, --overwrite or another --out")
        if has_model and not (resume and self.read_metrics()):
            raise MinstatsError(f"{self.model}: exists; pass --overwrite to replace it, or another --out")
        return has_model

    def read_metrics(self) -> dict[str, Any] | None:
        """Return the content of metrics.json, if that is a run's."""
        try:
            metrics = json.loads(self.metrics.read_bytes())
        except (OSError, ValueError):
            return None
        is_of_a_run = isinstance(metrics, dict) and {"split", "settings", "history"} <= metrics.keys()
        return metrics if is_of_a_run else None

    def check_results(self) -> None:
        """Refuse if the results would replace a file of the user's."""
        # A run of version 0.1, or one copied without its hidden files, is in no ledger and is known by its content.
        if not self.ledger.lists(self.metrics) and self.model.exists() and self.read_metrics():
            self.ledger.enter(self.metrics, self.metrics)
            for path, mark in ((self.report, REPORT_MARK), (self.held_out, HELD_OUT_MARK)):
                if path.is_file() and mark in path.read_bytes():
                    self.ledger.enter(path, path)
        for path in self._results:
            self.ledger.check(path)

    def save(self, model: Any) -> None:
        """Save the model, and remove the results of the one that it replaces."""
        for stale in filter(self.ledger.wrote, self._results):
            stale.unlink()
        model.save(self.model)


def _holds(path: Path, kind: str) -> bool:
    """Return whether a model or a checkpoint is at `path`. Another program's file of that name is refused."""
    if not os.path.lexists(path):
        return False
    try:
        read_container(path, kind)
    except MinstatsError:
        raise not_ours(path) from None
    return True
