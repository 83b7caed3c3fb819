"""An op is a definition and, beside it, an explicit form with a hand-derived gradient."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from minstats.core.autograd_bridge import checked_call, is_boxed, unboxed, value_and_backward
from minstats.core.backend import Array, array_module
from minstats.core.replacements import active, replaceable
from minstats.core.tape import Backward, Traced, record, value_of

Explicit = Callable[..., tuple[Array, Backward]]


def untraced(x: Array) -> Array:
    """The plain array behind x. Whatever is computed from it counts as a constant."""
    return unboxed(value_of(x))


def namespace(*arrays: Array) -> Any:
    """The NumPy-like module for a definition to call: autograd's, CuPy or NumPy itself."""
    if any(is_boxed(x) for x in arrays):
        return importlib.import_module("autograd.numpy")
    return array_module(value_of(arrays[0]))


class Op:
    """A differentiable function with one output. Arrays go in by position, and settings by keyword.

        @Op
        def cube(x):
            return x * x * x

        @cube.explicit
        def cube_explicit(x):
            return x * x * x, lambda upstream: upstream * 3 * x * x

    Without an explicit form, autograd supplies the gradient on every engine.
    """

    def __init__(self, definition: Callable[..., Array], name: str | None = None) -> None:
        self.definition = definition
        self.name = name or getattr(definition, "__name__", type(definition).__name__)
        self.explicit_form: Explicit | None = None
        self.__doc__, self.__module__ = definition.__doc__, getattr(definition, "__module__", __name__)

    def explicit(self, form: Explicit) -> Explicit:
        """Register the function that returns this op's value and its backward."""
        self.explicit_form = form
        return form

    def __call__(self, *inputs: Array, **settings: Any) -> Array:
        values = [value_of(x) for x in inputs]
        traced = [i for i, x in enumerate(inputs) if isinstance(x, Traced)]
        definition = partial(self.definition, **settings)
        if any(map(is_boxed, inputs)):  # The autograd engine follows the definition.
            return definition(*inputs) if self.explicit_form else checked_call(self.name, definition, values)
        if self.explicit_form:  # The other engines put the hand-derived backward on their tape.
            form = active.get().get(self.explicit_form, self.explicit_form)
            value, backward = form(*values, **settings)
            return record(value, inputs, backward) if traced else value
        if not traced:
            return definition(*values)

        # A definition alone, on the tape: autograd derives the backward of this one op.
        def of_traced(boxes: list[Array]) -> Array:
            swapped = dict(zip(traced, boxes, strict=True))
            return checked_call(self.name, definition, [swapped.get(i, x) for i, x in enumerate(values)])

        value, backward = value_and_backward(of_traced, [values[i] for i in traced])
        return record(value, [inputs[i] for i in traced], backward)

    def __reduce__(self) -> Any:
        """joblib copies a module's own ops by name, as it does functions."""
        module = sys.modules.get(self.__module__)
        return self.name if getattr(module, self.name, None) is self else super().__reduce__()

    def __repr__(self) -> str:
        return self.name


@replaceable
def compose(second: Op, first: Op) -> Callable[..., Array]:
    """The function second(first(...))."""
    return lambda *inputs, **settings: second(first(*inputs, **settings))
