"""The batches, and a loop of one's own."""

import numpy as np
import pandas as pd
import pytest

import minstats as ms
from minstats import transforms as T


def numbered(sizes):
    """Clouds whose one channel is each point's number among all the points."""
    return np.split(np.arange(float(sum(sizes)))[:, None], np.cumsum(sizes)[:-1])


def test_a_batch_draws_each_point_at_most_once_and_evenly():
    clouds, seen = numbered([10, 3]), np.zeros(13)
    batches = ms.Batches(clouds, [x[:, 0].astype(int) for x in clouds], T.Compose().fit(clouds), points=7)
    for x, targets in (batch for _ in range(64) for batch in batches):
        assert (x.points[0] == targets).all()
        assert len(set(targets)) == 10
        seen[targets] += 1
    np.testing.assert_allclose(seen / 1024, [0.7] * 10 + [1] * 3, atol=0.06)


def test_sets_are_drawn_as_often_as_their_weights_say():
    clouds = numbered([2] * 4)
    batches = ms.Batches(clouds, np.arange(4), T.Compose().fit(clouds), weights=[0, 1, 3, 0.5], batch_size=2)
    counts = np.bincount(np.concatenate([y for _ in range(50) for _, y in batches]))
    np.testing.assert_allclose(counts / counts[1], [0, 1, 3, 0.5], rtol=0.15)


@pytest.mark.parametrize("reuse", [1, 4])
def test_labels_follow_their_points_through_every_step_and_clutter_has_none(reuse):
    rng = np.random.default_rng(0)
    clouds = [np.c_[rng.normal(size=(n, 3)), rng.integers(2, size=n)] for n in (300, 90, 500)]
    pipeline = T.Compose([T.Sort(), T.Strays(), T.UnitSphere(), T.PrincipalAxes(), T.Neighbourhoods(4)]).fit(clouds)
    augment = [T.UnevenDensity(), T.RandomResample(), T.Clutter(), T.RandomRotate(), lambda cloud, rng: cloud * 1]
    labels = [x[:, 3].astype(int) for x in clouds]
    batches = ms.Batches(clouds, labels, pipeline, augment=augment, points=64, reuse=reuse)
    found, y = map(np.concatenate, zip(*((x.points[3], y) for x, y in batches), strict=True))
    assert 0 < np.mean(y < 0) < 0.1 and (found == y)[y >= 0].all()


def test_an_epoch_depends_on_the_seed_and_its_number_alone():
    clouds = np.random.default_rng(0).normal(size=(40, 30, 3))
    pipeline = T.Compose([T.Neighbourhoods(4)]).fit(clouds)
    a, b = (ms.Batches(clouds, np.arange(40), pipeline, augment=[T.Jitter()], points=8, batch_size=2) for _ in "ab")
    first, *_, third = ([x.points for x, _ in a] for _ in range(3))
    np.testing.assert_array_equal([x.points for x, _ in b.epoch(3)], third)
    assert not np.array_equal(first, third)


@pytest.mark.parametrize(
    ("targets", "augment", "message"),
    [
        (["a", "b"], [], "must be numbers"),
        ([0], [], "2 sets but 1"),
        ([np.zeros(5, int), np.zeros(4, int)], [], "a target for each point"),
        ([np.zeros(5, int)] * 2, [lambda cloud, rng: cloud[1:]], "keep the points that have the labels"),
        ([0, 1], [lambda cloud, rng: cloud[:, 0]], "keep the channels"),
    ],
)
def test_mistakes_are_named(targets, augment, message):
    clouds = numbered([5, 5])
    with pytest.raises(ms.MinstatsError, match=message):
        next(iter(ms.Batches(clouds, targets, T.Compose().fit(clouds), augment=augment)))


CLOUDS = np.random.default_rng(0).normal(size=(6, 20, 3))
PLAIN = T.Compose().fit(CLOUDS)


@pytest.mark.parametrize("form", [np.array, list, np.ndarray.tolist, lambda y: y.astype("uint8"), pd.DataFrame])
@pytest.mark.parametrize("points", [7, 20])
def test_point_labels_follow_their_points_in_any_form(form, points):
    for x, y in ms.Batches(CLOUDS, form(CLOUDS[..., 2] > 0), PLAIN, points=points, batch_size=4):
        np.testing.assert_array_equal(y, x.points[2] > 0)


def test_points_may_have_several_targets_and_clouds_any_sizes():
    for x, y in ms.Batches(CLOUDS, 2 * CLOUDS, PLAIN, points=7):
        np.testing.assert_array_equal(y, 2 * x.points.T)
    clouds = numbered([3, 5])
    for x, y in ms.Batches(clouds, np.array([c[:, 0] for c in clouds], object), T.Compose().fit(clouds)):
        np.testing.assert_array_equal(y, x.points[0])


@pytest.mark.parametrize(("width", "per_point"), [(4, None), (20, False)])
def test_a_row_of_targets_stays_with_its_cloud(width, per_point):
    rows = CLOUDS[:, :width, 0]
    for x, y in ms.Batches(CLOUDS, rows, PLAIN, per_point=per_point):
        np.testing.assert_array_equal(y, rows[x.source])


