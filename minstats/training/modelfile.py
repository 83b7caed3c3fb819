"""Model files: arrays as tensors, and all else as JSON in the header."""

import os
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.sets import Sets
from minstats.core.statistic import BUILT_IN, as_statistics
from minstats.errors import MinstatsError
from minstats.training import structure
from minstats.training.classification import Classification
from minstats.training.container import read_container, write_container
from minstats.training.kernel import KernelMachine
from minstats.training.migration import migrate_model
from minstats.training.model import Model
from minstats.training.preprocess import Preprocessor
from minstats.training.regression import Regression
from minstats.training.segmentation import Segmentation
from minstats.training.settings import Settings
from minstats.training.task import Task
from minstats.training.tiling import Tiling

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression, Segmentation)}
PLAIN = ("channels", "augment", "up", "history", "validation_metrics", "held_out", "metadata")


def save(path: str | os.PathLike[str], settings: Settings, model: Model) -> None:
    if not (callable(settings.net) or structure.is_built_in(model.net)):
        raise MinstatsError("net_ has a layer of your own: to save it, build it in a function and pass that as net")
    arrays = vars(model.task) | ({} if model.categories is None else {"categories": model.categories})
    record = {
        "task": model.task.name,
        "settings": settings.portable(),
        "net": None if callable(settings.net) else structure.describe(model.net),
        "own statistics": [s.name for s in as_statistics(settings.statistics) if not isinstance(s, BUILT_IN)],
        "preprocessing": asdict(model.preprocessor),
        "tiling": model.tiling and asdict(model.tiling),
        "fitted": {f"{name}_": getattr(model, name) for name in PLAIN},
        "arrays": {
            f"{name}_": {"dtype": "str" if a.dtype.kind == "U" else a.dtype.name, "values": a}
            for name, a in arrays.items()
        },
        "probe": _probe(model),
    }
    weights = {f"net/{name}": array for name, array in model.net.state().items()}
    weights |= {f"kernel/{name}": array for name, array in (vars(model.kernel) if model.kernel else {}).items()}
    weights |= {} if model.baseline is None else {"baseline": model.baseline}
    write_container(path, "model", record, weights | {"limits": model.limits, "fingerprints": model.fingerprints})


def load(path: str | os.PathLike[str], statistics: Any, net: Any) -> tuple[Settings, Model]:
    version, record, tensors = read_container(path, "model")
    try:
        record, tensors = migrate_model(record, tensors) if version == 1 else (record, tensors)
        settings = _with_own_functions(record, statistics, net)
        return settings, _restore(record, tensors, settings)
    except MinstatsError as error:
        raise MinstatsError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise MinstatsError(f"{path}: does not describe a model that minstats can build ({error!r})") from error


def _with_own_functions(record: dict[str, Any], statistics: Any, net: Any) -> Settings:
    """The settings, with the user's functions in place of their names."""
    settings, own = Settings(**record["settings"] | {"backend": "numpy", "verbose": False}), record["own statistics"]
    given = {s.name: s for s in as_statistics(statistics)} if statistics else {}
    if missing := ", ".join(name for name in own if name not in given):
        raise MinstatsError(f"needs your own statistic {missing}: use minstats.load(path, statistics=[{missing}])")
    if own:
        settings = replace(settings, statistics=[given[name] if name in own else name for name in settings.statistics])
    if record["net"] is None and net is None:
        raise MinstatsError(f"needs your own net {settings.net}: use minstats.load(path, net={settings.net})")
    return replace(settings, net=net) if record["net"] is None else settings


def _restore(record: dict[str, Any], tensors: dict[str, Array], settings: Settings) -> Model:
    weights, kernel = (
        {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}
        for prefix in ("net/", "kernel/")
    )
    arrays = {name[:-1]: np.array(a["values"], a["dtype"]) for name, a in record["arrays"].items()}
    categories = arrays.pop("categories", None)
    task, preprocessor = TASKS[record["task"]](**arrays), Preprocessor.restored(record["preprocessing"])
    if record["net"] is None:
        net = settings.build_net(task.nets, sum(_channels(preprocessor, categories)), task.outputs)
    else:
        own = {s.name: s for s in as_statistics(settings.statistics)}
        net = structure.build(record["net"], own, structure.Zeros(sum(a.size for a in weights.values())))

    fitted = {name: record["fitted"][f"{name}_"] for name in PLAIN}
    fitted |= {"channels": fitted["channels"] and tuple(fitted["channels"]), "augment": tuple(fitted["augment"])}
    model = Model(
        task,
        preprocessor,
        structure.load_weights(net, weights),
        tensors["limits"],
        tensors["fingerprints"],
        categories=categories,
        kernel=KernelMachine(**kernel) if kernel else None,
        tiling=record["tiling"] and Tiling(**record["tiling"]),
        baseline=tensors.get("baseline"),
        **fitted,
    )
    if not np.allclose(_probe(model), record["probe"], rtol=1e-4, atol=1e-6, equal_nan=True):
        raise MinstatsError(
            "the net's output is not what it was when saved: was a statistic or net of your own changed?"
        )
    return model


def _channels(preprocessor: Preprocessor, categories: Array | None) -> tuple[int, int]:
    """How many per-point and per-set channels the net takes."""
    one_hot = 0 if categories is None else len(categories)
    return preprocessor.point_channels, preprocessor.set_scaling.shape[1] + one_hot


def _probe(model: Model) -> Array:
    """The net's output for one fixed cloud, by which `load` knows that it has built the same function."""
    own, shared = _channels(model.preprocessor, model.categories)
    cloud = np.sin(np.arange(24.0 * own) ** 2).reshape(24, own)
    output = model.net.astype("float64")(Sets.of([cloud], shared=np.ones((1, shared)) if shared else None))
    return output.clouds()[0][0] if isinstance(output, Sets) else output[0]
