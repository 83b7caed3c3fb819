"""A built-in net as plain data, so that a model file keeps its net whatever the named nets become later.

Only the classes listed here are ever made, and nothing is imported.
"""

from typing import Any

import numpy as np

from minstats.core import layers, nets, statsconv
from minstats.core.activations import ACTIVATIONS
from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.core.op import Op
from minstats.core.statistic import BUILT_IN, Statistic, statistic_named

LAYERS: dict[str, type[Module]] = {
    layer.__name__: layer
    for layer in (
        *(layers.Linear, layers.Activation, layers.ReLU, layers.BatchNorm, layers.Dropout),
        *(layers.Sequential, layers.Residual, statsconv.StatsConv, statsconv.Pool, nets.SplitLinear, nets.UNet),
    )
}


def describe(part: Any, name: str = "") -> Any:
    if isinstance(part, Module):
        return {"layer": type(part).__name__, "with": {k: describe(v, f"{name}{k}.") for k, v in vars(part).items()}}
    if isinstance(part, list | tuple):
        return {type(part).__name__: [describe(child, f"{name}{i}.") for i, child in enumerate(part)]}
    if isinstance(part, np.ndarray):
        return {"array": name[:-1]}
    if isinstance(part, Statistic):
        return {"statistic" if isinstance(part, BUILT_IN) else "own statistic": part.name}
    return {"activation": part.name} if isinstance(part, Op) else part


def assemble(plan: Any, arrays: dict[str, Array], own: dict[str, Statistic]) -> Any:
    """The inverse of `describe`, with the user's own statistics by name."""
    match plan:
        case {"layer": kind, "with": attributes}:
            layer = object.__new__(LAYERS[kind])
            vars(layer).update({name: assemble(child, arrays, own) for name, child in attributes.items()})
            return layer
        case {"list": children}:
            return [assemble(child, arrays, own) for child in children]
        case {"tuple": children}:
            return tuple(assemble(child, arrays, own) for child in children)
        case {"array": name}:
            return arrays[name]
        case {"statistic": name}:
            return statistic_named(name)
        case {"own statistic": name}:
            return own[name]
        case {"activation": name}:
            return ACTIVATIONS[name]
    return plan
