"""Reverse-mode differentiation: a tape of backward functions, played in reverse.

A backward function takes the loss's gradient at an op's output (the upstream gradient) and returns the
gradient at each input. It never changes the upstream array.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from minstats.core.backend import Array, array_module
from minstats.core.replacements import replaceable
from minstats.errors import MinstatsError

Backward = Callable[[Array], Any]
# Entry i says how value i was made: the places of its inputs (None for a constant), and its backward.
Tape = list[tuple[list[int | None], Backward]]


def record(value: Array, inputs: Sequence[Array], backward: Backward) -> "Traced":
    tape, *others = (x.tape for x in inputs if isinstance(x, Traced))
    if any(other is not tape for other in others):
        raise MinstatsError("a traced value was used inside another value_and_grad, or after its own had ended")
    tape.append(([x.place if isinstance(x, Traced) else None for x in inputs], backward))
    return Traced(value, tape, len(tape) - 1)


@replaceable
def differentiate(function: Callable[[list[Array]], Array], arrays: list[Array]) -> tuple[Array, list[Array]]:
    """The scalar function(arrays), and its gradient at each array (None where it has no effect)."""
    tape: Tape = [([], lambda upstream: ()) for _ in arrays]
    loss = function([Traced(array, tape, place) for place, array in enumerate(arrays)])
    gradients = {}
    if isinstance(loss, Traced):
        gradients[loss.place] = array_module(loss.value).ones_like(loss.value)
    while len(tape) > len(arrays):
        sources, backward = tape.pop()  # Popping frees whatever this op kept for its backward.
        if len(tape) not in gradients:
            continue
        result = backward(gradients.pop(len(tape)))
        for place, gradient in zip(sources, result if isinstance(result, tuple) else (result,), strict=True):
            if place is not None:
                # The chain rule: a value that was used twice gets the sum of both gradients.
                gradients[place] = add(gradients[place], gradient) if place in gradients else gradient
    return value_of(loss), [gradients.get(place) for place in range(len(arrays))]


@replaceable
def add(a: Array, b: Array) -> Array:
    return a + b


def value_of(x: Array) -> Array:
    return x.value if isinstance(x, Traced) else x


def unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Broadcasting copies a value, so its gradient sums over the copies."""
    if gradient.shape == shape:
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    return gradient.sum(axis=tuple(i for i, size in enumerate(padded) if size == 1)).reshape(shape)


def binary(value: Array, a: Array, b: Array, to_a: Backward, to_b: Backward) -> "Traced":
    """Record an operator. `to_a` and `to_b` give each operand's gradient, and a constant operand needs none."""
    rules = [(to_x, x.shape) for x, to_x in ((a, to_a), (b, to_b)) if isinstance(x, Traced)]
    traced = [x for x in (a, b) if isinstance(x, Traced)]
    return record(value, traced, lambda g: tuple(unbroadcast(to_x(g), shape) for to_x, shape in rules))


def plus(a: Array, b: Array) -> "Traced":
    return binary(add(value_of(a), value_of(b)), a, b, lambda g: g, lambda g: g)


def minus(a: Array, b: Array) -> "Traced":
    return binary(value_of(a) - value_of(b), a, b, lambda g: g, lambda g: -g)


def times(a: Array, b: Array) -> "Traced":
    x, y = value_of(a), value_of(b)
    return binary(x * y, a, b, lambda g: g * y, lambda g: g * x)


def over(a: Array, b: Array) -> "Traced":
    x, y = value_of(a), value_of(b)
    return binary(x / y, a, b, lambda g: g / y, lambda g: -g * x / (y * y))


