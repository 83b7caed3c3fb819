"""Sums and extremes along axes. NumPy's own are slow unless the array's innermost run of numbers is long.

An array is seen as (before, n, after), with the reduced axis in the middle.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from minstats.core.backend import Array
from minstats.core.reductions import Axis, extreme
from minstats.core.replacements import plain, replaces
from minstats.core.tape import sum_over
from minstats.fast.blocks import LONG_ROW, LONG_RUN, for_rows, has_rows, ones, row_sum
from minstats.fast.buffers import empty

FEW_NUMBERS = 1 << 12  # On a smaller array, choosing a method takes longer than NumPy does.


def around_axis(x: Array, axis: int) -> Array:
    """Reshape x to (before, n, after), where n is the length of this axis."""
    return x.reshape(prod(x.shape[:axis]), x.shape[axis], -1)


def reduced(y: Array, shape: tuple[int, ...], axes: tuple[int, ...], keepdims: bool) -> Array:
    """Give the result y of a reduction the shape that NumPy gives it for an array of this shape."""
    if keepdims:
        return y.reshape([1 if i in axes else size for i, size in enumerate(shape)])
    return y.reshape([size for i, size in enumerate(shape) if i not in axes])


def middle_sum(x: Array) -> Array:
    """Sum (before, n, after) to (before, 1, after), as a product with ones."""
    n, after = x.shape[1:]
    if n > LONG_ROW:
        return x.sum(axis=1, keepdims=True)
    if after == 1:
        return row_sum(x[..., 0])[:, None, None]
    return (ones(x.dtype)[:n] @ x)[:, None]


def middle_extreme(x: Array, which: str) -> Array:
    """Reduce (before, n, after) to its "max" or "min" (before, 1, after), by the longest of NumPy's loops."""
    n, after = x.shape[1:]
    if after == 1 and n >= LONG_RUN:  # Along a row, finding the extreme's place is quicker than finding its value.
        places = getattr(x, f"arg{which}")(axis=1, keepdims=True)
        return np.take_along_axis(x, places, axis=1)
    if after <= LONG_RUN:
        n_first = x.swapaxes(0, 1).copy()  # Each step of the reduction now runs over before * after numbers.
        return getattr(n_first, which)(axis=0)[:, None]
    return getattr(x, which)(axis=1, keepdims=True)


def is_large_table(x: Array) -> bool:
    """Tell whether x has the axes, the size and the order in memory to gain from the reductions here."""
    return has_rows(x) and x.size >= FEW_NUMBERS and x.ndim > 1


@replaces(sum_over)
def sum_by_products(x: Array, axis: Axis, keepdims: bool) -> Array:
    """Sum along one axis after another, each as a product with ones, which BLAS computes."""
    if axis is None or not is_large_table(x):
        return plain(sum_over)(x, axis, keepdims)
    axes = normalize_axis_tuple(axis, x.ndim)
    long_axes = [i for i in axes if x.shape[i] > 1]
    if len(axes) == x.ndim or not long_axes:
        return plain(sum_over)(x, axis, keepdims)
    y = x
    for i in long_axes:
        sums = np.concatenate(for_rows(middle_sum, around_axis(y, i)))
        y = reduced(sums, y.shape, (i,), keepdims=True)
    return reduced(y, x.shape, axes, keepdims)


@replaces(extreme)
def blocked_extreme(x: Array, *, which: str, axis: Axis, keepdims: bool) -> Any:
    """Find the max or min along one axis in blocks. In the backward, tied entries share the gradient equally."""
    if not isinstance(axis, int) or not is_large_table(x):
        return plain(extreme)(x, which=which, axis=axis, keepdims=keepdims)
    axis = normalize_axis_index(axis, x.ndim)
    stack = around_axis(x, axis)
    y = np.concatenate(for_rows(lambda block: middle_extreme(block, which), stack))

    def share(x: Array, y: Array, g: Array, out: Array) -> None:
        """Write 1 at each entry that has the extreme value y, and then scale those to sum to g."""
        out[...] = x == y
        out *= g / middle_sum(out)

    def backward(g: Array) -> Array:
        gradient = empty(stack.shape, np.empty(0, np.result_type(x, g)))
        for_rows(share, stack, y, g.reshape(y.shape), gradient)
        return gradient.reshape(x.shape)

    return reduced(y, x.shape, (axis,), keepdims), backward
