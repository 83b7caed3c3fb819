"""Threads over blocks of work.

NumPy runs everything but matrix products on one core. So while minstats works, BLAS is limited to one thread,
and as many threads as it had take one block each. OMP_NUM_THREADS, joblib and threadpoolctl therefore govern
minstats too. Blocks are cut by size alone, so the number of threads never changes a result.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
MOST_THREADS = 8  # Between NumPy calls they all queue for the interpreter.
SHORT_ROW = 512

_in_use = threading.Lock()
_threads = 1


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _worker(process: int, number: int) -> SimpleQueue[Callable[[], None]]:
    """The inbox of a thread that waits for jobs. Each process has its own, since threads do not survive a fork.

    A step hands out work some fifty times, and a ThreadPoolExecutor takes twice as long over each.
    """
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get()()

    threading.Thread(target=serve, name=f"minstats-{number}", daemon=True).start()
    return inbox


def thread_limit() -> int:
    """The number in OMP_NUM_THREADS, or 0 if there is none. joblib limits its workers through this variable too."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() else 0


def _allowed_threads() -> int:
    """Where threadpoolctl knows no BLAS, as with Accelerate."""
    return thread_limit() or os.cpu_count() or 1


@contextmanager
def own_threads() -> Iterator[None]:
    """Use our threads in place of BLAS's. Its idle threads spin, so this spans a whole step, not each op."""
    global _threads
    if not _in_use.acquire(blocking=False):
        yield
        return
    try:
        counts = [library.num_threads for library in _blas().lib_controllers]
        _threads = min(*(counts or [_allowed_threads()]), MOST_THREADS)
        # threadpoolctl obeys only the thread that set the limit, until that thread leaves its `with`.
        with _blas().limit(limits=1):
            yield
    finally:
        _in_use.release()


@contextmanager
def sharing_cores(processes: int) -> Iterator[None]:
    """Use only one process's share of our threads, while so many processes work."""
    global _threads
    with own_threads():
        before, _threads = _threads, max(_threads // processes, 1)
        try:
            yield
        finally:
            _threads = before


def threaded(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function inside `own_threads`. Within a net, where they are taken already, that costs next to nothing."""
    taking = own_threads()(function)
    return lambda *arguments, **keywords: (function if _in_use.locked() else taking)(*arguments, **keywords)


def set_ufunc_buffer(length: int) -> None:
    """Inside `for_each`, suit NumPy's buffer to a value that is broadcast along rows of this length.

    With the usual 8,192 numbers it copies the value out, which doubles the speed on short rows and halves it on long.
    """
    np.setbufsize(8192 if length < SHORT_ROW else SHORT_ROW)  # It lasts as long as the thread's copy of the context.


def one_by_one(items: Sequence[Item], work: Callable[[Item], Any]) -> list[Any]:
    """In the place of `for_each`, for work that threads must not share."""
    return [work(item) for item in items]


def for_each(items: Sequence[Item], work: Callable[[Item], Any]) -> list[Any]:
    """[work(item) for item in items], on several threads."""
    if not _in_use.locked():
        with own_threads():
            return for_each(items, work)
    if len(items) == 1:
        return [contextvars.copy_context().run(work, items[0])]
    results: list[Any] = [None] * len(items)

    def do(i: int) -> None:
        results[i] = work(items[i])

    # Inside another `for_each`, a `drain` may wait long for a busy thread. A spent iterator keeps no arrays alive.
    waiting = iter([partial(do, i) for i in range(len(items))])
    finished: SimpleQueue[BaseException | None] = SimpleQueue()

    def drain() -> None:
        set_ufunc_buffer(SHORT_ROW)
        try:
            for job in waiting:
                job()
                finished.put(None)
        except BaseException as error:
            finished.put(error)

    for number in range(1, min(_threads, len(items))):
        _worker(os.getpid(), number).put(partial(contextvars.copy_context().run, drain))
    contextvars.copy_context().run(drain)
    pending = len(items)
    while pending or not finished.empty():
        if (error := finished.get()) is not None:
            raise error
        pending -= 1
    return results
