"""Looking for two different sets that a function cannot tell apart."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, islice, product
from typing import Any

import numpy as np
from scipy.optimize import approx_fprime, linear_sum_assignment

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.rounding import precision
from minstats.testing.subject import Subject


def are_different(x: Array, y: Array) -> bool:
    """However the points are paired, some lie a tenth of their usual spacing apart."""
    apart = abs(x[:, None] - y).max(axis=2) > 0.2 / len(x)
    return bool(apart[linear_sum_assignment(apart)].any())


def find_collision(
    f: Any, points: int = 4, channels: int | None = None, *, tries: int = 20, seed: int = 0
) -> tuple[Array, Array] | None:
    """Two different sets of this size with one output, within rounding. None is no proof that there are none.

    Small whole numbers are tried first, then simple changes to random sets, and then f(y) = f(x) is solved for y.
    """
    subject, rng = Subject(f, channels), np.random.default_rng(seed)
    shape = points, subject.channels
    if points < 1:
        raise MinstatsError(f"points must be at least 1, not {points}")

    def output(x: Array) -> Array:
        return np.ravel(subject(x)).astype(float)

    def spread_out() -> Array:
        """Points that nearly coincide would nearly collide under any smooth function."""
        return rng.permuted((np.arange(points)[:, None] + rng.uniform(0.2, 0.8, shape)) * 2 / points - 1, axis=0)

    usual = np.array([output(spread_out()) for _ in range(8)])
    if not np.isfinite(usual).any() and not np.isfinite(output(subject.ordinary(points))).any():
        raise MinstatsError("the output is never finite, so no two can be compared")
    scale, eps = np.fmax.reduce(abs(usual), initial=1e-300), precision(usual.ravel())

    def pairs() -> Iterator[tuple[Array, Array]]:
        seen: dict[bytes, Array] = {}
        grid = islice(product((0, 1, 2), repeat=shape[1]), 27)
        for rows in islice(combinations_with_replacement(grid, points), 15 * tries):
            x = np.array(rows, float)
            yield seen.setdefault(((output(x) / scale).round(9) + 0).tobytes(), x), x
        for _ in range(tries):
            x, copied = spread_out(), np.arange(points)
            copied[rng.integers(points)] = rng.integers(points)
            for y in (x[copied], np.c_[x[:, :-1], rng.permutation(x[:, -1])], -x, x + 1, 2 * x):
                yield x, y
        for _ in range(tries):
            x = spread_out()
            yield x, solved(x, x + rng.normal(0, rng.choice([0.2, 0.6]), shape))

    def solved(x: Array, start: Array) -> Array:
        """Newton's method. Of the many steps that would close the gaps, it takes the shortest."""
        wanted, y = output(x), start.ravel()

        def gaps(y: Array) -> Array:
            return np.nan_to_num((output(y.reshape(shape)) - wanted) / scale).clip(-1e6, 1e6)

        for _ in range(20):
            step = np.linalg.lstsq(approx_fprime(y, gaps, eps**0.5).reshape(-1, len(y)), gaps(y))[0]
            y = y - step / max(2 * abs(step).max(), 1)
            if abs(step).max() < 8 * eps:
                break
        return y.reshape(shape)

    with np.errstate(all="ignore"):
        for x, y in pairs():
            if are_different(x, y) and (abs(output(x) - output(y)) <= 64 * eps * scale).all():
                return x, y
    return None
