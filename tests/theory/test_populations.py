"""The closed forms behind every limit, against SciPy."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from minstats import testing

TWINS = [
    (testing.Uniform(-1, 2), stats.uniform(-1, 3)),
    (testing.Power(0.5, 2, 0.7), stats.powerlaw(0.7, 0.5, 1.5)),
    (testing.Power(-1, 1, 2), stats.powerlaw(2, -1, 2)),
    (testing.Gaussian(1, 0.5), stats.norm(1, 0.5)),
    (testing.Exponential(2), stats.expon(scale=2)),
    (testing.Pareto(9), stats.pareto(9)),
    (testing.Coin(0.3), stats.bernoulli(0.3)),
]


@pytest.mark.parametrize(("ours", "theirs"), TWINS, ids=[repr(ours) for ours, _ in TWINS])
def test_moments_and_quantiles(ours, theirs):
    assert ours.moment(1) == pytest.approx(theirs.mean())
    for k in range(2, 7):
        assert ours.raw_moment(k) == pytest.approx(theirs.moment(k))
        assert ours.moment(k) == pytest.approx(theirs.expect(lambda x, k=k: (x - theirs.mean()) ** k), abs=1e-7)
    assert [ours.quantile(q) for q in (0.1, 0.5, 0.8)] == pytest.approx(theirs.ppf([0.1, 0.5, 0.8]))
    assert (ours.quantile(0), ours.quantile(1)) == pytest.approx(theirs.support())


@pytest.mark.parametrize("distribution", [*(ours for ours, _ in TWINS), testing.TwoHalves(3)], ids=repr)
def test_samples_follow_the_quantiles(distribution):
    x = distribution.sample(np.random.default_rng(0), (100, 400))
    for q in (0.1, 0.4, 0.8):  # Four standard errors are at most 0.01.
        assert (x < distribution.quantile(q)).mean() - 0.01 <= q <= (x <= distribution.quantile(q)).mean() + 0.01


def test_two_halves():
    halves = testing.TwoHalves(3)
    for k in range(1, 7):
        assert halves.moment(k) == pytest.approx(integrate.quad(lambda x, k=k: (x**k + (-x) ** k) / 2, 1.5, 2.5)[0])
    assert math.isnan(halves.quantile(0.5))


def test_an_offset_costs_the_closed_form_no_digits():
    assert testing.Uniform(1e4, 1e4 + 2).moment(6) == pytest.approx(1 / 7, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [("max", testing.Gaussian()), ("median", testing.Coin()), ("moment3", testing.Pareto(3)), ("sum", testing.Coin())],
)
def test_what_the_population_lacks_has_no_limit(name, distribution):
    assert testing.limit_of(name, distribution) is None
