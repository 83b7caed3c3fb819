"""What keeps a traced program from going wrong in silence. None of it is needed to understand the mathematics."""

import threading
import weakref
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NoReturn

import numpy as np

from minstats.core.backend import Array, array_module, is_boxed, on_gpu, overlap, unboxed
from minstats.errors import MinstatsError

NESTED = (
    "a traced value was used inside another value_and_grad, or after its own had ended. "
    "Second derivatives are not supported: minstats.untraced(x) makes x a constant"
)
HIDDEN = "an op used a traced value that is not among its positional arguments: pass it as one"
SHARED = (
    "a parameter, or a traced array that shares memory with another, cannot be changed in place: "
    "write x = x + y in place of x += y"
)
IMMUTABLE_TYPES = {int, float, bool, str, type(None)}


def refuse(what: str, error: type[Exception] = TypeError) -> NoReturn:
    """Raise the error for something that a traced array cannot do, with the ways around it."""
    raise error(
        f"a traced array does not support {what}: put that step in a function that takes its NumPy functions from "
        "minstats.namespace(x), and wrap it in minstats.Op, or use minstats.untraced(x) if no gradient should pass "
        "through it"
    )


class Refusals:
    """The things that an array can do and a traced array must not, because they would lose the gradient.

    `Traced` inherits from this class and cannot be imported here, so isinstance(x, Refusals) asks whether x is traced.
    """

    tape: Any

    def __setitem__(self, index: Any, value: Array) -> NoReturn:
        raise TypeError("a traced array does not support assignment to its entries: choose them with where")

    def __array__(self, *_: Any, **options: Any) -> NoReturn:
        refuse("conversion to an array")

    def __float__(self) -> NoReturn:
        refuse("conversion to a number")

    __int__ = __float__

    def __bool__(self) -> NoReturn:
        refuse("conversion to True or False")


class TapeGuard:
    """It checks each entry of one tape, and knows which of the traced arrays the program can still reach."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.has_ended = False
        self.made: list[weakref.ref[Any]] = []  # Weak, so that a value is freed once nothing needs it.

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: Any) -> None:
        self.has_ended = True

    def admit(self, traced: Any) -> None:
        """Check a new entry of the tape, and remember it for `check_change_in_place`."""
        if threading.get_ident() != self.thread:
            raise MinstatsError(
                "a traced value, or a net whose gradient is being taken, was used by another thread: "
                'give that thread its own copy of the net, made beforehand with net.to("numpy")'
            )
        if self.has_ended:
            raise MinstatsError(NESTED)
        if isinstance(traced.value, Refusals):
            raise MinstatsError(HIDDEN)
        self.made.append(weakref.ref(traced))

    def check_own(self, *values: Any) -> None:
        """Refuse a traced value of another tape, which would count as a constant on this one."""
        for x in values:
            if isinstance(x, Refusals) and x.tape.guard is not self:
                raise MinstatsError(NESTED)

    def check_change_in_place(self, traced: Any) -> None:
        """Refuse x += y where another array shares the memory of x.

        In NumPy the views of x would show the new values, and so would the caller's array. Ours would not.
        """
        sources, _ = traced.tape[traced.place]
        if not sources:  # It is an argument of the function.
            raise MinstatsError(SHARED)
        self.made = [reference for reference in self.made if reference() is not None]
        for reference in self.made:
            other = reference()
            if other is None or other is traced:
                continue
            if overlap(unboxed(traced.value), unboxed(other.value)):
                raise MinstatsError(SHARED)


def fitted_in_place(result: Array, x: Array) -> Array:
    """Return the result of x + y as x += y leaves it, which is with the shape and dtype of x."""
    if type(result) is not type(x) or result.shape != x.shape:
        raise MinstatsError(f"the result does not fit in place of a traced array shaped {x.shape}")
    return result if result.dtype == x.dtype else result.astype(x.dtype)


def snapshot(x: Any) -> Any:
    """Copy a constant or an index. A backward runs later, when the caller may have changed the original."""
    if type(x) in IMMUTABLE_TYPES:
        return x
    if type(x) in (list, tuple):
        return type(x)(map(snapshot, x))
    if type(x) is dict:
        return {name: snapshot(each) for name, each in x.items()}
    if not hasattr(x, "shape") or isinstance(x, type):  # A type such as numpy.float32 has that attribute too.
        return x
    if is_boxed(x):  # A definition that autograd is following has reached a traced value around it.
        raise MinstatsError(HIDDEN)
    if type(x) is np.ndarray or on_gpu(x):
        return array_module(x).array(x)  # Unlike `copy`, this keeps the order in memory.
    return x.copy() if hasattr(x, "copy") else x


def as_operand(x: Any, xp: Any) -> Array:
    """Return x as a number or an array of real numbers. A list or a frame's column becomes an array of xp."""
    if isinstance(x, int | float | Refusals):
        return x
    has_dtype = isinstance(x, np.generic) or is_boxed(x) or on_gpu(x)
    array = x if has_dtype else np.asanyarray(x)
    if array.dtype.kind not in "biuf" or hasattr(array, "mask"):
        refuse(f"arithmetic with a {type(x).__name__} of {array.dtype}")
    if array is not x:
        return xp.asarray(array)
    if type(x) is np.ndarray and x.ndim == 0 and xp is not np:  # CuPy takes NumPy's numbers, but not its arrays.
        return x[()]
    return x


def elementwise(form: Callable[..., Any]) -> Callable[..., Any]:
    """Guard a function of each number alone, so that an entry that the loss does not use gets a gradient of 0.

    Its slope may be infinite or NaN, as in where(x > 0, log(x), 0), and 0 times that slope would be NaN.
    """

    def guarded(backward: Callable[[Array], Array], upstream: Array) -> Array:
        return zero_where_unused(backward(upstream), upstream)

    @wraps(form)
    def guarded_form(*operands: Array, **settings: Any) -> Any:
        value, *backwards = form(*operands, **settings)
        return value, *(partial(guarded, backward) for backward in backwards)

    return guarded_form


def without_warnings() -> np.errstate:
    """Silence NumPy in a backward pass, whose NaNs are either unused or reported by `value_and_grad`."""
    return np.errstate(invalid="ignore", divide="ignore", over="ignore")


def zero_where_unused(gradient: Array, upstream: Array) -> Array:
    """Return the gradient with 0 wherever the upstream gradient is 0, even if the slope there is NaN."""
    # A gradient on a GPU is not searched for NaN, since the host would have to wait for the answer.
    may_hold_nan = on_gpu(gradient) or np.count_nonzero(np.isnan(gradient))
    if may_hold_nan:
        return array_module(gradient).where(upstream == 0, 0, gradient)
    return gradient
