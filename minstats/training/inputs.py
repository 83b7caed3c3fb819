"""Checking the clouds and labels that an estimator is given. A message names the set at fault."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu, to_numpy
from minstats.data.labels import as_text, factorize, is_text
from minstats.data.messages import Message
from minstats.errors import MinstatsError
from minstats.training.pose import Pose
from minstats.training.posed import PosedSplit
from minstats.training.tiling import Tiling

TRANSPOSE = ". If it is shaped (channels, points), transpose it"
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
    return [x.get() if on_gpu(x) else x for x in (values.get() if on_gpu(values) else values)]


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


def check_orientation(clouds: list[Array]) -> None:
    """Other libraries keep clouds as (channels, points), which would train here, and learn nothing."""
    n, channels = clouds[0].shape
    if 2 <= n <= 9 and channels >= max(16, 4 * n) and all(len(cloud) == n for cloud in clouds):
        raise MinstatsError(
            f"every set has {n} points of {channels} channels, so the arrays seem to be shaped (channels, points): "
            "transpose them to (points, channels), or name the channels if they are right as they are"
        )


def as_labels(labels: Any, owner: str, may_be_empty: bool = False) -> Array:
    """Class labels as one flat array of strings or numbers. An empty one, where allowed, becomes "" or NaN."""
    if getattr(getattr(labels, "dtype", None), "kind", "O") in "OT":
        labels = [x.item() if on_gpu(x) or (isinstance(x, np.ndarray) and not x.ndim) else x for x in labels]
        if may_be_empty:
            empty = "" if any(isinstance(x, str) for x in labels) else np.nan
            labels = [empty if x is None or (isinstance(x, float) and math.isnan(x)) else x for x in labels]
        if not all(isinstance(x, str) for x in labels) and not all(isinstance(x, Real | np.bool_) for x in labels):
            raise MinstatsError(f"{owner}: labels must be all strings or all numbers, with none missing")
        if labels and isinstance(labels[0], str):
            return as_text(*factorize(np.array(labels, object)))  # One long name must not pad all the others.
    array = to_numpy(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "biufU":
        raise MinstatsError(
            f"{owner}: labels must be a flat list of strings or numbers, not {array.dtype} {array.shape}"
        )
    if array.dtype.kind == "f" and (bad := np.isinf(array) if may_be_empty else ~np.isfinite(array)).any():
        raise MinstatsError(f"{owner}: label {bad.argmax()} is NaN or infinity")
    return array


def as_numbers(targets: Any, names: list[str]) -> Array:
    try:
        array = np.asarray(one_each(targets, len(names), "targets"), np.float64)
    except MinstatsError:
        raise
    except (ValueError, TypeError) as error:
        raise MinstatsError(f"regression targets must be numbers ({error})") from error
    if array.ndim > 2 or not array.size:
        raise MinstatsError(f"regression needs a number or a row of them for each set, not the shape {array.shape}")
    if not (finite := np.isfinite(array.reshape(len(names), -1)).all(axis=1)).all():
        raise MinstatsError(f"{names[finite.argmin()]}: its target is NaN or infinity")
    return array.reshape(-1) if array.size == len(names) else array


def as_groups(groups: Any, count: int) -> Array:
    """Each set's group, by number. Without any, each set is one."""
    groups = range(count) if groups is None else one_each(groups, count, "groups")
    return np.unique(as_labels(groups, "groups"), return_inverse=True)[1]


def codes_of(labels: Array, classes: Array) -> Array:
    """Each label's place among the sorted classes, or -1 where it is none of them."""
    if len(labels) and is_text(labels) != is_text(classes):
        raise MinstatsError(
            f"the model's labels are like {classes.tolist()[0]!r}, but these are like {labels[:1].tolist()[0]!r}"
        )
    classes = classes.astype(object) if labels.dtype == object else classes
    place = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    return np.where(classes[place] == labels, place, -1).astype(np.int32)


def is_labelled(labels: Array, ignore_label: Any) -> Array:
    """A mask of the labels that are neither empty nor ignored. -1, -1.0 and "-1" are the same label here."""
    if ignore_label is None:
        return np.ones(len(labels), bool)
    ignored = [str(label) for label in np.ravel(ignore_label).tolist()]
    if is_text(labels):
        return ~np.isin(labels, ["", *ignored, *(f"{text}.0" for text in ignored)])
    numbers = [float(text) for text in ignored if re.fullmatch(r"-?\d+(\.\d*)?", text)]
    return ~np.isin(labels, numbers) & ~np.isnan(labels)


def checked_classes(classes: Array, hint: str = "") -> Array:
    classes = classes.astype(str) if is_text(classes) else classes
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size and len(classes) > 20:
        raise MinstatsError(f"labels such as {fractions[0]} are measurements, not classes: use SetRegressor")
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise MinstatsError(
            Message(f"training needs from 2 to {MOST_CLASSES} classes, but the labels have {len(classes)}", hint)
        )
    return classes


def one_hot_categories(categories: Any, known: Array | None, names: list[str]) -> Array:
    if (categories is None) != (known is None):
        raise MinstatsError(
            "this model was trained without categories"
            if known is None
            else "this model needs each set's category. scikit-learn passes them only to the model's own score, "
            "so give no `scoring`, and call sklearn.set_config(enable_metadata_routing=True)"
        )
    if known is None:
        return np.zeros((len(names), 0), int)
    categories = as_labels(one_each(categories, len(names), "categories"), "categories")
    codes = codes_of(categories, known)
    if codes.min() < 0:
        i = codes.argmin()
        raise MinstatsError(f"{names[i]}: its category {categories[i]} is none of {', '.join(map(str, known))}")
    return np.eye(len(known), dtype=int)[codes]


def with_poses(
    clouds: list[Array],
    labels: Any,
    names: list[str],
    spatial: list[int],
    categories: Any,
    known: Array | None,
    tiling: Tiling | None = None,
) -> PosedSplit:
    one_hot = one_hot_categories(categories, known, names)
    poses = [(tiling.pose if tiling else Pose.of)(cloud, spatial) for cloud in clouds]
    groups = np.arange(len(clouds))
    return PosedSplit(
        clouds=clouds, labels=labels, names=names, groups=groups, poses=poses, one_hot=one_hot, spatial=spatial
    )
