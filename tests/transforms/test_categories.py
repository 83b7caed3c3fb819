"""Measurements are scaled within the categories that they depend on."""

import numpy as np

from minstats import transforms as T

RNG = np.random.default_rng(0)


def through(*columns):
    cloud = np.column_stack(columns).astype(float)
    return T.Compose([T.WithinCategory()], coordinates=0).fit([cloud])([cloud]).clouds()[0]


def test_points_with_no_category_keep_their_measurements_on_a_scale_of_their_own():
    test = np.arange(600) % 3
    values = RNG.normal(np.array([7.4, 80, 250_000])[test], np.array([0.04, 15, 50_000])[test])
    found = through(values, test == 0, test == 1)[:, 0]
    for rows in (test == 0, test == 1, test == 2):
        np.testing.assert_allclose([found[rows].mean(), found[rows].std()], [0, 1], atol=0.05)


def test_categories_that_differ_only_in_spread_count_and_an_unrelated_measurement_stays():
    is_wide, unrelated = np.arange(400) % 2 == 0, RNG.normal(5, 3, 400)
    found = through(RNG.normal(0, np.where(is_wide, 100, 1)), unrelated, is_wide, ~is_wide)
    np.testing.assert_allclose([found[is_wide, 0].std(), found[~is_wide, 0].std()], 1, atol=0.05)
    np.testing.assert_array_equal(found[:, 1], unrelated)


def test_a_rare_flag_does_not_join_the_next_column():
    test = np.arange(300) % 3
    values, one_hot = RNG.normal(10.0**test, 0.1), np.eye(3)[test]
    np.testing.assert_array_equal(through(values, np.arange(300) == 2, one_hot)[:, 0], through(values, one_hot)[:, 0])
