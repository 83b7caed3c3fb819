"""Picking rows with arrays of indices, as graph nets do. The gradient is a product with a sparse matrix."""

from math import prod
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.indexing import take
from minstats.core.replacements import plain, replaces
from minstats.fast.blocks import has_rows

FEW_PICKS = 1 << 12  # For fewer numbers, `add.at` has finished before a sparse matrix is built.


def is_index_array(part: Any) -> bool:
    return type(part) is np.ndarray and part.dtype.kind in "iu"


def picks_many_rows(x: Array, parts: tuple[Any, ...]) -> bool:
    """Tell whether the parts of an index are arrays and slices, one for each leading axis, and pick many numbers."""
    arrays = [part for part in parts if type(part) is not slice]
    if not arrays or not all(map(is_index_array, arrays)):
        return False
    if not has_rows(x) or len(parts) > x.ndim:
        return False
    rows = max(array.size for array in arrays)
    row_size = prod(x.shape[len(parts) :])
    return bool(rows * row_size >= FEW_PICKS)


@replaces(take)
def take_rows(x: Array, *, index: Any) -> Any:
    """Compute x[index]. The backward sums each row's gradients in one sparse product, where `add.at` goes singly."""
    parts = index if isinstance(index, tuple) else (index,)
    if not picks_many_rows(x, parts):
        return plain(take)(x, index=index)
    # Number the rows, and pick the numbers as the rows are to be picked.
    leading = x.shape[: len(parts)]
    trailing = x.shape[len(parts) :]
    count = prod(leading)
    picked = np.arange(count).reshape(leading)[index]

    def backward(g: Array) -> Array:
        from scipy.sparse import csc_array

        # Column j has a single 1, in the row from which pick j came.
        picks = picked.size
        origins = csc_array((np.ones(picks, g.dtype), picked.ravel(), np.arange(picks + 1)), shape=(count, picks))
        return (origins @ g.reshape(picks, prod(trailing))).reshape(leading + trailing)

    return x.reshape(count, *trailing).take(picked, axis=0), backward
