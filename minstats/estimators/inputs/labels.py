"""Checking the labels, groups, weights and categories that an estimator is given."""

import math
import re
from collections.abc import Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu, to_numpy
from minstats.data.columns.labels import as_text, factorize, is_text
from minstats.data.frames import is_frame
from minstats.data.messages import Message
from minstats.errors import MinstatsError
from minstats.transforms.checks import one_each

MOST_CLASSES = 2000


def refuse_transposed(clouds: list[Array]) -> None:
    """Other libraries keep clouds as (channels, points), which would train here, and learn nothing."""
    n, channels = clouds[0].shape
    if 2 <= n <= 9 and channels >= max(16, 4 * n) and all(len(cloud) == n for cloud in clouds):
        raise MinstatsError(
            f"every set has {n} points of {channels} channels, so the arrays seem to be shaped (channels, points): "
            "transpose them to (points, channels), or name the channels if they are right as they are"
        )


def in_order(values: Any, what: str) -> Any:
    """The entries of any container, as a list or an array. Going through a frame or a dict would give its keys."""
    if isinstance(values, Mapping | Set):
        raise MinstatsError(
            f"{what} must be a list or an array, in the order of the sets, not a {type(values).__name__}"
        )
    if is_frame(values) or hasattr(values, "to_numpy"):  # A frame or a column of pandas, Polars or PyArrow.
        values = np.asarray(values)
    is_column = isinstance(values, np.ndarray) and values.shape[1:] == (1,) and values.dtype == object
    return values[:, 0] if is_column else values


def as_labels(labels: Any, owner: str, may_be_empty: bool = False) -> Array:
    """Class labels as one flat array of strings or numbers. An empty one, where allowed, becomes "" or NaN."""
    labels = in_order(labels, f"{owner}: labels")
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


def as_targets(targets: Any, names: list[str]) -> Array:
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
    groups = range(count) if groups is None else one_each(in_order(groups, "groups"), count, "groups")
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


def as_weights(weights: Any, count: int) -> Array:
    """Each set's weight, scaled to a mean of 1 among those that have any."""
    weights = np.ones(count) if weights is None else in_order(weights, "sample weights")
    array = np.array(one_each(weights, count, "sample weights"))
    if array.ndim != 1 or array.dtype.kind not in "biuf" or not 0 <= array.min() <= array.max() < np.inf:
        raise MinstatsError("sample_weight needs a finite number from 0 up for each set")
    if not array.any():
        raise MinstatsError("every sample weight is 0")
    return array / array[array > 0].mean()


def as_categories(categories: Any, known: Array | None, names: list[str]) -> Array | None:
    if (categories is None) != (known is None):
        raise MinstatsError(
            "this model was trained without categories"
            if known is None
            else "this model needs each set's category. scikit-learn passes them only to the model's own score, "
            "so give no `scoring`, and call sklearn.set_config(enable_metadata_routing=True)"
        )
    if known is None:
        return None
    categories = as_labels(one_each(in_order(categories, "categories"), len(names), "categories"), "categories")
    codes = codes_of(categories, known)
    if codes.min() < 0:
        i = codes.argmin()
        raise MinstatsError(f"{names[i]}: its category {categories[i]} is none of {', '.join(map(str, known))}")
    return known[codes]
