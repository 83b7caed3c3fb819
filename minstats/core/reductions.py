"""NumPy's reductions along axes, for traced arrays. In each backward, g is the upstream gradient."""

from math import inf, prod
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from minstats.core.backend import Array, array_module
from minstats.core.dispatch import implements
from minstats.core.functions import sqrt
from minstats.core.guards import refuse
from minstats.core.primitive import primitive
from minstats.core.tape import sum_over

Axis = int | tuple[int, ...] | None


def with_axes(y: Array, axis: Axis, keepdims: bool) -> Array:
    """Put the reduced axes back into a reduction's result, so that it broadcasts against the input."""
    return y if keepdims or axis is None else array_module(y).expand_dims(y, axis)


def reduced_sizes(x: Array, axis: Axis) -> list[int]:
    """Return the sizes of the axes that are reduced."""
    if axis is None:
        return list(x.shape)
    return [x.shape[i] for i in normalize_axis_tuple(axis, x.ndim)]


@primitive
def total(x: Array, *, axis: Axis, keepdims: bool) -> Any:
    xp = array_module(x)
    shape = x.shape
    return sum_over(x, axis, keepdims), lambda g: xp.broadcast_to(with_axes(g, axis, keepdims), shape)


@implements("sum")
def sum_along(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return total(x, axis=axis, keepdims=keepdims)


@implements("mean")
def mean(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return x.sum(axis, keepdims=keepdims) / prod(reduced_sizes(x, axis))


@primitive
def extreme(x: Array, *, which: str, axis: Axis, keepdims: bool) -> Any:
    """Find the max or the min. The entries that have its value share the gradient equally."""
    y = getattr(x, which)(axis=axis, keepdims=keepdims)

    def backward(g: Array) -> Array:
        tied = (x == with_axes(y, axis, keepdims)).astype(x.dtype)
        return with_axes(g, axis, keepdims) * tied / tied.sum(axis=axis, keepdims=True)

    return y, backward


@implements("max", "amax")
def max_along(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return extreme(x, which="max", axis=axis, keepdims=keepdims)


@implements("min", "amin")
def min_along(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return extreme(x, which="min", axis=axis, keepdims=keepdims)


@primitive
def squared_deviations(x: Array, *, axis: Axis, keepdims: bool) -> Any:
    """sum(c^2), with c = x - mean(x). As for `moment`, the gradient is 2 (c - mean(c))."""
    c = x - x.mean(axis=axis, keepdims=True)
    y = (c * c).sum(axis=axis, keepdims=keepdims)
    return y, lambda g: 2 * with_axes(g, axis, keepdims) * (c - c.mean(axis=axis, keepdims=True))


@implements("var")
def var(x: Array, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Array:
    n = prod(reduced_sizes(x, axis))
    return squared_deviations(x, axis=axis, keepdims=keepdims) / max(n - float(ddof), 0)


@implements("std")
def std(x: Array, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Array:
    """The gradient is c / ((n - ddof) std), and by `sqrt`'s rule it is 0 where all the entries are equal."""
    return sqrt(var(x, axis, ddof=ddof, keepdims=keepdims))


@implements("linalg.norm")
def norm(x: Array, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Array:
    """sum(|x|^p)^(1/p), with p = ord. By the rule for roots, the gradient of a vector of zeros is 0."""
    axis_count = len(reduced_sizes(x, axis))
    euclidean = ((2, 1), ("fro", 2))  # It is ord=2 for a vector, which has one axis, and "fro" for a matrix.
    if ord is None or (ord, axis_count) in euclidean:
        return sqrt((x * x).sum(axis, keepdims=keepdims))
    if axis_count != 1 or isinstance(ord, str) or ord <= 0:
        refuse(f"linalg.norm with ord={ord!r} over {axis_count} axes")
    if ord == inf:
        return abs(x).max(axis, keepdims=keepdims)
    p = float(ord)
    return (abs(x) ** p).sum(axis, keepdims=keepdims) ** (1 / p)
