"""Reverse-mode differentiation: a tape of backward functions, played in reverse.

A backward function takes the loss's gradient at an op's output (the upstream gradient) and returns the
gradient at each input. It never changes the upstream array.

What comes from `guards` only turns a user's mistakes into messages, so you can read past every line that uses it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from minstats.core.backend import Array, array_module, unboxed
from minstats.core.dispatch import ArrayInterface
from minstats.core.guards import TapeGuard, snapshot, without_warnings
from minstats.core.replacements import replaceable

Backward = Callable[[Array], Any]
Sources = list[int | None]  # The places on the tape of an op's inputs, with None for a constant.


class Traced(ArrayInterface):
    """An array that knows its place on a tape. Whatever is done to it is written on that tape."""

    def __init__(self, value: Array, tape: "Tape", place: int) -> None:
        self.value = value
        self.tape = tape
        self.place = place
        self.shape = value.shape
        self.ndim = value.ndim
        self.size = value.size
        self.dtype = value.dtype


class Tape(list[tuple[Sources, Backward]]):
    """Entry i says how value i was made: the places of its inputs, and its backward."""

    def __init__(self) -> None:
        self.guard = TapeGuard()

    def write(self, value: Array, sources: Sources, backward: Backward) -> Traced:
        """Add an entry to the tape, and return its value as a traced array."""
        traced = Traced(value, self, len(self))
        self.guard.admit(traced)
        self.append((sources, backward))
        return traced

    def values_of(self, inputs: Sequence[Array]) -> list[Array]:
        """Return what an op computes with: the values of its traced inputs, and copies of its constants."""
        self.guard.check_own(*inputs)
        return [x.value if isinstance(x, Traced) else snapshot(x) for x in inputs]

    def record(self, value: Array, inputs: Sequence[Array], backward: Backward) -> Traced:
        """Write that `value` was made from these inputs."""
        return self.write(value, [x.place if isinstance(x, Traced) else None for x in inputs], backward)

    def run(self, function: Callable[[list[Array]], Array], arrays: list[Array]) -> Array:
        """Call function(arrays) with the arrays traced, so that they take the first places on this tape."""
        with self.guard:
            return function([self.write(array, [], never_played) for array in arrays])


def never_played(upstream: Array) -> NoReturn:
    """Stand in for a backward that is not needed: that of an argument, or of an op that autograd follows."""
    raise NotImplementedError


def tape_of(inputs: Sequence[Array]) -> Tape | None:
    """Return the tape of the first traced input, or None if all the inputs are constants."""
    for x in inputs:
        if isinstance(x, Traced):
            tape: Tape = x.tape
            return tape
    return None


@replaceable
def differentiate(function: Callable[[list[Array]], Array], arrays: list[Array]) -> tuple[Array, list[Array]]:
    """Return the scalar function(arrays), and its gradient at each array (None where that has no effect)."""
    tape = Tape()
    loss = tape.run(function, arrays)
    gradients = Gradients()
    if isinstance(loss, Traced):  # The chain rule starts from dloss/dloss = 1.
        gradients.receive(loss.place, array_module(loss.value).ones_like(loss.value))
    with without_warnings():
        while len(tape) > len(arrays):
            play_last(tape, gradients)
        return value_of(loss), [gradients.pop(place) for place in range(len(arrays))]


def play_last(tape: Tape, gradients: "Gradients") -> None:
    """Pass the gradient of the last value on to the inputs from which it was made."""
    sources, backward = tape.pop()  # Popping frees whatever this op kept for its backward.
    upstream = gradients.pop(place=len(tape))
    if upstream is None:
        return
    at_inputs = backward(upstream)
    if not isinstance(at_inputs, tuple):
        at_inputs = (at_inputs,)
    for source, gradient in zip(sources, at_inputs, strict=True):
        if source is not None:
            gradients.receive(source, gradient)


@dataclass
class SliceGradient:
    """A gradient that is zero outside one slice. Writing out the zeros for each of n slices would cost n^2."""

    shape: tuple[int, ...]
    index: Any
    values: Array


class Gradients:
    """The loss's gradient at each place. By the chain rule, a value that was used twice gets the sum of both."""

    def __init__(self) -> None:
        self.sums: dict[int, Array] = {}
        self.slices: dict[int, list[SliceGradient]] = {}

    def receive(self, place: int, gradient: Array | SliceGradient) -> None:
        """Add one more term to the gradient at this place."""
        if isinstance(gradient, SliceGradient):
            self.slices.setdefault(place, []).append(gradient)
        elif place in self.sums:
            self.sums[place] = add(self.sums[place], gradient)
        else:
            self.sums[place] = gradient

    def pop(self, place: int) -> Array | None:
        """Take out the sum of all that this place has received, or None if it has no effect on the loss."""
        if place in self.slices:
            first, *others = self.slices.pop(place)
            whole = array_module(first.values).zeros(first.shape, first.values.dtype)
            whole[first.index] = first.values
            for other in others:
                whole[other.index] += other.values
            self.receive(place, whole)
        return self.sums.pop(place, None)


@replaceable
def add(a: Array, b: Array) -> Array:
    """Add two gradients. This is a function so that `minstats.fast` can replace it."""
    return a + b


@replaceable
def sum_over(x: Array, axis: int | tuple[int, ...] | None, keepdims: bool) -> Array:
    """Sum along some axes. This too is a function so that it can be replaced."""
    return x.sum(axis=axis, keepdims=keepdims)


def unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Broadcasting copies a value, so its gradient sums over the copies."""
    if gradient.shape == shape:
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    copied_axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return sum_over(gradient, copied_axes, keepdims=True).reshape(shape)


def value_of(x: Array) -> Array:
    """Return the value of a traced array, and anything else as it is."""
    return x.value if isinstance(x, Traced) else x


def array_of(x: Array) -> Array:
    """Return the array behind x on any engine. It is x's own memory, and only for reading."""
    return unboxed(value_of(x))


def is_traced(x: Array) -> bool:
    """Tell whether any engine is following x."""
    return array_of(x) is not x
