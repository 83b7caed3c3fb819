"""How NumPy's operators, functions and methods reach our own versions of them when an argument is traced."""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from minstats.core.backend import Array
from minstats.core.guards import Refusals, fitted_in_place, refuse

Function = TypeVar("Function", bound=Callable[..., Any])

# What a traced array can do, under NumPy's names.
FUNCTIONS: dict[str, Callable[..., Array]] = {}


def implements(*names: str) -> Callable[[Function], Function]:
    """Register a function as what NumPy's functions and methods of these names do with traced arrays."""

    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def dispatch(name: str, *arguments: Any, **options: Any) -> Array:
    """Call our version of NumPy's function of this name, with arguments of which some are traced."""
    if name not in FUNCTIONS:
        refuse(name)
    try:
        return FUNCTIONS[name](*arguments, **options)
    except TypeError as error:
        # If the traceback goes on below this frame, the function had started, so the error is not about its signature.
        arguments_were_accepted = error.__traceback__ and error.__traceback__.tb_next
        if arguments_were_accepted:
            raise
        refuse(f"{name} with these arguments ({error})")


class ArrayInterface(Refusals, NDArrayOperatorsMixin):
    """What makes a traced array look like an array.

    The mixin turns each operator into a NumPy function, as a * b into np.multiply(a, b). NumPy hands those calls
    back to this class. So operators, functions and methods all end in `dispatch`.
    """

    value: Array
    place: int

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Array, out: Any = None, **options: Any) -> Array:
        if method != "__call__":
            refuse(f"{ufunc.__name__}.{method}")
        if options:
            refuse(f"{ufunc.__name__} with {', '.join(options)}")
        if out and out[0] is not self:
            raise TypeError("a traced array cannot be written into another array, as by +=: write a = a + x")
        result = dispatch(ufunc.__name__, *inputs)
        return self._become(result) if out else result

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Array:
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        return dispatch(name, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        if name not in FUNCTIONS or not hasattr(np.ndarray, name):
            refuse(f".{name}", AttributeError)
        return partial(dispatch, name, self)

    def __getitem__(self, index: Any) -> Array:
        return FUNCTIONS["__getitem__"](self, index=index)

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Traced({self.value})"

    @property
    def T(self) -> Array:
        return self.transpose()

    def _become(self, result: Array) -> Array:
        """Finish x += y, so that every name for x sees the result, as in NumPy."""
        if self.ndim == 0:  # NumPy's single numbers never change in place.
            return result
        self.tape.guard.check_change_in_place(self)
        result = fitted_in_place(result, self)
        self.value = result.value
        self.place = result.place
        return self


class Dispatching:
    """A wrapper around CuPy, or one of its functions, that sends any call with a traced argument to `dispatch`.

    NumPy needs no such wrapper, since it hands those calls to `ArrayInterface` by itself.
    """

    def __init__(self, inner: Any, name: str = "") -> None:
        self._inner = inner
        self._name = name

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)
        is_function = callable(found) and not isinstance(found, type)
        if is_function or isinstance(found, ModuleType):
            return Dispatching(found, f"{self._name}.{name}".lstrip("."))
        return found

    def __call__(self, *arguments: Any, **options: Any) -> Array:
        if any(map(holds_traced, (*arguments, *options.values()))):
            return dispatch(self._name, *arguments, **options)
        return self._inner(*arguments, **options)


def holds_traced(x: Any) -> bool:
    """Tell whether x is a traced array, or a list or tuple that holds one at any depth."""
    if isinstance(x, list | tuple):
        return any(map(holds_traced, x))
    return isinstance(x, ArrayInterface)
