"""The runners of the results with default settings."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import minstats as ms
from benchmarks import which_statistics
from benchmarks.defaults import compare, report
from benchmarks.defaults.field import Field, folds_within, split_by


def test_a_peer_is_scored_on_the_test_sets_after_training_on_the_others():
    rows = [np.zeros((1, 1))] * 4
    tests = split_by(np.array([False, True, False, True]))
    field = Field(None, ["a"], rows, [1, 10, 3, 20], tests, [], "error", DummyRegressor(), lambda: rows)
    assert field.peer_score(tests) == 13


def test_a_field_gives_the_scores_that_the_model_itself_gives():
    clouds = np.random.default_rng(0).normal(size=(40, 6, 2))
    labels = clouds[..., 0].mean(axis=1)
    tests = split_by(np.arange(40) >= 30)
    field = Field(ms.SetRegressor, ["a", "b"], list(clouds), list(labels), tests, [], "R²")
    model = ms.SetRegressor(epochs=1, width=2).fit(clouds[:30], labels[:30], channels="ab")
    scores = model.evaluate(clouds[30:], labels[30:])
    expected = {"model": scores["r2"], "net": scores["net"]["r2"], "baseline": scores["baseline"]["r2"]}
    assert field.minstats_scores(tests, epochs=1, width=2) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [None, np.arange(30) % 2])
def test_validation_folds_use_each_training_set_and_no_test_set(classes):
    tests = split_by(np.arange(30) % 5 == 0)
    for train, held_out in folds_within(tests, 3, classes):
        assert sorted([*train, *held_out]) == tests[0][0].tolist()


def test_a_comparison_runs_each_commits_own_package(tmp_path):
    package = tmp_path / "minstats"
    package.mkdir()
    (package / "__init__.py").write_text("print('another commit')\nraise SystemExit")
    assert compare.start_scoring(tmp_path, Path(), ["musk1"]).communicate()[0] == "another commit\n"


def test_the_published_tables_are_those_of_the_result_files():
    results, page = report.stored(), report.RESULTS_PAGE.read_text("utf-8")
    assert results.keys() == report.TITLES.keys()
    assert report.full_table(results) in page
    assert report.headline_table(results) in report.README.read_text("utf-8")
    assert which_statistics.section(json.loads(which_statistics.FILE.read_text())) in page
