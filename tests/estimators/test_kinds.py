"""The kinds of set, and choices that have no cliff and do not depend on the seed."""

from dataclasses import replace

import numpy as np
import pytest

import minstats as ms
from minstats.estimators.choosing.selection import Trials
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.classification import Classification

pytestmark = pytest.mark.filterwarnings("ignore::minstats.errors.UnfamiliarWarning")
NO_TRAINING = {"epochs": 1, "width": 2}
SHORT = {"epochs": 4, "width": 16}


@pytest.mark.parametrize("bonds", [8, 16, 24])
def test_bond_lengths_make_molecules_of_sets_of_any_size(bonds):
    rng = np.random.default_rng(0)
    lengths, directions = rng.uniform(1, 1.5, (100, bonds, 1)), rng.normal(size=(100, bonds, 3))
    atoms = rng.normal(0, 20, (100, bonds, 3))
    clouds = np.hstack([atoms, atoms + lengths * directions / np.linalg.norm(directions, axis=2, keepdims=True)])
    choices = ms.SetRegressor(**NO_TRAINING).fit(clouds, (lengths**-6).sum(axis=(1, 2)), channels="xyz").choices_
    assert (choices.kind, choices.normalize, choices.orientation) == ("molecules", "shape+size", "none")


def test_unnamed_measurements_in_unlike_units_are_a_table_unless_overruled():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    clouds = rng.normal(size=(80, 100, 5)) * [500, 0.01, 3, 1, 40] + labels[:, None, None] * [0, 0.01, 0, 0, 0]
    model = ms.SetClassifier(**SHORT).fit(clouds[:40], labels[:40])
    assert (model.choices_.kind, model.choices_.coordinates) == ("table", 0)
    assert model.score(clouds[40:], labels[40:]) == 1
    assert ms.SetClassifier(kind="shapes", **NO_TRAINING).fit(clouds, labels).choices_.kind == "shapes"


def test_the_third_of_three_unnamed_channels_may_be_no_coordinate():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    clouds = [rng.uniform(-1, 1, (64, 3)) * [1, 1 + label, 10 ** rng.uniform(1, 3)] for label in labels]
    clouds = [x * [(size := rng.uniform(1, 9)), size, 1] for x in clouds]
    assert ms.SetClassifier(**NO_TRAINING).fit(clouds, labels).choices_.coordinates == 2


@pytest.mark.parametrize("second", ["position", "count"])
def test_what_carries_a_third_of_a_target_is_used(second):
    rng = np.random.default_rng(0)
    stretch, other = rng.uniform(1, 3, 150), rng.uniform(0, 1.5, 150)
    counts, heights = (80 + 50 * other, 0 * other) if second == "count" else (np.full(150, 80), other)
    clouds = [
        rng.uniform(-1, 1, (int(n), 3)) * [1, 1, s] + [0, 0, h]
        for n, s, h in zip(counts, stretch, heights, strict=True)
    ]
    choices = ms.SetRegressor(**NO_TRAINING).fit(clouds, stretch + other, channels="xyz").choices_
    assert (choices.has_position, choices.count != "none") == (second == "position", second == "count")


def test_of_two_targets_one_may_be_a_total_and_the_other_a_mean():
    def events(count, low, high, seed):
        rng = np.random.default_rng(seed)
        clouds = [rng.normal(rng.uniform(2, 3, 2), 0.3, (rng.integers(low, high), 2)) for _ in range(count)]
        return clouds, np.array([[x[:, 0].mean(), x[:, 1].sum()] for x in clouds])

    model = ms.SetRegressor(**SHORT).fit(*events(200, 5, 50, 0), channels="ab")
    assert model.choices_.totals == (False, True)
    assert min(each["r2"] for each in model.evaluate(*events(50, 100, 200, 1))["by_target"]) > 0.9


def test_a_value_is_learned_within_its_parameter():
    rng, labels = np.random.default_rng(0), np.arange(160) % 2
    one_hot = np.eye(3).repeat(5, axis=0)
    means, deviations = one_hot @ [7.4, 85, 200], one_hot @ [0.04, 15, 80]
    records = [np.c_[rng.normal(means - 0.15 * label * one_hot[:, 0], deviations), one_hot] for label in labels]
    model = ms.SetClassifier(**SHORT).fit(
        records[:80], labels[:80], channels=["value", "of=pH", "of=pulse", "of=count"]
    )
    scores = model.evaluate(records[80:], labels[80:])
    assert min(scores["net"]["accuracy"], scores["baseline"]["accuracy"]) > 0.95
    assert abs(model.explain(records[81:82])[0][:, 0]).argmax() < 5


