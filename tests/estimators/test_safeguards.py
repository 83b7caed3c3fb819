"""Data that once gave a wrong result without a word."""

import pickle
import tracemalloc

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import minstats as ms
from minstats.estimators.fitting.split import joined_groups
from tests.estimators.samples import QUICK, shapes, snowmen

TINY = QUICK | {"epochs": 1, "width": 4}


def partly_labelled(mark, names=(0, 1)):
    """Snowmen with 70% of their points unlabelled, and one with none labelled; and the true labels."""
    (clouds, parts), rng = snowmen(10, 0), np.random.default_rng(0)
    true = [np.array(names, object)[(own == "halo").astype(int)] for own in parts]
    given = [np.where(rng.random(64) < (0.7 if i else 1), mark, own) for i, own in enumerate(true)]
    return clouds, given, true


@pytest.mark.parametrize(
    ("mark", "names", "settings"),
    [
        (-1, (0, 1), {}),
        ("-1", ("body", "halo"), {}),
        ("-1.0", ("body", "halo"), {}),
        ("", ("body", "halo"), {}),
        (None, ("body", "halo"), {}),
        (np.nan, (0, 1), {}),
        (255, (-1, 1), {"ignore_label": 255}),
        (0, (1, 2), {"ignore_label": ["0", "7"]}),
    ],
)
def test_unlabelled_points_are_left_out_of_the_loss_and_the_scores(mark, names, settings):
    clouds, given, true = partly_labelled(mark, names)
    count = sum(int((a != b).sum()) for a, b in zip(given, true, strict=True))
    with pytest.warns(ms.MinstatsWarning, match=f"{count} of 640 points are unlabelled"):
        model = ms.SetSegmenter(**QUICK | settings).fit(clouds, given)
    assert model.classes_.tolist() == list(names)
    assert model.score(clouds, true) > 0.95
    scores = model.evaluate(clouds[1:] + clouds[:1], given[1:] + given[:1])
    assert (scores["unlabelled_points"], scores["count"], scores["classes"]) == (count, 9, list(names))
    assert scores["accuracy"] > 0.95
    with pytest.raises(ms.MinstatsError, match="no point has a label"):
        model.score(clouds[:1], given[:1])


def test_the_loss_is_that_of_the_labelled_points_alone():
    model = ms.SetSegmenter(**TINY).fit(*snowmen(4, 0))
    x, y = ms.Sets.of([np.random.default_rng(0).normal(size=(5, 2))]), np.array([0, -1, 1, -1, 1])
    found, gradient = ms.value_and_grad(model.task_.loss(model.settings))(x, y)
    expected, of_labelled = ms.value_and_grad(ms.cross_entropy)(x.points.T[y >= 0], y[y >= 0])
    assert found == pytest.approx(expected)
    np.testing.assert_allclose(gradient.points.T[y >= 0], of_labelled)
    assert not gradient.points.T[y < 0].any()


def test_minus_one_may_be_a_class():
    clouds, _, labels = partly_labelled(0, (-1, 1))
    with pytest.raises(ms.MinstatsError, match="ignore_label=None"):
        ms.SetSegmenter(**TINY).fit(clouds, labels)
    assert ms.SetSegmenter(ignore_label=None, **TINY).fit(clouds, labels).classes_.tolist() == [-1, 1]
    assert ms.SetClassifier(**TINY).fit(clouds, [-1, 1] * 5).classes_.tolist() == [-1, 1]
    with pytest.raises(ms.MinstatsError, match="for the points of a segmenter"):
        ms.SetClassifier(ignore_label=0).fit(clouds, [0, 1] * 5)


def test_one_long_label_does_not_pad_the_others():
    clouds, parts = snowmen(4, 0, n=5000)

    def peak_with(name):
        labels = [np.array([name, "halo"], object)[(own == "halo").astype(int)] for own in parts]
        tracemalloc.start()
        model = ms.SetSegmenter(**TINY).fit(clouds, labels)
        predicted, score = model.predict(clouds), model.score(clouds, labels)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert set(np.concatenate(predicted)) <= {name, "halo"} and score > 0
        return peak

    assert peak_with("x" * 1000) - peak_with("x") < 4 * 1000 * 20_000 / 2


@pytest.mark.parametrize("batch_size", [1, 2])
def test_a_tiny_batch_learns(batch_size):
    model = ms.SetClassifier(batch_size=batch_size, **QUICK | {"epochs": 6}).fit(*shapes(10, 0))
    assert model.score(*shapes(10, 1)) > 0.9


