"""Scores and their intervals, the baseline, cross-validation, and several targets."""

import numpy as np
import pytest
from sklearn import metrics as reference

import minstats as ms
from minstats.estimators.scoring import metrics
from minstats.estimators.scoring.intervals import wilson

QUICK = {"epochs": 4, "width": 8}
CHANNELS = ["a", "b"]


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_scores_are_scikit_learn_s(classes):
    rng = np.random.default_rng(0)
    true, p = rng.integers(classes, size=50), ms.softmax(rng.integers(3, size=(50, classes)).astype(float))
    scores = metrics.classification(true, p, list(range(classes)), np.arange(50))
    assert scores["balanced_accuracy"] == pytest.approx(reference.balanced_accuracy_score(true, p.argmax(axis=1)))
    auc = reference.roc_auc_score(true, p[:, 1] if classes == 2 else p, multi_class="ovr")
    assert scores["roc_auc"] == pytest.approx(auc)


def test_pooled_iou_is_scikit_learn_s():
    true, said = np.random.default_rng(0).integers(3, size=(2, 4, 30))
    scores = metrics.segmentation(list(true), list(said), [0, 1, 2], np.zeros(4), None, np.arange(4), [None] * 4)
    assert scores["pooled_miou"] == pytest.approx(reference.jaccard_score(true.ravel(), said.ravel(), average="macro"))
    assert scores["headline"] == "pooled_miou"
    assert scores["confusion"] == reference.confusion_matrix(true.ravel(), said.ravel()).tolist()


def test_a_perfect_score_on_three_sets_says_little():
    assert wilson(1, 3) == pytest.approx([0.4385, 1], abs=1e-4)


@pytest.mark.parametrize("repeats", [1, 5])
def test_intervals_cover_the_truth_even_with_repeated_sets(repeats):
    rng, groups, covered = np.random.default_rng(0), np.arange(40).repeat(repeats), []
    for _ in range(300):
        true, noise = np.arange(40) % 2, rng.normal(size=40)
        p = ms.softmax(np.c_[np.zeros(40), 2 * true - 1 + noise])
        found = metrics.classification(true[groups], p[groups], [0, 1], groups)["intervals"]
        y = 2 * rng.normal(size=40)
        found |= metrics.regression(y[groups], (y + noise)[groups], groups)["intervals"]
        truth = {
            "accuracy": 0.8413,
            "balanced_accuracy": 0.8413,
            "roc_auc": 0.9214,
            "r2": 0.75,
            "rmse": 1,
            "mae": 0.798,
        }
        covered.append([found[name][0] <= value <= found[name][1] for name, value in truth.items()])
    assert np.min(np.mean(covered, axis=0)) > 0.9 and np.median(np.mean(covered, axis=0)) < 0.99


def test_the_baseline_counts_and_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    clouds = [np.c_[rng.integers(2, size=n), rng.normal(size=n)] for n in rng.integers(5, 30, 120)]
    y = np.array([3 * cloud[:, 0].sum() + len(cloud) for cloud in clouds])
    model = ms.SetRegressor(epochs=1, width=2).fit(clouds[:100], y[:100], channels=CHANNELS)
    model.save(tmp_path / "m")
    scores = ms.load(tmp_path / "m").evaluate(clouds[100:], y[100:])
    assert scores == model.evaluate(clouds[100:], y[100:])
    assert scores["baseline"]["r2"] > 0.99 > scores["net"]["r2"]


@pytest.mark.parametrize("rule", [np.sum, np.prod])
def test_the_baseline_of_a_segmenter_learns_a_rule_for_each_point(rule):
    clouds = list(np.random.default_rng(0).normal(size=(20, 60, 2)))
    labels = [(rule(cloud, axis=1) > 0).astype(int) for cloud in clouds]
    model = ms.SetSegmenter(epochs=1, width=2).fit(clouds, labels, channels=CHANNELS)
    assert model.validation_metrics_["baseline"]["accuracy"] > 0.95


def test_folds_score_every_set_once_and_keep_groups_apart():
    rng, groups = np.random.default_rng(0), np.arange(16).repeat(3)
    centres = rng.normal(0, 3, (16, 2))  # A net can recognise the donor, who says nothing of the label.
    clouds, labels = [rng.normal(centres[g], 0.1, (12, 2)) for g in groups], groups % 2
    model = ms.SetClassifier(folds=4, epochs=6, width=16, kernel="none")
    model.fit(clouds, labels, groups=groups, channels=CHANNELS)
    rows, scores = model.validation_sets_, model.validation_metrics_
    assert [row["label"] for row in rows] == labels.tolist() and scores["count"] == 48
    assert len({(g, row["fold"]) for g, row in zip(groups, rows, strict=True)}) == 16
    assert scores["accuracy"] == np.mean([row["label"] == row["prediction"] for row in rows]) < 0.8
    assert model.held_out_ == [] and model.score(clouds, labels) > 0.9
    with pytest.raises(ms.MinstatsError, match="there are 16"):
        model.set_params(folds=17).fit(clouds, labels, groups=groups, channels=CHANNELS)


def test_several_targets_regress_together(tmp_path):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(120, 2))
    clouds, y = [rng.normal(mean, 0.2, (20, 2)) for mean in means], means * [1e-3, 1e5] + [0, 7e6]
    ms.SetRegressor(epochs=15, width=16).fit(clouds[:100], y[:100], channels=CHANNELS).save(tmp_path / "m")
    model = ms.load(tmp_path / "m")
    predicted, scores = model.predict(clouds[100:]), model.evaluate(clouds[100:], y[100:])
    assert predicted.shape == (20, 2) and min(each["r2"] for each in scores["by_target"]) > 0.9
    assert scores["r2"] == pytest.approx(reference.r2_score(y[100:], predicted))
    assert scores["mae"] == pytest.approx(reference.mean_absolute_error(y[100:], predicted))
    with pytest.raises(ms.MinstatsError, match="has 2 targets"):
        model.score(clouds, y[:, 0])


def test_both_losses_are_measured_alike():
    clouds = list(np.random.default_rng(0).normal(size=(8, 10, 2)))
    with pytest.warns(ms.MinstatsWarning, match="identical"):
        model = ms.SetClassifier(**QUICK).fit(clouds, [0, 1] * 4, channels=CHANNELS, validation=(clouds, [0, 1] * 4))
    assert all(row["training_loss"] == pytest.approx(row["validation_loss"]) for row in model.history_)


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor, ms.SetSegmenter])
@pytest.mark.parametrize("is_learnable", [True, False])
def test_a_score_stands_beside_that_of_guessing(estimator, is_learnable):
    rng = np.random.default_rng(0)
    labels = (rng.random((200, 12 if estimator is ms.SetSegmenter else 1)) < 0.25).astype(int)
    clouds = rng.normal(size=(200, 12, 2)) + 3 * is_learnable * labels[..., None]
    labels = labels.squeeze()
    model = estimator(**QUICK).fit(clouds[:100], labels[:100], channels=CHANNELS)
    scores, share = model.evaluate(clouds[100:], labels[100:]), labels[100:].mean()
    assert scores["beats_guessing"] is is_learnable and "guess" in model.validation_metrics_
    if estimator is ms.SetRegressor:
        assert [scores["guess"]["r2"], scores["guess"]["rmse"]] == pytest.approx([0, labels[100:].std()])
    else:
        entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
        assert [scores["guess"]["accuracy"], scores["guess"]["log_loss"]] == pytest.approx([1 - share, entropy], 1e-5)
