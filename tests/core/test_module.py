from collections import OrderedDict, defaultdict, namedtuple

import numpy as np
import pytest

import minstats as ms

each_engine = pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
Pair = namedtuple("Pair", "first second")


class Holder(ms.Module):
    def __init__(self, parts):
        self.parts = parts

    def forward(self, x, training, rng):
        for part in self.parts.values() if isinstance(self.parts, dict) else self.parts:
            x = part * x
        return x.sum()


@each_engine
@pytest.mark.parametrize(
    "container",
    [
        lambda a, b: [a, b],
        lambda a, b: (a, b),
        Pair,
        lambda a, b: {"a": a, "b": b},
        lambda a, b: OrderedDict(a=a, b=b),
        lambda a, b: defaultdict(list, a=a, b=b),
    ],
)
def test_parameters_get_their_gradient_in_any_container(container, engine):
    net = Holder(container(np.array([2.0]), np.array([3.0])))
    _, gradients = ms.value_and_grad(lambda net: net(np.ones(1)), engine)(net)
    assert [g.item() for g in gradients.values()] == [3, 2]
    assert [p.item() for p in net.parameters().values()] == [2, 3]


@each_engine
def test_an_array_used_twice_is_one_parameter_with_both_gradients(engine):
    p = np.array([3.0])
    _, gradients = ms.value_and_grad(lambda net: net(np.ones(1)), engine)(Holder([p, p]))
    assert {name: g.item() for name, g in gradients.items()} == {"parts.0": 6}


def test_buffers_are_state_but_no_parameters():
    net = ms.Sequential(ms.Linear(2, 3, rng=np.random.default_rng(0)), ms.BatchNorm(3))
    assert list(net.parameters()) == ["layers.0.weight", "layers.0.bias", "layers.1.scale", "layers.1.shift"]
    assert net.state().keys() - net.parameters().keys() == {"layers.1.mean", "layers.1.variance"}


@pytest.mark.parametrize("copy_of", [lambda net: net.astype("float32"), lambda net: net.to("numpy")])
def test_a_copy_shares_no_array(copy_of):
    net = ms.BatchNorm(2)
    for array in copy_of(net).state().values():
        array[:] = 7
    assert all((array != 7).all() for array in net.state().values())
