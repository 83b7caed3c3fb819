"""Making a model blind to the way a cloud is turned."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.transforms.clouds import Clouds
from minstats.transforms.standard_scores import location_and_scale, standardize
from minstats.transforms.transform import Transform, learned


def shape_moments(x: Clouds) -> tuple[Array, Array]:
    """E[p_i p_j] and E[p_i p_j p_k] for each set, once it is centred and has a root-mean-square radius of 1."""
    p, d = x.centred()[0].astype(float) * x.inlier, len(x.spatial)
    second, third = np.empty((len(x), d, d)), np.empty((len(x), d, d, d))
    for columns in x.by_size():
        sets, own = x.layout.owner[columns[:, 0]], p.take(columns, axis=1).swapaxes(0, 1)
        own /= np.sqrt((own * own).sum(axis=(1, 2), keepdims=True)) + 1e-300
        second[sets] = own @ own.swapaxes(1, 2)
        third[sets] = np.stack([own * own[:, [i]] @ own.swapaxes(1, 2) for i in range(d)], axis=1)
    return second, third * np.sqrt(x.count(x.inlier))[:, None, None, None]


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

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        return x.mapped(self.rotations(*shape_moments(x), rng and rng.normal(size=(len(x), 4, 3))))

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        x = replace(self.apply(x), needed=self.points or x.needed)
        yield x
        # The noise is the same for every set, and is added in the cloud's own frame, so it keeps the invariance.
        moments = shape_moments(x)
        noises = np.random.default_rng(0).normal(size=(self.frames - 1, 1, 4, 3))
        for frame, noise in enumerate(noises, 1):
            yield replace(x.mapped(self.rotations(*moments, noise)), turn=frame if self.points else 0)

    def rotations(self, second: Array, third: Array, noise: Array = None) -> Array:
        """A matrix for each set, whose rows are its axes. Three rows of `noise` go to `second` and one to `third`."""
        d = second.shape[1]
        free = np.array([axis for axis in range(d) if d < 3 or "xyz"[axis] != self.up])
        second, third = second[:, free[:, None], free], third[:, free[:, None, None], free[:, None], free]
        noise = self.noise * (np.zeros((1, 4, 3)) if noise is None else noise)[:, :, : len(free)]
        distortion = np.eye(len(free)) + noise[:, : len(free)] / 2
        variances, axes = np.linalg.eigh(distortion @ second @ distortion.swapaxes(1, 2))
        variances, axes = variances[:, ::-1], axes[:, :, ::-1].swapaxes(1, 2)
        skew = np.einsum("sijk,sai,saj,sak->sa", third, axes, axes, axes) / (variances + 1e-9) ** 1.5
        axes = axes * np.where(skew < 0, -1, 1)[:, :, None]  # The eigenvectors' own signs are arbitrary.
        skew = abs(skew) + noise[:, -1]
        axes *= np.where(skew < 0, -1, 1)[:, :, None]
        axes[np.arange(len(axes)), abs(skew).argmin(axis=1)] *= np.sign(np.linalg.det(axes))[:, None]
        rotations = np.tile(np.eye(d), (len(axes), 1, 1))
        rotations[:, free[:, None], free] = axes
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

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        return replace(x, points=np.vstack([x.points, standardize(distances(x), self.scaling, self.tail)]))


def distances(x: Clouds) -> Array:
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

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        hidden = x.with_channels(x.spatial, 0)
        if self.radial:
            hidden.points[x.spatial[0]] = distances(x)
        return hidden
