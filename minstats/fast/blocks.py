"""Cutting arrays into blocks that fit the cache. A GPU gets as few blocks as possible."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu
from minstats.core.layout import Layout
from minstats.fast.buffers import empty
from minstats.fast.threads import for_each, set_ufunc_buffer

BLOCK = 1 << 18  # Numbers in a block. Smaller ones fit the cache better, but threads then wait on each other.
THREADED_SIZE = 1 << 17  # With fewer numbers than this, waking a thread costs more than it saves.
LONG_ROW = 1 << 17
LONG_RUN = 64  # From this length on, NumPy's innermost loops run at the speed of the processor's vector instructions.
MANY_ROWS = 500  # With no more than these, `vecdot` and `@` keep the interpreter's lock, and other threads wait.
FLOATS = (np.dtype("float32"), np.dtype("float64"))


def block_count(numbers: int) -> int:
    """One block for little work, and otherwise an even number of them."""
    return 1 if numbers < THREADED_SIZE else 2 * -(-numbers // (2 * BLOCK))


def cut(length: int, depth: int, like: Array) -> list[slice]:
    """Equal slices of an axis, each step along which holds `depth` numbers."""
    count = 1 if on_gpu(like) else min(block_count(length * depth), length)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def has_rows(x: Any) -> bool:
    """Whether x is a NumPy array of floats, not empty, in which each row along the last axis is one run of memory."""
    return type(x) is np.ndarray and x.dtype in FLOATS and x.size > 0 and x.strides[-1:] == (x.itemsize,)


def for_rows(work: Callable[..., Any], *arrays: Array) -> list[Any]:
    """The results of `work` on blocks of arrays that are cut alike along their first axis."""
    numbers = max([x.size for x in arrays])
    if numbers < THREADED_SIZE:
        return [work(*arrays)]

    def on_block(rows: slice) -> Any:
        set_ufunc_buffer(arrays[0].shape[-1])
        return work(*[x[rows] for x in arrays])

    length = len(arrays[0])
    return for_each(cut(length, numbers // length, arrays[0]), on_block)


def map_blocks(fill: Callable[..., Any], *arrays: Array) -> Array:
    """The array that `fill(*arrays, out)` writes, block by block. The arrays have one shape and dtype."""
    out = empty(arrays[0].shape, arrays[0])
    for_rows(fill, *arrays, out)
    return out


def row_dot(a: Array, b: Array) -> Array:
    """The sum of a * b along the last axis."""
    if on_gpu(a) or a.shape[-1] > LONG_ROW:  # On long rows, `sum` rounds far less than a dot product.
        return (a * b).sum(axis=-1)
    if a.shape[-1] >= LONG_RUN and a.size > MANY_ROWS * a.shape[-1]:
        return np.vecdot(a, b)
    return np.einsum("...n,...n->...", a, b)


@cache
def ones(dtype: Any) -> Array:
    return np.ones(LONG_ROW, dtype)


def row_sum(a: Array) -> Array:
    """The sum along the last axis. A dot product with ones is three times as fast as `sum`."""
    if on_gpu(a) or a.shape[-1] > LONG_ROW:
        return a.sum(axis=-1)
    if not a.flags.c_contiguous:
        return np.einsum("...n->...", a)
    return np.dot(a.reshape(-1, a.shape[-1]), ones(a.dtype)[: a.shape[-1]]).reshape(a.shape[:-1])


def column_sum(a: Array) -> Array:
    """The sum of a matrix's rows."""
    return a.sum(axis=0) if len(a) > LONG_ROW else np.dot(ones(a.dtype)[: len(a)], a)


def column_dot(a: Array, b: Array) -> Array:
    return column_sum(a * b)


@lru_cache(maxsize=64)
def equal_size_runs(layout: Layout) -> list[slice]:
    """The runs of neighbouring sets that have one size."""
    edges = [0, *accumulate(len(list(run)) for _, run in groupby(layout.sizes.tolist()))]
    return [slice(first, last) for first, last in pairwise(edges)]


def columns_of(layout: Layout, sets: slice) -> slice:
    return slice(layout.starts[sets.start], layout.starts[sets.stop])


def stacked_runs(points: Array, layout: Layout) -> Iterator[tuple[slice, Array]]:
    """Each run of sets of one size, with its points as (channels, sets, n). Nothing is copied."""
    for run in equal_size_runs(layout):
        yield run, points[:, columns_of(layout, run)].reshape(len(points), run.stop - run.start, -1)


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
        """The block's points, padded with 0."""
        return self.buffer(points)

    def pad(self, x: Array, value: float) -> None:
        """Write `value` into the padding."""

    def buffer(self, points: Array) -> Array:
        """An array to fill and then `put` into `points`."""
        set_ufunc_buffer(self.shape[-1])
        return points[self.channels].reshape(self.shape)

    def put(self, points: Array, buffer: Array) -> None:
        """Nothing to do: the buffer was a view."""


class RaggedBlock(Block):
    """Sets of similar sizes, padded to the largest, so that one call serves them all.

    The padding never counts as points: it is 0 in a sum, sorts last, and gets no gradient.
    """

    def __init__(self, layout: Layout, channels: slice, sets: list[int]) -> None:
        self.channels, self.sets = channels, np.array(sets)
        self.rows = [(i, layout.starts[s], int(layout.sizes[s])) for i, s in enumerate(sets)]
        self.shape = (channels.stop - channels.start, len(sets), int(layout.sizes[sets].max()))

    def take(self, points: Array) -> Array:
        x = self.buffer(points)
        for i, start, n in self.rows:
            x[:, i, :n] = points[self.channels, start : start + n]
        self.pad(x, 0)
        return x

    def pad(self, x: Array, value: float) -> None:
        for i, _, n in self.rows:
            x[:, i, n:] = value

    def buffer(self, points: Array) -> Array:
        set_ufunc_buffer(self.shape[-1])
        return empty(self.shape, points)

    def put(self, points: Array, buffer: Array) -> None:
        for i, start, n in self.rows:
            points[self.channels, start : start + n] = buffer[:, i, :n]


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
    if len(equal_size_runs(layout)) == 1:
        return [Block(layout, part) for part in cut(channels, count, points)]
    return _ragged_blocks(layout, channels)


@lru_cache(maxsize=8)  # The layers of a net ask again and again for the same ones.
def _ragged_blocks(layout: Layout, channels: int) -> list[Block]:
    count = layout.starts[-1]
    groups = similar_sets(layout, count / block_count(channels * count))
    return [RaggedBlock(layout, slice(0, channels), sets) for sets in reversed(groups)]


def set_ranges(layout: Layout, channels: int) -> list[tuple[slice, Layout]]:
    """The batch as blocks of neighbouring sets: for each, which sets it has and their own layout."""
    return _set_ranges(layout, min(block_count(channels * layout.starts[-1]), len(layout)) if layout.xp is np else 1)


@lru_cache(maxsize=8)
def _set_ranges(layout: Layout, count: int) -> list[tuple[slice, Layout]]:
    if count == 1:
        return [(slice(0, len(layout)), layout)]
    edges = sorted({bisect_left(layout.starts, layout.starts[-1] * i / count) for i in range(count + 1)})
    return [(slice(a, b), Layout(layout.sizes[a:b], layout.xp)) for a, b in pairwise(edges)]
