"""One recipe with one seed: train, then read the test split, then write down what happened."""

import json
import time
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

import minstats as ms
from benchmarks.machine import commit, machine
from benchmarks.paper import probes
from benchmarks.paper.recipes import COMMON, RECIPES
from minstats.atomic import write_atomically
from minstats.data.dataset import Split
from minstats.data.named.recipes import RECIPES as DATA_SETS
from minstats.estimators import ESTIMATORS


def result_file(folder: Path, name: str, seed: int) -> Path:
    return folder / f"{name}.{seed}.json"


def joined(a: Split, b: Split) -> Split:
    categories = a.categories and b.categories and a.categories + b.categories
    return Split(a.clouds + b.clouds, [*a.labels, *b.labels], a.names + b.names, categories)


def run(name: str, seed: int, data: Path | None, out: Path) -> dict[str, Any]:
    """A finished run is not repeated, and an interrupted one goes on from its last epoch."""
    recipe, path = RECIPES[name], result_file(out, name, seed)
    dataset = ms.load_dataset(data / recipe.data if data else recipe.data)
    model = ESTIMATORS[dataset.task](**COMMON | DATA_SETS[recipe.data] | recipe.settings, seed=seed)
    settings = model.settings.portable()
    if path.exists():
        result: dict[str, Any] = json.loads(path.read_text())
        if result["settings"] != settings:
            raise ms.MinstatsError(f"{path}: holds a run with other settings; remove it, or pass another --out")
        return result

    out.mkdir(parents=True, exist_ok=True)
    train, held, version, started = dataset.train, dataset.validation, commit(), time.process_time()
    is_resumed = path.with_suffix(".checkpoint").exists()
    if held and not model.holdout:
        train, held = joined(train, held), None
    model.set_params(verbose=True).fit(
        train.clouds,
        train.labels,
        categories=train.categories,
        channels=dataset.channels,
        validation=held and (held.clouds, held.labels, held.categories),
        checkpoint=path.with_suffix(".checkpoint"),
        resume=True,
    )
    # Processor time, which other work on the machine changes little. It is unknown after an interruption.
    seconds = None if is_resumed else round(time.process_time() - started)
    model.save(path.with_suffix(".safetensors"))

    test = dataset.test
    scores = model.evaluate(test.clouds, test.labels, categories=test.categories, points=recipe.test_points)
    result = {
        "recipe": name,
        "command": f"python -m benchmarks.paper {name} --seed {seed}",
        "seed": seed,
        "version": ms.__version__,
        "commit": version,
        "seconds": seconds,
        "threads": min(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"),
        "machine": machine(),
        "settings": settings,
        "parameters": sum(p.size for p in model.net_.parameters().values()),
        "training loss": model.history_[-1]["loss"],
        "validation": model.validation_metrics_ and model.validation_metrics_[model.task.headline],
        "test": scores[model.task.headline],
        "test sets": len(test),
        **({"test class mIoU": scores["class_miou"]} if dataset.task == "segment" else {}),
        **{probe: getattr(probes, probe)(model, test) for probe in recipe.probes},
    }
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in result.items())
    write_atomically(path, f"{{\n{lines}\n}}\n".encode())
    path.with_suffix(".checkpoint").unlink()
    return result
