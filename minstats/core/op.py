"""An op is a definition and, beside it, an explicit form with a hand-derived gradient.

A *boxed* value is one that the `autograd` package is following, as the tape follows a `Traced` one.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from minstats.core.autograd_bridge import checked_call, value_and_backward
from minstats.core.backend import Array, is_boxed, on_gpu
from minstats.core.dispatch import Dispatching
from minstats.core.guards import snapshot
from minstats.core.replacements import active, replaceable
from minstats.core.tape import Backward, Traced, array_of, never_played, tape_of, value_of

Explicit = Callable[..., tuple[Array, Backward]]


def untraced(x: Array) -> Array:
    """Return the plain array behind x. Whatever is computed from it counts as a constant.

    Parameters
    ----------
    x : array
        A traced array is copied, and a plain one is returned as it is.

    Examples
    --------
    >>> ms.value_and_grad(lambda x: (x * ms.untraced(x)).sum())(np.array([3.0]))[1].tolist()
    [3.0]
    """
    if isinstance(x, Traced):
        return snapshot(array_of(x))
    return array_of(x)


def namespace(*arrays: Array) -> Any:
    """Return the module of array functions, `xp` by custom, that suits these arrays.

    It is NumPy or CuPy, and takes traced arrays too. Inside an `Op` that autograd is following, it is autograd's NumPy.

    Parameters
    ----------
    *arrays : array or Sets
        The arrays that the functions will be given.

    Examples
    --------
    >>> ms.value_and_grad(lambda x: ms.namespace(x).sqrt(x).sum())(np.array([4.0]))[1].tolist()
    [0.25]
    """
    # `Sets` stand for their points. A traced array is not asked for them, since it would build an error message.
    values = [x if isinstance(x, Traced) else getattr(x, "points", x) for x in arrays]
    if any(map(is_boxed, values)):
        return importlib.import_module("autograd.numpy")
    if any(on_gpu(value_of(x)) for x in values):
        return Dispatching(sys.modules["cupy"])
    return np


class Op:
    """A differentiable function with one output. Arrays go in by position, and settings by keyword.

    autograd supplies the gradient on every engine, unless you register a hand-derived one with `explicit`.

    Parameters
    ----------
    definition : callable
        The function. It takes NumPy's functions from `namespace`.
    name : str, optional
        Its name in messages. By default it is the function's own.

    Examples
    --------
    >>> @ms.Op
    ... def cube(x):
    ...     return x * x * x
    >>> @cube.explicit
    ... def cube_explicit(x):
    ...     return x * x * x, lambda upstream: upstream * 3 * x * x
    >>> ms.value_and_grad(lambda x: cube(x).sum())(np.array([2.0]))[1].tolist()
    [12.0]
    """

    def __init__(self, definition: Callable[..., Array], name: str | None = None) -> None:
        self.definition = definition
        self.name = name or getattr(definition, "__name__", type(definition).__name__)
        self.explicit_form: Explicit | None = None
        self.__doc__ = definition.__doc__
        self.__module__ = getattr(definition, "__module__", __name__)

    def explicit(self, form: Explicit) -> Explicit:
        """Register the function that returns this op's value and its backward."""
        self.explicit_form = form
        return form

    def __call__(self, *inputs: Array, **settings: Any) -> Array:
        tape = tape_of(inputs)
        if tape is None:
            value, _ = self._evaluate(inputs, settings)
            return value
        values = tape.values_of(inputs)
        settings = snapshot(settings)  # The backward must see them as they are now.
        if self.explicit_form or any(map(is_boxed, values)):
            value, backward = self._evaluate(values, settings)
            return tape.record(value, inputs, backward)

        # With no explicit form, autograd derives the backward of this one op, in its traced inputs.
        traced = [i for i, x in enumerate(inputs) if isinstance(x, Traced)]

        def of_traced(boxes: list[Array]) -> Array:
            box_at = dict(zip(traced, boxes, strict=True))
            operands = [box_at.get(i, x) for i, x in enumerate(values)]
            value, _ = self._evaluate(operands, settings)
            return value

        value, backward = value_and_backward(of_traced, [values[i] for i in traced])
        return tape.record(value, [inputs[i] for i in traced], backward)

    def _evaluate(self, values: Sequence[Array], settings: dict[str, Any]) -> tuple[Array, Backward]:
        """Return the op's value, and its hand-derived backward unless autograd is following the definition."""
        if not self.explicit_form:
            return checked_call(self.name, partial(self.definition, **settings), values), never_played
        if any(map(is_boxed, values)):
            return self.definition(*values, **settings), never_played
        form = active.get().get(self.explicit_form, self.explicit_form)  # The engine may have a quicker one.
        value, backward = form(*values, **settings)
        return value, backward

    def __reduce__(self) -> Any:
        """joblib copies a module's own ops by name, as it does functions."""
        module = sys.modules.get(self.__module__)
        if getattr(module, self.name, None) is self:
            return self.name
        return super().__reduce__()

    def __repr__(self) -> str:
        return self.name


@replaceable
def compose(second: Op, first: Op) -> Callable[..., Array]:
    """Return the function second(first(...)), which `minstats.fast` may fuse into one op."""
    return lambda *inputs, **settings: second(first(*inputs, **settings))
