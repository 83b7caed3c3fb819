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
SHORT_ROW = 512  # On shorter rows, NumPy's usual buffer is the quicker. See `set_ufunc_buffer`.
USUAL_UFUNC_BUFFER = 8192
SMALL_UFUNC_BUFFER = SHORT_ROW  # It is no longer than any row that is not short.

_in_use = threading.Lock()  # It is held while BLAS is limited to one thread.
_threads = 1  # How many threads `for_each` uses meanwhile.


@cache
def _blas() -> Any:
    """Return threadpoolctl's control of the BLAS libraries that are loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _worker(process: int, number: int) -> SimpleQueue[Callable[[], None]]:
    """Start a thread that waits for jobs, and return its inbox. Threads do not survive a fork, hence `process`.

    A step hands out work some fifty times, and a ThreadPoolExecutor takes twice as long over each.
    """
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            job = inbox.get()
            job()
            del job  # While the thread waits, the job must not keep its arrays alive.

    threading.Thread(target=serve, name=f"minstats-{number}", daemon=True).start()
    return inbox


def thread_limit() -> int:
    """Return the number in OMP_NUM_THREADS, or 0 if there is none. joblib limits its workers through it too."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    limit = setting.partition(",")[0].strip()  # It may list a number for each level of nesting.
    return int(limit) if limit.isdecimal() else 0


def _allowed_threads() -> int:
    """Count the threads that BLAS may use. Where threadpoolctl knows no BLAS, as with Accelerate, ask the system."""
    counts: list[int] = [library.num_threads for library in _blas().lib_controllers]
    if counts:
        return min(counts)
    return thread_limit() or os.cpu_count() or 1


@contextmanager
def own_threads() -> Iterator[None]:
    """Use our threads in place of BLAS's. Its idle threads spin, so this spans a whole step, not each op."""
    global _threads
    if not _in_use.acquire(blocking=False):
        yield
        return
    try:
        _threads = min(_allowed_threads(), MOST_THREADS)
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
        before = _threads
        _threads = max(before // processes, 1)
        try:
            yield
        finally:
            _threads = before


def threaded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function run inside `own_threads`. Within a net, which has them already, that costs next to nothing."""
    taking_threads = own_threads()(function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        if _in_use.locked():
            return function(*arguments, **keywords)
        return taking_threads(*arguments, **keywords)

    return call


def set_ufunc_buffer(length: int) -> None:
    """Inside `for_each`, suit NumPy's buffer to a value that is broadcast along rows of this length.

    NumPy fills its usual buffer with copies of that value. This doubles its speed on short rows, but halves it on
    long ones, so they get a buffer that is no longer than a row.
    """
    size = USUAL_UFUNC_BUFFER if length < SHORT_ROW else SMALL_UFUNC_BUFFER
    np.setbufsize(size)  # It lasts as long as the thread's copy of the context.


def one_by_one(items: Sequence[Item], work: Callable[[Item], Any]) -> list[Any]:
    """Stand in for `for_each`, where threads must not share the work."""
    return [work(item) for item in items]


def for_each(items: Sequence[Item], work: Callable[[Item], Any]) -> list[Any]:
    """Compute [work(item) for item in items] on several threads, of which the caller's is one."""
    if not _in_use.locked():
        with own_threads():
            return for_each(items, work)
    if len(items) == 1:
        return [contextvars.copy_context().run(work, items[0])]
    results: list[Any] = [None] * len(items)

    def do(i: int) -> None:
        results[i] = work(items[i])

    # A busy thread may get to these jobs long after others have done them. Only the jobs refer to the arrays, and a
    # spent iterator lets go of them, so that thread keeps no arrays alive meanwhile.
    waiting = iter([partial(do, i) for i in range(len(items))])
    finished: SimpleQueue[BaseException | None] = SimpleQueue()

    def drain() -> None:
        """Do jobs until none is waiting, and report each one's end or error."""
        np.setbufsize(SMALL_UFUNC_BUFFER)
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
    # Wait for each job's report. Then read on, since an interrupt may have been reported after the last job.
    while pending or not finished.empty():
        error = finished.get()
        if error is not None:
            raise error
        pending -= 1
    return results
