"""All the moments of a block at once, and their gradient as one polynomial."""

import numpy as np

from minstats.core.backend import Array
from minstats.fast.blocks import Block, row_dot, row_sum
from minstats.fast.buffers import empty


def moments(x: Array, n: Array, highest: int, block: Block) -> tuple[Array, list[Array]]:
    """Compute moments 1 to `highest` of x (channels, sets, points) in one pass. n has the size of each set.

    The second result is for `moments_gradient`: the mean as a rough value and its correction, whose sum would round.
    Where the sets differ in size, rows are padded, which `block.pad` keeps at 0.
    """
    rough = row_sum(x) / n
    if highest == 1:
        return rough[None], []
    powers = empty(((highest + 1) // 2, *x.shape), x)  # c, c^2, c^3, ...
    # Far from the origin the first mean is off by its rounding. What is left after subtracting it is small,
    # so a second mean finds that error almost exactly.
    c = np.subtract(x, rough[..., None], out=powers[0])
    block.pad(c, 0)
    rest = row_sum(c) / n
    c -= rest[..., None]
    block.pad(c, 0)
    for j in range(1, len(powers)):
        np.multiply(powers[j - 1], c, out=powers[j])

    # sum(c^2j) = c^j . c^j and sum(c^(2j+1)) = c^j . c^(j+1), so moment 6 needs no power above the third.
    m = np.empty((highest, *rough.shape), x.dtype)
    m[0] = rough + rest
    halves = powers[: highest // 2]
    m[1::2] = row_dot(halves, halves) / n  # Row i is moment i + 1, so these are the even moments.
    m[2::2] = row_dot(powers[:-1], powers[1:]) / n  # The odd ones, from the third on.
    return m, [rough, rest]


def gradient_polynomial(m: Array, upstream: Array, n: Array) -> Array:
    """The gradient of all the moments together is a polynomial in c. These are its coefficients a_0, a_1, ...

    core/moments.py derives dm_1/dx_i = 1/n and dm_k/dx_i = (k/n) (c_i^(k-1) - mean(c^(k-1))).
    Weighted by the upstream gradients g_k, the power c^(k-1) has the coefficient a_(k-1) = k g_k / n, and the
    means go into the constant: a_0 = g_1/n - sum_(j >= 2) a_j m_j. (For j = 1, mean(c) is 0.)
    """
    k = np.arange(1, len(m) + 1, dtype=m.dtype)
    a = k[:, None, None] * upstream / n
    a[0] -= (a[2:] * m[1:-1]).sum(axis=0)
    return a


def moments_gradient(x: Array, mean_parts: list[Array], a: Array, out: Array) -> None:
    """Write a_0 + a_1 c + a_2 c^2 + ... to `out` by Horner's rule: a_0 + c (a_1 + c (a_2 + ...))."""
    a = a[..., None]
    if len(a) == 1:
        out[...] = a[0]
        return
    rough, rest = mean_parts
    c = x - rough[..., None]  # Centring again is faster than fetching a kept c from memory.
    c -= rest[..., None]
    np.multiply(c, a[-1], out=out)
    for coefficient in a[-2:0:-1]:
        out += coefficient
        out *= c
    out += a[0]
