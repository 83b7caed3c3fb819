"""Whole nets, on every engine."""

import re
import sys
from functools import partial

import numpy as np
import pytest

import minstats as ms
from minstats import testing
from minstats.core import tape
from tests.confirming import confirm_gradients

NETS = {
    "resnet18 cat": partial(ms.resnet18, width=2),
    "resnet18 sum": partial(ms.resnet18, width=2, combine="sum"),
    "unet cat": partial(ms.UNet, width=2),
    "unet sum": partial(ms.UNet, width=2, combine="sum", levels=2),
    "small classifier": partial(ms.small_classifier, width=7),
    "small segmenter": partial(ms.small_segmenter, width=7),
    "pointnet": partial(ms.pointnet, width=4),
    "deepsets": partial(ms.deepsets, width=4),
}
each_net = pytest.mark.parametrize("name", NETS)
each_engine = pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])


def built(name):
    """Residual blocks are zero-initialised, which would hide them from a test, so every array is moved a little."""
    rng = np.random.default_rng(0)
    net = NETS[name](3, 4, rng=rng)
    return net.map(lambda array: array + rng.uniform(0.01, 0.1, array.shape).astype(array.dtype))


def hard_batch():
    rng = np.random.default_rng(1)
    tied = rng.integers(-1, 2, (12, 3)) / 2
    tied[:, 2] = 0.5
    return [tied, *(rng.uniform(-1, 1, (n, 3)) for n in (1, 2, 12))]


def loss_of(net, x, training=True):
    y = net(x, training=training, rng=np.random.default_rng(0))
    return ms.cross_entropy(y, np.arange(x.sizes.sum() if isinstance(y, ms.Sets) else len(x)) % 4)


@each_net
@pytest.mark.parametrize("training", [False, True])
def test_gradients(name, training):
    confirm_gradients(built(name), training=training, example={"clouds": hard_batch()})


@each_net
def test_order_and_batch_do_not_matter(name):
    per_point = "unet" in name or "segmenter" in name
    check = testing.check_permutation_equivariant if per_point else testing.check_permutation_invariant
    assert check(built(name), examples=8).verdict == "holds"
    assert testing.check_batch_independent(built(name), example={"clouds": hard_batch()}).verdict == "holds"


@each_net
@pytest.mark.parametrize(("dtype", "other"), [("float32", "float64"), ("float64", "float32")])
def test_a_net_computes_in_the_dtype_of_its_parameters(name, dtype, other, monkeypatch):
    seen, init = [], tape.Traced.__init__
    monkeypatch.setattr(
        tape.Traced, "__init__", lambda self, value, *rest: init(self, value, *rest) or seen.append(value)
    )
    net, x = built(name).astype(dtype), ms.Sets.of(hard_batch(), dtype=other)
    loss, gradients = ms.value_and_grad(loss_of)(net, x)
    assert len(seen) > len(gradients)
    arrays = [loss, net(x), *gradients.values(), *net.state().values(), *seen]
    assert {array.dtype for array in arrays} == {np.dtype(dtype)}


@each_net
@pytest.mark.parametrize("training", [False, True])
def test_the_three_engines_agree(name, training):
    x = ms.Sets.of(hard_batch())

    def results(engine):
        net = built(name).astype("float64")
        loss, gradients = ms.value_and_grad(loss_of, engine)(net, x, training)
        return np.concatenate([np.ravel(a) for a in (loss, *gradients.values(), *net.state().values())])

    expected = results("autograd")
    for engine in ("explicit", "textbook"):
        np.testing.assert_allclose(results(engine), expected, rtol=1e-9, atol=1e-11 * abs(expected).max())


def functions_called(engine, name):
    net, x, seen = built(name), ms.Sets.of(hard_batch(), dtype="float32"), set()
    sys.setprofile(lambda frame, event, _: seen.add((frame.f_globals.get("__name__", ""), frame.f_code.co_qualname)))
    try:
        ms.value_and_grad(loss_of, engine)(net, x)
    finally:
        sys.setprofile(None)
    return {(module.split(".")[1], function) for module, function in seen if module.startswith("minstats.")}


@pytest.mark.parametrize("name", ["small classifier", "unet sum", "pointnet"])
def test_each_engine_runs_only_its_own_forms(name):
    explicit, textbook, autograd = (functions_called(engine, name) for engine in ("explicit", "textbook", "autograd"))
    assert ("fast", "pooled_relu_explicit" if name == "pointnet" else "built_in_explicit") in explicit
    assert ("core", "quantile_explicit.<locals>.<lambda>") in textbook - explicit
    assert {package for package, _ in textbook | autograd} == {"core"}
    # Ops and the table's primitives have their hand-derived backwards inside them.
    backward = r"_explicit.<locals>.(backward|<lambda>)|primitive.<locals>.call.<locals>.backward|never_played"
    assert [f for _, f in autograd if re.search(backward, f)] == []
    assert ("core", "primitive.<locals>.call.<locals>.backward") in textbook


@each_net
def test_every_parameter_matters(name):
    net = NETS[name](3, 4, rng=np.random.default_rng(0), width=8).map(lambda array: array + np.float32(0.02))
    _, gradients = ms.value_and_grad(loss_of)(net, ms.Sets.of(hard_batch()))
    assert [key for key, g in gradients.items() if not g.any()] == []


@each_net
@pytest.mark.parametrize("points", [1, 20])
def test_a_batch_of_one_set_trains(name, points):
    net, x = built(name).astype("float64"), ms.Sets.of([np.random.default_rng(0).uniform(-1, 1, (points, 3))])
    before, gradients = ms.value_and_grad(loss_of)(net, x)
    ms.SGD(net, lr=1e-6, clip=1).step(gradients)  # Only a short step is sure to go downhill.
    assert loss_of(net, x) < before


def test_the_papers_nets_have_their_layers():
    def widths(net):
        layers = [layer for layer in net.modules().values() if isinstance(layer, ms.StatsConv)]
        return [len(layer.per_set.bias) for layer in layers]

    options = {"rng": np.random.default_rng(0), "width": 1, "combine": "sum"}
    assert widths(ms.resnet18(3, 10, **options)) == [1] + [1] * 4 + [2] * 4 + [4] * 4 + [8] * 4 + [8]
    assert widths(ms.UNet(3, 10, **options)) == [w for w in (1, 2, 4, 8, 16, 8, 4, 2, 1) for _ in range(2)]


def test_a_direct_call_of_a_unets_forward_trains_every_level():
    called, direct, x = built("unet cat"), built("unet cat"), ms.Sets.of(hard_batch())
    expected = called(x, training=True)
    np.testing.assert_array_equal(direct.forward(x, True, None).points, expected.points)
    np.testing.assert_equal(direct.state(), called.state())
