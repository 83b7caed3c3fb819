"""The peak memory of training steps. Each figure comes from a process of its own."""

import sys

from benchmarks.process import measured, peak_megabytes
from benchmarks.speed.cases import Case, Work


def peak_memory(subject: str, runners: list[str]) -> dict[str, dict[str, float]]:
    """For each runner, the whole process's peak in MB, and how much of it the steps added."""
    results = {}
    for runner in runners:
        found = measured("-m", "benchmarks.speed.memory", subject, runner)
        results[runner] = {"process": found["megabytes"], "steps": found["megabytes"] - float(found["output"])}
    return results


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
