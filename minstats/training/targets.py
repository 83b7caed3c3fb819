"""What a net should answer: a target for each cloud, or one for each of its points."""

from typing import Any

import numpy as np

from minstats.core.backend import Array, backend_named
from minstats.errors import MinstatsError
from minstats.transforms.checks import one_each
from minstats.transforms.clouds import MADE_UP_ROW, Clouds

NO_TARGET = -1  # That of a point which an augmentation made up.


def is_list_of_arrays(targets: Any) -> bool:
    """Say whether the targets are a list or tuple with an array for each cloud, and not with a single value."""
    return isinstance(targets, list | tuple) and np.ndim(targets[0]) > 0


def has_one_for_each_point(targets: list[Any], clouds: list[Array]) -> bool:
    """Say whether each cloud's entry has as many rows as the cloud has points."""
    return all(np.shape(own)[:1] == cloud.shape[:1] for own, cloud in zip(targets, clouds, strict=True))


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
        self.per_point = per_point
        if per_point:
            self.starts = np.cumsum([0, *map(len, targets)])  # Where each cloud's targets begin.

    @staticmethod
    def checked(targets: Any, clouds: Clouds | list[Array], per_point: bool | None, backend: str) -> "Targets":
        """Match a user's targets to the clouds.

        If `per_point` is None, they belong to the points if they are a list of arrays, or if each cloud has as many
        targets as points. Otherwise they belong to the clouds.
        """
        if hasattr(targets, "columns"):  # A loop over a data frame would give its columns.
            targets = np.asarray(targets)
        entries = one_each(targets, len(clouds), "targets")
        if per_point is None and is_list_of_arrays(targets):
            per_point = True

        if not isinstance(clouds, Clouds):  # Prepared clouds may have lost points, so their sizes say nothing.
            fit_the_points = has_one_for_each_point(entries, clouds)
            if per_point is None:
                per_point = fit_the_points
            if per_point and not fit_the_points:
                raise MinstatsError("each cloud needs a target for each point; for rows of targets, pass an array")
        return Targets(entries, bool(per_point), backend)

    def of(self, x: Clouds) -> Array:
        """Return the targets of a batch's sets, or of all its points in turn."""
        if not self.per_point:
            return self.values[x.source]
        xp = x.layout.xp
        first_of_its_cloud = xp.asarray(self.starts[x.source]).take(x.layout.owner)
        values = self.values[first_of_its_cloud + x.rows]
        is_made_up = x.rows == MADE_UP_ROW
        return xp.where(is_made_up, NO_TARGET, values.T).T  # Transposed, a point's row of targets shares its mask.
