"""The values of the statistics, against NumPy and SciPy."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms
from minstats.core.statistic import as_statistics
from minstats.testing import batches, sets


def nine_by_scipy(x):
    x = x.astype(np.float64)
    # SciPy centres once, so it is handed points that are near zero already. The subtraction is exact or nearly so.
    central = [scipy.stats.moment(x - x[0], k, axis=0) for k in range(2, 7)]
    return np.stack([x.mean(axis=0), *central, x.max(axis=0), x.min(axis=0), np.median(x, axis=0)])


def sizes_of_the_nine(x):
    """What each statistic's rounding is relative to: the spread for a central moment, whatever the offset."""
    reach, spread = np.abs(x).max(axis=0).astype(float), np.ptp(x, axis=0).astype(float)
    return np.stack([reach, *(spread**k for k in range(2, 7)), reach, reach, reach]) + 1e-30


@pytest.mark.filterwarnings("ignore:Precision loss")
@settings(max_examples=80)
@given(batches())
def test_the_nine_match_scipy_in_both_forms(clouds):
    dtype = clouds[0].dtype
    table = ms.statistics(ms.Sets.of(clouds))
    assert table.shape == (len(clouds), 9, 3)
    assert table.dtype == dtype
    for x, batched in zip(clouds, table, strict=True):
        defined = np.stack([s.definition(x) for s in as_statistics(None)])
        expected, allowed = nine_by_scipy(x), (16 + len(x)) * np.finfo(dtype).eps * sizes_of_the_nine(x)
        assert defined.dtype == dtype
        assert (np.abs(batched - expected) <= allowed).all()
        assert (np.abs(defined - expected) <= allowed).all()


def test_values_worked_out_on_paper():
    # The mean is 3, and the deviations are -2, -1, 0 and 3.
    table = ms.statistics([np.array([[1.0], [6.0], [2.0], [3.0]])])
    assert table.ravel().tolist() == [3, 14 / 4, 18 / 4, 98 / 4, 210 / 4, 794 / 4, 6, 1, 2.5]


@pytest.mark.parametrize("offset", [0, 1e2, 1e4, 1e6])
def test_an_offset_costs_float32_moments_no_digits(offset):
    x = (np.random.default_rng(0).exponential(size=(1000, 4)) + offset).astype(np.float32)
    np.testing.assert_allclose(ms.statistics([x])[0], nine_by_scipy(x), rtol=3e-6)


def test_a_million_points_lose_nothing_to_the_length_of_the_sum():
    x = (np.random.default_rng(0).exponential(size=(1_000_000, 1)) + 100).astype(np.float32)
    np.testing.assert_allclose(ms.statistics([x])[0], nine_by_scipy(x), rtol=3e-6)


@pytest.mark.parametrize("n", [1, 2, 7, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_channel_has_no_spread_at_all(n, dtype):
    value = dtype(1234.567)
    assert ms.statistics([np.full((n, 1), value)]).ravel().tolist() == [value, 0, 0, 0, 0, 0, value, value, value]


@settings(max_examples=60)
@given(batches(dtype="float64"), st.lists(st.integers(0, 100), min_size=1, max_size=4))
def test_quantiles_match_numpy(clouds, percents):
    qs = [p / 100 for p in percents]
    table = ms.statistics(clouds, [f"quantile{q}" for q in qs])
    for x, batched in zip(clouds, table, strict=True):
        expected = np.quantile(x, qs, axis=0, method="averaged_inverted_cdf")
        np.testing.assert_allclose(batched, expected, rtol=1e-14, atol=1e-14)
        np.testing.assert_allclose([ms.quantile(x, q) for q in qs], expected, rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize("k", [7, 8, 11, 20])
def test_higher_moments_match_exact_fractions(k):
    values = [Fraction(v, 4) for v in (-3, 0, 1, 1, 9)]
    exact = sum((v - sum(values) / 5) ** k for v in values) / 5
    found = ms.statistics([np.array(values, float)[:, None]], f"moment{k}")
    np.testing.assert_allclose(found.item(), float(exact), rtol=1e-13)


@settings(max_examples=30)
@given(batches(dtype="float64"), st.lists(st.sampled_from([*ms.NINE, "sum"]), min_size=1, max_size=5))
def test_any_selection_gives_those_rows_in_that_order(clouds, names):
    everything = ms.statistics(clouds, [*ms.NINE, "sum"])
    np.testing.assert_allclose(everything[:, -1], [x.sum(axis=0) for x in clouds], rtol=1e-12, atol=1e-11)
    rows = [[*ms.NINE, "sum"].index(name) for name in names]
    np.testing.assert_allclose(ms.statistics(clouds, names), everything[:, rows], rtol=1e-13, atol=1e-13)


@settings(max_examples=30)
@given(sets())
def test_sort_matches_numpy_when_traced_too(x):
    weights = np.arange(len(x), dtype=x.dtype)[:, None]
    np.testing.assert_array_equal(ms.sort(x), np.sort(x, axis=0))
    for engine in ("explicit", "textbook", "autograd"):
        value, gradient = ms.value_and_grad(lambda x: (ms.sort(x) * weights).sum(), engine)(x)
        np.testing.assert_allclose(value, (np.sort(x, axis=0) * weights).sum(dtype=float), rtol=1e-4, atol=1e-2)
        # Each point's weight is its rank, and tied points get the mean of theirs.
        np.testing.assert_allclose(gradient, scipy.stats.rankdata(x, axis=0) - 1, atol=1e-4)


@pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("max", [3, 1, 3, 3], [1 / 3, 0, 1 / 3, 1 / 3]),
        ("min", [0, 0, 2, 5], [1 / 2, 1 / 2, 0, 0]),
        ("median", [5, 1, 2], [0, 0, 1]),
        ("median", [1, 1, 4, 9], [1 / 4, 1 / 4, 1 / 2, 0]),
        ("median", [2, 2, 2, 9], [1 / 3, 1 / 3, 1 / 3, 0]),
        ("median", [7], [1]),
        ("quantile0.25", [4, 3, 2, 1], [0, 0, 1 / 2, 1 / 2]),
        ("moment2", [1, 3], [-1, 1]),
        ("moment3", [0, 0, 3], [-1, -1, 2]),  # c = (-1, -1, 2), and (3/n) (c^2 - mean(c^2)) = c^2 - 2.
        ("sum", [4, 4], [1, 1]),
    ],
)
def test_gradients_worked_out_on_paper(engine, name, values, expected):
    x = ms.Sets.of([np.array(values, float)[:, None]])
    _, gradient = ms.value_and_grad(lambda x: ms.statistics(x, name).sum(), engine)(x)
    np.testing.assert_allclose(gradient.points[0], expected, atol=1e-15)


@pytest.mark.parametrize("choice", ["mode", "moment0", "moment101", "quantile1.5", "quantile", "", [], [3]])
def test_a_bad_choice_is_refused(choice):
    with pytest.raises(ms.MinstatsError, match="statistic"):
        ms.statistics([np.ones((2, 2))], choice)
