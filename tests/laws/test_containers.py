"""The same data gives the same input as arrays, lists, frames or files. So do the labels, in any container."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms
from tests.laws.studies import ESTIMATORS, fitted, net_input, studies, tiny_settings

pytestmark = pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")


def with_decimals(frame):
    """As a database gives its numbers."""
    numbers = frame.select_dtypes(float)
    return frame.assign(**{name: [Decimal(str(value)) for value in numbers[name]] for name in numbers})


FRAMES = {
    "pandas": lambda frame: frame,
    "nullable types": pd.DataFrame.convert_dtypes,
    "objects": lambda frame: frame.astype(object),
    "decimals": with_decimals,
    "polars": lambda frame: pl.from_pandas(frame),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
ARRAYS = {"lists": np.ndarray.tolist, "columns first in memory": np.asfortranarray, "nameless frames": pd.DataFrame}
FILES = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".parquet": lambda frame, path: frame.to_parquet(path, index=False),
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False),
}
LABELS = {
    "tuple": tuple,
    "array": np.array,
    "column": lambda labels: np.array(labels, object)[:, None],
    "series": lambda labels: pd.Series(labels, index=np.arange(len(labels))[::-1]),
    "categorical series": lambda labels: pd.Series(labels, dtype="category"),
    "frame": lambda labels: pd.DataFrame({"label": labels}),
    "polars series": pl.Series,
    "polars frame": lambda labels: pl.DataFrame({"label": labels}),
    "arrow array": pa.array,
}


def from_files(study, suffix, is_long, folder):
    if is_long:
        FILES[suffix](study.table, folder / f"study{suffix}")
        return ms.load_dataset(folder / f"study{suffix}", set_column="patient", task=study.task)
    (folder / "study").mkdir()
    for patient, own in study.table.groupby("patient"):
        FILES[suffix](own.drop(columns="patient"), folder / "study" / f"{patient}{suffix}")
    return ms.load_dataset(folder / "study", task=study.task)


@pytest.mark.parametrize("task", ESTIMATORS)
@settings(max_examples=20)
@given(
    data=st.data(),
    chosen=tiny_settings(),
    container=st.sampled_from([*FRAMES, *FILES, *ARRAYS]),
    of_labels=st.sampled_from(list(LABELS)),
)
def test_any_container_gives_the_same_input_and_labels(tmp_path_factory, task, data, chosen, container, of_labels):
    study = data.draw(studies(task))
    if data.draw(st.booleans()):  # A column of text that one set leaves empty, and gaps among its numbers.
        first, rows = study.table.patient == "p00", np.arange(len(study.table))
        study.table["tube"] = pd.Series(np.where(rows % 3, "glass", "plastic")).mask(first)
        study.table["volume"] = pd.Series(np.sin(rows).round(3)).mask((rows == len(rows) - 1) | first & (rows < 8))
    usual = ms.load_dataset(study.table, set_column="patient", task=task)
    expected, arrays = fitted(task, chosen, usual), usual.train.clouds

    labels = LABELS[of_labels]
    labels = list(map(labels, study.labels())) if task == "segment" else labels(study.labels())
    model = ESTIMATORS[task](**chosen)
    if container in FRAMES:
        sets = list(map(FRAMES[container], study.frames()))
        assert set(model.fit(sets, labels).channels_) == set(usual.channels)
        model.fit(sets, labels, channels=usual.channels)
    elif container in ARRAYS:
        sets = list(map(ARRAYS[container], arrays))
        model.fit(sets, labels, channels=usual.channels)
    else:
        folder = tmp_path_factory.mktemp("tables")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MINSTATS_CACHE", str(folder / "cache"))
            dataset = from_files(study, container, data.draw(st.booleans()), folder)
            sets = dataset.train.clouds
        assert list(map(np.ndarray.tolist, map(np.asarray, dataset.train.labels))) == study.labels()
        model.fit(sets, labels, channels=dataset.channels)

    np.testing.assert_equal(net_input(model, arrays), net_input(expected, arrays))
    np.testing.assert_equal(model.predict(sets), expected.predict(arrays))
    np.testing.assert_equal(model.predict(sets[:1]), expected.predict(arrays[:1]))


@pytest.mark.parametrize("task", ESTIMATORS)
@pytest.mark.parametrize("keyword", ["labels", "groups", "sample_weight", "categories"])
def test_a_dict_is_refused_since_its_keys_would_be_taken_for_its_values(task, keyword):
    clouds = np.random.default_rng(0).normal(size=(4, 6, 2))
    labels = [[0, 1] * 3] * 4 if task == "segment" else [0, 1, 0, 1]
    given = {"labels": labels} | {keyword: dict(enumerate(labels if keyword == "labels" else [1, 1, 2, 2]))}
    with pytest.raises(ms.MinstatsError, match="not a dict"):
        ESTIMATORS[task](epochs=1, width=4).fit(clouds, **given)
