"""Steps worked out on paper."""

import math
import pickle

import numpy as np
import pytest

import minstats as ms
from minstats.core.gradients import ENGINES
from minstats.core.optimizers import orthogonalized, pieces_like
from minstats.core.replacements import using

each_optimizer = pytest.mark.parametrize("optimizer_of", [ms.SGD, ms.Adam, ms.Muon])


class Number(ms.Module):
    def __init__(self, value, dtype=np.float64):
        self.p = np.array([value], dtype)


def path(optimizer_of, gradients, start=1.0):
    net = Number(start)
    optimizer, visited = optimizer_of(net), []
    for g in gradients:
        gradient = np.array([g], float)
        gradient.flags.writeable = False
        optimizer.step({"p": gradient})
        visited.append(net.p.item())
    return pytest.approx(visited, abs=1e-12)


def test_sgd_has_the_papers_defaults():
    assert path(ms.SGD, [1, 1]) == [1 - 0.003, 1 - 0.003 - 0.003 * 1.9]


def test_sgd_with_momentum():
    # v = 2, then 1 - 4 = -3, then -1.5 + 0.5.
    assert path(lambda net: ms.SGD(net, lr=0.1, momentum=0.5), [2, -4, 0.5]) == [0.8, 1.1, 1.2]


def test_sgd_decay_goes_through_the_momentum():
    # v = 2 + 0.5 * 1 = 2.5, then 1.25 + 1 + 0.5 * 0.75 = 2.625.
    assert path(lambda net: ms.SGD(net, lr=0.1, momentum=0.5, weight_decay=0.5), [2, 1]) == [0.75, 0.4875]


def test_adam():
    # Step 1: m = 1 and v = 1, corrected to 2 and 4. Step 2: m = -1.5 and v = 4.75, corrected by 3/4 and 7/16.
    first = 1 - 0.1 * 2 / (2 + 0.5)
    second = first + 0.1 * 2 / (math.sqrt(76 / 7) + 0.5)
    assert path(lambda net: ms.Adam(net, lr=0.1, betas=(0.5, 0.75), epsilon=0.5), [2, -4]) == [first, second]


def test_adam_decay_stays_outside_the_division():
    # With a steady gradient the quotient is 1, so p becomes 0.95 p - 0.1.
    assert path(lambda net: ms.Adam(net, lr=0.1, epsilon=0, weight_decay=0.5), [3, 3]) == [0.85, 0.7075]


def test_a_schedule_starts_at_step_zero():
    assert path(lambda net: ms.SGD(net, lr=lambda step: 10.0**-step, momentum=0), [1, 1, 1]) == [0, -0.1, -0.11]


def test_warmup_and_cosine():
    rate = ms.warmup_cosine(2.0, steps=10, warmup=4, final=1.0)
    expected = {0: 0.5, 1: 1, 3: 2, 4: 2, 6: 1.75, 7: 1.5, 8: 1.25, 10: 1, 99: 1}
    assert {step: rate(step) for step in expected} == pytest.approx(expected)
    assert [ms.warmup_cosine(1.0, steps=2)(step) for step in range(3)] == pytest.approx([1, 0.5, 0])


@pytest.mark.parametrize(("size", "limit", "length"), [(1, 1, 1), (1, 10, 5), (1e30, 1, 1), (0, 1, 0)])
def test_clipping_shortens_all_gradients_as_one_vector(size, limit, length):
    clipped = ms.clip_gradients({"a": np.float32([3 * size]), "b": np.float32([[-4 * size]])}, limit)
    assert [g.item() for g in clipped.values()] == pytest.approx([0.6 * length, -0.8 * length])
    assert {g.dtype for g in clipped.values()} == {np.dtype("float32")}


def test_an_optimizer_clips_before_the_momentum():
    assert path(lambda net: ms.SGD(net, lr=1, momentum=0.5, clip=2), [100, 1]) == [-1, -3]


@pytest.mark.parametrize("optimizer_of", [ms.SGD, ms.Adam, ms.Muon])
def test_float32_stays_float32(optimizer_of):
    net = Number(1, np.float32)
    optimizer = optimizer_of(net, lr=lambda step: np.float64(0.1), weight_decay=0.1, clip=1)
    optimizer.step({"p": np.ones(1, np.float32)})
    assert net.p < 1
    assert {array.dtype for array in (net.p, *optimizer.state.values())} == {np.dtype("float32")}


def test_gradients_of_another_net_are_refused():
    with pytest.raises(ms.MinstatsError, match="'q'"):
        ms.SGD(Number(1)).step({"q": np.ones(1)})


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_orthogonalizing_evens_out_the_singular_values_and_keeps_the_directions(shape):
    u, _, vt = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    result = orthogonalized(np.float32(u * np.geomspace(1e-4, 3e-7, 6) @ vt))
    inner = u.T @ result @ vt.T
    assert result.dtype == np.float32
    assert np.diag(inner) == pytest.approx(np.full(6, 0.9), abs=0.3)
    assert inner == pytest.approx(np.diag(np.diag(inner)), abs=1e-4)
    assert not orthogonalized(np.zeros(shape)).any()


