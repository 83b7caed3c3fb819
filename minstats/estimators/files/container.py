"""The safetensors container of models and checkpoints."""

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

FORMAT = 4
LARGEST_FILE = 2 << 30  # A full-size ResNet18 takes under 10 MB.


def _checksum(text: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode() + arrays[name].tobytes())
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise MinstatsError(f"a model file holds only numbers, text, lists and dicts, not {value!r}")


def write_container(path: str | os.PathLike[str], kind: str, record: dict[str, Any], arrays: dict[str, Array]) -> None:
    arrays = {name: np.array(to_numpy(array), order="C") for name, array in arrays.items()}
    text = json.dumps(record, default=_plain)
    # One entry, because safetensors writes several in a random order, and equal models should be equal files.
    envelope = {"format": FORMAT, "kind": kind, "sha256": _checksum(text, arrays), "record": text}
    content = safetensors.numpy.save(arrays, {"minstats": json.dumps(envelope)})
    if len(content) > LARGEST_FILE:
        raise MinstatsError(f"{path}: the {kind} would exceed the limit of {LARGEST_FILE >> 30} GB")
    write_atomically(path, content)


def read_container(path: str | os.PathLike[str], kind: str) -> tuple[int, dict[str, Any], dict[str, Array]]:
    """The format version, the record and the tensors."""
    if not Path(path).is_file():
        raise MinstatsError(
            f"{path}: {'is a folder, not a' if Path(path).is_dir() else 'there is no such'} {kind} file"
        )
    if Path(path).stat().st_size > LARGEST_FILE:
        raise MinstatsError(f"{path}: is larger than the limit of {LARGEST_FILE >> 30} GB for a {kind} file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if "minstats" not in (file.metadata() or {}):
                raise MinstatsError(f"{path}: is a safetensors file, but minstats did not write it")
            envelope = json.loads(file.metadata()["minstats"])
            if envelope["format"] > FORMAT:
                raise MinstatsError(
                    f"{path}: has format version {envelope['format']}, newer than {FORMAT}: upgrade minstats to open it"
                )
            if envelope["kind"] != kind:
                raise MinstatsError(f"{path}: is a {envelope['kind']}, not a {kind}")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if envelope["sha256"] != _checksum(envelope["record"], arrays):
            raise MinstatsError(f"{path}: the {kind} file is damaged (its checksum does not match)")
        return envelope["format"], json.loads(envelope["record"]), arrays
    except MinstatsError:
        raise
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MinstatsError(f"{path}: the {kind} file is damaged or cut short ({error})") from error
