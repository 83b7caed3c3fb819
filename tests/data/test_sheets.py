"""Labels, splits, groups and covariates from a sheet."""

import warnings

import numpy as np
import pytest

import minstats as ms
from minstats.data import read_for_prediction

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["007", "b", "é", "d.1"]


@pytest.fixture
def study(tmp_path):
    """Loads four files, whose first value is their number, with a sheet of this text."""
    (tmp_path / "files").mkdir()
    for i, name in enumerate(NAMES):
        (tmp_path / "files" / f"{name}.csv").write_text(f"cd3,cd4\n{i},0.5\n{i}.5,1.5\n")

    def load(text, encoding="utf-8", **options):
        (tmp_path / "files" / "sheet.csv").write_bytes(text.encode(encoding))
        return ms.load_dataset(tmp_path / "files", labels=tmp_path / "files" / "sheet.csv", **options)

    return load


def by_number(split):
    return {int(cloud[0, 0]): label for cloud, label in zip(split.clouds, split.labels.tolist(), strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "name,state\n007,ill\nb,well\né,ill\nd.1,well\n",
        "state;file\r\nill;007.csv\r\n;\r\nwell;B.CSV\r\nill; e\u0301.csv\r\nwell;d.1.csv\r\n",
        "\ufeffStudy of May\n\nfile\tLabel\tnote\n7\till\tx\nb\twell\t\né\till\ty\nd.1\twell\tz\n",
        "files/007.csv ill\nfiles/b.csv well\nfiles/é.csv ill\nfiles/d.1.csv well\n",
        'path,class,note\nC:\\old\\007.csv,ill,"a,\nb"\n./b.csv,well,\n/home/é.csv,ill,\nd.1,well,\nd.1,well,\n',
        '"","name","state"\n"1","007","ill"\n"2","b","well"\n"3","é","ill"\n"4","d.1","well"\n',
    ],
)
def test_a_sheet_is_matched_as_people_write_it(study, text):
    assert by_number(study(text).train) == {0: "ill", 1: "well", 2: "ill", 3: "well"}


def test_a_workbook_and_parquet_are_sheets_too(study, tmp_path):
    import openpyxl
    import pyarrow.parquet

    columns = {"name": NAMES, "dose": [0.5, 1.25, 2.0, 3.5]}
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        data = ms.load_dataset(tmp_path / "files", labels=tmp_path / name)
        assert data.task == "regress" and by_number(data.train) == dict(enumerate(columns["dose"]))


def test_splits_and_groups(study):
    text = "name,label,dataset,donor\n007,0,Train,A\nb,1,train,a\né,0,test,B\nd.1,1,val,C\n"
    data = study(text, groups="donor")
    assert [by_number(split) for split in (data.train, data.test, data.validation)] == [{0: 0, 1: 1}, {2: 0}, {3: 1}]
    assert len(set(data.train.groups)) == 1
    with pytest.warns(ms.MinstatsWarning, match="one value of 'group'"):
        assert len(set(study(text.replace("donor", "group")).train.groups)) == 1


def test_a_lone_column_named_group_is_the_label(study):
    data = study("name,group\n007,case\nb,control\né,case\nd.1,control\n")
    assert by_number(data.train)[1] == "control" and data.train.groups is None


def test_what_has_no_match_is_named(study):
    with pytest.warns(ms.MinstatsWarning) as notes:
        data = study("name,label\ngone,ill\n007,ill\nb,well\né,\n")
    assert by_number(data.train) == {0: "ill", 1: "well"}
    for note, name in zip(notes, ("d.1.csv", "gone", "é.csv"), strict=True):
        assert name in str(note.message)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("name,label\nx,1\ny,2\n", {}, "no column holds the names of the files"),
        ("name,label\nb,1\nb,2\n", {}, "two different rows for 'b'"),
        ("name,a,c\nb,1,x\n", {}, "could be in any of a, c"),
        ("name,mother,label\nb,é,1\né,b,2\n", {}, "both 'name' and 'mother'"),
        ("name,label,split\nb,1,train\né,2,tset\n", {}, "'tset'"),
        ("name,label\nb,1,5\n", {}, "3 cells where 2"),
        ("name,u,v\nb,1,x\né,2,3\n", {"label_column": "u,v"}, "'x', which is not a finite number"),
        ("name,label\nb,1\né,2\n", {"covariates": ["age"]}, "no column 'age'"),
        ("name,label\nb,1\né,2\n", {"covariates": ["label"], "label_column": "label"}, "both the label and"),
    ],
)
def test_an_unclear_sheet_is_refused(study, text, options, cause):
    with warnings.catch_warnings(action="ignore"), pytest.raises(ms.MinstatsError, match=cause):
        _ = study(text, **options).train


def test_several_targets_and_covariates(study, tmp_path):
    text = "name;u;v;age;sex\n007;1,5;10;30;f\nb;2,5;20;;m\né;3;30;50;f\nd.1;4;40;60;m\n"
    with pytest.warns(ms.MinstatsWarning, match="filled 1 empty cells .* 1 in age"):
        data = study(text, label_column=["u", "v"], covariates=["age", "sex"])
        assert by_number(data.train) == {0: [1.5, 10], 1: [2.5, 20], 2: [3, 30], 3: [4, 40]}
    assert (data.targets, data.channels) == (("u", "v"), ("cd3", "cd4", "age", "sex=f", "sex=m"))
    assert sorted(cloud[1].tolist() for cloud in data.train.clouds)[:2] == [[0.5, 1.5, 30, 1, 0], [1.5, 1.5, 50, 0, 1]]

    file, remembered = tmp_path / "files" / "d.1.csv", {"covariates": data.covariates}
    (cloud,), _ = read_for_prediction(file, data.channels, remembered=remembered, labels=file.with_name("sheet.csv"))
    assert cloud[0].tolist() == [3, 0.5, 60, 0, 1]
    with pytest.raises(ms.MinstatsError, match="also needs its age, sex"):
        read_for_prediction(file, data.channels, remembered=remembered)


def test_a_long_table_takes_a_sheet_or_several_targets(tmp_path):
    (tmp_path / "long.csv").write_text("id,a,u,v\np,0,1,2\np,0.5,1,2\nq,1,3,4\nq,1.5,3,4\n")
    (tmp_path / "sheet.csv").write_text("who,label,split\nq,ill,test\np,well,train\n")
    data = ms.load_dataset(tmp_path / "long.csv", set_column="id", labels=tmp_path / "sheet.csv", exclude=["u-v"])
    assert (data.channels, by_number(data.train), by_number(data.test)) == (("a",), {0: "well"}, {1: "ill"})
    data = ms.load_dataset(tmp_path / "long.csv", set_column="id", label_column="u,v")
    assert data.channels == ("a",)
    np.testing.assert_array_equal(data.train.labels, [[1, 2], [3, 4]])
