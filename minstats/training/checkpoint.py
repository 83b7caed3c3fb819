"""Saving a run after each epoch, and taking it up again exactly."""

import hashlib
import json
import os
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module
from minstats.data.labels import content
from minstats.data.messages import Message
from minstats.errors import MinstatsError
from minstats.training.choices import Choices
from minstats.training.container import read_container, write_container
from minstats.training.loop import Run
from minstats.training.migration import migrate_checkpoint
from minstats.training.posed import PosedSplit
from minstats.training.settings import Settings
from minstats.training.task import Task

File = str | os.PathLike[str]


def fingerprint(*splits: PosedSplit | None) -> str:
    """A hash of all that training can tell apart in these sets."""
    digest = hashlib.sha256()
    for data in filter(None, splits):
        pairs = zip(data.labels, data.poses, strict=True)
        labels = [y[pose.order] for y, pose in pairs] if isinstance(data.labels, list) else [data.labels]
        for array in (data.fingerprints(), data.category_codes(), np.array(data.groups, float), *labels):
            digest.update(content(array))
        digest.update(ascii((len(data), data.channels, np.asarray(data.known_categories).tolist())).encode())
    return digest.hexdigest()


class Checkpoint:
    """A run's checkpoint file, if it has one. After `resume`, `choices` and `held_out` are the earlier run's."""

    def __init__(
        self, path: File | None, settings: Settings, task: Task, data: PosedSplit, validation: PosedSplit | None
    ) -> None:
        self.path, self.settings, self.task, self.data, self.validation = path, settings, task, data, validation
        self.choices: Choices | None = None
        self.held_out: list[int] | None = None
        self.earlier: tuple[dict[str, Any], dict[str, Array]] | None = None

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What a run that resumes must have in common with the earlier one."""
        settings = {
            name: value for name, value in self.settings.portable().items() if name not in ("verbose", "backend")
        }
        return {
            **json.loads(json.dumps(settings)),
            "task": self.task.name,
            "data": fingerprint(self.data, self.validation),
        }

    def resume(self) -> None:
        if self.path is None:
            raise MinstatsError("resume needs the checkpoint to resume from")
        if not os.path.exists(self.path):
            self.settings.say("there is no checkpoint yet, so training starts at the beginning")
            return
        version, record, arrays = read_container(self.path, "checkpoint")
        if version == 1:
            share = 0 if self.validation else self.settings.holdout
            record = migrate_checkpoint(record, arrays, self.identity, self.settings, self.task, self.data, share)
        for name, now in self.identity.items():
            if (then := record["identity"].get(name)) != now:
                change = "other training data" if name == "data" else f"{name}={then}, not {now}"
                hint = record.get("hint", "") if name == "data" else ""
                raise MinstatsError(Message(f"{self.path}: cannot resume: that run had {change}", hint))
        self.choices, self.held_out, self.earlier = Choices(**record["choices"]), record["held_out"], (record, arrays)

    def restore(self, run: Run) -> None:
        if self.earlier is None:
            return
        (record, saved), arrays = self.earlier, _arrays(run)
        if {name: a.shape for name, a in arrays.items()} != {name: a.shape for name, a in saved.items()}:
            raise MinstatsError(f"{self.path}: cannot resume: that run had another net")
        for name, array in arrays.items():
            array[...] = array_module(array).asarray(saved[name])
        run.history[:], run.optimizer.steps = record["history"], record["steps"]

    def save(self, run: Run, choices: Choices, held_out: list[int]) -> None:
        if self.path is not None:
            record: dict[str, Any] = {"identity": self.identity, "choices": asdict(choices), "held_out": held_out}
            record |= {"history": run.history, "steps": run.optimizer.steps}
            write_container(self.path, "checkpoint", record, _arrays(run))


def _arrays(run: Run) -> dict[str, Array]:
    return {f"net/{name}": array for name, array in run.net.state().items()} | run.optimizer.state
