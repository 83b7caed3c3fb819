"""describe, check, and what all the commands share."""

import os
import subprocess
import sys

import numpy as np
import pytest

import minstats as ms


def test_describe_gives_the_nine_statistics_of_each_channel(minstats):
    points = np.random.default_rng(0).normal(size=(50, 4)) + np.array([4485513.72, 0, 0, 0])
    np.save("a.npy", points)
    (result,) = minstats("describe", "a.npy", "--json").objects()
    assert (result["points"], result["channels"], result["channel_names"][3]) == (50, 4, "column4")
    moments = [((points - points.mean(axis=0)) ** k).mean(axis=0) for k in range(2, 7)]
    expected = [points.mean(axis=0), *moments, points.max(axis=0), points.min(axis=0), np.median(points, axis=0)]
    np.testing.assert_allclose(result["statistics"], expected, rtol=1e-6)
    assert f"{points[:, 0].max():.3f}" in minstats("describe", "a.npy").out


def test_json_stays_valid_when_a_moment_overflows(minstats):
    np.save("a.npy", [[-1e80], [1e80]])
    assert minstats("describe", "a.npy", "--json").objects()[0]["statistics"][5] == [None]


def test_a_bad_setting_is_refused_before_the_data_is_read(minstats):
    assert "unknown statistic 'avg'" in minstats("train", "nowhere", "--statistics", "avg").err


def test_check_passes_on_its_target_and_its_status(minstats, monkeypatch):
    targets = []
    monkeypatch.setattr("minstats.testing.command.run", lambda target: targets.append(target) or 3)
    assert minstats("check", "mine.py:op").status == minstats("check").status == 3
    assert targets == ["mine.py:op", None]


def test_check_names_the_library_that_it_needs(minstats, monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    assert minstats("check").err.endswith("pip install hypothesis\n")


def test_version(minstats, capsys):
    with pytest.raises(SystemExit, match="0"):
        minstats("--version")
    assert capsys.readouterr().out == f"minstats {ms.__version__}\n"


def test_a_terminal_without_accents_still_gets_the_result(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,durée\n1,2,3\n", encoding="utf-8")
    command = [sys.executable, "-m", "minstats", "describe", tmp_path / "a.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
    assert b"dur\\xe9e" in done.stdout
