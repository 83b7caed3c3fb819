"""NumPy's sums of products, for traced arrays: matmul, dot and einsum. g is the upstream gradient."""

from functools import partial
from string import ascii_letters
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.dispatch import implements
from minstats.core.guards import refuse
from minstats.core.indexing import broadcast_to
from minstats.core.op import namespace
from minstats.core.primitive import as_arrays, primitive
from minstats.errors import MinstatsError


@primitive
def matrix_product(a: Array, b: Array) -> Any:
    return a @ b, lambda g: g @ b.swapaxes(-1, -2), lambda g: a.swapaxes(-1, -2) @ g


@implements("matmul")
def matmul(a: Array, b: Array) -> Array:
    """A vector is a matrix of one column on the right, and of one row on the left."""
    a, b = as_arrays(a, b)
    if b.ndim == 1:
        return matmul(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    return matrix_product(a, b)


@implements("dot")
def dot(a: Array, b: Array) -> Array:
    """Unlike matmul, it multiplies every row of a by every matrix in the stack b."""
    a, b = as_arrays(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    if b.ndim <= 2:
        return matmul(a, b)
    new_axes = (None,) * (b.ndim - 1)
    rows = a[(..., *new_axes, slice(None))]  # Each row is now a matrix, which broadcasts against the stack.
    return matmul(rows, b)[..., 0, :]


@primitive
def contraction(*operands: Array, inputs: list[str], output: str) -> Any:
    """An einsum is linear in each operand. So that operand's gradient is the einsum in which g takes its place.

    For y = einsum("ij,jk->ik", a, b), the gradient of a is einsum("ik,jk->ij", g, b).
    """
    xp = namespace(*operands)

    def summed(arrays: Any, subscripts: list[str], result: str) -> Array:
        return xp.einsum(f"{','.join(subscripts)}->{result}", *arrays, optimize=True)

    def backward(i: int, g: Array) -> Array:
        arrays = list(operands)
        subscripts = list(inputs)
        arrays[i] = g
        subscripts[i] = output
        # An axis that only this operand has is simply summed, so the gradient is the same all along it.
        elsewhere = "".join(subscripts)
        shared_letters = "".join(letter for letter in inputs[i] if letter in elsewhere)
        gradient = summed(arrays, subscripts, shared_letters)
        restore_summed_axes = tuple(slice(None) if letter in elsewhere else None for letter in inputs[i])
        return xp.broadcast_to(gradient[restore_summed_axes], operands[i].shape)

    return summed(operands, inputs, output), *(partial(backward, i) for i in range(len(operands)))


@implements("einsum")
def einsum(subscripts: Any, *operands: Array, optimize: Any = None) -> Array:
    """Write out the subscripts and the broadcasting, so that each letter stands for one axis of one size."""
    if not isinstance(subscripts, str):
        refuse("einsum with lists of numbers as its subscripts")
    arrays = as_arrays(*operands)
    inputs, output = explicit_subscripts(subscripts, [x.ndim for x in arrays])
    sizes: dict[str, int] = {}
    for letters, x in zip(inputs, arrays, strict=True):
        if len(set(letters)) < len(letters):
            raise MinstatsError(f"einsum cannot trace the diagonal in {letters!r}: pick it by indexing, as in x[i, i]")
        for letter, size in zip(letters, x.shape, strict=True):
            (sizes[letter],) = np.broadcast_shapes(size, sizes.get(letter, 1))
    full = [broadcast_to(x, [sizes[letter] for letter in letters]) for letters, x in zip(inputs, arrays, strict=True)]
    return contraction(*full, inputs=inputs, output=output)


def explicit_subscripts(subscripts: str, ndims: list[int]) -> tuple[list[str], str]:
    """Return the letters of each operand and of the output, with unused letters in place of "..."."""
    left, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ndims):
        raise ValueError(f"einsum has subscripts for {len(terms)} operands, but was given {len(ndims)}")
    if not arrow:  # The output then has the letters that occur once, in alphabetical order.
        once = [letter for letter in left if letter.isalpha() and left.count(letter) == 1]
        output = "..." + "".join(sorted(once))

    unused = "".join(letter for letter in ascii_letters if letter not in subscripts)
    inputs = []
    longest_dots = ""
    for term, ndim in zip(terms, ndims, strict=True):
        unnamed = ndim - len(term.replace("...", ""))
        if unnamed < 0 or (unnamed > 0 and "..." not in term):
            raise ValueError(f"the subscripts {term!r} do not fit an operand with {ndim} axes")
        dots = unused[:unnamed][::-1]  # Broadcasting aligns the last axes.
        inputs.append(term.replace("...", dots))
        longest_dots = max(longest_dots, dots, key=len)
    if longest_dots and "..." not in output:
        raise ValueError(f'the output of {subscripts!r} needs "..." too')
    return inputs, output.replace("...", longest_dots)
