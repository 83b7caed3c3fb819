"""Which statistics does a net need, where the label belongs to a distribution and not to a shape?"""

import argparse
import json
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import minstats as ms
from benchmarks.defaults.field import Field, shuffled_folds, split_by
from benchmarks.defaults.fields import cytometry, freesolv, musk1
from benchmarks.machine import commit, machine
from benchmarks.tables import PAGE, RESULTS, publish, table
from minstats.errors import UnfamiliarWarning

FILE, SEEDS = RESULTS / "which_statistics.json", (0, 1, 2)
STATISTICS = {
    "max": "max",
    "max, min, median": "max,min,median",
    "mean": "mean",
    "six moments": "mean,moment2,moment3,moment4,moment5,moment6",
    "all nine": None,
}
# The net alone, and nothing left to a trial, so that only the statistics differ between two runs.
COMMON = {"kernel": "none", "holdout": 0, "width": 32, "count": "none", "zeros": "keep", "log": "heavy"}
TABLE = COMMON | {"kind": "table", "rare_points": "sample", "points": 256, "epochs": 12, "batch_size": 16}
MOLECULES = COMMON | {"kind": "molecules", "normalize": "shape+size", "orientation": "none", "epochs": 40}


def in_folds(field: Field) -> Field:
    """The cytometry study's own test split has only ten samples, so here all twenty are scored, in five folds."""
    return replace(field, tests=shuffled_folds(field.labels, 5))


def generated(shifted: int, by: float) -> Field:
    """Sets of 200 normal points. In half of the sets, some points are shifted in one of the four channels."""
    clouds, labels = np.random.default_rng(0).normal(size=(1400, 200, 4)), np.arange(1400) % 2
    clouds[labels == 1, :shifted, 0] += by
    tests = split_by(np.arange(1400) >= 400)
    return Field(ms.SetClassifier, list("abcd"), list(clouds), list(labels), tests, [], "accuracy")


JOBS: dict[str, tuple[Callable[[Path], Field], dict[str, Any]]] = {
    "FreeSolv, mean absolute error": (freesolv, MOLECULES),
    "Musk 1, % right": (musk1, TABLE),
    "AML cytometry, % right": (lambda data: in_folds(cytometry(data)), TABLE),
    "generated: all points shifted by 0.2, % right": (lambda _: generated(200, 0.2), TABLE),
    "generated: one point shifted by 5, % right": (lambda _: generated(1, 5), TABLE | {"rare_points": "whole"}),
}


def section(results: dict[str, Any]) -> str:
    def cell(job: str, scores: list[float]) -> str:
        values, digits = (100 * np.array(scores), 1) if "%" in job else (np.array(scores), 2)
        return f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f}"

    rows = ([job, *(cell(job, row[name]) for name in STATISTICS)] for job, row in results["scores"].items())
    return table(["data", *STATISTICS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.which_statistics", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR", help="a folder with freesolv.csv.gz, musk1.data and aml")
    parser.add_argument("--publish", action="store_true", help="also put the results into docs/results.md")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UnfamiliarWarning)
    results: dict[str, Any] = {"commit": commit(), "machine": machine(), "scores": {}}
    for job, (read, settings) in JOBS.items():
        field, row = read(options.data), results["scores"].setdefault(job, {})
        for name, statistics in STATISTICS.items():
            runs = (field.minstats_scores(field.tests, statistics=statistics, seed=seed, **settings) for seed in SEEDS)
            row[name] = [scores["model"] for scores in runs]
            print(f"{job}; {name}: {np.round(row[name], 3)}", flush=True)
    if options.publish:
        FILE.write_text(json.dumps(results, indent=1) + "\n")
        publish({"which statistics": section(results)}, PAGE.with_name("results.md"))


if __name__ == "__main__":
    main()
