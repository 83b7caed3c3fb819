"""Cutting arrays into blocks that fit the cache. A GPU gets as few blocks as possible."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.layout import Layout
from minstats.core.tuning import gpu
from minstats.core.tuning.buffers import empty
from minstats.core.tuning.threads import expect_rows, for_each

BLOCK = 1 << 18  # Numbers in a block. Smaller ones fit the cache better, but threads then wait on each other.
WORTH_SHARING = 1 << 17  # With fewer numbers than this, waking a thread costs more than it saves.
LONG_ROW = 1 << 17
MANY_ROWS = 500  # With no more than these, `vecdot` and `@` keep the interpreter's lock, and other threads wait.


def block_count(numbers: int) -> int:
    """One block for little work, and otherwise an even number of them."""
    return 1 if numbers < WORTH_SHARING else 2 * -(-numbers // (2 * BLOCK))


def cut(length: int, depth: int, like: Array) -> list[slice]:
    """Equal slices of an axis, each step along which holds `depth` numbers."""
    count = 1 if on_gpu(like) else min(block_count(length * depth), length)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def elementwise(fill: Callable[..., Any], *arrays: Array) -> Array:
    """The array that `fill(*arrays, out=...)` writes, block by block. The arrays have one shape and dtype."""
    first = arrays[0]
    out = empty(first.shape, first)
    if first.size < WORTH_SHARING:
        fill(*arrays, out=out)
    else:
        rows = cut(len(first), first.size // len(first), first)
        for_each(rows, lambda part: fill(*(a[part] for a in arrays), out=out[part]))
    return out


def add(a: Array, b: Array) -> Array:
    """a + b."""
    if getattr(a, "size", 0) >= WORTH_SHARING and np.shape(b) == a.shape and b.dtype == a.dtype:
        return elementwise(array_module(a).add, a, b)
    return a + b


def dot(a: Array, b: Array) -> Array:
    """The sum of a * b along the last axis."""
    if on_gpu(a) or a.shape[-1] > LONG_ROW:  # On long rows, `sum` rounds far less than a dot product.
        return (a * b).sum(axis=-1)
    return np.vecdot(a, b) if a.size > MANY_ROWS * a.shape[-1] else np.einsum("...n,...n->...", a, b)


@cache
def _ones(dtype: Any) -> Array:
    return np.ones(LONG_ROW, dtype)


def total(a: Array) -> Array:
    """The sum along the last axis. A dot product with ones is three times as fast as `sum`."""
    if on_gpu(a) or a.shape[-1] > LONG_ROW:
        return a.sum(axis=-1)
    if not a.flags.c_contiguous:
        return np.einsum("...n->...", a)
    return np.dot(a.reshape(-1, a.shape[-1]), _ones(a.dtype)[: a.shape[-1]]).reshape(a.shape[:-1])


class Block:
    """Some channels of a batch whose sets have one size, seen as (channels, sets, n) with no copy."""

    def __init__(self, layout: Layout, channels: slice) -> None:
        self.channels = channels
        self.sets: Any = slice(None)
        self.shape = (channels.stop - channels.start, len(layout), int(layout.sizes[0]))

    def of(self, table: Array) -> Array:
        """This block's part of a (..., channels, sets) table."""
        return table[..., self.channels, self.sets]

    def store(self, table: Array, part: Array) -> None:
        table[..., self.channels, self.sets] = part

    def take(self, points: Array) -> Array:
        """The block's points, with 0 in any slot that holds none."""
        return self.draft(points)

    def blank(self, x: Array, slack: float) -> None:
        """Write `slack` into any slot that holds no point."""

    def draft(self, points: Array) -> Array:
        """An array to fill and then `put` into `points`."""
        expect_rows(self.shape[-1])
        return points[self.channels].reshape(self.shape)

    def put(self, points: Array, draft: Array) -> None:
        """Nothing to do: the draft was a view."""


class RaggedBlock(Block):
    """Sets of similar sizes, copied into rows as long as the largest, so that one call serves them all.

    The slack at the end of a row is no padding of the set: it is 0 in a sum, sorts last, and gets no gradient.
    """

    def __init__(self, layout: Layout, channels: slice, sets: list[int]) -> None:
        self.channels, self.sets = channels, np.array(sets)
        self.rows = [(i, layout.starts[s], int(layout.sizes[s])) for i, s in enumerate(sets)]
        self.shape = (channels.stop - channels.start, len(sets), int(layout.sizes[sets].max()))

    def take(self, points: Array) -> Array:
        x = self.draft(points)
        for i, start, n in self.rows:
            x[:, i, :n] = points[self.channels, start : start + n]
        self.blank(x, 0)
        return x

    def blank(self, x: Array, slack: float) -> None:
        for i, _, n in self.rows:
            x[:, i, n:] = slack

    def draft(self, points: Array) -> Array:
        expect_rows(self.shape[-1])
        return empty(self.shape, points)

    def put(self, points: Array, draft: Array) -> None:
        for i, start, n in self.rows:
            points[self.channels, start : start + n] = draft[:, i, :n]


def similar_sets(layout: Layout, most_points: float) -> list[list[int]]:
    """The sets in groups of about `most_points`, none more than twice as large as another in its group."""
    sizes = layout.sizes.tolist()
    groups: list[list[int]] = []
    points = 0
    for s in sorted(range(len(sizes)), key=sizes.__getitem__):
        if not groups or points >= most_points or sizes[s] > max(2 * sizes[groups[-1][0]], 64):
            groups.append([])
            points = 0
        groups[-1].append(s)
        points += sizes[s]
    return groups


def blocks_of(points: Array, layout: Layout) -> list[Block]:
    channels, count = points.shape
    if len(layout.runs) == 1:
        return [Block(layout, part) for part in cut(channels, count, points)]
    return _ragged_blocks(layout, channels)


@lru_cache(maxsize=8)  # The layers of a net ask again and again for the same ones.
def _ragged_blocks(layout: Layout, channels: int) -> list[Block]:
    count = layout.starts[-1]
    groups = similar_sets(layout, count / block_count(channels * count))
    return [RaggedBlock(layout, slice(0, channels), sets) for sets in reversed(groups)]


def stretches(layout: Layout, channels: int) -> list[tuple[slice, Layout]]:
    """The batch as blocks of neighbouring sets: for each, which sets it has and their own layout."""
    return _stretches(layout, block_count(channels * layout.starts[-1]) if layout.xp is np else 1)


@lru_cache(maxsize=8)
def _stretches(layout: Layout, count: int) -> list[tuple[slice, Layout]]:
    edges = sorted({bisect_left(layout.starts, layout.starts[-1] * i / count) for i in range(count + 1)})
    return [(slice(a, b), Layout(layout.sizes[a:b], layout.xp)) for a, b in pairwise(edges)]


def add_to_sets(points: Array, layout: Layout, values: Array) -> None:
    """In place, add row i of `values` (sets, channels) to every point of set i."""
    if on_gpu(points) and len(layout.runs) > 1:
        points += values.T[:, layout.owner]
        return
    expect_rows(points.shape[1] // len(layout))
    for run, stack in layout.stacks(points):
        stack += values.T[:, run, None]


def set_totals(points: Array, layout: Layout) -> Array:
    """The sum over each set's points, as (sets, channels)."""
    if on_gpu(points):
        return gpu.set_totals(points, layout)
    return np.concatenate([total(stack).T for _, stack in layout.stacks(points)])
