"""Making a model blind to the way a cloud is turned."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.transforms.clouds import Clouds, identities
from minstats.transforms.standard_scores import location_and_scale, standardize
from minstats.transforms.transform import Transform, learned

NOISE_SHAPE = (4, 3)  # A frame's noise has three rows for the second moments, and one for the third.
NO_NOISE = np.zeros((1, *NOISE_SHAPE))
LEAST_CLOUD_NORM = 1e-300  # It is added to the norm of a cloud's offsets, which is 0 if all the points coincide.
LEAST_AXIS_VARIANCE = 1e-9  # It is added to the variance along an axis, which is 0 across a flat cloud.


def shape_moments(x: Clouds) -> tuple[Array, Array]:
    """Return E[p_i p_j] and E[p_i p_j p_k] for each set, once it is centred and has a root-mean-square radius of 1."""
    d = x.dimensions
    offsets, _ = x.centred()
    offsets = offsets.astype(float) * x.inlier  # An outlier adds nothing to any sum.
    second = np.empty((len(x), d, d))
    third = np.empty((len(x), d, d, d))
    for columns in x.by_size():
        sets = x.layout.owner[columns[:, 0]]
        # Scaled so that its squares add up to 1, a set is q = p / sqrt(n), where p has a root-mean-square radius of 1.
        # Then E[p_i p_j] = sum q_i q_j, and E[p_i p_j p_k] = sqrt(n) sum q_i q_j q_k.
        q = offsets.take(columns, axis=1).swapaxes(0, 1)  # (sets, axes, points)
        q /= np.sqrt((q * q).sum(axis=(1, 2), keepdims=True)) + LEAST_CLOUD_NORM
        second[sets] = q @ q.mT
        third[sets] = np.stack([(q * q[:, [i]]) @ q.mT for i in range(d)], axis=1)
    n = x.count(x.inlier)
    return second, third * np.sqrt(n)[:, None, None, None]


def turning_axes(dimensions: int, up: str | None) -> list[int]:
    """Return the axes that move when a cloud turns about `up`. A flat cloud turns in its plane."""
    return [axis for axis in range(dimensions) if dimensions < 3 or "xyz"[axis] != up]


def longest_first(covariances: Array) -> tuple[Array, Array]:
    """Return each covariance's eigenvalues, the largest first, and a matrix whose rows are their eigenvectors."""
    variances, vectors = np.linalg.eigh(covariances)
    return variances[:, ::-1], vectors[:, :, ::-1].mT


def reversed_where(is_reversed: Array, axes: Array) -> Array:
    """Return the (sets, axes, coordinates) directions, with some of them pointing the other way."""
    return np.where(is_reversed[:, :, None], -axes, axes)


def principal_axes(second: Array, third: Array, noise: Array) -> Array:
    """Return a rotation for each set, whose rows are the axes that its second and third moments give it."""
    sets, d, _ = second.shape
    covariance_noise = noise[:, :d, :d]
    skew_noise = noise[:, -1, :d]

    # The axes are the eigenvectors of D C D^T, where C is the covariance and D = I + noise / 2 distorts the cloud.
    distortion = np.eye(d) + covariance_noise / 2
    variances, axes = longest_first(distortion @ second @ distortion.mT)

    # An eigenvector's own sign is arbitrary. Point each so that its skew, E[(v . p)^3] / variance^1.5, is positive.
    cubes = np.einsum("sijk,sai,saj,sak->sa", third, axes, axes, axes)
    skew = cubes / (variances + LEAST_AXIS_VARIANCE) ** 1.5
    axes = reversed_where(skew < 0, axes)

    # Noise may then reverse an axis whose skew is faint.
    noisy_skew = abs(skew) + skew_noise
    axes = reversed_where(noisy_skew < 0, axes)

    # A determinant of -1 would mirror the cloud, so the axis with the faintest skew gives way.
    faintest = abs(noisy_skew).argmin(axis=1)
    handedness = np.sign(np.linalg.det(axes))
    axes[np.arange(sets), faintest] *= handedness[:, None]
    return axes


