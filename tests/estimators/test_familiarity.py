"""The mark on unfamiliar sets: seldom on ordinary ones, and on most that no training set resembles."""

import numpy as np
import pytest

import minstats as ms
from minstats.data import make_shapes

UNTRAINED = {"epochs": 1, "width": 2}  # Of the marks, only that of the up axis depends on the net.


def share_marked(model, clouds):
    return np.mean([reason is not None for reason in model.unfamiliar(clouds)])


@pytest.mark.parametrize("count", [30, 200])
@pytest.mark.parametrize("channels", [3, 150])
def test_at_most_two_percent_of_ordinary_bags_are_marked(count, channels):
    rng = np.random.default_rng(0)
    bags = [rng.standard_t(5, channels) + rng.normal(size=(rng.integers(2, 40), channels)) for _ in range(count + 500)]
    names = [f"c{i}" for i in range(channels)]
    model = ms.SetClassifier(**UNTRAINED).fit(bags[:count], np.arange(count) % 2, channels=names)
    assert share_marked(model, bags[count:]) <= 0.02
    assert share_marked(model, [255 * bag for bag in bags[count : count + 50]]) == 1


def test_noise_and_single_points_are_marked_and_sparse_shapes_in_other_units_are_not():
    data, fresh, rng = make_shapes(400, 256), make_shapes(200, 256, seed=1).clouds, np.random.default_rng(0)
    model = ms.SetClassifier(**UNTRAINED).fit(data.clouds, data.labels)
    assert share_marked(model, fresh) <= 0.02
    assert share_marked(model, [2.54 * x[:64] + 9 for x in fresh]) <= 0.02
    assert share_marked(model, [x[:1] for x in fresh]) == 1
    assert share_marked(model, [np.zeros((500, 3)), np.tile(fresh[0][:2], (250, 1))]) == 1
    assert share_marked(model, rng.uniform(size=(50, 256, 3))) >= 0.9


@pytest.mark.parametrize("factor", [2.54, 1 / 2.54])
def test_inches_for_centimetres_are_marked_in_one_warning_where_size_matters(factor, tmp_path):
    labels = np.arange(200) % 2
    clouds = np.random.default_rng(0).normal(size=(200, 64, 3)) * (1 + labels / 2)[:, None, None]
    ms.SetClassifier(**UNTRAINED).fit(clouds[:140], labels[:140]).save(tmp_path / "m")
    model = ms.load(tmp_path / "m")
    assert share_marked(model, clouds[140:]) == 0
    with pytest.warns(ms.MinstatsWarning, match="size is far outside.*check the units") as caught:
        model.predict(factor * clouds[140:])
    assert len(caught) == 1 and 57 <= 1 + caught[0].message.others == 60 * share_marked(model, factor * clouds[140:])


def test_another_unit_is_marked_in_a_channel_that_is_always_positive():
    rng = np.random.default_rng(0)
    lengths = rng.uniform(15, 25, (140, 1, 1)) * rng.lognormal(0, 0.3, (140, 100, 1))
    model = ms.SetClassifier(**UNTRAINED).fit(lengths[:40], np.arange(40) % 2, channels=["length"])
    assert share_marked(model, lengths[40:]) <= 0.02
    assert share_marked(model, lengths[40:] / 2.54) >= 0.9


def test_a_set_that_is_left_with_few_points_is_told_why():
    clouds = np.random.default_rng(0).normal(size=(60, 16, 2))
    model = ms.SetClassifier(kind="shapes", zeros="missing", **UNTRAINED).fit(clouds, np.arange(60) % 2, channels="xy")
    resting = clouds[0] * (np.arange(16) >= 14)[:, None]
    assert "14 of its points are at 0 and count as missing returns" in model.unfamiliar([resting])[0]
    assert "number of points" in model.unfamiliar([resting[14:]])[0]


def test_the_limits_do_not_tell_the_most_extreme_sets_values():
    clouds, found = np.random.default_rng(0).normal(size=(41, 30, 2)), set()
    for nudge in (0, 1e-6, 2e-6):
        nudged = clouds * (1 + nudge) + nudge
        familiarity = ms.SetClassifier(**UNTRAINED).fit(nudged, np.arange(41) % 2, channels="ab").familiarity_
        found.add(familiarity.limits.tobytes() + familiarity.deviations.tobytes())
    assert len(found) == 1
