"""The augmentations that turn, mirror or stretch a whole cloud. Each draws a matrix for every set."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.transforms.clouds import Clouds, identities
from minstats.transforms.orientation import turning_axes
from minstats.transforms.transform import Augmentation


class RandomLinear(Augmentation):
    """A random linear map of each cloud about its centre. `Clouds.mapped` turns the normals with it."""

    on_device = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        if x.dimensions < 2:
            raise MinstatsError(f"{type(self).__name__} needs the coordinates x and y, and these sets have none")
        return x.mapped(self.matrices(len(x), x.dimensions, rng))

    def matrices(self, sets: int, dimensions: int, rng: Generator) -> Array:
        """Draw a matrix for each of so many sets."""
        raise NotImplementedError


def turned(matrices: Array, i: int, j: int, angles: Array) -> Array:
    """Follow each matrix by a rotation of axis i toward axis j."""
    cos = np.cos(angles)[:, None]
    sin = np.sin(angles)[:, None]
    row_i = matrices[:, i]
    row_j = matrices[:, j]
    result = matrices.copy()
    result[:, i] = cos * row_i - sin * row_j
    result[:, j] = sin * row_i + cos * row_j
    return result


@dataclass
class RandomRotate(RandomLinear):
    """Turn each cloud about the up axis, by any angle with equal chance. A flat cloud turns in its plane.

    Parameters
    ----------
    up : {"x", "y", "z"}
        The axis that points up.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = np.array([[-1.0, 0, -2], [1, 0, 2]])
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> start, end = T.RandomRotate().apply(x, rng).clouds()[0]
    >>> float(end[2]), round(float(np.hypot(end[0], end[1])), 6)  # The same height, and as far from the axis.
    (2.0, 1.0)
    """

    up: str = "z"

    def matrices(self, sets: int, dimensions: int, rng: Generator) -> Array:
        i, j = turning_axes(3, self.up) if dimensions == 3 else (0, 1)
        angles = rng.uniform(0, 2 * np.pi, sets)
        return turned(identities(sets, dimensions), i, j, angles)


@dataclass
class RandomTilt(RandomLinear):
    """Tilt each cloud a little: turn it about each axis by an angle from a normal distribution.

    Parameters
    ----------
    angle : float
        The standard deviation of each angle, in radians.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = np.array([[-1.0, 0, -2], [1, 0, 2]])
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> start, end = T.RandomTilt().apply(x, rng).clouds()[0]
    >>> np.allclose(end, cloud[1]), round(float(end @ end), 6)  # It has moved, but is as far from the centre.
    (False, 5.0)
    """

    angle: float = 0.12

    def matrices(self, sets: int, dimensions: int, rng: Generator) -> Array:
        matrices = identities(sets, dimensions)
        for i, j in combinations(range(dimensions), 2):
            matrices = turned(matrices, i, j, rng.normal(0, self.angle, sets))
        return matrices


@dataclass
class RandomMirror(RandomLinear):
    """Swap left and right in half of the clouds: the first axis other than `up` changes its sign.

    Parameters
    ----------
    up : {"x", "y", "z"}
        The axis that points up.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = np.array([[-1.0, 0, -2], [1, 0, 2]])
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> sorted({float(T.RandomMirror().apply(x, rng).clouds()[0][1, 0]) for _ in range(10)})
    [-1.0, 1.0]
    """

    up: str = "z"

    def matrices(self, sets: int, dimensions: int, rng: Generator) -> Array:
        axis = 1 if self.up == "x" else 0
        matrices = identities(sets, dimensions)
        matrices[:, axis, axis] = rng.choice([-1, 1], sets)
        return matrices


@dataclass
class RandomScale(RandomLinear):
    """Make each cloud larger or smaller: multiply it by factor^u, with u uniform in [-1, 1].

    Parameters
    ----------
    factor : float
        The most by which a cloud grows or shrinks.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = np.array([[-1.0, 0, -2], [1, 0, 2]])
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> start, end = T.RandomScale(2).apply(x, rng).clouds()[0]
    >>> bool(1 <= end[2] <= 4), float(end[2] / end[0])  # The proportions stay.
    (True, 2.0)
    """

    factor: float = 1.15

    def matrices(self, sets: int, dimensions: int, rng: Generator) -> Array:
        u = rng.uniform(-1, 1, (sets, 1, 1))
        return np.eye(dimensions) * self.factor**u


@dataclass
class RandomStretch(RandomLinear):
    """Change each cloud's proportions: multiply each axis by its own factor^u, with u uniform in [-1, 1].

    Parameters
    ----------
    factor : float
        The most by which an axis grows or shrinks.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = np.array([[-1.0, 0, -2], [1, 0, 2]])
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> start, end = T.RandomStretch(2).apply(x, rng).clouds()[0]
    >>> bool(1 <= end[2] <= 4), bool(end[2] / end[0] == 2)  # The proportions change.
    (True, False)
    """

    factor: float = 1.2

    def matrices(self, sets: int, dimensions: int, rng: Generator) -> Array:
        u = rng.uniform(-1, 1, (sets, dimensions, 1))
        return np.eye(dimensions) * self.factor**u
