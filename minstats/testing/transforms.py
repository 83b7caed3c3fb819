"""Strategies of transforms. Each moves the first `dimensions` channels of points, and shrinks to a simple one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.errors import MinstatsError


@dataclass(frozen=True)
class Transform(ABC):
    """It acts along the last axis, so on one vector as on a set of them."""

    values: tuple[float, ...]
    dimensions: int = 3

    def __call__(self, x: Array) -> Array:
        moved = np.array(x, float)
        moved[..., : self.dimensions] = self.of(moved[..., : self.dimensions])
        return moved.astype(np.result_type(x, np.float32))

    @abstractmethod
    def of(self, x: Array) -> Array:
        """The transform of those first channels."""


class Rotation(Transform):
    """A rotation about the origin.

    Parameters
    ----------
    values : tuple of float
        The degrees to turn by in the planes of the axes (0, 1), (0, 2), (1, 2) and so on, in that order.
    dimensions : int
        How many channels are coordinates. Later channels are left alone.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Rotation((90, 0, 0))(np.array([1.0, 0, 5])).round()
    array([0., 1., 5.])
    """

    def of(self, x: Array) -> Array:
        for plane, angle in zip(combinations(range(x.shape[-1]), 2), np.radians(self.values), strict=False):
            cos, sin = np.cos(angle), np.sin(angle)
            x[..., plane] = x[..., plane] @ [[cos, sin], [-sin, cos]]
        return x


class Reflection(Transform):
    """A reflection in a plane through the origin.

    Parameters
    ----------
    values : tuple of float
        The normal of the plane.
    dimensions : int
        How many channels are coordinates. Later channels are left alone.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Reflection((1, 0, 0))(np.array([1.0, 2, 3]))
    array([-1.,  2.,  3.])
    """

    def of(self, x: Array) -> Array:
        normal = np.array(self.values[: x.shape[-1]], float)
        return x - 2 * x @ np.outer(normal, normal) / (normal @ normal or 1)


class Translation(Transform):
    """A shift of all the points.

    Parameters
    ----------
    values : tuple of float
        The shift along each axis.
    dimensions : int
        How many channels are coordinates. Later channels are left alone.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Translation((1, 0, 0))(np.array([1.0, 2, 3]))
    array([2., 2., 3.])
    """

    def of(self, x: Array) -> Array:
        return x + self.values[: x.shape[-1]]


class Scaling(Transform):
    """A scaling about the origin.

    Parameters
    ----------
    values : tuple of float
        Its one entry is the factor.
    dimensions : int
        How many channels are coordinates. Later channels are left alone.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Scaling((2,))(np.array([1.0, 2, 3]))
    array([2., 4., 6.])
    """

    def of(self, x: Array) -> Array:
        return x * self.values[0]


def _of(kind: type[Transform], values: Sequence[float], count: int, dimensions: int) -> st.SearchStrategy[Transform]:
    return st.tuples(*[st.sampled_from(values)] * count).filter(any).map(lambda own: kind(own, dimensions))


def rotations(dimensions: int = 3, *, about: str | None = None) -> st.SearchStrategy[Transform]:
    """A Hypothesis strategy of rotations about the origin.

    Parameters
    ----------
    dimensions : int
        How many channels are coordinates. Later channels are left alone. With 2, the rotations are about the z axis.
    about : {"x", "y", "z"}, optional
        The one axis to turn about, such as the vertical. By default the rotations are about any axis.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_invariant(lambda x: x[:, 1].max(), testing.rotations(about="y"), examples=5).verdict
    'holds'
    """
    angles, planes = [30, 0, 90, 180, -47, 113, 7, -151], {"z": (1, 0, 0), "y": (0, 1, 0), "x": (0, 0, 1)}
    if about is None:
        return _of(Rotation, angles, dimensions * (dimensions - 1) // 2, dimensions)
    if about not in planes or dimensions != 3:
        raise MinstatsError(f'a rotation about an axis needs 3 dimensions and "x", "y" or "z", not {about!r}')
    return st.sampled_from([Rotation(tuple(angle * i for i in planes[about])) for angle in angles if angle])


def reflections(dimensions: int = 3) -> st.SearchStrategy[Transform]:
    """A Hypothesis strategy of reflections in planes through the origin.

    Parameters
    ----------
    dimensions : int
        How many channels are coordinates. Later channels are left alone.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_equivariant("mean", testing.reflections(), examples=5).verdict
    'holds'
    """
    return _of(Reflection, [0, 1, -1, 0.3, 2], dimensions, dimensions)


def translations(dimensions: int = 3) -> st.SearchStrategy[Transform]:
    """A Hypothesis strategy of shifts of all the points.

    Parameters
    ----------
    dimensions : int
        How many channels are coordinates. Later channels are left alone.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_invariant("moment2", testing.translations(), examples=5).verdict
    'holds'
    """
    return _of(Translation, [1, 0, -0.3, 1000], dimensions, dimensions)


def scalings(dimensions: int = 3) -> st.SearchStrategy[Transform]:
    """A Hypothesis strategy of scalings by one positive factor.

    Parameters
    ----------
    dimensions : int
        How many channels are coordinates. Later channels are left alone.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_equivariant("max", testing.scalings(), examples=5).verdict
    'holds'
    """
    return _of(Scaling, [2, 0.3, 10, 0.001, 1000], 1, dimensions)
