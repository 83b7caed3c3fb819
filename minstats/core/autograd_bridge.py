"""The autograd engine: the `autograd` package traces the definitions, and sees no hand-written gradient.

It follows a value by wrapping it in a *box*, as the tape wraps one in `Traced`.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from minstats.core.autograd_repairs import node_type
from minstats.core.backend import Array, is_array, is_boxed, on_gpu, unboxed
from minstats.core.guards import snapshot
from minstats.core.tape import Backward, Tape, value_of
from minstats.errors import MinstatsError


def value_and_backward(function: Callable[[list[Array]], Array], arrays: list[Array]) -> tuple[Array, Backward]:
    """Return function(arrays), and the backward function that autograd derives for it."""
    if any(on_gpu(array) for array in arrays):
        raise MinstatsError(
            "autograd cannot trace CuPy arrays: use the explicit or textbook engine, "
            "and give each op or statistic of your own an explicit form"
        )
    from autograd.core import backward_pass
    from autograd.tracer import trace

    root = node_type().new_root()
    value, last_node = trace(root, lambda boxes: function(list(boxes)), tuple(arrays))

    def backward(upstream: Array) -> tuple[Array, ...]:
        if last_node is None:  # The value does not depend on the arrays.
            return tuple(map(np.zeros_like, arrays))
        gradients = backward_pass(upstream, last_node)
        # Some of autograd's rules answer in float64 whatever they were given.
        return tuple(np.asarray(g, array.dtype) for g, array in zip(gradients, arrays, strict=True))

    return value, backward


def differentiate(function: Callable[[list[Array]], Array], arrays: list[Array]) -> tuple[Array, list[Array]]:
    """Return the scalar function(arrays), and its gradient at each array.

    Each box is wrapped in `Traced`, so the function may do just what it may on the other engines. Their tape is
    written, but never played.
    """
    loss, backward = value_and_backward(lambda boxes: value_of(Tape().run(function, boxes)), arrays)
    return loss, list(backward(np.ones_like(loss)))


@cache
def _gradient_hook() -> Any:
    """Make hook(x, callback), which returns x. In the backward pass, x's gradient goes through `callback`."""
    from autograd.extend import defvjp, primitive

    @primitive  # type: ignore[untyped-decorator]
    def hook(x: Array, callback: Backward) -> Array:
        return x

    defvjp(hook, lambda value, x, callback: callback)
    return hook


def checked_call(name: str, definition: Callable[..., Array], inputs: Sequence[Array]) -> Array:
    """Call definition(*inputs), and turn the ways in which a user's definition goes wrong into messages.

    The definition gets arrays of its own, so that `x += 1` in it changes none of the caller's, traced or not.
    """
    inputs = [snapshot(x) if is_array(x) else x for x in inputs]
    if not any(map(is_boxed, inputs)):
        return definition(*inputs)
    # The definition is blamed for an infinite or NaN gradient only if its value and upstream gradient were finite.
    output_was_finite = False

    def at_output(gradient: Array) -> Array:
        nonlocal output_was_finite
        output_was_finite = bool(np.isfinite(gradient).all() and np.isfinite(unboxed(value)).all())
        return gradient

    def at_input(gradient: Array) -> Array:
        if output_was_finite and not np.isfinite(gradient).all():
            raise MinstatsError(
                f"the gradient of {name} is not finite. The usual cause is a root of zero, as in the std of "
                "a constant channel: write minstats.root(x.var(axis=0))"
            )
        return gradient

    advice = "use minstats.sort, median, quantile or root, and take other functions from minstats.namespace(x)"
    try:
        watched = [_gradient_hook()(x, at_input) if is_boxed(x) else x for x in inputs]
        value = definition(*watched)
    except (NotImplementedError, TypeError, AttributeError, AssertionError) as error:
        raise MinstatsError(f"autograd cannot follow {name} ({error}): {advice}") from error
    if isinstance(unboxed(value), list | tuple):
        raise MinstatsError(
            f"an op returns one array, but {name} returned several: stack them, or write an op for each"
        )
    if np.asarray(unboxed(value)).dtype == object:
        raise MinstatsError(f"{name} calls a NumPy function that autograd cannot follow: {advice}")
    return _gradient_hook()(value, at_output)
