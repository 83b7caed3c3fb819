"""Saving a run after each epoch, and taking it up again exactly."""

import hashlib
import json
import os
from typing import Any

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.training.container import read_container, write_container
from minstats.training.loop import Run


def fingerprint(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()


def _arrays(run: Run) -> dict[str, Array]:
    return {f"net/{name}": array for name, array in run.net.state().items()} | run.optimizer.state


def save_checkpoint(path: str | os.PathLike[str], run: Run, identity: dict[str, Any]) -> None:
    """`identity` holds the settings and the data's fingerprint."""
    record = {"identity": identity, "history": run.history, "steps": run.optimizer.steps}
    write_container(path, "checkpoint", record, _arrays(run))


def restore_checkpoint(path: str | os.PathLike[str], run: Run, identity: dict[str, Any]) -> None:
    _, record, saved = read_container(path, "checkpoint")
    for name, now in json.loads(json.dumps(identity)).items():
        if (then := record["identity"].get(name)) != now:
            change = "other training data" if name == "data" else f"{name}={then}, not {now}"
            raise MinstatsError(f"{path}: cannot resume: that run had {change}")
    arrays = _arrays(run)
    if {name: a.shape for name, a in arrays.items()} != {name: a.shape for name, a in saved.items()}:
        raise MinstatsError(f"{path}: cannot resume: that run had another net")
    for name, array in arrays.items():
        array[...] = run.examples.xp.asarray(saved[name])
    run.history[:], run.optimizer.steps = record["history"], record["steps"]
