"""What `predict` writes, and what it leaves alone."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import minstats as ms


def rows_of(path, **form):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **form))


@pytest.fixture
def site(minstats, scans):
    return shutil.copytree(scans / "rod/test", Path("site"))


@pytest.fixture(params=[("classifier", "predictions.csv"), ("segmenter", "0.labelled.ply")], ids=lambda pair: pair[0])
def model_and_output(request):
    return request.getfixturevalue(request.param[0]), Path("out", request.param[1])


def test_its_own_output_is_replaced_until_the_user_changes_it(minstats, model_and_output, site):
    model, output = model_and_output
    command = ["predict", model, "site/0.xyz", "--out", "out"]
    assert minstats(*command).status == 0
    first = output.read_bytes()
    shutil.copy(site / "1.xyz", site / "0.xyz")
    assert minstats(*command).status == 0
    assert output.read_bytes() != first

    output.write_bytes(changed := output.read_bytes() + b"checked\n")
    outcome = minstats(*command)
    assert (outcome.status, outcome.out) == (1, "") and "has changed since" in outcome.err
    assert output.read_bytes() == changed


def test_a_file_of_the_users_is_refused_before_predicting(minstats, model_and_output, site, monkeypatch):
    model, output = model_and_output
    output.parent.mkdir()
    output.write_text("mine")
    monkeypatch.setattr(ms.SetClassifier, "predict_proba", pytest.fail)
    monkeypatch.setattr(ms.SetSegmenter, "predict", pytest.fail)
    assert "minstats did not write it" in minstats("predict", model, "site/0.xyz", "--out", "out").err
    assert "is not a folder" in minstats("predict", model, "site/0.xyz", "--out", output).err
    assert output.read_text() == "mine"


def test_an_input_is_never_replaced_even_if_it_is_an_earlier_output(minstats, segmenter, site):
    minstats("predict", segmenter, "site/0.xyz", "--out", site)
    outcome = minstats("predict", segmenter, "site/0.xyz", "site/../site/0.labelled.ply", "--out", site)
    assert outcome.errors() == [
        f"error: {site / '0.labelled.ply'}: is an input, and the output would replace it; pass another --out"
    ]
    assert (site / "0.labelled.labelled.ply").exists()


def test_only_its_own_outputs_are_skipped_and_it_says_so(minstats, model_and_output, site):
    model, output = model_and_output
    (site / "1.xyz").rename(site / "tree.labelled.xyz")
    for _ in range(2):
        outcome = minstats("predict", model, site, "--out", site / "out", "--json")
        assert [Path(result["path"]).name for result in outcome.objects()] == ["0.xyz", "2.xyz", "tree.labelled.xyz"]
    assert outcome.status == 0 and f"skipped earlier outputs of predict: {output}" in outcome.err


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_tables_columns_come_back_as_written(minstats, segmenter, separator, mark):
    header = ["Z (m)", "Room", "well", "cell_id", "Y", "X", "Predicted", "remark"]
    rows = [
        [
            f"{i % 2}",
            f"{i // 20:02d}",
            f"{i:04d}",
            f"{864691135000000001 + i}",
            f"-0{mark}{i}0",
            f"{i}e-2",
            "old",
            "a b",
        ]
        for i in range(40)
    ]
    rows[3][-1], rows[4][-1], rows[5][-1] = "=1+1", "", 'say "a,b;c"'
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["Survey of March"], header, *rows[:9], [], *rows[9:]])
    outcome = minstats("predict", segmenter, "t.csv", "--set-column", "room")
    assert outcome.status == 0 and "the new one is named predicted_2" in outcome.err
    assert outcome.err.count("skipped above the table") == 1
    rows[3][-1] = "'=1+1"
    labelled = [[*row, ["floor", "roof"][i % 2]] for i, row in enumerate(rows)]
    assert [row[:9] for row in rows_of("predictions/t.labelled.csv")] == [[*header, "predicted_2"], *labelled]


def test_a_table_without_a_header_gets_the_names_that_it_was_read_with(minstats, segmenter):
    Path("t.txt").write_text("".join(f"007  0.{i}0 0.5 {i % 2}\n" for i in range(8)))
    minstats("predict", segmenter, "t.txt", "--columns", "id,x,y,z", "--set-column", "id")
    header, _, second, *_ = rows_of("predictions/t.labelled.csv")
    assert (header[:5], second[:4]) == (["id", "x", "y", "z", "predicted"], ["007", "0.10", "0.5", "1"])


def test_a_nameless_column_stays_and_a_row_of_totals_shifts_no_label(minstats, segmenter):
    rows = [f"{i},a,{i},0.50,{i % 2}," for i in range(8)]
    Path("t.csv").write_text("\n".join([",room,x,y,z,", *rows, ",Total,28,4.00,4,"]))
    assert minstats("predict", segmenter, "t.csv", "--set-column", "room").status == 0
    header, *written = rows_of("predictions/t.labelled.csv")
    assert header[:6] == ["", "room", "x", "y", "z", "predicted"]
    assert [row[:5] for row in written] == [row.split(",")[:-1] for row in rows]


def test_an_arrays_columns_keep_their_digits(minstats, segmenter):
    fields = [("room", "i8"), ("x", "f4"), ("y", "f8"), ("z", "u1")]
    np.save("t.npy", np.array([(864691135000000001, 0.1, i / 3, i % 2) for i in range(8)], dtype=fields))
    minstats("predict", segmenter, "t.npy", "--set-column", "room")
    assert rows_of("predictions/t.labelled.csv")[2][:4] == ["864691135000000001", "0.1", repr(1 / 3), "1"]


def test_predicted_numbers_keep_their_digits(minstats):
    rng = np.random.default_rng(0)
    lengths = rng.uniform(1, 3, 20)
    np.save("t.npy", clouds := rng.uniform(-1, 1, (20, 16, 3)) * lengths[:, None, None])
    model = ms.SetRegressor(epochs=1, width=8, normalize="shape+size").fit(clouds, -5412340 + lengths)
    model.save("model.safetensors")
    command = ["predict", "model.safetensors", "t.npy", "--out", "out"]
    expected = model.predict(clouds).tolist()
    assert len(set(expected)) == 20
    assert [float(line.split("\t")[2]) for line in minstats(*command).out.splitlines()] == expected
    assert [result["label"] for result in minstats(*command, "--json").objects()] == expected
    assert [float(row[2]) for row in rows_of("out/predictions.csv")[1:]] == expected
