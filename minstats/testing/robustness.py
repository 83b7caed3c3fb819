"""How far one point, or a share of the points, can move a function of a set."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.evidence import Evidence
from minstats.testing.rounding import agree
from minstats.testing.search import CheckOptions, Example, search, set_options, subject_of
from minstats.testing.strategies import generators, sets
from minstats.testing.subject import Subject

FAR, FARTHER = 1e4, 1e9


def at_first_point(subject: Subject, x: Array) -> Array:
    """An output with a row for each point is read at one that is left alone."""
    return np.array(subject(x)[0] if subject.per_point else subject(x), float)


def clean_set(subject: Subject, points: int, seed: int) -> Array:
    return np.random.default_rng(seed).normal(size=(points, subject.channels))


def influence_curve(
    f: Any, values: Any, x: Array | None = None, *, channels: int | None = None, seed: int = 0
) -> Array:
    """(n + 1) (f(x and one more point) - f(x)), with each of `values` as that point: a row, or one number for all.

    By default x is 201 standard normal points. For the mean, this is the point's distance from it.
    """
    subject = Subject(f, channels if x is None else np.shape(x)[1])
    x = clean_set(subject, 201, seed) if x is None else np.asarray(x, float)
    with_one = (np.vstack([x, np.broadcast_to(value, x.shape[1])]) for value in values)
    return (len(x) + 1) * (np.array([at_first_point(subject, y) for y in with_one]) - at_first_point(subject, x))


def breakdown_point(f: Any, *, points: int = 201, channels: int | None = None, seed: int = 0) -> float:
    """The largest share of the points, to a hundredth, that can be sent far away while f stays bounded.

    They are sent together along each axis and diagonal, and scattered. Another placing might do worse.
    """
    subject, rng = Subject(f, channels), np.random.default_rng([seed, 1])
    x, axes = clean_set(subject, points, seed), np.vstack([np.eye(subject.channels), np.ones(subject.channels)])
    clean, order = at_first_point(subject, x), 1 + rng.permutation(points - 1)
    if not np.isfinite(clean).all():
        raise MinstatsError("the output is not finite even on a set with no outlier")
    directions = [*axes, *-axes, scattered := rng.normal(size=x.shape), abs(scattered), -abs(scattered)]

    def change(count: int, direction: Array, distance: float) -> Array:
        y = x.copy()
        y[order[:count]] += distance * np.broadcast_to(direction, x.shape)[:count]
        return abs(at_first_point(subject, y) - clean)

    def breaks(count: int) -> bool:
        """A change that has no bound is still growing, if only as a logarithm."""
        pairs = ((change(count, d, FAR), change(count, d, FARTHER)) for d in directions)
        return any(not (farther <= 1.5 * far + 1e-6).all() for far, farther in pairs)

    return round(bisect_left(range(1, points), True, key=breaks) / points, 2)


def largest_move(x: Array, y: Array) -> float:
    return float(abs(x.astype(float) - y).max())


def check_lipschitz(
    f: Any, bound: float = 1, distance: Callable[[Array, Array], float] = largest_move, **options: Unpack[CheckOptions]
) -> Evidence:
    """No entry of f changes by more than bound * distance(x, y), when the points of x move to those of y."""
    subject = subject_of(f, options)

    def test(x: Array, y: Array) -> str:
        def change(clouds: list[Array]) -> Array:
            return abs(subject(clouds[0]).astype(float) - subject(clouds[1]))

        def allowed(clouds: list[Array]) -> Array:
            sizes = np.maximum(abs(subject(clouds[0])), abs(subject(clouds[1])))  # Their rounding is in the change.
            return bound * distance(*clouds) + (32 + len(x)) * np.finfo(clouds[0].dtype).eps * sizes

        return agree("the change of f and its bound", change, allowed, [x, y], at_most=True)

    @st.composite
    def pairs(draw: st.DrawFn) -> Example:
        """One point moves, or all: the same way, or each its own."""
        x, rng = draw(sets(subject.channels, **set_options(options))), draw(generators)
        signs = rng.choice([-1, 1], draw(st.sampled_from([x.shape[1], x.shape])))
        which = np.arange(len(x))[:, None] == rng.integers(len(x)) if draw(st.booleans()) else True
        return {"x": x, "y": (x + draw(st.sampled_from([1, 0.01, 100, 1e4])) * signs * which).astype(x.dtype)}

    named: dict[str, Any] = {"bound": bound} | ({} if distance is largest_move else {"distance": distance})
    return search("Lipschitz bound", "check_lipschitz", pairs(), test, options, **named)
