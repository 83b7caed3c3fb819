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
EXCUSED = "excused by rounding"
UNSTABLE = "unstable in float32, though right in float64"
JUMP = 0.01  # The share of its usual size by which a result must be off to have jumped. A sixth root rounds by 0.002.
FEW_MOVES = 8  # This many nearby inputs are enough to show a jump again.
BASE_ROUNDINGS = 32  # A function may round this often, besides once for each point that it sums.
ROUNDING_MARGIN = 4  # Rounding is only estimated, so a gap may be this many times the estimate.
ORDINARY_POINTS = 17  # A set of this size is quick to compute, and seldom has as many channels as points.
# A tiny gap, or a 0 / 0, needs this many nearby inputs to show again: on most, a mean of equal values is exact.
MANY_MOVES = 64
SHORT_BITS = 11  # A short number has 3 bits before the binary point, and 8 after it.
SHORT_DENOMINATOR = 256  # That is 2 to the power of those 8.
REACH = 1000  # A sum of equal terms rounds alike on all the nearest inputs, so float64 is moved up to so much farther.


class Mismatch(Exception):
    """One example speaks against a claim."""


def direction_keeping_ties(x: Array, rng: np.random.Generator) -> Array:
    """Draw a direction for (n, C) points in which the equal values of a channel move together."""
    columns = []
    for channel in x.T:
        _, ranks = np.unique(channel, return_inverse=True)
        columns.append(rng.normal(size=len(x))[ranks])
    return np.stack(columns, axis=1)


def split_like(x: Array, clouds: list[Array]) -> list[Array]:
    """Split the rows of x into sets with the sizes and the dtype of these clouds."""
    ends = np.cumsum(list(map(len, clouds)))
    return np.split(x.astype(clouds[0].dtype), ends[:-1])


def moved(clouds: list[Array], distance: Array, rng: np.random.Generator, keep_zeros: bool = False) -> list[Array]:
    """Move a batch at random by about `distance`.

    Ties stay, also between channels and signs: a fault that needs them must not be excused.
    """
    x = np.concatenate(clouds)
    one_channel = abs(x).reshape(-1, 1)
    step = direction_keeping_ties(one_channel, rng).reshape(x.shape)
    signs = np.sign(x)
    if not keep_zeros:
        signs[x == 0] = 1
    return split_like(x + distance * step * signs, clouds)


def distinct_points(clouds: list[Array]) -> Array:
    """Number the points of a batch, so that the identical points of a set share a number."""
    owners = np.repeat(np.arange(len(clouds)), list(map(len, clouds)))
    rows = np.column_stack([owners, np.concatenate(clouds)])
    _, numbers = np.unique(rows, axis=0, return_inverse=True)
    return numbers.ravel()


def shortened(clouds: list[Array]) -> list[Array]:
    """Round a batch to short numbers, the multiples of 1/256 below 8. Larger sets are halved until they fit."""
    size = max(largest(flat(clouds)), 4)  # Since 4 takes 3 bits, a smaller batch is never scaled up.
    _, whole_bits = np.frexp(size)
    return [np.ldexp(x, SHORT_BITS - whole_bits).round() / SHORT_DENOMINATOR for x in clouds]


def is_short(clouds: list[Array]) -> bool:
    """Tell whether a batch holds only short numbers, whose sums are exact in any order."""
    return np.array_equal(flat(shortened(clouds)), flat(clouds))


def parts(result: Any) -> list[Array]:
    """Return the arrays of a result, which is either one array or a list of them."""
    return result if isinstance(result, list) else [result]


def flat(result: Any) -> Array:
    """Join all the entries of a result into one vector."""
    return np.concatenate(parts(result), axis=None)


def largest(values: Array) -> float:
    """Return the largest finite absolute value, or 0 if there is none."""
    return float(magnitudes(values).max(initial=0))


def are_alike(a: Array, b: Array) -> Array:
    """Compare entry by entry, with NaN equal to NaN."""
    return (a == b) | (np.isnan(a) & np.isnan(b))


def distances(a: Array, b: Array) -> Array:
    """|a - b| in float64. Two infinities or NaNs are 0 apart if they are alike, and otherwise infinitely far."""
    gaps = np.nan_to_num(abs(a.astype(float) - b), nan=np.inf, posinf=np.inf)
    return np.where(are_alike(a, b), 0, gaps)


def magnitudes(values: Array) -> Array:
    """Return the absolute values in float64, with 0 for those that are not finite."""
    return np.nan_to_num(abs(values.astype(float)), posinf=0)


def usual_size(side: Side, clouds: list[Array], entries: int) -> Array:
    """Measure each entry on ordinary sets as wide as these. Terms that cancel here do not cancel there."""
    rng = np.random.default_rng(0)
    width = np.ptp(flat(clouds)) or 1
    usual = 0
    for fewest in (0, ORDINARY_POINTS):  # Some entries are always 0 on a few points.
        ordinary = [rng.exponential(width, (max(n, fewest), channels)) for n, channels in map(np.shape, clouds)]
        with suppress(Exception):  # A side may be tied to the sizes of its sets.
            sizes = magnitudes(flat(side(ordinary)))
            usual = np.maximum(usual, sizes if sizes.size == entries else sizes.max())
    return usual


