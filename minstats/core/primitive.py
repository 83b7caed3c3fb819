"""The short way to give one of NumPy's functions its gradient.

A primitive returns its value, and then a backward for each operand. The autograd engine takes only the value, and
works out the gradient by itself.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.guards import as_operand, snapshot
from minstats.core.replacements import active
from minstats.core.tape import Traced, unbroadcast, value_of


def primitive(form: Callable[..., Any]) -> Callable[..., Array]:
    """Put a function on the tape. Only traced operands get a gradient, summed back to their own shapes.

    `minstats.fast` may replace the form, under `@replaces(the_primitive)`.
    """

    @wraps(form)
    def call(*operands: Array, **settings: Any) -> Array:
        chosen = active.get().get(call, form)  # The engine may have a quicker form.
        traced = [x for x in operands if isinstance(x, Traced)]
        if not traced:
            return chosen(*operands, **settings)[0]
        tape = traced[0].tape
        values = tape.values_of(operands)
        if len(traced) < len(operands):  # A constant may come as a list.
            values = as_operands(*values)
        value, *backwards = chosen(*values, **snapshot(settings))
        # Of a traced operand only its backward and its shape are kept, so that its value can be freed.
        rules = [(rule, x.shape) for x, rule in zip(operands, backwards, strict=True) if isinstance(x, Traced)]

        def backward(upstream: Array) -> tuple[Array, ...]:
            return tuple([unbroadcast(rule(upstream), shape) for rule, shape in rules])

        return tape.record(value, traced, backward)

    return call


def module_of(*operands: Any) -> Any:
    """Return CuPy if any of these operands is on a GPU, and otherwise NumPy."""
    for value in map(value_of, operands):
        if on_gpu(value):
            return array_module(value)
    return np


def as_operands(*operands: Any) -> list[Array]:
    """Turn lists into arrays, on the backend of the other operands. Numbers stay numbers."""
    xp = module_of(*operands)
    return [as_operand(x, xp) for x in operands]


def as_arrays(*operands: Any) -> list[Array]:
    """Turn lists and numbers alike into arrays, on the backend of the other operands."""
    xp = module_of(*operands)
    return [xp.asarray(x) if isinstance(x, int | float | np.generic) else x for x in as_operands(*operands)]
