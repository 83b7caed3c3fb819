"""Measure the tables of docs/speed.md, all but that of the whole runs."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.machine import commit, machine
from benchmarks.speed.cases import CASES, Work
from benchmarks.speed.large_cloud import large_cloud
from benchmarks.speed.memory import peak_memory
from benchmarks.speed.report import Row, sections
from benchmarks.speed.timing import interleaved, summary
from benchmarks.tables import RESULTS, publish
from minstats.fast import buffers

THREADS = 2
SECONDS = 1.0  # About how long each runner is timed for.


def times_of(runners: Mapping[str, Callable[[], object]], threads: int) -> dict[str, dict[str, float]]:
    import torch

    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        times = interleaved(runners, SECONDS)
    buffers.release()
    return {name: summary(each) for name, each in times.items()}


def own_nets() -> Iterator[Row]:
    from benchmarks.speed.own.pairs import DESIGNS, Pair, check_agreement

    for design in DESIGNS.values():
        row: Row = {"net": design.title, "held out": design.is_held_out, "disagreement": check_agreement(design)}
        steps = Pair(design).steps()
        yield row | {"one thread": times_of(steps, 1), "two threads": times_of(steps, 2)}


def built_in_nets() -> Iterator[Row]:
    from benchmarks.speed.peers import Peer, check_agreement, forms_of

    for case in CASES:
        row: Row = {"net": case.subject, "points": case.points, "kind": case.kind}
        row["disagreement"] = check_agreement(case)
        work = Work(case)
        runners = {"minstats": work.runner()} | {form: Peer(work, form) for form in forms_of(work)}
        yield row | {"times": times_of(runners, THREADS)}


TABLES = {"own": own_nets, "built-in": built_in_nets, "memory": peak_memory, "large-cloud": large_cloud}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=TABLES, help="measure one table")
    choice.add_argument("--publish", action="store_true", help="also put the results into docs/speed.md")
    options = parser.parse_args()
    if find_spec("torch") is None:
        sys.exit('this needs PyTorch: pip install ".[benchmarks]"')
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(THREADS)  # For child processes.

    results: dict[str, Any] = {"commit": commit()}
    for name in [options.only] if options.only else TABLES:
        results[name] = list(TABLES[name]())
        results["machine"] = machine()
        print(sections(results)[name], end="\n\n", flush=True)
    print(sections(results)["machine"])
    if options.publish:
        (RESULTS / "speed.json").write_text(json.dumps(results, indent=1) + "\n")
        publish(sections(results))


if __name__ == "__main__":
    main()
