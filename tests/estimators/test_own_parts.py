"""The model's pipeline, pipelines and augmentations of the user's own, and warm starts."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import pytest

import minstats as ms
from minstats import transforms as T
from tests.estimators.samples import QUICK, shapes, snowmen

pytestmark = pytest.mark.filterwarnings("ignore::minstats.errors.UnfamiliarWarning")
TINY = {"epochs": 1, "width": 4}


@dataclass
class Squash(T.Transform):
    power: float = 1
    unit: float = 0

    def fit(self, x):
        self.unit = abs(x.points).max()

    def apply(self, x, rng=None):
        return x.with_channels(x.spatial, np.tanh(x.xyz / self.unit) ** self.power)


def upside_down(cloud, rng):
    return cloud * [1, 1, rng.choice([-1, 1])]


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetSegmenter])
def test_the_net_takes_what_the_pipeline_gives(estimator):
    clouds, labels = snowmen(8, 0) if estimator is ms.SetSegmenter else shapes(8, 0)
    model = estimator(kernel="none", smoothing=0, holdout=0, orientation="keep", neighbours=4, **TINY).fit(
        clouds, labels
    )
    output = model.net_(model.pipeline_(clouds[:3]))
    found = ms.softmax(np.array(output.clouds()) if estimator is ms.SetSegmenter else output)
    np.testing.assert_allclose(found, model.predict_proba(clouds[:3]), atol=1e-5)
    assert len(str(model.pipeline_).splitlines()) == len(model.pipeline_.steps) + 2


def test_a_pipeline_of_built_in_steps_is_stored_whole(tmp_path):
    pipeline, (clouds, labels) = T.Compose([T.Sort(), T.UnitSphere(), T.Neighbourhoods(5, weight=0.5)]), shapes(6, 0)
    model = ms.SetClassifier(pipeline=pipeline, augment=[T.Jitter(0.2)], epochs=3, width=8).fit(clouds, labels)
    assert pipeline.names is None and model.score(*shapes(6, 1)) > 0.8
    model.save(tmp_path / "m")
    loaded = ms.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.outputs(clouds), model.outputs(clouds))
    assert str(loaded.pipeline_) == str(model.pipeline_) and loaded.augment == [T.Jitter(0.2)]
    with pytest.raises(ms.MinstatsError, match="normalize shapes the built-in pipeline"):
        ms.SetClassifier(pipeline=pipeline, normalize="shape").fit(clouds, labels)


def test_a_step_of_ones_own_is_passed_again_and_gets_its_numbers_back(tmp_path):
    clouds, labels = shapes(4, 0)
    model = ms.SetClassifier(pipeline=[T.UnitSphere(), Squash(3), T.Standardize()], **TINY).fit(clouds, labels)
    model.save(path := tmp_path / "m")
    np.testing.assert_array_equal(ms.load(path, pipeline=[Squash()]).outputs(clouds), model.outputs(clouds))
    assert model.explain(clouds[:1])[0].shape == (64, 3)
    with pytest.raises(ms.MinstatsError, match="needs your own step Squash"):
        ms.load(path)
    changed = type("Squash", (Squash,), {"apply": lambda self, x, rng=None: x})
    with pytest.raises(ms.MinstatsError, match="not what it was when saved"):
        ms.load(path, pipeline=[changed()])


def test_an_augmentation_of_ones_own_is_learned_from_and_needed_only_to_train(tmp_path):
    clouds, labels = snowmen(12, 0)
    model = ms.SetSegmenter(augment=["jitter", upside_down], orientation="keep", epochs=10, width=16).fit(
        clouds, labels
    )
    assert model.augment_ == ("jitter", "upside_down")
    assert model.score([x * [1, 1, -1] for x in clouds], labels) > 0.9
    model.save(path := tmp_path / "m")
    assert ms.load(path, augment=[upside_down]).augment == ["jitter", upside_down]
    assert ms.load(path).score(clouds, labels) > 0.9
    with pytest.raises(ms.MinstatsError, match="needs your own augmentation upside_down"):
        ms.load(path).fit(clouds, labels)


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor])
def test_a_warm_start_keeps_the_pipeline_and_goes_on_from_the_weights(estimator, tmp_path):
    def data(seed):
        clouds, kinds = shapes(8, seed)
        return [(1 + seed) * x for x in clouds], np.unique(kinds, return_inverse=True)[1]

    first = estimator(**QUICK).fit(*data(0))
    first.save(tmp_path / "m")
    before, model = first.predict(data(2)[0]), copy.copy(first).set_params(warm_start=True, epochs=1).fit(*data(1))
    np.testing.assert_array_equal(first.predict(data(2)[0]), before)
    np.testing.assert_array_equal(model.pipeline_(data(2)[0]).points, first.pipeline_(data(2)[0]).points)
    assert model.history_[0]["loss"] < first.history_[0]["loss"]
    still = ms.load(tmp_path / "m").set_params(warm_start=True, epochs=1, lr=0).fit(*data(1))
    for name, weights in first.net_.parameters().items():
        np.testing.assert_array_equal(still.net_.parameters()[name], weights)
    if estimator is ms.SetClassifier:
        with pytest.raises(ms.MinstatsError, match="keeps the classes 0, 1, 2, and 3 is none"):
            model.fit(data(1)[0], data(1)[1] + 1)
    else:
        np.testing.assert_array_equal(model.target_scaling_, first.target_scaling_)


def test_a_warm_start_names_the_classes_that_it_will_forget():
    model = ms.SetClassifier(warm_start=True, **TINY).fit(*shapes(4, 0))
    with pytest.warns(ms.MinstatsWarning, match=r"new data lacks \(cube\)"):
        model.fit(*shapes(4, 1, kinds=("ball", "ring")))


def test_a_model_file_has_the_settings_that_its_model_was_built_with(tmp_path):
    ms.SetClassifier(**TINY).fit(*shapes(4, 0)).set_params(width=64, epochs=2).save(tmp_path / "m")
    model = ms.load(tmp_path / "m")
    assert (model.width, model.epochs) == (4, 2)
    with pytest.raises(ms.MinstatsError, match="width=4, not 64"):
        model.set_params(warm_start=True, width=64).fit(*shapes(4, 1))


@pytest.mark.parametrize("name", ["weight", "tail", "epsilon"])
def test_a_saved_model_does_not_depend_on_a_steps_defaults(name, tmp_path, monkeypatch):
    clouds, labels = shapes(8, 0)
    model = ms.SetClassifier(**TINY).fit(clouds, labels)
    model.save(tmp_path / "m")
    init = T.Neighbourhoods.__init__
    monkeypatch.setattr(T.Neighbourhoods, "__init__", lambda self, **given: init(self, **{name: 0.01} | given))
    np.testing.assert_array_equal(ms.load(tmp_path / "m").outputs(clouds), model.outputs(clouds))
    monkeypatch.setattr(T.Neighbourhoods, "__init__", lambda self, **given: init(self, **given | {name: 0.1}))
    with pytest.raises(ms.MinstatsError, match="not what it was when saved"):
        ms.load(tmp_path / "m")


def test_a_channel_that_a_step_adds_does_not_shift_the_credit_for_the_neighbourhoods():
    class AddZeros(T.Transform):
        def apply(self, x, rng=None):
            return replace(x, points=np.vstack([x.points, np.zeros_like(x.points[:1])]))

    clouds = np.random.default_rng(0).normal(size=(8, 20, 4))
    model = ms.SetClassifier(pipeline=[AddZeros(), T.Neighbourhoods(4)], kernel="none", **TINY).fit(clouds, [0, 1] * 4)
    # The inputs are the 4 channels, the added one, 16 for the local shape, and the fourth channel's local mean.
    for weight in (model.net_.layers[0].per_point.weight, model.net_.layers[0].per_set.weight):
        weight[np.arange(len(weight)) != 21] = 0
    (shares,) = model.explain(clouds[:1])
    assert shares[:, 3].any() and not shares[:, :3].any()
