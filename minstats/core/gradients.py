"""value_and_grad: the one way in to every engine."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from minstats.core import autograd_bridge, tape
from minstats.core import functions as functions  # Importing it fills the tape's table of NumPy's functions.
from minstats.core.backend import Array, array_module
from minstats.core.module import Module, plain_values, traced_copy
from minstats.core.replacements import FAST, Replacements, replaceable, using
from minstats.core.sets import Sets
from minstats.errors import MinstatsError, MinstatsWarning

# "explicit" and "textbook" both play hand-derived gradients from the tape, with and without the fast replacements.
ENGINES: dict[str, Replacements] = {"explicit": FAST, "textbook": {}, "autograd": {}}


def value_and_grad(function: Callable[..., Array], engine: str = "explicit") -> Callable[..., tuple[Any, Any]]:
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

    def both(first: Any, *others: Any, **options: Any) -> tuple[Array, Any]:
        arrays, argument_from, gradient_from = _take_apart(first)
        if any(tape.array_of(array) is not array for array in arrays):
            raise MinstatsError(tape.NESTED)
        if not all(getattr(array, "dtype", None) in ("float32", "float64") for array in arrays):
            raise MinstatsError("gradients are taken of a module, Sets, or arrays of float32 or float64")

        returned: Any = None

        def loss_of(traced: list[Array]) -> Array:
            nonlocal returned
            with argument_from(traced) as argument:
                result = function(argument, *others, **options)
            loss = result[0] if isinstance(result, tuple) and result else result
            returned = plain_values(result)
            if not isinstance(loss, int | float) and getattr(loss, "shape", None) != ():
                given = f"an array shaped {loss.shape}" if hasattr(loss, "shape") else repr(loss)
                raise MinstatsError(f"a gradient needs one number to start from, not {given}")
            if not isinstance(loss, tape.Traced):
                message = "the function makes no use of its first argument, so the gradient is zero"
                warnings.warn(message, MinstatsWarning, stacklevel=2)
            return loss

        with using(ENGINES[engine]):
            _, gradients = differentiate(loss_of, arrays)
            found = [array_module(x).zeros_like(x) if g is None else g for x, g in zip(arrays, gradients, strict=True)]
            return returned, gradient_from(copies_like(arrays, found))

    return both


def _take_apart(x: Any) -> tuple[list[Array], Callable[..., AbstractContextManager[Any]], Callable[..., Any]]:
    """The arrays in x, how to make x again from traced ones, and how to present their gradients."""
    if isinstance(x, Sets):
        arrays = [x.points] if x.shared is None else [x.points, x.shared]
        return arrays, lambda new: nullcontext(x.holding(*new)), lambda new: x.holding(*new)
    if not isinstance(x, Module | dict):
        return [x], lambda new: nullcontext(new[0]), lambda new: new[0]
    named = x.parameters() if isinstance(x, Module) else x
    arrays = list(named.values())

    def by_name(new: list[Array]) -> dict[str, Array]:
        return dict(zip(named, new, strict=True))

    if isinstance(x, Module):
        return arrays, lambda new: traced_copy(x, arrays, new), by_name
    return arrays, lambda new: nullcontext(by_name(new)), by_name


@replaceable
def copies_like(arrays: list[Array], gradients: list[Array]) -> list[Array]:
    """Each gradient in memory of its own, and in its array's dtype: on the tape, two inputs may share one."""
    return [array_module(x).array(g, x.dtype, order="C") for x, g in zip(arrays, gradients, strict=True)]
