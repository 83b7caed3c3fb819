"""Other libraries' functions, models and results, as functions from one NumPy array to another."""

import copy
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from minstats.core.backend import Array, to_numpy
from minstats.core.module import Module
from minstats.core.op import namespace, untraced
from minstats.core.sets import Sets, concatenate
from minstats.testing.families import ordinary_set

UNUSUAL_SIZE = 101  # An output with this many rows, for a set of this many points, has a row for each point.


def is_traced(x: Any) -> bool:
    """Tell whether a gradient is being taken through this value."""
    return untraced(x) is not x


def as_array(y: Any) -> Array:
    """Convert a result to a NumPy array. A traced array stays as it is, so that its gradient can be taken."""
    if is_traced(y) or isinstance(y, np.ndarray):
        return y
    if hasattr(y, "detach"):
        return y.detach().cpu().numpy()
    return to_numpy(y)


def pieces_of(y: Any) -> list[Array]:
    """List the arrays in a tuple or a dict, at any depth. Anything else has no pieces."""
    pieces: list[Array] = []
    if isinstance(y, tuple | Mapping):
        members = y.values() if isinstance(y, Mapping) else y
        for member in members:
            pieces += pieces_of(member) or [as_array(member)]
    return pieces


def with_one_output(function: Callable[[Array], Any]) -> Callable[[Array], Array]:
    """Several outputs are put side by side. If any has a row for each point, the others are repeated in every row."""
    per_point: list[bool] = []  # For each piece of the output. The first call finds it out.

    def joined(x: Array) -> Array:
        y = function(x)
        if not isinstance(y, tuple | Mapping):
            return as_array(y)
        n, channels = x.shape
        if not per_point:  # The set at hand could have as many points as channels, so another one is asked.
            probe = ordinary_set(UNUSUAL_SIZE, channels).astype(x.dtype)
            for piece in pieces_of(function(probe)):
                per_point.append(np.shape(piece)[:1] == (UNUSUAL_SIZE,))
        pieces = pieces_of(y)
        ones = np.ones((n, 1) if any(per_point) else 1, x.dtype)  # A product with these repeats a piece in every row.
        columns = []
        for piece, has_rows in zip(pieces, per_point, strict=True):
            shape = (n, -1) if has_rows else -1
            columns.append(ones * piece.reshape(shape))
        return namespace(*pieces).concatenate(columns, axis=-1)

    return joined


def stacked(x: Sets) -> list[Array]:
    """Stack each run of sets that have the same size into one array (sets, points, channels)."""
    return [concatenate([cloud[None] for cloud in alike]) for _, alike in groupby(x.clouds(), len)]


def is_torch_module(f: Any) -> bool:
    """Tell a PyTorch module without importing PyTorch: whoever has a module has done that."""
    nn = getattr(sys.modules.get("torch"), "nn", None)
    return isinstance(f, getattr(nn, "Module", ()))


class TorchModule(Module):
    """A PyTorch module as one of ours. A copy is called, so its running statistics stay as they are.

    It gets each set as an (n, C) tensor or, if it takes batches, sets of one size as a (B, n, C) tensor.
    """

    def __init__(self, module: Any) -> None:
        self.fresh_copy = partial(copy.deepcopy, module)
        self.takes_batches = False

    def call(self, inputs: list[Array], training: bool = False, seed: int = 0) -> list[Array]:
        """Run a fresh copy on each input, in the input's precision and without dropout."""
        torch = sys.modules["torch"]
        dtype = getattr(torch, inputs[0].dtype.name)
        module = self.fresh_copy().to("cpu", dtype).train(training)
        for layer in module.modules():
            if "Dropout" in type(layer).__name__:
                layer.eval()
        with torch.no_grad(), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            on_array = with_one_output(lambda x: module(torch.from_numpy(x)))
            return list(map(on_array, inputs))

    def accepts_batches(self, x: Array) -> bool:
        """Find out, by calling it on the set x, whether the module takes a batch of sets.

        It does if B sets give B outputs, unless the set without a batch axis gives another output of the same shape.
        """
        answer = False
        with suppress(Exception):
            one, two = self.call([x[None], np.stack([x, x])])
            shape_per_set = one.shape[1:]
            answer = two.shape == (2, *shape_per_set) and len(one) == 1
            (alone,) = self.call([x])  # A module that insists on batches raises here, and the answer so far stands.
            answer &= alone.shape != shape_per_set or np.allclose(alone, one[0])
        return answer

    def forward(self, x: Sets, training: bool, rng: Any) -> list[Array]:
        seed = int(rng.integers(2**32))
        if self.takes_batches:
            return list(chain(*self.call(stacked(x), training, seed)))
        return self.call(x.clouds(), training, seed)


def is_estimator(f: Any) -> bool:
    """Tell a fitted model, ours or scikit-learn's, from a function or a layer."""
    return hasattr(f, "predict") and not callable(f)


def of_estimator(model: Any) -> Callable[[Array], Array]:
    """Make a function of a model's probabilities, or else of its predictions. Ours compute in float64."""
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    if not hasattr(model, "pipeline_"):  # It is scikit-learn's, and labels each point.
        return lambda x: getattr(model, method)(x)
    model = copy.copy(model)
    model.net_ = model.net_.astype("float64")
    model.dtype = "float64"
    model.backend = "numpy"
    categories = None if model.categories_ is None else model.categories_[:1]
    return lambda x: getattr(model, method)([x], categories=categories)[0]
