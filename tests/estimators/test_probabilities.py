"""True probabilities, weights, and the blend of the net with its baseline."""

import numpy as np
import pytest
from sklearn import metrics as reference

import minstats as ms
from minstats.estimators.baseline.blend import BlendSearch
from minstats.estimators.scoring import metrics
from minstats.estimators.tasks.classification import Classification

pytestmark = pytest.mark.filterwarnings("ignore::minstats.errors.UnfamiliarWarning")
SHORT = {"epochs": 3, "width": 8}


def patients(count, seed, share=0.04, shift=0.5):
    rng = np.random.default_rng(seed)
    is_ill = (rng.random(count) < share).astype(int)
    return rng.normal(size=(count, 8, 2)) + shift * is_ill[:, None, None], is_ill


@pytest.mark.parametrize("settings", [{}, {"kernel": "none", "holdout": 0}])
def test_the_mean_risk_is_the_share_of_the_rare_class(settings):
    model = ms.SetClassifier(**SHORT, **settings).fit(*patients(1500, 0), channels="ab")
    assert model.predict_proba(patients(2000, 1)[0])[:, 1].mean() == pytest.approx(0.04, abs=0.015)


def test_a_model_that_is_nearly_always_right_says_so():
    model = ms.SetClassifier(**SHORT).fit(*patients(600, 0, 0.5, 1.3), channels="ab")
    clouds, labels = patients(1000, 1, 0.5, 1.3)
    scores = model.evaluate(clouds, labels)
    assert scores["accuracy"] > 0.98 and scores["mean_confidence"] == pytest.approx(scores["accuracy"], abs=0.015)
    assert scores["log_loss"] == pytest.approx(reference.log_loss(labels, model.predict_proba(X=clouds)))
    assert scores["calibration_error"] < 0.02


def test_the_calibration_error_worked_out_on_paper():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert metrics.calibration_error(confidence, right) == pytest.approx((0.9 + 0.9) / 4)


def test_class_weights_and_sample_weights_lean_a_model_alike():
    (clouds, labels), fresh = patients(600, 0, 0.2, 0.3), patients(600, 1, 0.2, 0.3)[0]
    models = [
        ms.SetClassifier(**SHORT).fit(X=clouds, y=labels, channels="ab"),
        ms.SetClassifier(class_weight="balanced", **SHORT).fit(clouds, labels, channels="ab"),
        ms.SetClassifier(class_weight={1: 4}, **SHORT).fit(clouds, labels, channels="ab"),
        ms.SetClassifier(**SHORT).fit(clouds, labels, channels="ab", sample_weight=1 + 3 * labels),
    ]
    plain, *weighted = (model.predict_proba(fresh)[:, 1].mean() for model in models)
    assert plain == pytest.approx(0.2, abs=0.05) and min(weighted) > 0.33 and weighted[1] == pytest.approx(weighted[2])
    with pytest.raises(ms.MinstatsError, match="dict of some of the classes 0, 1"):
        ms.SetClassifier(class_weight={"ill": 2}).fit(clouds, labels)


def test_a_segmenters_class_weight_moves_its_boundary():
    rng = np.random.default_rng(0)
    clouds = rng.normal(size=(30, 100, 1))
    labels = (clouds[..., 0] + rng.normal(size=(30, 100)) > 1).astype(int)
    shares = [
        np.mean(
            ms.SetSegmenter(class_weight=w, kernel="none", width=8).fit(clouds, labels, channels="a").predict(clouds)
        )
        for w in (None, {1: 4})
    ]
    assert shares == pytest.approx([0.159, 0.437], abs=0.06)  # Where the true probability is above 1/2, and above 1/5.


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor])
def test_sets_of_weight_zero_teach_nothing_and_scores_are_weighted_as_scikit_learns(estimator):
    (clouds, labels), (fresh, truth) = patients(300, 0, 0.5, 1), patients(100, 1, 0.5, 1)
    is_true = np.arange(300) % 3 == 0
    model = estimator(**SHORT).fit(clouds, np.where(is_true, labels, 1 - labels), channels="ab", sample_weight=is_true)
    assert model.score(fresh, truth) > 0.6
    metric, weights = reference.r2_score if estimator is ms.SetRegressor else reference.accuracy_score, np.arange(100)
    expected = metric(truth, model.predict(fresh), sample_weight=weights)
    assert model.score(fresh, truth, sample_weight=weights) == pytest.approx(expected)
    with pytest.raises(ms.MinstatsError, match="finite number from 0 up"):
        model.score(fresh, truth, sample_weight=-weights)


def test_the_blend_follows_the_evidence_and_without_any_stays_in_the_middle():
    rng = np.random.default_rng(0)
    truth, signal = rng.integers(2, size=2000), rng.normal(size=2000)
    calibrated = np.c_[np.zeros(2000), 2 * (2 * truth - 1 + signal)]
    estimates = np.stack([rng.normal(0, 3, (2000, 2)), calibrated / 2], axis=1)
    search = BlendSearch(Classification(np.arange(2)), estimates, truth, np.ones(2000), has_baseline=True)
    assert search.best(np.arange(2000)).weight == 1
    assert search.best(np.arange(2000)).temperature == pytest.approx(0.5, abs=0.07)
    unsure = search.best(np.arange(0))
    assert [unsure.weight, unsure.temperature, *unsure.bias] == pytest.approx([0.5, 1, 0, 0])


def test_a_model_with_a_net_that_learned_nothing_is_as_good_as_its_baseline():
    (clouds, labels), fresh = patients(400, 0, 0.5, 1), patients(300, 1, 0.5, 1)
    scores = ms.SetClassifier(lr=0, epochs=1, width=2).fit(clouds, labels, channels="ab").evaluate(*fresh)
    assert scores["accuracy"] > scores["baseline"]["accuracy"] - 0.02 > 0.9
    for alone in ({"kernel": "none"}, {"net": "deepsets"}):
        scores = ms.SetClassifier(epochs=1, width=2, **alone).fit(clouds, labels, channels="ab").evaluate(*fresh)
        assert scores["baseline_weight"] == 0 and "net" not in scores


@pytest.mark.parametrize("case", ["few ill donors", "skewed errors"])
def test_intervals_cover_nine_times_in_ten_in_hard_cases(case):
    rng = np.random.default_rng(0)

    def scores(n):
        if case == "skewed errors":
            y = rng.lognormal(size=n // 10)
            return metrics.regression(y, y * rng.normal(1, 0.3, n // 10), np.arange(n // 10))
        donors = np.arange(n) // 8
        is_ill = (donors % 8 == 0).astype(int)
        z = 2 * is_ill - 1.5 + 0.9 * rng.normal(size=n)[donors] + 0.4 * rng.normal(size=n)
        return metrics.classification(is_ill, ms.softmax(np.c_[0 * z, z]), [0, 1], donors)

    truth, runs = scores(1_000_000), [scores(192)["intervals"] for _ in range(400)]
    assert min(np.mean([run[name][0] <= truth[name] <= run[name][1] for run in runs]) for name in runs[0]) >= 0.9


def test_a_perfect_score_has_an_interval_with_a_width_or_none():
    labels = [np.arange(9) % 2] * 5
    for count, groups in ((5, np.arange(5)), (5, np.arange(5) // 3)):
        ends = metrics.segmentation(labels, labels, [0, 1], np.zeros(count), None, groups, [None] * count)["intervals"]
        assert all(end is None if groups.max() < 2 else end[0] < 0.9 for end in ends.values())
