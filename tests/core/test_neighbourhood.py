"""`local_statistics`: its values, its symmetries, and the k-d tree against the definition."""

from functools import partial

import numpy as np
import pytest

import minstats as ms
from minstats import testing
from minstats.core.neighbourhood import around
from minstats.core.replacements import using
from minstats.fast import kd_tree

RNG = np.random.default_rng(0)
GRID = np.indices((5, 5, 4)).reshape(3, -1).T.astype(float)
CLOUDS = {
    "random": RNG.normal(size=(100, 3)),
    "tied": np.hstack([GRID, RNG.normal(size=(100, 2))]),
    "duplicated": np.hstack([RNG.integers(0, 2, (100, 3)), RNG.normal(size=(100, 1))]),
    "flat": RNG.integers(0, 6, (100, 2)).astype(float),
    "smaller than k": RNG.normal(size=(5, 4)),
    "one point": np.ones((1, 3)),
}


def plain(cloud, k):
    with using({}):
        return ms.local_statistics(cloud, k)


def test_the_values_on_a_line():
    w = 1 - (1 / 2) ** 4  # Of the neighbour at 1, when the last is at 2.
    mean = w / (1 + w)
    table = ms.local_statistics([[0, 10], [1, 20], [2, 70], [9, 0]], 2, dimensions=1)
    np.testing.assert_allclose(table[0], [2, mean, mean - mean**2, 0, w, 10 + 10 * mean, 10 * (mean - mean**2)])


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize("pairs", [kd_tree.PAIRS_IN_BLOCK, 64])
def test_the_tree_gives_the_definition_in_any_order(name, pairs, monkeypatch):
    monkeypatch.setattr(kd_tree, "PAIRS_IN_BLOCK", pairs)
    cloud, order = CLOUDS[name], np.random.default_rng(1).permutation(len(CLOUDS[name]))
    for form in (plain, ms.local_statistics):
        np.testing.assert_allclose(form(cloud[order], [3, 8]), plain(cloud, [3, 8])[order], atol=1e-12)


def test_clouds_in_one_call_are_not_each_other_s_neighbours():
    clouds = [CLOUDS["random"], CLOUDS["random"][:4], CLOUDS["one point"]]
    np.testing.assert_allclose(around(clouds, clouds, [8], 3), np.vstack([plain(x, 8) for x in clouds]), atol=1e-12)


@pytest.mark.parametrize("channels", [2, 3])
def test_it_ignores_the_order_and_the_origin(channels):
    f = partial(ms.local_statistics, k=4)
    assert testing.check_permutation_equivariant(f, channels=channels).verdict == "holds"
    assert testing.check_shift(f, channels=channels).verdict == "holds"
    assert testing.check_same(f, partial(plain, k=4), channels=channels).verdict == "holds"


def test_the_mean_offset_turns_with_the_cloud():
    cloud, turn = CLOUDS["random"], np.linalg.qr(np.random.default_rng(2).normal(size=(3, 3)))[0]
    before, after = ms.local_statistics(cloud), ms.local_statistics(cloud @ turn)
    np.testing.assert_allclose(after[:, :4], np.hstack([before[:, :1], before[:, 1:4] @ turn]), atol=1e-12)


@pytest.mark.parametrize(("cloud", "k"), [(GRID, 0), (GRID, 1.5), (GRID, []), (GRID[0], 3), (GRID * np.nan, 3)])
def test_bad_input_is_refused(cloud, k):
    with pytest.raises(ms.MinstatsError):
        ms.local_statistics(cloud, k)


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize("k", [1, 7, 100, 500])
def test_nearest_neighbours_are_the_nearest_in_any_order(name, k):
    cloud = CLOUDS[name]
    found, n = ms.nearest_neighbours(cloud, k, dimensions=3), len(cloud)
    distances = np.linalg.norm(cloud[:, None, :3] - cloud[:, :3], axis=2)
    assert found[:, 0].tolist() == list(range(n))
    assert {len(set(row)) for row in found} == {min(k, n)}
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k], rtol=1e-6)
    with using({}):
        np.testing.assert_array_equal(ms.nearest_neighbours(cloud, k, dimensions=3), found)
    order = np.random.default_rng(1).permutation(n)
    both = ms.nearest_neighbours(np.stack([cloud, cloud[order]]), k, dimensions=3)
    np.testing.assert_array_equal(cloud[order][both[1]], cloud[both[0]][order])


