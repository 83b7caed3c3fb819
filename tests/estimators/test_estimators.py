import copy

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import UNCHANGED

import minstats as ms
from minstats.core.optimizers import Optimizer
from minstats.estimators.model import LargeClouds
from minstats.training import loop
from tests.estimators.samples import QUICK, shapes, snowmen

TINY = QUICK | {"epochs": 1, "width": 4}


def same_weights(a, b):
    return all(np.array_equal(x, y) for x, y in zip(a.net_.state().values(), b.net_.state().values(), strict=True))


def test_the_seed_decides_the_result():
    first, again, other = (ms.SetClassifier(seed=seed, **TINY).fit(*shapes(5, 0)) for seed in (0, 0, 1))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_held_out_sets_have_no_effect_on_the_model():
    clouds, labels = shapes(10, 0)
    model = ms.SetClassifier(**TINY).fit(clouds, labels)
    assert sorted(labels[model.held_out_]) == ["ball", "cube", "ring"]
    for i in model.held_out_:
        clouds[i] = clouds[i] ** 3 + 9
    assert same_weights(model, ms.SetClassifier(**TINY).fit(clouds, labels))


def test_groups_stay_on_one_side():
    clouds, labels = shapes(12, 0, n=8)
    groups = np.arange(36) // 3
    held = ms.SetClassifier(**TINY).fit(clouds, labels, groups=groups).held_out_
    assert len(held) == 9
    assert not set(groups[held]) & set(np.delete(groups, held))


@pytest.mark.parametrize(("count", "batch_size"), [(11, 32), (3, 1), (3, 2)])
def test_a_last_batch_of_one_set_trains(count, batch_size):
    model = ms.SetClassifier(batch_size=batch_size, holdout=0, **TINY | {"epochs": 3}).fit(*shapes(count, 0, n=16))
    assert model.history_[-1]["loss"] < model.history_[0]["loss"]


@pytest.mark.parametrize("net", ["small", "resnet18", "pointnet", "deepsets", "unet"])
def test_every_net_trains_saves_and_loads(net, tmp_path):
    task, data = (ms.SetSegmenter, snowmen(6, 0, n=16)) if net == "unet" else (ms.SetClassifier, shapes(3, 0, n=16))
    model = task(net, **TINY | {"epochs": 2}).fit(*data)
    assert model.history_[1]["loss"] < model.history_[0]["loss"]
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(ms.load(tmp_path / "m").predict_proba(data[0]), model.predict_proba(data[0]))


@pytest.mark.parametrize("other", ["textbook", "autograd"])
def test_the_engines_train_to_the_same_float64_weights(other):
    a, b = (
        ms.SetClassifier(engine=engine, dtype="float64", optimizer="sgd", **TINY).fit(*shapes(2, 0, n=8))
        for engine in ("explicit", other)
    )
    for name, weights in a.net_.state().items():
        assert weights.dtype == np.float64
        np.testing.assert_allclose(weights, b.net_.state()[name], atol=1e-9)


def test_a_sum_sees_whole_sets():
    rng = np.random.default_rng(0)
    sizes = np.resize([40, 60], 20)
    clouds = [rng.uniform(size=(n, 2)) for n in sizes]
    model = ms.SetClassifier("deepsets", **QUICK).fit(clouds, sizes)
    assert "resample" not in model.augment_
    assert model.score(clouds, sizes) == 1


def test_categories_limit_the_parts():
    clouds, labels = snowmen(8, 0)
    categories = ["a", "b"] * 4
    labels = [np.char.add(category, parts) for category, parts in zip(categories, labels, strict=True)]
    model = ms.SetSegmenter(**TINY).fit(clouds, labels, categories=categories)
    for category in "ab":
        assert {part[0] for part in model.predict(clouds[:1], categories=[category])[0]} == {category}
    with pytest.raises(ms.MinstatsError, match="needs each set's category"):
        model.predict(clouds)
    with pytest.raises(ms.MinstatsError, match="set 0: its category c is none of a, b"):
        model.predict(clouds[:1], categories=["c"])


def test_the_bounded_memory_path_agrees_with_the_plain_one():
    model = ms.SetSegmenter(neighbours="none", **QUICK).fit(*snowmen(12, 0))  # Neighbours depend on the piece.
    (cloud,), _ = snowmen(1, 1, n=8000)
    (plain,) = model.predict_proba([cloud])

    model.large_clouds_ = LargeClouds(sample=2000)
    (one_piece,) = model.predict_proba([cloud])
    model.large_clouds_ = LargeClouds(2000, piece=700)  # The rows are in order of part, so these pieces are spatial.
    (pieces,) = model.predict_proba([cloud])
    np.testing.assert_allclose(pieces, one_piece, atol=1e-5)
    assert 0 < np.abs(pieces - plain).max() < 0.02
    assert (pieces.argmax(axis=1) == plain.argmax(axis=1)).mean() > 0.999


