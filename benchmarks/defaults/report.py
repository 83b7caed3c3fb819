"""The tables of results with default settings, made from the result files alone."""

import json
from typing import Any

import numpy as np

from benchmarks.tables import PAGE, RESULTS, publish, table

Results = dict[str, list[dict[str, Any]]]  # For each data set, a run for each seed.
FOLDER = RESULTS / "defaults"
RESULTS_PAGE = PAGE.with_name("results.md")
README = PAGE.parent.parent / "README.md"
TITLES = {
    "shapes": "Generated shapes",
    "modelnet10": "ModelNet10",
    "modelnet40": "ModelNet40",
    "modelnet10-turned": "ModelNet10, every cloud turned at random",
    "modelnet40-turned": "ModelNet40, every cloud turned at random",
    "mnist": "MNIST",
    "shapenet_part": "ShapeNet-part, instance mIoU",
    "qm7": "QM7, mean absolute error in kcal/mol",
    "freesolv": "FreeSolv, mean absolute error in kcal/mol",
    "topography": "Topography, mIoU",
    "amsterdam": "Amsterdam, mIoU",
    "musk1": "Musk 1",
    "musk2": "Musk 2",
    "elephant": "Elephant",
    "aml": "AML cytometry",
    "star-type": "Star type",
    "star-period": "Star period, R²",
    "hands": "Hand signs",
    "paths": "Fingertip paths",
    "baskets": "Baskets, AUC",
}
NO_PERCENTAGES = ("qm7", "freesolv", "star-period", "baskets")
HEADLINES = ("modelnet40", "mnist", "shapenet_part", "qm7", "amsterdam", "musk1", "star-type", "baskets")
PAPER = {"modelnet10": 91.2, "modelnet40": 89.6, "mnist": 99.0, "shapenet_part": 80.5, "128 points": 88.7}


def figure(name: str, scores: list[float], with_deviation: bool = False) -> str:
    """Return the mean of some seeds' scores as text."""
    values, digits = (np.array(scores), 2) if name in NO_PERCENTAGES else (100 * np.array(scores), 1)
    if not scores:
        return ""
    if with_deviation and len(scores) > 1:
        return f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f}"
    return f"{values.mean():.{digits}f}"


def column(runs: list[dict[str, Any]], key: str) -> list[Any]:
    return [run[key] for run in runs if key in run]


def full_table(results: Results) -> str:
    rows = []
    for name in filter(results.__contains__, TITLES):
        runs = results[name]
        model = figure(name, column(runs, "model"), with_deviation=True)
        others = [figure(name, column(runs, key)) for key in ("net", "baseline", "scikit-learn")]
        seconds = round(np.mean(column(runs, "seconds")))
        rows.append([TITLES[name], model, *others, PAPER.get(name, ""), seconds])
        for what in runs[0].get("also", {}):
            score = figure(name, column(column(runs, "also"), what), with_deviation=True)
            rows.append([f"the same model, {what}", score, "", "", "", PAPER.get(what, ""), ""])
    return table(["test score", "minstats", "its net", "its baseline", "scikit-learn", "the paper", "seconds"], rows)


def headline_table(results: Results) -> str:
    rows = []
    for name in filter(results.__contains__, HEADLINES):
        scores = [figure(name, column(results[name], key)) for key in ("model", "scikit-learn")]
        rows.append([TITLES[name], *scores, PAPER.get(name, "")])
    return table(["test score", "minstats", "scikit-learn", "the paper"], rows)


def stored() -> Results:
    results: Results = {}
    for path in sorted(FOLDER.glob("*.json")):
        name = path.name.partition(".")[0]
        results.setdefault(name, []).append(json.loads(path.read_text()))
    return results


def publish_run(name: str, seed: int, result: dict[str, Any]) -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.{seed}.json").write_text(json.dumps(result, indent=1) + "\n")
    publish_tables()


def publish_tables() -> None:
    publish({"defaults": full_table(stored())}, RESULTS_PAGE)
    publish({"defaults": headline_table(stored())}, README)
