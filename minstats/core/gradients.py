"""value_and_grad: the one way in to every engine."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from minstats.core import autograd_bridge, tape
from minstats.core import contractions as contractions  # Importing these registers NumPy's functions for the tape.
from minstats.core import reductions as reductions
from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.guards import NESTED, snapshot
from minstats.core.module import Module
from minstats.core.replacements import FAST, Replacements, replaceable, using
from minstats.core.sets import Sets
from minstats.core.tracing import plain_values, reserved, traced_parameters
from minstats.errors import MinstatsError, MinstatsWarning

# "explicit" and "textbook" both play hand-derived gradients from the tape, with and without the fast replacements.
ENGINES: dict[str, Replacements] = {"explicit": FAST, "textbook": {}, "autograd": {}}


def value_and_grad(function: Callable[..., Any], engine: str = "explicit") -> Callable[..., tuple[Any, Any]]:
    """Turn a function that returns one number into one that also returns its gradient in the first argument.

    For a module, the gradient is a dict like its `parameters()`. For an array, a dict of arrays or `Sets`,
    it has the argument's own form.

    Parameters
    ----------
    function : callable
        It returns one number, such as a loss. It may also return a tuple that starts with that number, such as
        `(loss, logits)`: the value is then the whole tuple. Any further arguments are passed on to it as they are.
    engine : {"explicit", "textbook", "autograd"}
        All three give the same gradient. The first is the fastest, and the last uses no hand-derived gradient.

    Examples
    --------
    >>> value, gradient = ms.value_and_grad(lambda x: (x * x).sum())(np.array([1.0, 2.0]))
    >>> float(value), gradient.tolist()
    (5.0, [2.0, 4.0])
    """
    if engine not in ENGINES:
        raise MinstatsError(f"unknown engine {engine!r}: choose explicit, textbook or autograd")
    differentiate = autograd_bridge.differentiate if engine == "autograd" else tape.differentiate

    def value_and_gradient(first: Any, *others: Any, **options: Any) -> tuple[Any, Any]:
        is_net = isinstance(first, Module)
        value = None
        with using(ENGINES[engine]), reserved(first if is_net else None) as holders:
            named = _arrays_in(first)
            arrays = list(named.values())

            def loss_of(traced: list[Array]) -> Array:
                nonlocal value
                if is_net:
                    with traced_parameters(first, holders, arrays, traced):
                        result = function(first, *others, **options)
                else:
                    result = function(_like(first, named, traced), *others, **options)
                value = plain_values(result, traced)
                return _loss_in(result)

            # The function may change the caller's arrays before a backward has read them, so copies are traced.
            copies = copies_like(arrays, arrays) if is_net else snapshot(arrays)
            loss, gradients = differentiate(loss_of, copies)
            gradients = [_zero_if_unused(g, x) for g, x in zip(gradients, arrays, strict=True)]
            gradients = copies_like(arrays, gradients)
        _check_finite(loss, dict(zip(named, gradients, strict=True)))
        return value, _like(first, named, gradients)

    return value_and_gradient


def _zero_if_unused(gradient: Array | None, x: Array) -> Array:
    """The tape gives None for an array that has no effect on the loss."""
    return array_module(x).zeros_like(x) if gradient is None else gradient


def _arrays_in(x: Any) -> dict[str, Array]:
    """Return the arrays whose gradient is wanted, by name."""
    if isinstance(x, Module):
        named = x.parameters()
    elif isinstance(x, Sets):
        named = {"points": x.points}
        if x.shared is not None:
            named["shared"] = x.shared
    elif isinstance(x, dict):
        named = x
    else:
        named = {"the argument": x}
    for array in named.values():
        if tape.is_traced(array):
            raise MinstatsError(NESTED)
        if getattr(array, "dtype", None) not in (np.float32, np.float64):
            raise MinstatsError("gradients are taken of a module, Sets, or arrays of float32 or float64")
    return dict(named)


def _like(x: Any, named: dict[str, Array], arrays: list[Array]) -> Any:
    """Put other arrays in the form that x has. For a module, that is a dict like its parameters."""
    if isinstance(x, Module | dict):
        return dict(zip(named, arrays, strict=True))
    if isinstance(x, Sets):
        return x.holding(*arrays)
    return arrays[0]


def _loss_in(result: Any) -> Array:
    """Return the number to differentiate, which is the function's result or the first item of its tuple."""
    loss = result[0] if isinstance(result, tuple) and result else result
    is_one_number = isinstance(loss, int | float) or getattr(loss, "shape", None) == ()
    if not is_one_number:
        given = f"an array shaped {loss.shape}" if hasattr(loss, "shape") else repr(loss)
        raise MinstatsError(f"a gradient needs one number to start from, not {given}")
    if not isinstance(loss, tape.Traced):
        message = "the function makes no use of its first argument, so the gradient is zero"
        warnings.warn(message, MinstatsWarning, stacklevel=2)
    return loss


def _check_finite(loss: Array, gradients: dict[str, Array]) -> None:
    """Refuse a gradient that is not finite where the loss is.

    A loss that is not finite shows by itself that something went wrong. Arrays on a GPU are not checked, since that
    would mean waiting for it.
    """
    if on_gpu(loss) or not np.isfinite(loss):
        return
    for name, gradient in gradients.items():
        if on_gpu(gradient):
            continue
        if np.count_nonzero(np.isfinite(gradient)) < gradient.size:
            raise MinstatsError(
                f"the gradient of {name} is not finite, though the loss is. If it stopped being finite during "
                "training, try a lower learning rate (lr), fewer high moments, or float64. If an infinity or NaN goes "
                "through a product or a reduction, replace it with where before that step"
            )


@replaceable
def copies_like(arrays: list[Array], values: list[Array]) -> list[Array]:
    """Copy each value to memory of its own, in its array's dtype. On the tape, two inputs may share one gradient."""
    return [array_module(x).array(value, x.dtype, order="C") for x, value in zip(arrays, values, strict=True)]
