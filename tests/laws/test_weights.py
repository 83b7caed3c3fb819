"""A set of weight 0 has no effect."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.laws.labelled_sets import TINY, Study, behaviour, examples, for_each_task, pipelines, studies

pytestmark = [pytest.mark.usefixtures("quick_fits"), pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")]
SPLITS = [{"holdout": 0.3}, {"holdout": 0}, {"folds": 2}]


@st.composite
def with_weightless_sets(draw, estimator, study, weights):
    """The study and its weights among some sets of weight 0, and the places that the study's sets then have."""
    others = draw(studies(estimator, 1, 6))
    factor, placeholder = draw(st.sampled_from([1, 1000, np.nan])), draw(st.sampled_from([0, -999]))
    labels = [0 * label + placeholder for label in others.labels]
    mixed = study + Study([factor * cloud for cloud in others.clouds], labels)
    is_real = np.array(draw(st.permutations([True] * len(study) + [False] * len(others))))
    order = np.argsort(np.argsort(~is_real, kind="stable"))
    return mixed.take(order), np.r_[weights, np.zeros(len(others))][order], np.flatnonzero(is_real)


@for_each_task
@examples(4)
@given(data=st.data(), settings=pipelines() | st.just(TINY), split=st.sampled_from(SPLITS))
def test_a_set_of_weight_zero_has_no_effect(estimator, data, settings, split):
    study, test = data.draw(studies(estimator)), data.draw(studies(estimator, 6, 6))
    weights = data.draw(st.lists(st.integers(1, 3), min_size=len(study), max_size=len(study)))
    mixed, mixed_weights, places = data.draw(with_weightless_sets(estimator, study, weights))
    plain = study.fit(estimator(**settings | split), sample_weight=weights)
    model = mixed.fit(estimator(**settings | split), sample_weight=mixed_weights)
    assert behaviour(model, test.clouds) == behaviour(plain, test.clouds)

    # A set still goes by its place among all that were given.
    assert model.held_out_ == places[plain.held_out_].tolist()
    for row, plain_row in zip(model.validation_sets_ or (), plain.validation_sets_ or (), strict=True):
        assert row["index"] == places[plain_row["index"]] and row["set"] == f"set {row['index']}"

    mixed, mixed_weights, _ = data.draw(with_weightless_sets(estimator, test, np.ones(len(test))))
    assert model.score(mixed.clouds, mixed.labels, sample_weight=mixed_weights) == model.score(test.clouds, test.labels)