def test_muon_orthogonalizes_hidden_matrices_and_leaves_the_rest_to_adam():
    rng = np.random.default_rng(0)
    net = ms.Sequential(ms.Linear(4, 9, rng=rng), ms.Linear(9, 2, rng=rng)).astype("float64")
    twin, hidden = net.astype("float64"), "layers.0.weight"
    muon, adam = ms.Muon(net, lr=0.1, momentum=0.5, clip=1), ms.Adam(twin, lr=0.1, weight_decay=0.05, clip=1)
    expected, m = net.parameters()[hidden].copy(), 0
    for _ in range(3):
        gradients = {name: rng.normal(size=p.shape) for name, p in net.parameters().items()}
        muon.step(gradients)
        adam.step(gradients)
        g = ms.clip_gradients(gradients, 1)[hidden]
        m = 0.5 * m + g
        expected = 0.995 * expected - 0.1 * 0.2 * 3 * orthogonalized(g + 0.5 * m)
    for name, p in net.parameters().items():
        assert p == pytest.approx(expected if name == hidden else twin.parameters()[name], abs=1e-12)


def three_layers():
    rng = np.random.default_rng(0)
    return ms.Sequential(*(ms.Linear(4, 4, rng=rng) for _ in range(3)))


def random_gradients(net, rng):
    return {name: rng.normal(size=p.shape).astype(p.dtype) for name, p in net.parameters().items()}


def copy_of_each_parameter_and_its_state(optimizer):
    parameters = optimizer.net.parameters()
    pieces = [parameters, *(pieces_like(vector, parameters) for vector in optimizer.state.values())]
    return {name: np.stack([piece[name] for piece in pieces]) for name in parameters}


@each_optimizer
@pytest.mark.parametrize("engine", ENGINES)
def test_exactly_the_parameters_with_no_gradient_stay_as_they_are(optimizer_of, engine):
    net, rng = three_layers(), np.random.default_rng(1)
    optimizer = optimizer_of(net, lr=0.1, weight_decay=0.3, clip=1)
    for _ in range(20):
        frozen = {name for name in net.parameters() if rng.random() < 0.5}
        gradients = {name: g * (name not in frozen) for name, g in random_gradients(net, rng).items()}
        before = copy_of_each_parameter_and_its_state(optimizer)
        with using(ENGINES[engine]):
            optimizer.step(gradients)
        after = copy_of_each_parameter_and_its_state(optimizer)
        assert {name for name in before if np.array_equal(before[name], after[name])} == frozen


def test_a_tiny_gradient_or_one_with_some_zeros_is_a_gradient():
    net = ms.LayerNorm(2)
    ms.SGD(net, lr=1, weight_decay=0.5).step({"scale": np.float32([1e-30, 0]), "shift": np.float32([1, -1])})
    assert (net.scale.tolist(), net.shift.tolist()) == ([0.5, 0.5], [-1, 1])


@each_optimizer
@pytest.mark.parametrize("clip", [None, 1])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_gradient_that_is_not_finite_is_refused_and_changes_nothing(optimizer_of, clip, bad):
    net, rng = three_layers(), np.random.default_rng(1)
    optimizer = optimizer_of(net, clip=clip)
    optimizer.step(random_gradients(net, rng))
    before = copy_of_each_parameter_and_its_state(optimizer)
    for name in before:
        gradients = random_gradients(net, rng)
        gradients[name].flat[-1] = bad
        with pytest.raises(ms.MinstatsError, match=f"{name} stopped being finite in step 2"):
            optimizer.step(gradients)
    np.testing.assert_equal(copy_of_each_parameter_and_its_state(optimizer), before)


def test_adam_refuses_a_gradient_whose_square_overflows_unless_it_is_clipped():
    net, huge = Number(1, np.float32), {"p": np.float32([1e25])}
    with pytest.raises(ms.MinstatsError, match="finite"):
        ms.Adam(net).step(huge)
    ms.Adam(net, lr=0.25, clip=1).step(huge)
    assert net.p == pytest.approx(0.75)


@pytest.mark.parametrize("settings", [{"lr": np.nan}, {"lr": lambda step: np.inf}, {"clip": 0}, {"clip": np.inf}])
def test_settings_that_would_spoil_the_weights_are_refused(settings):
    with pytest.raises(ms.MinstatsError, match=r"learning rate|clip"):
        ms.SGD(Number(1), **settings).step({"p": np.ones(1)})


@each_optimizer
def test_a_pickled_optimizer_goes_on_exactly(optimizer_of):
    net, rng = three_layers(), np.random.default_rng(1)
    optimizer = optimizer_of(net, ms.warmup_cosine(0.1, 4, warmup=1))
    optimizer.step(random_gradients(net, rng))
    stored_net, stored_optimizer = pickle.loads(pickle.dumps((net, optimizer)))
    for _ in range(3):
        gradients = random_gradients(net, rng)
        optimizer.step(gradients)
        stored_optimizer.step(gradients)
    np.testing.assert_equal(stored_net.state(), net.state())
