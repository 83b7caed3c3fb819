"""Padding, searches, batches and optimisers on the stand-in for CuPy."""

import numpy as np
import pytest

import minstats as ms
from minstats import transforms as T
from tests.gpu.stand_in import counts

CLOUDS = np.random.default_rng(0).normal(size=(4, 12, 3))
each_engine = pytest.mark.parametrize("engine", ["explicit", "textbook"])
each_optimizer = pytest.mark.parametrize("optimizer_of", [ms.SGD, ms.Adam, ms.Muon])


def through_padding(batch):
    x = ms.Sets.of([batch[i, : 3 * i + 1] for i in range(len(batch))], shared=batch[:, 0])
    array, mask = x.padded(fill=1)
    return (ms.Sets.of(array * array.sum(axis=1, keepdims=True), mask=mask).points ** 2).sum()


def through_groups(batch):
    sets = ms.namespace(batch).arange(len(batch))[:, None]
    centres = batch[sets, ms.farthest_points(batch, 3)]
    groups = batch[sets[..., None], ms.nearest_neighbours(centres, 4, among=batch)]
    return (ms.Pool("mean,max")(ms.Sets.of(groups.reshape(-1, 4, 3))) ** 2).sum()


@each_engine
@pytest.mark.parametrize("loss", [through_padding, through_groups])
def test_padding_and_grouping_agree_with_autograd_on_numpy(cupy, loss, engine):
    expected = ms.value_and_grad(loss, "autograd")(CLOUDS)
    for found, wanted in zip(ms.value_and_grad(loss, engine)(cupy.asarray(CLOUDS)), expected, strict=True):
        np.testing.assert_allclose(found.get(), wanted, rtol=1e-11, atol=1e-11)


def test_packing_an_array_reads_nothing_and_does_no_work_set_by_set(cupy):
    def cost(sets):
        batch = cupy.ones((sets, 5, 3))
        counts.clear()
        ms.value_and_grad(lambda batch: ms.Sets.of(batch).padded()[0].sum())(batch)
        return counts.copy()

    assert cost(2) == cost(50)
    assert cost(2)["reads"] == 0


def test_local_statistics_answer_on_the_clouds_backend(cupy):
    found = ms.local_statistics(cupy.asarray(CLOUDS[0]), 4)
    np.testing.assert_array_equal(found.get(), ms.local_statistics(CLOUDS[0], 4))


def new_batches(backend):
    pipeline = T.Compose([T.Standardize()]).fit(CLOUDS)
    return ms.Batches(CLOUDS, CLOUDS[..., 2] > 0, pipeline, augment=[T.Jitter()], points=8, backend=backend)


def test_a_batch_comes_back_to_numpy_whole(cupy):
    (x, y), (expected, labels) = next(iter(new_batches("cupy"))), next(iter(new_batches("numpy")))
    back = x.to("numpy")
    for name in ("points", "rows", "inlier", "source"):
        np.testing.assert_allclose(getattr(back, name), getattr(expected, name), atol=1e-6)
    np.testing.assert_array_equal(y.get(), labels)


def new_net(seed=0):
    rng = np.random.default_rng(seed)
    return ms.Sequential(ms.Linear(3, 3, rng=rng), ms.Linear(3, 2, rng=rng)).to("cupy")


def gradients_of(net, first, others):
    """One number for the whole of the first layer's weight, and one for the rest."""
    gradients = {name: 0 * p + others for name, p in net.parameters().items()}
    return gradients | {"layers.0.weight": 0 * net.layers[0].weight + first}


def on_host(net):
    return {name: p.get() for name, p in net.parameters().items()}


@each_optimizer
def test_a_weight_with_no_gradient_stays_and_one_that_is_not_finite_is_refused(cupy, optimizer_of):
    net = new_net()
    optimizer = optimizer_of(net, weight_decay=0.1)
    optimizer.step(gradients_of(net, 1, 1))
    before = on_host(net)
    with pytest.raises(ms.MinstatsError, match=r"layers\.0\.weight stopped being finite"):
        optimizer.step(gradients_of(net, np.nan, 1))
    np.testing.assert_equal(on_host(net), before)

    counts.clear()
    optimizer.step(gradients_of(net, 0, 1))
    assert counts["reads"] == 1
    assert [name for name, p in on_host(net).items() if np.array_equal(p, before[name])] == ["layers.0.weight"]


@each_optimizer
def test_an_optimizer_is_stored_and_goes_on_exactly(cupy, optimizer_of, tmp_path):
    net, fresh = new_net(0), new_net(1)
    optimizer, resumed = (optimizer_of(each, ms.warmup_cosine(0.1, 3)) for each in (net, fresh))
    optimizer.step(gradients_of(net, 1, 2))
    ms.save_weights(net, tmp_path / "run", optimizer=optimizer)
    ms.load_weights(fresh, tmp_path / "run", optimizer=resumed)
    for each in (optimizer, resumed):
        each.step(gradients_of(net, 3, -1))
    np.testing.assert_equal(on_host(fresh), on_host(net))


def test_drawing_batches_makes_no_generator_on_the_device(cupy, monkeypatch):
    monkeypatch.delattr(cupy.random, "default_rng")
    assert len(list(new_batches("cupy"))) == 16
