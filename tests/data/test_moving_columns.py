"""Clocks that pause or overlap, measurements in whole steps, and label files with gaps."""

import numpy as np
import pytest

from minstats.data import load_dataset, read_cloud

pytestmark = pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")


def channels_with(name, values, tmp_path):
    rng = np.random.default_rng(0)
    rows = [f"s{i},{rng.normal()},{v},{'ab'[i // 10]}\n" for i in range(20) for v in values(i, rng)]
    (tmp_path / "t.csv").write_text(f"s,u,{name},label\n" + "".join(rows))
    return load_dataset(tmp_path / "t.csv", set_column="s").channels


@pytest.mark.parametrize(
    "values",
    [
        lambda i, rng: 1.7e9 + 600 * i + rng.uniform(0, 60, 30),
        lambda i, rng: 50 * i + np.sort(rng.uniform(0, 60, 30)),
        lambda i, rng: rng.permutation(500 * i + np.arange(30) // 2),
    ],
    ids=["pauses", "overlaps", "pairs"],
)
def test_a_column_that_moves_on_from_set_to_set_is_no_feature(values, tmp_path):
    assert channels_with("q", values, tmp_path) == ("u",)


@pytest.mark.parametrize(
    ("name", "values"), [("q", lambda i, rng: rng.normal(9 * (i // 10), 1, 30)), ("depth", lambda i, rng: range(30))]
)
def test_a_measurement_that_differs_by_class_or_goes_in_steps_stays(name, values, tmp_path):
    assert channels_with(name, values, tmp_path) == ("u", name)


def test_an_empty_line_in_a_label_file_is_an_unlabelled_point(tmp_path):
    np.savetxt(tmp_path / "a.xyz", np.arange(12.0).reshape(4, 3))
    (tmp_path / "a.seg").write_text("1\n\n2\n\n")
    assert read_cloud(tmp_path / "a.xyz").labels.tolist() == [1, -1, 2, -1]
