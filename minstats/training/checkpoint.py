"""Saving a run after each epoch, and taking it up again exactly."""

import hashlib
import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.data.labels import content
from minstats.errors import MinstatsError
from minstats.training.container import read_container, write_container
from minstats.training.loop import Run
from minstats.training.migration import migrate_checkpoint
from minstats.training.posed import PosedSplit
from minstats.training.settings import Settings
from minstats.training.tasks import Task


def fingerprint(*splits: PosedSplit | None) -> str:
    """A hash of all that training can tell apart in these sets."""
    digest = hashlib.sha256()
    for data in filter(None, splits):
        pairs = zip(data.labels, data.poses, strict=True)
        labels = [y[pose.order] for y, pose in pairs] if isinstance(data.labels, list) else [data.labels]
        for array in (data.fingerprints(), data.category_codes(), np.array(data.groups, float), *labels):
            digest.update(content(array))
        digest.update(repr((len(data), data.spatial)).encode())
    return digest.hexdigest()


@dataclass
class Checkpoint:
    path: str | os.PathLike[str]
    identity: dict[str, Any]  # The settings and the data's fingerprint. A run that resumes must have the same.
    record: dict[str, Any] | None = None  # What the file holds, once it has been read.
    arrays: dict[str, Array] | None = None

    @staticmethod
    def of(path: str | os.PathLike[str], settings: Settings, names: Any, *splits: PosedSplit | None) -> "Checkpoint":
        """`names` are those of the task, the channels and the categories."""
        identity = {name: value for name, value in settings.portable().items() if name not in ("verbose", "backend")}
        return Checkpoint(path, json.loads(json.dumps(identity | {"data": [repr(names), fingerprint(*splits)]})))

    def read(self, settings: Settings, task: Task, data: PosedSplit, share: float) -> dict[str, Any]:
        """The record of the earlier run, which must have been this one. `share` is that of the sets to hold out."""
        version, record, self.arrays = read_container(self.path, "checkpoint")
        if version == 1:
            record = migrate_checkpoint(record, self.arrays, self.identity, settings, task, data, share)
        for name, now in self.identity.items():
            if (then := record["identity"].get(name)) != now:
                change = "other training data" if name == "data" else f"{name}={then}, not {now}"
                raise MinstatsError(f"{self.path}: cannot resume: that run had {change}")
        self.record = record
        return record

    def restore(self, run: Run) -> None:
        if self.record is None or self.arrays is None:
            return
        arrays = _arrays(run)
        if {name: a.shape for name, a in arrays.items()} != {name: a.shape for name, a in self.arrays.items()}:
            raise MinstatsError(f"{self.path}: cannot resume: that run had another net")
        for name, array in arrays.items():
            array[...] = run.examples.xp.asarray(self.arrays[name])
        run.history[:], run.optimizer.steps = self.record["history"], self.record["steps"]

    def save(self, run: Run, choices: dict[str, Any], held_out: list[int]) -> None:
        record = {"identity": self.identity, "history": run.history, "steps": run.optimizer.steps}
        write_container(self.path, "checkpoint", record | {"choices": choices, "held_out": held_out}, _arrays(run))


def _arrays(run: Run) -> dict[str, Array]:
    return {f"net/{name}": array for name, array in run.net.state().items()} | run.optimizer.state
