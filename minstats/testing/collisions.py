"""Looking for two different sets that a function cannot tell apart."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy as np
from scipy.optimize import approx_fprime, linear_sum_assignment

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.families import sets_among
from minstats.testing.subject import Subject, without_warnings

NEWTON_STEPS = 20  # Where Newton's method converges at all, it needs fewer.
GRID_SETS_PER_TRY = 15  # A set on the grid costs one call, where a try of Newton's method costs many.
MOST_GRID_POINTS = 27  # This is the whole grid of up to three channels.
SAME_OUTPUT = 64  # Two outputs collide if they differ by no more than so many roundings.


def are_different(x: Array, y: Array) -> bool:
    """Tell whether, however the points are paired, some lie a tenth of their usual spacing apart."""
    n = len(x)
    if n != len(y):
        return True
    distances = abs(x[:, None] - y).max(axis=2)
    is_apart = distances > 0.2 / n  # Between -1 and 1, the usual spacing is 2 / n.
    best_pairing = linear_sum_assignment(is_apart)
    return bool(is_apart[best_pairing].any())


class CollisionSearch:
    """The ways to find a set of n points and one of m points that may have the same output."""

    def __init__(self, subject: Subject, n: int, m: int, tries: int, seed: int) -> None:
        self.subject = subject
        self.n, self.m = n, m
        self.tries = tries
        self.rng = np.random.default_rng(seed)
        usual = np.array([self.output(self.spread_out()) for _ in range(8)])
        if not np.isfinite([*usual, self.output(subject.ordinary(n))]).any():
            raise MinstatsError("the output is never finite, so no two can be compared")
        # The usual size of each entry. It is a divisor, so it is kept from 0, and fmax passes over NaN.
        self.scale = np.fmax.reduce(abs(usual), initial=1e-300)

    def output(self, x: Array) -> Array:
        """Compute the output as one vector in float64."""
        return np.ravel(self.subject(x)).astype(float)

    def collide(self, x: Array, y: Array) -> bool:
        """Tell whether two sets have the same output, to within rounding."""
        gaps = abs(self.output(x) - self.output(y))
        return bool(np.all(gaps <= SAME_OUTPUT * self.subject.eps * self.scale))

    def spread_out(self) -> Array:
        """Draw n points that keep apart. Points that nearly coincide would nearly collide under any smooth function."""
        cells = np.arange(self.n)[:, None] + self.rng.uniform(0.2, 0.8, (self.n, self.subject.channels))
        return self.rng.permuted(cells * 2 / self.n - 1, axis=0)

    def grid_sets(self, size: int) -> list[tuple[tuple[float, ...], Array]]:
        """List pairs (rounded output, set), for sets of this size on a small grid."""
        grid = islice(product((0.0, 1.0, 2.0), repeat=self.subject.channels), MOST_GRID_POINTS)
        clouds = islice(sets_among(grid, size), GRID_SETS_PER_TRY * self.tries)
        return [(tuple(np.round(self.output(x) / self.scale, 9)), x) for x in clouds]

    def solve(self, x: Array, start: Array) -> Array:
        """Solve f(y) = f(x) by Newton's method. Of the many steps that would close the gaps, it takes the shortest."""
        wanted = self.output(x)

        def gaps(y: Array) -> Array:
            difference = self.output(y.reshape(start.shape)) - wanted
            return np.nan_to_num(difference / self.scale).clip(-1e6, 1e6)

        y = start.ravel()
        for _ in range(NEWTON_STEPS):
            jacobian = approx_fprime(y, gaps, self.subject.eps**0.5).reshape(-1, y.size)
            step, *_ = np.linalg.lstsq(jacobian, gaps(y))
            length = abs(step).max()
            y = y - step / max(2 * length, 1)  # No value moves by more than a half.
            if length < 8 * self.subject.eps:
                break
        return y.reshape(start.shape)

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """Yield pairs on the grid, then simple changes to random sets, and then solutions of f(y) = f(x)."""
        first_with = dict(reversed(self.grid_sets(self.n)))  # Of the sets with one output, this keeps the first.
        for output, y in self.grid_sets(self.m):
            if output in first_with:
                yield first_with[output], y
        rows = np.arange(self.m) % self.n  # They cut or repeat a set of n points to m.
        for _ in range(self.tries):
            x = self.spread_out()
            y = x[rows]
            one_replaced = y.copy()
            replacement = x[self.rng.integers(self.n)]
            one_replaced[self.rng.integers(self.m)] = replacement
            last_shuffled = np.c_[y[:, :-1], self.rng.permutation(y[:, -1])]
            for changed in (y, one_replaced, last_shuffled, -y, y + 1, 2 * y):
                yield x, changed
        for _ in range(self.tries):
            x = self.spread_out()
            start = self.rng.normal(x[rows], self.rng.choice([0.2, 0.6]))
            yield x, self.solve(x, start)

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Yield a set with a double point, and the same set with the two copies moved slightly apart.

        A kink seldom lies between them, so piecewise linear features miss the split. A curved one shows its square.
        """
        split = 4 * self.subject.eps**0.25  # Its square is far above rounding.
        for _ in range(self.tries):
            x = self.spread_out()
            x[1] = x[0]
            y = x.copy()
            y[:2] += [[split], [-split]]
            yield x, y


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
    subject = Subject(f, channels)
    n, m = np.broadcast_to(points, 2).tolist()
    if min(n, m) < 1 or (n != m and subject.per_point):
        raise MinstatsError(f"points must be at least 1, and one size if the output has a row for each, not {points}")
    search = CollisionSearch(subject, n, m, tries, seed)
    for x, y in search.pairs():
        if are_different(x, y) and search.collide(x, y):
            return x, y
    if n == m > 1:
        for x, y in search.splits():
            if search.collide(x, y):
                return x, y
    return None
