"""Time what users wait for: whole commands and calls, each in a fresh process with an empty cache."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.machine import commit, machine
from benchmarks.tables import PAGE, RESULTS, publish, table

SHAPES = 'ms.load("runs/shapes/model.safetensors")'
# Prediction takes as long after one epoch as after many.
TURNED = 'ms.SetClassifier(epochs=1, orientation="axes", points=128).fit(data.clouds, data.labels)'
CALL = """
import statistics, timeit, warnings, minstats as ms
from minstats.data import make_shapes
warnings.simplefilter("ignore")
data = make_shapes(200, 1024)
model, clouds = {model}, make_shapes({count}, 1024, seed=9).clouds
model.predict(clouds[:1])
print(statistics.median(timeit.repeat(lambda: model.{method}(clouds), number=1, repeat={repeats})))
"""
WIDE = """
import resource, sys, numpy as np, minstats as ms
clouds = np.random.default_rng(0).standard_normal((100, 200, 2000), np.float32)
ms.SetClassifier(epochs=1).fit(clouds, np.arange(100) % 2, channels=[f"m{c}" for c in range(2000)])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""
CATEGORIES = """
import os, numpy as np, pandas as pd, minstats as ms
rng, labels = np.random.default_rng(0), np.arange(100) % 2
tables = [pd.DataFrame(rng.normal(label, 1, (100, 100))).add_prefix("m") for label in labels]
frames = [own.assign(kind=[f"type{i}" for i in rng.integers(100, size=100)]) for own in tables]
ms.SetClassifier(epochs=1).fit(frames, labels).save("categories.safetensors")
print(os.path.getsize("categories.safetensors") / 1e6)
"""


def command(*arguments: str) -> list[str]:
    return ["-m", "minstats", *arguments]


def call(method: str, count: int, model: str = SHAPES) -> list[str]:
    """One cloud takes too little time to measure once."""
    return ["-c", CALL.format(model=model, method=method, count=count, repeats=50 if count == 1 else 1)]


# Each run's unit, and its arguments for Python.
RUNS = {
    "`minstats train shapes`, as in `make demo`": ("s", command("train", "shapes")),
    "`minstats train` on 40 tables of 2,000 rows, with five folds": ("s", command("train", "study")),
    "`minstats predict` on those 40 files": ("s", command("predict", "runs/study", "study")),
    "`model.predict` on 1 cloud of 1,024 points": ("s", call("predict", 1)),
    "`model.predict` on 2,000 such clouds": ("s", call("predict", 2000)),
    "`model.predict` on 500, by a model that turns them onto their axes": ("s", call("predict", 500, TURNED)),
    "`model.unfamiliar` on 2,000": ("s", call("unfamiliar", 2000)),
    "`model.explain` on 50": ("s", call("explain", 50)),
    "peak memory of `fit` on 160 MB of sets with 2,000 channels": ("MB", ["-c", WIDE]),
    "model file for 100 categories and 100 measurements": ("MB", ["-c", CATEGORIES]),
}


def write_study(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for i in range(40):
        cells = rng.normal(rng.normal(0, 0.2, 8), 1, (2000, 8))
        cells[: 200 * (i % 2), 2] += 3
        (own := folder / ["well", "ill"][i % 2]).mkdir(parents=True, exist_ok=True)
        np.savetxt(own / f"{i}.csv", cells, "%.4f", ",", header=",".join(f"CD{c}" for c in range(8)), comments="")


def measure(arguments: list[str], checkout: Path, folder: Path) -> float:
    """A command is timed whole. A program prints its own figure, which leaves out starting up and making its data."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "MINSTATS_CACHE": str(folder / "cache")}
    start = time.perf_counter()
    run = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"a run of {checkout} failed:\n{run.stderr}")
    return float(run.stdout) if arguments[0] == "-c" else time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.whole_runs", description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also measure another version, in turns")
    parser.add_argument("--modelnet40", type=Path, metavar="FOLDER", help="also train on this copy of ModelNet40")
    parser.add_argument("--publish", action="store_true", help="put this version's figures into docs/speed.md")
    options = parser.parse_args()
    checkouts = [Path(__file__).resolve().parent.parent, *([options.against.resolve()] if options.against else [])]
    runs = dict(RUNS)
    if options.modelnet40:
        runs["`minstats train` on ModelNet40"] = ("s", command("train", str(options.modelnet40.resolve())))

    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(i)) for i in range(len(checkouts))]
        for folder in folders:
            write_study(folder / "study")
        for name, (unit, arguments) in runs.items():
            ours, *others = (measure(arguments, *pair) for pair in zip(checkouts, folders, strict=True))
            figures[name] = f"{float(f'{ours:.3g}'):g} {unit}"
            ratios = [f"the other takes {other:.4g} {unit}, {other / ours:.2f} times as much" for other in others]
            print(f"{name}: {figures[name]}", *ratios, sep="; ", flush=True)
    if options.publish:
        record = {"commit": commit(), "machine": machine(), "figures": figures}
        (RESULTS / "whole_runs.json").write_text(json.dumps(record, indent=1) + "\n")
        publish({"whole runs": table(["run", "cost"], [[*row] for row in figures.items()])}, PAGE)


if __name__ == "__main__":
    main()
