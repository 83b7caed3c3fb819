"""The safetensors container of models and checkpoints: named arrays, and one record of JSON with a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from minstats.atomic import write_atomically
from minstats.core.backend import Array, to_numpy
from minstats.errors import MinstatsError

FilePath = str | os.PathLike[str]
Record = dict[str, Any]  # What JSON holds.
Tensors = dict[str, Array]

FORMAT = 4
NET_PREFIX = "net/"  # The names of the net's weights begin so.
LARGEST_FILE = 2 << 30  # A full-size ResNet18 takes under 10 MB.


def write_container(path: FilePath, kind: str, record: Record, tensors: Tensors) -> None:
    """Write a file whose `kind` is "model" or "checkpoint"."""
    tensors = {name: np.array(to_numpy(array), order="C") for name, array in tensors.items()}
    text = json.dumps(record, default=_as_json)
    # One entry, because safetensors writes several in a random order, and equal models should be equal files.
    envelope = {"format": FORMAT, "kind": kind, "sha256": _checksum(text, tensors), "record": text}
    content = safetensors.numpy.save(tensors, {"minstats": json.dumps(envelope)})
    if len(content) > LARGEST_FILE:
        raise MinstatsError(f"{path}: the {kind} would exceed the limit of {LARGEST_FILE >> 30} GB")
    write_atomically(path, content)


def read_container(path: FilePath, kind: str) -> tuple[int, Record, Tensors]:
    """Return the format version, the record and the tensors of a file of this kind."""
    _check_file(path, kind)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            envelope = _checked_envelope(file.metadata() or {}, path, kind)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        text = envelope["record"]
        if envelope["sha256"] != _checksum(text, tensors):
            raise MinstatsError(f"{path}: the {kind} file is damaged (its checksum does not match)")
        return envelope["format"], json.loads(text), tensors
    except MinstatsError:
        raise
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MinstatsError(f"{path}: the {kind} file is damaged or cut short ({error})") from error


def with_net_prefix(weights: Tensors) -> Tensors:
    """Return a net's weights under the names that they have in a file."""
    return {f"{NET_PREFIX}{name}": array for name, array in weights.items()}


def net_weights(tensors: Tensors) -> Tensors:
    """Pick the net's weights out of a file's tensors, under the names that they have in the net."""
    return {name.removeprefix(NET_PREFIX): array for name, array in tensors.items() if name.startswith(NET_PREFIX)}


def _check_file(path: FilePath, kind: str) -> None:
    file = Path(path)
    if file.is_dir():
        raise MinstatsError(f"{path}: is a folder, not a {kind} file")
    if not file.is_file():
        raise MinstatsError(f"{path}: there is no such {kind} file")
    if file.stat().st_size > LARGEST_FILE:
        raise MinstatsError(f"{path}: is larger than the limit of {LARGEST_FILE >> 30} GB for a {kind} file")


def _checked_envelope(metadata: dict[str, str], path: FilePath, kind: str) -> Record:
    if "minstats" not in metadata:
        raise MinstatsError(f"{path}: is a safetensors file, but minstats did not write it")
    envelope: Record = json.loads(metadata["minstats"])
    version = envelope["format"]
    if version > FORMAT:
        raise MinstatsError(f"{path}: has format version {version}, newer than {FORMAT}: upgrade minstats to open it")
    if envelope["kind"] != kind:
        raise MinstatsError(f"{path}: is a {envelope['kind']}, not a {kind}")
    return envelope


def _checksum(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise MinstatsError(f"a model file holds only numbers, text, lists and dicts, not {value!r}")
