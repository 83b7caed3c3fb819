"""`explain` and `transform`."""

import numpy as np
import pytest

import minstats as ms
from minstats.data import make_shape_parts, make_shapes
from minstats.estimators.scoring.metrics import roc_auc

pytestmark = pytest.mark.filterwarnings("ignore::minstats.errors.UnfamiliarWarning")


def planted(count, points, telling, channels, seed):
    """In every other set, the first few points are high in channel 2."""
    clouds = np.random.default_rng(seed).normal(5, 1, (count, points, channels))
    clouds[1::2, :telling, 2] += 5
    return clouds, np.arange(count) % 2


@pytest.mark.parametrize(
    ("points", "telling", "channels", "settings"),
    [(60, 8, 6, {}), (200, 30, 6, {"points": 50}), (8, 2, 16, {"kernel": "blend"})],
)
def test_it_finds_planted_points_and_channels_and_removing_them_hurts(points, telling, channels, settings):
    names = [f"marker{c}" for c in range(channels)]
    model = ms.SetClassifier(epochs=6, width=16, **settings).fit(
        *planted(60, points, telling, channels, 0), channels=names
    )
    clouds = planted(12, points, telling, channels, 1)[0][1::2]
    shares = np.array(model.explain(clouds))
    assert shares.shape == clouds.shape and abs(shares).sum(axis=(0, 1)).argmax() == 2
    assert np.mean([roc_auc(each.sum(axis=1), np.arange(points) < telling) for each in shares]) > 0.85

    def loss_of_margin(keys):
        rest = [cloud[np.argsort(-own)[telling:]] for cloud, own in zip(clouds, keys, strict=True)]
        return np.mean((model.outputs(clouds) - model.outputs(rest)) @ [-1, 1])

    at_random = loss_of_margin(np.random.default_rng(0).random(shares.shape[:2]))
    assert loss_of_margin(shares.sum(axis=2)) > max(3 * at_random, 1)
    np.testing.assert_allclose(model.explain(clouds, target=0), -shares, atol=1e-6)


def test_the_shares_add_up_to_the_prediction_in_its_own_units():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(rng.normal(size=2), 1, (n, 2)) for n in rng.integers(5, 20, 80)]
    model = ms.SetRegressor(epochs=6, width=16, count="total")
    model.fit(clouds, [1000 * cloud[:, 0].sum() for cloud in clouds], channels=["a", "b"])
    average = [
        np.tile(model.pipeline_.find(ms.transforms.Standardize).scaling[0], (len(cloud), 1)) for cloud in clouds[:10]
    ]
    change = model.predict(clouds[:10]) - model.predict(average)
    np.testing.assert_allclose([each.sum() for each in model.explain(clouds[:10])], change, atol=0.03 * change.std())


@pytest.mark.parametrize("settings", [{}, {"orientation": "none"}, {"normalize": "shape+size+position"}])
def test_a_shape_s_explanation_follows_its_points_in_any_order(settings):
    data = make_shapes(32, points=48, seed=0)
    clouds = [np.c_[cloud, cloud[:, 0] ** 2] for cloud in data.clouds]
    model, order = ms.SetClassifier(epochs=1, width=4, **settings).fit(clouds, data.labels), np.arange(48)[::-1]
    shares, turned = model.explain([clouds[0], clouds[0][order]])
    assert abs(shares).sum(axis=0).all()
    np.testing.assert_allclose(turned, shares[order])


def test_a_segmenter_explains_and_transforms():
    data = make_shape_parts(12, points=40, seed=0)
    model = ms.SetSegmenter(epochs=1, width=4).fit(data.clouds, data.labels, categories=data.categories)
    assert model.explain(data.clouds[:1], categories=data.categories[:1])[0].shape == (40, 3)
    assert model.transform(data.clouds, categories=data.categories).shape == (12, 4)


def test_the_features_are_what_the_last_layer_sees():
    clouds, labels = planted(20, 40, 8, 3, 0)
    # With no blend, smoothing or held-out sets, the outputs are the net's own.
    model = ms.SetClassifier(epochs=1, width=4, points=16, kernel="none", smoothing=0, holdout=0).fit(clouds, labels)
    head = model.net_.layers[-1]
    np.testing.assert_allclose(model.transform(clouds) @ head.weight + head.bias, model.outputs(clouds), atol=1e-5)
