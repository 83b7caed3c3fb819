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


def is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray) or on_gpu(x)


def is_boxed(x: Array) -> bool:
    """Tell whether autograd is tracing this value. It is imported only once somebody asks for it."""
    tracer = sys.modules.get("autograd.tracer")
    return tracer is not None and isinstance(x, tracer.Box)


def unboxed(x: Array) -> Array:
    """Return the array inside autograd's box, and anything else as it is."""
    return sys.modules["autograd.tracer"].getval(x) if is_boxed(x) else x


def overlap(a: Array, b: Array) -> bool:
    """Tell whether two arrays have an entry in the same memory."""
    xp = array_module(a)
    if xp is not array_module(b):
        return False
    return bool(xp.may_share_memory(a, b) and xp.shares_memory(a, b))  # The first test is quick, and the second exact.


def array_module(x: Array) -> Any:
    """Return the module, `xp` by custom, that made this array."""
    return sys.modules["cupy"] if on_gpu(x) else np


def backend_named(name: str) -> Any:
    """Return the array module for "numpy" or "cupy". It never falls back from one to the other."""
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
    """Return an array as a NumPy array, fetching it from the GPU if it is there.

    Parameters
    ----------
    x : array
        A NumPy or CuPy array, or a list.

    Examples
    --------
    >>> ms.to_numpy([1, 2])
    array([1, 2])
    """
    return x.get() if on_gpu(x) else np.asarray(x)


def to_backend(x: Array, backend: str) -> Array:
    return to_numpy(x) if backend == "numpy" else backend_named(backend).asarray(x)


def float_type(dtype: Any) -> np.dtype[Any]:
    """Return the dtype that a user has named, which must be float32 or float64."""
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise MinstatsError(f"minstats computes in float32 or float64, not {dtype}")
    result: np.dtype[Any] = np.dtype(dtype)
    return result
