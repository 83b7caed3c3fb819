"""Data frames, as a long table, as a sheet, and as a list of sets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import minstats as ms

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


def test_a_long_frame_and_its_sheet_keep_their_types(frame):
    cells = frame({"s": ["007", "7"] * 2, "a": [1, 2, 3, 4], "wet": ["5%", "50%"] * 2, "on": [True, False] * 2})
    sheet = frame({"who": ["7", "007"], "site": ["2", "1"], "age": [30, 40], "label": ["ill", "well"]})
    data = ms.load_dataset(cells, set_column="s", labels=sheet, covariates="site,age")
    assert data.channels == ("a", "on", "wet", "site=1", "site=2", "age")
    assert data.train.labels.tolist() == ["well", "ill"]
    assert [cloud[0].tolist() for cloud in data.train.clouds] == [[1, 1, 0.05, 1, 0, 40], [2, 0, 0.5, 0, 1, 30]]


def test_a_null_is_an_empty_cell(frame):
    cells = frame(
        {"s": [1] * 4 + [2], "a": [1, None, 3, 8, 5], "k": ["u", "u", None, "v", "v"], "label": [0] * 4 + [1]}
    )
    with pytest.warns(ms.MinstatsWarning, match="filled 1 empty"):
        clouds = ms.load_dataset(cells, set_column="s").train.clouds
    assert clouds[0].tolist() == [[1, 1, 0], [3, 1, 0], [3, 0, 0], [8, 0, 1]]


def test_a_named_index_is_a_column():
    cells = pd.DataFrame({"s": list("aabb"), "v": [1.5, 2, 3, 4]}).set_index("s")
    sheet = pd.DataFrame({"s": ["b", "a"], "label": ["ill", "well"]}).set_index("s")
    assert ms.load_dataset(cells, set_column="s", labels=sheet).train.labels.tolist() == ["well", "ill"]


def test_numbers_as_objects_are_numbers_and_as_categories_are_not():
    cells = pd.DataFrame({"s": [1, 2] * 2, "a": [0.5, 2] * 2, "b": [3, 4, 4, 3], "label": ["ill", "well"] * 2})
    data = ms.load_dataset(cells.astype({"a": object, "b": "category"}), set_column="s")
    assert (data.channels, data.train.clouds[1].tolist()) == (("a", "b=3", "b=4"), [[2, 0, 1], [2, 1, 0]])
    with pytest.raises(ms.MinstatsError, match="two of its columns have one name"):
        ms.load_dataset(cells[["s", "a", "a", "label"]], set_column="s")


def sets(frame, order=("z", "kind", "x", "y"), seed=0):
    rng, frames = np.random.default_rng(seed), []
    for i in range(24):
        columns = dict(zip("xyz", rng.normal(size=(3, 20)) * [[1], [1], [1 + 4 * (i % 2)]], strict=True))
        columns |= {"kind": rng.choice(["B", "T"], 20).tolist(), "who": [f"p{i}"] * 20, "ill": [i % 2] * 20}
        frames.append(frame({name: columns[name] for name in order}))
    return frames, np.arange(24) % 2


def test_a_list_of_frames_is_matched_by_name_even_after_saving(frame, tmp_path):
    frames, labels = sets(frame)
    model = ms.SetClassifier(epochs=1, width=4).fit(frames, labels, validation=sets(frame, ["kind", *"xyz"], seed=1))
    assert model.schema_.channels == tuple(model.channels_) == ("z", "kind=B", "kind=T", "x", "y")
    arrays = [np.c_[f["z"], f["kind"] == "B", f["kind"] == "T", f["x"], f["y"]] for f in frames]
    model.save(tmp_path / "model.safetensors")
    loaded = ms.load(tmp_path / "model.safetensors")
    assert loaded.schema_ == model.schema_ and loaded.metadata_ == {}
    reordered = sets(frame, ["y", "x", "z", "kind"])[0]
    np.testing.assert_array_equal(loaded.predict_proba(reordered), model.predict_proba(arrays))
    with pytest.raises(ms.MinstatsError, match=r"set 0: .*lacks kind"):
        loaded.predict(sets(frame, "xyz")[0])


def test_the_names_and_labels_that_a_groupby_leaves_in_are_no_features(frame):
    frames, labels = sets(frame, ["who", "ill", *"xyz"])
    with pytest.warns(ms.MinstatsWarning, match=r"who \(name or id\), ill \(copy of the label\)"):
        assert ms.SetClassifier(epochs=1, width=4).fit(frames, labels).schema_.channels == ("x", "y", "z")


def test_a_model_of_named_arrays_matches_frames_and_nameless_frames_are_arrays():
    frames, labels = sets(pd.DataFrame, "xyz")
    arrays = [own.to_numpy() for own in frames]
    model = ms.SetClassifier(epochs=1, width=4).fit(arrays, labels, channels=["X", "Y", "Z"])
    for same in (iter(sets(pd.DataFrame, "zyx")[0]), list(map(pd.DataFrame, arrays))):
        np.testing.assert_array_equal(model.predict_proba(same), model.predict_proba(arrays))


def test_a_segmenter_takes_frames_that_still_hold_their_labels():
    frames = [own.assign(side=np.where(own.z > 0, "up", "down")) for own in sets(pd.DataFrame, "xyz")[0]]
    with pytest.warns(ms.MinstatsWarning, match=r"side \(copy of the label\); `channels`"):
        model = ms.SetSegmenter(epochs=1, width=4).fit(frames, [own.side for own in frames])
    assert model.channels_ == ("x", "y", "z") and len(model.predict(frames[:1])[0]) == 20


def test_numbered_columns_go_by_their_numbers():
    frames, labels = sets(pd.DataFrame, "xyz")
    frames = [own.set_axis([0, 1, 2], axis=1) for own in frames]
    for channels in (None, ["0", "1", "2"]):
        model = ms.SetClassifier(epochs=1, width=4).fit(frames, labels, channels=channels)
        reordered = [own[[2, 0, 1]] for own in frames]
        np.testing.assert_array_equal(model.predict_proba(reordered), model.predict_proba(frames))
