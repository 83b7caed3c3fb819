"""Checking the clouds and labels that an estimator is given. A message names the set at fault."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from minstats.core.backend import Array, to_numpy
from minstats.errors import MinstatsError
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Pose

MOST_CLASSES = 2000
LARGEST_VALUE = 1e100  # Squares of such numbers, and their sums, still fit float64.


def set_names(names: Sequence[str] | None, count: int) -> list[str]:
    return (
        [f"set {i}" for i in range(count)] if names is None else [str(name) for name in one_each(names, count, "names")]
    )


def one_each(values: Any, count: int, what: str) -> list[Any]:
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise MinstatsError(f"{what} must be a list with one entry for each of the {count} sets")
    if len(values) != count:
        raise MinstatsError(f"there are {count} sets but {len(values)} {what}")
    return list(values)


def as_clouds(clouds: Any, names: Sequence[str] | None, channels: int | None = None) -> tuple[list[Array], list[str]]:
    if getattr(clouds, "ndim", 3) == 2:
        raise MinstatsError(f"expected a list of (points, channels) arrays, not one array {clouds.shape}: pass [cloud]")
    clouds = list(clouds)
    if not clouds:
        raise MinstatsError("there are no sets")
    names = set_names(names, len(clouds))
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
            raise MinstatsError(f"{name}: has {cloud.shape[1]} channels, but {channels} are expected")
        if not -LARGEST_VALUE < float(cloud.min()) <= float(cloud.max()) < LARGEST_VALUE:
            row, column = np.argwhere(~(np.abs(cloud, dtype=np.float64) < LARGEST_VALUE))[0]
            value = cloud[row, column]
            what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"the oversized value {value:g}"
            raise MinstatsError(f"{name}: has {what} at point {row}, channel {column}")
    return clouds, names


def as_labels(labels: Any, owner: str) -> Array:
    """Class labels as one flat array of strings or whole numbers, unchanged."""
    if getattr(getattr(labels, "dtype", None), "kind", "O") in "OT":
        labels = list(labels)
        if not all(isinstance(x, str) for x in labels) and not all(isinstance(x, Real | np.bool_) for x in labels):
            raise MinstatsError(f"{owner}: labels must be all strings or all numbers, with none missing")
    array = to_numpy(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "biufU":
        raise MinstatsError(
            f"{owner}: labels must be a flat list of strings or numbers, not {array.dtype} {array.shape}"
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise MinstatsError(f"{owner}: label {np.isfinite(array).argmin()} is NaN or infinity")
    return array


def as_numbers(targets: Any, names: list[str]) -> Array:
    try:
        array = np.asarray(one_each(targets, len(names), "targets"), np.float64)
    except MinstatsError:
        raise
    except (ValueError, TypeError) as error:
        raise MinstatsError(f"regression targets must be numbers ({error})") from error
    if array.size != len(names):
        raise MinstatsError(f"regression needs one number for each set, not an array shaped {array.shape}")
    array = array.reshape(-1)
    if not np.isfinite(array).all():
        raise MinstatsError(f"{names[np.isfinite(array).argmin()]}: its target is NaN or infinity")
    return array


def codes_of(labels: Array, classes: Array) -> Array:
    """Each label's place among the sorted classes, or -1 where it is none of them."""
    if (labels.dtype.kind == "U") != (classes.dtype.kind == "U"):
        raise MinstatsError(
            f"the model's labels are like {classes[0].item()!r}, but these are like {labels[0].item()!r}"
        )
    place = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    return np.where(classes[place] == labels, place, -1).astype(np.int32)


def checked_classes(classes: Array) -> Array:
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size and len(classes) > 20:
        raise MinstatsError(f"labels such as {fractions[0]} are measurements, not classes: use SetRegressor")
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise MinstatsError(f"training needs from 2 to {MOST_CLASSES} classes, but the labels have {len(classes)}")
    return classes


def one_hot_categories(categories: Any, known: Array | None, names: list[str]) -> Array:
    if (categories is None) != (known is None):
        need = "was trained without categories" if known is None else "needs each set's category"
        raise MinstatsError(f"this model {need}")
    if known is None:
        return np.zeros((len(names), 0), int)
    categories = as_labels(one_each(categories, len(names), "categories"), "categories")
    codes = codes_of(categories, known)
    if codes.min() < 0:
        i = codes.argmin()
        raise MinstatsError(f"{names[i]}: its category {categories[i]} is none of {', '.join(map(str, known))}")
    return np.eye(len(known), dtype=int)[codes]


def with_poses(
    clouds: list[Array], labels: Any, names: list[str], spatial: list[int], categories: Any, known: Array | None
) -> PosedSplit:
    one_hot = one_hot_categories(categories, known, names)
    poses = [Pose.of(cloud, spatial) for cloud in clouds]
    return PosedSplit(clouds=clouds, labels=labels, names=names, poses=poses, one_hot=one_hot)
