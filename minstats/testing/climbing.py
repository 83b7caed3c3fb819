"""From an example that meets an inequality a <= b, climb toward one that violates it.

Steps follow the gradient, which finite differences give for any function. Where there is none, bisection between two
sets closes in on a jump, and random changes leave a plateau. In a large set, identical points move as one.
"""

from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import approx_fprime

from minstats.core.backend import Array
from minstats.testing.rounding import direction_keeping_ties, distances, distinct_points, flat, largest, split_like

Sides = Callable[[list[Array]], Array]  # From the sets to a and b, shaped (2, entries).
Move = Callable[[list[Array]], list[Array]]
CLIMBING_ROUNDS = 8  # A round tries every kind of move.
RANDOM_MOVES = 24  # In each round.
MOST_REPEATS = 40  # Of one move that keeps gaining.
MOST_MOVABLE_POINTS = 16  # A gradient takes a call for each number, so sets of more distinct points do without.
CLIMBING_BUDGET = 400_000  # A climb ends when its moves have made so many points, since a large set may be slow.
LEAST_RISE = 1e-6  # A smaller gain in height may be rounding.
CLEAR_VIOLATION = 0.01  # A violation by 1% needs no more climbing.
BEYOND_RATIOS = 1000  # This is larger than the logarithm of any ratio of two floats.
LOWEST = -np.inf


def heights(a: Array, b: Array) -> Array:
    """Score each entry of a <= b, with a positive height where it is violated.

    Sides of one sign score the logarithm of their ratio, so that shrinking both to 0 gains nothing. Other sides score
    by their gap: above every ratio if they violate the inequality, and otherwise below every ratio.
    """
    have_one_sign = np.sign(a) * b > 0
    by_ratio = np.sign(b) * np.log(a / b)
    gap = BEYOND_RATIOS + np.log1p(distances(a, b))
    by_gap = np.where(a > b, gap, -gap)
    height = np.where(have_one_sign, by_ratio, by_gap)
    return np.where(np.isfinite(height), height, LOWEST)


def steady_heights(sides: Sides, clouds: list[Array], here: Array) -> Array:
    """Lower each height `here` to that of sets a tiny step away, since a peak so narrow may be only rounding."""
    values = flat(clouds)
    distance = np.finfo(values.dtype).eps ** (2 / 3) * max(largest(values), 1)  # Many roundings, and yet tiny.
    nearby = step(np.random.default_rng(0).normal(0, distance, values.size), clouds)
    with suppress(Exception):  # A step may leave the function's domain.
        return np.minimum(here, heights(*sides(nearby)))
    return np.full_like(here, LOWEST)


def tightest_entry(sides: Sides, clouds: list[Array]) -> tuple[int, Array]:
    """Find the entry that is nearest to a violation, and return its index with its a and b."""
    both = sides(clouds)
    entry = steady_heights(sides, clouds, heights(*both)).argmax()
    return entry, both[:, entry]


def height(sides: Sides, clouds: list[Array], to_beat: float = LOWEST) -> float:
    """Return the height of the tightest entry, or LOWEST if it cannot beat `to_beat`."""
    with suppress(Exception):
        here = heights(*sides(clouds))
        if here.max() > to_beat:
            return float(steady_heights(sides, clouds, here).max())
    return LOWEST


def steepest(gradient: Array) -> list[Array]:
    """List the steepest steps, if a step is measured by its largest entry, its length, or the sum of its entries."""
    scaled = gradient / (largest(gradient) or 1)
    signs = np.sign(scaled.round(6))
    largest_only = np.arange(scaled.size) == abs(scaled).argmax()
    return [signs, scaled, signs * largest_only]


def step(direction: Array, clouds: list[Array]) -> list[Array]:
    """Move the sets by a vector that has an entry for each of their numbers."""
    x = np.concatenate(clouds)
    return split_like(x + direction.reshape(x.shape), clouds)


