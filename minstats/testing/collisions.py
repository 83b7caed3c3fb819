"""Looking for two different sets that a function cannot tell apart."""

from collections.abc import Iterator
from itertools import chain, islice, product
from typing import Any

import numpy as np
from scipy.optimize import approx_fprime, linear_sum_assignment

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.families import sets_among
from minstats.testing.subject import Subject, without_warnings


def are_different(x: Array, y: Array) -> bool:
    """However the points are paired, some lie a tenth of their usual spacing apart."""
    apart = abs(x[:, None] - y).max(axis=2) > 0.2 / len(x)
    return len(x) != len(y) or bool(apart[linear_sum_assignment(apart)].any())


@without_warnings()
def find_collision(
    f: Any, points: int | tuple[int, int] = 4, channels: int | None = None, *, tries: int = 20, seed: int = 0
) -> tuple[Array, Array] | None:
    """Search for two different sets that have the same output, to within rounding.

    Small whole numbers are tried first, and then simple changes to random sets. Next, f(y) = f(x) is solved for y.
    Last, a double point is split, which piecewise linear features such as ReLU's cannot see.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    points : int or (int, int)
        The size of both sets, or the size of each.
    channels : int, optional
        The number of channels. By default it is what a layer takes, and otherwise 3.
    tries : int
        How many random sets each way of searching starts from.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    pair of arrays, or None
        None is no proof that there is no collision.

    Examples
    --------
    >>> from minstats import testing
    >>> x, y = testing.find_collision("mean", points=2, channels=1)
    >>> x.ravel(), y.ravel()
    (array([0., 2.]), array([1., 1.]))
    """
    subject, rng, (n, m) = Subject(f, channels), np.random.default_rng(seed), np.broadcast_to(points, 2).tolist()
    if min(n, m) < 1 or (n != m and subject.per_point):
        raise MinstatsError(f"points must be at least 1, and one size if the output has a row for each, not {points}")

    def output(x: Array) -> Array:
        return np.ravel(subject(x)).astype(float)

    def spread_out(size: int) -> Array:
        """Points that nearly coincide would nearly collide under any smooth function."""
        cells = np.arange(size)[:, None] + rng.uniform(0.2, 0.8, (size, subject.channels))
        return rng.permuted(cells * 2 / size - 1, axis=0)

    usual = np.array([output(spread_out(n)) for _ in range(8)])
    if not np.isfinite(np.append(usual, output(subject.ordinary(n)))).any():
        raise MinstatsError("the output is never finite, so no two can be compared")
    scale, eps = np.fmax.reduce(abs(usual), initial=1e-300), subject.eps

    def whole_numbers(size: int) -> list[tuple[tuple[float, ...], Array]]:
        """Sets on a small grid, each beside its rounded output."""
        grid = islice(product((0.0, 1.0, 2.0), repeat=subject.channels), 27)
        clouds = islice(sets_among(grid, size), 15 * tries)
        return [(tuple(np.round(output(x) / scale, 9)), x) for x in clouds]

    def solved(x: Array, start: Array) -> Array:
        """Newton's method. Of the many steps that would close the gaps, it takes the shortest."""
        wanted, y = output(x), start.ravel()

        def gaps(y: Array) -> Array:
            return np.nan_to_num((output(y.reshape(start.shape)) - wanted) / scale).clip(-1e6, 1e6)

        for _ in range(20):
            step = np.linalg.lstsq(approx_fprime(y, gaps, eps**0.5).reshape(-1, len(y)), gaps(y))[0]
            y = y - step / max(2 * abs(step).max(), 1)
            if abs(step).max() < 8 * eps:
                break
        return y.reshape(start.shape)

    def pairs() -> Iterator[tuple[Array, Array]]:
        first_with = dict(reversed(whole_numbers(n)))
        yield from ((first_with[key], y) for key, y in whole_numbers(m) if key in first_with)
        for _ in range(tries):
            x, rows = spread_out(n), np.arange(m) % n
            y, rows[rng.integers(m)] = x[rows], rng.integers(n)
            shuffled = np.c_[y[:, :-1], rng.permutation(y[:, -1])]
            yield from ((x, z) for z in (y, x[rows], shuffled, -y, y + 1, 2 * y))
        for x in (spread_out(n) for _ in range(tries)):
            yield x, solved(x, rng.normal(x[np.arange(m) % n], rng.choice([0.2, 0.6])))

    def splits() -> Iterator[tuple[Array, Array]]:
        """Two copies of a point move apart by so little that no kink lies between them, though a curve would show."""
        split = 4 * eps**0.25
        for x in (spread_out(n) for _ in range(tries * (n == m > 1))):
            x[1], apart = x[0], np.zeros_like(x)
            apart[:2] = [[split], [-split]]
            yield x, x + apart

    candidates = chain((pair for pair in pairs() if are_different(*pair)), splits())
    return next(((x, y) for x, y in candidates if (abs(output(x) - output(y)) <= 64 * eps * scale).all()), None)
