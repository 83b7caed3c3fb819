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

MOST_CLASSES = 2000  # More are probably names or measurements, and would make a huge last layer.
MOST_FRACTIONAL_CLASSES = 20  # A few labels such as 0.5 and 1.5 may be grades, but more are measurements.
DECIMAL_NUMBER = r"-?\d+(\.\d*)?"  # Such as -1, 255 or 0.5.


def in_order(values: Any, what: str) -> Any:
    """Return the entries of any container as a list or an array. A loop over a frame or a dict would give its keys."""
    if isinstance(values, Mapping | Set):
        raise MinstatsError(
            f"{what} must be a list or an array, in the order of the sets, not a {type(values).__name__}"
        )
    if is_frame(values) or hasattr(values, "to_numpy"):  # A frame or a column of pandas, Polars or PyArrow.
        values = np.asarray(values)
    is_column = isinstance(values, np.ndarray) and values.shape[1:] == (1,) and values.dtype == object
    return values[:, 0] if is_column else values


def one_for_each_set(values: Any, count: int, what: str) -> list[Any]:
    """Return the entries of any container as a list, if there is one for each of `count` sets."""
    return one_each(in_order(values, what), count, what)


def as_labels(labels: Any, owner: str, may_be_empty: bool = False) -> Array:
    """Return class labels as one flat array of strings or numbers. An empty one, where allowed, becomes "" or NaN.

    `owner` is what a message calls the set, or the argument, that they belong to.
    """
    labels = in_order(labels, f"{owner}: labels")
    dtype = getattr(labels, "dtype", None)
    if getattr(dtype, "kind", "O") in "OT":  # A list, or an array of objects or of strings of any length.
        labels = of_one_type(labels, owner, may_be_empty)
        if labels and isinstance(labels[0], str):
            return as_text(*factorize(np.array(labels, object)))  # One long name must not pad all the others.

    array = to_numpy(labels)
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "biufU":
        raise MinstatsError(
            f"{owner}: labels must be a flat list of strings or numbers, not {array.dtype} {array.shape}"
        )
    if array.dtype.kind == "f":
        is_bad = np.isinf(array) if may_be_empty else ~np.isfinite(array)
        if is_bad.any():
            raise MinstatsError(f"{owner}: label {is_bad.argmax()} is NaN or infinity")
    return array


def of_one_type(objects: Any, owner: str, may_be_empty: bool) -> list[Any]:
    """Return labels that are Python objects as a list of only strings, or of only numbers."""
    labels = [x.item() if is_scalar_array(x) else x for x in objects]
    has_text = any(isinstance(label, str) for label in labels)
    if may_be_empty:
        empty = "" if has_text else np.nan
        labels = [empty if x is None or (isinstance(x, float) and math.isnan(x)) else x for x in labels]
    wanted_type = str if has_text else (Real, np.bool_)
    if not all(isinstance(label, wanted_type) for label in labels):
        raise MinstatsError(f"{owner}: labels must be all strings or all numbers, with none missing")
    return labels


def is_scalar_array(label: Any) -> bool:
    """Say whether a label is wrapped in an array, as each entry of a CuPy array is."""
    return on_gpu(label) or (isinstance(label, np.ndarray) and not label.ndim)


def as_targets(targets: Any, names: list[str]) -> Array:
    """Return a regression's targets as a number for each of the named sets, or as a row of several."""
    count = len(names)
    entries = one_each(targets, count, "targets")
    try:
        array = np.asarray(entries, np.float64)
    except (ValueError, TypeError) as error:
        raise MinstatsError(f"regression targets must be numbers ({error})") from error
    if array.ndim > 2 or not array.size:
        raise MinstatsError(f"regression needs a number or a row of them for each set, not the shape {array.shape}")
    is_finite = np.isfinite(array.reshape(count, -1)).all(axis=1)
    if not is_finite.all():
        raise MinstatsError(f"{names[is_finite.argmin()]}: its target is NaN or infinity")
    return array.ravel() if array.size == count else array


def as_groups(groups: Any, count: int) -> Array:
    """Return each set's group as a number. Without any groups, each set is one."""
    if groups is None:
        return np.arange(count)
    names = as_labels(one_for_each_set(groups, count, "groups"), "groups")
    _, numbers = np.unique(names, return_inverse=True)
    return numbers


def codes_of(labels: Array, classes: Array) -> Array:
    """Return each label's place among the sorted classes, or -1 where it is none of them."""
    if len(labels) and is_text(labels) != is_text(classes):
        raise MinstatsError(
            f"the model's labels are like {classes.tolist()[0]!r}, but these are like {labels[:1].tolist()[0]!r}"
        )
    if labels.dtype == object:
        classes = classes.astype(object)
    place = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    return np.where(classes[place] == labels, place, -1).astype(np.int32)


def is_labelled(labels: Array, ignore_label: Any) -> Array:
    """Mark the labels that are neither empty nor ignored. -1, -1.0 and "-1" are the same label here."""
    if ignore_label is None:
        return np.ones(len(labels), bool)
    ignored = [str(label) for label in np.ravel(ignore_label).tolist()]
    if is_text(labels):
        written_as_floats = [f"{text}.0" for text in ignored]
        return ~np.isin(labels, ["", *ignored, *written_as_floats])
    numbers = [float(text) for text in ignored if re.fullmatch(DECIMAL_NUMBER, text)]
    return ~np.isin(labels, numbers) & ~np.isnan(labels)


def checked_classes(classes: Array, hint: str = "") -> Array:
    """Return the distinct labels, if they are classes that a model can learn."""
    if is_text(classes):
        classes = classes.astype(str)
    if classes.dtype.kind == "f" and len(classes) > MOST_FRACTIONAL_CLASSES:
        fractions = classes[classes % 1 != 0]
        if fractions.size:
            raise MinstatsError(f"labels such as {fractions[0]} are measurements, not classes: use SetRegressor")
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise MinstatsError(
            Message(f"training needs from 2 to {MOST_CLASSES} classes, but the labels have {len(classes)}", hint)
        )
    return classes


def as_weights(weights: Any, count: int) -> Array:
    """Return each set's weight, scaled to a mean of 1 among those that have any."""
    if weights is None:
        return np.ones(count)
    array = np.array(one_for_each_set(weights, count, "sample weights"))
    are_numbers = array.ndim == 1 and array.dtype.kind in "biuf"
    if not (are_numbers and 0 <= array.min() <= array.max() < np.inf):
        raise MinstatsError("sample_weight needs a finite number from 0 up for each set")
    if not array.any():
        raise MinstatsError("every sample weight is 0")
    return array / array[array > 0].mean()


def as_categories(categories: Any, known: Array | None, names: list[str]) -> Array | None:
    """Return the category of each of the named sets, which must be among those `known` to the model."""
    if known is None:
        if categories is not None:
            raise MinstatsError("this model was trained without categories")
        return None
    if categories is None:
        raise MinstatsError(
            "this model needs each set's category. scikit-learn passes them only to the model's own score, "
            "so give no `scoring`, and call sklearn.set_config(enable_metadata_routing=True)"
        )
    categories = as_labels(one_for_each_set(categories, len(names), "categories"), "categories")
    codes = codes_of(categories, known)
    if codes.min() < 0:
        i = codes.argmin()
        raise MinstatsError(f"{names[i]}: its category {categories[i]} is none of {', '.join(map(str, known))}")
    return known[codes]