def gradient_moves(sides: Sides, clouds: list[Array], is_pair: bool) -> Iterator[Move]:
    """Yield steps up the gradients of a and of log(a / b). `is_pair` says that there are two sets of one shape."""
    here = np.concatenate(clouds)
    n, channels = here.shape
    groups = np.arange(n) if n <= MOST_MOVABLE_POINTS else distinct_points(clouds)
    count = groups.max() + 1
    if count > MOST_MOVABLE_POINTS:
        return
    entry, (a, b) = tightest_entry(sides, clouds)
    unknowns = np.arange(count * channels).reshape(count, channels)
    moves_with = unknowns[groups].ravel()  # For each number in the sets, the unknown that moves it.

    def sides_after(change: Array) -> Array:
        return sides(step(change[moves_with], clouds))[:, entry]

    h = np.finfo(here.dtype).eps ** 0.5 * (largest(here) or 1)
    jacobian = approx_fprime(np.zeros(unknowns.size), sides_after, h)
    gradient_of_a, gradient_of_b = np.nan_to_num(jacobian)[:, moves_with]
    gradient_of_log_ratio = gradient_of_a / abs(a or 1) - gradient_of_b / abs(b or 1)
    gradients = [gradient_of_a, gradient_of_log_ratio]
    if is_pair:
        x, y = clouds
        gradient_in_x, gradient_in_y = np.split(gradient_of_a, 2)
        gradients.append(np.tile(gradient_in_x + gradient_in_y, 2))  # Moving both alike keeps their distance.
        back_to_x = np.ravel(x - y)
        step_of_x = 0 * gradient_in_x
        # The first set stays. The second starts afresh from the first, and goes as far as it had.
        for direction in steepest(gradient_in_y):
            step_of_y = back_to_x + largest(back_to_x) * direction
            yield partial(step, np.append(step_of_x, step_of_y))
    for gradient, length in product(gradients, (1, 0.1, 0.01)):
        for direction in steepest(gradient):
            yield partial(step, length * np.ptp(here) * direction)


def random_move(seed: int, chosen: Container[int], clouds: list[Array]) -> list[Array]:
    """Scale, shift, scatter, merge or push to the ends some points, in the sets whose indices are chosen."""

    def changed(x: Array) -> Array:
        rng = np.random.default_rng(seed)
        n, channels = x.shape
        size = 10 ** rng.uniform(-2, 1)
        point = x[rng.integers(n)]
        shifted = x + size * rng.normal(size=channels)
        scattered = x + size * direction_keeping_ties(x, rng)
        at_the_ends = np.where(x > point, x.max(axis=0), x.min(axis=0))
        ways = [size * x, shifted, scattered, point, at_the_ends]

        # It changes one row, or all from that row on, or the copies of the point, or every row.
        rows = np.arange(n)
        row = rng.integers(n)
        is_copy = (x == point).all(axis=1)
        every_row = np.ones(n, bool)
        is_changed = rng.choice([rows == row, rows >= row, is_copy, every_row])
        way = ways[rng.integers(len(ways))]
        return np.where(is_changed[:, None], way, x).astype(x.dtype)

    return [changed(x) if i in chosen else x for i, x in enumerate(clouds)]


def halved(sides: Sides, clouds: list[Array]) -> list[Array]:
    """Keep the higher half of the way from one set to the other. A jump between them lies in one of the halves."""
    x, y = clouds
    middle = (x + y) / 2
    return max([x, middle], [middle, y], key=partial(height, sides))


def moves(sides: Sides, clouds: list[Array], rng: np.random.Generator) -> Iterator[Move]:
    """Yield the moves of one round."""
    first, *others = map(np.shape, clouds)
    is_pair = others == [first]  # There is just one other set, and it has the shape of the first.
    with suppress(Exception):
        yield from gradient_moves(sides, clouds, is_pair)
    every_set = range(len(clouds))
    choices = [*([i] for i in every_set), every_set]  # A random move changes one set, or all of them.
    for seed, choice in rng.integers([2**32, len(choices)], size=(RANDOM_MOVES, 2)):
        yield partial(random_move, seed, choices[choice])
    if is_pair:
        yield partial(halved, sides)


def climb(sides: Sides, clouds: list[Array], rng: np.random.Generator) -> list[Array]:
    """Return the highest sets that the moves reach. A move that gains is repeated for as long as it does."""
    best = height(sides, clouds)
    steps_left = CLIMBING_BUDGET // len(np.concatenate(clouds))
    for _ in range(CLIMBING_ROUNDS):
        start = best
        for move in moves(sides, clouds, rng):
            for _ in range(MOST_REPEATS):
                if best > CLEAR_VIOLATION or steps_left == 0:
                    return clouds
                steps_left -= 1
                candidate = move(clouds)
                to_beat = best + LEAST_RISE
                reached = height(sides, candidate, to_beat)
                if reached <= to_beat:
                    break
                best = reached
                clouds = candidate
        if best == start:
            break
    return clouds