def test_the_seed_changes_neither_the_split_nor_the_choices():
    clouds, labels = np.random.default_rng(0).normal(size=(24, 300, 4)), np.arange(24) % 2
    clouds[1::2, :4, 2] += 3
    models = [ms.SetClassifier(seed=seed, **NO_TRAINING).fit(clouds, labels, channels="abcd") for seed in range(3)]
    assert len({(model.choices_, *model.held_out_) for model in models}) == 1


def test_a_large_group_is_not_held_out_in_place_of_small_ones():
    clouds, labels = np.random.default_rng(0).normal(size=(100, 4, 2)), np.arange(100) % 2
    for sizes, held in (([70, 10, 10, 10], 10), ([10, 45, 45], 10), ([34, 32, 34], 32), ([94, 6], 6)):
        groups = np.repeat(np.arange(len(sizes)), sizes)
        assert len(ms.SetClassifier(**NO_TRAINING).fit(clouds, labels, groups=groups, channels="ab").held_out_) == held


def test_only_a_model_of_scenes_cuts_tiles():
    rng = np.random.default_rng(0)
    boxes = rng.uniform(-1, 1, (20, 200, 3)) * [1, 1, 0.5]
    assert ms.SetSegmenter(**NO_TRAINING).fit(boxes, boxes[..., 0] > 0, channels="xyz").tiling_ is None
    scene = rng.uniform(0, 1, (8000, 3)) * [60, 60, 2]
    model = ms.SetSegmenter(**SHORT).fit([scene], [scene[:, 2] > 1], channels="xyz")
    assert model.choices_.kind == "scenes" and model.tiling_.side < 30
    assert model.score([larger := scene * [2, 1, 1] + [500, 0, 90]], [larger[:, 2] > 91]) > 0.97


def test_a_brightness_pays_no_price_for_being_no_coordinate():
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    pixels = [np.c_[rng.uniform(0, 28, (200, 2)), rng.uniform(0, 255, 200)] for _ in labels]
    boxes = [x * [1, 1, rng.uniform(1, 3)] for x in pixels]

    def extra_price(clouds):
        data = Examples.of(clouds, labels, list(map(str, labels)))
        trials = Trials(Settings(), Classification.of(data, Settings()), data)
        start = trials.candidates.start("shapes")
        return trials.price(replace(start, coordinates=2)) - trials.price(start)

    assert extra_price(pixels) == 0
    assert extra_price(boxes) > 0  # Their heights would keep their units.


@pytest.mark.parametrize(
    ("error_with_size", "normalize", "is_close"),
    [(0.5, "shape", False), (0.42, "shape", True), (0.2, "shape+size", False)],
)
def test_only_the_choices_that_matter_are_printed_and_a_close_one_is_named(
    error_with_size, normalize, is_close, capsys, monkeypatch
):
    def trial_errors(settings, task, data, clouds, choices):
        return np.full(len(data), error_with_size if choices.has_size else 0.5)

    monkeypatch.setattr("minstats.estimators.choosing.selection.trial_errors", trial_errors)
    rng = np.random.default_rng(0)
    clouds = [rng.uniform(1, 2) * rng.uniform(-1, 1, (64, 3)) for _ in range(20)]
    ms.SetClassifier(verbose=True, kind="shapes", **NO_TRAINING).fit(clouds, np.arange(20) % 2, channels="xyz")
    printed = capsys.readouterr().err
    assert f"normalize: {normalize} (" in printed
    assert ("close: normalize=shape+size had a trial error of 0.42, and this pipeline 0.5" in printed) == is_close
    assert not any(f"{name}:" in printed for name in ("zeros", "log", "count", "coordinates"))


@pytest.mark.parametrize(("sets_at_origin", "points_kept"), [(20, 16), (2, 10)])
def test_a_track_may_rest_at_the_origin_if_most_start_there(sets_at_origin, points_kept):
    tracks = np.random.default_rng(0).normal(size=(20, 16, 2)).cumsum(axis=1)
    tracks[:sets_at_origin, 0] = 0
    model = ms.SetClassifier(rare_points="whole", **NO_TRAINING).fit(tracks, np.arange(20) % 2, channels="xy")
    resting = tracks[0] * (np.arange(16) >= 6)[:, None]
    assert model.pipeline_([resting]).sizes.tolist() == [points_kept]
