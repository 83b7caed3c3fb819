"""From FILE.py:NAME to something that can be checked."""

import inspect
import runpy
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from minstats.core.module import Module
from minstats.errors import MinstatsError

NET_ARGUMENTS = (3, 8)  # The channels and the outputs of a layer or a net that has to be built.


def named_in_file(target: str) -> Any:
    """Run the file as an import would, so that its `if __name__ == "__main__"` part stays out."""
    file, _, name = target.rpartition(":")
    path = Path(file).expanduser()
    if path.suffix != ".py" or not name:
        raise MinstatsError(f"name what to check as FILE.py:NAME, not {target!r}")
    if not path.is_file():
        raise MinstatsError(f"{file}: no such file")
    try:
        with mock.patch.object(sys, "path", [str(path.resolve().parent), *sys.path]):
            names = runpy.run_path(str(path), run_name=f"checked_{path.stem}")
    except Exception as error:
        raise MinstatsError(f"{file} raised {type(error).__name__}: {error}") from error
    found = names.get(name)
    if not callable(found) and not hasattr(found, "predict"):
        choices = [key for key, value in names.items() if callable(value) and not key.startswith("_")]
        raise MinstatsError(f"{file} has no function or layer {name!r}; it has {', '.join(choices) or 'none'}")
    return found


def build_if_needed(thing: Any) -> Any:
    """Build the layer or net if `thing` is a builder of one, and otherwise return `thing` itself.

    A builder is a class, or a function that takes `rng` or nothing. It is called with (channels, outputs, rng=).
    """
    if isinstance(thing, Module) or not (inspect.isclass(thing) or inspect.isfunction(thing)):
        return thing
    parameters = inspect.signature(thing).parameters
    is_function_of_a_set = inspect.isfunction(thing) and parameters and "rng" not in parameters
    if is_function_of_a_set:
        return thing
    keywords = {"rng": np.random.default_rng(0)} if "rng" in parameters else {}
    positional = [p for p in parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    needed = [p for p in positional if p.name != "rng" and p.default is p.empty]
    try:
        return thing(*NET_ARGUMENTS[: len(needed)], **keywords)
    except Exception as error:
        raise MinstatsError(f"cannot build {thing.__name__} ({error}): build one in the file, and name that") from error
