"""Hypothesis strategies. They favour the hard cases, and shrink towards few points of small whole numbers."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.core.statsconv import StatsConv
from minstats.testing.populations import Distribution, Exponential, Gaussian, Power, Uniform

FEW = 6  # Hypothesis chooses this many points, and can shrink them. Any more come from a seed, which is far quicker.
generators = st.integers(0, 2**16).map(np.random.default_rng)


def dtypes(dtype: Any) -> st.SearchStrategy[Any]:
    return st.sampled_from(["float64", "float32"] if dtype is None else [dtype])


@st.composite
def sets(draw: st.DrawFn, channels: int = 3, *, min_points: int = 1, max_points: int = 200, dtype: Any = None) -> Array:
    """One (n, C) set, often with ties, identical points, a constant channel or a large offset.

    Without a dtype, it is float32 or float64.
    """
    point = st.tuples(*[st.integers(-2, 2)] * channels)
    chosen = draw(st.lists(point, min_size=min(min_points, FEW), max_size=min(max_points, FEW)))
    fewest = max(min_points - len(chosen), 0)
    more = draw(st.just(fewest) | st.integers(fewest, max_points - len(chosen)))
    rng = draw(generators)
    x = np.vstack([chosen, rng.integers(-2, 3, (more, channels))]).astype(float)
    kind = draw(st.sampled_from(["whole numbers", "smooth", "rectified", "resampled"]))
    if kind != "whole numbers":
        x = (x / 2 + rng.normal(0, 0.7, x.shape)).round(3)  # Short numbers make a counterexample readable.
        x = {"smooth": x, "rectified": x.clip(0), "resampled": rng.choice(x, len(x))}[kind]
    twist = draw(st.sampled_from(["none", "constant channel", "narrow", "wide", "offset"]))
    if twist == "constant channel":
        x[:, -1] = x[0, -1]
    elif twist == "offset":
        x += draw(st.sampled_from([100, -10_000]))
    else:
        x *= {"none": 1, "narrow": 0.125, "wide": 4}[twist]
    return x.astype(draw(dtypes(dtype)))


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
    """A list of sets with one dtype. Their sizes are mixed, or all equal, which takes other code."""
    dtype = draw(dtypes(dtype))
    if draw(st.booleans()):
        min_points = max_points = draw(
            st.integers(min_points, min(min_points + FEW, max_points)) | st.integers(min_points, max_points)
        )
    each = sets(channels, min_points=min_points, max_points=max_points, dtype=dtype)
    return [draw(each) for _ in range(draw(st.integers(min_sets, max_sets)))]


def permutations(n: int) -> st.SearchStrategy[Array]:
    """An order of n points, to be used as x[order]. Where there is a choice, it is never the one they have."""

    def shuffled(rng: np.random.Generator) -> Array:
        order = rng.permutation(n)
        return order if (np.diff(order) < 0).any() else order[::-1]

    return generators.map(shuffled)


def tenths(low: float, high: float) -> st.SearchStrategy[float]:
    return st.integers(round(10 * low), round(10 * high)).map(lambda i: i / 10)


@st.composite
def distributions(draw: st.DrawFn, *, bounded: bool = False) -> Distribution:
    """A distribution with a density, a unique median, and all its moments finite."""
    low, width = draw(tenths(-1, 0)), draw(tenths(1, 2))
    high = round(low + width, 1)
    choices: list[Distribution] = [Uniform(low, high), Power(low, high, draw(tenths(0.5, 2)))]
    return draw(st.sampled_from(choices if bounded else [*choices, Gaussian(low, width / 2), Exponential(width / 2)]))


@st.composite
def statsconvs(
    draw: st.DrawFn,
    channels: int = 3,
    *,
    combine: str | None = None,
    statistics: Any = None,
    activations: tuple[Any, ...] = ("relu", "leaky_relu", "tanh", "sigmoid", "gelu", "identity"),
) -> StatsConv:
    """A StatsConv in float64 with every parameter random, the biases and the statistics' weights too."""
    rng = draw(generators)
    layer = StatsConv(
        channels,
        draw(st.integers(4, 8)),
        combine or draw(st.sampled_from(["reduce", "cat", "sum"])),
        rng=rng,
        statistics=statistics,
        activation=draw(st.sampled_from(activations)),
    )
    return layer.map(lambda parameter: rng.normal(0, 0.5, parameter.shape))
