"""Model files: the weights as tensors, and all else as JSON in the header."""

import os
from dataclasses import asdict
from typing import Any

import numpy as np

from minstats.core.backend import Array, backend_named
from minstats.core.sets import Sets
from minstats.core.statistic import BUILT_IN, as_statistics
from minstats.errors import MinstatsError
from minstats.training.estimator import Estimator
from minstats.training.files import read_container, write_container
from minstats.training.preprocess import Preprocessor
from minstats.training.structure import assemble, describe
from minstats.training.tasks import SetClassifier, SetRegressor, SetSegmenter

TASKS: dict[str, type[Estimator]] = {"classify": SetClassifier, "regress": SetRegressor, "segment": SetSegmenter}
PLAIN = ("channels_", "augment_", "up_", "history_", "validation_metrics_", "held_out_", "metadata_")
ARRAYS = ("classes_", "categories_", "parts_", "target_scaling_")


def _channels(model: Estimator) -> tuple[int, int]:
    """How many per-point and per-set channels the net takes."""
    categories = 0 if model.categories_ is None else len(model.categories_)
    return len(model.preprocessor_.spread), model.preprocessor_.set_scaling.shape[1] + categories


def _probe(model: Estimator) -> Array:
    """The net's output for one fixed cloud, by which `load` knows that it was handed the same functions."""
    own, shared = _channels(model)
    cloud = np.sin(np.arange(24.0 * own) ** 2).reshape(24, own)
    x = Sets.of([cloud], shared=np.ones((1, shared)) if shared else None)
    output = model.net_.astype("float64")(x)
    return output.clouds()[0][0] if isinstance(output, Sets) else output[0]


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    arrays = {name: value for name in ARRAYS if (value := getattr(model, name, None)) is not None}
    record = {
        "task": model.task,
        "settings": model.portable_params(),
        "net": None if callable(model.net) else describe(model.net_),
        "own statistics": [s.name for s in as_statistics(model.statistics) if not isinstance(s, BUILT_IN)],
        "preprocessing": asdict(model.preprocessor_),
        "fitted": {name: getattr(model, name) for name in PLAIN},
        "arrays": {
            name: {"dtype": "str" if a.dtype.kind == "U" else a.dtype.name, "values": a} for name, a in arrays.items()
        },
        "probe": _probe(model),
    }
    write_container(path, "model", record, model.net_.state())


def load(
    path: str | os.PathLike[str], *own: Any, statistics: Any = None, net: Any = None, backend: str = "numpy"
) -> Any:
    """The estimator that was saved at `path`.

    A model file holds no code. If the model has a statistic or a net of your own, pass that function again.
    """
    backend_named(backend)
    record, weights = read_container(path, "model")
    try:
        model = _restore(record, weights, own, statistics, net)
    except MinstatsError as error:
        raise MinstatsError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise MinstatsError(f"{path}: does not describe a model that minstats can build ({error!r})") from error
    return model.set_params(backend=backend)


def _restore(
    record: dict[str, Any], weights: dict[str, Array], own: tuple[Any, ...], statistics: Any, net: Any
) -> Estimator:
    model = TASKS[record["task"]](**record["settings"] | {"backend": "numpy", "verbose": False})
    model.categories_ = None
    vars(model).update({name: record["fitted"][name] for name in PLAIN})
    vars(model).update(
        {name: np.array(a["values"], a["dtype"]) for name, a in record["arrays"].items() if name in ARRAYS}
    )
    model.channels_, model.augment_ = model.channels_ and tuple(model.channels_), tuple(model.augment_)
    model.preprocessor_ = Preprocessor(**record["preprocessing"])
    for name in ("point_scaling", "set_scaling", "spread", "limits"):
        setattr(model.preprocessor_, name, np.array(getattr(model.preprocessor_, name), np.float64))

    by_name = {getattr(each, "name", None) or getattr(each, "__name__", None): each for each in own}
    offered = [by_name[name] for name in record["own statistics"] if name in by_name]
    given = {s.name: s for choice in (offered, statistics) if choice for s in as_statistics(choice)}
    if missing := [name for name in record["own statistics"] if name not in given]:
        names = ", ".join(missing)
        raise MinstatsError(f"needs your own statistic {names}: use minstats.load(path, statistics=[{names}])")
    if record["own statistics"]:
        model.statistics = [given[name] if name in record["own statistics"] else name for name in model.statistics]

    if record["net"] is not None:
        model.net_ = assemble(record["net"], weights, given)
    else:
        name, model.net = model.net, net or by_name.get(model.net)
        if model.net is None:
            raise MinstatsError(f"needs your own net {name}: use minstats.load(path, net={name})")
        outputs = len(getattr(model, "classes_", [0]))
        model.net_ = model.builder()(sum(_channels(model)), outputs)
        state = model.net_.state()
        if {key: a.shape for key, a in state.items()} != {key: a.shape for key, a in weights.items()}:
            raise MinstatsError(f"its weights do not fit the net that you passed for {name}")
        for key, array in state.items():
            array[...] = weights[key]

    if not np.allclose(_probe(model), record["probe"], rtol=1e-4, atol=1e-6, equal_nan=True):
        raise MinstatsError(
            "the net's output is not what it was when saved: was a statistic or net of your own changed?"
        )
    return model
