"""Random changes to training clouds. Each needs a random generator, and draws afresh for every set."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.transforms.clouds import Clouds
from minstats.transforms.sampling import sample
from minstats.transforms.transform import Augmentation, generator_for_points

FEWEST_POINTS = 16  # Resampling goes no lower: with few points, each is part of the shape.


class RandomLinear(Augmentation):
    """A random linear map of each cloud about its centre. `Clouds.mapped` turns the normals with it."""

    on_device = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        if len(x.spatial) < 2:
            raise MinstatsError(f"{type(self).__name__} needs the coordinates x and y, and these sets have none")
        return x.mapped(self.matrices(np.tile(np.eye(len(x.spatial)), (len(x), 1, 1)), rng))

    def matrices(self, identities: Array, rng: Any) -> Array:
        """A matrix for each set, given an identity matrix for each."""
        raise NotImplementedError


def turned(matrices: Array, i: int, j: int, angles: Array) -> Array:
    """Each matrix, followed by a rotation of axis i toward axis j."""
    result, cos, sin = matrices.copy(), np.cos(angles)[:, None], np.sin(angles)[:, None]
    result[:, i], result[:, j] = (
        cos * matrices[:, i] - sin * matrices[:, j],
        sin * matrices[:, i] + cos * matrices[:, j],
    )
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

    def matrices(self, identities: Array, rng: Any) -> Array:
        i, j = [axis for axis in range(3) if "xyz"[axis] != self.up] if identities.shape[1] == 3 else (0, 1)
        return turned(identities, i, j, rng.uniform(0, 2 * np.pi, len(identities)))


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

    def matrices(self, identities: Array, rng: Any) -> Array:
        for i, j in combinations(range(identities.shape[1]), 2):
            identities = turned(identities, i, j, rng.normal(0, self.angle, len(identities)))
        return identities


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

    def matrices(self, identities: Array, rng: Any) -> Array:
        axis = int(self.up == "x")
        identities[:, axis, axis] = rng.choice([-1, 1], len(identities))
        return identities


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

    def matrices(self, identities: Array, rng: Any) -> Array:
        return identities * self.factor ** rng.uniform(-1, 1, (len(identities), 1, 1))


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

    def matrices(self, identities: Array, rng: Any) -> Array:
        return identities * self.factor ** rng.uniform(-1, 1, (*identities.shape[:2], 1))


def deviations(x: Clouds) -> Array:
    """Each cloud's standard deviation along each axis, at each of its points."""
    offsets = x.xyz - x.mean(x.xyz).take(x.layout.owner, axis=1)
    return (x.mean(offsets * offsets) ** 0.5).take(x.layout.owner, axis=1)


@dataclass
class RandomShift(Augmentation):
    """Move each cloud as a whole, by a small random distance along each axis.

    Parameters
    ----------
    amount : float
        The longest move along an axis, as a share of the cloud's standard deviation along it.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = np.array([[-1.0, 0, -2], [1, 0, 2]])
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> start, end = T.RandomShift().apply(x, rng).clouds()[0]
    >>> np.allclose(end, cloud[1]), (end - start).round(6).tolist()  # Both points have moved together.
    (False, [2.0, 0.0, 4.0])
    """

    amount: float = 0.2
    on_device = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        shifts = x.at_points(rng.uniform(-self.amount, self.amount, (len(x.spatial), len(x))))
        return x.with_channels(x.spatial, x.xyz + shifts * deviations(x))


@dataclass
class Jitter(Augmentation):
    """Move each point a little, by adding normal noise to its coordinates.

    Parameters
    ----------
    amount : float
        The noise's standard deviation, as a share of the cloud's own along that axis.
    share : float
        The share of the clouds that get noise. If all did, the net would never see a flat face or a repeated point.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = rng.uniform(-0.5, 0.5, (1000, 3))
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> noise = T.Jitter(0.1, share=1).apply(x, rng).clouds()[0] - cloud
    >>> round(float(noise.std() / cloud.std()), 2)
    0.1
    """

    amount: float = 0.03
    share: float = 0.5
    is_noise = on_device = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        noise = generator_for_points(rng).standard_normal((len(x.spatial), len(x.rows)), dtype=x.dtype)
        amounts = x.at_points(self.amount * (rng.random(len(x)) < self.share))
        return x.with_channels(x.spatial, x.xyz + x.like_points(noise) * amounts * deviations(x))