def matmul(a: Array, b: Array) -> Array:
    if b.ndim == 1:  # A vector is a matrix of one column on the right, and of one row on the left.
        return matmul(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    x, y = value_of(a), value_of(b)
    return binary(x @ y, a, b, lambda g: g @ y.swapaxes(-1, -2), lambda g: x.swapaxes(-1, -2) @ g)


def refuse(what: str, error: type[Exception] = TypeError) -> NoReturn:
    raise error(
        f"the tape knows only arithmetic, indexing, reshape, sum and mean, not {what}: "
        "use an op such as minstats.exp, or put that step in a function and wrap it in minstats.Op"
    )


class Traced:
    """An array that writes what is done to it on a tape."""

    def __init__(self, value: Array, tape: Tape, place: int) -> None:
        self.value, self.tape, self.place = value, tape, place
        self.shape, self.ndim, self.size, self.dtype = value.shape, value.ndim, value.size, value.dtype

    __add__ = __radd__ = plus
    __mul__ = __rmul__ = times
    __sub__, __truediv__, __matmul__ = minus, over, matmul

    def __rsub__(self, other: Array) -> "Traced":
        return minus(other, self)

    def __rtruediv__(self, other: Array) -> "Traced":
        return over(other, self)

    def __rmatmul__(self, other: Array) -> Array:
        return matmul(other, self)

    def __neg__(self) -> "Traced":
        return times(self, -1)

    def __abs__(self) -> "Traced":
        return times(self, array_module(self.value).sign(self.value))

    def __pow__(self, k: float) -> "Traced":
        if isinstance(k, Traced):
            refuse("a traced exponent")
        x = self.value
        return record(x**k, (self,), lambda g: g * k * x ** (k - (k != 0)))  # x^0 is flat, at 0 too.

    def __getitem__(self, index: Any) -> "Traced":
        xp, shape = array_module(self.value), self.shape
        parts = index if isinstance(index, tuple) else (index,)

        def backward(upstream: Array) -> Array:
            gradient = xp.zeros(shape, upstream.dtype)
            if all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
                gradient[index] = upstream
            else:  # An array of indices may name a place twice.
                xp.add.at(gradient, index, upstream)
            return gradient

        return record(self.value[index], (self,), backward)

    def __len__(self) -> int:
        return len(self.value)

    def reshape(self, *shape: Any) -> "Traced":
        before = self.shape
        return record(self.value.reshape(*shape), (self,), lambda g: g.reshape(before))

    def swapaxes(self, i: int, j: int) -> "Traced":
        return record(self.value.swapaxes(i, j), (self,), lambda g: g.swapaxes(i, j))

    @property
    def T(self) -> "Traced":
        return record(self.value.T, (self,), lambda g: g.T)

    def astype(self, dtype: Any) -> "Traced":
        before = self.dtype
        return record(self.value.astype(dtype), (self,), lambda g: g.astype(before))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Traced":
        xp, shape = array_module(self.value), self.shape

        def backward(upstream: Array) -> Array:
            return xp.broadcast_to(upstream if keepdims or axis is None else xp.expand_dims(upstream, axis), shape)

        return record(self.value.sum(axis=axis, keepdims=keepdims), (self,), backward)

    def mean(self, axis: Any = None, keepdims: bool = False) -> "Traced":
        summed = self.sum(axis, keepdims)
        return over(summed, self.size // summed.size)

    # NumPy calls these when it meets a traced value: `array * traced` is welcome, the rest would lose the gradient.

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Array, **options: Any) -> Array:
        known = {"add": plus, "subtract": minus, "multiply": times, "divide": over, "matmul": matmul}
        if method != "__call__" or options or ufunc.__name__ not in known:
            refuse(f"np.{ufunc.__name__}")
        return known[ufunc.__name__](*inputs)

    def __array_function__(self, function: Any, *_: Any) -> NoReturn:
        refuse(f"np.{function.__name__}")

    def __array__(self, *_: Any, **options: Any) -> NoReturn:
        refuse("conversion to an array")

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f".{name}", AttributeError)

    def __rpow__(self, base: Array) -> NoReturn:
        refuse("a traced exponent")

    def __float__(self) -> NoReturn:
        refuse("conversion to a number")

    def __bool__(self, *_: Any) -> NoReturn:
        refuse("comparisons")

    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __bool__
