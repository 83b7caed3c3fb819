"""Whole training steps: what they compute, and what they would cost on a GPU."""

from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

import minstats as ms
from minstats import transforms as T
from minstats.estimators.choosing.pipelines import AUGMENTATIONS, build_augmentations
from minstats.estimators.tasks.segmentation import POINT_NETS
from minstats.estimators.tasks.task import SET_NETS
from minstats.testing import check_backends_agree
from tests.gpu.stand_in import counts

NETS = [pytest.param(net, False, id=f"{name}-classifier") for name, net in SET_NETS.items()]
NETS += [pytest.param(net, True, id=f"{name}-segmenter") for name, net in POINT_NETS.items()]


def run_of(build, per_point, sizes, xp, optimizer=ms.Adam):
    """All the sets are one batch, with normals, a per-set feature and every augmentation that runs on the device."""
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(n, 6)) for n in sizes]
    targets = [np.arange(n) % 2 for n in sizes] if per_point else np.arange(len(sizes)) % 2
    pipeline = T.Compose([T.UnitSphere(size=True), T.Standardize(dtype="float64")])
    pipeline.fit(clouds, ["x", "y", "z", "nx", "ny", "nz"])
    augment = [step for step in build_augmentations(list(AUGMENTATIONS), "z", per_point) if step.on_device]
    batches = ms.Batches(
        clouds, targets, pipeline, augment=augment, points=64, batch_size=len(sizes), backend=xp.__name__
    )
    net = build(7, 2, rng=rng, width=4).astype("float64").to(xp.__name__)
    return SimpleNamespace(net=net, batches=batches, optimizer=optimizer(net, weight_decay=0.01, clip=2))


def take_steps(run, steps):
    gradient = ms.value_and_grad(lambda net, x, y, rng: ms.cross_entropy(net(x, training=True, rng=rng), y))
    for x, y in islice(run.batches, steps):
        run.optimizer.step(gradient(run.net, x, y, x.layout.xp.random.default_rng(0))[1])
    return run.net.state() | run.optimizer.state


@pytest.mark.parametrize("sizes", [[12] * 4, [3, 8, 21, 40]], ids=["even", "mixed"])
@pytest.mark.parametrize(("build", "per_point"), NETS)
def test_steps_stay_on_the_device_and_agree_with_numpy(cupy, build, per_point, sizes):
    found, expected = (take_steps(run_of(build, per_point, sizes, xp, ms.SGD), 2) for xp in (cupy, np))
    assert counts["reads"] == 2  # The optimiser checks each step's gradient.
    for name, array in expected.items():
        np.testing.assert_allclose(found[name].get(), array, rtol=1e-8, atol=1e-11, err_msg=name)


@pytest.mark.parametrize(("build", "per_point"), NETS)
def test_launches_do_not_grow_with_the_sets_or_their_sizes(cupy, build, per_point):
    def cost(sizes):
        run = run_of(build, per_point, sizes, cupy)
        counts.clear()
        take_steps(run, 1)
        return dict(counts)

    assert cost([5, 9]) == cost(range(3, 43))
    assert cost([8] * 2) == cost([8] * 40)


@pytest.mark.parametrize("sizes", [[1024] * 32, range(1, 2048, 64)], ids=["even", "mixed"])
def test_a_large_batch_is_not_cut_into_blocks(cupy, sizes):
    rng = np.random.default_rng(0)
    layer = ms.StatsConv(8, 20, rng=rng, norm=True).to("cupy")

    def cost(sizes):
        x = ms.Sets.of([rng.random((n, 8), "float32") for n in sizes]).to("cupy")
        counts.clear()
        ms.value_and_grad(lambda layer: ms.cross_entropy(layer(x, training=True), x.layout.owner % 20))(layer)
        return dict(counts)

    assert cost(sizes) == cost(sizes[:2])


@pytest.mark.parametrize("sizes", [[12] * 4, [3, 8, 21, 40]], ids=["even", "mixed"])
def test_a_resnet18_step_takes_under_600_device_operations(cupy, sizes):
    """All of it: drawing and augmenting the batch, the loss, clipping and Adam."""
    run = run_of(ms.resnet18, False, sizes, cupy)
    counts.clear()
    take_steps(run, len(run.batches))  # Clouds are augmented for several steps at a time.
    assert counts.total() / len(run.batches) < 600


def test_the_nine_statistics_of_mixed_sizes_are_one_launch(cupy):
    x = ms.Sets.of([np.ones((n, 3)) for n in range(1, 20)]).to("cupy")
    counts.clear()
    ms.statistics(x)
    assert (counts["launches"], counts["reads"]) == (1, 0)


def test_the_training_loop_reads_once_a_step_and_once_an_epoch(cupy):
    run = run_of(ms.small_classifier, False, [3, 8, 21, 40], cupy)
    ms.train(run.net, ms.cross_entropy, run.batches, run.optimizer, epochs=1)
    assert counts["reads"] == run.optimizer.steps + 1 > 2


def test_the_kits_own_check_finds_the_backends_in_agreement(cupy):
    check_backends_agree(ms.StatsConv(3, 6, rng=np.random.default_rng(0)), examples=10)
    assert counts["launches"]
