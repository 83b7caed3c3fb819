"""Model files: arrays as tensors, and all else as JSON in the header."""

import os
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.core.statistic import BUILT_IN, as_statistics
from minstats.errors import MinstatsError
from minstats.estimators.choosing.pipelines import AUGMENTATIONS, as_augmentations, name_of
from minstats.estimators.files import migration, structure
from minstats.estimators.files.container import read_container, write_container
from minstats.estimators.files.objects import CLASSES, decode, encode
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.inference import Predictor, collect
from minstats.estimators.settings import Settings

Record = dict[str, Any]
PLAIN = ("history", "validation_metrics", "held_out", "metadata")  # JSON holds these as they are.
ENCODED = [field.name for field in fields(Model) if field.name not in (*PLAIN, "net", "validation_sets")]
PROBE_POINTS = 200


@dataclass
class OwnCode:
    """What a file knows only by name, since it holds no code."""

    statistics: Any = None
    net: Any = None
    pipeline: Any = None
    augment: Any = None


def save(path: str | os.PathLike[str], settings: Settings, model: Model) -> None:
    record, tensors = describe(settings, model)
    cloud = probe_cloud(model)
    write_container(path, "model", record, tensors | {"probe/cloud": cloud, "probe/answer": probe(model, cloud)})


def load(path: str | os.PathLike[str], own: OwnCode) -> tuple[Settings, Model]:
    version, record, tensors = read_container(path, "model")
    try:
        if version >= migration.FIRST_WITH_PARTS:
            settings, model = restore(migration.without_dropped_fields(record), tensors, own)
            found, expected = probe(model, tensors["probe/cloud"]), tensors["probe/answer"]
        else:
            record, tensors, parts = migration.convert_model(version, record, tensors)
            settings, model = restore(record, tensors, own, parts)
            found, expected = migration.probe_of_net(model), np.array(record["probe"], float)
        if not np.allclose(found, expected, rtol=1e-3, atol=1e-4 * abs(np.nan_to_num(expected)).max(), equal_nan=True):
            raise MinstatsError(
                "the model's output is not what it was when saved: was a statistic, step or net of your own changed?"
            )
        return settings, model
    except MinstatsError as error:
        raise MinstatsError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise MinstatsError(f"{path}: does not describe a model that minstats can build ({error!r})") from error


def describe(settings: Settings, model: Model) -> tuple[Record, dict[str, Array]]:
    if not (callable(settings.net) or structure.is_built_in(model.net)):
        raise MinstatsError("net_ has a layer of your own: to save it, build it in a function and pass that as net")
    tensors = {f"net/{name}": array for name, array in model.net.state().items()}
    built_in = [step for step in as_augmentations(settings.augment) if type(step) in CLASSES.values()]
    record = {
        "settings": settings.portable(),
        "net": None if callable(settings.net) else structure.describe(model.net),
        "own statistics": [s.name for s in as_statistics(settings.statistics) if not isinstance(s, BUILT_IN)],
        "augmentations": encode(built_in, "augmentations", tensors),
        "parts": {name: encode(getattr(model, name), name, tensors) for name in ENCODED},
    }
    return record | {name: getattr(model, name) for name in PLAIN}, tensors


def restore(record: Record, tensors: dict[str, Array], own: OwnCode, parts: Any = None) -> tuple[Settings, Model]:
    """The inverse of `describe`."""
    steps = list(replace(Settings(), pipeline=own.pipeline or []).own_pipeline().steps)
    parts = parts or {name: decode(value, tensors, steps) for name, value in record["parts"].items()}
    settings = _settings(record, own, parts["pipeline"], decode(record.get("augmentations", []), tensors, []))
    weights = {name.removeprefix("net/"): array for name, array in tensors.items() if name.startswith("net/")}
    if record["net"] is None:
        net = settings.build_net(parts["task"].nets, parts["pipeline"].channels, parts["task"].outputs)
    else:
        statistics = {s.name: s for s in as_statistics(settings.statistics)}
        net = structure.build(record["net"], statistics, structure.Zeros(sum(a.size for a in weights.values())))
    return settings, Model(net=structure.load_weights(net, weights), **parts, **{name: record[name] for name in PLAIN})


def _settings(record: Record, own: OwnCode, pipeline: T.Compose, augmentations: list[Any]) -> Settings:
    """The settings, with the user's functions in place of their names."""
    settings, names = Settings(**record["settings"] | {"backend": "numpy", "verbose": False}), record["own statistics"]
    given = {s.name: s for s in as_statistics(own.statistics)} if own.statistics else {}
    if missing := ", ".join(name for name in names if name not in given):
        raise MinstatsError(f"needs your own statistic {missing}: use minstats.load(path, statistics=[{missing}])")
    if record["net"] is None and own.net is None:
        raise MinstatsError(f"needs your own net {settings.net}: use minstats.load(path, net={settings.net})")
    changes: Record = {"net": own.net} if record["net"] is None else {}
    changes |= {"statistics": [given[name] if name in names else name for name in settings.statistics]} if names else {}
    changes |= {"pipeline": pipeline} if settings.pipeline is not None else {}
    changes |= {"class_weight": dict(settings.class_weight)} if isinstance(settings.class_weight, list) else {}
    if isinstance(settings.augment, list):
        known = {
            name_of(item): item for item in ("auto", *AUGMENTATIONS, *augmentations, *as_augmentations(own.augment))
        }
        changes["augment"] = [
            known.get(name) or AbsentAugmentation(name) for name in settings.augment if name != "none"
        ]
    return replace(settings, **changes)


class AbsentAugmentation:
    """Prediction needs no augmentation, so only further training has to ask for one of the user's own."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, cloud: Array, rng: Any) -> Array:
        name = self.__name__
        raise MinstatsError(f"training needs your own augmentation {name}: use minstats.load(path, augment=[{name}])")


def probe_cloud(model: Model) -> Array:
    """A fixed cloud, with a stray and missing returns, whose channels are about as large as those of training."""
    pipeline, count = model.pipeline, len(model.pipeline.names)
    cloud = np.sin(np.arange(float(PROBE_POINTS * count)) ** 2).reshape(-1, count)
    cloud[0, pipeline.spatial], cloud[1:4, pipeline.spatial] = 9, 0
    scales = pipeline.find(T.Standardize)
    return cloud * scales.scaling[1] + scales.scaling[0] * cloud.all(axis=1, keepdims=True) if scales else cloud


def probe(model: Model, cloud: Array) -> Array:
    """The prediction for a raw cloud, and the net's and baselines' part in it. By this, `load` knows the same model."""
    data = Examples.of([cloud], None, ["probe"], known_categories=model.categories)
    data = replace(data, categories=None if model.categories is None else model.categories[:1])
    predictor = Predictor(replace(model, net=model.net.astype("float64")), Settings(dtype="float64"), model.baselines)
    with np.errstate(all="ignore"):
        estimates = collect(predictor.estimates(data, strict=False), predictor.rows(data))[:4]
        return np.hstack([model.blend(estimates)[:, None], estimates]).clip(-1e3 if model.task.per_point else -np.inf)
