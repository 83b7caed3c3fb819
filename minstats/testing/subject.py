"""Functions, statistics, layers and nets behind one interface: a batch goes in, and each set gets an output."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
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
        if untraced(x.points) is x.points and not self.op.explicit_form:
            return list(map(self.op.definition, x.clouds()))  # The op would pass on a copy, and hide a change to it.
        return list(map(self.op, x.clouds()))


class OnArrays(Module):
    """A net that takes one array (sets, points, channels), as a net of Sets."""

    def __init__(self, net: Module) -> None:
        self.net = net

    def forward(self, x: Sets, training: bool, rng: Any) -> list[Array]:
        return [y for batch in foreign.stacked(x) for y in self.net(batch, training=training, rng=rng)]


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
    if isinstance(f, Statistic | str | list | tuple):
        return Pooled((f,) if isinstance(f, Statistic) else as_statistics(f))
    if foreign.is_torch_module(f):
        return foreign.TorchModule(f)
    if foreign.is_estimator(f):
        return EachSet(foreign.of_estimator(f))
    if not callable(f) or isinstance(f, type):
        raise MinstatsError(
            f"a check takes a function, a statistic, a fitted model, or a layer or net that has been built, not {f!r}"
        )
    return EachSet(f)


def likely_channels(f: Any, module: Module) -> list[int]:
    """The first parameter of a layer has a row or a column for each channel. In PyTorch it is usually a column."""
    if foreign.is_estimator(f):
        return [len(f.pipeline_.names) if hasattr(f, "pipeline_") else getattr(f, "n_features_in_", 3)]
    shapes = [p.shape[::-1] for p in f.parameters()] if foreign.is_torch_module(f) else []
    first = next(filter(None, [*shapes, *map(np.shape, module.parameters().values())]), (3,))
    return [first[0], 3, first[-1]]


def precision_of(y: Array) -> Any:
    """The dtype that an output for float64 points was computed in, which is float32 if that holds all its digits."""
    y = np.nan_to_num(y, posinf=0, neginf=0)
    is_single = np.array_equal(y, y.astype(np.float32)) and (y * 1024 % 1).any()  # A count fits too, but is exact.
    return np.float32 if is_single else np.float64


class Subject:
    """What a claim is about. A layer is copied, so checking it never changes it."""

    def __init__(self, f: Any, channels: int | None = None, training: bool = False, dropout: bool = True) -> None:
        module = as_module(f).to("numpy")
        for layer in module.modules().values():
            if isinstance(layer, Dropout) and not dropout:
                layer.rate = 0
        self.training, self.has_modes = training, not isinstance(module, EachSet | Pooled)
        self.is_foreign = foreign.is_torch_module(f) or foreign.is_estimator(f)
        self.per_point = False  # Whether the output has a row for each point.
        forms = [module, OnArrays(module)] if isinstance(f, Module) else [module]
        counts, errors = [channels] if channels else likely_channels(f, module), []
        for self.channels, form in product(counts, forms):
            try:
                self._adopt(form)
                return
            except Exception as error:
                errors.append(error)
        causes = ", and as an array ".join(f"{type(error).__name__} ({error})" for error in errors[: len(forms)])
        raise CallError(
            f"on a set shaped (17, {counts[0]}) it raised {causes}. A function gets one array (points, channels). "
            "A net gets Sets or an array (sets, points, channels), and a PyTorch module one such tensor or a single set"
        ) from errors[0]

    def _adopt(self, module: Module) -> None:
        """Take this form of what is checked, and learn what its output is like. The wrong form raises an error."""
        self.sees_batches = not isinstance(module, EachSet)
        self.takes_arrays = isinstance(module, OnArrays | foreign.TorchModule)
        if isinstance(module, foreign.TorchModule):
            module.takes_batches = self.sees_batches = module.finds_batches(self.ordinary())
        trained = module.parameters().keys()
        self.nets = {np.dtype(dtype): module.astype(dtype) for dtype in ("float32", "float64")}
        self.buffers = [(a, a.copy()) for net in self.nets.values() for k, a in net.state().items() if k not in trained]
        y, with_one_more = self.probe(self.ordinary(17)), self.probe(self.ordinary(18))
        self.per_point = (y.shape[:1], with_one_more.shape[:1]) == ((17,), (18,))
        self.shape, self.precision = y.shape, precision_of(y)
        self.eps = float(np.finfo(self.precision).eps)

    def run(self, net: Module, x: Sets, seed: int = 0) -> list[Array]:
        """One output for each set. Every call starts from the same random numbers and running statistics."""
        for array, original in self.buffers:
            array[...] = original
        y = net(x, training=self.training, rng=np.random.default_rng(seed))
        return y.clouds() if isinstance(y, Sets) else [y[i] for i in range(len(x))]

    @without_warnings()
    def outputs(self, clouds: Any, shared: Array | None = None, backend: str = "numpy") -> list[Array]:
        """Computed in the dtype of the clouds."""
        x = Sets.of(clouds, shared=shared)
        net, before = self.nets[x.dtype], x.points.copy()
        if backend != "numpy":
            net, x = net.to(backend), x.to(backend)
        outputs = list(map(to_numpy, self.run(net, x)))
        if not np.array_equal(to_numpy(x.points), before, equal_nan=True):
            raise Mismatch("it changes its input, which whatever runs next would get")
        return [y.astype(self.precision) if y.dtype == np.float64 else y for y in outputs]

    @without_warnings()
    def probe(self, cloud: Array, seed: int = 0) -> Array:
        """The output, with nothing checked."""
        return to_numpy(self.run(self.nets[cloud.dtype], Sets.of(self._with_others(cloud)), seed)[0]).astype(float)

    def _with_others(self, cloud: Array) -> list[Array]:
        """In training, a norm over a batch of one set would give the same output for every set."""
        wanted = self.training and (self.takes_arrays or not self.per_point)
        others = (k * self.ordinary(len(cloud) if self.takes_arrays else 4 + k) - 2 for k in (1, 2, 3) if wanted)
        return [cloud, *(x.astype(cloud.dtype) for x in others)]

    def __call__(self, cloud: Array) -> Array:
        return self.outputs(self._with_others(cloud))[0]

    def is_random(self) -> bool:
        x = self.ordinary()
        return not np.array_equal(self.probe(x), self.probe(x, seed=1), equal_nan=True)

    def ordinary(self, n: int = 17) -> Array:
        """A set with nothing hard about it."""
        return np.random.default_rng(0).uniform(0.5, 1.5, (n, self.channels))
