"""What passes through a pipeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array, to_backend
from minstats.core.layout import Layout
from minstats.core.sets import Sets, sum_by_set

PER_SET = ("shared", "source", "counts", "rare", "centre", "radius")


def channels_named(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The places of the wanted names, such as x, y and z, provided that the first two are there."""
    names = [name.lower() for name in names]
    return [names.index(name) for name in wanted if name in names] if set(wanted[:2]) <= set(names) else []


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clouds(Sets):
    """`Sets` that remember where their points came from, and what the steps of a pipeline found out about them.

    A net takes them as they are. `Compose.pack` makes them from arrays.

    Attributes
    ----------
    names : tuple of str
        The cloud's own channels. Those that a step adds come after them.
    spatial : list of int
        The channels of x, y and perhaps z.
    rows : array
        Each point's row in the cloud that it came from, or -1 for a point that training made up.
    inlier : array
        False for a stray or a missing return that was kept.
    source : array
        Each set's place among the clouds that were given. One cloud may become several sets.
    counts : array
        How many points each cloud had, without its missing returns.
    rare : array
        How many points, at the start of each set, belong in every sample of it.
    centre, radius : array
        What `UnitSphere` took away from each set.
    categories : int
        How many of the shared channels, at their end, are the one-hot category.
    needed : int or None
        If only so many points of a set will be used, a costly step may leave the others out.
    turn : int
        Which of a set's samples that step then takes. Successive ones have different points.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = [np.ones((2, 3)), np.ones((3, 3))]
    >>> x = T.Compose().fit(clouds, channels=["x", "y", "heat"]).pack(clouds)
    >>> x.points.shape, x.spatial, x.rows.tolist()
    ((3, 5), [0, 1], [0, 1, 0, 1, 2])
    """

    names: tuple[str, ...]
    spatial: list[int]
    rows: Array
    inlier: Array
    source: Array
    counts: Array
    rare: Array
    centre: Array
    radius: Array
    categories: int = 0
    needed: int | None = None
    turn: int = 0

    @staticmethod
    def pack(clouds: Sequence[Array], names: Sequence[str], spatial: list[int], one_hot: Array = None) -> "Clouds":
        """In float64, which a survey's coordinates need until they are centred."""
        layout, count = Layout([len(cloud) for cloud in clouds]), len(clouds)
        points = np.empty((len(names), layout.starts[-1]))
        np.concatenate(clouds, out=points.T)
        return Clouds(
            points,
            layout,
            one_hot,
            names=tuple(names),
            spatial=spatial,
            rows=positions(layout.sizes).astype(np.int32),
            inlier=np.ones(layout.starts[-1], bool),
            source=np.arange(count),
            counts=layout.sizes,
            rare=np.zeros(count, int),
            centre=np.zeros((count, len(spatial))),
            radius=np.ones(count),
            categories=0 if one_hot is None else one_hot.shape[1],
        )

    @staticmethod
    def joined(parts: Sequence["Clouds"]) -> "Clouds":
        """The sets of all the parts, in turn."""
        if len(parts) == 1:
            return parts[0]
        names = [name for name in (*PER_SET, "points", "rows", "inlier") if getattr(parts[0], name) is not None]
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(x, name) for x in parts], -(name == "points")) for name in names
        }
        return replace(parts[0], layout=Layout(np.concatenate([x.sizes for x in parts]), parts[0].layout.xp), **joined)

    def to(self, backend: str) -> Self:
        """With what belongs to the points on that backend. What belongs to the sets stays on the host."""
        moved = Sets.to(self, backend)
        rows, inlier = to_backend(self.rows, backend), to_backend(self.inlier, backend)
        return replace(self, points=moved.points, layout=moved.layout, shared=moved.shared, rows=rows, inlier=inlier)

    def take(self, columns: Array, sets: Array, sizes: Array) -> Self:
        """New sets of these sizes, from these columns of `points`. They came from `sets`, in which one may repeat."""
        per_set = {name: getattr(self, name)[sets] for name in PER_SET if getattr(self, name) is not None}
        per_point = {name: getattr(self, name).take(columns, axis=-1) for name in ("points", "rows", "inlier")}
        return replace(self, layout=Layout(sizes, self.layout.xp), **per_set, **per_point)

    def select(self, sets: Array) -> Self:
        """These sets, whole."""
        sizes = self.sizes[sets]
        return self.take(np.repeat(self.starts[sets], sizes) + positions(sizes), sets, sizes)

    def where(self, mask: Array) -> Self:
        """The same clouds with only the points at which `mask` is true."""
        return self if mask.all() else self.take(np.flatnonzero(mask), np.arange(len(self)), self.count(mask))

    def reordered(self, columns: Array) -> Self:
        return self.take(columns, np.arange(len(self)), self.sizes)

    @property
    def starts(self) -> Array:
        return self.sizes.cumsum() - self.sizes

    def count(self, mask: Array) -> Array:
        return np.add.reduceat(mask, self.starts, dtype=np.int64)

    def by_size(self) -> Iterator[Array]:
        """The columns of all the sets of each size, as (sets, size), so that NumPy can treat them together."""
        for size in np.unique(self.sizes):
            yield self.starts[self.sizes == size, None] + np.arange(size)

    def at_points(self, values: Array) -> Array:
        """Values that are given for each set along their last axis, repeated for each of its points."""
        return self.like_points(values).take(self.layout.owner, axis=-1)

    def like_points(self, values: Any) -> Array:
        """On the backend of the points, and in their precision."""
        return self.layout.xp.asarray(np.asarray(values, self.dtype))

    def mean(self, values: Array) -> Array:
        """Each set's mean of some rows of values, over its inliers, as (rows, sets)."""
        if not len(values):
            return values[:, : len(self)]
        weights = self.inlier.astype(values.dtype)[None]
        return (sum_by_set(values * weights, self.layout) / sum_by_set(weights, self.layout).clip(1)).T

    @property
    def xyz(self) -> Array:
        """The coordinates of all the points, with a row for each axis and a column for each point."""
        return self.points[self.spatial]

    def centred(self) -> tuple[Array, Array]:
        """The offset of each point from its set's centre, and those centres. A constant coordinate gives exactly 0."""
        inliers, xyz = np.flatnonzero(self.inlier), self.xyz
        first = xyz[:, np.append(inliers, 0)[np.searchsorted(inliers, self.starts)]]
        xyz -= self.at_points(first)
        mean = self.mean(xyz)
        xyz -= self.at_points(mean)
        return xyz, first + mean

    def with_channels(self, channels: list[int], values: Array) -> Self:
        """The same clouds with new values in these channels. `values` has a row for each of them."""
        points = self.points.copy()
        points[channels] = values
        return replace(self, points=points)

    def with_shared(self, features: Array) -> Self:
        """With these (sets, k) features in front of the shared channels."""
        return replace(self, shared=features if self.shared is None else np.hstack([features, self.shared]))

    def mapped(self, matrices: Array) -> Self:
        """Each set under its own linear map A about its centre c: p -> c + A (p - c).

        A normal n must stay perpendicular to the surface, so it becomes A^-T n, at its former length.
        """

        def times(matrices: Array, vectors: Array) -> Array:
            return sum(self.at_points(matrices[:, :, axis].T) * vectors[axis] for axis in range(len(vectors)))

        centres = self.mean(self.xyz).take(self.layout.owner, axis=1)
        moved = self.with_channels(self.spatial, centres + times(matrices, self.xyz - centres))
        normals = channels_named(self.names, ("nx", "ny", "nz")[: len(self.spatial)])
        if len(normals) == len(self.spatial):
            before = self.points[normals]
            after = times(np.linalg.inv(matrices).transpose(0, 2, 1), before)
            moved.points[normals] = after * ((before**2).sum(axis=0) / (after**2).sum(axis=0).clip(1e-30)) ** 0.5
        return moved


def positions(sizes: Array) -> Array:
    """0, 1, 2 and so on within each set."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
