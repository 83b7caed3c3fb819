"""Each net beside its twin, with the same weights and the same batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import minstats as ms
from benchmarks.speed.cases import RATE, mixed_sizes
from benchmarks.speed.own import nets, twins
from benchmarks.speed.peers import EXACT, distance, require
from minstats.core.backend import Array

SETS, POINTS = 16, 256


@dataclass(frozen=True)
class Design:
    title: str
    net: Callable[[Any], ms.Module]  # It takes a generator.
    twin: Callable[[], nn.Module]
    sizes_differ: bool = False
    is_autoencoder: bool = False
    is_held_out: bool = False  # It was written after the tuning of minstats.fast, and had no part in it.


DESIGNS = {
    "pointnet-max": Design(
        "PointNet++ with max",
        partial(nets.PointNetPlusPlus, nets.MaxOfGroup),
        partial(twins.PointNetPlusPlus, twins.MaxOfGroup),
    ),
    "pointnet-statsconv": Design(
        "PointNet++ with StatsConv",
        partial(nets.PointNetPlusPlus, nets.StatisticsOfGroup),
        partial(twins.PointNetPlusPlus, twins.StatisticsOfGroup),
    ),
    "transformer-padded": Design(
        "Set Transformer, padded", nets.SetTransformer, twins.SetTransformer, sizes_differ=True
    ),
    "transformer-looped": Design(
        "Set Transformer, set by set", nets.SetBySetTransformer, twins.SetBySetTransformer, sizes_differ=True
    ),
    "egnn": Design("EGNN", nets.EGNN, twins.EGNN),
    "chamfer": Design(
        "Chamfer autoencoder",
        partial(nets.Autoencoder, POINTS),
        partial(twins.Autoencoder, POINTS),
        is_autoencoder=True,
    ),
    "dgcnn": Design("DGCNN", nets.DGCNN, twins.DGCNN, is_held_out=True),
    "point-transformer": Design("Point Transformer", nets.PointTransformer, twins.PointTransformer, is_held_out=True),
}


def twin_name(name: str) -> str:
    """What PyTorch calls one of our parameters."""
    return name.replace("layers.", "").replace(".scale", ".weight").replace(".shift", ".bias")


def in_twin_layout(name: str, array: Array) -> Array:
    """PyTorch keeps a linear layer's matrix transposed."""
    return array.T if name.endswith(".weight") else array


class Pair:
    def __init__(self, design: Design, dtype: str = "float32", sets: int = SETS) -> None:
        rng = np.random.default_rng(0)
        self.design = design
        self.net = design.net(rng).astype(dtype)
        self.twin = design.twin().to(getattr(torch, dtype))
        for name, array in self.net.parameters().items():
            if array.ndim == 1:  # Scales of 1 and biases of 0 would let a mistake through.
                array += rng.uniform(0.01, 0.1, array.shape)
            self.twin.get_parameter(twin_name(name)).data.copy_(torch.from_numpy(in_twin_layout(name, array)))

        self.labels = rng.integers(nets.CLASSES, size=sets)
        self.clouds: Any
        self.twin_clouds: Any
        if design.sizes_differ:
            self.clouds = [rng.standard_normal((n, 3), dtype) for n in mixed_sizes(sets, POINTS, rng)]
            self.twin_clouds = [torch.tensor(cloud) for cloud in self.clouds]
        else:
            self.clouds = rng.standard_normal((sets, POINTS, 3), dtype)
            self.twin_clouds = torch.tensor(self.clouds)

    def loss(self, net: ms.Module) -> tuple[Array, Array]:
        output = net(self.clouds, training=True)
        if self.design.is_autoencoder:
            return nets.chamfer(output, self.clouds), output
        return ms.cross_entropy(output, self.labels), output

    def twin_loss(self) -> tuple[Tensor, Tensor]:
        output = self.twin(self.twin_clouds)
        if self.design.is_autoencoder:
            return twins.chamfer(output, self.twin_clouds), output
        return nn.functional.cross_entropy(output, torch.from_numpy(self.labels)), output

    def steps(self) -> dict[str, Callable[[], object]]:
        """A training step with Adam, in each library."""
        optimizer = ms.Adam(self.net, RATE)
        twin_optimizer = torch.optim.Adam(self.twin.parameters(), RATE, fused=True)

        def step() -> None:
            optimizer.step(ms.value_and_grad(self.loss)(self.net)[1])

        def twin_step() -> None:
            twin_optimizer.zero_grad()
            torch.autograd.backward(self.twin_loss()[0])
            twin_optimizer.step()

        return {"minstats": step, "PyTorch": twin_step}


def check_agreement(design: Design, sets: int = SETS) -> float:
    """The largest difference between the two libraries in the loss, the outputs or a gradient, in float64."""
    pair = Pair(design, "float64", sets)
    values, gradients = ms.value_and_grad(pair.loss)(pair.net)
    twin_values = pair.twin_loss()
    torch.autograd.backward(twin_values[0])

    ours = {twin_name(name): in_twin_layout(name, gradient) for name, gradient in gradients.items()}
    theirs = {
        name: (torch.zeros_like(parameter) if parameter.grad is None else parameter.grad).numpy()
        for name, parameter in pair.twin.named_parameters()
    }
    value_error = distance([value.detach().numpy() for value in twin_values], list(values))
    gradient_error = distance(list(theirs.values()), [ours[name] for name in theirs])
    require(value_error, EXACT, f"{design.title}: the two libraries' values")
    require(gradient_error, EXACT, f"{design.title}: the two libraries' gradients")
    return max(value_error, gradient_error)
