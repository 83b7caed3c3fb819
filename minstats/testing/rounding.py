"""When two results count as equal.

No fixed tolerance fits every function: a third moment at an offset of 10,000 has no correct digit in float32,
and is not wrong. So the tolerance is measured, entry by entry, by moving the input as far as rounding might and
watching how far the result moves: the reference's or, where there is none, the function's own in float64.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from minstats.core.backend import Array

Side = Callable[[list[Array]], Any]  # From a batch to an array, or to a list of arrays.
UNSTABLE = "unstable in float32, though right in float64"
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


def kinds(values: Array) -> Array:
    """0 for a number, and another for each of +inf, -inf and NaN."""
    return np.isposinf(values) + 2 * np.isneginf(values) + 3 * np.isnan(values)


def agree(
    what: str,
    left: Side,
    right: Side,
    clouds: list[Array],
    magnitude: float = 1.0,
    *,
    reference: bool = False,
    at_most: bool = False,
    one_scale: bool = False,
) -> str:
    """Raise Mismatch unless left(clouds) equals right(clouds) to within rounding, and say how it went.

    magnitude  the size of any other number that the sides add to the points
    reference  the right side is trusted, so its own rounding is the tolerance
    at_most    the left side may also be the smaller
    one_scale  the entries are sums of the same terms, as a gradient's are, so the largest shows their rounding
    """
    results = [parts(side(clouds)) for side in (left, right)]
    for one, other in zip(*results, strict=True):
        if np.shape(one) != np.shape(other):
            raise Mismatch(f"{what} are shaped {np.shape(one)} and {np.shape(other)}")
    a, b = map(flat, results)
    differ = ~((a == b) | (np.isnan(a) & np.isnan(b)) | (at_most & (a <= b)))
    if not differ.any():
        return ("true" if at_most else "exact") if np.isfinite(a).any() else "undefined"

    eps = max(float(np.finfo(clouds[0].dtype).eps), min(precision(a), precision(b)))
    error = eps * (32 + sum(map(len, clouds)))  # A sum of n numbers may be off by n roundings.
    base = 4 * error * np.maximum(largest(b) if one_scale else distances(b, 0 * b), 1)
    distance, gaps = error * max(largest(flat(clouds)), magnitude), distances(a, b) * differ

    def judged(sides: list[Side], start: list[Array]) -> str:
        """With the tolerance that these sides show around `start`."""
        allowed, defined, rng = base, np.ones(len(a), bool), np.random.default_rng(0)
        before: list[Array] = []
        for trial in count():
            unlike = (differ & defined & (kinds(a) != kinds(b))).any()
            if ((gaps <= allowed) | ~defined).all() and not unlike:
                # Where rounding explains a tenth of every entry, nothing has been compared.
                told = defined & np.isfinite(a) & (gaps <= np.maximum(abs(b) / 10, base))
                return "within rounding" if told.any() else "undefined"
            if trial == 0 and (distances(flat(left(clouds)), a) > base).any():  # Its noise would pass for rounding.
                raise Mismatch("two calls on the same input give different results")
            if trial >= (TRIALS_FOR_NAN if unlike else TRIALS):
                break
            before, nearby = before or [flat(side(start)) for side in sides], moved(start, distance, rng)
            for side, old in zip(sides, before, strict=True):
                if (new := flat(side(nearby))).shape == old.shape == a.shape:
                    allowed = np.maximum(allowed, 4 * distances(new, old))
                    # An entry that rounding turns to NaN, as it does a constant channel's skewness, has no value.
                    defined &= kinds(new) == kinds(old)
        if unlike:
            i = (differ & defined & (kinds(a) != kinds(b))).argmax()
            raise Mismatch(f"{what} are {a[i]:g} and {b[i]:g}, which are not both finite")
        worst = ((gaps - allowed) * defined).argmax()
        raise Mismatch(f"{what} differ by {gaps[worst]:.3g}, where rounding explains {allowed[worst]:.1g}")

    exact = [cloud.astype(np.float64) for cloud in clouds]
    if reference or clouds[0].dtype == np.float64:
        return judged([right] if reference else [left, right], clouds)
    try:
        return judged([left, right], exact)
    except Mismatch:
        # Float32 may have lost the digits of a true claim. That is counted apart, and tells nothing.
        agree(what, left, right, exact, magnitude, at_most=at_most)
        judged([left, right], clouds)
        return UNSTABLE
