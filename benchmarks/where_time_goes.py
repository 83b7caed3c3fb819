"""Where a training step's time goes, on one thread and on two. It rewrites its table in docs/speed.md."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.cases import SUBJECTS, Case, Work
from benchmarks.tables import publish, table
from minstats.fast import blocks, norms, one_pass, products, threads, wide_layer

CASES = (Case("small", 160), Case("small", 1024), Case("resnet18", 160), Case("resnet18", 1024))
PARTS = {
    "statistics": one_pass,
    "matrix products": products,
    "BatchNorm": norms,
    "ReLU and sums": blocks,
    "the wide layer": wide_layer,
}


def one_step(run: Callable[[], object], thread_count: int) -> list[float]:
    """The seconds that each module spends in work that it hands to the threads, and then all the rest."""
    spent = Counter[str]()

    def timed(part: str) -> Callable[..., Any]:
        def for_each(items: Sequence[Any], work: Callable[[Any], Any]) -> list[Any]:
            start = time.perf_counter()
            results = threads.for_each(items, work)
            spent.update({part: time.perf_counter() - start})
            return results

        return for_each

    with ExitStack() as stack, threadpool_limits(thread_count):
        for part, module in PARTS.items():
            stack.enter_context(mock.patch.object(module, "for_each", timed(part)))
        start = time.perf_counter()
        run()
        return [*(spent[part] for part in PARTS), time.perf_counter() - start - spent.total()]


def main() -> None:
    rows = []
    for case in CASES:
        run = Work(case).runner()
        run()
        one, two = 1000 * np.median([[one_step(run, count) for count in (1, 2)] for _ in range(11)], axis=0)
        cells = [f"{a:.0f} → {b:.0f}" for a, b in zip(one, two, strict=True)]
        rows.append([SUBJECTS[case.subject].title, f"{case.points:,}", *cells])
    text = table(["step", "points", *PARTS, "the rest"], rows)
    print(text)
    publish({"profile": text})


if __name__ == "__main__":
    main()
