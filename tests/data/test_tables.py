"""Text columns, empty cells, ranges of columns, and the formats of cytometry, chemistry and data frames."""

import gzip
import warnings

import numpy as np
import pytest

import minstats as ms
from minstats.data import Schema, limits, read_for_prediction

pytestmark = pytest.mark.filterwarnings("error")
VALUES = [[0.5, 10], [1.5, 20], [2.5, 35]]
TEXT = "CD3,CD4\n0.5,10\n1.5,20\n2.5,35\n"


def write_fcs(path):
    import flowio

    with path.open("wb") as file:
        flowio.create_fcs(file, np.c_[VALUES, [1, 2, 3]].ravel().tolist(), ["FL1", "CD4", "Time"], ["CD3", "", ""])


def write_parquet(path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"CD3": [0.5, 1.5, 2.5], "CD4": [10, 20, 35]}), path)


def write_xlsx(path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [[], ["CD3", "CD4"], *VALUES]:
        book.active.append(row)
    book.save(path)


WRITERS = {
    "a.fcs": write_fcs,
    "a.parquet": write_parquet,
    "a.xlsx": write_xlsx,
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "a.data": lambda path: path.write_text(TEXT),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    with warnings.catch_warnings(action="ignore"):  # Of the time.
        cloud = ms.read_cloud(tmp_path / name)
    assert (cloud.channels, cloud.points.tolist()) == (("CD3", "CD4"), VALUES)


@pytest.mark.parametrize("name", list(WRITERS)[:4])
def test_a_cut_file_is_refused_in_plain_words(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ms.MinstatsError, match="damaged"):
        ms.read_cloud(path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx"])
def test_a_file_that_unpacks_to_too_much_is_refused(tmp_path, name, monkeypatch):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(ms.MinstatsError, match="unpacks to more"):
        ms.read_cloud(tmp_path / name)


@pytest.mark.parametrize("comment", ["", "water", "3", "-76.4 0.1 0.2 0.3", 'name="a b" energy=-2'])
@pytest.mark.parametrize(("o", "h"), [("O", "H"), ("8", "1")])
def test_a_molecule(tmp_path, write, comment, o, h):
    write("a.xyz", f"3\r\n{comment}\r\n{o} 0 0 0.1\r\n {h}\t0 0.8 -0.5\r\n{h} 0 -0.8 -5*^-1\r\n\r\n")
    cloud = ms.read_cloud(tmp_path / "a.xyz", channels=["x", "y", "z", f"element={o}", f"element={h}"])
    assert cloud.points.tolist() == [[0, 0, 0.1, 1, 0], [0, 0.8, -0.5, 0, 1], [0, -0.8, -0.5, 0, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("2\n\nH 0 0 0\n", "truncated"), ("1\n\nH 0 0 0\nH 0 0 1\n", "more atoms"), ("1\n\nH 0 0 0\n" * 2, "several")],
)
def test_a_molecule_must_have_the_atoms_that_it_declares(tmp_path, text, cause):
    (tmp_path / "a.xyz").write_text(text)
    with pytest.raises(ms.MinstatsError, match=cause):
        ms.read_cloud(tmp_path / "a.xyz")


def test_text_is_encoded_alike_in_every_file_and_an_unseen_value_is_named(tmp_path):
    for path, elements in {"u/train/a": "CCHH", "v/train/b": ["Na", "Cl", "Cl", "H"], "u/test/c": "HXCC"}.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / f"{path}.xyz").write_text("4\n\n" + "".join(f"{e} {i} 0 0\n" for i, e in enumerate(elements)))
    for _ in ("parsed", "cached"):
        data = ms.load_dataset(tmp_path)
        assert data.channels[3:] == ("element=C", "element=Cl", "element=H", "element=Na")
        assert [cloud[:, 3:].argmax(axis=1).tolist() for cloud in data.train.clouds] == [[0, 0, 2, 2], [3, 1, 1, 2]]
    with pytest.warns(ms.MinstatsWarning, match="element that training did not see .* 'X'"):
        (cloud,), _ = read_for_prediction(tmp_path / "u/test/c.xyz", data.channels)
        np.testing.assert_array_equal(data.test.clouds[0], cloud)
    assert cloud[:2, 3:].tolist() == [[0, 0, 1, 0], [0, 0, 0, 0]]


def long_table(path, columns):
    rng = np.random.default_rng(0)
    rows = [[f"s{i}", i % 2, rng.normal(), *(f(i, j) for f in columns.values())] for i in range(24) for j in range(6)]
    path.write_text("\n".join(",".join(map(str, row)) for row in [["set", "label", "a", *columns], *rows]))
    return path


def test_text_that_names_a_point_a_set_or_the_label_is_no_feature(tmp_path):
    columns = {
        "kind": lambda i, j: "TB"[j % 2],
        "barcode": lambda i, j: f"c{i}_{j}",
        "tube": lambda i, j: f"t{i}",
        "subtype": lambda i, j: f"M{i % 4}",
    }
    with pytest.warns(ms.MinstatsWarning, match=r"barcode, tube \(name or id\), subtype \(copy of the label\)"):
        data = ms.load_dataset(long_table(tmp_path / "a.csv", columns), set_column="set")
    assert data.channels == ("a", "kind=B", "kind=T")


def test_letter_case_makes_no_other_level_of_a_word_but_of_a_code(tmp_path):
    columns = {
        "size": lambda i, j: ["big", "small", "small", "Small", "BIG", "big"][j],
        "gene": lambda i, j: ["Aa", "aa"][j % 2],
    }
    data = ms.load_dataset(long_table(tmp_path / "a.csv", columns), set_column="set")
    assert data.channels == ("a", "size=big", "size=small", "gene=Aa", "gene=aa")
    assert data.train.clouds[0][:, 1:3].tolist() == [[1, 0], [0, 1], [0, 1], [0, 1], [1, 0], [1, 0]]


def test_a_column_that_was_text_in_training_stays_text(tmp_path):
    (tmp_path / "a.csv").write_text("a,dose\n1,5%\n2,10%\n")
    (cloud,), _ = read_for_prediction(tmp_path / "a.csv", ["a", "dose=10%", "dose=5%"])
    assert cloud.tolist() == [[1, 0, 1], [2, 1, 0]]


def test_an_empty_cell_takes_the_median_of_its_set_or_else_of_training(tmp_path):
    def cell(i, j):
        return "" if (i, j) == (3, 0) else "NA" if i == 5 else [1.5, 2.5, 0.25, 7.5, 0.75, 9.5][j] + i % 3

    with pytest.warns(ms.MinstatsWarning, match="filled 7 empty cells with their column's median: 7 in b"):
        data = ms.load_dataset(long_table(tmp_path / "a.csv", {"b": cell}), set_column="set")
        clouds = data.train.clouds
    assert (
        clouds[3][0, 1] == 2.5
        and (clouds[5][:, 1] == data.schema.medians["b"]).all()
        and 2 < data.schema.medians["b"] < 4
    )


@pytest.mark.parametrize("axis", "xyz")
def test_a_set_with_no_value_in_a_coordinate_is_refused_and_not_flattened(tmp_path, axis):
    def cell(i, j):
        return "" if i == 5 else [1.5, 2.5, 0.25, 7.5, 0.75, 9.5][j] + i % 3

    path = long_table(tmp_path / "a.csv", {axis: cell})
    with pytest.raises(ms.MinstatsError, match=f"column '{axis}' is empty"):
        _ = ms.load_dataset(path, set_column="set").train
    with pytest.raises(ms.MinstatsError, match=f"column '{axis}' is empty"):
        read_for_prediction(path, Schema(("a", axis), {axis: 1.0}), set_column="set")
    assert axis not in ms.load_dataset(path, set_column="set", exclude=[axis]).channels


def test_a_column_of_nothing_but_na_gives_no_channel(tmp_path):
    path = long_table(tmp_path / "a.csv", {"b": lambda i, j: "NA"})
    with pytest.warns(ms.MinstatsWarning, match=r"b \(no measurement\)"):
        assert ms.load_dataset(path, set_column="set").channels == ("a",)


def test_a_mostly_empty_column_is_refused_and_can_be_excluded(tmp_path):
    path = long_table(tmp_path / "a.csv", {"b": lambda i, j: "" if j > 1 else j + 0.5})
    with pytest.raises(ms.MinstatsError, match="96 of 144 rows, too many to fill"):
        ms.load_dataset(path, set_column="set")
    assert ms.load_dataset(path, set_column="set", exclude=["B"]).channels == ("a",)
    with pytest.raises(ms.MinstatsError, match="no column 'c' to exclude"):
        ms.load_dataset(path, set_column="set", exclude=["b", "c"])


@pytest.mark.parametrize("features", [["4-6"], ["FSC-A-CD-4"], ["fsc-a:5", "6"], ["a..CD-4"]])
def test_ranges_of_columns(tmp_path, features):
    path = long_table(tmp_path / "a.csv", dict.fromkeys(["FSC-A", "SSC-A", "CD-4", "z2"], lambda i, j: j / 7))
    with warnings.catch_warnings(action="ignore"):
        data = ms.load_dataset(path, set_column="set", features=features, exclude=["a", "5"])
    assert data.channels == ("FSC-A", "CD-4")
