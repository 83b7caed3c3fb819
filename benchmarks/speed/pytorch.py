"""Any minstats net again in PyTorch, with the same weights: channels first, and products for powers.

The "plain" form is the paper's: `cat` writes the global half out at every point. The "shared" form has
minstats' algebra, and keeps that half once for each set. The "folded" form also folds the wide layer's norm into
its weights, as minstats/fast/wide_layer.py does.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import minstats as ms
from minstats.core.nets import SplitLinear
from minstats.core.normalization import EPSILON

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "identity": lambda x: x,
}


@dataclass(frozen=True)
class Batch:
    """What `Sets` is to minstats. Sets of mixed sizes are packed as one row, (1, channels, all points)."""

    points: Tensor  # (sets, channels, n)
    shared: Tensor | None = None  # (sets, channels)
    sizes: list[int] | None = None
    membership: Tensor | None = None  # (sets, all points). A product with it is far faster than index_select.
    constant: tuple[bool, ...] = ()  # In the plain form, which channels minstats would have shared.

    def spread(self, values: Tensor) -> Tensor:
        if self.membership is None:
            return values[:, :, None].expand(-1, -1, self.points.shape[2])
        return (values.T @ self.membership)[None]

    def holding(self, points: Tensor, shared: Tensor | None = None) -> "Batch":
        return replace(self, points=points, shared=shared, constant=(False,) * points.shape[1])

    def broadcast(self) -> "Batch":
        if self.shared is None:
            return self
        points = torch.cat([self.points, self.spread(self.shared)], 1)
        return replace(self, points=points, shared=None, constant=self.constant + (True,) * self.shared.shape[1])

    def map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        shared = None if self.shared is None else function(self.shared)
        return replace(self, points=function(self.points), shared=shared)

    def join(self, other: "Batch") -> "Batch":
        shared = [x.shared for x in (self, other) if x.shared is not None]
        joined = self.holding(torch.cat([self.points, other.points], 1), torch.cat(shared, 1) if shared else None)
        return replace(joined, constant=self.constant + other.constant)

    def __add__(self, other: "Batch") -> "Batch":
        if self.points.shape != other.points.shape:
            return self.broadcast() + other.broadcast()
        shared = None if self.shared is None or other.shared is None else self.shared + other.shared
        constant = min(self.constant, other.constant, key=sum)
        return replace(self, points=self.points + other.points, shared=shared, constant=constant)

    def aligned(self, weight: Tensor) -> Tensor:
        """minstats puts shared channels last. Reordering a weight's rows is cheaper than moving the points."""
        if list(self.constant) == sorted(self.constant):
            return weight
        return weight[_places(self.constant, weight.device)]


@cache
def _places(constant: tuple[bool, ...], device: torch.device) -> Tensor:
    return torch.tensor(np.argsort(constant, kind="stable").argsort(), device=device)


