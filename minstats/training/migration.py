"""Bringing the records of format 1 to the present format. Nothing else knows of format 1."""

from typing import Any

from minstats.core.backend import Array

Record = dict[str, Any]


def migrate_model(record: Record, weights: dict[str, Array]) -> Record:
    return record | {"net": _arguments(record["net"], weights)}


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
