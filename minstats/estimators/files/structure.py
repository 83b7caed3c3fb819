"""A net of built-in layers as their constructor arguments, so that a file keeps its net when the named nets change.

Only the classes listed here are ever built, and nothing is imported.
"""

import inspect
import math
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
from minstats.estimators.files.container import Tensors


def _statsconv_arguments(layer: StatsConv) -> dict[str, Any]:
    inputs, set_outputs = layer.per_set.weight.shape
    point_outputs = layer.per_point.weight.shape[1] if layer.per_point and layer.combine == "cat" else 0
    return {
        "inputs": inputs,
        "outputs": set_outputs + point_outputs,
        "combine": layer.combine,
        "statistics": layer.statistics,
        "activation": layer.activation,
        "norm": layer.norm is not None,
        "activate_points": layer.point_activation is not identity,
        "roots": layer.roots,
    }


def _unet_arguments(net: Any) -> dict[str, Any]:
    first = _statsconv_arguments(net.encoder[0].layers[0])
    width, outputs = net.head.weight.shape
    return {
        "channels": first["inputs"],
        "outputs": outputs,
        "width": width,
        "levels": len(net.encoder),
        "combine": first["combine"],
        "statistics": first["statistics"],
        "roots": first["roots"],
    }


# For each class, the arguments that would build a layer like the given one.
LAYER_ARGUMENTS: dict[type[Module], Callable[[Any], dict[str, Any]]] = {
    Linear: lambda layer: {
        "inputs": len(layer.weight),
        "outputs": layer.weight.shape[1],
        "bias": layer.bias is not None,
    },
    Activation: lambda layer: {"function": layer.function},
    ReLU: lambda layer: {},
    BatchNorm: lambda layer: {"channels": len(layer.scale), "momentum": layer.momentum, "activation": layer.activation},
    LayerNorm: lambda layer: {"channels": len(layer.scale)},
    Dropout: lambda layer: {"rate": layer.rate},
    Sequential: lambda layer: {"layers": layer.layers},
    Residual: lambda layer: {"body": layer.body, "shortcut": layer.shortcut, "activation": layer.activation},
    Pool: lambda layer: {"statistics": layer.statistics},
    SplitLinear: lambda layer: {
        "inputs": len(layer.per_point.weight),
        "outputs": layer.per_point.weight.shape[1] + layer.per_set.weight.shape[1],
    },
    StatsConv: _statsconv_arguments,
    UNet: _unet_arguments,
}
LAYERS_BY_NAME: dict[str, Callable[..., Module]] = {kind.__name__: kind for kind in LAYER_ARGUMENTS}


def is_built_in(net: Module) -> bool:
    """Say whether a file can describe every layer of this net."""
    return all(type(layer) in LAYER_ARGUMENTS for layer in net.modules().values())


def describe(part: Any) -> Any:
    """Return a layer as {"layer": its class, **its arguments}. Statistics and activations go by name."""
    if isinstance(part, Module):
        kind = type(part)
        arguments = LAYER_ARGUMENTS[kind](part)
        return {"layer": kind.__name__, **{name: describe(value) for name, value in arguments.items()}}
    if isinstance(part, list | tuple):
        return [describe(child) for child in part]
    return part.name if isinstance(part, Op) else part


class Zeros:
    """It stands in for a random generator, where the weights are about to be overwritten.

    It gives out no more numbers than the file holds, so that a damaged description cannot use up the memory.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self.left = most

    def normal(self, mean: float, deviation: float, shape: tuple[int, int]) -> Array:
        self.left -= math.prod(shape)
        if self.left < 0:
            raise ValueError("the net has more weights than the file")
        return np.zeros(shape)


def build(description: Any, statistics: dict[str, Statistic], rng: Zeros) -> Any:
    """Build a layer from what `describe` returned. `statistics` has the user's own among them, by name."""
    if isinstance(description, list):
        return [build(child, statistics, rng) for child in description]
    if isinstance(description, int) and description > rng.most:
        raise ValueError("a layer is larger than the file")
    if not isinstance(description, dict):
        return description
    arguments = {name: build(value, statistics, rng) for name, value in description.items()}
    layer = LAYERS_BY_NAME[arguments.pop("layer")]
    if "statistics" in arguments:
        arguments["statistics"] = [statistics.get(name, name) for name in arguments["statistics"]]
    if "rng" in inspect.signature(layer).parameters:
        arguments["rng"] = rng
    children = arguments.pop("layers", ())  # A Sequential takes them one by one.
    return layer(*children, **arguments)


def shapes_of(weights: Tensors) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}


def load_weights(net: Module, weights: Tensors) -> Module:
    """Return a copy of the net with these weights."""
    state = net.state()
    if shapes_of(state) != shapes_of(weights):
        raise MinstatsError("its weights do not fit the net")
    return net.replacing(list(state.values()), [weights[name] for name in state])
