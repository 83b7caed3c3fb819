"""Functions, statistics, layers and nets behind one interface: a batch goes in, and each set gets an output."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np

from minstats.core.backend import Array, to_numpy
from minstats.core.layers import Dropout
from minstats.core.module import Module
from minstats.core.op import Op
from minstats.core.pooling import pool
from minstats.core.sets import Sets
from minstats.core.statistic import BUILT_IN, Statistic, as_statistics
from minstats.errors import MinstatsError
from minstats.testing import foreign
from minstats.testing.evidence import CallError
from minstats.testing.families import ordinary_set
from minstats.testing.rounding import ORDINARY_POINTS, Mismatch

DEFAULT_CHANNELS = 3  # Where nothing says otherwise, a set holds points in space.
SIMPLE_DENOMINATOR = 1024  # A multiple of one over this is a simple fraction, which both dtypes hold exactly.


@contextmanager
def without_warnings() -> Iterator[None]:
    """Silence warnings. The hard cases make many a correct function warn, as a variance of one point does."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class EachSet(Module):
    """A function of one array (points, channels), as a module that applies it to each set of a batch."""

    def __init__(self, function: Any) -> None:
        if isinstance(function, Op):
            self.op = function
        else:
            self.op = Op(foreign.with_one_output(function), getattr(function, "__name__", "f"))

    def forward(self, x: Sets, training: bool, rng: Any) -> list[Array]:
        function: Callable[[Array], Array] = self.op
        if not (foreign.is_traced(x.points) or self.op.explicit_form):
            function = self.op.definition  # The op would pass on a copy, and hide a change to it.
        return list(map(function, x.clouds()))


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
        if not foreign.is_traced(x.points):
            # `pool` gives a user's statistic a copy. It is called on the points too, only to see if it changes them.
            first_set = x.points[:, : x.layout.starts[1]].T
            for statistic in self.statistics:
                if not isinstance(statistic, BUILT_IN):
                    statistic.definition(first_set)
                    if statistic.explicit_form:
                        statistic.explicit_form(first_set)
        return table[:, 0] if len(self.statistics) == 1 else table


def as_module(f: Any) -> Module:
    """Wrap whatever a check is given as a module that takes Sets."""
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
    """List the numbers of channels that f may take, with the likeliest first."""
    if foreign.is_estimator(f):
        if hasattr(f, "pipeline_"):
            return [len(f.pipeline_.names)]
        return [getattr(f, "n_features_in_", DEFAULT_CHANNELS)]
    # The first weight of a layer has a row or a column for each channel. In PyTorch it is usually a column.
    if foreign.is_torch_module(f):
        shapes = [p.shape[::-1] for p in f.parameters()]
    else:
        shapes = [np.shape(p) for p in module.parameters().values()]
    array_shapes = filter(None, shapes)  # A single number has an empty shape.
    first_shape = next(array_shapes, (DEFAULT_CHANNELS,))
    return [first_shape[0], DEFAULT_CHANNELS, first_shape[-1]]


def precision_of(y: Array) -> type[np.floating[Any]]:
    """Tell which dtype an output for float64 points was computed in. It is float32 if that holds all its digits."""
    y = np.nan_to_num(y, posinf=0, neginf=0)
    fits_float32 = np.array_equal(y, y.astype(np.float32))
    has_many_digits = (y * SIMPLE_DENOMINATOR % 1).any()  # A count or a simple fraction fits whatever computed it.
    if fits_float32 and has_many_digits:
        return np.float32
    return np.float64