@pytest.mark.parametrize("scale", [1e-9, 1 / 6, 0.9, 1])
def test_small_weights_are_relative(scale):
    weights = np.array([0, 0.5, 0.5, 1, 1, 2])
    batches = ms.Batches(CLOUDS, np.arange(6), PLAIN, weights=scale * weights)
    drawn = np.array([y for _ in range(10) for _, y in batches])
    assert drawn.shape == (160, 5)
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / 160, weights, rtol=0.2)


@pytest.mark.parametrize(
    "options",
    [
        *({"weights": w} for w in ([1, 1], 1, [1] * 7, [0] * 6, [-1, *[1] * 5], [np.nan] * 6, [[1]] * 6, "abcdef")),
        *({name: value} for name in ("points", "batch_size", "reuse") for value in (0, 2.5, None)),
        *({"augment": augment} for augment in ("jitter", ["jitter"], [T.Jitter], [None])),
        {"seed": -1},
        {"per_point": True},
    ],
    ids=str,
)
def test_bad_settings_are_refused_at_once(options):
    with pytest.raises(ms.MinstatsError, match=rf"{next(iter(options))}|each point"):
        ms.Batches(CLOUDS, np.arange(6), PLAIN, **options)


OWN_GENERATOR = np.random.default_rng(0)


def turned(cloud, rng):
    return cloud @ np.linalg.qr(rng.normal(size=(3, 3)))[0]


REORDERING = {
    "shuffle": lambda cloud, rng: rng.permutation(cloud),
    "shuffle by another generator": lambda cloud, rng: OWN_GENERATOR.permutation(cloud),
    "shuffle, turn and jitter": lambda cloud, rng: (
        turned(rng.permutation(cloud), rng) + rng.normal(0, 0.02, cloud.shape)
    ),
    "shuffle at times": lambda cloud, rng: rng.permutation(cloud) if rng.random() < 0.5 else cloud,
    "resample": lambda cloud, rng: rng.choice(cloud, len(cloud)),
    "sort": lambda cloud, rng: cloud[cloud[:, 2].argsort()],
    "reverse": lambda cloud, rng: cloud[::-1],
}
HARMLESS = {
    "turn": turned,
    "mirror": lambda cloud, rng: -cloud,
    "swap axes": lambda cloud, rng: cloud[:, ::-1],
    "jitter": lambda cloud, rng: cloud + rng.normal(0, 0.02, cloud.shape),
    "jitter by another generator": lambda cloud, rng: cloud + OWN_GENERATOR.normal(0, 0.02, cloud.shape),
    "strong noise": lambda cloud, rng: cloud + rng.normal(0, 3, cloud.shape),
    "normalise": lambda cloud, rng: (cloud - cloud.mean(axis=0)) / cloud.std(),
    "clip": lambda cloud, rng: cloud.clip(-0.5, 0.5),
    "round": lambda cloud, rng: cloud.round(1),
    "periodic shift": lambda cloud, rng: (cloud + rng.uniform(0, 10, 3)) % 10,
    "zero some points": lambda cloud, rng: cloud * (rng.random((len(cloud), 1)) < 0.8),
    "bend": lambda cloud, rng: cloud + 0.2 * np.sin(3 * cloud[:, ::-1]),
}


def first_batch(function, n, seed, per_point=True):
    clouds = np.random.default_rng(seed).normal(size=(2, n, 3))
    targets = np.zeros((2, n) if per_point else 2, int)
    return next(iter(ms.Batches(clouds, targets, PLAIN, augment=[function])))


@pytest.mark.parametrize("n", [4, 20, 200])
@pytest.mark.parametrize("name", REORDERING)
def test_an_augmentation_may_reorder_points_only_if_they_have_no_labels(name, n):
    assert first_batch(REORDERING[name], n, 0, per_point=False)[1].shape == (2,)
    for seed in range(5):
        with pytest.raises(ms.MinstatsError, match="reorders"):
            first_batch(REORDERING[name], n, seed)


@pytest.mark.parametrize("n", [1, 2, 4, 20, 200])
@pytest.mark.parametrize("name", HARMLESS)
def test_an_augmentation_that_keeps_the_rows_is_taken(name, n):
    for seed in range(5):
        x, y = first_batch(HARMLESS[name], n, seed)
        assert len(y) == x.sizes.sum()


def test_augmentations_in_a_compose_act_as_they_do_in_a_list():
    clouds = np.random.default_rng(0).normal(size=(4, 200, 3))
    pipeline = T.Compose([T.UnitSphere(), T.Standardize()]).fit(clouds)
    steps = [T.RandomRotate(), T.Jitter(share=1), T.RandomResample(share=1)]

    def plain_and_training_points(augment):
        batches = ms.Batches(clouds, np.arange(4), pipeline, augment=augment)
        return [next(drawn)[0].points for drawn in (batches.plain(1, 4), batches.epoch(1))]

    for composed, listed in zip(*map(plain_and_training_points, [T.Compose(steps), steps]), strict=True):
        np.testing.assert_array_equal(composed, listed)
