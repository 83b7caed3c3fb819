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


def as_array(y: Any) -> Array:
    if untraced(y) is not y or isinstance(y, np.ndarray):
        return y
    return y.detach().cpu().numpy() if hasattr(y, "detach") else to_numpy(y)


def pieces_of(y: Any) -> list[Array] | None:
    """The arrays in a tuple or a dict, at any depth."""
    if not isinstance(y, tuple | Mapping):
        return None
    return [p for each in (y.values() if isinstance(y, Mapping) else y) for p in pieces_of(each) or [as_array(each)]]


def with_one_output(function: Callable[[Array], Any]) -> Callable[[Array], Array]:
    """Several outputs are put side by side. If any has a row for each point, the others are repeated in every row."""
    per_point: list[bool] = []

    def joined(x: Array) -> Array:
        if (pieces := pieces_of(y := function(x))) is None:
            return as_array(y)
        if not per_point:  # A set of its own size could have as many points as channels.
            probe = np.random.default_rng(0).uniform(0.5, 1.5, (101, x.shape[1])).astype(x.dtype)
            per_point.extend(np.shape(piece)[:1] == (101,) for piece in pieces_of(function(probe)) or ())
        rows = np.ones((len(x), 1) if any(per_point) else 1, x.dtype)
        pairs = zip(pieces, per_point, strict=True)
        return namespace(*pieces).concatenate([rows * p.reshape((len(x), -1) if own else -1) for p, own in pairs], -1)

    return joined


def stacked(x: Sets) -> list[Array]:
    """Arrays shaped (sets, points, channels), one for each run of sets that have the same size."""
    return [concatenate([cloud[None] for cloud in alike]) for _, alike in groupby(x.clouds(), len)]


def is_torch_module(f: Any) -> bool:
    """PyTorch is never imported here: whoever has a module has done that."""
    return isinstance(f, getattr(getattr(sys.modules.get("torch"), "nn", None), "Module", ()))


class TorchModule(Module):
    """A copy is called, so its running statistics stay as they are.

    It gets each set as an (n, C) tensor or, if it takes batches, sets of one size as a (B, n, C) tensor.
    """

    def __init__(self, module: Any) -> None:
        self.fresh, self.takes_batches = partial(copy.deepcopy, module), False

    def call(self, inputs: list[Array], training: bool = False, seed: int = 0) -> list[Array]:
        torch = sys.modules["torch"]
        module = self.fresh().to("cpu", getattr(torch, inputs[0].dtype.name)).train(training)
        for layer in module.modules():
            if "Dropout" in type(layer).__name__:
                layer.eval()
        with torch.no_grad(), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            return list(map(with_one_output(lambda x: module(torch.from_numpy(x))), inputs))

    def finds_batches(self, x: Array) -> bool:
        """It takes batches if B sets give B outputs, unless a lone set gives another output of that same shape."""
        answer = False
        with suppress(Exception):
            one, two = self.call([x[None], np.stack([x, x])])
            answer = two.shape == (2, *one.shape[1:]) and len(one) == 1
            (alone,) = self.call([x])  # A module that insists on batches raises an error here.
            answer &= alone.shape != one.shape[1:] or np.allclose(alone, one[0])
        return answer

    def forward(self, x: Sets, training: bool, rng: Any) -> list[Array]:
        inputs = stacked(x) if self.takes_batches else x.clouds()
        outputs = self.call(inputs, training, int(rng.integers(2**32)))
        return list(chain(*outputs)) if self.takes_batches else outputs


def is_estimator(f: Any) -> bool:
    return hasattr(f, "predict") and not callable(f)


def of_estimator(model: Any) -> Callable[[Array], Array]:
    """Its probabilities or predictions. Ours compute in float64, and those of scikit-learn label each point."""
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    if not hasattr(model, "pipeline_"):
        return lambda x: getattr(model, method)(x)
    model = copy.copy(model)
    model.net_, model.dtype, model.backend = model.net_.astype("float64"), "float64", "numpy"
    categories = None if model.categories_ is None else model.categories_[:1]
    return lambda x: getattr(model, method)([x], categories=categories)[0]
