"""Memory that is used again. The first touch of a fresh array costs more than most ops on it."""

import math
import weakref
from collections import defaultdict
from functools import cache

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu

# In bytes. NumPy makes a smaller array quickly enough, and a larger one is too much memory to keep spare.
SMALLEST_BUFFER = 1 << 17
LARGEST_BUFFER = 1 << 28
MALLOC_THRESHOLD = 30 << 20  # Just under 32 MiB, beyond which glibc does not raise its threshold.
CACHE_LINE = 64  # An array starts at a multiple of this address, so that no vector load spans two lines.

# For each capacity, the pieces of memory that are free, each with the offset of its first whole cache line.
_spare: dict[int, list[tuple[memoryview, int]]] = defaultdict(list)


@cache
def _raise_malloc_threshold() -> None:
    """Make glibc's malloc keep the memory of NumPy's temporary arrays, by allocating and freeing one large chunk.

    It hands large chunks back to the system, unless it has seen a larger one freed. This one is never touched.
    """
    np.empty(MALLOC_THRESHOLD, np.uint8)


def empty(shape: tuple[int, ...], like: Array) -> Array:
    """Do as np.empty does, with the dtype and backend of `like`. The memory is reused once no view of it is left."""
    count = math.prod(shape)
    size = count * like.dtype.itemsize
    if on_gpu(like) or not SMALLEST_BUFFER <= size <= LARGEST_BUFFER:  # CuPy has a pool of its own.
        return array_module(like).empty(shape, like.dtype)
    capacity = 1 << (size - 1).bit_length()  # The next power of two, so that arrays of similar sizes share memory.
    try:
        memory, offset = _spare[capacity].pop()
    except IndexError:
        _raise_malloc_threshold()
        fresh = np.empty(capacity + CACHE_LINE, np.uint8)
        memory = fresh.data
        offset = -fresh.ctypes.data % CACHE_LINE
    flat = np.frombuffer(memory, like.dtype, count, offset)
    weakref.finalize(flat, _spare[capacity].append, (memory, offset))
    return flat.reshape(shape)


def release() -> None:
    """Hand the spare memory back to the system."""
    _spare.clear()
