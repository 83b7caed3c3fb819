"""Moments on the scale of the data.

Moment k is in the data's units to the power k, so one value of 100 gives a sixth moment near 10^12. Its k-th root is in
the data's own units again, like the mean and the max.
"""

from minstats.core.backend import Array
from minstats.core.op import Op
from minstats.core.tape import Backward

SOFTENING = 0.1  # A true root has an infinite slope at 0. This one is nearly a straight line below so small a moment.


@Op
def soft_root(m: Array, *, k: Array) -> Array:
    """y = m s^(1/k - 1), with s = |m| + SOFTENING. For a large m that is its k-th root, and for k = 1 it is m."""
    return m * (abs(m) + SOFTENING) ** (1 / k - 1)


@soft_root.explicit
def soft_root_explicit(m: Array, *, k: Array) -> tuple[Array, Backward]:
    """With p = 1/k - 1, the product rule gives dy/dm = s^p + m p s^(p - 1) sign(m) = s^p (1 + p |m| / s)."""
    p = 1 / k - 1
    size = abs(m)
    s = size + SOFTENING
    factor = s**p
    return m * factor, lambda upstream: upstream * factor * (1 + p * size / s)
