"""What a net should answer: a target for each cloud, or one for each of its points."""

from typing import Any

import numpy as np

from minstats.core.backend import Array, backend_named
from minstats.errors import MinstatsError
from minstats.transforms.clouds import Clouds

NO_TARGET = -1  # That of a point which an augmentation made up.


def has_one_for_each_point(targets: list[Any], clouds: list[Array]) -> bool:
    """Whether each cloud's entry has as many rows as the cloud has points."""
    return all(np.shape(own)[:1] == (len(cloud),) for own, cloud in zip(targets, clouds, strict=True))


class Targets:
    """The targets of all the clouds, in one array on the backend."""

    def __init__(self, targets: list[Any], per_point: bool, backend: str) -> None:
        try:
            values = np.concatenate(targets) if per_point else np.array(targets)
        except ValueError as error:
            raise MinstatsError(f"each target must have the same shape ({error})") from error
        if values.dtype.kind in "bu":  # These types have no room for NO_TARGET.
            values = values.astype(int)
        if values.dtype.kind not in "if":
            raise MinstatsError(
                "targets must be numbers: numpy.unique(labels, return_inverse=True) numbers the classes"
            )
        self.values = backend_named(backend).asarray(values)
        self.starts = np.cumsum([0, *map(len, targets)]) if per_point else None

    def of(self, x: Clouds) -> Array:
        """The targets of a batch's sets, or of all its points in turn."""
        if self.starts is None:
            return self.values[x.source]
        xp = x.layout.xp
        first_of_its_cloud = xp.asarray(self.starts[x.source]).take(x.layout.owner)
        values = self.values[first_of_its_cloud + x.rows]
        return xp.where(x.rows < 0, NO_TARGET, values.T).T
