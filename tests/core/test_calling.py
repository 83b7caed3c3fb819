"""What a call of a module passes to its `forward` and its inner layers, and what a loss may return."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minstats as ms

each_engine = pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
X = np.arange(6.0).reshape(3, 2)
RNG, OTHER_RNG = np.random.default_rng(0), np.random.default_rng(1)


class Reporting(ms.Module):
    def forward(self, x, training, rng):
        return training, rng


class Calling(ms.Module):
    def __init__(self, call):
        self.inner, self.call = Reporting(), call

    def forward(self, x):
        return self.call(self.inner, x)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda inner, x: inner(x), (True, RNG)),
        (lambda inner, x: inner(x=x), (True, RNG)),
        (lambda inner, x: inner(x, False), (False, RNG)),
        (lambda inner, x: inner(x, training=False), (False, RNG)),
        (lambda inner, x: inner(x, rng=OTHER_RNG), (True, OTHER_RNG)),
        (lambda inner, x: inner(x, False, OTHER_RNG), (False, OTHER_RNG)),
        (lambda inner, x: (inner(x, False, OTHER_RNG), inner(x))[1], (True, RNG)),
        (lambda inner, x: ms.Sequential(Calling(lambda inner, x: inner(x)))(x, training=False), (False, RNG)),
    ],
)
def test_an_inner_layer_inherits_what_it_is_not_told(call, expected):
    assert ms.Sequential(Calling(call))(X, training=True, rng=RNG) == expected


def test_training_reaches_no_later_call_and_no_other_thread():
    with pytest.raises(ZeroDivisionError):
        Calling(lambda inner, x: 1 / 0)(X, training=True, rng=RNG)
    assert Reporting()(X) == (False, None)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # The thread exists before the call.
        assert Calling(lambda inner, x: pool.submit(inner, x).result())(X, training=True, rng=RNG) == (False, None)


def test_a_module_takes_the_inputs_that_its_forward_names():
    class Masked(ms.Module):
        def forward(self, x, y, mask=None, *, training):
            return x, y, mask, training

    assert Masked()(1, 2) == (1, 2, None, False)
    assert Masked()(1, 2, 3, training=True, rng=RNG) == (1, 2, 3, True)
    assert Masked()(1, 2, mask=3) == (1, 2, 3, False)
    with pytest.raises(ms.MinstatsError, match="inputs that its forward names"):
        ms.Dropout()(X, X > 0)


@each_engine
def test_a_loss_may_return_more(engine):
    def loss(x):
        return (x * x).sum(), 2 * x, {"sets": ms.Sets.of([x]), "name": "first"}

    (value, doubled, others), gradient = ms.value_and_grad(loss, engine)(X)
    assert (value, others["name"]) == (55, "first")
    assert type(doubled) is type(others["sets"].points) is np.ndarray
    np.testing.assert_array_equal([doubled, gradient, 2 * others["sets"].points.T], [2 * X] * 3)


@pytest.mark.parametrize("loss", [lambda x: (x, x.sum()), lambda x: [x.sum()], lambda x: {"loss": x.sum()}])
def test_the_loss_comes_first_in_a_tuple(loss):
    with pytest.raises(ms.MinstatsError, match="one number"):
        ms.value_and_grad(loss)(X)
