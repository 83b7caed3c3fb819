"""The kernels' own source, with all the threads of each block, against NumPy."""

import numpy as np
import pytest

import minstats as ms
from minstats.fast import gpu
from tests.gpu import emulator, stand_in

SIZES = [1, 2, 31, 32, 33, 100]
CHOSEN = [*ms.NINE, "quantile0.25", "sum"]


@pytest.fixture(autouse=True)
def whole_warps(cupy, monkeypatch):
    monkeypatch.setattr(stand_in.RawKernel, "whole_blocks", True)


def on_device(clouds, chosen=None):
    return ms.statistics(ms.Sets.of(clouds).to("cupy"), chosen).get()


def by_numpy(x):
    c = x - x.mean(axis=0)
    order = [x.max(axis=0), x.min(axis=0), np.median(x, axis=0)]
    quartile = np.quantile(x, 0.25, axis=0, method="averaged_inverted_cdf")
    return np.array([x.mean(axis=0), *((c**k).mean(axis=0) for k in range(2, 7)), *order, quartile, x.sum(axis=0)])


def tied_clouds():
    rng = np.random.default_rng(0)
    return [np.c_[rng.normal(size=n), rng.normal(size=n).clip(0).round(1)] for n in SIZES]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
def test_statistics_are_numpys(dtype, tolerance):
    clouds = [cloud.astype(dtype) for cloud in tied_clouds()]
    found, expected = on_device(clouds, CHOSEN), np.array([by_numpy(cloud.astype(float)) for cloud in clouds])
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    np.testing.assert_array_equal(found[:, 6:10], expected[:, 6:10].astype(dtype))


