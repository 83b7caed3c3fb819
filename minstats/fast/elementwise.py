"""ReLU and concatenation, into buffers that are used again."""

import math
from itertools import accumulate

import numpy as np

from minstats.core.activations import relu_explicit
from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.replacements import replaces
from minstats.core.sets import joined_explicit
from minstats.core.tape import Backward
from minstats.fast.blocks import map_blocks
from minstats.fast.buffers import empty


def rectify(x: Array, out: Array) -> None:
    """Write max(x, 0) to `out`."""
    x.clip(0, math.inf, out=out)  # Twice as fast as `maximum`.


def where_positive(y: Array, upstream: Array, out: Array) -> None:
    """Write ReLU's backward to `out`: the upstream gradient where y > 0, and 0 elsewhere."""
    if on_gpu(y):
        array_module(y).greater(y, 0, out=out)
    else:
        out[...] = y > 0  # On the CPU, two steps are faster than one that also casts.
    out *= upstream


@replaces(relu_explicit)
def blocked_relu(x: Array) -> tuple[Array, Backward]:
    y = map_blocks(rectify, x)
    return y, lambda upstream: map_blocks(where_positive, y, upstream)


@replaces(joined_explicit)
def buffered_concatenate(*arrays: Array, axis: int = 0) -> tuple[Array, Backward]:
    """Concatenate arrays into a buffer. The backward splits the gradient at the edges between them."""
    xp = array_module(arrays[0])
    *edges, length = accumulate(array.shape[axis] for array in arrays)  # The last array ends at the whole length.
    shape = list(arrays[0].shape)
    shape[axis] = length
    like = xp.empty(0, np.result_type(*(array.dtype for array in arrays)))
    joined = xp.concatenate(arrays, axis=axis, out=empty(tuple(shape), like))
    return joined, lambda upstream: tuple(xp.split(upstream, edges, axis=axis))
