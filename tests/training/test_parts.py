"""Metrics, sampling, augmentation and preprocessing, each on its own."""

import numpy as np
import pytest

import minstats as ms
from minstats.training import metrics
from minstats.training.augment import Augmenter
from minstats.training.batches import Examples
from minstats.training.choices import Choices
from minstats.training.inputs import with_poses
from minstats.training.pose import Pose, spatial_channels
from minstats.training.preprocess import Preprocessor
from minstats.training.trials import clearly_better
from tests.training.samples import surface


def test_iou_worked_out_on_paper():
    # Category 0 has parts 0, 1 and 2, and category 1 has part 3.
    parts = np.array([[1, 1, 1, 0], [0, 0, 0, 1]], bool)
    true = [np.array(x) for x in ([0, 0, 1, 1], [0, 2], [3])]
    said = [np.array(x) for x in ([0, 1, 1, 1], [0, 0], [3])]
    first, second = (1 / 2 + 2 / 3 + 1) / 3, (1 / 2 + 1 + 0) / 3
    scores = metrics.segmentation(true, said, list("abcd"), np.array([0, 0, 1]), parts, np.arange(3), [None] * 3)
    assert scores["instance_miou"] == pytest.approx((first + second + 1) / 3)
    assert scores["class_miou"] == pytest.approx(((first + second) / 2 + 1) / 2)
    assert scores["accuracy"] == pytest.approx(5 / 7)
    alone = metrics.segmentation(true[:1], said[:1], list("abcd"), np.array([0]), None, np.arange(1), [None])
    assert alone["instance_miou"] == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_a_batch_draws_each_point_at_most_once_and_evenly():
    sizes, rng = np.array([10, 3]), np.random.default_rng(0)
    examples = Examples(np.arange(13.0)[:, None], sizes, np.zeros((2, 0)), np.arange(13), per_point=True)
    seen = np.zeros(13)
    for _ in range(1000):
        x, targets = examples.batch(np.array([0, 1]), 7, rng, rng)
        assert (x.points[0] == targets).all()
        assert len(set(targets)) == 10
        seen[targets] += 1
    np.testing.assert_allclose(seen / 1000, [0.7] * 10 + [1] * 3, atol=0.06)


def test_rotation_keeps_heights_distances_normals_and_other_channels():
    rng = np.random.default_rng(0)
    xyz = rng.normal(size=(50, 3))
    cloud = np.c_[xyz, xyz / np.linalg.norm(xyz, axis=1, keepdims=True), rng.normal(size=50)]
    location, scale = scaling = np.array([[0, 0, 0, 0.1, 0.2, 0.3, 4], [1, 2, 3, 4, 5, 6, 7]])
    x = ms.Sets.of([(cloud - location) / scale])
    Augmenter(("rotate", "mirror"), [0, 1, 2], [3, 4, 5], 1, scaling, np.ones(7)).apply(x.points, x.layout, rng, rng)
    turned = x.clouds()[0] * scale + location
    assert not np.allclose(turned[:, 0], cloud[:, 0])
    np.testing.assert_allclose(turned[:, [1, 6]], cloud[:, [1, 6]])
    np.testing.assert_allclose(turned[:, :3] @ turned[:, :3].T, xyz @ xyz.T, atol=1e-12)
    np.testing.assert_allclose(turned[:, 3:6] * np.linalg.norm(xyz, axis=1, keepdims=True), turned[:, :3], atol=1e-9)


def test_only_named_coordinates_are_spatial():
    assert spatial_channels(None, 6) == [0, 1, 2]
    assert spatial_channels(("x", "y", "intensity"), 3) == [0, 1]
    assert spatial_channels(("CD3", "CD4", "CD8"), 3) == []
    with pytest.raises(ms.MinstatsError, match="rotate needs the coordinates"):
        ms.SetClassifier(augment="rotate").fit([np.eye(2)] * 2, [0, 1], channels=["CD3", "CD4"])


def test_huge_and_constant_channels_come_out_near_one():
    rng = np.random.default_rng(0)
    clouds = [np.c_[rng.normal(size=300) * 1e12, np.full(300, 0.1), rng.normal(size=300)] for _ in range(3)]
    clouds[0][0, 2] = 1e30
    data = with_poses(clouds, None, list("abc"), [], None, None)
    poses, preprocessor = (
        data.poses,
        Preprocessor.fit(Choices("none", "none", "sample", "missing", "none", 512), data, False),
    )
    np.testing.assert_allclose(preprocessor.points(clouds[1], poses[1]).std(axis=0), [1, 0, 1], atol=0.15)
    assert np.isfinite(ms.statistics(ms.Sets.of([preprocessor.points(clouds[0], poses[0])], dtype="float32"))).all()


@pytest.mark.parametrize("distance", [1.3, 2, 2.5, 10, 1e6])
@pytest.mark.parametrize("count", [1, 3])
def test_strays_at_any_distance_leave_the_pose_as_it_was(distance, count):
    rng = np.random.default_rng(0)
    ball = surface("ball", 500, rng)
    clean, pose = (Pose.of(x, [0, 1, 2]) for x in (ball, np.vstack([ball, distance * surface("ball", count, rng)])))
    assert len(pose.body) == len(clean.body) == 500
    np.testing.assert_allclose([pose.radius, *pose.centre], [clean.radius, *clean.centre], atol=1e-12)


def test_missing_returns_are_strays_and_a_thinning_tail_seldom_is():
    rng = np.random.default_rng(0)
    scan = np.vstack([rng.uniform(size=(500, 3)) + 4485513.72, np.zeros((100, 3))])
    assert sorted(Pose.of(scan, [0, 1, 2]).body) == list(range(500))
    assert np.mean([len(Pose.of(rng.normal(size=(200, 3)), [0, 1, 2]).body) < 200 for _ in range(200)]) < 0.1


def test_a_gain_must_be_large_and_steady():
    before = np.full(20, 0.5)
    assert clearly_better(before / 2, before)
    assert not clearly_better(before * 0.9, before)
    assert not clearly_better(np.resize([0, 0, 0.2], 20), before / 5)
