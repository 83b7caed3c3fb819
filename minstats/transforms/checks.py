"""Checking a user's clouds. A message names the set at fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu, to_numpy
from minstats.errors import MinstatsError

TRANSPOSE = ". If it is shaped (channels, points), transpose it"
LARGEST_VALUE = 1e100  # Squares of such numbers, and their sums, still fit float64.


def check_whole_number(value: Any, name: str, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise MinstatsError(f"{name} must be a whole number from {least} up, not {value!r}")


def one_each(values: Any, count: int, what: str) -> list[Any]:
    """The values as a list on the host, if there is one for each of `count` sets."""
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise MinstatsError(f"{what} must be a list with one entry for each of the {count} sets")
    if len(values) != count:
        raise MinstatsError(f"there are {count} sets but {len(values)} {what}")
    return [x.get() if on_gpu(x) else x for x in (values.get() if on_gpu(values) else values)]


def checked_weights(weights: Any, count: int) -> Array:
    """One weight for each of `count` sets. None is negative, and some are positive."""
    if weights is None:
        return np.ones(count)
    weights = np.asarray(one_each(weights, count, "weights"))
    if weights.ndim != 1 or weights.dtype.kind not in "biuf":
        raise MinstatsError("weights must be one number for each set")
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise MinstatsError("weights must be finite and not negative, and some must be above 0")
    return weights.astype(float)


def as_list(clouds: Any) -> list[Any]:
    """A new list of the clouds, of which there must be some."""
    if len(getattr(clouds, "shape", ())) == 2:
        raise MinstatsError(f"expected a list of (points, channels) arrays, not one array {clouds.shape}: pass [cloud]")
    listed = list(clouds)
    if not listed:
        raise MinstatsError("there are no sets")
    return listed


def checked_clouds(
    clouds: Any, names: Sequence[str] | None = None, channels: int | None = None
) -> tuple[list[Array], list[str]]:
    """The clouds as arrays of finite floats with one number of channels, and what to call each."""
    clouds = as_list(clouds)
    names = [f"set {i}" for i in range(len(clouds))] if names is None else names
    names = [str(name) for name in one_each(names, len(clouds), "names")]
    for i, name in enumerate(names):
        try:
            cloud = to_numpy(clouds[i])
            cloud = clouds[i] = cloud if cloud.dtype.kind in "fc" else cloud.astype(np.float64)
        except (ValueError, TypeError) as error:
            raise MinstatsError(f"{name}: is not a table of numbers ({error})") from error
        if cloud.size == 0:
            raise MinstatsError(f"{name}: is empty: it has no points")
        if cloud.ndim != 2 or cloud.dtype.kind == "c":
            raise MinstatsError(
                f"{name}: must be real numbers shaped (points, channels), not {cloud.dtype} {cloud.shape}"
            )
        channels = channels or cloud.shape[1]
        if cloud.shape[1] != channels:
            transposed = len(cloud) in (channels, len(clouds[0])) and len(cloud) < cloud.shape[1]
            raise MinstatsError(
                f"{name}: has {cloud.shape[1]} channels, but {channels} are expected" + TRANSPOSE * transposed
            )
        if not -LARGEST_VALUE < float(cloud.min()) <= float(cloud.max()) < LARGEST_VALUE:
            row, column = np.argwhere(~(np.abs(cloud, dtype=np.float64) < LARGEST_VALUE))[0]
            value = cloud[row, column]
            what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"the oversized value {value:g}"
            raise MinstatsError(f"{name}: has {what} at point {row}, channel {column}")
    return clouds, names
