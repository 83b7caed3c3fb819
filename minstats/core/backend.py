"""NumPy or CuPy, chosen from the array."""

import importlib
import sys
from typing import Any, TypeAlias

import numpy as np

from minstats.errors import MinstatsError

# A NumPy or CuPy array, or an engine's traced stand-in for one. They share no base class.
Array: TypeAlias = Any


def on_gpu(x: Array) -> bool:
    cupy = sys.modules.get("cupy")  # If nobody has imported CuPy, there are no CuPy arrays.
    return cupy is not None and isinstance(x, cupy.ndarray)


def array_module(x: Array) -> Any:
    """The module, `xp` by custom, that made this array."""
    return sys.modules["cupy"] if on_gpu(x) else np


def backend_named(name: str) -> Any:
    """The array module for "numpy" or "cupy". It never falls back from one to the other."""
    if name == "numpy":
        return np
    if name != "cupy":
        raise MinstatsError(f"unknown backend {name!r}: choose numpy or cupy")
    try:
        cupy = importlib.import_module("cupy")
    except ModuleNotFoundError as error:
        raise MinstatsError(
            'the cupy backend needs CuPy: in the minstats folder, run pip install ".[cuda12]" or ".[cuda13]"'
        ) from error
    except Exception as error:  # As when it and PyTorch need different versions of CUDA's libraries.
        raise MinstatsError(
            f"CuPy is installed but fails to load ({error!r}): reinstall it in a new environment"
        ) from error
    if not cupy.is_available():
        raise MinstatsError("the cupy backend needs an NVIDIA GPU and its driver, and CuPy found none")
    return cupy


def to_numpy(x: Array) -> Array:
    return x.get() if on_gpu(x) else np.asarray(x)


def to_backend(x: Array, backend: str) -> Array:
    return to_numpy(x) if backend == "numpy" else backend_named(backend).asarray(x)


def float_type(dtype: Any) -> np.dtype[Any]:
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise MinstatsError(f"minstats computes in float32 or float64, not {dtype}")
    result: np.dtype[Any] = np.dtype(dtype)
    return result
