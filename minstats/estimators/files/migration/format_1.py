"""Converting a model file of format 1 to format 2."""

import math
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.estimators.files.container import Record, Tensors, with_net_prefix


def from_format_1(record: Record, weights: Tensors) -> tuple[Record, Tensors]:
    """Return the record and the tensors as format 2 held them. The given record is changed on the way."""
    settings = record["settings"]
    settings["ignore_label"] = None  # Format 1 learned every label as a class.
    if target_scaling := record["arrays"].get("target_scaling_"):
        target_scaling["values"] += [0, 0]  # No target had a part that grows with the number of points.

    preprocessing = record["preprocessing"]
    limits = converted_limits(np.array(preprocessing["limits"], float), len(preprocessing["spread"]))
    preprocessing.update(
        choices=format_1_choices(preprocessing["mode"], settings["points"]),
        sample_size=settings["points"],
        one_sample=True,
        neighbour_scaling=[[], []],
    )
    record.update(net=converted_part(record["net"], weights), tiling=None)
    return record, with_net_prefix(weights) | {"limits": limits, "fingerprints": np.zeros(0, np.int64)}


def format_1_choices(normalize: str, points: int) -> Record:
    """Format 1 chose only the normalisation."""
    return {
        "normalize": normalize,
        "points": points,
        "neighbours": (),
        "count": "none",
        "rare_points": "sample",
        "zeros": "keep",
        "log": "none",
        "orientation": "keep",
    }


def converted_limits(limits: Array, channels: int) -> Array:
    """Return the lower and upper limits of a familiar set, in the quantities that format 2 measured.

    Format 1 had limits on the log of the radius, on the means and on the ranges, where format 2 has deviations. A
    deviation is at most the radius, or half the range.
    """
    log_radius, means, ranges = np.split(limits, [1, 1 + channels], axis=1)
    log_size = log_radius - [[math.log(3)], [0]]
    deviations = ranges * [[0], [0.5]]
    unlimited = [[-np.inf], [np.inf]]
    return np.hstack([unlimited, log_size, unlimited, means, deviations])


def converted_part(part: Any, weights: Tensors) -> Any:
    """Return a part of a stored net as `structure.describe` gives it. An array becomes its shape."""
    match part:
        case {"layer": layer, "with": stored}:
            attributes = {name: converted_part(value, weights) for name, value in stored.items()}
            return {"layer": layer, **layer_arguments(layer, attributes)}
        case {"list": children} | {"tuple": children}:
            return [converted_part(child, weights) for child in children]
        case {"array": name}:
            return weights[name].shape
        case dict():  # A statistic or an activation, by its name.
            (name,) = part.values()
            return name
    return part


def layer_arguments(layer: str, old: Record) -> Record:
    """Format 1 held each layer's attributes. Return the constructor arguments that they came from."""
    match layer:
        case "Linear":
            inputs, outputs = old["weight"]
            return {"inputs": inputs, "outputs": outputs, "bias": old["bias"] is not None}
        case "BatchNorm":
            (channels,) = old["scale"]
            return {"channels": channels, "momentum": old["momentum"], "activation": old["activation"]}
        case "ReLU":
            return {}
        case "SplitLinear":
            per_point = old["per_point"]
            return {"inputs": per_point["inputs"], "outputs": per_point["outputs"] + old["per_set"]["outputs"]}
        case "StatsConv":
            per_set = old["per_set"]
            combine = old["combine"]
            point_outputs = old["per_point"]["outputs"] if combine == "cat" else 0
            return {
                "inputs": per_set["inputs"],
                "outputs": per_set["outputs"] + point_outputs,
                "combine": combine,
                "statistics": old["statistics"],
                "activation": old["activation"],
                "norm": old["norm"] is not None,
                "activate_points": old["point_activation"] != "identity",
            }
        case "UNet":
            encoder = old["encoder"]
            first = encoder[0]["layers"][0]
            head = old["head"]
            return {
                "channels": first["inputs"],
                "outputs": head["outputs"],
                "width": head["inputs"],
                "levels": len(encoder),
                "combine": first["combine"],
                "statistics": first["statistics"],
            }
    return old  # The other layers' attributes were their arguments.
