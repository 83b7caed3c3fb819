"""A statistic needs only its definition."""

import numpy as np
import pytest
import scipy.stats

import minstats as ms
from minstats import testing
from tests.confirming import confirm_gradients

ENGINES = ["explicit", "textbook", "autograd"]


def std(x):
    c = x - x.mean(axis=0)
    return ms.root((c * c).mean(axis=0))


def mad(x):
    return ms.median(abs(x - ms.median(x)))


def trimmed_mean(x):
    cut = len(x) // 4
    return ms.sort(x)[cut : len(x) - cut].mean(axis=0)


def test_values_match_scipy_beside_built_in_ones():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(n, 3)) for n in (5, 5, 1, 2, 12, 12)]
    expected = [
        [x.std(axis=0), x.max(axis=0), scipy.stats.median_abs_deviation(x), scipy.stats.trim_mean(x, 0.25), x.sum(0)]
        for x in clouds
    ]
    np.testing.assert_allclose(ms.statistics(clouds, [std, "max", mad, trimmed_mean, "sum"]), expected, atol=1e-14)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("statistic", [std, mad, trimmed_mean])
def test_gradients(statistic):
    confirm_gradients(ms.Statistic(statistic), examples=12)
    testing.check_gradient_equivariant(ms.Statistic(statistic), examples=12)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("statistic", [std, mad])
def test_a_net_learns_the_spread_of_a_set_from_it_alone(statistic, engine):
    rng = np.random.default_rng(0)
    labels = np.arange(16) % 2
    x = ms.Sets.of([rng.normal(rng.normal(), 0.3 + 1.5 * label, (30, 2)) for label in labels])
    net = ms.Sequential(
        ms.StatsConv(2, 8, rng=rng, statistics=[statistic]),
        ms.StatsConv(8, 8, "reduce", rng=rng, statistics=[statistic]),
        ms.Linear(8, 2, rng=rng),
    )
    step, optimizer = ms.value_and_grad(lambda net: ms.cross_entropy(net(x), labels), engine), ms.Adam(net, 0.05)
    for _ in range(40):
        optimizer.step(step(net)[1])
    assert net(x).argmax(axis=1).tolist() == labels.tolist()


@pytest.mark.parametrize("engine", ENGINES)
def test_root_has_slope_zero_at_zero_and_keeps_the_sign(engine):
    value, gradient = ms.value_and_grad(lambda x: ms.root(x, 3).sum(), engine)(np.array([-8.0, 0.0, 27.0]))
    np.testing.assert_allclose(value, 1)
    np.testing.assert_allclose(gradient, [1 / 12, 0, 1 / 27])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("engine", ENGINES)
def test_a_gradient_that_is_not_finite_names_its_statistic(engine):
    def careless_std(x):
        return x.std(axis=0)

    with pytest.raises(ms.MinstatsError, match=r"careless_std is not finite.*minstats\.root"):
        ms.value_and_grad(lambda x: ms.statistics(x, [careless_std]).sum(), engine)(ms.Sets.of([np.ones((4, 2))]))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_function_that_autograd_cannot_follow_is_named(engine):
    def numpys_median(x):
        return np.median(x, axis=0)

    x = ms.Sets.of([np.arange(6.0).reshape(3, 2)])
    with pytest.raises(ms.MinstatsError, match="numpys_median calls a NumPy function"):
        ms.value_and_grad(lambda x: ms.statistics(x, [numpys_median]).sum(), engine)(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.mean(), "must turn"),
        (lambda x: x.mean(axis=1), "must turn"),
        (lambda x: x.mean(axis=0) - x.mean(), "mixes channels"),
        (lambda x: x.mean(axis=0) / x.max(), "mixes channels"),
        (lambda x: x.mean(axis=0) - x.min(), "mixes channels"),
        (lambda x: x.mean(axis=0) * x[:, 0].mean(), "mixes channels"),
    ],
)
def test_what_is_no_statistic_is_refused(function, message):
    with pytest.raises(ms.MinstatsError, match=message):
        ms.Pool([function])
