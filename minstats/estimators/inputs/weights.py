"""Leaving out the sets of weight 0 before anything else reads them, so that they can have no effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.data.layouts.frame_lists import as_list
from minstats.estimators.inputs.labels import as_weights, in_order
from minstats.transforms.checks import one_each


def without_weightless(
    clouds: Any, weights: Any, names: Sequence[str] | None, **each_set: Any
) -> tuple[Array, dict[str, Any]]:
    """The places of the sets that have some weight, and by its name each argument's entries for those sets."""
    clouds = as_list(clouds)
    given = {"clouds": clouds, "weights": weights, "names": names, **each_set}
    count = len(clouds)
    places = np.arange(count) if weights is None else np.flatnonzero(as_weights(weights, count))
    if len(places) == count:
        return places, given

    if names is None:  # A message must call a set by its place among all of them.
        given["names"] = [f"set {i}" for i in range(count)]
    for name, values in given.items():
        if values is not None:
            entries = one_each(in_order(values, name), count, name)
            given[name] = [entries[i] for i in places]
    return places, given
