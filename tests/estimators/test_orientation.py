"""Models that ignore the way a cloud lies, and those that rely on it."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import minstats as ms
from minstats import testing
from minstats.data import make_shapes

pytestmark = pytest.mark.filterwarnings("ignore::minstats.errors.UnfamiliarWarning")
TINY = {"epochs": 1, "width": 4, "normalize": "shape"}


def wedges(count, seed, n=60):
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    return [rng.exponential(size=(n, 3)) * [1, 2, 3 + 4 * label] for label in labels], labels


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetSegmenter])
@pytest.mark.parametrize("orientation", ["none", "axes", "upright"])
def test_turning_changes_nothing_even_with_a_stray_and_more_points_than_a_sample(estimator, orientation):
    clouds, labels = wedges(20, 0)
    labels = [(x[:, 2] > 2).astype(int) for x in clouds] if estimator is ms.SetSegmenter else labels
    model = estimator(orientation=orientation, dtype="float64", points=32, **TINY).fit(clouds, labels)
    cloud = np.vstack([wedges(1, 1, 300)[0][0], [[90, 0, 0]]])
    turns = Rotation.from_rotvec([[0, 0, 1], [0, 0, 4]]) if orientation == "upright" else Rotation.random(2, 0)
    first, *others = model.predict_proba([cloud, *(cloud @ turn for turn in turns.as_matrix())])
    np.testing.assert_allclose(others, [first] * 2, atol=1e-6)
    assert np.allclose(model.predict_proba([cloud * [-1, 1, 1]])[0], first, atol=1e-6) == (orientation == "none")


def test_handedness_is_learned_from_clouds_that_lie_any_way():
    def hands(count, seed):
        clouds, labels = wedges(2 * count, seed, 100)
        turns = Rotation.random(count, seed).as_matrix()
        return [x * [(-1) ** y, 1, 1] @ r for x, y, r in zip(clouds[::2], labels, turns, strict=False)], labels[:count]

    model = ms.SetClassifier(epochs=5, width=16).fit(*hands(80, 0), channels="xyz")
    assert model.choices_.orientation == "axes" and model.score(*hands(60, 1)) > 0.9


def test_a_wall_keeps_its_heading_with_normals_as_without():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    walls = [np.c_[rng.random((48, 3)) * [0.02, 2, 1], rng.normal([1, 0, 0], 0.05, (48, 3))] for _ in labels]
    walls = [x[:, [1, 0, 2, 4, 3, 5]] if label else x for x, label in zip(walls, labels, strict=True)]
    model = ms.SetClassifier(epochs=2, width=8).fit(walls[:40], labels[:40], channels=["x", "y", "z", "nx", "ny", "nz"])
    assert model.choices_.orientation == "keep" and model.score(walls[40:], labels[40:]) == 1


@pytest.mark.parametrize("orientation", ["keep", "upright", "axes"])
def test_another_up_axis_is_marked_by_a_model_that_relies_on_it(orientation):
    model, (clouds, _) = (
        ms.SetClassifier(orientation=orientation, **TINY).fit(*wedges(120, 0, 200)),
        wedges(100, 1, 200),
    )
    upright, lying = (np.mean(list(map(bool, model.unfamiliar(x)))) for x in (clouds, np.array(clouds)[..., [1, 2, 0]]))
    assert upright <= 0.02 and (lying <= 0.02 if orientation == "axes" else lying > 0.9)


def lying(clouds):
    """With y up in place of z, in the coordinates and in any normals."""
    return [(x.reshape(len(x), -1, 3)[..., [0, 2, 1]] * [1, 1, -1]).reshape(x.shape) for x in clouds]


@pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor, ms.SetSegmenter])
def test_the_up_axis_is_named_and_can_be_given(estimator, tmp_path):
    clouds, labels = wedges(80, 0)
    clouds = [np.c_[x, x / np.linalg.norm(x, axis=1, keepdims=True)] for x in clouds]
    labels = [(x[:, 2] > 2).astype(int) for x in clouds] if estimator is ms.SetSegmenter else labels
    model = estimator(orientation="keep", **TINY | {"width": 8})
    model.fit(clouds[:60], labels[:60], channels=["x", "y", "z", "nx", "ny", "nz"]).save(tmp_path / "m")
    model, fresh, truth = ms.load(tmp_path / "m"), clouds[60:], labels[60:]

    assert not any(model.unfamiliar(fresh)) and not any(model.unfamiliar(lying(fresh), up="y"))
    reasons = model.unfamiliar(lying(fresh))
    assert all(reasons) and any("seems to have y up" in reason for reason in reasons)
    np.testing.assert_array_equal(model.predict(lying(fresh), up="y"), model.predict(fresh))
    np.testing.assert_array_equal(model.transform(lying(fresh), up="y"), model.transform(fresh))
    assert model.score(lying(fresh), truth, up="y") == model.score(fresh, truth)
    assert model.evaluate(lying(clouds), labels, up="y") == model.evaluate(clouds, labels)
    (shares,), (of_lying,) = model.explain(fresh[:1]), model.explain(lying(fresh[:1]), up="y")
    np.testing.assert_allclose(of_lying, shares[:, [0, 2, 1, 3, 5, 4]])
    with pytest.raises(ms.MinstatsError, match="coordinates are x, y, z"):
        model.predict(fresh, up="w")


def test_a_net_that_is_told_categories_is_asked_about_the_up_axis_only_with_them():
    (clouds, labels), kinds = wedges(80, 0), np.arange(80) // 2 % 2
    model = ms.SetClassifier(orientation="keep", **TINY | {"width": 8})
    model.fit(clouds[:60], labels[:60], categories=kinds[:60])
    assert all(model.unfamiliar(lying(clouds[60:]), categories=kinds[60:]))
    assert not any(model.unfamiliar(lying(clouds[60:])))


def test_clouds_that_lay_every_way_in_training_are_never_said_to_have_another_up_axis():
    (clouds, labels), turns = wedges(200, 0), Rotation.random(200, 0).as_matrix()
    clouds = [x @ turn for x, turn in zip(clouds, turns, strict=True)]
    model = ms.SetClassifier(orientation="keep", **TINY).fit(clouds[:100], labels[:100])
    assert not any("seems to have" in (model.unfamiliar([cloud])[0] or "") for cloud in clouds[100:])
    assert model.familiarity_.up_probe is None


def test_the_kit_confirms_that_a_model_ignores_rotation_and_refutes_one_that_does_not():
    clouds, labels = wedges(20, 0)
    axes, keep = (
        ms.SetClassifier(orientation=o, dtype="float64", **TINY).fit(clouds, labels) for o in ("axes", "keep")
    )
    testing.check_invariant(axes, testing.rotations(), example={"x": clouds[0]})
    with pytest.raises(AssertionError):
        testing.check_invariant(keep, testing.rotations(), example={"x": clouds[0]})


@pytest.mark.parametrize(("free_axes", "expected"), [("", "keep"), ("z", "upright"), ("zyx", "axes")])
def test_shapes_are_turned_only_as_far_as_they_lie_at_random(free_axes, expected):
    data, rng = make_shapes(600, points=128, seed=0), np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, (len(data), 3)) * [axis in free_axes for axis in "zyx"]
    clouds = [Rotation.from_euler("zyx", own).apply(x) for own, x in zip(angles, data.clouds, strict=True)]
    model = ms.SetClassifier(epochs=1, width=4, kind="shapes", normalize="shape", rare_points="sample")
    assert model.fit(clouds, data.labels, channels="xyz").choices_.orientation == expected
