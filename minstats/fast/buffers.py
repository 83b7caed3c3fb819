"""Memory that is used again. The first touch of a fresh array costs more than most ops on it."""

import math
import weakref
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu

SMALLEST, LARGEST = 1 << 17, 1 << 28  # In bytes; other arrays are left to NumPy.
CACHE_LINE = 64
_spare: dict[int, list[tuple[Any, int]]] = defaultdict(list)


@cache
def _raise_malloc_threshold() -> None:
    """Temporaries inside a block come from malloc, and glibc hands each large one back to the system.

    Once it has seen a chunk of this size freed, it keeps smaller ones for reuse. The chunk is never touched.
    """
    np.empty(30 << 20, np.uint8)


def empty(shape: tuple[int, ...], like: Array) -> Array:
    """Like np.empty, with the dtype and backend of `like`. The memory returns here with its last view."""
    size = math.prod(shape) * like.dtype.itemsize
    if on_gpu(like) or not SMALLEST <= size <= LARGEST:  # CuPy has a pool of its own.
        return array_module(like).empty(shape, like.dtype)
    capacity = 1 << (size - 1).bit_length()
    try:
        memory, offset = _spare[capacity].pop()
    except IndexError:
        _raise_malloc_threshold()
        fresh = np.empty(capacity + CACHE_LINE, np.uint8)
        memory, offset = fresh.data, -fresh.ctypes.data % CACHE_LINE
    flat = np.frombuffer(memory, like.dtype, math.prod(shape), offset)
    weakref.finalize(flat, _spare[capacity].append, (memory, offset))
    return flat.reshape(shape)


def release() -> None:
    """Hand the spare memory back to the system."""
    _spare.clear()
