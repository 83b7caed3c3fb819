"""Generated objects with named parts: data that needs no download. z is up.

An object is a list of simple surfaces, and points are drawn from them by area. Proportions vary widely
and many parts are optional, so that some classes overlap: a low-backed chair is nearly a stool.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from minstats.data.cloud import Array
from minstats.data.dataset import Split

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Surface:
    part: str
    area: float
    draw: Callable[[Generator, int], Array]


def box(part: str, centre: Point, size: Point) -> Surface:
    x, y, z = size
    sides = np.cumsum([y * z, x * z, x * y])

    def draw(rng: Generator, count: int) -> Array:
        # A point inside the unit cube, pushed out to one of the two faces along an axis chosen by area.
        points = rng.random((count, 3)) - 0.5
        axis = np.searchsorted(sides, rng.random(count) * sides[-1])
        points[np.arange(count), axis] = np.copysign(0.5, points[np.arange(count), axis])
        return np.asarray(points * size + centre)

    return Surface(part, 2 * sides[-1], draw)


def cone(part: str, base: Point, length: float, start: float, end: float, axis: int = 2) -> Surface:
    """The side of a cone whose radius goes from `start` to `end`: also a tube, or with no length a disc."""

    def draw(rng: Generator, count: int) -> Array:
        # Area grows with the radius, so it is the radius squared that is uniform.
        along = rng.random(count)
        radius = np.sqrt(start**2 + along * (end**2 - start**2))
        if start != end:
            along = (radius - start) / (end - start)
        angle = rng.uniform(0, 2 * np.pi, count)
        points = np.stack([radius * np.cos(angle), radius * np.sin(angle), along * length], axis=1)
        return np.asarray(np.roll(points, axis - 2, axis=1) + base)

    return Surface(part, np.pi * (start + end) * np.hypot(length, end - start), draw)


def legs(rng: Generator, width: float, depth: float, height: float) -> list[Surface]:
    """Four legs, two side panels, or one column on a foot."""
    style, thickness = rng.random(), rng.uniform(0.04, 0.1)
    x, y = rng.uniform(0.36, 0.46) * width, rng.uniform(0.36, 0.46) * depth
    if style < 0.6:
        corners = [(i * x, j * y, height / 2) for i in (-1, 1) for j in (-1, 1)]
        return [box("leg", corner, (thickness, thickness, height)) for corner in corners]
    if style < 0.8:
        return [box("leg", (i * x, 0, height / 2), (0.03, 2 * y, height)) for i in (-1, 1)]
    return [cone("leg", (0, 0, 0), height, thickness, thickness), cone("leg", (0, 0, 0), 0.04, y, thickness)]


def table(rng: Generator) -> list[Surface]:
    width, depth, height = rng.uniform((0.8, 0.6, 0.45), (1.9, 1.1, 0.9))
    surfaces = [box("top", (0, 0, height), (width, depth, 0.05)), *legs(rng, width, depth, height)]
    if rng.random() < 0.3:
        surfaces.append(box("shelf", (0, 0, rng.uniform(0.2, 0.6) * height), (0.8 * width, 0.7 * depth, 0.02)))
    return surfaces


def _seat(rng: Generator, width: float, depth: float, height: float, back: float) -> list[Surface]:
    surfaces = [box("seat", (0, 0, height), (width, depth, rng.uniform(0.04, 0.12)))]
    if back:
        surfaces.append(box("back", (0, depth / 2, height + back / 2), (width, 0.05, back)))
    if back > 0.25 and rng.random() < 0.4:
        surfaces += [box("arm", (i * width / 2, 0, height + 0.22), (0.07, depth, 0.05)) for i in (-1, 1)]
    return surfaces + legs(rng, width, depth, height)


def chair(rng: Generator) -> list[Surface]:
    return _seat(rng, *rng.uniform((0.42, 0.42, 0.35, 0.18), (0.85, 0.65, 0.65, 0.75)))


def stool(rng: Generator) -> list[Surface]:
    width, height = rng.uniform((0.35, 0.4), (0.6, 0.9))
    back = rng.uniform(0.08, 0.24) if rng.random() < 0.4 else 0
    return _seat(rng, width, width * rng.uniform(0.8, 1.1), height, back)


def bench(rng: Generator) -> list[Surface]:
    width, depth, height = rng.uniform((0.8, 0.35, 0.35), (2.0, 0.6, 0.55))
    return _seat(rng, width, depth, height, rng.uniform(0.2, 0.55) if rng.random() < 0.7 else 0)


def lamp(rng: Generator) -> list[Surface]:
    foot, height, shade, rim, taper = rng.uniform((0.12, 0.3, 0.15, 0.15, 0.2), (0.3, 1.3, 0.45, 0.4, 1))
    pole = rng.uniform(0.02, 0.06)
    return [
        cone("base", (0, 0, 0), rng.uniform(0.02, 0.15), foot, pole),
        cone("pole", (0, 0, 0), height, pole, pole),
        cone("shade", (0, 0, height - shade / 4), shade, rim, rim * taper),
    ]


def mug(rng: Generator) -> list[Surface]:
    radius, height, flare, reach, grip = rng.uniform((0.3, 0.6, 0.95, 0.15, 0.4), (0.5, 1.3, 1.25, 0.4, 0.7))
    wall = radius * (1 + flare) / 2
    ends = [(wall + reach / 2, 0, height * (1 + i * grip) / 2) for i in (-1, 1)]
    return [
        cone("bottom", (0, 0, 0), 0, 0, radius),
        cone("body", (0, 0, 0), height, radius, radius * flare),
        box("handle", (wall + reach, 0, height / 2), (0.05, 0.1, grip * height)),
        *(box("handle", end, (reach, 0.1, 0.05)) for end in ends),
    ]


def vase(rng: Generator) -> list[Surface]:
    foot, belly, neck, lower, upper = rng.uniform((0.15, 0.3, 0.1, 0.3, 0.2), (0.4, 0.5, 0.45, 0.8, 0.6))
    surfaces = [
        cone("bottom", (0, 0, 0), 0, 0, foot),
        cone("body", (0, 0, 0), lower, foot, belly),
        cone("body", (0, 0, lower), upper, belly, neck),
    ]
    if rng.random() < 0.6:
        surfaces.append(cone("neck", (0, 0, lower + upper), rng.uniform(0.1, 0.5), neck, 1.3 * neck))
    return surfaces


def airplane(rng: Generator) -> list[Surface]:
    radius, span, chord, place, fin = rng.uniform((0.08, 1.2, 0.2, -0.2, 0.2), (0.16, 2.4, 0.45, 0.3, 0.45))
    surfaces = [
        cone("body", (0, -1, 0), 1.7, 0.6 * radius, radius, axis=1),
        cone("body", (0, 0.7, 0), 0.3, radius, 0, axis=1),
        box("wing", (0, place, 0), (span, chord, 0.03)),
        box("tail", (0, -0.9, fin / 2), (0.02, 0.2, fin)),
        box("tail", (0, -0.9, fin * rng.integers(2)), (span / 3, 0.15, 0.02)),
    ]
    if rng.random() < 0.6:
        surfaces += [cone("engine", (i * span / 5, place, -0.1), 0.3, 0.07, 0.07, axis=1) for i in (-1, 1)]
    return surfaces


CLASSES = (airplane, bench, chair, lamp, mug, stool, table, vase)
PART_CLASSES = (airplane, chair, lamp, mug, table)


def _draw(surfaces: list[Surface], points: int, rng: Generator) -> tuple[Array, Array]:
    """Points in the unit sphere, a little noisy and rotated a little about z, and the part of each."""
    areas = np.array([surface.area for surface in surfaces])
    counts = rng.multinomial(points, areas / areas.sum())
    cloud = np.concatenate([surface.draw(rng, count) for surface, count in zip(surfaces, counts, strict=True)])
    parts = np.repeat([surface.part for surface in surfaces], counts)
    angle = rng.uniform(-0.3, 0.3)
    cloud[:, :2] = cloud[:, :2] @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    cloud += rng.normal(0, 0.005, cloud.shape)
    cloud -= cloud.mean(axis=0)
    order = rng.permutation(points)
    return cloud[order] / (np.linalg.norm(cloud, axis=1).max() or 1), parts[order]


def make_shapes(count: int, points: int = 512, seed: int = 0) -> Split:
    """Generate a `Split` of objects to classify, such as chairs and mugs. The eight classes come in turn.

    Parameters
    ----------
    count : int
        How many objects to make.
    points : int
        How many points to draw from the surface of each.
    seed : int
        The same seed gives the same objects.

    Examples
    --------
    >>> from minstats.data import make_shapes
    >>> shapes = make_shapes(16, points=100)
    >>> shapes.clouds[0].shape, len(set(shapes.labels))
    ((100, 3), 8)
    """
    rng = np.random.default_rng(seed)
    makers = [CLASSES[i % len(CLASSES)] for i in range(count)]
    return Split(
        clouds=[_draw(make(rng), points, rng)[0] for make in makers],
        labels=np.array([make.__name__ for make in makers]),
        names=[f"{make.__name__}_{i:04d}" for i, make in enumerate(makers)],
    )


def make_shape_parts(count: int, points: int = 512, seed: int = 0) -> Split:
    """Generate a `Split` of objects to segment, in five categories. Each point has a label such as "table/leg".

    Parameters
    ----------
    count : int
        How many objects to make.
    points : int
        How many points to draw from the surface of each.
    seed : int
        The same seed gives the same objects.

    Examples
    --------
    >>> from minstats.data import make_shape_parts
    >>> shapes = make_shape_parts(5, points=100)
    >>> shapes.labels[0].shape, len(set(shapes.categories))
    ((100,), 5)
    """
    rng = np.random.default_rng(seed)
    makers = [PART_CLASSES[i % len(PART_CLASSES)] for i in range(count)]
    drawn = [_draw(make(rng), points, rng) for make in makers]
    categories = [make.__name__ for make in makers]
    return Split(
        clouds=[cloud for cloud, _ in drawn],
        labels=[np.char.add(f"{name}/", parts) for name, (_, parts) in zip(categories, drawn, strict=True)],
        names=[f"{name}_{i:04d}" for i, name in enumerate(categories)],
        categories=categories,
    )
