"""What passes through a pipeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array, to_backend
from minstats.core.layout import Layout
from minstats.core.sets import Sets, sum_by_set

MADE_UP_ROW = -1  # In `rows`, it marks a point that an augmentation made up.
POINT_FIELDS = ("points", "rows", "inlier")  # These have an entry for each point, along their last axis.
SET_FIELDS = ("source", "counts", "rare", "centre", "radius")  # These have one for each set, along their first.
LEAST_SQUARED_NORMAL = 1e-30  # A normal may be 0, and we divide by its squared length.


def channels_named(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return the places of the wanted names, such as x, y and z, or none unless the first two are there."""
    names = [name.lower() for name in names]
    if not set(names).issuperset(wanted[:2]):
        return []
    return [names.index(name) for name in wanted if name in names]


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
        Which of a set's successive samples `Sample` takes, as when taking turns. Each has different points.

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
        """Pack (n, C) arrays side by side in float64, which a survey's coordinates need until they are centred."""
        count = len(clouds)
        layout = Layout([len(cloud) for cloud in clouds])
        total = layout.starts[-1]
        points = np.empty((len(names), total))
        np.concatenate(clouds, out=points.T)
        return Clouds(
            points,
            layout,
            one_hot,
            names=tuple(names),
            spatial=spatial,
            rows=positions(layout.sizes).astype(np.int32),
            inlier=np.ones(total, bool),
            source=np.arange(count),
            counts=layout.sizes,
            rare=np.zeros(count, int),
            centre=np.zeros((count, len(spatial))),
            radius=np.ones(count),
            categories=0 if one_hot is None else one_hot.shape[1],
        )

    @staticmethod
    def joined(parts: Sequence["Clouds"]) -> "Clouds":
        """Return the sets of all the parts, in turn."""
        first = parts[0]
        if len(parts) == 1:
            return first

        def join(name: str, axis: int = 0) -> Array:
            return np.concatenate([getattr(part, name) for part in parts], axis)

        per_set = {name: join(name) for name in first._set_fields}
        per_point = {name: join(name, axis=-1) for name in POINT_FIELDS}
        return replace(first, layout=Layout(join("sizes"), first.layout.xp), **per_set, **per_point)

    @property
    def _set_fields(self) -> tuple[str, ...]:
        return SET_FIELDS if self.shared is None else (*SET_FIELDS, "shared")

    def to(self, backend: str) -> Self:
        """Move what belongs to the points to that backend. What belongs to the sets stays on the host."""
        moved = Sets.to(self, backend)
        return replace(
            self,
            points=moved.points,
            layout=moved.layout,
            shared=moved.shared,
            rows=to_backend(self.rows, backend),
            inlier=to_backend(self.inlier, backend),
        )

    # Where things are.

    @property
    def every_set(self) -> Array:
        """The numbers of all the sets: 0, 1, 2 and so on."""
        return np.arange(len(self))

    @property
    def total_points(self) -> int:
        """The number of points in all the sets together."""
        return self.layout.starts[-1]

    @property
    def starts(self) -> Array:
        """The column of each set's first point."""
        return self.sizes.cumsum() - self.sizes

    def span(self, number: int | np.integer[Any]) -> slice:
        """Return the columns of one set."""
        return slice(self.layout.starts[number], self.layout.starts[number + 1])

    def by_size(self) -> Iterator[Array]:
        """Yield the columns of all the sets of each size, as (sets, size), so that NumPy can treat them together."""
        for size in np.unique(self.sizes):
            yield self.starts[self.sizes == size, None] + np.arange(size)

    @property
    def dimensions(self) -> int:
        """The number of coordinates."""
        return len(self.spatial)

    @property
    def non_spatial(self) -> list[int]:
        """The cloud's own channels that are not coordinates."""
        return [channel for channel in range(len(self.names)) if channel not in self.spatial]

    @property
    def xyz(self) -> Array:
        """A copy of the coordinates of all the points, with a row for each axis and a column for each point."""
        return self.points[self.spatial]

    @property
    def own_values(self) -> Array:
        """The values of the cloud's own channels, without those that a step has added."""
        return self.points[: len(self.names)]

    # Choosing sets and points.

    def take(self, columns: Array, sets: Array, sizes: Array) -> Self:
        """Make new sets of these sizes from these columns of `points`.

        `sets` says which old set each new one comes from. Several may come from the same one.
        """
        per_set = {name: getattr(self, name)[sets] for name in self._set_fields}
        per_point = {name: getattr(self, name).take(columns, axis=-1) for name in POINT_FIELDS}
        return replace(self, layout=Layout(sizes, self.layout.xp), **per_set, **per_point)

    def select(self, sets: Array) -> Self:
        """Return these sets, whole."""
        sizes = self.sizes[sets]
        columns = np.repeat(self.starts[sets], sizes) + positions(sizes)
        return self.take(columns, sets, sizes)

    def where(self, mask: Array) -> Self:
        """Return the same clouds with only the points at which `mask` is true."""
        if mask.all():
            return self
        return self.take(np.flatnonzero(mask), self.every_set, self.count(mask))

    def reordered(self, columns: Array) -> Self:
        """Return the same clouds with their points in this order, which must keep each point in its set."""
        return self.take(columns, self.every_set, self.sizes)

    def sorted_by(self, key: Array) -> Self:
        """Sort each set's points by a key that each has. Points with equal keys keep their order."""
        return self.reordered(np.lexsort([key, self.layout.owner]))

    # From points to sets, and back.

    def count(self, mask: Array) -> Array:
        """Count the points of each set at which `mask` is true."""
        return np.add.reduceat(mask, self.starts, dtype=np.int64)

    def mean(self, values: Array) -> Array:
        """Return each set's mean of some rows of values, over its inliers, as (rows, sets)."""
        if not len(values):  # There are no rows, as with a cloud that has no coordinates. The result is (0, sets).
            return values[:, : len(self)]
        weights = self.inlier.astype(values.dtype)[None]
        sums = sum_by_set(values * weights, self.layout)
        inliers = sum_by_set(weights, self.layout)
        return (sums / inliers.clip(1)).T

    def mean_at_points(self, values: Array) -> Array:
        """Give each point its set's `mean` of the values."""
        return self.mean(values).take(self.layout.owner, axis=1)

    def at_points(self, values: Array) -> Array:
        """Repeat values that are given for each set, along their last axis, for each of its points."""
        return self.like_points(values).take(self.layout.owner, axis=-1)

    def like_points(self, values: Array) -> Array:
        """Bring values from the host to the backend of the points, and to their precision."""
        return self.layout.xp.asarray(np.asarray(values, self.dtype))

    def centred(self) -> tuple[Array, Array]:
        """Return the offset of each point from its set's centre, and those centres.

        The offsets are first taken from one of the set's own points, so a constant coordinate gives exactly 0.
        """
        inliers = np.flatnonzero(self.inlier)
        candidates = np.append(inliers, 0)  # The last set may have no inlier, and then any point will do.
        first_inlier = candidates[np.searchsorted(inliers, self.starts)]
        offsets = self.xyz
        origin = offsets[:, first_inlier]
        offsets -= self.at_points(origin)
        mean = self.mean(offsets)
        offsets -= self.at_points(mean)
        return offsets, origin + mean

    # Changing the values.

    def with_channels(self, channels: list[int], values: Array) -> Self:
        """Return the same clouds with new values in these channels. `values` has a row for each of them."""
        points = self.points.copy()
        points[channels] = values
        return replace(self, points=points)

    def with_more_channels(self, values: Array) -> Self:
        """Return the same clouds with a further channel for each row of `values`."""
        return replace(self, points=np.vstack([self.points, values]))

    def with_shared(self, features: Array) -> Self:
        """Return the same clouds with these (sets, k) features in front of the shared channels."""
        if self.shared is not None:
            features = np.hstack([features, self.shared])
        return replace(self, shared=features)

    def mapped(self, matrices: Array) -> Self:
        """Put each set under its own linear map A about its centre c: p -> c + A (p - c).

        A normal n must stay perpendicular to the surface, so it becomes A^-T n, at its former length.
        """
        xyz = self.xyz
        centres = self.mean_at_points(xyz)
        moved = self.with_channels(self.spatial, centres + self._multiply(matrices, xyz - centres))

        normals = channels_named(self.names, ("nx", "ny", "nz")[: self.dimensions])
        if len(normals) == self.dimensions:
            before = self.points[normals]
            after = self._multiply(np.linalg.inv(matrices).mT, before)
            squared_ratio = squared_lengths(before) / squared_lengths(after).clip(LEAST_SQUARED_NORMAL)
            moved.points[normals] = after * squared_ratio**0.5
        return moved

    def _multiply(self, matrices: Array, vectors: Array) -> Array:
        """Multiply each point's vector v by its set's matrix A: A v = sum_j A[:, j] v[j]."""
        columns = matrices.T  # (j, i, sets)
        return sum(self.at_points(column) * vectors[j] for j, column in enumerate(columns))


def squared_lengths(vectors: Array) -> Array:
    """Return the squared length of each column."""
    return (vectors**2).sum(axis=0)


def positions(sizes: Array) -> Array:
    """Number the points of sets of these sizes 0, 1, 2 and so on, afresh in each set."""
    starts = sizes.cumsum() - sizes
    return np.arange(sizes.sum()) - np.repeat(starts, sizes)


def identities(count: int, dimensions: int) -> Array:
    """Return so many identity matrices, from which linear maps for `Clouds.mapped` can be built."""
    return np.tile(np.eye(dimensions), (count, 1, 1))