class Centre(ms.Module):
    def forward(self, x, training, rng):
        return ms.Sets.of([cloud - cloud.mean(axis=0) for cloud in x.clouds()])


@pytest.mark.parametrize(("whole", "tolerance"), [(LargeClouds.whole, 1e-5), (20_000, 0.1)])
def test_a_layer_of_the_users_own_sees_all_of_a_large_sorted_cloud(whole, tolerance):
    def net(channels, outputs, rng):
        return ms.Sequential(Centre(), ms.Linear(channels, outputs, rng=rng))

    clouds = np.random.default_rng(0).uniform(-1, 1, (8, 64, 3))
    model = ms.SetSegmenter(net, epochs=3, lr=0.05, normalize="none").fit(clouds, clouds[..., 0] > 0)
    large = np.random.default_rng(1).uniform(-1, 1, (70_000, 3))
    large = large[large[:, 0].argsort()]
    expected = ms.softmax(model.blend_(model.net_(model.pipeline_([large])).clouds()[0][:, None]))
    model.large_clouds_ = LargeClouds(whole=whole)
    (found,) = model.predict_proba([large])
    np.testing.assert_allclose(found, expected, atol=tolerance)
    assert (found.argmax(axis=1) == (large[:, 0] > 0)).mean() > 0.95


