"""What the user passes to a method of an estimator, before any of it is checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.data.layouts.frame_lists import as_list
from minstats.estimators.inputs.labels import as_weights, one_for_each_set


@dataclass(frozen=True)
class Given:
    """The arguments that describe the sets. They may come in any container, and `Estimator.fit` explains each."""

    clouds: Any
    labels: Any  # It is None in prediction.
    categories: Any = None
    names: Sequence[str] | None = None
    groups: Any = None
    weights: Any = None
    channels: Sequence[str] | None = None
    validation: tuple[Any, ...] | None = None

    def without_zero_weights(self) -> tuple[Self, Array]:
        """Return the sets that have some weight, and their places among all the sets.

        A set of weight 0 is left out before anything reads it, so that it can have no effect.
        """
        given = replace(self, clouds=as_list(self.clouds))
        count = len(given.clouds)
        places = np.arange(count) if self.weights is None else np.flatnonzero(as_weights(self.weights, count))
        if len(places) == count:
            return given, places

        if given.names is None:  # A message must call a set by its place among all of them.
            given = replace(given, names=numbered_names(count))
        kept: dict[str, Any] = {}
        for argument in ("clouds", "weights", "names", "labels", "categories", "groups"):
            values = getattr(given, argument)
            if values is not None:
                entries = one_for_each_set(values, count, argument)
                kept[argument] = [entries[place] for place in places]
        return replace(given, **kept), places


def numbered_names(count: int) -> list[str]:
    """Return what messages call the sets if the user has not named them."""
    return [f"set {i}" for i in range(count)]
