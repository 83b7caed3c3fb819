"""Classify and segment a large cloud with `minstats predict`, at two sizes ten times apart."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import minstats as ms
from benchmarks.machine import machine
from benchmarks.process import measured
from benchmarks.tables import RESULTS, publish, table
from minstats.data import make_shape_parts, write_labelled_points


def train(folder: Path) -> dict[str, Path]:
    """The default nets, briefly trained: time and memory do not depend on how well."""
    shapes = make_shape_parts(40, 256)
    paths = {task: folder / f"{task}.safetensors" for task in ("classify", "segment")}
    options: dict[str, Any] = {"epochs": 1, "normalize": "shape"}
    ms.SetClassifier(**options).fit(shapes.clouds, shapes.categories, channels="xyz").save(paths["classify"])
    ms.SetSegmenter(**options).fit(shapes.clouds, shapes.labels, channels="xyz").save(paths["segment"])
    return paths


def run(points: int, models: dict[str, Path], folder: Path) -> list[dict[str, Any]]:
    scan, rows = folder / "scan.ply", []
    surface, rng = make_shape_parts(1, 50_000).clouds[0], np.random.default_rng(0)
    cloud = rng.choice(surface, points) + rng.normal(0, 0.002, (points, 3))
    write_labelled_points(scan, cloud, np.zeros(points, int))
    for task, model in models.items():
        found = measured("-m", "minstats", "predict", model, scan, "--out", folder, "--json")
        if task == "segment" and sum(json.loads(found["output"])["counts"].values()) != points:
            raise AssertionError(f"not every one of the {points:,} points got a label")
        rows.append({"task": task, "points": points, "seconds": found["seconds"], "megabytes": found["megabytes"]})
    found = measured("-c", "import sys, minstats as ms; ms.local_statistics(ms.read_points(sys.argv[1]))", scan)
    return [
        *rows,
        {"task": "local_statistics", "points": points} | {key: found[key] for key in ("seconds", "megabytes")},
    ]


def section(results: dict[str, Any]) -> str:
    rows, before = [], dict[str, float]()
    for row in sorted(results["runs"], key=lambda row: (row["task"], row["points"])):
        task, seconds, megabytes = row["task"], row["seconds"], row["megabytes"]
        growth = f"{seconds / before[task]:.1f}x" if task in before else ""
        before[task] = seconds
        rows.append([task, f"{row['points']:,}", f"{seconds:.1f}", growth, f"{megabytes:,.0f}"])
    return table(["task", "points", "seconds", "growth", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_cloud", description=__doc__)
    parser.add_argument("--points", type=int, default=5_000_000, help="the larger size")
    parser.add_argument("--publish", action="store_true", help="also put the results into docs/speed.md")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        models = train(Path(name))
        runs = [row for points in (options.points // 10, options.points) for row in run(points, models, Path(name))]
    results = {"machine": machine(), "runs": runs}
    print(section(results))
    if options.publish:
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / "large_cloud.json").write_text(json.dumps(results, indent=1) + "\n")
        publish({"large cloud": section(results)})


if __name__ == "__main__":
    main()
