"""A few wild values in a few training sets hardly change the answers on the rest."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import minstats as ms

pytestmark = pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
SETS, POINTS, WILD_SETS = 100, 40, 3


def light_curves(estimator, seed):
    """The label follows from how widely a set spreads, which is little beside the spread between the sets."""
    rng = np.random.default_rng(seed)
    spreads = np.where(np.arange(SETS) % 2, 0.5, 0.15)
    levels = rng.uniform(15, 19, (SETS, 1))
    values = levels + spreads[:, None] * rng.uniform(-1.5, 1.5, (SETS, POINTS))
    clouds = np.stack([values, rng.lognormal(-3, 0.3, (SETS, POINTS))], axis=2)
    if estimator is ms.SetRegressor:
        return clouds, spreads
    if estimator is ms.SetClassifier:
        return clouds, spreads > 0.3
    return clouds, values > 17


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor, ms.SetSegmenter])
@settings(max_examples=3, phases=[Phase.generate])
@given(
    wild=st.sampled_from([99.99, -9999.0, 1e9]),
    channels=st.sampled_from([[0, 1], [0], [1]]),
    rows=st.integers(1, 3),
    combine=st.sampled_from(["cat", "sum"]),
    seed=st.integers(0, 1000),
)
def test_wild_values_in_a_few_training_sets_hardly_change_the_other_answers(
    estimator, wild, channels, rows, combine, seed
):
    clouds, labels = light_curves(estimator, seed)
    spoilt = clouds.copy()
    spoilt[:WILD_SETS, :rows, channels] = wild

    def scores(training):
        model = estimator(epochs=8, width=16, combine=combine, kernel="blend", holdout=0, rare_points="sample")
        found = model.fit(training, labels, channels=["magnitude", "error"]).evaluate(*light_curves(estimator, 1001))
        headline = "r2" if estimator is ms.SetRegressor else "accuracy"
        return np.array([found[headline], found["net"][headline], found["baseline"][headline]])

    clean = scores(clouds)
    assert clean.min() > 0.8
    assert (scores(spoilt) > clean - 0.1).all()
