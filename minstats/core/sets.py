"""A batch of sets of any sizes, with no padding."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, backend_named, float_type, on_gpu, to_backend, to_numpy
from minstats.core.layout import Layout
from minstats.core.op import Op, namespace
from minstats.core.replacements import replaceable
from minstats.core.tape import Backward, array_of, is_traced
from minstats.errors import MinstatsError

MOST_JOINED_AT_ONCE = 32  # With so few arrays, the quadratic part of the time to join them does not show.


def concatenate(*arrays: Any, axis: int = 0) -> Array:
    """Join arrays along an axis that they already have.

    Parameters
    ----------
    *arrays : array
        The arrays, one by one or in a single list. Any of them may be traced.
    axis : int
        The axis along which they are joined.

    Examples
    --------
    >>> ms.concatenate([np.ones((5, 3)), np.ones((5, 1))], axis=1).shape
    (5, 4)
    """
    if isinstance(arrays[0], list | tuple):  # NumPy's form: a list, and perhaps the axis.
        if len(arrays) > 1:
            listed, axis = arrays  # The call was concatenate([a, b], axis).
        else:
            listed = arrays[0]
        arrays = tuple(listed)
    return joined(*map(as_array, arrays), axis=axis)


@Op
def joined(*arrays: Array, axis: int = 0) -> Array:
    """Concatenate arrays. Many are joined a group at a time, since autograd's time is quadratic in their number."""
    if len(arrays) <= MOST_JOINED_AT_ONCE:
        return namespace(*arrays).concatenate(arrays, axis=axis)
    size = MOST_JOINED_AT_ONCE
    groups = [joined.definition(*arrays[i : i + size], axis=axis) for i in range(0, len(arrays), size)]
    return joined.definition(*groups, axis=axis)


@joined.explicit
def joined_explicit(*arrays: Array, axis: int = 0) -> tuple[Array, Backward]:
    """Each input gets back its own piece of the upstream gradient."""
    edges = list(accumulate(array.shape[axis] for array in arrays[:-1]))
    value = namespace(*arrays).concatenate(arrays, axis=axis)
    return value, lambda g: tuple(array_module(g).split(g, edges, axis=axis))


@Op
def copy_to_points(values: Array, *, layout: Layout) -> Array:
    """Copy each set's row of `values` (sets, channels) to all its points, as (channels, points)."""
    return values.T[:, layout.owner]


@copy_to_points.explicit
def copy_to_points_explicit(values: Array, *, layout: Layout) -> tuple[Array, Backward]:
    """A value that was copied to n points gets the sum of their n gradients."""
    return values.T.take(layout.owner, axis=1), lambda upstream: sum_by_set(upstream, layout)


@replaceable
def sum_by_set(points: Array, layout: Layout) -> Array:
    """Sum over each set's points, which gives (sets, channels)."""
    return layout.xp.stack([points[:, start:stop].sum(axis=1) for start, stop in pairwise(layout.starts)])


def as_array(x: Any, xp: Any = np) -> Array:
    """A list becomes an array. A traced value stays traced, and a CuPy array on its GPU."""
    if is_traced(x) or on_gpu(x):
        return x
    return xp.asarray(x)


