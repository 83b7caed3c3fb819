"""NumPy's functions that move entries about, for traced arrays. The upstream gradient g moves back."""

from types import EllipsisType
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from minstats.core.backend import Array, array_module, to_numpy
from minstats.core.dispatch import implements
from minstats.core.guards import refuse
from minstats.core.op import namespace
from minstats.core.primitive import as_arrays, module_of, primitive
from minstats.core.sets import joined
from minstats.core.tape import SliceGradient, array_of

# Picking entries.


@implements("__getitem__")
@primitive
def take(x: Array, *, index: Any) -> Any:
    xp = array_module(x)
    shape = x.shape

    def backward(g: Array) -> Array:
        if is_slice(index):
            return SliceGradient(shape, index, g)
        gradient = xp.zeros(shape, g.dtype)
        xp.add.at(gradient, index, g)  # An array of indices may name a place twice.
        return gradient

    return x[index], backward


def is_slice(index: Any) -> bool:
    """Whether an index has no array or list in it, and so names each place at most once."""
    parts = index if isinstance(index, tuple) else (index,)
    return all(isinstance(part, int | np.integer | slice | EllipsisType | None) for part in parts)


@implements("take_along_axis")
def take_along_axis(x: Array, indices: Array, axis: int | None = -1) -> Array:
    """Along the given axis the indices choose. Along every other, each entry keeps its own place."""
    if axis is None:
        x = x.ravel()
        axis = 0
    if indices.ndim != x.ndim or indices.dtype.kind not in "iu":
        raise ValueError(f"take_along_axis needs whole numbers with {x.ndim} axes as its indices")
    index = []
    for i, size in enumerate(x.shape):
        later_axes = (1,) * (x.ndim - 1 - i)
        index.append(module_of(x).arange(size).reshape(size, *later_axes))
    index[axis] = indices
    return x[tuple(index)]


@implements("repeat")
def repeat(x: Array, repeats: Any, axis: int | None = None) -> Array:
    """Repeat the places along the axis, and pick the entries there."""
    if axis is None:
        x = x.ravel()
        axis = 0
    earlier_axes = (slice(None),) * normalize_axis_index(axis, x.ndim)
    places = np.arange(x.shape[axis]).repeat(to_numpy(repeats))
    return x[(*earlier_axes, places)]


# Changing the shape.


@primitive
def reshaped(x: Array, *, shape: Any) -> Any:
    before = x.shape
    return x.reshape(shape), lambda g: g.reshape(before)


@implements("reshape")
def reshape(x: Array, shape: Any, *more: int) -> Array:
    sizes = (shape, *more) if more else shape
    return reshaped(x, shape=as_shape(sizes))


def as_shape(sizes: Any) -> tuple[int, ...]:
    """A shape may be given as one number, or as any sequence of them."""
    return tuple(sizes) if np.iterable(sizes) else (sizes,)


@implements("ravel")
def ravel(x: Array) -> Array:
    return reshaped(x, shape=(x.size,))


def placeholder(x: Array) -> Array:
    """An array shaped like x that takes no memory, on which NumPy can work out a new shape."""
    return np.broadcast_to(0, x.shape)


@implements("expand_dims")
def expand_dims(x: Array, axis: Any) -> Array:
    return reshaped(x, shape=np.expand_dims(placeholder(x), axis).shape)


@implements("squeeze")
def squeeze(x: Array, axis: Any = None) -> Array:
    return reshaped(x, shape=placeholder(x).squeeze(axis).shape)


@primitive
def stretched(x: Array, *, shape: tuple[int, ...]) -> Any:
    """The gradient sums over the copies, which `primitive` does for every operand that was broadcast."""
    return namespace(x).broadcast_to(x, shape), lambda g: g


@implements("broadcast_to")
def broadcast_to(x: Array, shape: Any) -> Array:
    shape = as_shape(shape)
    new_axes = (1,) * (len(shape) - x.ndim)
    return stretched(x.reshape(new_axes + x.shape), shape=shape)


# Changing the order of the axes.


@primitive
def permuted(x: Array, *, axes: tuple[int, ...]) -> Any:
    """The inverse permutation moves the gradient back."""
    return x.transpose(axes), lambda g: g.transpose([axes.index(axis) for axis in range(len(axes))])


@implements("transpose", "permute_dims")
def transpose(x: Array, axes: Any = None, *more: int) -> Array:
    if axes is None:
        axes = range(x.ndim)[::-1]
    elif more:
        axes = (axes, *more)
    return permuted(x, axes=normalize_axis_tuple(axes, x.ndim))


@implements("swapaxes")
def swapaxes(x: Array, axis1: int, axis2: int) -> Array:
    axes = list(range(x.ndim))
    axes[axis1], axes[axis2] = axes[axis2], axes[axis1]
    return permuted(x, axes=tuple(axes))


# Joining arrays. Each gets its own slice of the gradient.


@implements("concatenate", "concat")
def concatenate(arrays: Any, axis: int | None = 0) -> Array:
    """Like a list, one array is a sequence of its rows."""
    arrays = as_arrays(*arrays)
    if axis is None:
        return joined(*(x.ravel() for x in arrays), axis=0)
    return joined(*arrays, axis=axis)


@implements("stack")
def stack(arrays: Any, axis: int = 0) -> Array:
    """Give each array a new axis, and concatenate along it."""
    return joined(*(expand_dims(x, axis) for x in as_arrays(*arrays)), axis=axis)


# Copies.


@implements("flatten")
def flatten(x: Array) -> Array:
    """Unlike `ravel`, this always gives a copy, which `astype` makes."""
    return astype(x.ravel(), x.dtype)


@implements("copy")
def copy(x: Array) -> Array:
    return flatten(x).reshape(x.shape)


@primitive
def converted(x: Array, *, dtype: Any) -> Any:
    before = x.dtype
    return x.astype(dtype), lambda g: g.astype(before)


@implements("astype")
def astype(x: Array, dtype: Any) -> Array:
    """Whole numbers and truth values have no gradient."""
    kind = np.dtype(dtype).kind
    if kind in "biu":
        return array_of(x).astype(dtype)
    if kind != "f":
        refuse(f"conversion to {np.dtype(dtype)}")
    return converted(x, dtype=dtype)
