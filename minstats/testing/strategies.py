"""Hypothesis strategies. They favour the hard cases, and shrink towards few points of small whole numbers."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike

from minstats.core.backend import Array
from minstats.core.statsconv import StatsConv
from minstats.errors import MinstatsError
from minstats.testing.populations import Distribution, Exponential, Gaussian, Power, Uniform

CHOSEN_POINTS = 6  # Hypothesis chooses so many points, and can shrink them. More come from a seed, which is quicker.
# Code that works in blocks often goes wrong at or next to these sizes. The likeliest come first.
ROUND_SIZES = [size + i for size in (32, 64, 128, 256, 16, 8, 96, 512, 160, 192) for i in (0, 1, -1)]
DRAWN_SCALES = (0.125, 4, 100, 0.001, 1e4, 1e-4)  # Their sixth powers still fit into float32.
generators = st.integers(0, 2**16).map(np.random.default_rng)


def dtypes(dtype: DTypeLike | None) -> st.SearchStrategy[Any]:
    """Return a strategy of the given dtype, or else of both."""
    if dtype is not None and np.dtype(dtype) not in (np.float32, np.float64):
        raise MinstatsError(f"sets are drawn in float32 or float64, not {dtype}")
    return st.sampled_from(["float64", "float32"] if dtype is None else [dtype])


@st.composite
def sizes(draw: st.DrawFn, fewest: int, most: int) -> int:
    """Draw any number of points, or a few, or a number at or next to a multiple of 32 or a power of two."""
    n = draw(st.integers(fewest, most))
    rounded = max((size for size in ROUND_SIZES if fewest <= size <= n), default=n)
    more = n - fewest
    few = fewest + more % CHOSEN_POINTS
    very_few = fewest + more % 3
    return draw(st.sampled_from([n, few, rounded, very_few]))


@st.composite
def sets(draw: st.DrawFn, channels: int = 3, *, min_points: int = 1, max_points: int = 200, dtype: Any = None) -> Array:
    """A Hypothesis strategy of (n, C) sets that favours the hard cases.

    They often have ties, repeated points, a constant channel, one outlier, a large offset, a tiny or huge scale, or a
    size at or next to a multiple of 32.

    Parameters
    ----------
    channels : int
        The number of channels.
    min_points, max_points : int
        The fewest and the most points in a set.
    dtype : {"float32", "float64"}, optional
        By default it is drawn too.

    Examples
    --------
    >>> from minstats import testing
    >>> from hypothesis import find
    >>> find(testing.sets(2), lambda _: True).shape
    (1, 2)
    """
    n = draw(sizes(min_points, max_points))
    rng = draw(generators)
    dtype = np.dtype(draw(dtypes(dtype)))
    x = rng.integers(-2, 3, (n, channels)).astype(float)
    for point in x[:CHOSEN_POINTS]:
        point[:] = [draw(st.integers(-2, 2)) for _ in point]

    # A choice that is listed twice is drawn twice as often.
    kind = draw(st.sampled_from(["whole numbers", "smooth", "rectified", "resampled", "two points", "whole numbers"]))
    if kind != "whole numbers":
        x = rng.normal(x / 2, 0.7).round(3)  # Few digits make a counterexample readable.
        kinds = {"smooth": x, "rectified": x.clip(0), "resampled": rng.choice(x, n), "two points": rng.choice(x[:2], n)}
        x = kinds[kind]

    twist = draw(st.sampled_from(["none", "constant channel", "outlier", "offset", "scale", "scale", "none"]))
    if twist == "constant channel":
        x[:, -1] = x[0, -1]
    elif twist == "outlier":
        x[rng.integers(n)] += draw(st.sampled_from([100, -1000]))
    elif twist == "offset":
        x += draw(st.sampled_from([100, -10_000]))
    elif twist == "scale":
        scales = [*DRAWN_SCALES, 1e8, 1e-8] if dtype == np.float64 else [*DRAWN_SCALES]
        x *= draw(st.sampled_from(scales))
    return x.astype(dtype)


@st.composite
def neighbours(draw: st.DrawFn, x: Array) -> Array:
    """Draw x with all its points moved, or one, or two in opposite directions, or with one replaced by another."""
    rng = draw(generators)
    ranks = rng.permutation(len(x))[:, None]
    first, second = ranks == 0, ranks == 1
    shape_of_signs = draw(st.sampled_from([x.shape[1], x.shape]))  # The points move alike, or each in its own way.
    step = rng.choice([-1, 1], shape_of_signs) * draw(st.sampled_from([1, 0.01, 100, 2]))
    all_moved = x + step
    one_moved = x + step * first
    two_moved = one_moved - step * second
    one_replaced = np.where(first, x[ranks.argmax()], x)
    ways = [all_moved, one_moved, two_moved, one_replaced]
    return ways[draw(st.integers(0, 3))].astype(x.dtype)


@st.composite
def batches(
    draw: st.DrawFn,
    channels: int = 3,
    *,
    min_sets: int = 1,
    max_sets: int = 4,
    min_points: int = 1,
    max_points: int = 200,
    dtype: Any = None,
) -> list[Array]:
    """A Hypothesis strategy of lists of sets with one dtype. Their sizes are mixed or all equal.

    Parameters
    ----------
    channels : int
        The number of channels.
    min_sets, max_sets : int
        The fewest and the most sets in a list.
    min_points, max_points : int
        The fewest and the most points in a set.
    dtype : {"float32", "float64"}, optional
        By default it is drawn too.

    Examples
    --------
    >>> from minstats import testing
    >>> from hypothesis import find
    >>> len(find(testing.batches(min_sets=2), lambda _: True))
    2
    """
    dtype = draw(dtypes(dtype))
    if draw(st.booleans()):
        min_points = max_points = draw(sizes(min_points, max_points))
    each = sets(channels, min_points=min_points, max_points=max_points, dtype=dtype)
    count = draw(st.integers(min_sets, max_sets))
    return [draw(each) for _ in range(count)]


def permutations(n: int) -> st.SearchStrategy[Array]:
    """A Hypothesis strategy of orders, to be used as x[order]. If there is another, it is never the present order.

    Parameters
    ----------
    n : int
        The number of points.

    Examples
    --------
    >>> from minstats import testing
    >>> from hypothesis import find
    >>> find(testing.permutations(2), lambda _: True)
    array([1, 0])
    """

    def shuffled(rng: np.random.Generator) -> Array:
        order = rng.permutation(n)
        return order if (np.diff(order) < 0).any() else order[::-1]

    return generators.map(shuffled)


def tenths(low: float, high: float) -> st.SearchStrategy[float]:
    """Return a strategy of the multiples of 0.1 from low to high, which print briefly."""
    return st.integers(round(10 * low), round(10 * high)).map(lambda i: i / 10)


@st.composite
def distributions(draw: st.DrawFn, *, bounded: bool = False) -> Distribution:
    """A Hypothesis strategy of distributions that have a density, a unique median, and all their moments.

    Parameters
    ----------
    bounded : bool
        Whether to draw only those with bounded support.

    Examples
    --------
    >>> from minstats import testing
    >>> from hypothesis import find
    >>> isinstance(find(testing.distributions(), lambda _: True), testing.Distribution)
    True
    """
    low = draw(tenths(-1, 0))
    width = draw(tenths(1, 2))
    exponent = draw(tenths(0.5, 2))
    high = round(low + width, 1)
    choices: list[Distribution] = [Uniform(low, high), Power(low, high, exponent)]
    if not bounded:
        choices += [Gaussian(low, width / 2), Exponential(width / 2)]
    return draw(st.sampled_from(choices))


@st.composite
def statsconvs(
    draw: st.DrawFn,
    channels: int = 3,
    *,
    combine: str | None = None,
    statistics: Any = None,
    activations: tuple[Any, ...] = ("relu", "leaky_relu", "tanh", "sigmoid", "gelu", "identity"),
) -> StatsConv:
    """A Hypothesis strategy of StatsConv layers in float64, with every parameter random.

    Parameters
    ----------
    channels : int
        The number of channels.
    combine : {"reduce", "cat", "sum"}, optional
        By default it is drawn too.
    statistics : str or list, optional
        By default they are the nine.
    activations : tuple
        The activations to draw from.

    Examples
    --------
    >>> from minstats import testing
    >>> from hypothesis import find
    >>> find(testing.statsconvs(combine="sum"), lambda _: True).combine
    'sum'
    """
    rng = draw(generators)
    width = draw(st.integers(4, 8))
    combine = combine or draw(st.sampled_from(["reduce", "cat", "sum"]))
    activation = draw(st.sampled_from(activations))
    layer = StatsConv(channels, width, combine, rng=rng, statistics=statistics, activation=activation)
    return layer.map(lambda parameter: rng.normal(0, 0.5, parameter.shape))
