"""Layers in which points interact, made of public parts only."""

import numpy as np
import pytest
import scipy.special

import minstats as ms
from minstats import testing
from tests.confirming import confirm_gradients


class AttentionPool(ms.Module):
    def __init__(self):
        self.score = ms.Linear(3, 1, rng=np.random.default_rng(0))

    def forward(self, x, training, rng):
        weights = ms.set_softmax(self.score(x))
        return ms.statistics(x.holding(x.broadcast().points * weights.points), "sum")[:, 0]


class Centre(ms.Module):
    def forward(self, x, training, rng):
        return x + ms.broadcast(-ms.statistics(x, "mean")[:, 0], x)


class SelfAttention(ms.Module):
    def forward(self, x, training, rng):
        return ms.Sets.of([ms.softmax(c @ c.T / 9) @ ms.log(1 + ms.exp(c / 9)) for c in x.clouds()])


CLOUDS = [np.random.default_rng(n).normal(size=(n, 3)) for n in (1, 2, 9, 9)]


@pytest.mark.parametrize("layer", [AttentionPool(), Centre(), SelfAttention()])
def test_gradients_and_symmetries(layer):
    confirm_gradients(layer, example={"clouds": CLOUDS})
    assert testing.check_batch_independent(layer, example={"clouds": CLOUDS}).verdict == "holds"

    def loss(x):
        y = layer(x)
        return (ms.tanh(y.points if isinstance(y, ms.Sets) else y) ** 3).sum()

    x = ms.Sets.of(CLOUDS)
    explicit, textbook = (ms.value_and_grad(loss, engine)(x)[1].points for engine in ("explicit", "textbook"))
    np.testing.assert_allclose(textbook, explicit, atol=1e-13)


def test_the_softmax_is_taken_within_each_set_and_channel():
    clouds = [1000 * cloud for cloud in CLOUDS] + [np.array([[0, 1, 2], [-np.inf, 1, 3]])]
    for found, cloud in zip(ms.set_softmax(ms.Sets.of(clouds)).clouds(), clouds, strict=True):
        np.testing.assert_allclose(found, scipy.special.softmax(cloud, axis=0))


def test_a_value_for_each_set_is_copied_to_its_points():
    x = ms.Sets.of([[[0]], [[0], [0]]])
    assert [c.tolist() for c in ms.broadcast(np.array([[1.0, 2], [3, 4]]), x).clouds()] == [[[1, 2]], [[3, 4], [3, 4]]]
    with pytest.raises(ms.MinstatsError, match="2 sets, channels"):
        ms.broadcast(np.ones((3, 2)), x)


@pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
def test_sets_of_traced_clouds_and_shared_channels(engine):
    def loss(arrays):
        x = ms.Sets.of(arrays["stack"], shared=arrays["shared"])
        return ms.statistics(x, "sum").sum()

    _, gradients = ms.value_and_grad(loss, engine)({"stack": np.ones((2, 5, 3)), "shared": np.ones((2, 1))})
    assert (gradients["stack"] == 1).all()
    assert (gradients["shared"] == 5).all()
