"""When two results count as equal.

No fixed tolerance fits every function: a third moment at an offset of 10,000 has no correct digit in float32,
and is not wrong. So the tolerance is measured, entry by entry, by moving the input as far as rounding might and
watching how far the result moves: the reference's or, where there is none, the function's own in float64.
A gap that is explained in this way, and is large, shows a jump: the function has a tie there, and something breaks it.
On short numbers, whose sums are exact in any order, that refutes the claim. On other numbers it may be the rounding
of the function's own sums, so the short numbers nearby decide.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from minstats.core.backend import Array

Side = Callable[[list[Array]], Any]  # From a batch to an array, or to a list of arrays.
EXCUSED, UNSTABLE = "excused by rounding", "unstable in float32, though right in float64"
LARGE = 0.01  # The share of its usual size by which a result must be off to have jumped. A sixth root rounds by 0.002.
TRIALS = 8
# A mean of equal values is exact at most points nearby. So a tiny gap may seldom show, and 0 / 0 seldom be a number.
MANY_TRIALS = 64
REACH = 1000  # A sum of equal terms rounds alike on all the nearest inputs, so float64 is moved up to so much farther.


class Mismatch(Exception):
    """One example speaks against a claim."""


def direction_keeping_ties(x: Array, rng: np.random.Generator) -> Array:
    """A random direction for (n, C) points in which the equal values of a channel move together."""
    columns = [rng.normal(size=len(x))[np.unique(channel, return_inverse=True)[1]] for channel in x.T]
    return np.stack(columns, axis=1)


def split_like(x: Array, clouds: list[Array]) -> list[Array]:
    """The rows of x, as sets of the sizes and the dtype that these have."""
    return np.split(x.astype(clouds[0].dtype), np.cumsum(list(map(len, clouds)))[:-1])


def moved(clouds: list[Array], distance: Array, rng: np.random.Generator, keep_zeros: bool = False) -> list[Array]:
    """The batch, moved at random by about `distance`.

    Ties stay, also between channels and signs: a fault that needs them must not be excused.
    """
    x = np.concatenate(clouds)
    step = direction_keeping_ties(abs(x).reshape(-1, 1), rng).reshape(x.shape)
    return split_like(x + distance * step * np.where(x == 0, not keep_zeros, np.sign(x)), clouds)


def distinct_points(clouds: list[Array]) -> Array:
    """A number for each point of a batch, which it shares with the identical points of its set."""
    owners = np.repeat(np.arange(len(clouds)), list(map(len, clouds)))
    return np.unique(np.column_stack([owners, np.concatenate(clouds)]), axis=0, return_inverse=True)[1].ravel()


def shortened(clouds: list[Array]) -> list[Array]:
    """The batch in short numbers, which are the multiples of 1/256 below 8. Larger sets are halved until they fit."""
    _, bits = np.frexp(max(largest(flat(clouds)), 4))
    return [np.ldexp(x, 11 - bits).round() / 256 for x in clouds]


def is_short(clouds: list[Array]) -> bool:
    return np.array_equal(flat(shortened(clouds)), flat(clouds))


def parts(result: Any) -> list[Array]:
    return result if isinstance(result, list) else [result]


def flat(result: Any) -> Array:
    return np.concatenate(parts(result), axis=None)


def largest(values: Array) -> float:
    return float(magnitudes(values).max(initial=0))


def are_alike(a: Array, b: Array) -> Array:
    return (a == b) | (np.isnan(a) & np.isnan(b))


def distances(a: Array, b: Array) -> Array:
    """|a - b| in float64. Two infinities or NaNs are 0 apart if they are alike, and otherwise infinitely far."""
    gaps = np.nan_to_num(abs(a.astype(float) - b), nan=np.inf, posinf=np.inf)
    return np.where(are_alike(a, b), 0, gaps)


def magnitudes(values: Array) -> Array:
    return np.nan_to_num(abs(values.astype(float)), posinf=0)


def usual_size(side: Side, clouds: list[Array], entries: int) -> Array:
    """The size of each entry on ordinary sets that are as wide as these. Terms that cancel here do not cancel there."""
    rng, width, usual = np.random.default_rng(0), np.ptp(flat(clouds)) or 1, 0
    for fewest in (0, 17):  # Some entries are always 0 on a few points.
        ordinary = [rng.exponential(width, np.maximum(x.shape, (fewest, 0))) for x in clouds]
        with suppress(Exception):  # A side may be tied to the sizes of its sets.
            sizes = magnitudes(flat(side(ordinary)))
            usual = np.maximum(usual, sizes if sizes.size == entries else sizes.max())
    return usual


def require_rounding(
    what: str, sides: list[Side], clouds: list[Array], gaps: Array, moves: Array, keep_zeros: bool
) -> None:
    """Raise Mismatch unless the sides change by as much as their gaps, when the input makes one of these moves."""
    allowed, before, rng = np.zeros_like(gaps), [flat(side(clouds)) for side in sides], np.random.default_rng(0)
    for distance in moves:
        nearby = moved(clouds, distance, rng, keep_zeros)
        for side, old in zip(sides, before, strict=True):
            if (new := flat(side(nearby))).shape == gaps.shape:
                allowed = np.maximum(allowed, 4 * distances(new, old))
        if (gaps <= allowed).all():
            return
    gap = gaps.max(where=gaps > allowed, initial=0)
    how = "are not both finite" if gap == np.inf else f"differ by {gap:.3g}, which is more than rounding explains"
    raise Mismatch(f"{what} {how}")


def agree(
    what: str,
    left: Side,
    right: Side,
    clouds: list[Array],
    magnitude: float = 0,
    *,
    reference: bool = False,
    at_most: bool = False,
    gradients: bool = False,
) -> str:
    """Raise Mismatch unless left(clouds) equals right(clouds) to within rounding, and say how it went.

    magnitude  the size of the numbers that a side turns the points into. Without one, a zero is never rounded
    reference  the right side is trusted, so its own rounding is the tolerance
    at_most    the left side may also be the smaller
    gradients  the entries are sums of the same terms, so the largest shows their rounding. They may jump, at a kink
    """
    results = parts(left(clouds)), parts(right(clouds))
    for one, other in zip(*results, strict=True):
        if one.shape != other.shape:
            raise Mismatch(f"{what} are shaped {one.shape} and {other.shape}")
    a, b = map(flat, results)
    is_true = are_alike(a, b) | (at_most & (a < b))
    if is_true.all():
        return ("true" if at_most else "exact") if np.isfinite(a).any() else "undefined"
    if "f" not in (a.dtype.kind, b.dtype.kind):
        i = is_true.argmin()
        raise Mismatch(f"{what} are {a[i]} and {b[i]}, which no rounding has touched")

    # Most gaps are small beside the entry itself, or beside its usual size.
    gaps = np.where(is_true, 0, distances(a, b))
    points = np.concatenate(clouds)
    eps = max(np.finfo(points.dtype).eps, np.finfo(np.result_type(a, b)).eps)
    error = float(eps) * (32 + len(points))  # A sum of n numbers may be off by n roundings.
    size = largest(b) if gradients else magnitudes(b)
    if (gaps <= 4 * error * size).all():
        return "within rounding"
    size = np.maximum(size, usual_size(right, clouds, b.size))
    own = 4 * error * size
    if any((distances(flat(left(clouds)), a) > own).any() for _ in range(3)):  # Its noise would pass for rounding.
        raise Mismatch("two calls on the same input give different results")

    # The others must show again when the input is rounded another way.
    gaps = np.where(gaps > own, gaps, 0)
    is_single, finite = points.dtype == np.float32, magnitudes(gaps)
    scale = max(largest(points), magnitude, 1)  # The function may add constants, such as a bias.
    noise = error**0.5 * scale  # That of a result which is always 0, or of its square root.
    has_jumped = (finite > np.maximum(LARGE * size, noise)).any()
    may_overflow = is_single and not reference  # Float32 does that where a claim is true.
    sides = [right] if reference else [left, right]
    trials = TRIALS if has_jumped and np.inf not in gaps else MANY_TRIALS
    moves = error * scale * np.geomspace(1, 1 if is_single else REACH, trials)
    require_rounding(what, sides, clouds, finite if may_overflow else gaps, moves, keep_zeros=not magnitude)

    # Even so, a gap must not stay in float64, nor a jump on short numbers.
    again = partial(agree, what, left, right, magnitude=magnitude, reference=reference, at_most=at_most)
    if is_single and again([x.astype(np.float64) for x in clouds], gradients=gradients) == EXCUSED:
        return EXCUSED
    if not has_jumped:
        return "undefined" if np.inf in gaps else "within rounding"
    if is_single:
        return UNSTABLE
    if gradients:  # At a kink, no gradient is the right one.
        return "undefined"
    if not is_short(clouds):
        with suppress(Mismatch):
            again(shortened(clouds))
            return EXCUSED
    raise Mismatch(f"{what} differ by {finite.max():.3g}: the result jumps at this set, as where a tie is broken")
