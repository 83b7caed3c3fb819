"""Checking a user's clouds. A message names the set at fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu, to_numpy
from minstats.errors import MinstatsError

TRANSPOSE = ". If it is shaped (channels, points), transpose it"
LARGEST_VALUE = 1e100  # Squares of such numbers, and their sums, still fit float64.


def check_whole_number(value: Any, name: str, least: int = 1) -> None:
    """Refuse a setting that is not a whole number, or is below `least`."""
    if not isinstance(value, int | np.integer) or value < least:
        raise MinstatsError(f"{name} must be a whole number from {least} up, not {value!r}")


def one_each(values: Any, count: int, what: str) -> list[Any]:
    """Return the values as a list on the host, provided that there is one for each of `count` sets."""
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise MinstatsError(f"{what} must be a list with one entry for each of the {count} sets")
    if len(values) != count:
        raise MinstatsError(f"there are {count} sets but {len(values)} {what}")
    if on_gpu(values):
        values = values.get()
    return [value.get() if on_gpu(value) else value for value in values]


def checked_weights(weights: Any, count: int) -> Array:
    """Return one weight for each of `count` sets, provided that none is negative and some are positive."""
    if weights is None:
        return np.ones(count)
    weights = np.asarray(one_each(weights, count, "weights"))
    if weights.ndim != 1 or weights.dtype.kind not in "biuf":
        raise MinstatsError("weights must be one number for each set")
    if not (weights.min() >= 0 and 0 < weights.max() < np.inf):  # NaN fails these too.
        raise MinstatsError("weights must be finite and not negative, and some must be above 0")
    return weights.astype(float)


def as_list(clouds: Any) -> list[Any]:
    """Return a new list of the clouds, of which there must be some."""
    if len(getattr(clouds, "shape", ())) == 2:
        raise MinstatsError(f"expected a list of (points, channels) arrays, not one array {clouds.shape}: pass [cloud]")
    listed = list(clouds)
    if not listed:
        raise MinstatsError("there are no sets")
    return listed


def checked_clouds(
    clouds: Any, names: Sequence[str] | None = None, channels: int | None = None
) -> tuple[list[Array], list[str]]:
    """Return the clouds as arrays of finite floats with one number of channels, and what to call each.

    If `channels` is None or 0, that number is the first cloud's.
    """
    clouds = as_list(clouds)
    if names is None:
        names = [f"set {i}" for i in range(len(clouds))]
    names = [str(name) for name in one_each(names, len(clouds), "names")]
    for i, name in enumerate(names):
        cloud = clouds[i] = as_table(clouds[i], name)
        points, own_channels = cloud.shape
        channels = channels or own_channels
        if own_channels != channels:
            message = f"{name}: has {own_channels} channels, but {channels} are expected"
            # Either this cloud alone is transposed, or all are, and so have as many rows as the first.
            looks_transposed = points < own_channels and points in (channels, len(clouds[0]))
            if looks_transposed:
                message += TRANSPOSE
            raise MinstatsError(message)
        check_finite(cloud, name)
    return clouds, names


def as_table(cloud: Any, name: str) -> Array:
    """Return one cloud as an (n, C) array of floats that is not empty."""
    try:
        table = to_numpy(cloud)
        if table.dtype.kind not in "fc":  # Complex numbers are refused below, not cut to their real parts.
            table = table.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise MinstatsError(f"{name}: is not a table of numbers ({error})") from error
    if table.size == 0:
        raise MinstatsError(f"{name}: is empty: it has no points")
    if table.ndim != 2 or table.dtype.kind == "c":
        raise MinstatsError(f"{name}: must be real numbers shaped (points, channels), not {table.dtype} {table.shape}")
    return table


def check_finite(cloud: Array, name: str) -> None:
    """Refuse a cloud with NaN, infinity or an oversized value, and say where the first one is."""
    lowest = float(cloud.min())
    highest = float(cloud.max())
    if -LARGEST_VALUE < lowest <= highest < LARGEST_VALUE:
        return
    is_usable = np.abs(cloud, dtype=np.float64) < LARGEST_VALUE
    row, column = np.argwhere(~is_usable)[0]
    value = cloud[row, column]
    if np.isnan(value):
        what = "NaN"
    elif np.isinf(value):
        what = "infinity"
    else:
        what = f"the oversized value {value:g}"
    raise MinstatsError(f"{name}: has {what} at point {row}, channel {column}")
