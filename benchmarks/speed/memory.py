"""The peak memory of training steps. Each figure comes from a process of its own."""

import sys
from collections.abc import Iterator
from typing import Any

from benchmarks.process import measured, peak_megabytes
from benchmarks.speed.cases import NETS, Case, Work


def added_megabytes(net: str, runner: str) -> float:
    """The process's peak, less what it held before the steps. That leaves out the size of PyTorch's libraries."""
    found = measured("-m", "benchmarks.speed.memory", net, runner)
    return float(found["megabytes"]) - float(found["output"])


def peak_memory() -> Iterator[dict[str, Any]]:
    for net in NETS:
        yield {"net": net, "minstats": added_megabytes(net, "minstats"), "plain": added_megabytes(net, "plain")}


def main(subject: str, runner: str) -> None:
    work = Work(Case(subject, 1024))
    if runner == "minstats":
        run = work.runner()
    else:
        from benchmarks.speed.peers import Peer

        run = Peer(work, runner)
    print(peak_megabytes())
    for _ in range(2):  # The second step also holds the optimiser's state, and whatever the first one kept.
        run()


if __name__ == "__main__":
    main(*sys.argv[1:])