def require_rounding(
    what: str, sides: list[Side], clouds: list[Array], gaps: Array, moves: Array, keep_zeros: bool
) -> None:
    """Raise Mismatch unless the sides change by as much as their gaps, when the input makes one of these moves."""
    rng = np.random.default_rng(0)
    before = [flat(side(clouds)) for side in sides]
    allowed = 0
    for distance in moves:
        nearby = moved(clouds, distance, rng, keep_zeros)
        for side, old in zip(sides, before, strict=True):
            new = flat(side(nearby))
            if new.shape == gaps.shape:
                allowed = np.maximum(allowed, ROUNDING_MARGIN * distances(new, old))
        if (gaps <= allowed).all():
            return
    gap = gaps.max(where=gaps > allowed, initial=0)
    if gap == np.inf:
        raise Mismatch(f"{what} are not both finite")
    raise Mismatch(f"{what} differ by {gap:.3g}, which is more than rounding explains")


def entries_of(what: str, left: Array | list[Array], right: Array | list[Array]) -> tuple[Array, Array]:
    """Flatten two results, or raise Mismatch if their shapes differ."""
    for one, other in zip(parts(left), parts(right), strict=True):
        if one.shape != other.shape:
            raise Mismatch(f"{what} are shaped {one.shape} and {other.shape}")
    return flat(left), flat(right)


def agree(
    what: str,
    left: Side,
    right: Side,
    clouds: list[Array],
    magnitude: float = 0,
    *,
    trust_right: bool = False,
    at_most: bool = False,
    are_gradients: bool = False,
) -> str:
    """Raise Mismatch unless left(clouds) equals right(clouds) to within rounding, and say how it went.

    magnitude      how large the points get, if a side shifts or scales them first. If it is 0, zeros count as exact
    trust_right    the right side is a reference, so its own rounding is the tolerance
    at_most        the left side may also be the smaller
    are_gradients  the entries are sums of the same terms, so the largest shows their rounding. They may jump, at a kink
    """
    a, b = entries_of(what, left(clouds), right(clouds))
    is_true = are_alike(a, b)
    if at_most:
        is_true |= a < b
    if is_true.all():
        if not np.isfinite(a).any():
            return "undefined"
        return "true" if at_most else "exact"
    if "f" not in (a.dtype.kind, b.dtype.kind):
        i = is_true.argmin()
        raise Mismatch(f"{what} are {a[i]} and {b[i]}, which no rounding has touched")

    # Most gaps are small beside the entry itself, or beside its usual size.
    gaps = np.where(is_true, 0, distances(a, b))
    points = np.concatenate(clouds)
    eps = max(np.finfo(points.dtype).eps, np.finfo(np.result_type(a, b)).eps)
    relative_error = float(eps) * (BASE_ROUNDINGS + len(points))
    tolerance = ROUNDING_MARGIN * relative_error
    size = largest(b) if are_gradients else magnitudes(b)
    if (gaps <= tolerance * size).all():
        return "within rounding"
    size = np.maximum(size, usual_size(right, clouds, b.size))
    small_gap = tolerance * size
    for _ in range(3):  # The noise of a random function would pass for rounding.
        repeated = flat(left(clouds))
        if (distances(repeated, a) > small_gap).any():
            raise Mismatch("two calls on the same input give different results")

    # The others must show again when the input is rounded another way.
    gaps = np.where(gaps > small_gap, gaps, 0)
    finite_gaps = magnitudes(gaps)
    has_infinite_gap = np.inf in gaps
    is_float32 = points.dtype == np.float32
    if is_float32 and not trust_right:
        gaps = finite_gaps  # Float32 overflows where a claim is true.
    scale = max(largest(points), magnitude, 1)  # The function may add constants, such as a bias.
    noise = relative_error**0.5 * scale  # That of a result which is always 0, or of its square root.
    has_jumped = (finite_gaps > np.maximum(JUMP * size, noise)).any()
    count = FEW_MOVES if has_jumped and not has_infinite_gap else MANY_MOVES
    reach = 1 if is_float32 else REACH
    moves = relative_error * scale * np.geomspace(1, reach, count)
    sides = [right] if trust_right else [left, right]
    require_rounding(what, sides, clouds, gaps, moves, keep_zeros=not magnitude)

    # Even so, a gap must not stay in float64, nor a jump on short numbers.
    agree_on = partial(agree, what, left, right, magnitude=magnitude, trust_right=trust_right, at_most=at_most)
    if is_float32:
        in_float64 = [x.astype(np.float64) for x in clouds]
        if agree_on(in_float64, are_gradients=are_gradients) == EXCUSED:
            return EXCUSED
    if not has_jumped:
        return "undefined" if has_infinite_gap else "within rounding"
    if is_float32:
        return UNSTABLE
    if are_gradients:  # At a kink, no gradient is the right one.
        return "undefined"
    if not is_short(clouds):
        with suppress(Mismatch):
            agree_on(shortened(clouds))
            return EXCUSED
    raise Mismatch(f"{what} differ by {finite_gaps.max():.3g}: the result jumps at this set, as where a tie is broken")
