"""However a net holds its layers, it has its plain value and the true gradient, or there is a clear error."""

import threading
from collections import deque, namedtuple
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms

ENGINES = ["explicit", "textbook", "autograd"]
each_engine = pytest.mark.parametrize("engine", ENGINES)
X = np.random.default_rng(0).normal(size=(3, 2))
Pair = namedtuple("Pair", "name layer")

# How a layer is kept, and how it is found again.
CONTAINERS = {
    "attribute": (lambda layer: layer, lambda kept: kept),
    "list": (lambda layer: [layer], lambda kept: kept[0]),
    "named tuple": (lambda layer: Pair("first", layer), lambda kept: kept.layer),
    "nested": (lambda layer: {"a": ([layer],)}, lambda kept: kept["a"][0][0]),
    "twice": (lambda layer: [layer, ms.Sequential(layer)], lambda kept: kept[1].layers[0]),
}
UNSEARCHED = {
    "deque": (lambda layer: deque([layer]), lambda kept: kept[0]),
    "set": (lambda layer: {layer}, lambda kept: next(iter(kept))),
    "namespace": (lambda layer: SimpleNamespace(layer=layer), lambda kept: kept.layer),
    "closure": (lambda layer: lambda: layer, lambda kept: kept()),
}


def times(weight):
    return lambda x: x @ weight


def times_by_default(weight):
    return lambda x, weight=weight: x @ weight


def recursive(block):
    def apply(x, times=2):
        return apply(block.layer()(x), times - 1) if times else x

    return apply


# What a block stores in order to reach its layer.
ROUTES = {
    "method": lambda block: block.apply,
    "lambda": lambda block: lambda x: x @ block.layer().weight,
    "partial of a method": lambda block: partial(Block.apply, block),
    "the layer's own call": lambda block: block.layer().__call__,
    "default argument": lambda block: times_by_default(block.layer().weight),
    "captured weight": lambda block: times(block.layer().weight),
    "partial of a weight": lambda block: partial(lambda x, weight: x @ weight, weight=block.layer().weight),
    "method of a weight": lambda block: partial(lambda dot, x: dot(x.T).T, block.layer().weight.dot),
    "recursive function": recursive,
}


class Block(ms.Module):
    def __init__(self, layer, container, route):
        keep, self.find = (CONTAINERS | UNSEARCHED)[container]
        self.kept, self.calls = keep(layer), []
        self.route = ROUTES[route](self)

    def layer(self):
        return self.find(self.kept)

    def apply(self, x):
        return self.layer()(x)

    def forward(self, x):
        self.calls.append(len(x))
        return ms.tanh(self.route(x))


def linear(seed=0):
    return ms.Linear(2, 2, rng=np.random.default_rng(seed)).astype("float64")


def loss(net):
    return (net(X) ** 2).sum()


def assert_true_gradient(net, engine, loss=loss):
    before = net.parameters()
    value, gradients = ms.value_and_grad(loss, engine)(net)
    assert value == pytest.approx(loss(net), rel=1e-12)
    assert list(map(id, net.parameters().values())) == list(map(id, before.values()))
    for name, p in before.items():
        step = 1e-6 * np.random.default_rng(1).normal(size=p.shape)
        p += step
        up = loss(net)
        p -= 2 * step
        down = loss(net)
        p += step
        assert (gradients[name] * step).sum() == pytest.approx((up - down) / 2, rel=1e-6, abs=1e-13), name


# Two blocks may draw the same layer, and then share its parameters.
blocks = st.tuples(st.integers(0, 2), st.sampled_from(list(CONTAINERS)), st.sampled_from(list(ROUTES)))


@settings(max_examples=60)
@given(st.lists(blocks, min_size=1, max_size=3), st.sampled_from(ENGINES), st.booleans())
def test_every_way_to_hold_a_layer(drawn, engine, refers_back):
    layers = [linear(seed) for seed in range(3)]
    net = ms.Sequential(*(Block(layers[i], container, route) for i, container, route in drawn))
    if refers_back:
        net.layers[0].parent = net
    ms.value_and_grad(loss, engine)(net)
    assert [block.calls for block in net.layers] == [[3]] * len(drawn)
    assert_true_gradient(net, engine)

    expected, twin = loss(net), net.to("numpy")
    for p in net.parameters().values():
        p[...] = np.nan
    assert loss(twin) == expected  # The copy uses only its own parameters.
    assert_true_gradient(twin, engine)


