"""Well-known nets as ordinary array code. Nothing here is arranged to suit minstats.

Clouds come as one (sets, points, 3) array, or as a list of (points, 3) arrays where their sizes differ.
"""

from itertools import pairwise
from typing import Any

import numpy as np

import minstats as ms
from minstats.core.backend import Array

CLASSES = 40
WIDTH, HEADS = 64, 4
NEIGHBOURS = 16


def gather(values: Array, indices: Array) -> Array:
    """Take rows from each set of a (sets, points, channels) array. The indices are shaped (sets, ...)."""
    sets = np.arange(len(values)).reshape(-1, *[1] * (indices.ndim - 1))
    return values[sets, indices]


def normalized_layers(widths: list[int], rng: Any) -> ms.Sequential:
    layers: list[ms.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [ms.Linear(inputs, outputs, rng=rng, bias=False), ms.BatchNorm(outputs), ms.ReLU()]
    return ms.Sequential(*layers)


def two_layers(inputs: int, hidden: int, outputs: int, rng: Any) -> ms.Sequential:
    return ms.Sequential(ms.Linear(inputs, hidden, rng=rng), ms.ReLU(), ms.Linear(hidden, outputs, rng=rng))


# PointNet++ (Qi and others, 2017).


class MaxOfGroup(ms.Module):
    """One row for each group of a (groups, points, channels) array."""

    def __init__(self, inputs: int, outputs: int, rng: Any) -> None:
        self.each_point = normalized_layers([inputs, outputs // 2, outputs], rng)

    def forward(self, groups: Array) -> Array:
        return self.each_point(groups).max(axis=1)


class StatisticsOfGroup(ms.Module):
    def __init__(self, inputs: int, outputs: int, rng: Any) -> None:
        self.each_point = normalized_layers([inputs, outputs // 2], rng)
        self.pool = ms.StatsConv(outputs // 2, outputs, "reduce", statistics="mean,max,moment2", rng=rng)

    def forward(self, groups: Array) -> Array:
        return self.pool(self.each_point(ms.Sets.of(groups)))


class SetAbstraction(ms.Module):
    def __init__(self, centres: int, describe: ms.Module) -> None:
        self.centres, self.describe = centres, describe

    def forward(self, xyz: Array, features: Array) -> tuple[Array, Array]:
        centres = gather(xyz, ms.farthest_points(xyz, self.centres))
        neighbours = ms.nearest_neighbours(centres, NEIGHBOURS, among=xyz)
        offsets = gather(xyz, neighbours) - centres[:, :, None]
        groups = np.concatenate([offsets, gather(features, neighbours)], axis=-1)
        rows = self.describe(groups.reshape(-1, *groups.shape[2:]))
        return centres, rows.reshape(*centres.shape[:2], -1)


class PointNetPlusPlus(ms.Module):
    def __init__(self, describer: type[MaxOfGroup | StatisticsOfGroup], rng: Any) -> None:
        self.levels = [SetAbstraction(64, describer(3 + 3, 64, rng)), SetAbstraction(16, describer(3 + 64, 128, rng))]
        self.whole = describer(3 + 128, 256, rng)
        self.head = two_layers(256, 128, CLASSES, rng)

    def forward(self, xyz: Array) -> Array:
        features = xyz
        for level in self.levels:
            xyz, features = level(xyz, features)
        return self.head(self.whole(np.concatenate([xyz, features], axis=-1)))


# The Set Transformer (Lee and others, 2019).


def by_head(x: Array) -> Array:
    """(..., points, width) as (..., heads, points, channels)."""
    return x.reshape(*x.shape[:-1], HEADS, -1).swapaxes(-2, -3)


class AttentionBlock(ms.Module):
    def __init__(self, rng: Any) -> None:
        self.query, self.key, self.value, self.dense = (ms.Linear(WIDTH, WIDTH, rng=rng) for _ in range(4))
        self.first_norm, self.second_norm = ms.LayerNorm(WIDTH), ms.LayerNorm(WIDTH)

    def forward(self, queries: Array, keys: Array, mask: Array | None = None) -> Array:
        q, k, v = by_head(self.query(queries)), by_head(self.key(keys)), by_head(self.value(keys))
        scores = q @ k.swapaxes(-1, -2) / (WIDTH / HEADS) ** 0.5
        if mask is not None:
            scores = np.where(mask[:, None, None], scores, -np.inf)
        means = (ms.softmax(scores) @ v).swapaxes(-2, -3)
        h = self.first_norm(queries + means.reshape(queries.shape))
        return self.second_norm(h + ms.relu(self.dense(h)))


class AttentionPool(ms.Module):
    def __init__(self, rows: int, rng: Any) -> None:
        self.queries = rng.normal(size=(rows, WIDTH)).astype("float32")
        self.attend = AttentionBlock(rng)

    def forward(self, x: Array, mask: Array | None) -> Array:
        queries = np.broadcast_to(self.queries, (*x.shape[:-2], *self.queries.shape))
        return self.attend(queries, x, mask)


class InducedAttention(ms.Module):
    def __init__(self, rng: Any) -> None:
        self.summarize, self.attend = AttentionPool(16, rng), AttentionBlock(rng)

    def forward(self, x: Array, mask: Array | None) -> Array:
        return self.attend(x, self.summarize(x, mask))


class SetTransformer(ms.Module):
    """The sets are padded to one size, and a mask hides the padding."""

    def __init__(self, rng: Any) -> None:
        self.embed = ms.Linear(3, WIDTH, rng=rng)
        self.blocks = [InducedAttention(rng), InducedAttention(rng)]
        self.pool = AttentionPool(1, rng)
        self.head = ms.Linear(WIDTH, CLASSES, rng=rng)

    def encode(self, points: Array, mask: Array | None = None) -> Array:
        x = self.embed(points)
        for block in self.blocks:
            x = block(x, mask)
        return self.pool(x, mask)[..., 0, :]

    def forward(self, clouds: list[Array]) -> Array:
        return self.head(self.encode(*ms.Sets.of(clouds).padded()))


class SetBySetTransformer(SetTransformer):
    def forward(self, clouds: list[Array]) -> Array:
        return self.head(np.stack([self.encode(cloud) for cloud in clouds]))


# The E(n)-equivariant graph net (Satorras and others, 2021), on each point's nearest neighbours.


def silu(x: Array) -> Array:
    return x * ms.sigmoid(x)


class EquivariantLayer(ms.Module):
    def __init__(self, width: int, rng: Any) -> None:
        self.edge_in, self.edge_out = ms.Linear(2 * width + 1, width, rng=rng), ms.Linear(width, width, rng=rng)
        self.node_in, self.node_out = ms.Linear(2 * width, width, rng=rng), ms.Linear(width, width, rng=rng)
        self.pull = ms.Linear(width, 1, rng=rng)

    def forward(self, h: Array, xyz: Array, neighbours: Array) -> tuple[Array, Array]:
        offsets = xyz[:, :, None] - gather(xyz, neighbours)
        squares = (offsets**2).sum(axis=-1, keepdims=True)
        others = gather(h, neighbours)
        edges = np.concatenate([np.broadcast_to(h[:, :, None], others.shape), others, squares], axis=-1)
        messages = silu(self.edge_out(silu(self.edge_in(edges))))
        xyz = xyz + (offsets * ms.tanh(self.pull(messages))).mean(axis=2)
        nodes = np.concatenate([h, messages.mean(axis=2)], axis=-1)
        return h + self.node_out(silu(self.node_in(nodes))), xyz


class EGNN(ms.Module):
    def __init__(self, rng: Any) -> None:
        self.embed = ms.Linear(1, 32, rng=rng)
        self.steps = [EquivariantLayer(32, rng) for _ in range(3)]
        self.head = two_layers(32, 64, CLASSES, rng)

    def forward(self, xyz: Array) -> Array:
        neighbours = ms.nearest_neighbours(xyz, NEIGHBOURS)
        h = self.embed(np.linalg.norm(xyz, axis=-1, keepdims=True))
        for step in self.steps:
            h, xyz = step(h, xyz, neighbours)
        return self.head(h.mean(axis=1))


# An autoencoder with the Chamfer distance (Achlioptas and others, 2018).


class Autoencoder(ms.Module):
    def __init__(self, points: int, rng: Any) -> None:
        self.each_point = two_layers(3, 64, 128, rng)
        self.decode = two_layers(128, 256, 3 * points, rng)

    def forward(self, xyz: Array) -> Array:
        return self.decode(self.each_point(xyz).max(axis=1)).reshape(xyz.shape)


def chamfer(a: Array, b: Array) -> Array:
    squares = ((a[:, :, None] - b[:, None]) ** 2).sum(axis=-1)
    return squares.min(axis=2).mean() + squares.min(axis=1).mean()


# The dynamic graph CNN (Wang and others, 2019). Each layer finds the neighbours anew, among its own features.


class EdgeConv(ms.Module):
    def __init__(self, inputs: int, outputs: int, rng: Any) -> None:
        self.linear, self.norm = ms.Linear(2 * inputs, outputs, rng=rng, bias=False), ms.BatchNorm(outputs)

    def forward(self, h: Array) -> Array:
        others = gather(h, ms.nearest_neighbours(h, NEIGHBOURS))
        own = np.broadcast_to(h[:, :, None], others.shape)
        edges = np.concatenate([others - own, own], axis=-1)
        return ms.leaky_relu(self.norm(self.linear(edges))).max(axis=2)


class DGCNN(ms.Module):
    def __init__(self, rng: Any) -> None:
        self.steps = [EdgeConv(3, 32, rng), EdgeConv(32, 32, rng), EdgeConv(32, 64, rng)]
        self.each_point = normalized_layers([32 + 32 + 64, 256], rng)
        self.head = two_layers(2 * 256, 128, CLASSES, rng)

    def forward(self, h: Array) -> Array:
        levels = []
        for step in self.steps:
            h = step(h)
            levels.append(h)
        h = self.each_point(np.concatenate(levels, axis=-1))
        return self.head(np.concatenate([h.max(axis=1), h.mean(axis=1)], axis=-1))


# The Point Transformer (Zhao and others, 2021). Each channel has its own attention over a point's neighbours.


class VectorAttention(ms.Module):
    def __init__(self, width: int, rng: Any) -> None:
        self.query, self.key, self.value, self.out = (ms.Linear(width, width, rng=rng) for _ in range(4))
        self.position, self.score = two_layers(3, width, width, rng), two_layers(width, width, width, rng)
        self.norm = ms.LayerNorm(width)

    def forward(self, h: Array, offsets: Array, neighbours: Array) -> Array:
        position = self.position(offsets)
        relations = self.query(h)[:, :, None] - gather(self.key(h), neighbours) + position
        weights = ms.softmax(self.score(relations), axis=2)
        values = gather(self.value(h), neighbours) + position
        return self.norm(h + self.out((weights * values).sum(axis=2)))


class PointTransformer(ms.Module):
    def __init__(self, rng: Any) -> None:
        self.embed = ms.Linear(3, 32, rng=rng)
        self.steps = [VectorAttention(32, rng) for _ in range(2)]
        self.head = two_layers(32, 64, CLASSES, rng)

    def forward(self, xyz: Array) -> Array:
        neighbours = ms.nearest_neighbours(xyz, NEIGHBOURS)
        offsets = xyz[:, :, None] - gather(xyz, neighbours)
        h = self.embed(xyz)
        for step in self.steps:
            h = step(h, offsets, neighbours)
        return self.head(h.mean(axis=1))
