"""The autograd engine: the `autograd` package traces the definitions, and sees no hand-written gradient.

It follows a value by wrapping it in a *box*, as the tape wraps one in `Traced`.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu
from minstats.core.tape import Backward
from minstats.errors import MinstatsError


def is_boxed(x: Array) -> bool:
    """Whether autograd is tracing this value. It is imported only once somebody asks for it."""
    tracer = sys.modules.get("autograd.tracer")
    return tracer is not None and isinstance(x, tracer.Box)


def unboxed(x: Array) -> Array:
    return sys.modules["autograd.tracer"].getval(x) if is_boxed(x) else x


def value_and_backward(function: Callable[[list[Array]], Array], arrays: list[Array]) -> tuple[Array, Backward]:
    """function(arrays), and the backward function that autograd derives for it."""
    if any(on_gpu(array) for array in arrays):
        raise MinstatsError(
            "autograd cannot trace CuPy arrays: use the explicit or textbook engine, "
            "and give each op or statistic of your own an explicit form"
        )
    import autograd

    pull_back, value = autograd.make_vjp(lambda boxes: function(list(boxes)))(tuple(arrays))

    def backward(upstream: Array) -> tuple[Array, ...]:
        # Some of autograd's rules answer in float64 whatever they were given.
        return tuple(np.asarray(g, array.dtype) for g, array in zip(pull_back(upstream), arrays, strict=True))

    return value, backward


def differentiate(function: Callable[[list[Array]], Array], arrays: list[Array]) -> tuple[Array, list[Array]]:
    """The scalar function(arrays), and its gradient at each array."""
    loss, backward = value_and_backward(function, arrays)
    return loss, list(backward(np.ones_like(loss)))


@cache
def _gradient_hook() -> Any:
    """hook(x, callback) is x. In the backward pass, x's gradient goes through `callback`."""
    from autograd.extend import defvjp, primitive

    hook = primitive(lambda x, callback: x)
    defvjp(hook, lambda value, x, callback: callback)
    return hook


def checked_call(name: str, definition: Callable[..., Array], inputs: list[Array]) -> Array:
    """definition(*inputs), with the ways in which a user's definition goes wrong turned into messages."""
    upstream_was_finite = []

    def at_output(gradient: Array) -> Array:
        upstream_was_finite.append(np.isfinite(gradient).all() and np.isfinite(unboxed(value)).all())
        return gradient

    def at_input(gradient: Array) -> Array:
        if upstream_was_finite[-1] and not np.isfinite(gradient).all():
            raise MinstatsError(
                f"the gradient of {name} is not finite. The usual cause is a root of zero, as in the std of "
                "a constant channel: write minstats.root(x.var(axis=0))"
            )
        return gradient

    advice = "use minstats.sort, median, quantile or root, and take other functions from minstats.namespace(x)"
    try:
        value = definition(*(_gradient_hook()(x, at_input) if is_boxed(x) else x for x in inputs))
    except (NotImplementedError, TypeError) as error:
        raise MinstatsError(f"autograd cannot follow {name} ({error}): {advice}") from error
    if np.asarray(unboxed(value)).dtype == object:
        raise MinstatsError(f"{name} calls a NumPy function that autograd cannot follow: {advice}")
    return _gradient_hook()(value, at_output)