def test_resuming_ends_with_the_weights_of_an_unbroken_run(tmp_path, monkeypatch):
    data, settings = shapes(5, 0, n=40), TINY | {"epochs": 3, "augment": "auto,rotate"}
    unbroken = ms.SetClassifier(**settings).fit(*data)
    steps = []

    def interrupted(self, gradients, step=Optimizer.step):
        steps.append(self.steps)
        if len(steps) == 20:
            raise KeyboardInterrupt
        step(self, gradients)

    monkeypatch.setattr(Optimizer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ms.SetClassifier(**settings).fit(*data, checkpoint=tmp_path / "c")
    with pytest.raises(ms.MinstatsError, match="that run had seed=0, not 1"):
        ms.SetClassifier(seed=1, **settings).fit(*data, checkpoint=tmp_path / "c", resume=True)
    with pytest.raises(ms.MinstatsError, match="other training data"):
        ms.SetClassifier(**settings).fit(*shapes(5, 1, n=40), checkpoint=tmp_path / "c", resume=True)
    resumed = ms.SetClassifier(**settings).fit(*data, checkpoint=tmp_path / "c", resume=True)
    assert steps[20] == 16
    assert same_weights(resumed, unbroken)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(tmp_path, monkeypatch):
    with pytest.raises(ms.MinstatsError, match=r"stopped being finite.*lower learning rate"):
        ms.SetClassifier(optimizer="sgd", lr=1e30, clip=None, **TINY).fit(*shapes(3, 0))

    settings = TINY | {"epochs": 2}
    with monkeypatch.context() as patch:
        patch.setattr(loop, "measure_norms", lambda net, *_: next(iter(net.state().values())).fill(np.nan))
        with pytest.raises(ms.MinstatsError, match="in epoch 2"):
            ms.SetClassifier(**settings).fit(*shapes(3, 0), checkpoint=tmp_path / "c")
    resumed = ms.SetClassifier(**settings).fit(*shapes(3, 0), checkpoint=tmp_path / "c", resume=True)
    assert same_weights(resumed, ms.SetClassifier(**settings).fit(*shapes(3, 0)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", [ms.SetClassifier, ms.SetRegressor, ms.SetSegmenter])
def test_an_overflow_is_never_a_prediction(kind):
    clouds, labels = snowmen(4, 0)
    model = kind(**TINY).fit(clouds, labels if kind is ms.SetSegmenter else [0, 1, 0, 1])
    model.net_ = model.net_.map(lambda array: array * 1e10)
    with pytest.raises(ms.MinstatsError, match="scan: the net's output is not finite"):
        model.predict(clouds[:1], names=["scan"])


def test_scikit_learn_takes_all_three():
    clouds, labels = shapes(6, 0, n=24, kinds=("ball", "ring"))
    assert is_classifier(ms.SetClassifier())
    assert is_regressor(ms.SetRegressor())
    assert clone(ms.SetSegmenter(width=8)).get_params() == ms.SetSegmenter(width=8).get_params()
    search = GridSearchCV(ms.SetClassifier(**QUICK), {"lr": [0.0, 0.01]}, cv=2, n_jobs=2, scoring="neg_log_loss")
    assert search.fit(clouds, labels).best_params_ == {"lr": 0.01}
    assert (copy.deepcopy(search.best_estimator_).predict(np.array(clouds)) == labels).all()
    folds = PredefinedSplit(np.arange(12) % 2)  # Each has both kinds.
    assert cross_val_score(ms.SetRegressor(**QUICK), clouds, (labels == "ball") * 3.0, cv=folds, n_jobs=2).min() > 0.7
    assert cross_val_score(ms.SetSegmenter(**QUICK), *snowmen(8, 0), cv=2, n_jobs=2).min() > 0.9


def test_a_subclass_keeps_its_own_parameters():
    class Wide(ms.SetClassifier):
        def __init__(self, threshold=0.5, **settings):
            super().__init__(**settings)
            self.threshold = threshold

    class Fixed(Wide):
        def __init__(self, threshold=0.5):
            super().__init__(threshold, epochs=7)

    assert repr(clone(Wide(0.9, width=8)).set_params(threshold=0.8)) == "Wide(width=8, threshold=0.8)"
    assert clone(Fixed(0.9)).get_params() == {"threshold": 0.9} and clone(Fixed()).settings.epochs == 7


def test_it_is_a_transformer_and_routes_only_the_keywords_that_it_has():
    model, (clouds, labels) = ms.SetClassifier(**TINY), shapes(3, 0)
    assert not hasattr(model, "n_features_in_")
    np.testing.assert_array_equal(model.fit_transform(clouds, labels), model.transform(clouds))
    assert model.n_features_in_ == 3 and get_tags(model).transformer_tags
    assert get_tags(ms.SetRegressor()).target_tags.multi_output
    model.set_fit_request(groups="site").set_fit_request(groups=UNCHANGED)
    assert model.get_metadata_routing().fit.requests["groups"] == "site"
    with pytest.raises(TypeError, match="takes no group"):
        model.set_fit_request(group=True)


GOOD = np.eye(3)


@pytest.mark.parametrize(
    ("clouds", "labels", "message"),
    [
        ([GOOD, np.zeros((0, 3))], [0, 1], "set 1: is empty"),
        ([GOOD, [[0, np.nan, 0]]], [0, 1], "set 1: has NaN at point 0, channel 1"),
        ([GOOD, [[0, 0, -np.inf]]], [0, 1], "set 1: has infinity"),
        ([GOOD, [[0, 0, 1e300]]], [0, 1], "set 1: has the oversized value"),
        ([GOOD, np.eye(2)], [0, 1], "set 1: has 2 channels, but 3"),
        ([GOOD, [["a", "b", "c"]]], [0, 1], "set 1: is not a table of numbers"),
        (GOOD, [0, 1, 2], r"pass \[cloud\]"),
        ([], [], "no sets"),
        ([GOOD, GOOD], [0], "2 sets but 1 labels"),
        ([GOOD, GOOD], None, "one entry for each"),
        ([GOOD, GOOD], [0, 0], "from 2 to"),
        ([GOOD, GOOD], [0, "a"], "all strings or all numbers"),
        ([GOOD, GOOD], [0, np.nan], "label 1 is NaN"),
        ([GOOD] * 30, np.arange(30) / 7, "use SetRegressor"),
    ],
)
def test_bad_data_is_named(clouds, labels, message):
    with pytest.raises(ms.MinstatsError, match=message):
        ms.SetClassifier().fit(clouds, labels)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"net": "unet"}, "unknown net"),
        ({"net": "pointnet", "statistics": "mean"}, "takes no statistics"),
        ({"holdout": 0.3, "folds": 2}, "holdout cannot go with folds"),
        ({"epochs": 0}, "epochs must be"),
        ({"width": 10**6}, "width must be"),
        ({"augment": "spin"}, "unknown augmentation"),
        ({"statistics": "mode"}, "unknown statistic"),
        ({"engine": "autograd", "backend": "cupy"}, "cannot trace CuPy"),
        ({"net": lambda channels, outputs, rng: ms.Linear(channels, outputs, rng=rng)}, "must return an array"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ms.MinstatsError, match=message):
        ms.SetClassifier(**settings).fit([GOOD, GOOD], [0, 1])