def nine_statistics(x: Tensor, exact: bool) -> Tensor:
    """(sets, 9, channels). Unless `exact`, the median is the lower middle value, and ties are not shared."""
    n = x.shape[2]
    mean = x.sum(2) / n  # The gradient of `sum` is a view, and that of `mean` a full array.
    c = x - mean[:, :, None]
    c2 = c * c
    c3 = c2 * c
    moments = [power.sum(2) / n for power in (c2, c3, c2 * c2, c2 * c3, c3 * c3)]
    if not exact:
        return torch.stack([mean, *moments, x.max(2).values, x.min(2).values, x.median(2).values], 1)
    ordered = x.detach().sort(2).values
    ties = [x == ordered[:, :, rank, None] for rank in ((n - 1) // 2, n // 2)]
    low, high = ((x * tied).sum(2) / tied.sum(2) for tied in ties)
    return torch.stack([mean, *moments, x.amax(2), x.amin(2), (low + high) / 2], 1)


def mean_and_max(x: Tensor, exact: bool) -> Tensor:
    return torch.stack([x.sum(2) / x.shape[2], x.amax(2) if exact else x.max(2).values], 1)


def norm_relu(x: Tensor, mean: Tensor, variance: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return torch.relu(functional.batch_norm(x, mean, variance, scale, shift, training=True, eps=EPSILON))


class Twin:
    """`twin(batch)` computes what `net(sets, training=True)` does. `parameters` has minstats' names."""

    def __init__(self, net: ms.Module, form: str, exact: bool = False, device: str = "cpu") -> None:
        self.form, self.exact, self.device = form, exact, device
        tensors = {name: torch.tensor(array, device=device) for name, array in net.state().items()}
        self.parameters = {name: tensors[name].requires_grad_() for name in net.parameters()}
        self.net = net.replacing(list(net.state().values()), list(tensors.values()))
        self.on_constant = torch.tensor([1, 0, 0, 0, 0, 0, 1, 1, 1], device=device)[:, None]

    def batch(self, x: ms.Sets) -> Batch:
        def tensor(array: Any) -> Tensor:
            return torch.tensor(np.ascontiguousarray(array), device=self.device)

        shared, constant = None if x.shared is None else tensor(x.shared), (False,) * len(x.points)
        if len(set(x.sizes)) == 1:
            return Batch(tensor(x.points.reshape(len(x.points), len(x), -1).swapaxes(0, 1)), shared, constant=constant)
        membership = tensor(np.repeat(np.eye(len(x), dtype=x.dtype), x.sizes, axis=1)).detach()
        return Batch(tensor(x.points[None]), shared, x.sizes.tolist(), membership, constant)

    def __call__(self, x: Batch) -> Any:
        return self.run(self.net, self.in_form(x))

    def in_form(self, x: Batch) -> Batch:
        return x.broadcast() if self.form == "plain" else x

    def run(self, layer: Any, x: Any) -> Any:
        match layer:
            case ms.Sequential() if self.form == "folded" and (i := wide_place(layer)) is not None:
                x = self.run(ms.Sequential(*layer.layers[:i]), x)
                return self.run(ms.Sequential(*layer.layers[i + 3 :]), self.wide_layer(*layer.layers[i : i + 3], x))
            case ms.StatsConv():
                return self.statsconv(layer, x)
            case ms.Pool():
                return self.statistics(layer, x).flatten(1)
            case ms.Linear():
                return self.linear(layer, x)
            case ms.BatchNorm():
                return self.norm(layer, x, layer.activation.name)
            case ms.Activation():
                return apply(layer.function.name, x)
            case ms.Dropout():
                return functional.dropout(x, layer.rate)
            case ms.Residual():
                kept = x if layer.shortcut is None else self.run(layer.shortcut, x)
                return apply(layer.activation.name, self.run(layer.body, x) + kept)
            case SplitLinear():
                own = self.linear(layer.per_point, x).points
                if self.form != "plain":
                    return x.holding(own, self.linear(layer.per_set, x.shared))
                half = x.holding(x.points[:, x.constant.index(True) :])
                rest = self.linear(layer.per_set, half).points
                constant = (False,) * own.shape[1] + (True,) * rest.shape[1]
                return replace(x, points=torch.cat([own, rest], 1), constant=constant)
        # Any other module only wires its parts together, so its own `forward` serves.
        wiring = copy.copy(layer)
        vars(wiring).update({name: self.callable(part) for name, part in vars(layer).items()})
        return wiring.forward(x, True, None)

    def callable(self, part: Any) -> Any:
        if isinstance(part, list):
            return [self.callable(each) for each in part]
        return (lambda x, training=False, rng=None: self.run(part, x)) if isinstance(part, ms.Module) else part

    def statistics(self, layer: Any, x: Batch) -> Tensor:
        names = [s.name for s in layer.statistics]
        if names not in (list(ms.NINE), ["mean", "max"]):
            raise NotImplementedError(f"the PyTorch peers have the nine statistics, or mean and max, not {names}")
        function = nine_statistics if len(names) == 9 else mean_and_max
        if x.sizes is None:
            table = function(x.points, self.exact)
        else:
            table = torch.cat([function(points, self.exact) for points in x.points.split(x.sizes, 2)])
        return table if x.shared is None else torch.cat([table, x.shared[:, None] * self.on_constant], 2)

    def linear(self, layer: Any, x: Any) -> Any:
        if not isinstance(x, Batch):
            return functional.linear(x, layer.weight.T, layer.bias)
        weight, bias = x.aligned(layer.weight), layer.bias
        sets, own, _ = x.points.shape
        if x.shared is not None:
            weight, bias = weight[:own], functional.linear(x.shared, weight[own:].T, bias)
        weights = weight.T.expand(sets, -1, -1)
        if bias is None:
            return x.holding(torch.bmm(weights, x.points))
        return x.holding(torch.baddbmm(bias[:, None] if bias.ndim == 1 else x.spread(bias), weights, x.points))

    def norm(self, layer: Any, x: Any, activation: str) -> Any:
        if isinstance(x, Batch):
            return x.holding(self.norm(layer, x.broadcast().points, activation))
        arguments = x, layer.mean, layer.variance, layer.scale, layer.shift
        if activation == "relu":
            return norm_relu(*arguments)
        return apply(activation, functional.batch_norm(*arguments, training=True, eps=EPSILON))

    def wide_layer(self, linear: Any, norm: Any, pooling: Any, x: Batch) -> Tensor:
        sets, own, _ = x.points.shape
        weight, bias = linear.weight[:own], x.shared @ linear.weight[own:]
        n = torch.tensor(x.sizes or [x.points.shape[2]] * sets, dtype=bias.dtype, device=self.device)[:, None]
        totals = x.points.sum(2) if x.membership is None else x.membership @ x.points[0].T
        w, m = n / n.sum(), totals.sum(0) / n.sum()
        b, c = (w * bias).sum(0), x.points - m[:, None]
        covariance, e = torch.bmm(c, c.mT).sum(0) / n.sum(), bias - b
        mean = m @ weight + b
        variance = (weight * (covariance @ weight)).sum(0) + (w * e * (2 * (totals / n - m) @ weight + e)).sum(0)
        norm.mean.lerp_(mean.detach(), norm.momentum)
        norm.variance.lerp_(variance.detach(), norm.momentum)
        gain = norm.scale * (variance + EPSILON).rsqrt()
        z = torch.baddbmm(x.spread((bias - mean) * gain + norm.shift), (weight * gain).T.expand(sets, -1, -1), x.points)
        return self.statistics(pooling, x.holding(z.relu_())).flatten(1)

    def statsconv(self, layer: Any, x: Batch) -> Any:
        per_set = functional.linear(self.statistics(layer, x), x.aligned(layer.per_set.weight).T, layer.per_set.bias)
        g = (apply(layer.activation.name, per_set) * layer.mix[:, None]).sum(1)
        if layer.combine == "reduce":
            return g
        z, activation = self.linear(layer.per_point, x), layer.point_activation.name
        if layer.combine == "cat":
            own = self.norm(layer.norm, z, activation) if layer.norm else apply(activation, z)
            return self.in_form(x.holding(own.points, g))
        y = x.holding(apply(activation, z.points) + x.spread(g))
        return self.norm(layer.norm, y, "identity") if layer.norm else y


def wide_place(net: ms.Module) -> int | None:
    """Where Linear, BatchNorm and Pool follow one another, if anywhere."""
    kinds = [type(layer) for layer in getattr(net, "layers", [])]
    return next((i for i in range(len(kinds)) if kinds[i : i + 3] == [ms.Linear, ms.BatchNorm, ms.Pool]), None)


def apply(activation: str, x: Any) -> Any:
    return x.map(ACTIVATIONS[activation]) if isinstance(x, Batch) else ACTIVATIONS[activation](x)
