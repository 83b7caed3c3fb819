"""The sets that every search tries: all the small ones on a grid, the regular shapes, and families of any size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from minstats.core.backend import Array

GOLDEN_RATIO = (1 + 5**0.5) / 2
POLYGONS = (3, 4, 5, 6, 8, 12)  # Their numbers of corners.


def ordinary_set(n: int, channels: int) -> Array:
    """Make a set with nothing hard about it: it has no ties, no zeros and no negative values."""
    return np.random.default_rng(0).uniform(0.5, 1.5, (n, channels))


def grid(channels: int) -> tuple[str, Array]:
    """Return the name and the points of a small grid of whole numbers. Channels after the second are 0."""
    if channels == 1:
        return "among the whole numbers from -2 to 2", np.array([[0], [1], [-1], [2], [-2]])
    in_plane = np.array(list(product((0, 1, -1), repeat=2)))
    pad_with_zeros = np.eye(2, channels)
    return "on a 3 by 3 grid", in_plane @ pad_with_zeros


def sets_among(points: Iterable[Any], n: int) -> Iterator[Array]:
    """Yield every set of n of these points. A set may hold a point more than once."""
    return map(np.array, combinations_with_replacement(points, n))


def polygon(n: int) -> Array:
    """Place n corners evenly on the unit circle. Rounding makes the zeros among their coordinates exact."""
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(15)


def regular_shapes(channels: int) -> list[Array]:
    """The corners of some regular polygons and of the five regular solids, and then the same with their centres.

    Channels are cut off, or added as zeros.
    """
    cube = np.array(list(product((1, -1), repeat=3)))

    def corners(*corner: float) -> Array:
        """A corner with every choice of signs, and with its axes taken in turn."""
        return np.unique(np.vstack([cube * np.roll(corner, turn) for turn in range(3)]), axis=0)

    tetrahedron = cube[[0, 3, 5, 6]]
    octahedron = corners(1, 0, 0)
    icosahedron = corners(0, 1, GOLDEN_RATIO)
    dodecahedron = np.vstack([cube, corners(0, GOLDEN_RATIO, GOLDEN_RATIO - 1)])
    shapes = *map(polygon, POLYGONS), tetrahedron, octahedron, cube, icosahedron, dodecahedron
    with_centres = (np.pad(x, [(0, 1), (0, 0)]) for x in shapes)
    return [x @ np.eye(x.shape[1], channels) for x in (*shapes, *with_centres)]


def clumps(rng: np.random.Generator, n: int, channels: int, ends: list[int], places: list[int]) -> Array:
    """Put clumps of identical points at these places along a random line. `ends` has the rows between the clumps."""
    along = np.take(places, np.digitize(range(n), ends))
    return np.outer(along, rng.integers(1, 5, channels))


# Each makes a set of n points with c channels.
FAMILIES: dict[str, Callable[[np.random.Generator, int, int], Array]] = {
    "Gaussian": lambda rng, n, c: rng.normal(size=(n, c)),
    "one high outlier": lambda rng, n, c: clumps(rng, n, c, ends=[1], places=[1, 0]),
    "two equal clumps": lambda rng, n, c: clumps(rng, n, c, ends=[n // 2], places=[1, 0]),
    "one low outlier": lambda rng, n, c: clumps(rng, n, c, ends=[1], places=[-1, 0]),
    "whole numbers": lambda rng, n, c: rng.integers(-2, 3, (n, c)),
    "heavy tails": lambda rng, n, c: rng.standard_cauchy((n, c)),
    "two opposite outliers": lambda rng, n, c: clumps(rng, n, c, ends=[1, 2], places=[1, -1, 0]),
    "evenly spaced": lambda rng, n, c: np.linspace(0, rng.integers(1, 5, c), n),
}


def member(family: str, shape: tuple[int, int], dtype: DTypeLike = "float64", scale: float = 1, seed: int = 0) -> Array:
    """Make the set of a family that is shaped (points, channels)."""
    x = FAMILIES[family](np.random.default_rng(seed), *shape)
    return (scale * x).astype(dtype)