def test_channels_first_is_refused_with_its_cause():
    clouds, labels = shapes(3, 0)
    turned = np.swapaxes(clouds, 1, 2)
    for wrong in (turned, [x[:, : 40 + i] for i, x in enumerate(turned)]):
        with pytest.raises(ms.MinstatsError, match=r"\(channels, points\).*transpose"):
            ms.SetClassifier().fit(wrong, labels)
    with pytest.raises(ms.MinstatsError, match="transpose"):
        ms.SetClassifier(**TINY).fit(clouds, labels).predict(turned)
    assert len(ms.SetClassifier(**TINY).fit(turned, labels, channels=[f"c{i}" for i in range(64)]).channels_) == 64


def test_identical_sets_stay_on_one_side_of_our_split():
    (clouds, labels), rng = shapes(10, 0, n=8), np.random.default_rng(0)
    copies = clouds + [rng.permutation(x) for x in clouds]
    model = ms.SetClassifier(holdout=0.3, **TINY).fit(copies, np.tile(labels, 2))
    assert len(model.held_out_) == 18 == 2 * len({i % 30 for i in model.held_out_})
    assert model.validation_metrics_["identical_to_training"] == 0


def test_small_shapes_at_one_survey_position_are_not_taken_for_copies():
    clouds, labels = shapes(10, 0)
    assert len(ms.SetClassifier(**TINY).fit(0.01 * np.array(clouds) + 5e6, labels).fingerprints_) == 27


def test_groups_that_share_a_set_are_joined_through_any_chain():
    groups, fingerprints = np.array([3, 3, 2, 2, 1, 1, 0]), np.array([10, 11, 11, 12, 12, 13, 14])
    assert joined_groups(groups, fingerprints).tolist() == [1, 1, 1, 1, 1, 1, 0]


def test_identical_sets_across_the_users_split_are_counted(tmp_path):
    (clouds, labels), (fresh, truth) = shapes(3, 0), shapes(3, 1)
    mixed = [clouds[0][::-1], clouds[1].astype(np.float32), *fresh[2:]]
    with pytest.warns(ms.MinstatsWarning, match="2 of the 9 validation sets are identical"):
        ms.SetClassifier(**TINY).fit(clouds, labels, validation=(mixed, truth)).save(tmp_path / "m")
    with pytest.warns(ms.MinstatsWarning, match="2 of the 9 sets are identical"):
        assert ms.load(tmp_path / "m").evaluate(mixed, truth)["identical_to_training"] == 2


@pytest.mark.parametrize("unit", [1e-170, 1e160, 1e300])
def test_targets_of_any_magnitude_give_the_same_model(unit):
    clouds, labels = shapes(4, 0)
    targets = 1.0 + (labels == "ring")
    plain, scaled = (ms.SetRegressor(dtype="float64", **TINY).fit(clouds, targets * u) for u in (1, unit))
    np.testing.assert_allclose(scaled.predict(clouds) / unit, plain.predict(clouds), rtol=1e-6)
    assert scaled.score(clouds, targets * unit) == pytest.approx(plain.score(clouds, targets), rel=1e-5)


def test_resuming_refuses_any_other_data(tmp_path):
    clouds, labels = shapes(4, 0, n=16)
    kinds = np.arange(12) % 2
    same = {"clouds": clouds, "labels": labels, "categories": kinds, "groups": np.arange(12), "channels": "xyz"}
    changes = {
        "clouds": [x * 2**kind for x, kind in zip(clouds, kinds, strict=True)],  # The same once normalised.
        "labels": np.char.upper(labels),
        "categories": 1 - kinds,
        "groups": np.arange(12) // 2,
        "channels": "yxz",
        "validation": (*shapes(1, 1), [0, 1, 0]),
    }
    ms.SetClassifier(**TINY).fit(**same, checkpoint=tmp_path / "c")
    for name, value in [*changes.items(), ("categories", kinds + 5)]:
        with pytest.raises(ms.MinstatsError, match="other training data"):
            ms.SetClassifier(**TINY).fit(**same | {name: value}, checkpoint=tmp_path / "c", resume=True)
    assert len(ms.SetClassifier(**TINY).fit(**same, checkpoint=tmp_path / "c", resume=True).history_) == 1


def test_scikit_learn_routes_categories_and_groups():
    clouds, labels = snowmen(8, 0)
    kinds, model = ["a", "b"] * 4, ms.SetSegmenter(**QUICK)
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"categories": kinds, "groups": np.arange(8) // 2}
        assert cross_val_score(model, clouds, labels, cv=GroupKFold(2), params=params, error_score="raise").min() > 0.9
        assert cross_val_score(make_pipeline(model), clouds, labels, params={"categories": kinds}, cv=2).min() > 0.9
        renamed = clone(model.set_fit_request(categories="kind").set_score_request(categories="kind"))
        assert cross_val_score(renamed, clouds, labels, cv=2, params={"kind": kinds}, error_score="raise").min() > 0.9


def test_an_unfitted_model_raises_scikit_learns_error_and_ours():
    with pytest.raises(NotFittedError) as caught:
        ms.SetClassifier().predict([np.eye(3)])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ms.MinstatsError)
