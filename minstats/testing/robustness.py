"""How far one point, or a share of the points, can move a function of a set."""

from bisect import bisect_left
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.subject import Subject, without_warnings

DISTANCES = (1e9, 1e18, 1e36)  # Each is the square of the last, so that even log(log(x)) grows by equal steps.
SLOWING = 0.75  # An output is taken for bounded if its second step is at most this share of its first.


def at_first_point(subject: Subject, x: Array) -> Array:
    """Compute the output. One with a row for each point is read at the first, which is never an outlier."""
    y = np.array(subject(x), float)
    return y[0] if subject.per_point else y


def clean_set(subject: Subject, points: int, seed: int) -> Array:
    """Draw standard normal points, with no outlier among them."""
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
    n, channels = x.shape
    with_one_more = (np.vstack([x, np.broadcast_to(value, channels)]) for value in values)
    outputs = np.array([at_first_point(subject, y) for y in with_one_more])
    return (n + 1) * (outputs - at_first_point(subject, x))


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
    subject = Subject(f, channels)
    x = clean_set(subject, points, seed)
    clean = at_first_point(subject, x)
    if not np.isfinite(clean).all():
        raise MinstatsError("the output is not finite even on a set with no outlier")
    rng = np.random.default_rng([seed, 1])
    # Each point has its turn to be sent away. That of the first point never comes.
    turns = np.append(points, rng.permutation(points - 1))[:, None]
    axes = np.vstack([np.eye(subject.channels), np.ones(subject.channels)])
    scattered = rng.normal(size=x.shape)
    in_one_orthant = abs(scattered)
    directions = [*axes, *-axes, scattered, in_one_orthant, -in_one_orthant]

    def stays_bounded(count: int, direction: Array) -> bool:
        """An output that has no bound is still moving, and by nearly as much as in the step before."""
        step = np.where(turns < count, direction, 0)
        near, far, farthest = (at_first_point(subject, x + distance * step) for distance in DISTANCES)
        rounding = 1000 * subject.eps * (abs(near) + abs(clean))
        allowed = SLOWING * abs(far - near) + rounding
        return bool(np.all(abs(farthest - far) <= allowed))

    def breaks(count: int) -> bool:
        return not all(stays_bounded(count, direction) for direction in directions)

    withstood = bisect_left(range(1, points), True, key=breaks)
    return round(withstood / points, 2)
