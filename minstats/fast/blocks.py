"""Cutting arrays into blocks that fit the cache. A GPU gets as few blocks as possible."""

import math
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

NUMBERS_IN_BLOCK = 1 << 18  # Smaller blocks fit the cache better, but threads then wait on each other.
THREADED_SIZE = 1 << 17  # With fewer numbers than this, waking a thread costs more than it saves.
LONG_ROW = 1 << 17  # On a longer row, `sum` rounds far less than a dot product does.
LONG_RUN = 64  # From this length on, NumPy's innermost loops run at the speed of the processor's vector instructions.
MANY_ROWS = 500  # With no more than these, `vecdot` and `@` keep the interpreter's lock, and other threads wait.
SMALL_SET = 64  # Padding a set to this size costs less than a block of its own would.
FLOATS = (np.dtype("float32"), np.dtype("float64"))


def block_count(numbers: int) -> int:
    """Choose one block for little work, and otherwise an even number, which two threads share equally."""
    if numbers < THREADED_SIZE:
        return 1
    return 2 * math.ceil(numbers / (2 * NUMBERS_IN_BLOCK))


def cut(length: int, depth: int, like: Array) -> list[slice]:
    """Cut an axis into equal slices, one for each block. Each step along the axis holds `depth` numbers."""
    if on_gpu(like):
        return [slice(0, length)]
    count = min(block_count(length * depth), length)
    edges = [length * i // count for i in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def has_rows(x: Any) -> bool:
    """Tell whether x is a NumPy array of floats, not empty, whose rows along the last axis are runs of memory."""
    return type(x) is np.ndarray and x.dtype in FLOATS and x.size > 0 and x.strides[-1:] == (x.itemsize,)


def for_rows(work: Callable[..., Any], *arrays: Array) -> list[Any]:
    """Call `work` on blocks of arrays that are cut alike along their first axis, and list its results."""
    numbers = max([x.size for x in arrays])
    if numbers < THREADED_SIZE:
        return [work(*arrays)]

    def on_block(rows: slice) -> Any:
        set_ufunc_buffer(arrays[0].shape[-1])
        return work(*[x[rows] for x in arrays])

    length = len(arrays[0])
    blocks = cut(length, numbers // length, arrays[0])
    return for_each(blocks, on_block)


def map_blocks(fill: Callable[..., Any], *arrays: Array) -> Array:
    """Return the array that `fill(*arrays, out)` writes, block by block. The arrays have one shape and dtype."""
    out = empty(arrays[0].shape, arrays[0])
    for_rows(fill, *arrays, out)
    return out


def row_dot(a: Array, b: Array) -> Array:
    """Sum a * b along the last axis. Where it can, it does so without storing the products."""
    n = a.shape[-1]
    if on_gpu(a) or n > LONG_ROW:
        return (a * b).sum(axis=-1)
    if n >= LONG_RUN and a.size > MANY_ROWS * n:
        return np.vecdot(a, b)
    return np.einsum("...n,...n->...", a, b)


@cache
def ones(dtype: Any) -> Array:
    """Return the longest row of ones that a sum needs. Callers take a slice of it."""
    return np.ones(LONG_ROW, dtype)


def row_sum(a: Array) -> Array:
    """Sum along the last axis. A dot product with ones is three times as fast as `sum`."""
    n = a.shape[-1]
    if on_gpu(a) or n > LONG_ROW:
        return a.sum(axis=-1)
    if not a.flags.c_contiguous:
        return np.einsum("...n->...", a)
    sums = np.dot(a.reshape(-1, n), ones(a.dtype)[:n])
    return sums.reshape(a.shape[:-1])


def column_sum(a: Array) -> Array:
    """Sum each column of a matrix, also as a product with ones."""
    if len(a) > LONG_ROW:
        return a.sum(axis=0)
    return np.dot(ones(a.dtype)[: len(a)], a)


def column_dot(a: Array, b: Array) -> Array:
    return column_sum(a * b)


@lru_cache(maxsize=64)
def equal_size_runs(layout: Layout) -> list[slice]:
    """Find the runs of neighbouring sets that have one size."""
    lengths = [len(list(run)) for _, run in groupby(layout.sizes.tolist())]
    edges = accumulate(lengths, initial=0)
    return [slice(first, last) for first, last in pairwise(edges)]


def columns_of(layout: Layout, sets: slice) -> slice:
    """Return the columns of the packed points that belong to these neighbouring sets."""
    return slice(layout.starts[sets.start], layout.starts[sets.stop])


def stacked_runs(points: Array, layout: Layout) -> Iterator[tuple[slice, Array]]:
    """Yield each run of sets of one size, with its points as (channels, sets, n). Nothing is copied."""
    for run in equal_size_runs(layout):
        run_points = points[:, columns_of(layout, run)]
        yield run, run_points.reshape(len(points), run.stop - run.start, -1)


class Block:
    """Some channels of a batch whose sets have one size, seen as (channels, sets, n) with no copy."""

    def __init__(self, layout: Layout, channels: slice) -> None:
        self.channels = channels
        self.sets: slice | Array = slice(None)  # It indexes the sets of the batch that the block has.
        self.shape = (channels.stop - channels.start, len(layout), int(layout.sizes[0]))

    def of(self, table: Array) -> Array:
        """Return this block's part of a (..., channels, sets) table."""
        return table[..., self.channels, self.sets]

    def store(self, table: Array, part: Array) -> None:
        """Write this block's part of such a table."""
        table[..., self.channels, self.sets] = part

    def take(self, points: Array) -> Array:
        """Return the block's points, with 0 in any padding."""
        return self.buffer(points)

    def pad(self, x: Array, value: float) -> None:
        """Write `value` into the padding. Sets of one size have none."""

    def buffer(self, points: Array) -> Array:
        """Return an array to fill and then `put` into `points`, and suit NumPy's ufunc buffer to its rows."""
        set_ufunc_buffer(self.shape[-1])
        return points[self.channels].reshape(self.shape)

    def put(self, points: Array, buffer: Array) -> None:
        """Write a filled buffer into `points`. Here it was a view of them, so nothing is left to do."""


class RaggedBlock(Block):
    """Sets of similar sizes, padded to the largest, so that one call serves them all.

    The padding never counts as points: it is 0 in a sum, sorts last, and gets no gradient.
    """

    def __init__(self, layout: Layout, channels: slice, sets: list[int]) -> None:
        self.channels = channels
        self.sets = np.array(sets)
        # For each set: its row in the block, its first column among the packed points, and its size.
        self.rows = [(row, layout.starts[index], int(layout.sizes[index])) for row, index in enumerate(sets)]
        self.shape = (channels.stop - channels.start, len(sets), int(layout.sizes[sets].max()))

    def take(self, points: Array) -> Array:
        x = self.buffer(points)
        for row, start, n in self.rows:
            x[:, row, :n] = points[self.channels, start : start + n]
        self.pad(x, 0)
        return x

    def pad(self, x: Array, value: float) -> None:
        for row, _, n in self.rows:
            x[:, row, n:] = value

    def buffer(self, points: Array) -> Array:
        set_ufunc_buffer(self.shape[-1])
        return empty(self.shape, points)

    def put(self, points: Array, buffer: Array) -> None:
        for row, start, n in self.rows:
            points[self.channels, start : start + n] = buffer[:, row, :n]


def similar_sets(layout: Layout, most_points: float) -> list[list[int]]:
    """Group the sets by size, with about `most_points` in a group. Unless small, no set is padded beyond double."""
    sizes = layout.sizes.tolist()
    groups: list[list[int]] = []
    points = 0
    size_limit = 0
    for index in sorted(range(len(sizes)), key=sizes.__getitem__):
        size = sizes[index]
        if not groups or points >= most_points or size > size_limit:
            groups.append([])
            points = 0
            size_limit = max(2 * size, SMALL_SET)
        groups[-1].append(index)
        points += size
    return groups


def blocks_of(points: Array, layout: Layout) -> list[Block]:
    """Cut a batch into blocks: by channels if its sets have one size, and otherwise by sets of similar sizes."""
    channels, count = points.shape
    if len(equal_size_runs(layout)) == 1:
        return [Block(layout, part) for part in cut(channels, count, points)]
    return _ragged_blocks(layout, channels)


@lru_cache(maxsize=8)  # The layers of a net ask again and again for the same ones.
def _ragged_blocks(layout: Layout, channels: int) -> list[Block]:
    """Make a block of each group of similar sets, with the largest sets first."""
    count = layout.starts[-1]
    groups = similar_sets(layout, count / block_count(channels * count))
    return [RaggedBlock(layout, slice(0, channels), sets) for sets in reversed(groups)]


def set_ranges(layout: Layout, channels: int) -> list[tuple[slice, Layout]]:
    """Cut a batch into blocks of neighbouring sets, and give for each its sets and their own layout."""
    if layout.xp is not np:
        return _set_ranges(layout, 1)
    count = block_count(channels * layout.starts[-1])
    return _set_ranges(layout, min(count, len(layout)))


@lru_cache(maxsize=8)
def _set_ranges(layout: Layout, count: int) -> list[tuple[slice, Layout]]:
    if count == 1:
        return [(slice(0, len(layout)), layout)]
    # Each block gets about as many points, and ends where a set does.
    even_edges = [layout.starts[-1] * i / count for i in range(count + 1)]
    edges = sorted({bisect_left(layout.starts, edge) for edge in even_edges})
    return [(slice(a, b), Layout(layout.sizes[a:b], layout.xp)) for a, b in pairwise(edges)]
