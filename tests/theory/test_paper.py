"""The paper's claims and their limits: every row of `minstats check`."""

import numpy as np
import pytest
from hypothesis import given, settings

import minstats as ms
from minstats import testing
from minstats.core.backend import backend_named
from minstats.testing import boundaries, paper


@pytest.mark.parametrize("claim", paper.CLAIMS)
def test_claim(claim):
    assert paper.CLAIMS[claim]().verdict == "holds"


@pytest.mark.parametrize("claim", boundaries.BOUNDARIES)
def test_boundary(claim):
    assert boundaries.BOUNDARIES[claim]().verdict == "holds"


@pytest.mark.parametrize("claim", paper.IMPLEMENTATION)
def test_implementation(claim):
    if claim == "backend agreement":
        try:
            backend_named("cupy")
        except ms.MinstatsError as missing:
            pytest.skip(str(missing))
    assert paper.IMPLEMENTATION[claim]().verdict == "holds"


@settings(max_examples=6)
@given(testing.statsconvs(), testing.distributions(bounded=True))
def test_all_nine_statistics_converge_on_bounded_support(layer, distribution):
    assert testing.limit_of(layer, distribution, np.zeros(3)) is not None
    assert testing.measure_convergence(layer, distribution, repeats=100).settles()


@settings(max_examples=6)
@given(testing.statsconvs(statistics=ms.NINE[:3]), testing.distributions())
def test_low_moments_converge_on_unbounded_support_too(layer, distribution):
    assert testing.measure_convergence(layer, distribution, repeats=100).settles()


def test_the_default_layer_does_not_settle_on_gaussian_data_for_want_of_a_max():
    layer = ms.StatsConv(3, 8, "reduce", rng=np.random.default_rng(0))
    narrow = testing.Gaussian(0, 0.3)  # So that the high moments are small beside the max.
    assert testing.limit_of(layer, narrow) is None
    assert not testing.measure_convergence(layer, narrow).settles()


@pytest.mark.parametrize("statistic", ["max", "sum"])
def test_a_sum_layer_of_one_statistic_is_the_equivariant_layer_of_deepsets(statistic):
    layer = ms.StatsConv(3, 4, "sum", rng=np.random.default_rng(0), statistics=statistic, activation=None)

    def deepsets(x):
        pooled = getattr(np, statistic)(x, axis=0)
        return x @ layer.per_point.weight + pooled @ layer.per_set.weight + layer.per_set.bias

    assert testing.check_same(layer, deepsets, examples=30).verdict == "holds"
