"""Threads over blocks of work.

NumPy runs everything but matrix products on one core. So while minstats works, it borrows BLAS's threads:
BLAS is held to one, and as many as it had take one block each. OMP_NUM_THREADS, joblib and threadpoolctl
therefore govern minstats too. Blocks are cut by size alone, so the number of threads never changes a result.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
MOST_THREADS = 8  # Between NumPy calls they all queue for the interpreter.
# With its usual buffer of 8,192 numbers, NumPy copies a value that is broadcast along a row, at half the speed.
UFUNC_BUFFER = 1024

_lock = threading.Lock()
_borrowers = 0
_threads = 1
_limit: Any = None


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MOST_THREADS - 1, thread_name_prefix="minstats")


@contextmanager
def borrowed_threads() -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, so a whole step is held, not each op."""
    global _borrowers, _threads, _limit
    with _lock:
        if _borrowers == 0:
            counts = [library.num_threads for library in _blas().lib_controllers]
            _threads = min(*(counts or [os.cpu_count() or 1]), MOST_THREADS)
            _limit = _blas().limit(limits=1)
        _borrowers += 1
    try:
        yield
    finally:
        with _lock:
            _borrowers -= 1
            if _borrowers == 0:
                _limit.restore_original_limits()


def for_each(items: Sequence[Item], work: Callable[[Item], Any]) -> list[Any]:
    """[work(item) for item in items], on several threads."""
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def drain() -> None:
        with np.errstate():  # Puts the buffer size back afterwards.
            np.setbufsize(UFUNC_BUFFER)
            for i in waiting:
                results[i] = work(items[i])

    with borrowed_threads():
        pool = _pool(os.getpid())
        others = [pool.submit(contextvars.copy_context().run, drain) for _ in range(min(_threads, len(items)) - 1)]
        drain()
        for other in others:
            if not other.cancel():
                other.result()
    return results