@dataclass(frozen=True, eq=False)
class Sets:
    """A batch of sets of any sizes, with their points packed side by side and no padding.

    Make one with `Sets.of`. A set has two kinds of channel. Those in `points` have a value for each point. Those in
    `shared` come after them, and have one value for the whole set. `x + y` adds two batches point by point.

    Parameters
    ----------
    points : array
        All the points, shaped (channels, points).
    layout : Layout
        It says which of the points belong to each set.
    shared : array, optional
        It is shaped (sets, channels).

    Examples
    --------
    >>> x = ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])
    >>> x.points.shape, x.sizes.tolist()
    ((3, 7), [2, 5])
    """

    points: Array  # (channels, all points)
    layout: Layout
    shared: Array | None = None  # (sets, channels)

    @staticmethod
    def of(
        clouds: Iterable[Array], *, mask: Array | None = None, shared: Array | None = None, dtype: Any = None
    ) -> "Sets":
        """Pack some clouds into a batch.

        Parameters
        ----------
        clouds : list of arrays, or array
            Arrays shaped (n, C), where n may differ, or one array shaped (sets, n, C). They may be traced.
        mask : array of bool, optional
            For a padded array, it is shaped (sets, n), and is true at the points that are real. See `padded`.
        shared : array, optional
            Features of each whole set, shaped (sets, channels).
        dtype : float32 or float64, optional
            By default float64 stays float64, and all else becomes float32.

        Examples
        --------
        >>> ms.Sets.of([[[1, 2]], [[3, 4], [5, 6]]], shared=[[0], [1]])
        Sets(2 sets, 3 points, 3 channels, float32)
        """
        if getattr(clouds, "ndim", None) == 3:
            points, sizes = pack_array(clouds, mask, dtype)
        elif mask is None:
            points, sizes = pack_list([as_array(cloud) for cloud in clouds], dtype)
        else:
            raise MinstatsError("a mask belongs to one padded array, shaped (sets, n, C)")
        xp = array_module(array_of(points))
        layout = Layout(sizes, xp)
        if shared is not None:
            shared = as_array(shared, xp).astype(points.dtype)
            if shared.ndim != 2 or len(shared) != len(layout):
                raise MinstatsError(f"shared must be shaped ({len(layout)} sets, channels), not {shared.shape}")
        return Sets(points, layout, shared)

    def clouds(self) -> list[Array]:
        """Unpack the sets into a list of (n, C) arrays."""
        points = self.broadcast().points
        return [points[:, start:stop].T for start, stop in pairwise(self.layout.starts)]

    def padded(self, fill: float = 0.0) -> tuple[Array, Array]:
        """Return the sets as one array shaped (sets, n, C), and a mask that is true at its real points.

        n is the size of the largest set. `Sets.of(array, mask=mask)` is the way back, and gradients pass both ways.

        Parameters
        ----------
        fill : float
            The value of the padding, which follows each set's points.

        Examples
        --------
        >>> array, mask = ms.Sets.of([[[1]], [[2], [3]]]).padded()
        >>> array.tolist(), mask.tolist()
        ([[[1.0], [0.0]], [[2.0], [3.0]]], [[True, False], [True, True]])
        >>> ms.Sets.of(array, mask=mask).sizes.tolist()
        [1, 2]
        """
        xp = self.layout.xp
        points = self.broadcast().points
        mask = np.arange(self.sizes.max()) < self.sizes[:, None]
        # Every place takes one row: a real place its own point, and the padding a further row that holds the fill.
        count = points.shape[1]
        rows = np.full(mask.shape, count)
        rows[mask] = np.arange(count)
        filling = xp.full((1, self.channels), fill, points.dtype)
        return concatenate(points.T, filling)[xp.asarray(rows)], xp.asarray(mask)

    def __len__(self) -> int:
        return len(self.layout)

    @property
    def sizes(self) -> Array:
        """The number of points in each set."""
        return self.layout.sizes

    @property
    def channels(self) -> int:
        """The number of channels, the shared ones included."""
        if self.shared is None:
            return len(self.points)
        return len(self.points) + int(self.shared.shape[1])

    @property
    def dtype(self) -> Any:
        return self.points.dtype

    def holding(self, points: Array, shared: Array | None = None) -> "Sets":
        """Return sets of the same sizes that hold these (channels, points) values instead."""
        return Sets(points, self.layout, shared)

    def map(self, function: Callable[[Array], Array]) -> "Sets":
        """Apply a function to every number, as `x.map(ms.relu)` does."""
        if self.shared is None:
            return self.holding(function(self.points))
        return self.holding(function(self.points), function(self.shared))

    def astype(self, dtype: Any) -> "Sets":
        """Return the same sets in float32 or float64."""
        return self if self.dtype == dtype else self.map(lambda x: x.astype(float_type(dtype)))

    def to(self, backend: str) -> "Sets":
        """Return the same sets on the backend "numpy" or "cupy"."""
        moved = self.map(lambda x: to_backend(array_of(x), backend))
        return replace(moved, layout=Layout(self.sizes, backend_named(backend)))

    def broadcast(self) -> "Sets":
        """Return the same numbers, with the shared channels written out for every point."""
        if self.shared is None:
            return self
        return self.holding(concatenate(self.points, copy_to_points(self.shared, layout=self.layout)))

    def join(self, other: "Sets") -> "Sets":
        """Return sets with the channels of both. Those of the points come first, and the shared ones last."""
        self._check_same_sets(other)
        shared = [x.shared for x in (self, other) if x.shared is not None]
        points = concatenate(self.points, other.points)
        if not shared:
            return self.holding(points)
        return self.holding(points, concatenate(*shared, axis=1))

    def __add__(self, other: "Sets") -> "Sets":
        self._check_same_sets(other)
        if self.channels != other.channels:
            raise MinstatsError(f"cannot add sets of {self.channels} and {other.channels} channels")
        if len(self.points) != len(other.points):  # A channel is shared on one side only.
            return self.broadcast() + other.broadcast()
        points = self.points + other.points
        if self.shared is None:
            return self.holding(points)
        return self.holding(points, self.shared + other.shared)

    def _check_same_sets(self, other: "Sets") -> None:
        if self.layout.starts != other.layout.starts:
            raise MinstatsError("the two batches have sets of different sizes")

    def __repr__(self) -> str:
        return f"Sets({len(self)} sets, {self.layout.starts[-1]} points, {self.channels} channels, {self.dtype})"


