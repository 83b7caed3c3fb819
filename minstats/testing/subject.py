"""Functions, statistics, layers and nets behind one interface: a batch goes in, and each set gets an output."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from minstats.core.backend import Array, to_numpy
from minstats.core.module import Module
from minstats.core.op import Op
from minstats.core.pooling import pool
from minstats.core.sets import Sets
from minstats.core.statistic import Statistic, as_statistics
from minstats.errors import MinstatsError


@contextmanager
def without_warnings() -> Iterator[None]:
    """The hard cases make many a correct function warn, as a variance of one point does."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class EachSet(Module):
    def __init__(self, function: Any) -> None:
        self.op = function if isinstance(function, Op) else Op(function)

    def forward(self, x: Sets, training: bool, rng: Any) -> list[Array]:
        return [self.op(cloud) for cloud in x.clouds()]


class Pooled(Module):
    """Statistics, computed as a layer would compute them."""

    def __init__(self, statistics: tuple[Statistic, ...]) -> None:
        self.statistics = statistics

    def forward(self, x: Sets, training: bool, rng: Any) -> Array:
        table = pool(x, self.statistics)
        return table[:, 0] if len(self.statistics) == 1 else table


def as_module(f: Any) -> Module:
    if isinstance(f, Module):
        return f
    if isinstance(f, Statistic):
        return Pooled((f,))
    if isinstance(f, str | list | tuple):
        return Pooled(as_statistics(f))
    if not callable(f) or isinstance(f, type):
        raise MinstatsError(f"a check takes a function, a statistic, or a layer or net that has been built, not {f!r}")
    return EachSet(f)


def buffers_of(net: Module) -> list[Array]:
    trained = net.parameters()
    return [array for name, array in net.state().items() if name not in trained]


class Subject:
    """What a claim is about. A layer is copied, so checking it never changes it."""

    def __init__(self, f: Any, channels: int | None = None, training: bool = False) -> None:
        module = as_module(f).to("numpy")
        self.nets = {np.dtype(dtype): module.astype(dtype) for dtype in ("float32", "float64")}
        self.training = training
        self.buffers = [(array, array.copy()) for net in self.nets.values() for array in buffers_of(net)]
        # The first parameter of a layer has one row for each input channel.
        first = next((len(p) for p in module.parameters().values() if p.ndim), 3)
        self.channels = channels or (first if first == 3 or self._accepts(first) else 3)

    def _accepts(self, channels: int) -> bool:
        try:
            self.outputs([np.ones((2, channels))])
        except (ValueError, IndexError):
            return False
        return True

    def run(self, net: Module, x: Sets) -> list[Array]:
        """One output for each set. Every call starts from the same random numbers and running statistics."""
        for array, original in self.buffers:
            array[...] = original
        y = net(x, self.training, np.random.default_rng(0))
        return y.clouds() if isinstance(y, Sets) else [y[i] for i in range(len(x))]

    def outputs(self, clouds: Any, shared: Array | None = None, backend: str = "numpy") -> list[Array]:
        """Computed in the dtype of the clouds."""
        x = Sets.of(clouds, shared=shared)
        net = self.nets[x.dtype]
        if backend != "numpy":
            net, x = net.to(backend), x.to(backend)
        with without_warnings():
            return [to_numpy(y) for y in self.run(net, x)]

    def __call__(self, cloud: Array) -> Array:
        return self.outputs([cloud])[0]

    def ordinary(self, n: int = 17) -> Array:
        """A set with nothing hard about it."""
        return np.random.default_rng(0).uniform(0.5, 1.5, (n, self.channels))

    @cached_property
    def per_point(self) -> bool:
        """Whether the output has a row for each point."""
        return all(self(self.ordinary(n)).shape[:1] == (n,) for n in (17, 18))
