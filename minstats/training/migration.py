"""Bringing the records of format 1 to the present format. Nothing else knows of format 1."""

import hashlib
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.training.batches import Examples
from minstats.training.choices import OPTIONS, USUAL_POINTS, Choices
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.settings import Settings
from minstats.training.split import validation_mask
from minstats.training.task import Task

Record = dict[str, Any]
HINT = (
    "if the files are the same, that version learned unlabelled points as a class and kept columns such as ids, "
    "so pass `ignore_label=None`, or name its columns in `features`"
)


def _choices(mode: str, points: int) -> Choices:
    """Format 1 chose only the normalisation."""
    return Choices(mode, count="none", rare_points="sample", zeros="keep", log="none", points=points)


def migrate_model(record: Record, weights: dict[str, Array]) -> tuple[Record, dict[str, Array]]:
    old, points = dict(record["preprocessing"]), record["settings"]["points"]
    choices, limits = asdict(_choices(old.pop("mode"), points)), np.array(old.pop("limits"), float)
    arrays = record["arrays"]
    if "target_scaling_" in arrays:
        arrays["target_scaling_"]["values"] += [0, 0]
    # The limits were on the radius, the means and the ranges. A deviation is at most the radius, or half the range.
    size, means, ranges = np.split(limits, [1, 1 + len(old["spread"])], axis=1)
    unlimited = [[-np.inf], [np.inf]]
    limits = np.hstack([unlimited, size - [[math.log(3)], [0]], unlimited, means, ranges * [[0], [0.5]]])
    record = record | {
        "net": _arguments(record["net"], weights),
        "tiling": None,
        "settings": record["settings"] | {"ignore_label": None},
        "preprocessing": old
        | {
            "choices": choices,
            "sample_size": points,
            "one_sample": True,
            "view_size": points,
            "neighbour_scaling": [[], []],
        },
    }
    tensors = {f"net/{name}": array for name, array in weights.items()}
    return record, tensors | {"limits": limits, "fingerprints": np.zeros(0, np.int64)}


def migrate_checkpoint(
    record: Record,
    arrays: dict[str, Array],
    now: Record,
    settings: Settings,
    task: Task,
    data: PosedSplit,
    share: float,
) -> Record:
    """Format 1 held neither the split nor the normalisation, but a hash of the preprocessed examples.

    The normalisation is the one that gives that hash again, and a net of the stored shape.
    """
    then = record["identity"]
    held = validation_mask(task.strata(data), data.groups, share, settings.seed)
    training, found = data.take(~held).with_zeros("keep"), None
    shapes = {name.removeprefix("net/"): a.shape for name, a in arrays.items() if name.startswith("net/")}
    for mode in OPTIONS["normalize"] if data.spatial else ["none"]:
        preprocessor = Preprocessor.fit(_choices(mode, then["points"]), training, task.per_point)
        net = settings.build_net(task.nets, preprocessor.channels + data.one_hot.shape[1], task.outputs)
        if {name: a.shape for name, a in net.state().items()} == shapes:
            examples = Examples.of(training, preprocessor, task.targets(training), settings.dtype)
            content = b"".join(a.tobytes() for a in (examples.points, examples.sizes, examples.targets))
            if hashlib.sha256(content).hexdigest() == then["data"]:
                found = asdict(preprocessor.choices)
                break
    identity = now | then | {"data": found and now["data"]}
    if now["points"] is None and then["points"] == USUAL_POINTS:
        identity["points"] = None
    if isinstance(then["augment"], list):  # In a list, "auto" was written out.
        own = {name for name in now["augment"] if name != "auto"} | (
            {"resample", "jitter"} if "auto" in now["augment"] else set()
        )
        identity["augment"] = now["augment"] if own == set(then["augment"]) else then["augment"]
    return record | {"identity": identity, "hint": HINT, "choices": found, "held_out": np.flatnonzero(held).tolist()}


def _arguments(part: Any, weights: dict[str, Array]) -> Any:
    """Format 1 held each layer's attributes. These are the constructor arguments that they came from."""
    if not isinstance(part, dict):
        return part
    if "layer" not in part:
        ((kind, value),) = part.items()
        if kind in ("list", "tuple"):
            return [_arguments(child, weights) for child in value]
        return weights[value].shape if kind == "array" else value

    old = {name: _arguments(value, weights) for name, value in part["with"].items()}
    match part["layer"]:
        case "Linear":
            new = {"inputs": old["weight"][0], "outputs": old["weight"][1], "bias": old["bias"] is not None}
        case "BatchNorm":
            new = {"channels": old["scale"][0], "momentum": old["momentum"], "activation": old["activation"]}
        case "ReLU":
            new = {}
        case "SplitLinear":
            outputs = old["per_point"]["outputs"] + old["per_set"]["outputs"]
            new = {"inputs": old["per_point"]["inputs"], "outputs": outputs}
        case "StatsConv":
            new = {name: old[name] for name in ("combine", "statistics", "activation")} | {
                "inputs": old["per_set"]["inputs"],
                "outputs": old["per_set"]["outputs"] + (old["per_point"]["outputs"] if old["combine"] == "cat" else 0),
                "norm": old["norm"] is not None,
                "activate_points": old["point_activation"] != "identity",
            }
        case "UNet":
            first = old["encoder"][0]["layers"][0]
            new = {name: first[name] for name in ("combine", "statistics")} | {
                "channels": first["inputs"],
                "outputs": old["head"]["outputs"],
                "width": old["head"]["inputs"],
                "levels": len(old["encoder"]),
            }
        case _:  # The other layers' attributes were their arguments.
            new = old
    return {"layer": part["layer"], **new}