@pytest.mark.parametrize(
    ("cloud", "k"), [(np.ones(3), 1), ([[np.nan]], 1), (ms.Sets.of([GRID]), 1), (GRID, 0), (GRID, 1.5), (GRID[:0], 1)]
)
def test_nearest_neighbours_refuses(cloud, k):
    with pytest.raises(ms.MinstatsError, match=r"a cloud is|whole numbers"):
        ms.nearest_neighbours(cloud, k)


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize("k", [1, 7, 500])
def test_neighbours_among_another_cloud_are_its_nearest_in_any_order(name, k):
    other, rng = CLOUDS[name], np.random.default_rng(1)
    cloud = rng.integers(0, 8, (9, 2)) / 2  # With ties, and with fewer channels.
    found = ms.nearest_neighbours(cloud, k, among=other, dimensions=2)
    distances = np.linalg.norm(cloud[:, None] - other[:, :2], axis=2)
    assert {len(set(row)) for row in found} == {min(k, len(other))}
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k])
    with using({}):
        np.testing.assert_array_equal(ms.nearest_neighbours(cloud, k, among=other, dimensions=2), found)
    shuffled = rng.permutation(other)
    both = ms.nearest_neighbours(np.stack([cloud, cloud[::-1]]), k, among=np.stack([other, shuffled]), dimensions=2)
    np.testing.assert_array_equal(both[0], found)
    np.testing.assert_array_equal(shuffled[both[1]], other[found][::-1])


@pytest.mark.parametrize("among", [GRID[:, :2], GRID[None], GRID[:0], GRID * np.nan])
def test_another_cloud_must_be_like_the_first(among):
    with pytest.raises(ms.MinstatsError, match=r"among must|a cloud is"):
        ms.nearest_neighbours(GRID, 2, among=among)


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize("count", [1, 12, 500])
def test_each_sampled_point_is_the_farthest_from_those_before_it_in_any_order(name, count):
    cloud = CLOUDS[name]
    xyz, chosen = cloud[:, :3], ms.farthest_points(cloud, count, dimensions=3)
    assert len(chosen) == len(set(chosen)) == min(count, len(cloud))
    for i, row in enumerate(chosen):
        before = xyz[chosen[:i]] if i else xyz.mean(axis=0, keepdims=True)
        gaps = np.linalg.norm(xyz[:, None] - before, axis=2).min(axis=1)
        assert gaps[row] == pytest.approx(gaps.max())
    shuffled = np.random.default_rng(1).permutation(cloud)
    both = ms.farthest_points(np.stack([cloud, shuffled]), count, dimensions=3)
    np.testing.assert_array_equal(both[0], chosen)
    np.testing.assert_array_equal(shuffled[both[1]], cloud[chosen])


@pytest.mark.parametrize(("cloud", "count"), [(np.ones(3), 1), ([[np.inf]], 1), (GRID, 0), (GRID, 0.5), (GRID[:0], 1)])
def test_farthest_points_refuses(cloud, count):
    with pytest.raises(ms.MinstatsError, match=r"a cloud is|whole numbers"):
        ms.farthest_points(cloud, count)


@pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
def test_the_searches_take_traced_clouds_and_the_gradient_reaches_the_points_that_they_chose(engine):
    def sum_of_neighbours(cloud):
        centres = cloud[ms.farthest_points(cloud, 2)]
        return cloud[ms.nearest_neighbours(centres, 2, among=cloud)].sum()

    _, gradient = ms.value_and_grad(sum_of_neighbours, engine)(np.array([[0.0], [1], [4], [8], [9]]))
    assert gradient.ravel().tolist() == [1, 1, 0, 1, 1]
