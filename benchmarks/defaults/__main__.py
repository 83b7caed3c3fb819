"""Train with no option set, score each test split, and write the figures beside those of scikit-learn.

To judge a change to a default, use `python -m benchmarks.defaults.compare`, which reads no test split.
"""

import argparse
import json
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy.spatial.transform import Rotation

import minstats as ms
from benchmarks.defaults import report
from benchmarks.defaults.fields import FIELDS
from benchmarks.machine import commit, machine
from benchmarks.paper.probes import curve, scatter, thinned
from benchmarks.process import measured

GENERATED = "shapes"
FOLDER = """DIR holds modelnet10, modelnet40, mnist and shapenet_part as their makers lay them out; the folders qm7,
aml and amsterdam; Topography.laz and musk1.data; and the tables freesolv, musk2, elephant, stars, hands, paths and
baskets as .csv.gz."""


def processor_seconds() -> float:
    """Return the time that this process and its finished children have worked."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def parts_of(metrics: dict[str, Any]) -> dict[str, float]:
    headline = metrics["headline"]
    return {"model": metrics[headline], "net": metrics["net"][headline], "baseline": metrics["baseline"][headline]}


def by_command(name: str, data: Path, seed: int) -> dict[str, Any]:
    """Run `minstats train` with an empty cache, so that it parses every file."""
    source = name if name == GENERATED else data / name
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, MINSTATS_CACHE=f"{scratch}/cache"):
        out = Path(scratch, "run")
        start = processor_seconds()
        measured("-m", "minstats", "train", source, "--seed", seed, "--out", out)
        result: dict[str, Any] = {"seconds": processor_seconds() - start}
        metrics = json.loads((out / "metrics.json").read_text())
        result |= parts_of(metrics) | {"choices": metrics["choices"]}
        if name == "modelnet10" and (data / "modelnet10_meshes").exists():
            output = measured("-m", "minstats", "evaluate", out, data / "modelnet10_meshes", "--json")["output"]
            result["also"] = {"raw meshes": json.loads(output)["accuracy"]}
        if name == "modelnet40":
            result["also"] = robustness(ms.load(out / "model.safetensors"), ms.load_dataset(source).test)
    return result


def robustness(model: ms.SetClassifier, test: Any) -> dict[str, float]:
    with_outliers = curve(model, test, scatter, [0.05], None)
    sparse = curve(model, test, thinned, [128], None)
    return {"5% outliers": with_outliers["0.05"], "128 points": sparse["128"]}


def turned(name: str, data: Path, seed: int) -> dict[str, Any]:
    """Turn each cloud of a data set, in training and in the test, by a rotation of its own."""
    dataset = ms.load_dataset(data / name.removesuffix("-turned"))
    rng = np.random.default_rng(0)
    train = [Rotation.random(random_state=rng).apply(cloud) for cloud in dataset.train.clouds]
    test = [Rotation.random(random_state=rng).apply(cloud) for cloud in dataset.test.clouds]
    start = processor_seconds()
    model = ms.SetClassifier(seed=seed).fit(train, dataset.train.labels)
    metrics = model.evaluate(test, dataset.test.labels)
    return {"seconds": processor_seconds() - start} | parts_of(metrics)


def in_python(name: str, data: Path, seed: int) -> dict[str, Any]:
    field = FIELDS[name](data)
    start = processor_seconds()
    scores = field.minstats_scores(field.tests, seed=seed)
    result = {"seconds": processor_seconds() - start} | scores
    if seed == 0:
        result["scikit-learn"] = field.peer_score(field.tests)
    return result


def run(name: str, data: Path, seed: int) -> dict[str, Any]:
    if name in FIELDS:
        return in_python(name, data, seed)
    if name.endswith("-turned"):
        return turned(name, data, seed)
    return by_command(name, data, seed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.defaults", description=__doc__, epilog=FOLDER)
    parser.add_argument("data", type=Path, metavar="DIR", help="the folder with the data sets")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(report.TITLES)} (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="default: 0")
    parser.add_argument("--publish", action="store_true", help="store each run, and put all into the docs' tables")
    options = parser.parse_args()
    if unknown := set(options.names) - set(report.TITLES):
        parser.error(f"there is no data set {min(unknown)}")
    warnings.simplefilter("ignore", ms.MinstatsWarning)

    results: report.Results = {}
    for name in options.names or report.TITLES:
        for seed in options.seeds:
            result = {"commit": commit(), "machine": machine()} | run(name, options.data.resolve(), seed)
            results.setdefault(name, []).append(result)
            if options.publish:
                report.publish_run(name, seed, result)
    print(report.full_table(results))


if __name__ == "__main__":
    main()
