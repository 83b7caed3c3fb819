"""Generated objects with named parts: data that needs no download. z is up.

An object is a list of simple surfaces, and points are drawn from them by area. Proportions vary widely
and many parts are optional, so that some classes overlap: a low-backed chair is nearly a stool.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from numpy.random import Generator

from minstats.data.cloud import Array
from minstats.data.dataset import Split

Point = tuple[float, float, float]

MOST_TURN = 0.3  # In radians about z, so that the objects are not all perfectly aligned.
SCANNER_NOISE = 0.005  # The deviation of each coordinate.


@dataclass(frozen=True)
class Surface:
    """A piece of an object: the part that it belongs to, its area, and how to draw points from it uniformly."""

    part: str
    area: float
    draw: Callable[[Generator, int], Array]


def box(part: str, centre: Point, size: Point) -> Surface:
    """Make the six faces of a box that lies along the axes."""
    x, y, z = size
    cumulative_areas = np.cumsum([y * z, x * z, x * y])  # Of one face across each axis.

    def draw(rng: Generator, count: int) -> Array:
        # A point inside the unit cube, pushed out to one of the two faces along an axis chosen by area.
        points = rng.random((count, 3)) - 0.5
        axis = np.searchsorted(cumulative_areas, rng.random(count) * cumulative_areas[-1])
        rows = np.arange(count)
        points[rows, axis] = np.copysign(0.5, points[rows, axis])
        placed: Array = points * size + centre
        return placed

    return Surface(part, 2 * cumulative_areas[-1], draw)


def cone(part: str, base: Point, length: float, start_radius: float, end_radius: float, axis: int = 2) -> Surface:
    """Make the side of a cone that is cut off at two radii. Equal radii give a tube, and no length gives a disc.

    It runs from `base` along `axis`, which by default is z.
    """

    def draw(rng: Generator, count: int) -> Array:
        # Area grows with the radius, so it is the radius squared that is uniform.
        along = rng.random(count)
        radius = np.sqrt(start_radius**2 + along * (end_radius**2 - start_radius**2))
        if start_radius != end_radius:
            along = (radius - start_radius) / (end_radius - start_radius)
        angle = rng.uniform(0, 2 * np.pi, count)
        points = np.stack([radius * np.cos(angle), radius * np.sin(angle), along * length], axis=1)
        turned = np.roll(points, axis - 2, axis=1)  # The length moves from column 2 to column `axis`.
        placed: Array = turned + base
        return placed

    return Surface(part, np.pi * (start_radius + end_radius) * np.hypot(length, end_radius - start_radius), draw)


def legs(rng: Generator, width: float, depth: float, height: float) -> list[Surface]:
    """Make four legs, two side panels, or one column on a foot."""
    style = rng.random()
    thickness = rng.uniform(0.04, 0.1)
    x = rng.uniform(0.36, 0.46) * width
    y = rng.uniform(0.36, 0.46) * depth
    if style < 0.6:
        corners = [(i * x, j * y, height / 2) for i in (-1, 1) for j in (-1, 1)]
        return [box("leg", corner, (thickness, thickness, height)) for corner in corners]
    if style < 0.8:
        return [box("leg", (i * x, 0, height / 2), (0.03, 2 * y, height)) for i in (-1, 1)]
    return [cone("leg", (0, 0, 0), height, thickness, thickness), cone("leg", (0, 0, 0), 0.04, y, thickness)]


def table(rng: Generator) -> list[Surface]:
    width = rng.uniform(0.8, 1.9)
    depth = rng.uniform(0.6, 1.1)
    height = rng.uniform(0.45, 0.9)
    surfaces = [box("top", (0, 0, height), (width, depth, 0.05)), *legs(rng, width, depth, height)]
    if rng.random() < 0.3:
        surfaces.append(box("shelf", (0, 0, rng.uniform(0.2, 0.6) * height), (0.8 * width, 0.7 * depth, 0.02)))
    return surfaces


def _seat(rng: Generator, width: float, depth: float, height: float, back: float) -> list[Surface]:
    """Make a seat on legs, with a back of this height unless that is 0. A high back may come with arms."""
    surfaces = [box("seat", (0, 0, height), (width, depth, rng.uniform(0.04, 0.12)))]
    if back:
        surfaces.append(box("back", (0, depth / 2, height + back / 2), (width, 0.05, back)))
    if back > 0.25 and rng.random() < 0.4:
        surfaces += [box("arm", (i * width / 2, 0, height + 0.22), (0.07, depth, 0.05)) for i in (-1, 1)]
    return surfaces + legs(rng, width, depth, height)


def chair(rng: Generator) -> list[Surface]:
    width = rng.uniform(0.42, 0.85)
    depth = rng.uniform(0.42, 0.65)
    height = rng.uniform(0.35, 0.65)
    back = rng.uniform(0.18, 0.75)
    return _seat(rng, width, depth, height, back)


def stool(rng: Generator) -> list[Surface]:
    width = rng.uniform(0.35, 0.6)
    height = rng.uniform(0.4, 0.9)
    back = rng.uniform(0.08, 0.24) if rng.random() < 0.4 else 0
    depth = width * rng.uniform(0.8, 1.1)
    return _seat(rng, width, depth, height, back)


def bench(rng: Generator) -> list[Surface]:
    width = rng.uniform(0.8, 2.0)
    depth = rng.uniform(0.35, 0.6)
    height = rng.uniform(0.35, 0.55)
    back = rng.uniform(0.2, 0.55) if rng.random() < 0.7 else 0
    return _seat(rng, width, depth, height, back)


def lamp(rng: Generator) -> list[Surface]:
    foot = rng.uniform(0.12, 0.3)
    height = rng.uniform(0.3, 1.3)
    shade = rng.uniform(0.15, 0.45)
    rim = rng.uniform(0.15, 0.4)
    taper = rng.uniform(0.2, 1)
    pole = rng.uniform(0.02, 0.06)
    return [
        cone("base", (0, 0, 0), rng.uniform(0.02, 0.15), foot, pole),
        cone("pole", (0, 0, 0), height, pole, pole),
        cone("shade", (0, 0, height - shade / 4), shade, rim, rim * taper),
    ]


def mug(rng: Generator) -> list[Surface]:
    radius = rng.uniform(0.3, 0.5)
    height = rng.uniform(0.6, 1.3)
    flare = rng.uniform(0.95, 1.25)  # The top's radius over the bottom's.
    reach = rng.uniform(0.15, 0.4)  # How far the handle stands from the wall.
    grip = rng.uniform(0.4, 0.7)  # The handle's share of the height.
    wall = radius * (1 + flare) / 2
    ends = [(wall + reach / 2, 0, height * (1 + i * grip) / 2) for i in (-1, 1)]
    return [
        cone("bottom", (0, 0, 0), 0, 0, radius),
        cone("body", (0, 0, 0), height, radius, radius * flare),
        box("handle", (wall + reach, 0, height / 2), (0.05, 0.1, grip * height)),
        *(box("handle", end, (reach, 0.1, 0.05)) for end in ends),
    ]


def vase(rng: Generator) -> list[Surface]:
    foot = rng.uniform(0.15, 0.4)
    belly = rng.uniform(0.3, 0.5)
    neck = rng.uniform(0.1, 0.45)
    lower = rng.uniform(0.3, 0.8)  # The heights below and above the belly.
    upper = rng.uniform(0.2, 0.6)
    surfaces = [
        cone("bottom", (0, 0, 0), 0, 0, foot),
        cone("body", (0, 0, 0), lower, foot, belly),
        cone("body", (0, 0, lower), upper, belly, neck),
    ]
    if rng.random() < 0.6:
        surfaces.append(cone("neck", (0, 0, lower + upper), rng.uniform(0.1, 0.5), neck, 1.3 * neck))
    return surfaces


def airplane(rng: Generator) -> list[Surface]:
    radius = rng.uniform(0.08, 0.16)
    span = rng.uniform(1.2, 2.4)
    chord = rng.uniform(0.2, 0.45)
    place = rng.uniform(-0.2, 0.3)  # Of the wings, along the body.
    fin = rng.uniform(0.2, 0.45)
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


CLASSIFIED_OBJECTS = (airplane, bench, chair, lamp, mug, stool, table, vase)
SEGMENTED_OBJECTS = (airplane, chair, lamp, mug, table)


def _draw(surfaces: list[Surface], points: int, rng: Generator) -> tuple[Array, Array]:
    """Draw points in the unit sphere, a little noisy and turned a little about z, and give the part of each."""
    areas = np.array([surface.area for surface in surfaces])
    counts = rng.multinomial(points, areas / areas.sum())
    cloud = np.concatenate([surface.draw(rng, count) for surface, count in zip(surfaces, counts, strict=True)])
    parts = np.repeat([surface.part for surface in surfaces], counts)
    angle = rng.uniform(-MOST_TURN, MOST_TURN)
    cos = np.cos(angle)
    sin = np.sin(angle)
    cloud[:, :2] = cloud[:, :2] @ [[cos, sin], [-sin, cos]]
    cloud += rng.normal(0, SCANNER_NOISE, cloud.shape)
    cloud -= cloud.mean(axis=0)
    order = rng.permutation(points)
    radius = np.linalg.norm(cloud, axis=1).max() or 1
    return cloud[order] / radius, parts[order]


def _generate(makers: Sequence[Callable[[Generator], list[Surface]]], count: int, points: int, seed: int) -> Split:
    """Make objects of each kind in turn. A point's label is its part, and an object's category is its kind."""
    rng = np.random.default_rng(seed)
    clouds = []
    labels = []
    names = []
    kinds = []
    for i, make in zip(range(count), cycle(makers)):
        cloud, parts = _draw(make(rng), points, rng)
        kind = make.__name__
        clouds.append(cloud)
        labels.append(np.char.add(f"{kind}/", parts))
        names.append(f"{kind}_{i:04d}")
        kinds.append(kind)
    return Split(clouds, labels, names, kinds)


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
    objects = _generate(CLASSIFIED_OBJECTS, count, points, seed)
    return Split(objects.clouds, np.array(objects.categories), objects.names)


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
    return _generate(SEGMENTED_OBJECTS, count, points, seed)
