"""Classify and segment a large cloud with `minstats predict`."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import minstats as ms
from benchmarks.process import measured
from minstats.data import make_shape_parts, write_labelled_points

POINTS = 1_000_000


def train(folder: Path) -> dict[str, Path]:
    """The default nets, briefly trained: time and memory do not depend on how well."""
    shapes = make_shape_parts(40, 256)
    paths = {task: folder / f"{task}.safetensors" for task in ("classify", "segment")}
    options: dict[str, Any] = {"epochs": 1, "normalize": "shape"}
    ms.SetClassifier(**options).fit(shapes.clouds, shapes.categories, channels="xyz").save(paths["classify"])
    ms.SetSegmenter(**options).fit(shapes.clouds, shapes.labels, channels="xyz").save(paths["segment"])
    return paths


def write_scan(path: Path) -> None:
    surface, rng = make_shape_parts(1, 50_000).clouds[0], np.random.default_rng(0)
    cloud = rng.choice(surface, POINTS) + rng.normal(0, 0.002, (POINTS, 3))
    write_labelled_points(path, cloud, np.zeros(POINTS, int))


def large_cloud() -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        scan = Path(folder, "scan.ply")
        write_scan(scan)
        for task, model in train(Path(folder)).items():
            found = measured("-m", "minstats", "predict", model, scan, "--out", folder, "--json")
            if task == "segment" and sum(json.loads(found["output"])["counts"].values()) != POINTS:
                raise AssertionError(f"not every one of the {POINTS:,} points got a label")
            yield {"task": task, "points": POINTS, "seconds": found["seconds"], "megabytes": found["megabytes"]}
