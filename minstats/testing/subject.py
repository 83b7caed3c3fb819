"""Functions, statistics, layers and nets behind one interface: a batch goes in, and each set gets an output."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minstats.core.backend import Array, to_numpy
from minstats.core.layers import Dropout
from minstats.core.module import Module
from minstats.core.op import Op, untraced
from minstats.core.pooling import pool
from minstats.core.sets import Sets
from minstats.core.statistic import BUILT_IN, Statistic, as_statistics
from minstats.errors import MinstatsError
from minstats.testing import foreign
from minstats.testing.evidence import CallError
from minstats.testing.rounding import Mismatch


@contextmanager
def without_warnings() -> Iterator[None]:
    """The hard cases make many a correct function warn, as a variance of one point does."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class EachSet(Module):
    def __init__(self, function: Any) -> None:
        self.op = (
            function
            if isinstance(function, Op)
            else Op(foreign.with_one_output(function), getattr(function, "__name__", "f"))
        )

    def forward(self, x: Sets, training: bool, rng: Any) -> list[Array]:
        return [self.op(cloud) for cloud in x.clouds()]


class Pooled(Module):
    """Statistics, computed as a layer would compute them."""

    def __init__(self, statistics: tuple[Statistic, ...]) -> None:
        self.statistics = statistics

    def forward(self, x: Sets, training: bool, rng: Any) -> Array:
        table = pool(x, self.statistics)
        if untraced(x.points) is x.points:  # A layer gives a user's statistic a copy, which would hide a change to it.
            for statistic in (s for s in self.statistics if not isinstance(s, BUILT_IN)):
                for form in filter(None, (statistic.definition, statistic.explicit_form)):
                    form(x.points[:, : x.layout.starts[1]].T)
        return table[:, 0] if len(self.statistics) == 1 else table


def as_module(f: Any) -> Module:
    if isinstance(f, Module):
        return f
    if isinstance(f, Statistic):
        return Pooled((f,))
    if isinstance(f, str | list | tuple):
        return Pooled(as_statistics(f))
    if foreign.is_torch_module(f):
        return foreign.TorchModule(f)
    if not callable(f) or isinstance(f, type):
        raise MinstatsError(
            f"a check takes a function, a statistic, a fitted model, or a layer or net that has been built, not {f!r}"
        )
    return EachSet(f)


def buffers_of(net: Module) -> list[Array]:
    trained = net.parameters()
    return [array for name, array in net.state().items() if name not in trained]


class Subject:
    """What a claim is about. A layer is copied, so checking it never changes it."""

    def __init__(self, f: Any, channels: int | None = None, training: bool = False, dropout: bool = True) -> None:
        if hasattr(f, "predict") and not callable(f):
            f, own = foreign.of_estimator(f)
            channels = channels or own
        module = as_module(f).to("numpy")
        self.nets = {np.dtype(dtype): module.astype(dtype) for dtype in ("float32", "float64")}
        self.training, self.has_modes = training, not isinstance(module, EachSet | Pooled)
        self.buffers = [(array, array.copy()) for net in self.nets.values() for array in buffers_of(net)]
        for layer in (layer for net in self.nets.values() for layer in net.modules().values()):
            if isinstance(layer, Dropout) and not dropout:
                layer.rate = 0
        # The first parameter of a layer has one row for each input channel, or in PyTorch one column.
        shapes = (
            (p.shape[::-1] for p in f.parameters())
            if foreign.is_torch_module(f)
            else (p.shape for p in module.parameters().values())
        )
        errors = []
        for self.channels in [channels] if channels else dict.fromkeys([next((s[0] for s in shapes if s), 3), 3]):
            try:
                # Whether the output has a row for each point.
                self.per_point = all(self.probe(self.ordinary(n)).shape[:1] == (n,) for n in (17, 18))
                return
            except Exception as error:
                errors.append(error)
        raise CallError(
            f"it raised {type(errors[-1]).__name__} on a set shaped (17, {self.channels}): {errors[-1]}. "
            "A function gets one NumPy array (points, channels), and a PyTorch module one such tensor"
        ) from errors[-1]

    def run(self, net: Module, x: Sets, seed: int = 0) -> list[Array]:
        """One output for each set. Every call starts from the same random numbers and running statistics."""
        for array, original in self.buffers:
            array[...] = original
        y = net(x, self.training, np.random.default_rng(seed))
        return y.clouds() if isinstance(y, Sets) else [y[i] for i in range(len(x))]

    def outputs(self, clouds: Any, shared: Array | None = None, backend: str = "numpy") -> list[Array]:
        """Computed in the dtype of the clouds."""
        x = Sets.of(clouds, shared=shared)
        net = self.nets[x.dtype]
        if backend != "numpy":
            net, x = net.to(backend), x.to(backend)
        before = x.points.copy()
        with without_warnings():
            outputs = [to_numpy(y) for y in self.run(net, x)]
        if not np.array_equal(to_numpy(x.points), to_numpy(before), equal_nan=True):
            raise Mismatch("it changes its input, which whatever runs next would get")
        return outputs

    def probe(self, cloud: Array, seed: int = 0) -> Array:
        """The output, with nothing checked."""
        with without_warnings():
            return to_numpy(self.run(self.nets[cloud.dtype], Sets.of(self._with_others(cloud)), seed)[0]).astype(float)

    def _with_others(self, cloud: Array) -> list[Array]:
        """In training, a norm over a batch of one set would give the same output for every set."""
        wanted = self.training and not getattr(self, "per_point", False)
        return [cloud, *((k * self.ordinary(4 + k) - 2).astype(cloud.dtype) for k in (1, 2, 3) if wanted)]

    def __call__(self, cloud: Array) -> Array:
        return self.outputs(self._with_others(cloud))[0]

    def is_random(self) -> bool:
        return not np.array_equal(self.probe(self.ordinary()), self.probe(self.ordinary(), seed=1), equal_nan=True)

    def ordinary(self, n: int = 17) -> Array:
        """A set with nothing hard about it."""
        return np.random.default_rng(0).uniform(0.5, 1.5, (n, self.channels))
