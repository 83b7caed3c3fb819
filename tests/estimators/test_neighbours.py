"""What neighbourhoods, rough views and the baseline give a model with no option set."""

import numpy as np
import pytest

import minstats as ms
from tests.estimators.samples import shapes, snowmen

pytestmark = pytest.mark.filterwarnings("ignore::minstats.errors.UnfamiliarWarning")


def reloaded(model, folder):
    model.save(folder / "model.safetensors")
    return ms.load(folder / "model.safetensors")


def test_a_classifier_withstands_outliers_clumps_and_sparse_scans(tmp_path):
    model = reloaded(ms.SetClassifier(width=16, batch_size=16).fit(*shapes(40, 0, 256)), tmp_path)
    assert model.choices_.neighbours == (12, 40)
    (clouds, labels), rng = shapes(20, 1, 256), np.random.default_rng(0)
    for spoil in (
        lambda x: np.vstack([x[12:], rng.uniform(-0.5, 0.5, (12, 3))]),
        lambda x: np.vstack([x[12:], rng.normal(0.2, 0.03, (12, 3))]),
        lambda x: x[:64],
    ):
        assert model.score([spoil(cloud) for cloud in clouds], labels) >= 0.95


def test_a_sum_over_bonds_is_learned_whichever_way_the_molecule_is_turned():
    rng = np.random.default_rng(0)

    def chain():
        lengths = rng.uniform(1, 1.5, rng.integers(3, 7))
        atoms = np.repeat(rng.normal(size=(len(lengths), 3)) * 20, 2, axis=0)
        bonds = rng.normal(size=(len(lengths), 3))
        atoms[::2] += bonds * (lengths / np.linalg.norm(bonds, axis=1))[:, None]
        return atoms, np.sum(lengths**-6)

    clouds, energies = zip(*(chain() for _ in range(700)), strict=True)
    scores = [
        ms.SetRegressor(width=16, neighbours=neighbours)
        .fit(clouds[:600], energies[:600])
        .score(clouds[600:], energies[600:])
        for neighbours in ("auto", "none")
    ]
    assert scores[0] > 0.9 > 0.6 > scores[1]


def test_without_orientation_a_turned_cloud_gets_the_same_answer():
    clouds, labels = shapes(4, 0, 24)
    model = ms.SetClassifier(epochs=2, orientation="none", normalize="shape", dtype="float64").fit(clouds, labels)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    np.testing.assert_allclose(model.outputs([x @ turn for x in clouds]), model.outputs(clouds), atol=1e-6)


def test_a_segmenter_labels_a_denser_cloud_alike_in_any_order():
    model = ms.SetSegmenter(width=16, batch_size=4).fit(*snowmen(24, 0, 128))
    (cloud,), (labels,) = snowmen(1, 1, 20_000)
    order = np.random.default_rng(0).permutation(len(cloud))
    predicted, shuffled = model.predict([cloud, cloud[order]])
    assert (predicted == labels).mean() > 0.95
    np.testing.assert_array_equal(shuffled, predicted[order])


@pytest.mark.parametrize(("telling", "orientation"), [("height", "axes"), ("heading", "keep"), ("place", "axes")])
def test_scattered_clouds_are_turned_only_where_that_keeps_the_label(telling, orientation):
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    sides = {"height": ([1, 2, 1], [1, 2, 3]), "heading": ([1, 2, 1], [2, 1, 1]), "place": ([1, 2, 1], [1, 2, 1])}
    places = np.c_[labels if telling == "place" else rng.random(80), rng.random(80), np.zeros(80)] * 10
    clouds = [rng.random((64, 3)) * sides[telling][y] + place for y, place in zip(labels, places, strict=True)]
    model = ms.SetClassifier(width=16, epochs=6).fit(clouds[:60], labels[:60], channels="xyz")
    assert model.choices_.orientation == orientation and "mirror" not in model.augment_
    assert model.score(clouds[60:], labels[60:]) == 1


def test_choices_that_do_not_go_together_are_refused():
    with pytest.raises(ms.MinstatsError, match="neighbours alone"):
        ms.SetClassifier(orientation="none", neighbours="none").fit(*shapes(3, 0))
    with pytest.raises(ms.MinstatsError, match="unit sphere"):
        ms.SetClassifier(augment="clutter", normalize="none").fit(*shapes(3, 0))


def test_few_sets_with_many_channels_are_learned_by_the_blend(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(260) % 2
    kinds = rng.normal(size=(2, 4, 100))  # Each class has four kinds of bag.
    bags = [rng.normal(rng.choice(kinds[label]), 2, (rng.integers(3, 9), 100)) for label in labels]
    model = ms.SetClassifier().fit(bags[:60], labels[:60], channels=[f"f{i}" for i in range(100)])
    assert model.choices_.kernel == "blend"
    assert model.score(bags[60:], labels[60:]) > 0.93
    np.testing.assert_array_equal(reloaded(model, tmp_path).outputs(bags), model.outputs(bags))


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({"net": "resnet18"}, ()),
        ({"net": "resnet18", "neighbours": "8,4"}, (4, 8)),
        ({"neighbours": "none"}, ()),
        ({}, (12, 40)),
    ],
)
def test_only_the_small_net_has_neighbourhoods_unasked(settings, sizes):
    assert ms.SetClassifier(epochs=1, width=2, **settings).fit(*shapes(8, 0)).choices_.neighbours == sizes


@pytest.mark.parametrize(
    "settings",
    [{"neighbours": 0}, {"neighbours": "a"}, {"neighbours": [1.5]}, {"neighbours": 4}, {"orientation": "upright"}],
)
def test_a_setting_that_cannot_apply_is_refused(settings):
    with pytest.raises(ms.MinstatsError, match="neighbours"):
        ms.SetClassifier(**settings).fit(*shapes(3, 0), channels=["a", "b", "c"])
