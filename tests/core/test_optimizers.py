"""Steps worked out on paper."""

import math

import numpy as np
import pytest

import minstats as ms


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
    # v = 2, then 1 - 4 = -3, then -1.5 + 0.
    assert path(lambda net: ms.SGD(net, lr=0.1, momentum=0.5), [2, -4, 0]) == [0.8, 1.1, 1.25]


def test_sgd_decay_goes_through_the_momentum():
    # v = 2 + 0.5 * 1 = 2.5, then 1.25 + 0 + 0.5 * 0.75 = 1.625.
    assert path(lambda net: ms.SGD(net, lr=0.1, momentum=0.5, weight_decay=0.5), [2, 0]) == [0.75, 0.5875]


def test_adam():
    # Step 1: m = 1 and v = 1, corrected to 2 and 4. Step 2: m = -1.5 and v = 4.75, corrected by 3/4 and 7/16.
    first = 1 - 0.1 * 2 / (2 + 0.5)
    second = first + 0.1 * 2 / (math.sqrt(76 / 7) + 0.5)
    assert path(lambda net: ms.Adam(net, lr=0.1, betas=(0.5, 0.75), epsilon=0.5), [2, -4]) == [first, second]


def test_adam_decay_stays_outside_the_division():
    assert path(lambda net: ms.Adam(net, lr=0.1, weight_decay=0.5), [0, 0]) == [0.95, 0.9025]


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


@pytest.mark.parametrize("optimizer_of", [ms.SGD, ms.Adam])
def test_float32_stays_float32(optimizer_of):
    net = Number(1, np.float32)
    optimizer = optimizer_of(net, lr=lambda step: np.float64(0.1), weight_decay=0.1, clip=1)
    optimizer.step({"p": np.ones(1, np.float32)})
    assert net.p < 1
    assert {array.dtype for array in (net.p, *optimizer.state.values())} == {np.dtype("float32")}


def test_gradients_of_another_net_are_refused():
    with pytest.raises(ms.MinstatsError, match="'q'"):
        ms.SGD(Number(1)).step({"q": np.ones(1)})
