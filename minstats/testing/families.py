"""The sets that every search tries: all the small ones on a grid, the regular shapes, and families of any size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np

from minstats.core.backend import Array

GOLDEN = (1 + 5**0.5) / 2
POLYGONS = (3, 4, 5, 6, 8, 12)
Shape = tuple[int, int]  # (points, channels)


def grid(channels: int) -> tuple[str, Array]:
    """The name and the points of a small grid of whole numbers. Channels after the second are 0."""
    if channels == 1:
        return "among the whole numbers from -2 to 2", np.array([[0], [1], [-1], [2], [-2]])
    return "on a 3 by 3 grid", np.array(list(product((0, 1, -1), repeat=2))) @ np.eye(2, channels)


def sets_among(points: Iterable[Any], n: int) -> Iterator[Array]:
    """Every set of n of these points. A set may hold a point more than once."""
    return map(np.array, combinations_with_replacement(points, n))


def regular_shapes(channels: int) -> list[Array]:
    """The corners of some regular polygons and of the five regular solids, and then the same with their centres.

    Channels are cut off, or added as zeros.
    """
    cube = np.array(list(product((1, -1), repeat=3)))

    def corners(*corner: float) -> Array:
        """A corner with every choice of signs, and with its axes taken in turn."""
        return np.unique(np.vstack([cube * np.roll(corner, turn) for turn in range(3)]), axis=0)

    tetrahedron, octahedron, icosahedron = cube[[0, 3, 5, 6]], corners(1, 0, 0), corners(0, 1, GOLDEN)
    dodecahedron = np.vstack([cube, corners(0, GOLDEN, GOLDEN - 1)])
    angles = (np.linspace(0, 2 * np.pi, n, endpoint=False) for n in POLYGONS)
    polygons = (np.column_stack([np.cos(angle), np.sin(angle)]).round(15) for angle in angles)
    shapes = *polygons, tetrahedron, octahedron, cube, icosahedron, dodecahedron
    with_centres = (np.pad(x, [(0, 1), (0, 0)]) for x in shapes)
    return [x @ np.eye(x.shape[1], channels) for x in (*shapes, *with_centres)]


def clumps(rng: np.random.Generator, shape: Shape, ends: list[int], places: list[int]) -> Array:
    """Clumps of identical points along a random line. Each but the last ends at the row that `ends` gives."""
    n, channels = shape
    along = np.take(places, np.digitize(range(n), ends))
    return np.outer(along, rng.integers(1, 5, channels))


FAMILIES: dict[str, Callable[[np.random.Generator, Shape], Array]] = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "one high outlier": lambda rng, shape: clumps(rng, shape, [1], [1, 0]),
    "two equal clumps": lambda rng, shape: clumps(rng, shape, [shape[0] // 2], [1, 0]),
    "one low outlier": lambda rng, shape: clumps(rng, shape, [1], [-1, 0]),
    "whole numbers": lambda rng, shape: rng.integers(-2, 3, shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "two opposite outliers": lambda rng, shape: clumps(rng, shape, [1, 2], [1, -1, 0]),
    "evenly spaced": lambda rng, shape: np.linspace(0, rng.integers(1, 5, shape[1]), shape[0]),
}


def member(family: str, shape: Shape, dtype: Any = "float64", scale: float = 1, seed: int = 0) -> Array:
    """The set of a family that has this shape."""
    x = FAMILIES[family](np.random.default_rng(seed), shape)
    return (scale * x).astype(dtype)
