"""From an example that meets an inequality a <= b, climb toward one that violates it.

Steps follow the gradient, which finite differences give for any function. Where there is none, bisection between two
sets closes in on a jump, and random changes leave a plateau. In a large set, identical points move as one.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import approx_fprime

from minstats.core.backend import Array
from minstats.testing.rounding import direction_keeping_ties, distances, distinct_points, flat, largest, split_like

Sides = Callable[[list[Array]], Array]  # From the sets to a and b, shaped (2, entries).
Move = Callable[[list[Array]], list[Array]]
ROUNDS, RANDOM_MOVES, REPEATS = 8, 24, 40
FEW_POINTS = 16  # A gradient takes a call for each number that can move, so sets of more distinct points do without.
WORK = 400_000  # A climb ends when its moves have made so many points, since a call on a large set may be slow.
GAIN = 1e-6  # A smaller gain in height may be rounding.
CLEAR = 0.01  # A violation by 1% needs no more climbing.
FAR = 1000  # Beyond the logarithm of any ratio of two floats.
LOWEST = -np.inf


def heights(a: Array, b: Array) -> Array:
    """Positive where a > b. Sides of one sign count by their ratio, so that shrinking both to 0 gains nothing."""
    by_gap = np.where(a > b, 1, -1) * (FAR + np.log1p(distances(a, b)))
    height = np.where(np.sign(a) * b > 0, np.sign(b) * np.log(a / b), by_gap)
    return np.where(np.isfinite(height), height, LOWEST)


def steady_heights(sides: Sides, clouds: list[Array], here: Array) -> Array:
    """As much of the heights `here` as is also reached a little way off. Any more than that may be only rounding."""
    values = flat(clouds)
    distance = np.finfo(values.dtype).eps ** (2 / 3) * max(largest(values), 1)
    nearby = step(np.random.default_rng(0).normal(0, distance, values.size), clouds)
    with suppress(Exception):  # A step may leave the function's domain.
        return np.minimum(here, heights(*sides(nearby)))
    return np.full_like(here, LOWEST)


def tightest_entry(sides: Sides, clouds: list[Array]) -> tuple[int, Array]:
    """Its index, and its a and b."""
    both = sides(clouds)
    entry = steady_heights(sides, clouds, heights(*both)).argmax()
    return entry, both[:, entry]


def height(sides: Sides, clouds: list[Array], to_beat: float = LOWEST) -> float:
    """That of the tightest entry, unless it is lower than `to_beat`."""
    with suppress(Exception):
        if (here := heights(*sides(clouds))).max() > to_beat:
            return float(steady_heights(sides, clouds, here).max())
    return LOWEST


def steepest(gradient: Array) -> list[Array]:
    """The steepest steps, if a step is measured by its largest entry, by its length, or by the sum of its entries."""
    scaled = gradient / (largest(gradient) or 1)
    signs = np.sign(scaled.round(6))
    return [signs, scaled, signs * (np.arange(scaled.size) == abs(scaled).argmax())]


def step(direction: Array, clouds: list[Array]) -> list[Array]:
    x = np.concatenate(clouds)
    return split_like(x + direction.reshape(x.shape), clouds)


def gradient_moves(sides: Sides, clouds: list[Array], is_pair: bool) -> Iterator[Move]:
    here = np.concatenate(clouds)
    groups = np.arange(len(here)) if len(here) <= FEW_POINTS else distinct_points(clouds)
    if (count := groups.max() + 1) > FEW_POINTS:
        return
    entry, (a, b) = tightest_entry(sides, clouds)
    unknowns = np.arange(count * here.shape[1]).reshape(count, -1)
    moves_with = unknowns[groups].ravel()  # For each number in the sets, the unknown that moves it.

    def after(change: Array) -> Array:
        return sides(step(change[moves_with], clouds))[:, entry]

    h = np.finfo(here.dtype).eps ** 0.5 * (largest(here) or 1)
    of_a, of_b = np.nan_to_num(approx_fprime(np.zeros(unknowns.size), after, h))[:, moves_with]
    gradients = [of_a, of_a / abs(a or 1) - of_b / abs(b or 1)]  # The second is that of log(a / b).
    if is_pair:
        (x, y), (at_x, at_y) = clouds, np.split(of_a, 2)
        gradients.append(np.tile(at_x + at_y, 2))  # Moving both alike keeps their distance.
        back = np.ravel(x - y)
        for direction in steepest(at_y):  # The second set starts afresh from the first, and goes as far as it had.
            yield partial(step, np.append(0 * at_x, back + largest(back) * direction))
    for gradient, length in product(gradients, (1, 0.1, 0.01)):
        yield from (partial(step, length * np.ptp(here) * direction) for direction in steepest(gradient))


def random_move(seed: int, which: int, clouds: list[Array]) -> list[Array]:
    """Scale, shift, scatter, merge or push to the ends some points, in set `which` or, past the last, in each."""

    def changed(x: Array) -> Array:
        rng = np.random.default_rng(seed)
        size, point = 10 ** rng.uniform(-2, 1), x[rng.integers(len(x))]
        shift, noise = size * rng.normal(size=x.shape[1]), size * direction_keeping_ties(x, rng)
        ways = [size * x, x + shift, x + noise, point, np.where(x > point, x.max(axis=0), x.min(axis=0))]
        from_row = np.arange(len(x)) - rng.integers(len(x))
        rows = rng.choice([from_row == 0, from_row >= 0, (x == point).all(axis=1), np.ones_like(from_row)])
        return np.where(rows[:, None], ways[rng.integers(len(ways))], x).astype(x.dtype)

    return [changed(x) if which in (i, len(clouds)) else x for i, x in enumerate(clouds)]


def halved(sides: Sides, clouds: list[Array]) -> list[Array]:
    """The higher half of the way from one set to the other. A jump between them lies in one of the halves."""
    x, y = clouds
    middle = (x + y) / 2
    return max([x, middle], [middle, y], key=partial(height, sides))


def moves(sides: Sides, clouds: list[Array], rng: np.random.Generator) -> Iterator[Move]:
    first, *others = map(np.shape, clouds)
    is_pair = others == [first]
    with suppress(Exception):
        yield from gradient_moves(sides, clouds, is_pair)
    yield from (partial(random_move, *draw) for draw in rng.integers([2**32, len(clouds) + 1], size=(RANDOM_MOVES, 2)))
    if is_pair:
        yield partial(halved, sides)


def climb(sides: Sides, clouds: list[Array], rng: np.random.Generator) -> list[Array]:
    """The highest sets that were reached. A move that gains is repeated for as long as it does."""
    best, steps_left = height(sides, clouds), WORK // len(np.concatenate(clouds))
    for _ in range(ROUNDS):
        start = best
        for move in moves(sides, clouds, rng):
            for _ in range(REPEATS):
                if best > CLEAR or (steps_left := steps_left - 1) < 0:
                    return clouds
                higher = move(clouds)
                if (top := height(sides, higher, best + GAIN)) <= best + GAIN:
                    break
                best, clouds = top, higher
        if best == start:
            break
    return clouds