def test_the_gradient_is_autograds_with_ties_shared():
    x, upstream = ms.Sets.of(tied_clouds()), np.random.default_rng(1).normal(size=(len(SIZES), len(CHOSEN), 2))

    def loss(x):
        return (ms.statistics(x, CHOSEN) * x.layout.xp.asarray(upstream)).sum()

    found = ms.value_and_grad(loss)(x.to("cupy"))[1].points.get()
    np.testing.assert_allclose(found, ms.value_and_grad(loss, "autograd")(x)[1].points, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("combine", ["cat", "sum"])
def test_a_step_of_a_layer_with_its_norm_and_shared_channels_is_numpys(combine):
    """More sets than a warp has lanes, more points than a block has threads, and a last block that is not full."""
    rng = np.random.default_rng(0)
    x = ms.Sets.of([rng.normal(size=(n, 1)) for n in [1100, *[3] * 34]], shared=rng.normal(size=(35, 1)))
    layer = ms.StatsConv(2, 5, combine, rng=rng, norm=True, statistics="mean,moment2,max").astype("float64")
    upstream = rng.normal(size=(5, x.sizes.sum()))

    def stepped(backend):
        net, batch = layer.to(backend), x.to(backend)

        def loss(net, batch):
            return (net(batch, training=True).broadcast().points * batch.layout.xp.asarray(upstream)).sum()

        at_x = ms.value_and_grad(lambda batch: loss(net, batch))(batch)[1]
        ms.SGD(net, 0.1).step(ms.value_and_grad(loss)(net, batch)[1])
        return [at_x.points, at_x.shared, *net.state().values()]

    for found, expected in zip(stepped("cupy"), stepped("numpy"), strict=True):
        np.testing.assert_allclose(found.get(), expected, rtol=1e-10, atol=1e-12)


def test_totals_of_a_strided_array(cupy):
    clouds = tied_clouds()
    found = gpu.sum_by_set(cupy.asarray(np.concatenate(clouds)).T, ms.Sets.of(clouds).to("cupy").layout)
    np.testing.assert_allclose(found.get(), [cloud.sum(axis=0) for cloud in clouds], rtol=1e-12)


def test_moments_keep_their_digits_far_from_the_origin():
    cloud = (1e4 + np.random.default_rng(0).exponential(size=(500, 1))).astype("float32")
    np.testing.assert_allclose(on_device([cloud])[0], by_numpy(cloud.astype(float))[:9], rtol=1e-5)


@pytest.mark.parametrize(
    "values",
    [
        1 + np.arange(9) * np.finfo("float32").eps,
        np.arange(-4, 5) * np.finfo("float32").smallest_subnormal,
        2.0 ** np.arange(-40, 41, 4),
        [-3e38, 0, 1, 3e38, 2],
        [0.0, -0.0, 0.0, -1, 1],
    ],
    ids=["neighbours", "subnormal", "lopsided", "huge", "zeros"],
)
def test_the_search_for_a_rank_ends_on_awkward_values(values):
    cloud = np.array(values, "float32")[:, None]
    assert on_device([cloud], "median").item() == np.median(cloud)


@pytest.mark.parametrize("flaw", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("chosen", [None, "mean,max"])
def test_a_point_that_is_not_finite_spoils_only_its_own_set_and_channel(flaw, chosen):
    clouds = tied_clouds()[3:5]
    clouds[1][32, 0] = flaw
    found = on_device(clouds, chosen)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found, ms.statistics(clouds, chosen), rtol=1e-12)
    assert np.isfinite(found[0]).all()
    assert np.isfinite(found[1, :, 1:]).all()


@pytest.mark.parametrize("flaws", [[np.nan], [np.inf], [-np.inf], [np.inf, -np.inf], [np.inf] * 30, [np.inf, np.nan]])
def test_order_statistics_of_infinite_points_are_numpys(flaws):
    x = np.concatenate([flaws, np.random.default_rng(0).normal(size=41 - len(flaws))])[:, None]
    np.testing.assert_array_equal(on_device([x], "min,median,max")[0, :, 0], [x.min(), np.median(x), x.max()])


def test_an_overflowing_moment_leaves_the_other_statistics_alone():
    found = on_device([np.array([[-1e7], [0], [1e7]], "float32")])[0, :, 0]
    assert found[5] == np.inf
    assert found[[0, 6, 7, 8]].tolist() == [0, 1e7, -1e7, 0]


def test_the_emulator_refuses_what_a_gpu_would_get_wrong_in_silence():
    code = '#define KERNEL extern "C" void\nKERNEL f(float* x) { if (threadIdx.x) __shfl_xor_sync(~0, 1, 1); }'
    with pytest.raises(RuntimeError, match="same shuffle"):
        emulator.run(code, "f", 1, 1, 32, [np.ones(4, "float32")])
    with pytest.raises(TypeError, match="must be float32"):
        emulator.run(code, "f", 1, 1, 32, [np.ones(4)])
    with pytest.raises(TypeError, match="C order"):
        emulator.run(code, "f", 1, 1, 32, [np.ones((2, 2), "float32").T])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_launch_knows_each_kernels_types_as_the_compiler_does(cupy, dtype):
    code = gpu.source(dtype, 1)
    for name in emulator.kernel_names(code):
        for declared, (is_pointer, wanted) in zip(gpu.parameters(name), emulator.parameters(code, name), strict=True):
            given = cupy.ones(2, wanted) if is_pointer else 1
            assert gpu.as_declared(given, declared, dtype).dtype == wanted


def test_parameters_of_another_dtype_or_order_give_numpys_result():
    def result(backend):
        layer = ms.StatsConv(2, 6, rng=np.random.default_rng(0), norm=True).to(backend)
        xp = ms.namespace(layer.mix)
        layer.mix, layer.norm.scale = xp.arange(9) / 9, xp.arange(6, dtype="float32")[::2]
        x = ms.Sets.of(tied_clouds(), dtype="float32").to(backend)
        return ms.value_and_grad(lambda layer: (layer(x, training=True).broadcast().points ** 2).mean())(layer)[1]

    expected = result("numpy")
    for name, gradient in result("cupy").items():
        np.testing.assert_allclose(gradient.get(), expected[name], atol=1e-5 * abs(expected[name]).max())


@pytest.mark.parametrize(
    "mean", [lambda xp: xp.zeros(2), lambda xp: xp.zeros(4, "float32")[::2], lambda xp: np.zeros(2, "float32")]
)
def test_an_array_that_a_kernel_writes_must_be_as_declared(cupy, mean):
    norm = ms.BatchNorm(2).to("cupy")
    norm.mean = mean(cupy)
    with pytest.raises(ms.MinstatsError, match=r"running_mean` must be float32, in C order on the GPU"):
        norm(cupy.ones((3, 2), "float32"), training=True)


def test_a_number_that_a_kernel_would_misread_is_refused():
    with pytest.raises(ms.MinstatsError, match="must be int32"):
        gpu.as_declared(1.5, "int n", "float32")
    with pytest.raises(OverflowError):
        gpu.as_declared(np.int64(2**31), "int n", "float32")
