"""Metrics and the rule for choosing, each on its own."""

import numpy as np
import pytest

from minstats.estimators.choosing.selection import clearly_better
from minstats.estimators.scoring import metrics


def test_iou_worked_out_on_paper():
    # Category 0 has parts 0, 1 and 2, and category 1 has part 3.
    parts = np.array([[1, 1, 1, 0], [0, 0, 0, 1]], bool)
    true = [np.array(x) for x in ([0, 0, 1, 1], [0, 2], [3])]
    said = [np.array(x) for x in ([0, 1, 1, 1], [0, 0], [3])]
    first, second = (1 / 2 + 2 / 3 + 1) / 3, (1 / 2 + 1 + 0) / 3
    scores = metrics.segmentation(true, said, list("abcd"), np.array([0, 0, 1]), parts, np.arange(3), [None] * 3)
    assert scores["instance_miou"] == pytest.approx((first + second + 1) / 3)
    assert scores["class_miou"] == pytest.approx(((first + second) / 2 + 1) / 2)
    assert scores["accuracy"] == pytest.approx(5 / 7)
    alone = metrics.segmentation(true[:1], said[:1], list("abcd"), np.array([0]), None, np.arange(1), [None])
    assert alone["instance_miou"] == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_a_gain_must_be_large_and_steady():
    before = np.full(20, 0.5)
    assert clearly_better(before / 2, before, price=0.15)
    assert not clearly_better(before * 0.9, before, price=0.15)
    assert not clearly_better(np.resize([0, 0, 0.2], 20), before / 5, price=0.15)


def test_gaps_in_the_numbers_of_areas_change_no_interval():
    """An area with no labelled point leaves a gap, which must not join areas of different scenes into one."""
    rng = np.random.default_rng(0)
    true, said = rng.integers(2, size=(2, 3, 80))
    areas = np.arange(4).repeat(20)

    def intervals(numbers):
        scores = metrics.segmentation(list(true), list(said), [0, 1], np.zeros(3), None, np.arange(3), [numbers] * 3)
        return scores["intervals"]

    assert intervals(2 * areas) == intervals(areas)


def test_a_free_change_must_gain_something_that_matters():
    assert clearly_better(np.full(200, 0.17), np.full(200, 0.2), price=0)
    assert not clearly_better(np.full(200, 1e-6), np.full(200, 1e-4), price=0)


def test_two_sets_of_few_that_come_right_may_be_luck():
    before = np.array([2.0, 2.0] + [0] * 16)
    assert not clearly_better(before * np.resize([0, 0.5], 18), before, price=0.15)