@dataclass
class PrincipalAxes(Transform):
    """Turn each cloud onto its own axes, so that the way it lay no longer matters.

    The axes are the eigenvectors v of the covariance, the longest first. Each points the way that makes the third
    moment E[(v . p)^3] positive. If that would mirror the cloud, the axis with the faintest third moment is reversed,
    so a left hand stays a left hand. The cloud turns about its centre, and its normals turn with it.

    A round shape has no clear axes, and a symmetric one no clear signs, so two shapes of one kind may get different
    frames. Training therefore adds noise to the moments, and a prediction is averaged over several such frames.

    Parameters
    ----------
    up : {None, "x", "y", "z"}
        An axis that stays as it is. The cloud then turns only about that one.
    frames : int
        How many frames a prediction is averaged over.
    noise : float
        The deviation of the noise, relative to the moments' own scale.
    points : int, optional
        In a prediction, `Neighbourhoods` then describes only so many points in each frame, and other points in the
        next. By default it describes every point in every frame.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> cloud = np.random.default_rng(0).exponential([1, 2, 3], (200, 3))
    >>> turned = cloud[:, [1, 2, 0]]
    >>> pipeline = T.Compose([T.UnitSphere(), T.PrincipalAxes()]).fit([cloud])
    >>> np.allclose(*pipeline([cloud, turned]).clouds())
    True
    """

    up: str | None = None
    frames: int = 4
    noise: float = 0.1
    points: int | None = None
    after_augmenting = True

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        noise = rng.normal(size=(len(x), *NOISE_SHAPE)) if rng else NO_NOISE
        return x.mapped(self.rotations(*shape_moments(x), noise))

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        x = replace(self.apply(x), needed=self.points or x.needed)
        yield x
        # The noise is the same for every set, and is added in the cloud's own frame, so it keeps the invariance.
        second, third = shape_moments(x)
        noises = np.random.default_rng(0).normal(size=(self.frames - 1, 1, *NOISE_SHAPE))
        for frame, noise in enumerate(noises, 1):
            rotated = x.mapped(self.rotations(second, third, noise))
            yield replace(rotated, turn=frame if self.points else 0)

    def rotations(self, second: Array, third: Array, noise: Array) -> Array:
        """Return a matrix for each set, whose rows are its axes, given its `shape_moments` and standard noise."""
        sets, d, _ = second.shape
        free = turning_axes(d, self.up)
        free_pairs = (..., *np.ix_(free, free))
        free_triples = (..., *np.ix_(free, free, free))
        rotations = identities(sets, d)
        rotations[free_pairs] = principal_axes(second[free_pairs], third[free_triples], self.noise * noise)
        return rotations


@dataclass
class Distance(Transform):
    """Add each point's distance from the origin as a channel. After `UnitSphere`, the origin is the cloud's centre.

    Turning the cloud does not change this distance, so the net can rely on it even where a cloud's axes are unclear.
    The new channel is standardised.

    Parameters
    ----------
    tail : float
        As in `Standardize`.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = np.random.default_rng(0).normal(size=(4, 20, 3))
    >>> T.Compose([T.Distance()]).fit(clouds).channels
    4
    """

    tail: float = 6
    scaling: Array = learned()

    def fit(self, x: Clouds) -> None:
        self.scaling = location_and_scale(distances(x))

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        return x.with_more_channels(standardize(distances(x), self.scaling, self.tail))


def distances(x: Clouds) -> Array:
    """Return each point's distance from the origin, as one channel."""
    return np.linalg.norm(x.xyz, axis=0, keepdims=True)


@dataclass
class HideCoordinates(Transform):
    """Set x, y and z to 0, so that the net cannot tell how a cloud was turned.

    Put it after `Neighbourhoods` with `invariant=True`. The net then knows a cloud only by the distances within it.

    Parameters
    ----------
    radial : bool
        Whether x becomes the point's distance from the origin, which turning does not change either.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = [np.array([[1.0, 2, 3, 4]])]
    >>> T.Compose([T.HideCoordinates()]).fit(clouds)(clouds).clouds()[0].tolist()
    [[0.0, 0.0, 0.0, 4.0]]
    """

    radial: bool = False

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        hidden = x.with_channels(x.spatial, 0)
        if self.radial:
            hidden.points[x.spatial[0]] = distances(x)
        return hidden
