"""A set gets the same answer alone as beside others."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.laws.labelled_sets import answers, examples, for_each_task, pipelines, studies

pytestmark = pytest.mark.usefixtures("quick_fits")
ODD_COMPANY = [
    lambda cloud: cloud[4:5],
    lambda cloud: 0 * cloud,
    lambda cloud: 1000 * cloud,
    lambda cloud: np.vstack([cloud + shift for shift in range(12)]),
]


@for_each_task
@examples(6)
@given(data=st.data(), settings=pipelines())
def test_a_set_gets_the_same_answer_alone_as_beside_others(estimator, data, settings):
    model = data.draw(studies(estimator)).fit(estimator(dtype="float64", **settings))
    clouds = data.draw(studies(estimator, 4, 4)).clouds
    clouds += [clouds[0], clouds[1][:30], clouds[2][:30], *(odd(clouds[3]) for odd in ODD_COMPANY)]
    clouds = data.draw(st.permutations(clouds))
    for cloud, in_company in zip(clouds, answers(model, clouds), strict=True):
        np.testing.assert_allclose(answers(model, [cloud])[0], in_company, rtol=1e-6, atol=1e-9)
