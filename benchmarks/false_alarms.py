"""How often minstats.testing rejects a true claim, over 200 seeds.

    python -m benchmarks.false_alarms [PART ...]

Each part takes under a minute of one core, and replaces its own rows in results/false_alarms.json and docs/theory.md.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

import minstats as ms
from benchmarks.tables import PAGE, RESULTS, publish, table
from minstats import testing
from minstats.testing.evidence import attempt
from minstats.testing.paper import layer
from minstats.testing.search import explore
from minstats.testing.theorem import Case, theorem_cases

SEEDS = range(200)
FILE = RESULTS / "false_alarms.json"
Rows = dict[str, tuple[int, int]]  # In how many seeds each thing happened, and how many gave a verdict.


def tally(happened: Iterable[bool]) -> tuple[int, int]:
    outcomes = list(happened)
    return sum(outcomes), len(outcomes)


def drawn_runs(smooth: bool) -> list[testing.Convergence]:
    """Each seed draws its own samples, for a layer of any kind and a distribution that Hypothesis chose."""
    cases: list[Case] = []
    explore(theorem_cases(None, smooth), lambda case: cases.append(case), len(SEEDS), seed=0)
    return [testing.measure_convergence(*case[:2], seed=seed) for seed, case in zip(SEEDS, cases, strict=True)]


def convergence() -> Rows:
    return {"Theorem 1: convergence is rejected": tally(not run.settles() for run in drawn_runs(smooth=False))}


def rate() -> Rows:
    return {"Theorem 1: the rate is rejected": tally(not run.has_rate(-0.5) for run in drawn_runs(smooth=True))}


def calibration() -> Rows:
    """A Gaussian's mean has a slope of exactly -1/2. Its max does not converge, and should always be rejected."""
    measure = partial(testing.measure_convergence, distribution=testing.Gaussian(), channels=1)
    means = [measure("mean", seed=seed) for seed in SEEDS]

    def misses(confidence: float) -> tuple[int, int]:
        return tally(not low <= -0.5 <= high for low, high in (run.interval(confidence) for run in means))

    return {
        "a Gaussian's mean: the 90% interval misses the true slope": misses(0.9),
        "a Gaussian's mean: the 99.9% interval misses the true slope": misses(0.999),
        "a Gaussian's max passes as convergent": tally(measure("max", seed=seed).settles() for seed in SEEDS),
    }


def alarms(check: Callable[..., testing.Evidence], f: Any, **options: Any) -> tuple[int, int]:
    """A seed whose few examples could not tell gives no verdict, and is not counted."""
    found = [attempt(f"seed {seed}", partial(check, f, seed=seed, **options)) for seed in SEEDS]
    for each in found:
        if each.error:
            print(f"{each.claim}: {each.error}")
    return tally(each.verdict == "FAILS" for each in found if each.verdict != "skipped")


def skewness(x: Any) -> Any:
    return ((x - x.mean(axis=0)) ** 3).mean(axis=0) / x.std(axis=0) ** 3


def mad(x: Any) -> Any:
    return ms.median(abs(x - ms.median(x)))


def symmetries() -> Rows:
    of = partial(alarms, dtype="float32", examples=10)
    return {
        "permutation invariance of skewness is rejected": of(testing.check_permutation_invariant, skewness),
        "repetition invariance of skewness is rejected": of(testing.check_repetition_invariant, skewness),
        "shift rule of moment 5 is rejected": of(testing.check_shift, "moment5"),
        "permutation equivariance of a cat layer is rejected": of(testing.check_permutation_equivariant, layer("cat")),
        "batch independence of a sum layer is rejected": of(testing.check_batch_independent, layer("sum")),
    }


def gradients() -> Rows:
    of = partial(alarms, examples=4)
    return {
        "gradient of the median absolute deviation is rejected": of(testing.check_gradients, ms.Statistic(mad)),
        "gradient of NumPy's std is rejected": of(testing.check_gradients, partial(np.std, axis=0)),
        "gradient of a cat layer is rejected": of(testing.check_gradients, layer("cat")),
        "gradient equivariance of a sum layer is rejected": of(testing.check_gradient_equivariant, layer("sum")),
    }


PARTS = {part.__name__: part for part in (convergence, rate, calibration, symmetries, gradients)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - PARTS.keys():
        parser.error(f"unknown part {min(unknown)}")
    warnings.simplefilter("ignore", ms.MinstatsWarning)
    for name in chosen:
        rows = PARTS[name]()
        print(name, rows)
        results = (json.loads(FILE.read_text()) if FILE.exists() else {}) | {name: rows}
        FILE.write_text(json.dumps(results, indent=2) + "\n")
        lines = [(what, "{} of {}".format(*n)) for part in PARTS for what, n in results.get(part, {}).items()]
        publish({"false alarms": table(["event", "seeds"], lines)}, PAGE.with_name("theory.md"))


if __name__ == "__main__":
    main()
