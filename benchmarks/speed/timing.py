"""Timing rivals in turns, so that a slow spell of the machine falls on all of them."""

import gc
import math
import time
from collections.abc import Callable, Mapping

import numpy as np

ROUNDS, FEWEST = 9, 3
PAUSE = 0.02  # A library's idle threads spin for a moment, and would slow the next runner.


def once(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def interleaved(runners: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, list[float]]:
    """Each runner's times. It gets about `seconds`: a quick one runs in bursts, and a slow one sits rounds out."""
    gc.collect()
    for run in runners.values():
        run()  # Untimed: it takes its memory.
    times: dict[str, list[float]] = {name: [] for name in runners}
    for round_ in range(ROUNDS):
        for name, run in runners.items():
            usual = float(np.median(times[name])) if times[name] else 0
            if usual * ROUNDS > 2 * seconds and round_ % math.ceil(ROUNDS / FEWEST):
                continue
            time.sleep(PAUSE)
            deadline = time.perf_counter() + seconds / ROUNDS
            times[name].append(once(run))
            while time.perf_counter() + times[name][-1] < deadline:
                times[name].append(once(run))
    return times


def summary(times: list[float]) -> dict[str, float]:
    """In milliseconds. The median is the figure; the quartiles show how noisy the machine was."""
    low, median, high = (round(1000 * float(t), 3) for t in np.quantile(times, [0.25, 0.5, 0.75]))
    return {"ms": median, "low": low, "high": high, "runs": len(times)}
