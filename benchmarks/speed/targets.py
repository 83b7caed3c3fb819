"""The targets, and each one's figure in a set of results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.speed.cases import NETS

Results = dict[str, Any]
PYTORCH = ("plain", "plain compiled", "shared", "shared compiled")


@dataclass(frozen=True)
class Target:
    what: str
    figure: float
    bound: float
    at_least: bool = False
    unit: str = "x"

    @property
    def met(self) -> bool:
        return self.figure >= self.bound if self.at_least else self.figure <= self.bound

    def __str__(self) -> str:
        goal = f"{'≥' if self.at_least else '≤'} {self.bound:g}"
        return f"{self.figure:.3g}{self.unit} ({goal}{'' if self.met else ', missed'})"


def milliseconds(case: Results) -> dict[str, float]:
    return {runner: times["ms"] for runner, times in case["times"].items()}


def step_targets(case: Results) -> dict[str, Target]:
    """The four targets of a whole training step, as far as their runners ran."""
    ms, large = milliseconds(case), case["points"] >= 1024
    ours, found = ms["minstats"], []
    if "plain" in ms:
        found.append(Target("faster than plain PyTorch", ms["plain"] / ours, 6 if large else 3, True))
    if "plain" in ms and "shared" in ms:
        best = min(ms[name] for name in PYTORCH if name in ms)
        found.append(Target("faster than the best PyTorch", best / ours, 1.5 if large else 1.2, True))
    if "floor" in ms:
        found.append(Target("time over the floor", ours / ms["floor"], 2.5 if large else 3))
    if "reference" in ms:
        found.append(Target("mixed over even sizes", ours / ms["reference"], 1.3 if large else 2))
    return {target.what: target for target in found}


def is_step(case: Results) -> bool:
    return case["subject"] in NETS and case["kind"] in ("even", "mixed")


def other_targets(results: Results) -> Iterator[Target]:
    for case in results.get("cases", {}).values():
        ms = milliseconds(case)
        if case["subject"] == "four-layers" and "plain" in ms:
            yield Target("four layers of width 128: faster than plain PyTorch", ms["plain"] / ms["minstats"], 3, True)
        if case["kind"] == "tenfold":
            yield Target("small net: time for 10,240 points over 1,024", ms["minstats"] / ms["reference"], 13)
    for net, peaks in results.get("memory", {}).items():
        if "plain" in peaks:
            share = peaks["minstats"]["steps"] / peaks["plain"]["steps"]
            yield Target(f"{net}: memory added by the steps, over plain PyTorch's", share, 0.5)
    for points, share in results.get("loading", {}).items():
        yield Target(f"loading and augmentation in an epoch, {int(points):,} points", 100 * share, 10, unit="%")
    if "start-up" in results:
        added = results["start-up"]["import minstats, after numpy"]["ms"]
        yield Target("what `import minstats` adds to NumPy's import", added, 100, unit=" ms")