@pytest.mark.parametrize("container", UNSEARCHED)
def test_a_layer_that_would_never_be_trained_is_refused(container):
    net = ms.Sequential(linear(1), Block(linear(), container, "method"))
    with pytest.raises(ms.MinstatsError, match="Block calls a Linear that is no part of the net"):
        ms.value_and_grad(loss)(net)


def test_a_captured_view_of_a_parameter_is_refused():
    net = Block(linear(), "attribute", "method")
    net.route = times(net.kept.weight.T)
    with pytest.raises(ms.MinstatsError, match="view of a parameter"):
        ms.value_and_grad(loss)(net)
    assert type(net.kept.weight) is np.ndarray


def test_a_parameter_that_an_op_has_captured_is_refused():
    net = Block(linear(), "attribute", "method")
    net.route = ms.Op(times(net.kept.weight))
    with pytest.raises(ms.MinstatsError, match="not among its positional arguments"):
        ms.value_and_grad(loss)(ms.Sequential(linear(1), net))


@each_engine
def test_another_name_for_a_layer_is_traced_too(engine):
    first, teacher = linear(0), linear(2)
    assert_true_gradient(ms.Sequential(first, linear(1)), engine, lambda net: loss(net) + (first(X) * teacher(X)).sum())


@each_engine
def test_a_layer_among_the_buffers_passes_the_gradient_on_and_gets_none(engine):
    frozen = type("Frozen", (Block,), {"buffers": ("kept",)})(linear(1), "attribute", "method")
    net = ms.Sequential(linear(), frozen)
    assert list(net.parameters()) == ["layers.0.weight", "layers.0.bias"]
    assert_true_gradient(net, engine)


@each_engine
@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda net: 1 / 0, ZeroDivisionError),
        (lambda net: ms.value_and_grad(loss)(net), ms.MinstatsError),
        (lambda net: ms.value_and_grad(loss)(net.kept[0]), ms.MinstatsError),
        (lambda net: setattr(net.kept[0], "weight", 2 * net.kept[0].weight), ms.MinstatsError),
        (lambda net: net.calls.append(net(X)), ms.MinstatsError),
    ],
)
def test_after_an_error_the_net_has_its_own_parameters(mistake, error, engine):
    def failing(net):
        mistake(net)
        return loss(net)

    net = Block(linear(), "list", "captured weight")
    before = net.parameters()
    with pytest.raises(error):
        ms.value_and_grad(failing, engine)(net)
    assert list(map(id, net.parameters().values())) == list(map(id, before.values()))
    assert_true_gradient(net, engine)


@each_engine
def test_the_gradient_of_another_net_may_be_taken_inside_a_loss(engine):
    other = linear(1)
    assert_true_gradient(linear(), engine, lambda net: ms.value_and_grad(loss)(other)[1]["bias"].sum() * loss(net))


@each_engine
@pytest.mark.parametrize("make", [lambda w: w, lambda w: {"w": w}, lambda w: type("Net", (ms.Module,), {})()])
def test_the_gradient_is_taken_at_the_values_that_the_call_began_with(make, engine):
    w = np.array([3.0])
    argument = make(w)
    if isinstance(argument, ms.Module):
        argument.w = w

    def overwriting(x):
        traced = x.w if isinstance(x, ms.Module) else x["w"] if isinstance(x, dict) else x
        result = (traced * traced).sum()
        w[:] = 0
        return result

    _, gradient = ms.value_and_grad(overwriting, engine)(argument)
    assert (gradient["w"] if isinstance(gradient, dict) else gradient) == 6


def test_threads_take_turns_with_nets_that_share_a_layer():
    shared = linear()
    nets = [ms.Sequential(shared, linear(seed)) for seed in (1, 2)] * 10

    def slow_loss(net):
        threading.Event().wait(0.001)
        return loss(net)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(ms.value_and_grad(slow_loss), nets))
    np.testing.assert_equal(found, [ms.value_and_grad(loss)(net) for net in nets])


def test_separate_nets_do_not_wait_for_each_other():
    both_inside = threading.Barrier(2, timeout=10)

    def meeting(net):
        both_inside.wait()
        return loss(net)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(ms.value_and_grad(meeting), [linear(), linear()])
    np.testing.assert_equal(first, second)


def test_another_thread_cannot_use_a_net_while_it_is_traced():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ms.MinstatsError, match="another thread"):
        ms.value_and_grad(lambda net: pool.submit(loss, net).result())(linear())
