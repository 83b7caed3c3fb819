"""The floor: only the sorts and matrix products that minstats' algebra needs, on the net's real activations.

Everything is in its favour. Each thread takes its own sets through all the layers and waits for nobody, its
inputs are contiguous, and its outputs go to one buffer that stays in the cache.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import ThreadpoolController

import minstats as ms
from benchmarks.speed.cases import Work
from minstats.core.backend import Array
from minstats.core.layout import Layout
from minstats.core.replacements import FAST, plain, using
from minstats.fast.blocks import columns_of, stacked_runs

Job = Callable[[], object]
BLOCK_POINTS = 2048
controller = cache(ThreadpoolController)


def calls(work: Work) -> list[tuple[Any, Any]]:
    """Each layer that sorts or multiplies, with its input."""
    seen, call = [], ms.Module.__call__

    def spy(layer: ms.Module, x: Any, *others: Any, **options: Any) -> Any:
        seen.append((layer, x))
        return call(layer, x, *others, **options)

    with (
        mock.patch.object(ms.Module, "__call__", spy),
        using(FAST | {ms.Sequential.forward: plain(ms.Sequential.forward)}),
    ):
        work.net.to("numpy")(work.x, work.training, np.random.default_rng(0))
    inner = [part for layer, _ in seen if isinstance(layer, ms.StatsConv) for part in (layer.per_set, layer.per_point)]
    kinds = ms.StatsConv | ms.Pool | ms.Linear
    return [(layer, x) for layer, x in seen if isinstance(layer, kinds) and layer not in inner]


def sort(x: Array, buffer: Array) -> None:
    buffer[...] = x
    buffer.sort()


class Lane:
    """One thread's share of the sets, as a list of NumPy calls."""

    def __init__(self, work: Work, layers: list[tuple[Any, Any]], sets: slice) -> None:
        self.work, self.jobs = work, list[Job]()
        self.buffers: dict[tuple[int, int], Array] = {}
        step = max(BLOCK_POINTS * len(work.x) // work.x.points.shape[1], 1)
        blocks = [slice(i, min(i + step, sets.stop)) for i in range(sets.start, sets.stop, step)]
        for layer, x in layers:
            if not isinstance(x, ms.Sets):
                self.product(layer.weight, x[sets].T)
                continue
            linear = layer if isinstance(layer, ms.Linear) else getattr(layer, "per_point", None)
            own = len(x.points)
            for block in blocks:
                points = x.points[:, columns_of(x.layout, block)].copy()
                if any(s.name == "median" for s in getattr(layer, "statistics", ())):
                    for _, stack in stacked_runs(points, Layout(x.sizes[block])):
                        self.jobs.append(partial(sort, stack, self.buffer(0, *stack.shape)))
                if linear:
                    self.product(linear.weight[:own], points, to_input=work.inner or x.points is not work.x.points)
            if linear and x.shared is not None:
                self.product(linear.weight[own:], x.shared[sets].T)
            if isinstance(layer, ms.StatsConv):
                table = ms.statistics(x, layer.statistics)[sets]
                self.product(layer.per_set.weight, table.reshape(-1, x.channels).T)

    def buffer(self, slot: int, *shape: int) -> Array:
        size = int(np.prod(shape))
        capacity = 1 << size.bit_length()
        if (slot, capacity) not in self.buffers:
            self.buffers[slot, capacity] = np.ones(capacity, np.float32)
        return self.buffers[slot, capacity][:size].reshape(shape)

    def product(self, weight: Array, x: Array, to_input: bool = True) -> None:
        """z = W^T x and, in training, dW = x z^T and dx = W z."""
        z = self.buffer(0, weight.shape[1], x.shape[1])
        self.jobs.append(partial(np.matmul, weight.T, x, out=z))
        if self.work.training:
            self.jobs.append(partial(np.matmul, x, z.T, out=self.buffer(1, *weight.shape)))
            if to_input:
                self.jobs.append(partial(np.matmul, weight, z, out=self.buffer(1, *x.shape)))

    def run(self) -> None:
        for job in self.jobs:
            job()


def floor(work: Work, threads: int) -> Job:
    layers, starts = calls(work), work.x.layout.starts
    edges = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], threads + 1))).tolist()
    lanes = [Lane(work, layers, slice(edges[i], edges[i + 1])) for i in range(len(edges) - 1)]
    pool = ThreadPoolExecutor(threads)

    def run() -> None:
        with controller().limit(limits=1, user_api="blas"):
            others = [pool.submit(lane.run) for lane in lanes[1:]]
            lanes[0].run()
            for other in others:
                other.result()

    return run
