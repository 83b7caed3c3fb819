"""Strategies of transforms. Each moves the first `dimensions` channels of points, and shrinks to a simple one."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array


@dataclass(frozen=True)
class Transform:
    """It acts along the last axis, so on one vector as on a set of them."""

    values: tuple[float, ...]
    dimensions: int = 3

    def __call__(self, x: Array) -> Array:
        moved = np.array(x, float)
        moved[..., : self.dimensions] = self.of(moved[..., : self.dimensions])
        return moved.astype(np.result_type(x, np.float32))

    def of(self, x: Array) -> Array:
        raise NotImplementedError


class Rotation(Transform):
    """By these degrees in the planes of the axes (0, 1), (0, 2), (1, 2) and so on, in turn."""

    def of(self, x: Array) -> Array:
        for (i, j), angle in zip(combinations(range(x.shape[-1]), 2), np.radians(self.values), strict=False):
            u, v = x[..., i].copy(), x[..., j].copy()
            x[..., i], x[..., j] = np.cos(angle) * u - np.sin(angle) * v, np.sin(angle) * u + np.cos(angle) * v
        return x


class Reflection(Transform):
    """In the plane through the origin that has this normal."""

    def of(self, x: Array) -> Array:
        normal = np.array(self.values[: x.shape[-1]], float)
        return x - 2 * (x * normal).sum(axis=-1, keepdims=True) * normal / (normal @ normal or 1)


class Translation(Transform):
    def of(self, x: Array) -> Array:
        return x + self.values[: x.shape[-1]]


class Scaling(Transform):
    def of(self, x: Array) -> Array:
        return x * self.values[0]


def _of(kind: type[Transform], values: list[float], count: int, dimensions: int) -> st.SearchStrategy[Transform]:
    return st.tuples(*[st.sampled_from(values)] * count).filter(any).map(lambda own: kind(own, dimensions))


def rotations(dimensions: int = 3) -> st.SearchStrategy[Transform]:
    """About the origin. With two dimensions, that is about the z axis."""
    return _of(Rotation, [30, 0, 90, 180, -47, 113, 7, -151], dimensions * (dimensions - 1) // 2, dimensions)


def reflections(dimensions: int = 3) -> st.SearchStrategy[Transform]:
    return _of(Reflection, [0, 1, -1, 0.3, 2], dimensions, dimensions)


def translations(dimensions: int = 3) -> st.SearchStrategy[Transform]:
    return _of(Translation, [1, 0, -0.3, 1000], dimensions, dimensions)


def scalings(dimensions: int = 3) -> st.SearchStrategy[Transform]:
    """By one positive factor."""
    return _of(Scaling, [2, 0.3, 10], 1, dimensions)
