"""The augmentations that displace points or drop them. Each needs a generator, and draws afresh for every set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.transforms.clouds import MADE_UP_ROW, Clouds, positions
from minstats.transforms.sampling import sample
from minstats.transforms.transform import Augmentation, generator_for_points

FEWEST_POINTS = 16  # Resampling goes no lower: with few points, each is part of the shape.
MOST_THINNING = 4  # A training step's sets have up to so many times fewer points than usual.
CLUMP_RADII = (0.03, 0.2)  # The smallest and the largest ball of clutter, beside the cloud's radius of 1.
LEAST_SPREAD = 1e-12  # It is added to a deviation, which is 0 if all the points coincide.


def deviations(x: Clouds) -> Array:
    """Return each cloud's standard deviation along each axis, at each of its points."""
    offsets = x.xyz - x.mean_at_points(x.xyz)
    variances = x.mean(offsets * offsets)
    return (variances**0.5).take(x.layout.owner, axis=1)


def for_some_sets(strengths: Array, share: float, rng: Generator) -> Array:
    """Let each set keep its strength of a change with the chance `share`. The others get 0, and stay as they are."""
    is_chosen = rng.random(len(strengths)) < share
    return np.where(is_chosen, strengths, 0)


def in_unit_ball(count: int, dimensions: int, rng: Generator) -> Array:
    """Draw points evenly from the unit ball, as columns. The volume within r grows as r^d, so r = u^(1 / d)."""
    directions = rng.normal(size=(dimensions, count))
    directions /= np.linalg.norm(directions, axis=0)
    return directions * rng.random(count) ** (1 / dimensions)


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
        shifts = rng.uniform(-self.amount, self.amount, (x.dimensions, len(x)))
        return x.with_channels(x.spatial, x.xyz + x.at_points(shifts) * deviations(x))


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
        noise = generator_for_points(rng).standard_normal((x.dimensions, x.total_points), dtype=x.dtype)
        amounts = for_some_sets(np.full(len(x), self.amount), self.share, rng)
        moves = x.like_points(noise) * x.at_points(amounts) * deviations(x)
        return x.with_channels(x.spatial, x.xyz + moves)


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
        u = for_some_sets(rng.random(len(x)), self.share, rng)
        smallest_share = np.minimum(self.fewest / x.sizes, 1)
        sizes = x.sizes * smallest_share**u  # n (fewest / n)^u
        return sample(x, x.every_set, np.rint(sizes).astype(int), rng)

    def step_sizes(self, sizes: Array, rng: Generator) -> Array:
        """Lower the sizes of one batch's sets by a random factor. They share it, since sets of one size are quicker."""
        factor = MOST_THINNING ** -rng.random()
        fewest = np.minimum(sizes, FEWEST_POINTS)
        return np.maximum((sizes * factor).astype(int), fewest)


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
        offsets, _ = x.centred()
        directions = rng.normal(size=(x.dimensions, len(x)))
        along = (offsets * x.at_points(directions)).sum(axis=0)
        (variance,) = x.mean(along[None] ** 2)
        t = along / x.at_points(np.sqrt(variance) + LEAST_SPREAD)

        # An exponential number exceeds s (t + 1) with the probability min(1, e^(-s (t + 1))).
        s = for_some_sets(rng.uniform(0, self.slope, len(x)), self.share, rng)
        stays = rng.exponential(size=x.total_points) >= x.at_points(s) * (t + 1)
        # A set begins with its rare points. They always stay, and so does the next, so that no cloud is left empty.
        must_stay = positions(x.sizes) <= x.rare[x.layout.owner]
        return x.where(stays | must_stay)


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
        sets = len(x)
        shares = for_some_sets(self.most * rng.random(sets) ** 2, self.share, rng)
        is_moved = rng.random(x.total_points) < shares[x.layout.owner]

        # Each set has a ball for its clutter: the unit ball, or a small one that lies inside it.
        is_clump = rng.random(sets) < self.clumps
        radii = np.where(is_clump, rng.uniform(*CLUMP_RADII, sets), 1)
        centres = in_unit_ball(sets, x.dimensions, rng) * (1 - radii)

        owner = x.layout.owner[is_moved]
        places = centres[:, owner] + radii[owner] * in_unit_ball(len(owner), x.dimensions, rng)
        xyz = x.xyz
        xyz[:, is_moved] = places
        return replace(x.with_channels(x.spatial, xyz), rows=np.where(is_moved, MADE_UP_ROW, x.rows))
