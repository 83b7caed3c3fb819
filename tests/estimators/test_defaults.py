"""What must be right with no option set."""

import numpy as np
import pytest

import minstats as ms
from tests.estimators.samples import shapes, snowmen, square, surface

pytestmark = pytest.mark.filterwarnings("error")


def two_kinds(make, each, seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1], each)
    return [make(label, rng) for label in labels], labels


def test_size_is_learned_and_a_far_size_is_reported():
    def make(label, rng):
        return square(1 + label, 32, rng)

    model = ms.SetClassifier().fit(*two_kinds(make, 10, 0))
    clouds, labels = two_kinds(make, 20, 1)
    assert model.score(clouds, labels) == 1
    assert model.choices_.normalize == "shape+size"
    assert model.score([cloud + 500 for cloud in clouds], labels) == 1
    with pytest.warns(ms.MinstatsWarning, match="set 0: its size.*far outside"):
        model.predict([clouds[0] * 1000])


def test_a_difference_in_the_mean_alone_is_learned():
    def make(label, rng):
        return rng.normal(size=(32, 5)) + np.array([0, 1.5 * label, 0, 0, 0])

    model = ms.SetClassifier().fit(*two_kinds(make, 20, 0))
    assert model.score(*two_kinds(make, 50, 1)) >= 0.97
    with pytest.warns(ms.MinstatsWarning, match="mean of channel 4"):
        model.predict([make(0, np.random.default_rng(0)) + np.array([0, 0, 0, 0, 255])])
    with pytest.warns(ms.MinstatsWarning, match="check the units"):
        model.predict([make(1, np.random.default_rng(0)) / 1000])


def test_a_faint_difference_in_the_mean_is_learned_from_ten_sets_a_class():
    rng = np.random.default_rng(0)
    labels = np.arange(220) % 2
    clouds = [rng.normal([0.5 * label, 0, 0], 1, (80, 3)) for label in labels]
    assert ms.SetClassifier(epochs=6).fit(clouds[:20], labels[:20]).score(clouds[20:], labels[20:]) > 0.9


def test_centimetre_shapes_on_survey_coordinates():
    def scattered(each, seed):
        clouds, labels = shapes(each, seed)
        places = np.random.default_rng(seed).normal([4485513.72, 5400000, 300], 300, (len(clouds), 3))
        return [0.03 * cloud + place for cloud, place in zip(clouds, places, strict=True)], labels

    model = ms.SetClassifier().fit(*scattered(10, 0))
    assert model.score(*scattered(20, 1)) >= 0.98
    assert model.choices_.normalize == "shape"


def test_ten_shapes_a_class_in_any_units_order_and_batch(tmp_path):
    clouds, labels = shapes(10, 0)
    ms.SetClassifier().fit(clouds, labels).save(tmp_path / "model.safetensors")
    model = ms.load(tmp_path / "model.safetensors")
    assert model.augment_ == ("uneven", "resample", "clutter", "jitter")
    assert [model.predict([cloud])[0] for cloud in clouds] == list(labels)

    fresh, labels = shapes(10, 1)
    p = model.predict_proba(fresh)
    assert model.score(fresh, labels) >= 0.96
    np.testing.assert_allclose(model.predict_proba([1000 * cloud + 7 for cloud in fresh]), p, atol=1e-4)
    np.testing.assert_allclose([model.predict_proba([cloud])[0] for cloud in fresh], p, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba([np.vstack([c, [[0, 10, 0]]]) for c in fresh]), p, atol=1e-5)

    rng = np.random.default_rng(2)
    large = surface("cube", 5000, rng).round(1)  # Subsampled, and with many equal rows.
    assert (model.predict_proba([large]) == model.predict_proba([rng.permutation(large)])).all()
    assert set(model.evaluate(fresh, labels)["accuracy_by_class"]) == {"ball", "cube", "ring"}


def test_a_six_is_not_turned_into_a_nine():
    def make(label, rng):
        angle = rng.uniform(0, 2 * np.pi, 24)
        six = np.vstack([np.c_[np.cos(angle), np.sin(angle)], np.c_[-np.ones(8), rng.uniform(0, 3, 8)]])
        return -six if label else six

    assert ms.SetClassifier().fit(*two_kinds(make, 10, 0)).score(*two_kinds(make, 20, 1)) == 1


def test_sets_of_1_2_and_500_points_with_sparse_ids_and_a_rare_class():
    def data(counts, seed):
        rng = np.random.default_rng(seed)
        labels = np.repeat([3, 40, 200], counts)
        sizes = np.resize([1, 2, 2, 1, 500], len(labels))
        centres = {3: [0, 0], 40: [8, 0], 200: [0, 8]}
        return [rng.normal(centres[label], 0.5, (n, 2)) for label, n in zip(labels, sizes, strict=True)], labels

    model = ms.SetClassifier().fit(*data([30, 27, 3], 0))
    clouds, labels = data([10, 10, 10], 1)
    predicted = model.predict(clouds)
    assert predicted.dtype == labels.dtype
    assert (predicted == labels).all()


def test_the_regressor_learns_a_size_in_its_own_units():
    def data(count, seed):
        rng = np.random.default_rng(seed)
        halves = rng.uniform(1, 3, count)
        return [square(half, 32, rng) for half in halves], 5000 + 100 * halves

    assert ms.SetRegressor().fit(*data(60, 0)).score(*data(40, 1)) > 0.98


def test_the_segmenter_keeps_the_order_and_survives_a_stray():
    model = ms.SetSegmenter().fit(*snowmen(12, 0))
    clouds, labels = snowmen(5, 1)
    assert model.score(clouds, labels) > 0.98
    (plain,) = model.predict(clouds[:1])
    order = np.random.default_rng(0).permutation(64)
    assert (model.predict([1000 * clouds[0][order]])[0] == plain[order]).all()
    (with_stray,) = model.predict([np.vstack([[[0, 0, 15]], clouds[0]])])
    assert len(with_stray) == 65
    assert (with_stray[1:] == plain).all()
