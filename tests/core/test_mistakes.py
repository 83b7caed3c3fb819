"""Plausible mistakes get a message, and never a wrong number."""

import numpy as np
import pytest

import minstats as ms

each_engine = pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
CLOUDS = [np.eye(3), np.ones((2, 3))]


@each_engine
@pytest.mark.filterwarnings("ignore:Output seems independent")
def test_a_loss_that_ignores_its_net(engine):
    net = ms.Linear(3, 2, rng=np.random.default_rng(0))
    with pytest.warns(ms.MinstatsWarning, match="no use of its first argument"):
        ms.value_and_grad(lambda other: net(CLOUDS[0]).sum(), engine)(net.to("numpy"))
    with pytest.raises(ms.MinstatsError, match="not None"):
        ms.value_and_grad(lambda net: None, engine)(net)


@each_engine
def test_a_class_may_be_ruled_out_with_minus_infinity(engine):
    loss, gradient = ms.value_and_grad(ms.cross_entropy, engine)(np.array([[0, 0, -np.inf]]), np.array([1]))
    np.testing.assert_allclose([loss, *gradient[0]], [np.log(2), 0.5, -0.5, 0])


@each_engine
@pytest.mark.parametrize("f", [lambda x: ms.namespace(x).median(x, axis=0), lambda x: np.asarray(x).std(axis=0)])
def test_a_function_that_autograd_lacks(engine, f):
    with pytest.raises(ms.MinstatsError, match=r"cannot follow.*minstats\.sort, median"):
        ms.value_and_grad(lambda x: ms.statistics(x, f).sum(), engine)(ms.Sets.of(CLOUDS))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ms.Activation(ms.softmax), "each number alone"),
        (lambda: ms.StatsConv(3, 8, rng=0), "default_rng"),
        (lambda: ms.Pool()(CLOUDS), "Sets.of"),
        (lambda: ms.Linear(3, 2, rng=np.random.default_rng(0))(CLOUDS), "Sets.of"),
    ],
)
def test_wrong_arguments(mistake, message):
    with pytest.raises(ms.MinstatsError, match=message):
        mistake()
