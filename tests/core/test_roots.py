"""StatsConv's option to take the k-th root of moment k."""

import numpy as np
import pytest

import minstats as ms
from minstats import testing
from minstats.core.roots import soft_root


def layer(roots, combine="reduce"):
    return ms.StatsConv(2, 4, combine, rng=np.random.default_rng(0), roots=roots).astype("float64")


def test_a_large_moment_becomes_its_root_and_other_statistics_stay():
    values = np.array([-1e9, 1e9, 0.03, -7])
    found = soft_root(values, k=np.array([3, 3, 1, 1]))
    np.testing.assert_allclose(found, [-1000, 1000, 0.03, -7], rtol=1e-9)


def test_with_roots_a_wild_value_moves_the_output_only_in_proportion():
    cloud = np.random.default_rng(0).normal(size=(50, 2))
    cloud[0] = 1000
    assert abs(layer(roots=True)(ms.Sets.of([cloud]))).max() < 1000
    assert abs(layer(roots=False)(ms.Sets.of([cloud]))).max() > 1e12


@pytest.mark.parametrize("combine", ["cat", "reduce"])
def test_a_layer_with_roots_passes_the_checks_of_a_layer(combine):
    testing.check_layer(layer(roots=True, combine=combine))


@pytest.mark.parametrize(
    ("estimator", "net", "roots"),
    [
        (ms.SetClassifier, "small", True),
        (ms.SetRegressor, "small", True),
        (ms.SetSegmenter, "small", True),
        (ms.SetClassifier, "resnet18", False),
        (ms.SetSegmenter, "unet", False),
    ],
)
def test_only_the_default_nets_take_roots_and_a_file_keeps_that(estimator, net, roots, tmp_path):
    clouds = np.random.default_rng(0).normal(size=(6, 8, 2))
    labels = clouds[..., 0] > 0 if estimator is ms.SetSegmenter else np.arange(6) % 2
    estimator(net, epochs=1, width=2).fit(clouds, labels, channels="ab").save(tmp_path / "model")
    layers = ms.load(tmp_path / "model").net_.modules().values()
    assert {each.roots for each in layers if isinstance(each, ms.StatsConv)} == {roots}
