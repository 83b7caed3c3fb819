"""Model files: arrays as tensors, and all else as JSON in the header."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.core.statistic import BUILT_IN, Statistic, as_statistics
from minstats.errors import MinstatsError
from minstats.estimators.choosing.pipelines import AUGMENTATIONS, as_augmentations, name_of
from minstats.estimators.files import structure
from minstats.estimators.files.container import (
    FilePath,
    Record,
    Tensors,
    net_weights,
    read_container,
    with_net_prefix,
    write_container,
)
from minstats.estimators.files.migration import FIRST_WITH_PARTS
from minstats.estimators.files.migration.format_1 import from_format_1
from minstats.estimators.files.migration.models import drop_outdated_fields, from_format_2, probe_of_net
from minstats.estimators.files.objects import decode, encode, is_built_in
from minstats.estimators.files.probe import check_answer, probe_answer, probe_cloud
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings, copied_pipeline

# JSON holds some fields of a `Model` as they are. The others are encoded, but for the net, which has a description of
# its own, and the validation sets' results, which are not saved.
PLAIN_FIELDS = ("history", "validation_metrics", "held_out", "metadata")
ENCODED_FIELDS = [field.name for field in fields(Model) if field.name not in (*PLAIN_FIELDS, "net", "validation_sets")]


@dataclass(frozen=True)
class OwnCode:
    """The user's own functions and steps, which a file knows only by name, since it holds no code."""

    statistics: Any = None
    net: Any = None
    pipeline: Any = None
    augment: Any = None


def save(path: FilePath, settings: Settings, model: Model) -> None:
    """Write a model file."""
    record, tensors = describe(settings, model)
    cloud = probe_cloud(model)
    probe = {"probe/cloud": cloud, "probe/answer": probe_answer(model, cloud)}
    write_container(path, "model", record, tensors | probe)


def load(path: FilePath, own: OwnCode) -> tuple[Settings, Model]:
    """Read a model file of any format, and check that the model answers as it did when it was saved."""
    version, record, tensors = read_container(path, "model")
    try:
        if version >= FIRST_WITH_PARTS:
            drop_outdated_fields(record)
            settings, model = restore(record, tensors, own)
            check_answer(probe_answer(model, tensors["probe/cloud"]), tensors["probe/answer"])
        else:
            if version == 1:
                record, tensors = from_format_1(record, tensors)
            record, parts = from_format_2(record, tensors)
            settings, model = _assemble(record, tensors, own, parts)
            check_answer(probe_of_net(model), np.array(record["probe"], float))
        return settings, model
    except MinstatsError as error:
        raise MinstatsError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise MinstatsError(f"{path}: does not describe a model that minstats can build ({error!r})") from error


def describe(settings: Settings, model: Model) -> tuple[Record, Tensors]:
    """Return the record and the tensors that stand for a model in a file."""
    has_own_net = callable(settings.net)
    if not (has_own_net or structure.is_built_in(model.net)):
        raise MinstatsError("net_ has a layer of your own: to save it, build it in a function and pass that as net")
    tensors = with_net_prefix(model.net.state())
    statistics = as_statistics(settings.statistics)
    built_in_augmentations = list(filter(is_built_in, as_augmentations(settings.augment)))
    record = {
        "settings": settings.portable(),
        "net": None if has_own_net else structure.describe(model.net),
        "own statistics": [statistic.name for statistic in statistics if not isinstance(statistic, BUILT_IN)],
        "augmentations": encode(built_in_augmentations, "augmentations", tensors),
        "parts": {name: encode(getattr(model, name), name, tensors) for name in ENCODED_FIELDS},
        **{name: getattr(model, name) for name in PLAIN_FIELDS},
    }
    return record, tensors


def restore(record: Record, tensors: Tensors, own: OwnCode) -> tuple[Settings, Model]:
    """Build the settings and the model again from what `describe` returned."""
    own_steps = list(copied_pipeline(own.pipeline or []).steps)
    parts = {name: decode(value, tensors, own_steps) for name, value in record["parts"].items()}
    return _assemble(record, tensors, own, parts)


def _assemble(record: Record, tensors: Tensors, own: OwnCode, parts: Record) -> tuple[Settings, Model]:
    """Build the settings and the net, and make a model of that net and the decoded `parts`."""
    pipeline = parts["pipeline"]
    task = parts["task"]
    settings = _restored_settings(record, tensors, own, pipeline)
    weights = net_weights(tensors)
    if record["net"] is None:
        net = settings.build_net(task.nets, pipeline.channels, task.outputs)
    else:
        weight_count = sum(array.size for array in weights.values())
        net = structure.build(record["net"], _by_name(settings.statistics), structure.Zeros(weight_count))
    plain = {name: record[name] for name in PLAIN_FIELDS}
    return settings, Model(net=structure.load_weights(net, weights), **parts, **plain)


def _restored_settings(record: Record, tensors: Tensors, own: OwnCode, pipeline: T.Compose) -> Settings:
    """Undo `Settings.portable`, by putting the user's functions and steps in the place of their names."""
    stored = Settings(**record["settings"])
    changes: Record = {"backend": "numpy", "verbose": False}
    if own_names := record["own statistics"]:
        given = _by_name(own.statistics) if own.statistics else {}
        if missing := ", ".join(name for name in own_names if name not in given):
            raise MinstatsError(f"needs your own statistic {missing}: use minstats.load(path, statistics=[{missing}])")
        changes["statistics"] = [given[name] if name in own_names else name for name in stored.statistics]
    if record["net"] is None:
        if own.net is None:
            raise MinstatsError(f"needs your own net {stored.net}: use minstats.load(path, net={stored.net})")
        changes["net"] = own.net
    if stored.pipeline is not None:
        changes["pipeline"] = pipeline
    if isinstance(stored.class_weight, list):
        changes["class_weight"] = dict(stored.class_weight)
    if isinstance(stored.augment, list):
        stored_steps = decode(record.get("augmentations", []), tensors, [])
        available = ("auto", *AUGMENTATIONS, *stored_steps, *as_augmentations(own.augment))
        known = {name_of(augmentation): augmentation for augmentation in available}
        changes["augment"] = [known.get(name) or AbsentAugmentation(name) for name in stored.augment if name != "none"]
    return replace(stored, **changes)


def _by_name(statistics: Any) -> dict[str, Statistic]:
    return {statistic.name: statistic for statistic in as_statistics(statistics)}


class AbsentAugmentation:
    """Prediction needs no augmentation, so only further training has to ask for one of the user's own."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, cloud: Array, rng: Any) -> Array:
        name = self.__name__
        raise MinstatsError(f"training needs your own augmentation {name}: use minstats.load(path, augment=[{name}])")
