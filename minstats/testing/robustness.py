"""How far one point, or a share of the points, can move a function of a set."""

from bisect import bisect_left
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.subject import Subject, without_warnings

DISTANCES = (1e9, 1e18, 1e36)  # Each is the square of the last, so that even log(log(x)) grows by equal steps.


def at_first_point(subject: Subject, x: Array) -> Array:
    """An output with a row for each point is read at one that is left alone."""
    return np.array(subject(x)[0] if subject.per_point else subject(x), float)


def clean_set(subject: Subject, points: int, seed: int) -> Array:
    return np.random.default_rng(seed).normal(size=(points, subject.channels))


def influence_curve(
    f: Any, values: Any, x: Array | None = None, *, channels: int | None = None, seed: int = 0
) -> Array:
    """Measure how far one more point moves f, as (n + 1) (f(x and the point) - f(x)).

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    values : sequence
        The points to add, one at a time. Each is a row, or one number for every channel.
    x : array, optional
        The set. By default it is 201 standard normal points.
    channels : int, optional
        The number of channels. By default it is what a layer takes, and otherwise 3.
    seed : int
        The same seed gives the same result.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.influence_curve("mean", [10, 100], x=np.zeros((3, 1))).ravel()
    array([ 10., 100.])
    """
    subject = Subject(f, channels if x is None else np.shape(x)[1])
    x = clean_set(subject, 201, seed) if x is None else np.asarray(x, float)
    with_one = (np.vstack([x, np.broadcast_to(value, x.shape[1])]) for value in values)
    return (len(x) + 1) * (np.array([at_first_point(subject, y) for y in with_one]) - at_first_point(subject, x))


@without_warnings()
def breakdown_point(f: Any, *, points: int = 201, channels: int | None = None, seed: int = 0) -> float:
    """Measure the largest share of the points, to a hundredth, that can be sent far away while f stays bounded.

    They are sent together along each axis and the diagonal, and scattered. Another placing might do worse.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    points : int
        The size of the set.
    channels : int, optional
        The number of channels. By default it is what a layer takes, and otherwise 3.
    seed : int
        The same seed gives the same result.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.breakdown_point("median", channels=1)
    0.5
    """
    subject, rng = Subject(f, channels), np.random.default_rng([seed, 1])
    x, axes = clean_set(subject, points, seed), np.vstack([np.eye(subject.channels), np.ones(subject.channels)])
    clean = at_first_point(subject, x)
    turns = np.vstack([points, *rng.permutation(points - 1)])  # When each point is sent away. The first never is.
    if not np.isfinite(clean).all():
        raise MinstatsError("the output is not finite even on a set with no outlier")
    directions = [*axes, *-axes, scattered := rng.normal(size=x.shape), abs(scattered), -abs(scattered)]

    def breaks(count: int, direction: Array) -> bool:
        """An output that has no bound is still moving, and by nearly as much as in the step before."""
        step = np.where(turns < count, direction, 0)
        near, far, farthest = (at_first_point(subject, x + distance * step) for distance in DISTANCES)
        rounding = 1000 * subject.eps * (abs(near) + abs(clean))
        return not (abs(farthest - far) <= 0.75 * abs(far - near) + rounding).all()

    withstood = bisect_left(range(1, points), True, key=lambda count: any(breaks(count, d) for d in directions))
    return round(withstood / points, 2)
