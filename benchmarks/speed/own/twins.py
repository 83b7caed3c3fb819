"""The nets of `nets.py` as a PyTorch user would write them, with its fused attention, SiLU and norms.

The attributes have the same names, so that the weights can be copied across.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.speed.own.nets import CLASSES, HEADS, NEIGHBOURS, WIDTH


def gather(values: Tensor, indices: Tensor) -> Tensor:
    sets = torch.arange(len(values)).reshape(-1, *[1] * (indices.ndim - 1))
    return values[sets, indices]


@torch.no_grad()
def nearest_neighbours(centres: Tensor, among: Tensor) -> Tensor:
    return torch.cdist(centres, among).topk(NEIGHBOURS, largest=False).indices


@torch.no_grad()
def farthest_points(xyz: Tensor, count: int) -> Tensor:
    sets = torch.arange(len(xyz))
    chosen = [(xyz - xyz.mean(1, keepdim=True)).square().sum(-1).argmax(1)]
    gaps = torch.full_like(xyz[..., 0], torch.inf)
    while len(chosen) < count:
        gaps = torch.minimum(gaps, (xyz - xyz[sets, chosen[-1], None]).square().sum(-1))
        chosen.append(gaps.argmax(1))
    return torch.stack(chosen, 1)


class NormalizedLayers(nn.Sequential):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        for inputs, outputs in pairwise(widths):
            self.extend([nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)])

    def forward(self, input: Tensor) -> Any:
        rows = input.flatten(0, -2)
        for layer in self:
            rows = layer(rows)
        return rows.reshape(*input.shape[:-1], -1)


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs))


# PointNet++.


class MaxOfGroup(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.each_point = NormalizedLayers([inputs, outputs // 2, outputs])

    def forward(self, groups: Tensor) -> Any:
        return self.each_point(groups).max(1).values


class StatsConv(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.per_set = nn.Linear(inputs, outputs)
        self.mix = nn.Parameter(torch.empty(3))

    def forward(self, x: Tensor) -> Tensor:
        mean = x.mean(1)
        statistics = torch.stack([mean, x.max(1).values, (x - mean[:, None]).square().mean(1)], 1)
        return self.mix @ functional.relu(self.per_set(statistics))


class StatisticsOfGroup(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.each_point = NormalizedLayers([inputs, outputs // 2])
        self.pool = StatsConv(outputs // 2, outputs)

    def forward(self, groups: Tensor) -> Any:
        return self.pool(self.each_point(groups))


class SetAbstraction(nn.Module):
    def __init__(self, centres: int, describe: nn.Module) -> None:
        super().__init__()
        self.centres, self.describe = centres, describe

    def forward(self, xyz: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        centres = gather(xyz, farthest_points(xyz, self.centres))
        neighbours = nearest_neighbours(centres, xyz)
        offsets = gather(xyz, neighbours) - centres[:, :, None]
        groups = torch.cat([offsets, gather(features, neighbours)], -1)
        return centres, self.describe(groups.flatten(0, 1)).reshape(*centres.shape[:2], -1)


class PointNetPlusPlus(nn.Module):
    def __init__(self, describer: type[MaxOfGroup | StatisticsOfGroup]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            [SetAbstraction(64, describer(3 + 3, 64)), SetAbstraction(16, describer(3 + 64, 128))]
        )
        self.whole = describer(3 + 128, 256)
        self.head = two_layers(256, 128, CLASSES)

    def forward(self, xyz: Tensor) -> Any:
        features = xyz
        for level in self.levels:
            xyz, features = level(xyz, features)
        return self.head(self.whole(torch.cat([xyz, features], -1)))


# The Set Transformer.


def by_head(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:-1], HEADS, -1).transpose(-2, -3)


class AttentionBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.dense = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, queries: Tensor, keys: Tensor, mask: Tensor | None = None) -> Any:
        q, k, v = by_head(self.query(queries)), by_head(self.key(keys)), by_head(self.value(keys))
        means = functional.scaled_dot_product_attention(q, k, v, None if mask is None else mask[:, None, None])
        h = self.first_norm(queries + means.transpose(-2, -3).reshape(queries.shape))
        return self.second_norm(h + functional.relu(self.dense(h)))


class AttentionPool(nn.Module):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.empty(rows, WIDTH))
        self.attend = AttentionBlock()

    def forward(self, x: Tensor, mask: Tensor | None) -> Any:
        return self.attend(self.queries.expand(len(x), -1, -1), x, mask)


class InducedAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.summarize, self.attend = AttentionPool(16), AttentionBlock()

    def forward(self, x: Tensor, mask: Tensor | None) -> Any:
        return self.attend(x, self.summarize(x, mask))


class SetTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(3, WIDTH)
        self.blocks = nn.ModuleList([InducedAttention(), InducedAttention()])
        self.pool = AttentionPool(1)
        self.head = nn.Linear(WIDTH, CLASSES)

    def encode(self, points: Tensor, mask: Tensor | None = None) -> Any:
        x = self.embed(points)
        for block in self.blocks:
            x = block(x, mask)
        return self.pool(x, mask)[:, 0]

    def forward(self, clouds: list[Tensor]) -> Any:
        padded = nn.utils.rnn.pad_sequence(clouds, batch_first=True)
        sizes = torch.tensor([len(cloud) for cloud in clouds])
        return self.head(self.encode(padded, torch.arange(padded.shape[1]) < sizes[:, None]))


class SetBySetTransformer(SetTransformer):
    def forward(self, clouds: list[Tensor]) -> Any:
        """Each set is a batch of one, since the fused attention needs that axis."""
        return self.head(torch.cat([self.encode(cloud[None]) for cloud in clouds]))


# The E(n)-equivariant graph net.


class EquivariantLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.edge_in, self.edge_out = nn.Linear(2 * width + 1, width), nn.Linear(width, width)
        self.node_in, self.node_out = nn.Linear(2 * width, width), nn.Linear(width, width)
        self.pull = nn.Linear(width, 1)

    def forward(self, h: Tensor, xyz: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        offsets = xyz[:, :, None] - gather(xyz, neighbours)
        squares = (offsets**2).sum(-1, keepdim=True)
        others = gather(h, neighbours)
        edges = torch.cat([h[:, :, None].expand_as(others), others, squares], -1)
        messages = functional.silu(self.edge_out(functional.silu(self.edge_in(edges))))
        xyz = xyz + (offsets * torch.tanh(self.pull(messages))).mean(2)
        nodes = torch.cat([h, messages.mean(2)], -1)
        return h + self.node_out(functional.silu(self.node_in(nodes))), xyz


class EGNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(1, 32)
        self.steps = nn.ModuleList(EquivariantLayer(32) for _ in range(3))
        self.head = two_layers(32, 64, CLASSES)

    def forward(self, xyz: Tensor) -> Any:
        neighbours = nearest_neighbours(xyz, xyz)
        h = self.embed(xyz.norm(dim=-1, keepdim=True))
        for step in self.steps:
            h, xyz = step(h, xyz, neighbours)
        return self.head(h.mean(1))


# The autoencoder.


class Autoencoder(nn.Module):
    def __init__(self, points: int) -> None:
        super().__init__()
        self.each_point = two_layers(3, 64, 128)
        self.decode = two_layers(128, 256, 3 * points)

    def forward(self, xyz: Tensor) -> Any:
        return self.decode(self.each_point(xyz).max(1).values).reshape(xyz.shape)


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    squares = ((a[:, :, None] - b[:, None]) ** 2).sum(-1)
    return squares.min(2).values.mean() + squares.min(1).values.mean()


# The dynamic graph CNN.


class EdgeConv(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(2 * inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, h: Tensor) -> Tensor:
        others = gather(h, nearest_neighbours(h, h))
        own = h[:, :, None].expand_as(others)
        z = self.linear(torch.cat([others - own, own], -1))
        z = self.norm(z.flatten(0, -2)).reshape(z.shape)
        return functional.leaky_relu(z, inplace=True).max(2).values


class DGCNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.steps = nn.ModuleList([EdgeConv(3, 32), EdgeConv(32, 32), EdgeConv(32, 64)])
        self.each_point = NormalizedLayers([32 + 32 + 64, 256])
        self.head = two_layers(2 * 256, 128, CLASSES)

    def forward(self, h: Tensor) -> Any:
        levels = []
        for step in self.steps:
            h = step(h)
            levels.append(h)
        h = self.each_point(torch.cat(levels, -1))
        return self.head(torch.cat([h.max(1).values, h.mean(1)], -1))


# The Point Transformer.


class VectorAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.position, self.score = two_layers(3, width, width), two_layers(width, width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, h: Tensor, offsets: Tensor, neighbours: Tensor) -> Any:
        position = self.position(offsets)
        relations = self.query(h)[:, :, None] - gather(self.key(h), neighbours) + position
        weights = self.score(relations).softmax(2)
        values = gather(self.value(h), neighbours) + position
        return self.norm(h + self.out((weights * values).sum(2)))


class PointTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(3, 32)
        self.steps = nn.ModuleList(VectorAttention(32) for _ in range(2))
        self.head = two_layers(32, 64, CLASSES)

    def forward(self, xyz: Tensor) -> Any:
        neighbours = nearest_neighbours(xyz, xyz)
        offsets = xyz[:, :, None] - gather(xyz, neighbours)
        h = self.embed(xyz)
        for step in self.steps:
            h = step(h, offsets, neighbours)
        return self.head(h.mean(1))
