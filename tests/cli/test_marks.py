"""What stands beside a score or a prediction that should not be taken at face value."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np


def test_an_unfamiliar_set_is_marked_once_and_in_every_output(minstats, classifier, scans):
    np.savetxt("one.xyz", [[1, 2, 3]])
    outcome = minstats("predict", classifier, scans / "rod" / "test" / "0.xyz", "one.xyz", "--json", "--out", "out")
    ordinary, odd = outcome.objects()
    assert "unfamiliar" not in ordinary and "number of points" in odd["unfamiliar"]
    assert outcome.err.count("the prediction is a guess") == 1
    with open("out/predictions.csv", encoding="utf-8-sig") as file:
        assert [row["unfamiliar"] for row in csv.DictReader(file)] == ["", odd["unfamiliar"]]


def test_a_segmenter_marks_the_rows_of_an_unfamiliar_set(minstats, segmenter):
    rng = np.random.default_rng(0)
    rows = [f"{'ab'[j == 0]},{rng.random()},{rng.random()},{j % 2}\n" for j in range(41)]
    Path("t.csv").write_text("room,x,y,z\n" + "".join(rows))
    (result,) = minstats("predict", segmenter, "t.csv", "--set-column", "room", "--json").objects()
    assert list(result["unfamiliar"]) == ["b"]
    with open(result["output"], encoding="utf-8-sig") as file:
        assert [bool(row["unfamiliar"]) for row in csv.DictReader(file)] == [True] + [False] * 40


def test_copies_of_training_sets_are_counted_beside_the_score(minstats, scans, quick):
    shutil.copytree(scans, "scans")
    for i in range(2):
        shutil.copy(f"scans/rod/train/{i}.xyz", f"scans/rod/test/copy{i}.xyz")
    trained = minstats("train", "scans", "--holdout", 0, *quick)
    for outcome in (trained, minstats("evaluate", "runs/scans", "scans")):
        assert "on 8 sets, 2 of them identical to training sets" in outcome.out


def test_unlabelled_points_are_counted_beside_the_score(minstats, quick):
    rng = np.random.default_rng(0)
    for i in range(8):
        rows = [f"{rng.random()},{rng.random()},{j % 2},{('', 9, j % 2 - 1, j % 2 - 1)[j % 4]}\n" for j in range(40)]
        Path("rooms", "test" if i < 2 else "train").mkdir(parents=True, exist_ok=True)
        Path("rooms", "test" if i < 2 else "train", f"{i}.csv").write_text("x,y,z,label\n" + "".join(rows))
    trained = minstats("train", "rooms", "--ignore-label", 9, *quick)
    assert "120 of 240 points are unlabelled" in trained.err
    assert "never trained on" not in trained.err
    assert json.loads(Path("runs/rooms/metrics.json").read_text())["classes"] == [-1, 0]
    for outcome in (trained, minstats("evaluate", "runs/rooms", "rooms")):
        assert "without 40 unlabelled points" in outcome.out
    assert minstats("train", "rooms", "--ignore-label", 9, "--resume", *quick).status == 0
    assert "no label" in minstats("train", "rooms", "--ignore-label", "none", "--out", "other").errors()[0]


def test_a_model_that_is_no_better_than_guessing_says_so(minstats, quick):
    rng = np.random.default_rng(0)
    rows = [
        f"s{i},{rng.normal()},{rng.normal()},{'yes' if i % 5 == 0 else 'no'}\n" for i in range(100) for _ in range(8)
    ]
    Path("t.csv").write_text("set,a,b,label\n" + "".join(rows))
    outcome = minstats("train", "t.csv", "--set-column", "set", "--holdout", 0.5, *quick)
    assert "not clearly better than guessing the commonest class, which has accuracy 80.0%" in outcome.out
    assert json.loads(Path("runs/t/metrics.json").read_text())["beats_guessing"] is False


def test_another_up_axis_is_named_and_can_be_given(minstats):
    rng = np.random.default_rng(0)
    for i in range(44):
        cloud = rng.exponential([1, 2, 4 + 3 * (i % 2)], (100, 3))
        for root, points in (("upright", cloud), ("lying", cloud[:, [0, 2, 1]] * [1, 1, -1])):
            folder = Path(root, "test" if i < 4 else "train", "ab"[i % 2])
            folder.mkdir(parents=True, exist_ok=True)
            np.savetxt(folder / f"{i}.xyz", points)
    minstats(
        "train",
        "upright",
        "--out",
        "m",
        "--orientation",
        "keep",
        "--normalize",
        "shape",
        "--epochs",
        1,
        "--width",
        8,
        "--holdout",
        0,
    )

    def predictions(*arguments):
        return [result | {"path": ""} for result in minstats("predict", "m", "--json", *arguments).objects()]

    marks = [result.get("unfamiliar", "") for result in predictions("lying/train")]
    assert np.mean(["seems to have y up" in mark for mark in marks]) > 0.5  # Each file is judged alone.
    assert predictions("lying/test", "--up", "y") == predictions("upright/test")
    assert minstats("evaluate", "m", "lying", "--up", "y").out == minstats("evaluate", "m", "upright").out
    assert minstats("explain", "m", "lying/test", "--up", "y").status == 0
