"""Strategies of transforms. Each moves the first `dimensions` channels of points, and shrinks to a simple one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.errors import MinstatsError

ANGLES = (30, 0, 90, 180, -47, 113, 7, -151)  # In degrees. A counterexample shrinks toward the first.
# For each axis, a 1 marks which of a Rotation's three angles turns about it.
PLANE_ABOUT = {"z": (1, 0, 0), "y": (0, 1, 0), "x": (0, 0, 1)}


@dataclass(frozen=True)
class Transform(ABC):
    """A change of the points. It acts along the last axis, so on one vector as on a set of them."""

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
        planes = combinations(range(x.shape[-1]), 2)
        for plane, angle in zip(planes, np.radians(self.values), strict=False):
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
        squared_length = normal @ normal or 1
        return x - 2 * x @ np.outer(normal, normal) / squared_length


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


def drawn_from(
    kind: type[Transform], values: Sequence[float], count: int, dimensions: int
) -> st.SearchStrategy[Transform]:
    """Return a strategy of transforms with `count` of these values, which are never all zero."""
    tuples = st.tuples(*[st.sampled_from(values)] * count)
    return tuples.filter(any).map(lambda drawn: kind(drawn, dimensions))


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
    if about is None:
        planes = math.comb(dimensions, 2)
        return drawn_from(Rotation, ANGLES, planes, dimensions)
    if about not in PLANE_ABOUT or dimensions != 3:
        raise MinstatsError(f'a rotation about an axis needs 3 dimensions and "x", "y" or "z", not {about!r}')
    turns = [tuple(angle * share for share in PLANE_ABOUT[about]) for angle in ANGLES if angle]
    return st.sampled_from([Rotation(turn) for turn in turns])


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
    return drawn_from(Reflection, [0, 1, -1, 0.3, 2], dimensions, dimensions)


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
    return drawn_from(Translation, [1, 0, -0.3, 1000], dimensions, dimensions)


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
    return drawn_from(Scaling, [2, 0.3, 10, 0.001, 1000], 1, dimensions)
