"""Every row of a table is loaded, unless it is plainly a total."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms
from tests.laws.studies import ESTIMATORS, studies

pytestmark = pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
# Names of measurements that sound like a spreadsheet's summaries.
TESTS = ["cell count", "total protein", "mean BP", "max flow", "cholesterol, total", "count", "mean", "Max", "pulse"]
TOTALS = ["Total", "TOTAL:", "Grand Total", "Subtotal", "Sum", "Mean"]


@pytest.mark.parametrize("task", ESTIMATORS)
@settings(max_examples=30)
@given(
    data=st.data(),
    tests=st.lists(st.sampled_from(TESTS), min_size=2, max_size=5, unique=True),
    largest=st.sampled_from([3, 10, 1000]),
    separator=st.sampled_from([",", ";", "\t"]),
)
def test_every_row_is_loaded_unless_it_is_plainly_a_total(tmp_path_factory, task, data, tests, largest, separator):
    table = data.draw(studies(task)).table[["patient", "label"]].astype({"label": str})
    rng = np.random.default_rng(len(table))
    # Small whole numbers often equal a sum, a mean or an extreme of the rows above them.
    table = table.assign(test=np.resize(tests, len(table)), value=rng.integers(largest, size=len(table)))
    totals = data.draw(st.dictionaries(st.integers(1, len(table)), st.sampled_from(TOTALS), max_size=2))
    rows = table.to_dict("records")
    for place, word in sorted(totals.items(), reverse=True):
        rows.insert(place, {"patient": word, "value": table.value[:place].sum()})

    folder = tmp_path_factory.mktemp("tables")
    pd.DataFrame(rows).to_csv(folder / "study.csv", sep=separator, index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINSTATS_CACHE", str(folder / "cache"))
        loaded = ms.load_dataset(folder / "study.csv", set_column="patient", task=task, features="value").train
    expected = [own.value.tolist() for _, own in table.groupby("patient", sort=False)]
    assert [cloud[:, 0].tolist() for cloud in loaded.clouds] == expected
