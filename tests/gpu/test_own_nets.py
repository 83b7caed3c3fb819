"""What a user's own net and loop are made of, on the stand-in for CuPy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms
from tests.core.calls import CALLS
from tests.core.programs import EXPRESSIONS, arrays_for, evaluate, programs, run, weighted_sum
from tests.gpu.stand_in import counts


def test_muon_stays_on_the_device_and_agrees_with_numpy(cupy):
    def trained(xp):
        rng = np.random.default_rng(0)
        net = ms.small_classifier(3, 2, rng=rng, width=4).astype("float64").to(xp.__name__)
        optimizer = ms.Muon(net, clip=1)
        for _ in range(2):
            optimizer.step({name: xp.asarray(rng.normal(size=p.shape)) for name, p in net.parameters().items()})
        return net.parameters()

    found = trained(cupy)
    assert counts["reads"] == 2  # The optimiser checks each step's gradient.
    for name, expected in trained(np).items():
        np.testing.assert_allclose(found[name].get(), expected, rtol=1e-10, atol=1e-14)


def assert_agrees(cupy, loss, arrays):
    _, expected = ms.value_and_grad(loss, "autograd")(arrays)
    for engine in ("explicit", "textbook"):
        _, found = ms.value_and_grad(loss, engine)({name: cupy.asarray(x) for name, x in arrays.items()})
        for name, gradient in found.items():
            np.testing.assert_allclose(gradient.get(), expected[name], rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(
    "expression",
    [
        *EXPRESSIONS,
        "ms.binary_cross_entropy(a, [[0, 1, 0.5, 1]] * 3)",
        "ms.cross_entropy(s, [[0, 1, 2], [3, 3, 0]])",
        "a[ms.nearest_neighbours(a, 2)]",
    ],
)
def test_each_function(cupy, expression):
    for tied in (False, True):
        assert_agrees(cupy, lambda arrays: weighted_sum(evaluate(expression, arrays)), arrays_for(0, tied))


def test_random_programs(cupy):
    @settings(max_examples=60)
    @given(programs, st.booleans())
    def check(program, tied):
        assert_agrees(cupy, partial(run, program=program), arrays_for(0, tied))

    check()


@pytest.mark.parametrize("kind", CALLS)
def test_every_form_of_a_call(cupy, kind):
    @settings(max_examples=30)
    @given(CALLS[kind])
    def check(expression):
        assert_agrees(cupy, lambda arrays: weighted_sum(evaluate(expression, arrays)), arrays_for(0))

    check()


def test_masks_and_indices_move_with_the_net(cupy):
    class Masked(ms.Module):
        def __init__(self):
            self.gain, self.mask, self.order = np.ones(3), np.array([True, False, True]), np.array([2, 0, 1])

        def forward(self, x):
            return x * self.gain * self.mask + self.order

    net = Masked().to("cupy")
    assert net(cupy.ones(3)).get().tolist() == net.to("numpy").astype("float32")(np.ones(3)).tolist() == [3, 0, 2]


def test_the_namespace_of_sets_is_that_of_their_points(cupy):
    x = ms.Sets.of([np.ones((4, 3))])
    assert ms.namespace(x) is np
    assert ms.value_and_grad(lambda x: (x.points * ms.namespace(x).ones(4)).sum())(x.to("cupy"))[0].get() == 12


def test_a_constants_namespace_serves_traced_arrays_and_is_otherwise_cupy(cupy):
    xp = ms.namespace(cupy.ones(2))
    assert ms.value_and_grad(lambda x: xp.exp(x).sum())(xp.zeros(2))[1].get().tolist() == [1, 1]
    assert (xp.ndarray, xp.cuda.runtime.getDevice()) == (cupy.ndarray, 0)
    for refused in (xp.cumsum, lambda x: xp.add.at(x, 0, 1)):
        with pytest.raises(TypeError, match=r"minstats\.Op"):
            ms.value_and_grad(refused)(xp.zeros(2))


def test_parameters_that_share_memory_are_refused(cupy):
    net = ms.LayerNorm(2).to("cupy")
    net.shift = net.scale[::-1]
    with pytest.raises(ms.MinstatsError, match="share memory"):
        ms.SGD(net)


def test_weights_move_between_backends(cupy, tmp_path):
    saved, fresh = (ms.Linear(3, 2, rng=np.random.default_rng(seed)) for seed in (0, 1))
    ms.save_weights(saved.to("cupy"), tmp_path / "net")
    np.testing.assert_array_equal(ms.load_weights(fresh.to("cupy"), tmp_path / "net").weight.get(), saved.weight)
