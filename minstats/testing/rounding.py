"""When two results count as equal.

No fixed tolerance fits every function: a third moment at an offset of 10,000 has no correct digit in float32,
and is not wrong. So the tolerance is measured, by moving the input as far as rounding might and watching how
far the results move.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from minstats.core.backend import Array

Side = Callable[[list[Array]], Any]  # From a batch to an array, or to a list of arrays.
TRIALS = 8
TRIALS_FOR_NAN = 64  # A mean of equal values is exact at most points nearby, so 0 / 0 may seldom turn into a number.


class Mismatch(Exception):
    """One example speaks against a claim."""


def direction_keeping_ties(x: Array, rng: np.random.Generator) -> Array:
    """A random direction for (n, C) points in which the equal values of a channel move together."""
    columns = [rng.normal(size=len(x))[np.unique(channel, return_inverse=True)[1]] for channel in x.T]
    return np.stack(columns, axis=1)


def moved(clouds: list[Array], distance: float, rng: np.random.Generator) -> list[Array]:
    """The batch, moved at random by about `distance`.

    Ties stay, also between channels and signs: a fault that needs them must not be excused.
    """
    x = np.concatenate(clouds)
    step = direction_keeping_ties(abs(x).reshape(-1, 1), rng).reshape(x.shape) * np.where(x < 0, -1, 1)
    return np.split((x + distance * step).astype(x.dtype), np.cumsum([len(cloud) for cloud in clouds])[:-1])


def parts(result: Any) -> list[Array]:
    return result if isinstance(result, list) else [result]


def flat(result: Any) -> Array:
    return np.concatenate([np.ravel(part) for part in parts(result)]).astype(np.float64)


def precision(values: Array) -> float:
    """The relative rounding of flat values. If float32 holds them all exactly, it may have made them."""
    single = np.array_equal(values, values.astype(np.float32), equal_nan=True)
    return float(np.finfo(np.float32 if single else np.float64).eps)


def largest(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def distances(a: Array, b: Array) -> Array:
    """|a - b|, and 0 where either is not finite."""
    return np.nan_to_num(abs(a - b), posinf=0)


def agree(what: str, left: Side, right: Side, clouds: list[Array], magnitude: float = 1.0) -> str:
    """Raise Mismatch unless left(clouds) equals right(clouds) to within rounding, and say how it went.

    `magnitude` is the size of any other number that the sides add to the points.
    """
    results = [parts(side(clouds)) for side in (left, right)]
    for one, other in zip(*results, strict=True):
        if np.shape(one) != np.shape(other):
            raise Mismatch(f"{what} are shaped {np.shape(one)} and {np.shape(other)}")
    a, b = map(flat, results)
    if np.array_equal(a, b, equal_nan=True):
        return "exact" if np.isfinite(a).any() else "undefined"

    n = sum(len(cloud) for cloud in clouds)
    eps = max(float(np.finfo(clouds[0].dtype).eps), min(precision(a), precision(b)))
    error = eps * (32 + n)  # A sum of n numbers may be off by n roundings.
    allowed = np.full(
        len(a), 4 * error * max(largest(a), largest(b), 1)
    )  # Entry by entry, so that one unstable entry loosens no other.
    # An entry that rounding turns from a number to NaN, as it does a constant channel's skewness, has no value.
    defined = np.ones(len(a), bool)
    rng, distance = np.random.default_rng(0), error * max(largest(flat(clouds)), magnitude)
    for trial in count():
        gaps, one_sided = distances(a, b) * defined, (np.isfinite(a) != np.isfinite(b))[defined].any()
        if (gaps <= allowed).all() and not one_sided:
            return "within rounding" if np.isfinite(a[defined]).any() else "undefined"
        if trial == 0 and (distances(flat(left(clouds)), a) > allowed).any():  # Its noise would pass for rounding.
            raise Mismatch("two calls on the same input give different results")
        if trial >= (TRIALS_FOR_NAN if one_sided else TRIALS):
            break
        nearby = moved(clouds, distance, rng)
        for side, before in ((left, a), (right, b)):
            after = flat(side(nearby))
            if after.shape == before.shape:
                allowed = np.maximum(allowed, 4 * distances(after, before))
                defined &= np.isfinite(after) == np.isfinite(before)
    if one_sided:
        raise Mismatch(f"of {what}, only one is finite")
    worst = (gaps - allowed).argmax()
    raise Mismatch(f"{what} differ by {gaps[worst]:.3g}, where rounding explains {allowed[worst]:.1g}")
