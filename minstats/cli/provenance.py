"""What a finished run was made from, so that `--resume` can tell the same command from another."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from minstats.cli.output import as_json
from minstats.data import Dataset
from minstats.data.labels import content

IMMATERIAL = ("verbose", "backend")  # They change how a run goes, not what it makes.


def data_digest(dataset: Dataset) -> str:
    """A hash of every split as it was read. Files' names are left out, so that the data may be moved."""
    digest = hashlib.sha256(ascii((dataset.task, dataset.channels)).encode())
    for split in (dataset.train, dataset.validation, dataset.test):
        digest.update(ascii(split and (len(split), split.categories)).encode())
        if split:
            first: dict[str, int] = {}  # A group may be named after a path, so only its members count.
            groups = [first.setdefault(group, i) for i, group in enumerate(split.groups or ())]
            labels = split.labels if isinstance(split.labels, list) else [split.labels]
            for array in map(np.ascontiguousarray, (*split.clouds, *labels, groups)):
                digest.update(ascii((array.dtype.str, array.shape)).encode())
                digest.update(content(array))
    return digest.hexdigest()


def difference(then: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """The first option that differs between a run's record and this command, such as `seed=0, not 1`."""
    now = json.loads(as_json(now))
    for name in {**then, **now}:
        if name not in IMMATERIAL and then.get(name) != now.get(name):
            return f"{name}={_spelled(then.get(name))}, not {_spelled(now.get(name))}"
    return None


def _spelled(value: Any) -> str:
    return "the default" if value is None else ",".join(map(str, value)) if isinstance(value, list) else str(value)
