"""Running jobs of about the same length in several processes, through joblib."""

import multiprocessing
import os
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tqdm import tqdm

from minstats.fast.threads import own_threads, sharing_cores

Job = Callable[[], Any]
WATCH_SECONDS = 0.5  # A worker looks so often whether its parent is still there.


def process_count(n_jobs: int | None, jobs: int) -> int:
    """As in scikit-learn, -1 is every core, and None is 1 unless `joblib.parallel_config` says otherwise."""
    from joblib import effective_n_jobs

    return int(min(effective_n_jobs(n_jobs), jobs))


def side_by_side(jobs: Sequence[Job], processes: int) -> list[Any]:
    """Return the result of each job. The jobs are dealt out in turn to this process and to the other ones.

    So the first job is never copied: it may change its arguments, show its progress and write files.
    """
    if processes == 1:
        return [job() for job in jobs]
    from joblib import Parallel, delayed

    own_jobs, *other_shares = (jobs[first::processes] for first in range(processes))
    parent = os.getpid()
    parallel = Parallel(
        processes, return_as="generator", batch_size=1, mmap_mode="c", initializer=start_worker, initargs=(parent,)
    )
    running = parallel(delayed(in_worker)(share, parent) for share in other_shares)
    results: list[Any] = [None] * len(jobs)
    try:
        with sharing_cores(processes):
            results[::processes] = [job() for job in own_jobs]
        for first, (their_results, messages) in enumerate(running, 1):
            results[first::processes] = their_results
            for message in messages:
                warnings.warn(message, stacklevel=2)
    finally:
        with warnings.catch_warnings(action="ignore"):  # After an error, joblib would report the jobs that it stops.
            running.close()
    return results


def start_worker(parent: int) -> None:
    """Make a worker end when its parent is killed. Otherwise it would train on, and then wait for minutes."""

    def watch() -> None:
        _wait_for_end_of(parent)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # Its usual lock is a semaphore, which a stopped worker would leave behind.


def _wait_for_end_of(parent: int) -> None:
    """On Windows a worker has a handle on its parent to wait on. Elsewhere it has none, but gets another parent."""
    process = multiprocessing.parent_process()
    if os.name == "nt" and process is not None:
        process.join()
    else:
        while os.getppid() == parent:
            time.sleep(WATCH_SECONDS)


def in_worker(jobs: Sequence[Job], parent: int) -> tuple[list[Any], list[Any]]:
    """Return the jobs' results and their warnings, which the user's filters would not see in another process."""
    if os.getpid() == parent:  # joblib was told to use threads.
        return [job() for job in jobs], []
    with own_threads(), warnings.catch_warnings(record=True, action="always") as caught:
        results = [job() for job in jobs]
    return results, [warning.message for warning in caught]
