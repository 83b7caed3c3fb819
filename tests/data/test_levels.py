"""Which values of a column of text become channels."""

import numpy as np
import pandas as pd
import pytest

import minstats as ms
from minstats.data.columns.levels import MOST_LEVELS

pytestmark = pytest.mark.filterwarnings("error")
SETS, SIZE = 60, 150
SET = np.repeat(np.arange(SETS), SIZE)


def table(**columns):
    noise = np.random.default_rng(0).normal(size=len(SET))
    return pd.DataFrame({"set": SET, "label": SET % 2, "a": noise, **columns})


def test_many_categories_keep_their_commonest_and_pool_the_rest():
    numbers = np.random.default_rng(0).geometric(0.01, len(SET))
    cells = table(aisle=[f"aisle {number}" for number in numbers])
    cells.loc[0, "aisle"] = None
    with pytest.warns(ms.MinstatsWarning, match=r"pooled as \(other\): aisle"):
        data = ms.load_dataset(cells, set_column="set")
    *kept, other = (channel.removeprefix("aisle=") for channel in data.channels[1:])
    counts = cells.aisle.value_counts()
    assert (len(kept), other) == (MOST_LEVELS, "(other)")
    assert counts[kept].min() >= counts.drop(kept).max()
    one_hot = np.concatenate(data.train.clouds)[:, 1:]
    assert one_hot.sum(axis=0).tolist() == [*counts[kept], counts.drop(kept).sum()]
    assert not one_hot[0].any()

    new = ms.load_dataset(cells.assign(aisle="a new aisle"), schema=data.schema).train
    assert new.clouds[0][0, 1:].tolist() == [0] * MOST_LEVELS + [1]


@pytest.mark.parametrize("channels", [None, ["a", "remark", "donor"]])
def test_a_value_of_one_set_or_of_one_group_is_not_in_the_model_file(tmp_path, channels):
    remark = np.where(SET == 7, "lives at 3 Elm Road", np.where(np.arange(len(SET)) % 2, "fine", "redone"))
    cells = table(remark=remark, donor=[f"Ann Lee {number}" for number in SET // 6])
    frames = [own[["a", "remark", "donor"]] for _, own in cells.groupby("set")]
    model = ms.SetClassifier(epochs=1, width=4)
    with pytest.warns(ms.MinstatsWarning, match="pooled|name or id"):
        model.fit(frames, np.arange(SETS) % 2, groups=np.arange(SETS) // 6, channels=channels)
    model.save(tmp_path / "model")
    assert model.channels_[:4] == ("a", "remark=fine", "remark=redone", "remark=(other)")
    content = (tmp_path / "model").read_bytes()
    assert b"redone" in content and b"Elm Road" not in content and b"Ann Lee" not in content


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([f"cell {number}" for number in range(SIZE)] * SETS, "name or id"),
        (np.resize(pd.date_range("2024-01-01", periods=9), len(SET)), "date"),
        (np.resize(["01/02/2024", "13/02/2024"], len(SET)), "date"),
    ],
    ids=["numbered rows", "timestamps", "written dates"],
)
def test_text_that_recurs_may_still_be_no_category(values, reason):
    with pytest.warns(ms.MinstatsWarning, match=rf"b \({reason}\)"):
        assert ms.load_dataset(table(b=values), set_column="set").channels == ("a",)


@pytest.mark.parametrize("is_long", [True, False])
def test_a_word_among_a_frames_measurements_is_named(is_long):
    cells = table()
    frames = [own[["a"]] for _, own in cells.groupby("set")]
    frames[3] = frames[3].assign(a=["<0.1", *frames[3].a[1:]])
    with pytest.raises(ms.MinstatsError, match=r"'a' holds '<0\.1'"):
        if is_long:
            ms.load_dataset(cells.assign(a=pd.concat(frames).a), set_column="set")
        else:
            ms.SetClassifier(epochs=1, width=4).fit(frames, np.arange(SETS) % 2)
