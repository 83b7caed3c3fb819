"""Finding out whether a user's augmentation moves points to other rows, where they would get the wrong labels.

A point cannot be recognised by its values once it has been turned or jittered. But a point that lies far from all the
others still does so afterwards, so we can see in which row it comes back.
"""

from collections.abc import Callable

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError

PROBES = 16  # Enough to notice a function that shuffles only now and then.
SHRINK = 100  # A probe's cloud is so much smaller than the distance to its one far point.
STANDS_OUT = 10  # A point is far if it is so many times as distant as the median one. Noise does not do that.


def check_row_order(function: Callable[[Array, np.random.Generator], Array], cloud: Array, channels: list[int]) -> None:
    """Refuse a function (cloud, rng) -> cloud that reorders the rows. Distances are measured in these channels."""
    rng = np.random.default_rng(0)
    for row in rng.integers(len(cloud), size=PROBES):
        probe = with_one_far_point(cloud, row, channels)
        far = far_rows(function(probe, rng)[:, channels])
        if len(far) == 1 and far[0] != row:
            raise MinstatsError(
                "an augmentation must keep the points in their rows, since each has a label, but one of yours "
                "reorders them. A net on sets ignores their order, so it needs no shuffling"
            )


def with_one_far_point(cloud: Array, row: int, channels: list[int]) -> Array:
    """Shrink a cloud toward its centre in these channels, but for one row, which is put at its former edge."""
    values = cloud[:, channels]
    centre = values.mean(axis=0)
    offsets = values - centre
    outermost = np.linalg.norm(offsets, axis=1).argmax()
    probe = cloud.copy()
    probe[:, channels] = centre + offsets / SHRINK
    probe[row, channels] = centre + offsets[outermost]
    return probe


def far_rows(cloud: Array) -> Array:
    """Return the rows of the points that stand out by their distance from the cloud's median."""
    distances = np.linalg.norm(cloud - np.median(cloud, axis=0), axis=1)
    return np.flatnonzero(distances > STANDS_OUT * np.median(distances))
