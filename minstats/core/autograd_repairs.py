"""Where the `autograd` package is wrong in silence, and how that is put right. Its other users are not affected."""

import operator
from collections.abc import Callable
from functools import cache, partialmethod
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.guards import HIDDEN, SHARED, fitted_in_place, snapshot, without_warnings, zero_where_unused
from minstats.core.tape import Backward, Traced, unbroadcast
from minstats.errors import MinstatsError


def _positive(axis: Any, x: Array) -> Any:
    """Count an axis of x, or several, from the front."""
    if axis is None:
        return None
    if np.iterable(axis):
        return tuple(each % x.ndim for each in axis)
    return axis % x.ndim


def _count_for_each_axis(reps: Any, x: Array) -> Any:
    """Write out the counts of 1 that `tile` assumes for the leading axes."""
    counts = tuple(np.atleast_1d(reps))
    return (1,) * (x.ndim - len(counts)) + counts


def _list_as_array(index: Any) -> Any:
    """Write an index that is a list as an array. An empty list stays, since it would become floats."""
    return np.array(index) if isinstance(index, list) and index else index


def _has_order_a(*args: Any, order: str = "C", **options: Any) -> bool:
    """Tell whether order="A" was given, by keyword or as the last argument."""
    last = args[-1]
    return order == "A" or (isinstance(last, str) and last == "A")


# autograd's rules for these are wrong with a negative axis, with fewer counts than axes, and with a list of truth
# values. Each is right once the same arguments are written in another way.
REWRITTEN: dict[str, Callable[..., tuple[Any, ...]]] = {
    "transpose": lambda x, axes=None: (x, _positive(axes, x)),
    "repeat": lambda x, repeats, axis=None: (x, repeats, _positive(axis, x)),
    "norm": lambda x, ord=None, axis=None, keepdims=False: (x, ord, _positive(axis, x)),
    "tile": lambda x, reps: (x, _count_for_each_axis(reps, x)),
    "__getitem__": lambda x, index: (x, _list_as_array(index)),
}
# For these arguments its rules are wrong, and no other way to write them helps.
IS_WRONG: dict[str, Callable[..., bool]] = {
    "kron": lambda a, b: max(np.ndim(a), np.ndim(b)) > 2,
    "ravel": _has_order_a,
    "reshape": _has_order_a,
}
IGNORED_OPTIONS = ("where", "initial", "out", "mean", "correction")  # Its rules take these, and make no use of them.
IN_PLACE_OPERATORS = ("add", "sub", "mul", "truediv", "pow", "mod", "matmul")


@cache
def node_type() -> Any:
    """Make the class of autograd's record of one call, with its mistakes put right.

    A node's `boxed` are the positions of the arguments that autograd follows, and `parents` are their nodes. Its `vjp`
    is what the tape calls a backward.
    """
    from autograd.extend import VJPNode
    from autograd.numpy.numpy_boxes import ArrayBox
    from autograd.tracer import notrace_primitives

    class Node(VJPNode):  # type: ignore[misc]
        vjp: Backward
        shares_memory = False

        def __init__(self, value: Array, function: Any, args: Any, options: Any, boxed: Any, parents: Any) -> None:
            for i, parent in zip(boxed, parents, strict=True):
                if _is_view(value, args[i]) and function.__name__ != "hook":  # The bridge's hook returns its input.
                    self.shares_memory = parent.shares_memory = True
            shapes = [getattr(args[i], "shape", None) for i in boxed]
            args, options = _repaired_arguments(value, function, args, options, boxed)
            super().__init__(value, function, args, options, boxed, parents)
            self.vjp = _repaired_rule(self.vjp, function, shapes)

    notrace_primitives[Node] = notrace_primitives[VJPNode]
    for name in IN_PLACE_OPERATORS:
        setattr(ArrayBox, f"__i{name}__", partialmethod(_change_in_place, getattr(operator, name)))
    return Node


def _is_elementwise(function: Any) -> bool:
    if isinstance(function.fun, np.ufunc):
        return function.fun.signature is None  # matmul has one.
    return function.__name__ in ("where", "clip")


def _repaired_arguments(value: Array, function: Any, args: Any, options: Any, boxed: Any) -> tuple[Any, Any]:
    """Return the arguments from which autograd is to make its rule. It has computed the value already."""
    if any(isinstance(x, Traced) for x in args):
        raise MinstatsError(HIDDEN)
    name = function.__name__
    if name in IS_WRONG and IS_WRONG[name](*args, **options):
        raise NotImplementedError(f"{name} with these arguments")
    for option in IGNORED_OPTIONS:
        if options.get(option) is not None:
            raise NotImplementedError(f"{name} with {option}=")
    args = [x if i in boxed else snapshot(x) for i, x in enumerate(args)]
    options = snapshot(options)
    if name in REWRITTEN:
        return REWRITTEN[name](*args, **options), {}
    if _is_elementwise(function):  # The rule then gives the gradient entry by entry, before any sum.
        for i in boxed:
            args[i] = np.broadcast_to(args[i], np.shape(value))
    return tuple(args), options


def _repaired_rule(rule: Backward, function: Any, shapes: list[Any]) -> Backward:
    """Wrap autograd's backward for a call whose followed arguments have these shapes.

    An elementwise one then gives unused entries a gradient of 0, as the tape does. Any other is refused if it fails, or
    gives a gradient of the wrong shape.
    """

    def entry_by_entry(upstream: Array) -> list[Array]:
        with without_warnings():
            gradients = [zero_where_unused(np.asarray(g), upstream) for g in rule(upstream)]
        return [unbroadcast(g, shape or ()) for g, shape in zip(gradients, shapes, strict=True)]

    def checked(upstream: Array) -> list[Array]:
        advice = f"autograd has no gradient for {function.__name__} with these arguments: write that step another way"
        try:
            gradients = list(rule(upstream))
        except MinstatsError:
            raise
        except (NotImplementedError, TypeError, ValueError, IndexError, AssertionError) as error:
            raise MinstatsError(advice) from error
        for gradient, shape in zip(gradients, shapes, strict=True):
            if shape is not None and getattr(gradient, "shape", shape) != shape:
                raise MinstatsError(advice)
        return gradients

    return entry_by_entry if _is_elementwise(function) else checked


def _is_view(value: Any, source: Any) -> bool:
    """Tell whether a value may share its source's memory. Either may be a sequence of arrays, as from `split`."""
    if isinstance(value, list | tuple):
        return any(_is_view(each, source) for each in value)
    if isinstance(source, list | tuple):
        return any(_is_view(value, each) for each in source)
    return isinstance(value, np.ndarray) and bool(np.may_share_memory(value, source))


def _change_in_place(box: Any, operation: Callable[[Array, Array], Array], other: Array) -> Any:
    """Carry out y += x. autograd alone would make a new array, and another name for y would keep the old values."""
    if not isinstance(box._node, node_type()) or box.ndim == 0:
        return NotImplemented
    if box._node.shares_memory:
        raise MinstatsError(SHARED)
    result = fitted_in_place(operation(box, other), box)
    box._value = result._value
    box._node = result._node
    return box
