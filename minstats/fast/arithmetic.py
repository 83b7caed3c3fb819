"""Arithmetic on large arrays, block by block. In each backward, g is the upstream gradient."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from minstats.core.activations import sigmoid_explicit
from minstats.core.backend import Array
from minstats.core.functions import constant_power, minus, over, times
from minstats.core.guards import elementwise
from minstats.core.replacements import plain, replaces
from minstats.core.tape import Backward, add
from minstats.fast.blocks import THREADED_SIZE, for_rows, has_rows, map_blocks
from minstats.fast.buffers import empty

FEW_CHANNELS = 4  # Up to here a pass for each channel beats NumPy's loop, which starts anew for each short row.


def suits_blocks(a: Any, b: Any) -> bool:
    """Tell whether the result is large floats, and each operand is a number or has its last axis innermost."""
    # The first two tests are there only because they are quicker than the last, and turn most small operands away.
    size = getattr(a, "size", 1)
    if size * getattr(b, "size", 1) < THREADED_SIZE:
        return False
    if size < THREADED_SIZE and np.shape(a) == np.shape(b):
        return False
    for x in (a, b):
        if isinstance(x, int | float | np.number):
            continue
        if type(x) is not np.ndarray:
            return False
        if x.ndim and x.strides[-1] > x.itemsize:  # There are gaps between the numbers along the last axis.
            return False
    return np.broadcast(a, b).size >= THREADED_SIZE and np.result_type(a, b).kind == "f"


def combine(operation: Callable[[Any, Any], Array], ufunc: np.ufunc, a: Any, b: Any) -> Array:
    """Compute operation(a, b). Large NumPy arrays go through the equivalent `ufunc`, block by block on threads."""
    if not suits_blocks(a, b):
        return operation(a, b)
    like = np.empty(0, np.result_type(a, b))  # `empty` takes its dtype from an array.
    out = empty(np.broadcast(a, b).shape, like)
    operands = [np.broadcast_to(np.asarray(x, out.dtype), out.shape) for x in (a, b)]
    # NumPy runs a single loop over operands that are each one run of memory, or one number repeated.
    is_one_loop = all(x.flags.c_contiguous or not any(x.strides) for x in operands)

    def fill(a: Array, b: Array, out: Array) -> None:
        if is_one_loop or out.shape[-1] > FEW_CHANNELS:
            ufunc(a, b, out=out)
            return
        for channel in range(out.shape[-1]):
            ufunc(a[..., channel], b[..., channel], out=out[..., channel])

    for_rows(fill, *operands, out)
    return out


subtract = partial(combine, operator.sub, np.subtract)
multiply = partial(combine, operator.mul, np.multiply)
divide = partial(combine, operator.truediv, np.divide)
replaces(add)(partial(combine, operator.add, np.add))


@replaces(minus)
def blocked_minus(a: Array, b: Array) -> Any:
    return subtract(a, b), lambda g: g, lambda g: multiply(g, -1)


@replaces(times)
@elementwise
def blocked_times(a: Array, b: Array) -> Any:
    return multiply(a, b), lambda g: multiply(g, b), lambda g: multiply(g, a)


@replaces(over)
@elementwise
def blocked_over(a: Array, b: Array) -> Any:
    y = divide(a, b)
    return y, lambda g: divide(g, b), lambda g: -divide(multiply(g, y), b)


@elementwise
def square(x: Array) -> Any:
    """Compute x^2, whose slope is 2 x, with products. They are quicker than the general power."""

    def backward(g: Array) -> Array:
        gradient = multiply(g, x)
        gradient *= 2
        return gradient

    return multiply(x, x), backward


@replaces(constant_power)
def power_or_square(x: Array, k: Array) -> Any:
    if type(k) is int and k == 2:
        value, backward = square(x)
        return value, backward, None  # The exponent is a constant, and needs no backward.
    return plain(constant_power)(x, k)


def divide_by_one_plus_exp(numerator: Array, x: Array, out: Array) -> None:
    """Write numerator / (1 + e^x) to `out`.

    Where e^x overflows, the quotient is 0, as it should be. So no entry needs a formula of its own.
    """
    with np.errstate(over="ignore"):
        np.exp(x, out=out)
    out += 1
    np.divide(numerator, out, out=out)


@elementwise
def sigmoid_in_blocks(x: Array) -> tuple[Array, Backward]:
    """y = 1 / (1 + e^-x), and dy/dx = y / (1 + e^x)."""

    def forward(x: Array, out: Array) -> None:
        divide_by_one_plus_exp(1, np.negative(x, out=out), out)

    def backward(x: Array, y: Array, g: Array, out: Array) -> None:
        divide_by_one_plus_exp(y, x, out)
        out *= g

    y = map_blocks(forward, x)
    return y, partial(map_blocks, backward, x, y)


@replaces(sigmoid_explicit)
def blocked_sigmoid(x: Array) -> Any:
    if not has_rows(x):
        return sigmoid_explicit(x)
    return sigmoid_in_blocks(x)