@dataclass
class RandomResample(Augmentation):
    """Keep fewer points of a cloud, so that the net learns to ignore density.

    A cloud of n points keeps n^(1 - u) fewest^u of them, with u uniform in [0, 1]. With this among its augmentations,
    `Batches` also draws fewer points in some steps, down to a quarter of the usual number.

    Parameters
    ----------
    fewest : int
        The fewest points that a cloud keeps.
    share : float
        The share of the clouds that lose points.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = rng.uniform(-0.5, 0.5, (1000, 3))
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> 64 <= len(T.RandomResample(fewest=64, share=1).apply(x, rng).clouds()[0]) < 1000
    True
    """

    fewest: int = 64
    share: float = 2 / 3
    is_noise = on_device = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        u = rng.random(len(x)) * (rng.random(len(x)) < self.share)
        sizes = x.sizes * np.minimum(self.fewest / x.sizes, 1) ** u
        return sample(x, np.arange(len(x)), np.rint(sizes).astype(int), rng)

    def step_sizes(self, sizes: Array, rng: Any) -> Array:
        """One factor serves a whole batch, since sets of one size are quicker to work on."""
        return np.maximum((sizes * 4 ** -rng.random()).astype(int), np.minimum(sizes, FEWEST_POINTS))


@dataclass
class UnevenDensity(Augmentation):
    """Drop more and more points along a random direction, as a scan grows sparse away from the scanner.

    A point that lies t standard deviations along that direction stays with probability min(1, e^(-s (t + 1))). Each
    cloud has its own s, which is uniform between 0 and `slope`.

    Parameters
    ----------
    slope : float
        How steeply the density may fall.
    share : float
        The share of the clouds that lose points.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = rng.uniform(-0.5, 0.5, (1000, 3))
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> len(T.UnevenDensity(share=1).apply(x, rng).clouds()[0]) < 1000
    True
    """

    slope: float = 0.7
    share: float = 0.5
    is_noise = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        along = (x.centred()[0] * x.at_points(rng.normal(size=(len(x.spatial), len(x))))).sum(axis=0)
        t = along / x.at_points(np.sqrt(x.mean(along[None] ** 2)[0]) + 1e-12)
        slopes = rng.uniform(0, self.slope, len(x)) * (rng.random(len(x)) < self.share)
        kept = rng.exponential(size=len(t)) >= x.at_points(slopes) * (t + 1)
        return x.where(kept | (np.arange(len(t)) <= (x.starts + x.rare)[x.layout.owner]))


@dataclass
class Clutter(Augmentation):
    """Move some points to random places, so that the net learns to ignore outliers.

    The places lie in the unit ball, so the pipeline needs `UnitSphere`. A segmenter is not asked to label these points.

    Parameters
    ----------
    most : float
        The largest share of a cloud's points that move. The share is `most` times u^2, with u uniform in [0, 1].
    share : float
        The share of the clouds in which points move.
    clumps : float
        In this share of those clouds, the moved points all go into one small ball.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> rng = np.random.default_rng(0)
    >>> cloud = rng.uniform(-0.5, 0.5, (1000, 3))
    >>> x = T.Compose().fit([cloud])([cloud])
    >>> cluttered = T.Clutter(most=0.5, share=1).apply(x, rng).clouds()[0]
    >>> 0 < float((cluttered != cloud).any(axis=1).mean()) < 0.5
    True
    """

    most: float = 0.1
    share: float = 0.5
    clumps: float = 0.25
    is_noise = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        def in_ball(count: int) -> Array:
            directions = rng.normal(size=(len(x.spatial), count))
            return directions / np.linalg.norm(directions, axis=0) * rng.random(count) ** (1 / len(x.spatial))

        shares = self.most * rng.random(len(x)) ** 2 * (rng.random(len(x)) < self.share)
        moved = rng.random(len(x.rows)) < shares[x.layout.owner]
        owner, xyz = x.layout.owner[moved], x.xyz
        radii = np.where(rng.random(len(x)) < self.clumps, rng.uniform(0.03, 0.2, len(x)), 1)
        xyz[:, moved] = (in_ball(len(x)) * (1 - radii))[:, owner] + radii[owner] * in_ball(len(owner))
        return replace(x.with_channels(x.spatial, xyz), rows=np.where(moved, -1, x.rows))
