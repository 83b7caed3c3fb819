"""A net of built-in layers as their constructor arguments, so that a file keeps its net when the named nets change.

Only the classes listed here are ever built, and nothing is imported.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from minstats.core.activations import identity
from minstats.core.backend import Array
from minstats.core.layers import Activation, BatchNorm, Dropout, LayerNorm, Linear, ReLU, Residual, Sequential
from minstats.core.module import Module
from minstats.core.nets import SplitLinear, UNet
from minstats.core.op import Op
from minstats.core.statistic import Statistic
from minstats.core.statsconv import Pool, StatsConv
from minstats.errors import MinstatsError


def _statsconv(layer: StatsConv) -> dict[str, Any]:
    inputs, width = layer.per_set.weight.shape
    own = layer.per_point.weight.shape[1] if layer.per_point and layer.combine == "cat" else 0
    return {
        "inputs": inputs,
        "outputs": width + own,
        "combine": layer.combine,
        "statistics": layer.statistics,
        "activation": layer.activation,
        "norm": layer.norm is not None,
        "activate_points": layer.point_activation is not identity,
        "roots": layer.roots,
    }


def _unet(net: Any) -> dict[str, Any]:
    first, (width, outputs) = _statsconv(net.encoder[0].layers[0]), net.head.weight.shape
    shared = {name: first[name] for name in ("combine", "statistics", "roots")}
    return {"channels": first["inputs"], "outputs": outputs, "width": width, "levels": len(net.encoder), **shared}


# For each class, the arguments that would build a layer like the given one.
ARGUMENTS: dict[type[Module], Callable[[Any], dict[str, Any]]] = {
    Linear: lambda m: {"inputs": len(m.weight), "outputs": m.weight.shape[1], "bias": m.bias is not None},
    Activation: lambda m: {"function": m.function},
    ReLU: lambda m: {},
    BatchNorm: lambda m: {"channels": len(m.scale), "momentum": m.momentum, "activation": m.activation},
    LayerNorm: lambda m: {"channels": len(m.scale)},
    Dropout: lambda m: {"rate": m.rate},
    Sequential: lambda m: {"layers": m.layers},
    Residual: lambda m: {"body": m.body, "shortcut": m.shortcut, "activation": m.activation},
    Pool: lambda m: {"statistics": m.statistics},
    SplitLinear: lambda m: {
        "inputs": len(m.per_point.weight),
        "outputs": m.per_point.weight.shape[1] + m.per_set.weight.shape[1],
    },
    StatsConv: _statsconv,
    UNet: _unet,
}


def is_built_in(net: Module) -> bool:
    return all(type(layer) in ARGUMENTS for layer in net.modules().values())


def describe(part: Any) -> Any:
    """A layer as {"layer": its class, **its arguments}. Statistics and activations go by name."""
    if isinstance(part, Module):
        return {"layer": type(part).__name__} | {k: describe(v) for k, v in ARGUMENTS[type(part)](part).items()}
    if isinstance(part, list | tuple):
        return [describe(child) for child in part]
    return part.name if isinstance(part, Op) else part


class Zeros:
    """In place of a random generator, for weights that will be overwritten. It refuses more than a file holds."""

    def __init__(self, most: int) -> None:
        self.left = self.most = most

    def normal(self, mean: float, deviation: float, shape: tuple[int, int]) -> Array:
        self.left -= shape[0] * shape[1]
        if self.left < 0:
            raise ValueError("the net has more weights than the file")
        return np.zeros(shape)


def build(description: Any, own: dict[str, Statistic], rng: Zeros) -> Any:
    """The inverse of `describe`, with the user's own statistics by name."""
    if isinstance(description, list):
        return [build(child, own, rng) for child in description]
    if isinstance(description, int) and description > rng.most:
        raise ValueError("a layer is larger than the file")
    if not isinstance(description, dict):
        return description
    arguments = {name: build(value, own, rng) for name, value in description.items()}
    layer: Any = {kind.__name__: kind for kind in ARGUMENTS}[arguments.pop("layer")]
    if "statistics" in arguments:
        arguments["statistics"] = [own.get(name, name) for name in arguments["statistics"]]
    if "rng" in inspect.signature(layer).parameters:
        arguments["rng"] = rng
    return layer(*arguments.pop("layers", ()), **arguments)


def load_weights(net: Module, weights: dict[str, Array]) -> Module:
    """A copy of the net with these weights."""
    state = net.state()
    if {name: a.shape for name, a in state.items()} != {name: a.shape for name, a in weights.items()}:
        raise MinstatsError("its weights do not fit the net")
    return net.replacing(list(state.values()), [weights[name] for name in state])
