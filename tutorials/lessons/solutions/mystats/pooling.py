"""Statistics over the points, which are axis -2. Each returns its value, and a function `backward`.

x is one set (n, C) or a batch (sets, n, C), and the value is (C,) or (sets, C). backward(g) takes the upstream
gradient, shaped like the value, and returns the gradient at x, shaped like x.

If x is float32, then the value and the gradient must be float32 too.
"""

import numpy as np

from .tape import op


def mean(x):
    """Lesson 3. m_1 = sum_i x_i / n, so its slope at each x_i is 1 / n."""
    return x.mean(axis=-2), lambda g: np.broadcast_to(g[..., None, :] / x.shape[-2], x.shape)


def moment(x, k):
    """Lesson 3. m_k = mean(c^k), where c = x - mean(x).

    Its slope at x_i is k / n (c_i^(k-1) - mean(c^(k-1))).
    """
    c = power = x - x.mean(axis=-2, keepdims=True)
    for _ in range(k - 2):  # Products are much quicker than c ** k.
        power = power * c

    def backward(g):
        return g[..., None, :] * (k / x.shape[-2]) * (power - power.mean(axis=-2, keepdims=True))

    return (power * c).mean(axis=-2), backward


def ranked(x, rank):
    """Lesson 3. Each channel's value at this place in sorted order: 0 is the min, and n - 1 the max.

    The points that equal it share the gradient equally.
    """
    value = np.sort(x, axis=-2)[..., rank, :]

    def backward(g):
        tied = x == value[..., None, :]
        return tied * (g / tied.sum(axis=-2, dtype=x.dtype))[..., None, :]

    return value, backward


def median(x):
    """Lesson 3. The average of the values at the ranks (n - 1) // 2 and n // 2."""
    n = x.shape[-2]
    (low, to_low), (high, to_high) = ranked(x, (n - 1) // 2), ranked(x, n // 2)
    return (low + high) / 2, lambda g: to_low(g / 2) + to_high(g / 2)


@op
def nine_statistics(x):
    """Lesson 6. Stack the mean, moments 2 to 6, the max, the min and the median, in that order.

    x is shaped (sets, n, C), and the result (sets, 9, C). x is used nine times, so its gradient is the sum of nine.
    This is an op, so backward returns a tuple.
    """
    parts = [mean(x), *(moment(x, k) for k in range(2, 7)), ranked(x, x.shape[-2] - 1), ranked(x, 0), median(x)]

    def backward(g):
        return (sum(to_x(g[..., j, :]) for j, (_, to_x) in enumerate(parts)),)

    return np.stack([value for value, _ in parts], axis=-2), backward
