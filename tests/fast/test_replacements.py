"""Blocks, threads and reused memory change no result. The batches here are large enough to use all three."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import minstats as ms
from minstats.core.replacements import FAST, using
from minstats.fast import blocks, buffers, wide_layer
from minstats.fast.threads import for_each

SIZES = {
    "equal": [600] * 8,
    "mixed": [700, 1, 650, 2, 90, 1300, 64, 65, 65, 1000, 401, 500],
    "one": [4801],
}
each_batch = pytest.mark.parametrize("kind", SIZES)


def batch(kind, channels, dtype):
    """Rectified and rounded, so that it has ties at the lowest value and above it."""
    rng = np.random.default_rng(0)
    return ms.Sets.of([rng.normal(size=(n, channels)).round(2).clip(0) for n in SIZES[kind]], dtype=dtype)


def step(kind, dtype, engine="explicit"):
    rng, x = np.random.default_rng(0), batch(kind, 3, dtype)
    net = ms.Sequential(
        ms.StatsConv(3, 64, rng=rng, norm=True),
        ms.residual_block(64, 64, rng=rng),
        ms.StatsConv(64, 32, "sum", rng=rng, norm=True),
        ms.Linear(32, 30, rng=rng),
    ).map(lambda array: (array + rng.uniform(0, 0.02, array.shape)).astype(dtype))
    labels = rng.integers(30, size=x.sizes.sum())
    loss, gradients = ms.value_and_grad(lambda net: ms.cross_entropy(net(x, True), labels, 0.1), engine)(net)
    return [loss, *gradients.values(), *net.state().values(), net(x).points]


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


needs_blas = pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot steer this NumPy's BLAS")


@each_batch
def test_these_batches_are_cut_into_blocks(kind):
    x = batch(kind, 32, "float32")
    cut = blocks.blocks_of(x.points, x.layout)
    assert len(cut) > 1
    assert all(isinstance(block, blocks.RaggedBlock) == (kind == "mixed") for block in cut)


@each_batch
@pytest.mark.parametrize("chosen", [[*ms.NINE, "sum", "quantile0.9"], ["max"], ["max", "min"], ["sum"]])
def test_blocked_statistics_match_their_definitions(kind, chosen):
    x = batch(kind, 32, "float64").map(lambda points: points - 5)  # Below zero, where padding would pass for the max.
    upstream = np.random.default_rng(1).normal(size=(len(x), len(chosen), 32))
    (value, gradient), (expected_value, expected) = (
        ms.value_and_grad(lambda x: (ms.statistics(x, chosen) * upstream).sum(), engine)(x)
        for engine in ("explicit", "autograd")
    )
    np.testing.assert_allclose(value, expected_value, rtol=1e-12)
    np.testing.assert_allclose(gradient.points, expected.points, rtol=1e-10, atol=1e-12)


@each_batch
@pytest.mark.parametrize("engine", ["textbook", "autograd"])
def test_a_blocked_net_matches_the_core(kind, engine):
    with threadpool_limits(2):
        found = step(kind, "float64")
    for array, expected in zip(found, step(kind, "float64", engine), strict=True):
        np.testing.assert_allclose(array, expected, rtol=1e-9, atol=1e-10)


def wide_step(kind, chosen, shared, training, engine, dtype="float64", origin=0):
    """Points are repeated, so that maxima are tied, and the first channel of the wide layer is never positive."""
    rng = np.random.default_rng(0)
    clouds = [origin + rng.normal(size=(n, 6))[rng.integers(n, size=n)] for n in SIZES[kind]]
    x = ms.Sets.of(clouds, shared=rng.normal(size=(len(clouds), shared)) if shared else None, dtype=dtype)
    norm = ms.BatchNorm(48, activation="relu")
    norm.scale, norm.shift = rng.normal(size=48), np.r_[-100, rng.normal(size=47)]
    net = ms.Sequential(ms.Linear(x.channels, 48, rng=rng, bias=False), norm, ms.Pool(chosen)).astype(dtype)
    assert wide_layer.can_fuse(net.layers, x)
    upstream = rng.normal(size=net(x).shape).astype(dtype)
    loss, gradients = ms.value_and_grad(lambda net: (net(x, training) * upstream).sum(), engine)(net)
    at_x = ms.value_and_grad(lambda x: (net(x, training) * upstream).sum(), engine)(x)[1]
    return [loss, *gradients.values(), at_x.broadcast().points, *net.state().values(), net(x)]


@each_batch
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("chosen", "shared"), [("mean,max", 3), ("max,mean", 0), ("max", 3), ("mean", 0)])
def test_the_wide_layer_as_one_matches_its_three_layers(kind, chosen, shared, training):
    found, expected = (wide_step(kind, chosen, shared, training, engine) for engine in ("explicit", "textbook"))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-10)


def test_the_wide_layers_variance_keeps_its_digits_away_from_the_origin():
    found, expected = (wide_step("mixed", "mean", 0, True, "explicit", t, origin=300) for t in ("float32", "float64"))
    np.testing.assert_allclose(found[-2], expected[-2], rtol=1e-4)


def test_a_subclass_in_the_wide_layer_is_called():
    class Doubling(ms.Pool):
        def forward(self, x, training, rng):
            return 2 * super().forward(x, training, rng)

    x = batch("mixed", 3, "float64")
    layers = ms.Linear(3, 8, rng=np.random.default_rng(0), bias=False), ms.BatchNorm(8, activation="relu")
    doubled, usual = (ms.Sequential(*layers, last("max")).astype("float64")(x) for last in (Doubling, ms.Pool))
    np.testing.assert_allclose(doubled, 2 * usual, rtol=1e-12)


def test_gradients_share_no_memory():
    gradients = ms.value_and_grad(lambda p: (p["a"] + p["b"]).sum())({"a": np.ones(3), "b": np.ones(3)})[1]
    gradients["a"] += 1
    assert gradients["b"].tolist() == [1, 1, 1]


@each_batch
def test_results_are_the_same_bits_on_one_two_and_three_threads(kind):
    results = []
    for threads in (1, 2, 3):
        with threadpool_limits(threads):
            results.append(
                [array.tobytes() for array in step(kind, "float32") + wide_step(kind, "mean,max", 3, True, "explicit")]
            )
    assert results[0] == results[1] == results[2]


def test_steps_in_several_threads_of_the_user_leave_each_other_alone():
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda kind: step(kind, "float64"), SIZES))
    for kind, arrays in zip(SIZES, together, strict=True):
        for array, alone in zip(arrays, step(kind, "float64"), strict=True):
            np.testing.assert_allclose(array, alone, rtol=1e-9, atol=1e-10)


@needs_blas
def test_any_thread_of_the_user_can_take_the_threads_once_another_has_finished():
    def inside_and_after():
        with threadpool_limits(3):
            return for_each([0], lambda _: max(blas_threads()))[0], max(blas_threads())

    for_each([0], str)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(inside_and_after).result() == (1, 3)


@needs_blas
@pytest.mark.parametrize("threads", [1, 2, 3])
def test_work_takes_as_many_threads_as_blas_had_and_gives_them_back(threads):
    meeting = threading.Barrier(threads, timeout=60)  # It opens only when that many are at work at once.

    def work(item):
        meeting.wait()
        return item, threading.get_ident(), max(blas_threads())

    with threadpool_limits(threads):
        items, workers, inside = zip(*for_each(range(6), work), strict=True)
        assert set(blas_threads()) == {threads}
    assert (items, len(set(workers)), set(inside)) == (tuple(range(6)), threads, {1})


def test_an_error_in_any_block_reaches_the_caller():
    with threadpool_limits(2):
        before = blas_threads()
        for bad in range(4):
            with pytest.raises(ZeroDivisionError):
                for_each([item - bad for item in range(4)], lambda item: 1 // item)
        assert blas_threads() == before


def test_memory_is_reused_only_after_its_last_view_has_gone():
    like, shape = np.ones(1), (4, buffers.SMALLEST_BUFFER)
    first = buffers.empty(shape, like)
    address, view = first.ctypes.data, first[1:].T
    del first
    second = buffers.empty(shape, like)
    assert not np.shares_memory(second, view)
    del view
    assert buffers.empty(shape, like).ctypes.data == address


def test_a_nan_stays_in_its_own_set_and_channel():
    x = batch("mixed", 32, "float32")
    clean = ms.statistics(x)
    x.points[5, 0] = np.nan
    table = ms.statistics(x)
    assert np.isnan(table[0, :, 5]).all()
    table[0, :, 5] = clean[0, :, 5]
    np.testing.assert_array_equal(table, clean)


@pytest.mark.parametrize("optimizer", [ms.SGD, ms.Adam])
def test_a_blocked_optimiser_step_is_the_plain_one(optimizer):
    def stepped(replacements):
        rng = np.random.default_rng(0)
        net = ms.Linear(500, 300, rng=rng)
        rule = optimizer(net, weight_decay=0.1, clip=1)
        with using(replacements):
            for _ in range(2):
                rule.step({name: rng.random(p.shape, "float32") for name, p in net.parameters().items()})
        return net.weight

    np.testing.assert_allclose(stepped(FAST), stepped({}), rtol=1e-6)


@pytest.mark.parametrize(("limit", "count"), [("1", 1), ("3,2", 3), ("", 6)])
def test_the_limit_on_threads_is_obeyed_with_no_known_blas(monkeypatch, limit, count):
    from threadpoolctl import ThreadpoolController

    from minstats.fast import threads

    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr("os.cpu_count", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    with threads.own_threads():
        assert threads._threads == count