def pack_list(clouds: list[Array], dtype: Any) -> tuple[Array, list[int]]:
    """Return the points of some (n, C) arrays as (channels, points), and the size of each set."""
    check_clouds(clouds)
    dtype = packed_type(clouds, dtype)
    converted = [cloud if cloud.dtype == dtype else cloud.astype(dtype) for cloud in clouds]
    points = concatenate(*(cloud.T for cloud in converted), axis=1)
    return points, [len(cloud) for cloud in clouds]


def pack_array(batch: Array, mask: Array | None, dtype: Any) -> tuple[Array, Array]:
    """Pack a (sets, n, C) array as `pack_list` packs a list. It is reshaped as a whole, and not set by set."""
    batch = as_array(batch)
    sets, n, channels = batch.shape
    rows = batch.reshape(sets * n, channels)
    if mask is None:
        sizes = np.full(sets, n)
    else:
        mask = checked_mask(mask, (sets, n))
        sizes = mask.sum(axis=1)
        xp = array_module(array_of(rows))
        rows = rows[xp.asarray(np.flatnonzero(mask))]
    points, _ = pack_list([rows], dtype)
    return points, sizes


def packed_type(clouds: list[Array], asked: Any) -> Any:
    """Return the dtype that was asked for. By default it is float32, unless a cloud is in float64."""
    if asked is not None:
        return float_type(asked)
    return np.float64 if any(cloud.dtype == np.float64 for cloud in clouds) else np.float32


def check_clouds(clouds: list[Array]) -> None:
    if not clouds:
        raise MinstatsError("a batch needs at least one set")
    for i, cloud in enumerate(clouds):
        if cloud.ndim != 2 or cloud.dtype.kind not in "biuf":
            raise MinstatsError(f"set {i} must be numbers shaped (points, channels), not {cloud.dtype} {cloud.shape}")
        if cloud.shape[1] != clouds[0].shape[1]:
            raise MinstatsError(f"set {i} has {cloud.shape[1]} channels, but set 0 has {clouds[0].shape[1]}")


def checked_mask(mask: Array, shape: tuple[int, int]) -> Array:
    """Return the mask as truth values on the host, where the sets' sizes are kept."""
    mask = to_numpy(array_of(mask))
    if mask.shape != shape:
        raise MinstatsError(f"the mask must be shaped (sets, n), here {shape}, not {mask.shape}")
    if not np.isin(mask, (0, 1)).all():
        raise MinstatsError("the mask must be true or 1 at the real points, and false or 0 at the padding")
    return mask.astype(bool)


def broadcast(values: Array, x: Sets) -> Sets:
    """Give every point its set's row of values.

    Parameters
    ----------
    values : array
        A row for each set, shaped (sets, channels).
    x : Sets
        The result has the same sets, with these values as its channels.

    Examples
    --------
    >>> ms.broadcast(np.array([[1], [2]]), ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])).points.tolist()
    [[1, 1, 2, 2, 2, 2, 2]]
    """
    if values.ndim != 2 or len(values) != len(x):
        raise MinstatsError(f"values to broadcast must be shaped ({len(x)} sets, channels), not {values.shape}")
    return x.holding(copy_to_points(values, layout=x.layout))
