"""Each step of a pipeline on its own."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import minstats as ms
from minstats import transforms as T
from minstats.estimators.choosing.pipelines import AUGMENTATIONS
from tests.estimators.samples import surface

WITH_NORMALS = ["x", "y", "z", "nx", "ny", "nz", "brightness"]


def through(steps, clouds, channels=None):
    return T.Compose(steps).fit(clouds, channels)(clouds)


def lopsided(rng, n=200):
    """A cloud with three distinct axes, each with a clear sign."""
    return rng.exponential(size=(n, 3)) * [3, 2, 1]


def test_only_named_coordinates_are_spatial():
    def spatial(count, names):
        return T.Compose().fit([np.eye(count)], names).spatial

    assert spatial(6, None) == [0, 1, 2]
    assert spatial(3, ("intensity", "Y", "X")) == [2, 1]
    assert spatial(3, ("CD3", "CD4", "CD8")) == []
    with pytest.raises(ms.MinstatsError, match="rotate needs the coordinates"):
        ms.SetClassifier(augment="rotate").fit([np.eye(2)] * 2, [0, 1], channels=["CD3", "CD4"])


def test_a_pipeline_prints_a_step_a_line_and_keeps_the_order_of_the_points():
    pipeline = T.Compose([T.Sort(), T.Compose([T.UnitSphere(size=True), T.Sample(30)])])
    assert str(pipeline).splitlines()[1:-1] == [
        "    Sort(),",
        "    UnitSphere(size=True, position=False, limit=2, up=None, other_units=3),",
        "    Sample(points=30, cover=True),",
    ]
    cloud = np.random.default_rng(0).normal(size=(30, 3))
    with pytest.raises(ms.MinstatsError, match="not fitted"):
        pipeline([cloud])
    x, offsets = pipeline.fit([cloud])([cloud]), cloud - cloud.mean(axis=0)
    radius = np.linalg.norm(offsets, axis=1).max()
    np.testing.assert_allclose(x.clouds()[0], np.c_[offsets / radius, np.full(30, np.log(radius))], atol=1e-12)


@pytest.mark.parametrize("values", [2, 9, 10**6])
def test_sorting_is_by_every_channel_in_turn(values):
    clouds = [np.random.default_rng(n).integers(values, size=(n, 5)).astype(float) for n in (40, 7, 40)]
    pipeline = T.Compose([T.Sort()]).fit(clouds)
    for cloud, found in zip(clouds, pipeline.apply(pipeline.pack(clouds)).clouds(), strict=True):
        assert found.tolist() == sorted(cloud.tolist())


def test_huge_and_constant_channels_come_out_near_one():
    rng = np.random.default_rng(0)
    clouds = [np.c_[rng.normal(size=300) * 1e12, np.full(300, 0.1), rng.normal(size=300)] for _ in range(3)]
    clouds[0][0, 2] = 1e30
    x = through([T.Standardize()], clouds, "abc")
    np.testing.assert_allclose(x.clouds()[1].std(axis=0), [1, 0, 1], atol=0.15)
    assert x.dtype == np.float32 and np.isfinite(ms.statistics(x)).all()


def test_a_measurement_is_standardised_within_its_category():
    rng, is_ph = np.random.default_rng(0), np.arange(400) % 2 == 0
    values = np.where(is_ph, rng.normal(7.4, 0.04, 400), rng.normal(85, 15, 400))
    channels = ["value", "parameter=pH", "parameter=pulse", "sex=f"]
    (found,) = through([T.WithinCategory()], [np.c_[values, is_ph, ~is_ph, np.ones(400)]], channels).clouds()
    for rows in (is_ph, ~is_ph):
        np.testing.assert_allclose([found[rows, 0].mean(), found[rows, 0].std()], [0, 1], atol=0.05)


@pytest.mark.parametrize("distance", [1.3, 2, 2.5, 10, 1e6])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("action", ["drop", "mark"])
def test_strays_at_any_distance_leave_the_centre_and_radius_as_they_were(distance, count, action):
    rng = np.random.default_rng(0)
    ball = surface("ball", 500, rng)
    x = through([T.Strays(action), T.UnitSphere()], [ball, np.vstack([ball, distance * surface("ball", count, rng)])])
    assert x.count(x.inlier).tolist() == [500, 500] and x.sizes[1] == 500 + count * (action == "mark")
    np.testing.assert_allclose([x.radius[1], *x.centre[1]], [x.radius[0], *x.centre[0]], atol=1e-12)


def test_missing_returns_are_dropped_and_a_thinning_tail_seldom_is():
    rng = np.random.default_rng(0)
    scan = np.vstack([rng.uniform(size=(500, 3)) + 4485513.72, np.zeros((100, 3))])
    x = through([T.MissingReturns()], [scan, rng.poisson(0.5, (500, 3))])
    assert x.counts.tolist() == [500, 500] and x.rows[:500].tolist() == list(range(500))
    assert np.mean(through([T.Strays()], rng.normal(size=(200, 200, 3))).sizes < 200) < 0.1


@pytest.mark.parametrize("name", ["rotate", "mirror", "tilt", "stretch", "scale", "axes"])
def test_whatever_moves_a_plane_keeps_its_normals_perpendicular(name):
    rng, normal = np.random.default_rng(0), np.array([2, -1, 2]) / 3
    xyz = lopsided(rng)
    cloud = np.c_[xyz - np.outer(xyz @ normal, normal), np.tile(normal, (200, 1)), rng.normal(size=200)]
    step = T.PrincipalAxes() if name == "axes" else AUGMENTATIONS[name]("y")
    moved = step.apply(T.Compose().fit([cloud], WITH_NORMALS).pack([cloud] * 8), rng).clouds()
    assert not np.allclose(moved, cloud)
    for each in moved:
        np.testing.assert_allclose((each[:, :3] - each[0, :3]) @ each[0, 3:6], 0, atol=1e-9)
        np.testing.assert_allclose(np.linalg.norm(each[:, 3:6], axis=1), 1)
        kept = [1, 6] if name in ("rotate", "mirror") else [6]
        np.testing.assert_allclose(each[:, kept], cloud[:, kept], atol=1e-12)


@pytest.mark.parametrize("up", [None, "z"])
def test_every_frame_is_the_same_however_the_cloud_lay_and_none_is_a_mirror_image(up):
    rng = np.random.default_rng(0)
    cloud = lopsided(rng)
    cloud -= cloud.mean(axis=0)
    turns = Rotation.from_rotvec(np.outer(rng.uniform(0, 7, 5), [0, 0, 1])) if up else Rotation.random(5, 0)
    pipeline = T.Compose([T.PrincipalAxes(up)]).fit([cloud])
    frames = [np.array(x.clouds()) for x in pipeline.variants(pipeline.pack([cloud @ r for r in turns.as_matrix()]))]
    assert len(frames) == 4 and not np.allclose(frames[0], frames[1])
    for clouds in frames:
        np.testing.assert_allclose(clouds, clouds[[0] * 5], atol=1e-9)
        assert np.linalg.det(np.linalg.lstsq(cloud, clouds[0])[0]) == pytest.approx(1)
        assert not up or np.allclose(clouds[0][:, 2], cloud[:, 2])
    left, right = pipeline([cloud, cloud * [-1, 1, 1]]).clouds()
    assert abs(left - right).max() > 1


def test_a_denser_cloud_is_described_in_parts_of_the_size_of_a_view():
    rng = np.random.default_rng(0)
    pipeline = T.Compose([T.Neighbourhoods(8, view=300, radius="relative")]).fit(rng.uniform(size=(9, 300, 3)))
    sparse, dense = (pipeline([rng.uniform(size=(n, 3))]).points[3].mean() for n in (300, 3000))
    assert abs(sparse - dense) < 0.05


def test_one_height_is_the_same_number_in_tiles_of_any_width_and_in_other_units():
    tile = np.random.default_rng(0).uniform(0, [10, 10, 3], (200, 3))
    pipeline = T.Compose([T.UnitSphere(up="z")]).fit([tile])
    same, *others = pipeline([tile, tile * [0.6, 0.6, 1], tile * [1.5, 1, 1] + 70, 100 * tile]).clouds()
    for other in others:
        np.testing.assert_allclose(other[:, 2], same[:, 2], atol=1e-9)