class Subject:
    """What a claim is about. A layer is copied, so checking it never changes it.

    These are learned by calling it:

    channels        the number of channels that it takes
    sees_batches    whether it gets several sets in one call
    takes_arrays    whether it gets plain arrays or tensors, so that the sets of one call must have one size
    per_point       whether its output has a row for each point
    shape           that of its output for an ordinary set
    precision, eps  the dtype that it computes in when it is given float64, and that dtype's relative rounding
    """

    def __init__(self, f: Any, channels: int | None = None, training: bool = False, dropout: bool = True) -> None:
        module = as_module(f).to("numpy")
        for layer in module.modules().values():
            if isinstance(layer, Dropout) and not dropout:
                layer.rate = 0
        self.training = training
        self.has_modes = not isinstance(module, EachSet | Pooled)
        self.is_foreign = foreign.is_torch_module(f) or foreign.is_estimator(f)
        self.per_point = False

        # Nothing says how f wants to be called, so each form is tried with each likely number of channels.
        forms = [module]
        if isinstance(f, Module):
            forms.append(OnArrays(module))
        counts = [channels] if channels else likely_channels(f, module)
        errors = []
        for count, form in product(counts, forms):
            self.channels = count
            try:
                self._adopt(form)
                return
            except Exception as error:
                errors.append(error)
        causes = ", and as an array ".join(f"{type(error).__name__} ({error})" for error in errors[: len(forms)])
        raise CallError(
            f"on a set shaped ({ORDINARY_POINTS}, {counts[0]}) it raised {causes}. "
            "A function gets one array (points, channels). "
            "A net gets Sets or an array (sets, points, channels), and a PyTorch module one such tensor or a single set"
        ) from errors[0]

    def _adopt(self, module: Module) -> None:
        """Take this form of what is checked, and learn what its output is like. The wrong form raises an error."""
        self.sees_batches = not isinstance(module, EachSet)
        self.takes_arrays = isinstance(module, OnArrays | foreign.TorchModule)
        if isinstance(module, foreign.TorchModule):
            module.takes_batches = module.accepts_batches(self.ordinary())
            self.sees_batches = module.takes_batches
        self.nets = {dtype: module.astype(dtype) for dtype in ("float32", "float64")}
        parameters = module.parameters()
        self.buffers = []  # Each running statistic, beside the value that it starts from.
        for net in self.nets.values():
            for name, array in net.state().items():
                if name not in parameters:
                    self.buffers.append((array, array.copy()))
        one_more = ORDINARY_POINTS + 1
        y = self.probe(self.ordinary())
        with_one_more = self.probe(self.ordinary(one_more))
        self.per_point = y.shape[:1] == (ORDINARY_POINTS,) and with_one_more.shape[:1] == (one_more,)
        self.shape = y.shape
        self.precision = precision_of(y)
        self.eps = float(np.finfo(self.precision).eps)

    def run(self, net: Module, x: Sets, seed: int = 0) -> list[Array]:
        """Compute one output for each set. Every call starts from the same random numbers and running statistics."""
        for array, original in self.buffers:
            array[...] = original
        y = net(x, training=self.training, rng=np.random.default_rng(seed))
        return y.clouds() if isinstance(y, Sets) else [y[i] for i in range(len(x))]

    @without_warnings()
    def outputs(self, clouds: list[Array] | Array, shared: Array | None = None, backend: str = "numpy") -> list[Array]:
        """Compute each set's output in the dtype of the clouds, and raise Mismatch if that changes the input."""
        x = Sets.of(clouds, shared=shared)
        net = self.nets[x.dtype.name]
        before = x.points.copy()
        if backend != "numpy":
            net = net.to(backend)
            x = x.to(backend)
        outputs = list(map(to_numpy, self.run(net, x)))
        if not np.array_equal(to_numpy(x.points), before, equal_nan=True):
            raise Mismatch("it changes its input, which whatever runs next would get")
        return [y.astype(self.precision) if y.dtype == np.float64 else y for y in outputs]

    @without_warnings()
    def probe(self, cloud: Array, seed: int = 0) -> Array:
        """Compute the output for one set in float64, with nothing checked."""
        batch = Sets.of(self._with_others(cloud))
        y, *_ = self.run(self.nets[cloud.dtype.name], batch, seed)
        return to_numpy(y).astype(float)

    def _with_others(self, cloud: Array) -> list[Array]:
        """Make a batch that starts with this set. In training, a norm over a lone set would erase it."""
        batch = [cloud]
        if self.training and (self.takes_arrays or not self.per_point):
            for scale, own_size in ((1, 5), (2, 6), (3, 7)):  # Any small sets that differ from each other would do.
                n = len(cloud) if self.takes_arrays else own_size
                other = scale * self.ordinary(n) - 2  # The shift gives the batch negative values too.
                batch.append(other.astype(cloud.dtype))
        return batch

    def __call__(self, cloud: Array) -> Array:
        return self.outputs(self._with_others(cloud))[0]

    def is_random(self) -> bool:
        """Tell whether the output depends on the random generator."""
        x = self.ordinary()
        return not np.array_equal(self.probe(x), self.probe(x, seed=1), equal_nan=True)

    def ordinary(self, n: int = ORDINARY_POINTS) -> Array:
        """Make a set with nothing hard about it, and with the channels that the subject takes."""
        return ordinary_set(n, self.channels)
