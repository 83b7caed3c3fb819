"""Unlabelled points, labels that are numbers, and the rows and names that make a long table's sets."""

import tracemalloc

import laspy
import numpy as np
import pytest

from minstats.data import load_dataset, read_for_prediction, read_points
from minstats.errors import MinstatsError, MinstatsWarning

pytestmark = pytest.mark.filterwarnings("ignore::minstats.errors.MinstatsWarning")


@pytest.mark.parametrize(
    ("written", "options", "labels"),
    [
        ("3,,4,NA", {}, [3, -1, 4, -1]),
        ("wall,NaN,roof,-1", {}, ["wall", "-1", "roof", "-1"]),
        ("3,,4,-1", {"ignore_label": [255, -1]}, [3, 255, 4, -1]),
        ("3,,4,4", {"ignore_label": "255"}, [3, 255, 4, 4]),
        ("3,,4,4", {"ignore_label": "none yet"}, ["3", "none yet", "4", "4"]),
        ("a,,b,b", {"ignore_label": 0}, ["a", "0", "b", "b"]),
    ],
)
def test_an_empty_label_comes_back_as_the_ignored_one(write_table, written, options, labels):
    path = write_table("data/a.csv", {"s": [1] * 4, "x": [1.5, 2, 0, 7], "label": written.split(",")})
    for source in ({"name_or_path": path, "set_column": "s"}, {"name_or_path": path.parent}):
        assert load_dataset(**source, **options).train.labels[0].tolist() == labels
        with pytest.raises(MinstatsError, match="point 2 has no label"):
            load_dataset(**source, ignore_label=None)
    assert len(read_for_prediction(path, ["x"])[0][0]) == 4


def test_nan_in_a_stack_is_an_empty_label(tmp_path):
    np.savez(tmp_path / "a.npz", points=np.ones((2, 3, 3)), labels=[[0, np.nan, 1], [np.nan] * 3])
    assert np.array(load_dataset(tmp_path / "a.npz").train.labels).tolist() == [[0, -1, 1], [-1] * 3]


def test_las_class_0_is_unlabelled(tmp_path):
    for name, classes in enumerate(([0, 2, 6], [0, 0, 0], [0, 0, 0])):
        scan = laspy.create(point_format=0)
        scan.x = scan.y = scan.z = np.arange(3.0)
        scan.classification, scan.user_data = classes, [0, 1, 0]
        scan.write(tmp_path / f"{name}.las")
    assert np.array(load_dataset(tmp_path).train.labels).tolist() == [[-1, 2, 6], [-1] * 3, [-1] * 3]
    assert load_dataset(tmp_path, task="segment", ignore_label=None).train.labels[0].tolist() == [0, 2, 6]
    assert load_dataset(tmp_path, label_column="user_data").train.labels[0].tolist() == [0, 1, 0]


def regression(write, labels, separator=",", value="0.5"):
    rows = [["s", "v", "label"], *([f"s{i}", value, f'"{label}"'] for i, label in enumerate(labels))]
    path = write("a.csv", "".join(separator.join(row) + "\n" for row in rows))
    return load_dataset(path, set_column="s", task="regress").train.labels.tolist()


@pytest.mark.parametrize("label", ["1,481", "1,000", "1,250.5", "1,234,567", "1.234,5", "1 481", "1'481"])
def test_a_label_with_grouped_digits_is_refused(write, label):
    with pytest.raises(MinstatsError, match=f"{label[1]}. as a thousands separator"):
        regression(write, ["676", label, "883"])


def test_a_labels_mark_is_decimal_where_the_file_shows_it(write):
    assert regression(write, ["676", "1,481"], ";", "0,5") == regression(write, ["676", "1.481"]) == [676, 1.481]
    assert regression(write, ["0,25", "1,481"]) == [0.25, 1.481]
    with pytest.raises(MinstatsError, match=r"'\.' as a thousands separator"):
        regression(write, ["676", "1.481"], ";", "0,5")


def test_folders_named_with_grouped_digits_are_no_targets(tmp_path, write):
    for name in ("676", "1,481"):
        write(f"{name}/a.xyz", "1 2 3\n")
    with pytest.raises(MinstatsError, match="thousands separator"):
        _ = load_dataset(tmp_path, task="regress").train


HEAD = "s,u,v,label\n"
FIRST, SECOND = "a,1.25,10.5,ill\na,2.5,30.25,ill\na,4.75,20,ill\n", "b,8,15.5,well\nb,3.5,45,well\nb,7.25,5,well\n"
SETS = [[[1.25, 10.5], [2.5, 30.25], [4.75, 20]], [[8, 15.5], [3.5, 45], [7.25, 5]]]


@pytest.mark.parametrize(
    "rows",
    [
        FIRST + SECOND + "Total,27.25,126.25,\n",
        FIRST + SECOND + "TOTAL,99,,\n",
        FIRST + SECOND + "Mean,4.5417,21.0417,\nMax,8,45,\n",
        "Total,27.25,126.25,\n" + FIRST + SECOND,
        FIRST + "a Total,8.5,60.75,\n" + SECOND + "b Total,18.75,65.5,\nGrand Total,27.25,126.25,\n",
    ],
)
def test_a_summary_row_is_neither_a_set_nor_a_point(write, rows):
    path = write("a.csv", HEAD + rows)
    with pytest.warns(MinstatsWarning, match="skipped rows that sum up the others"):
        assert np.array(load_dataset(path, set_column="s").train.clouds).tolist() == SETS
    assert np.array(read_for_prediction(path, ["u", "v"], set_column="s")[0]).tolist() == SETS


@pytest.mark.parametrize(
    "rows",
    [
        "Gesamt,27.25,126.25,ill\n",
        ",27.25,126.25,\n",
        "合計,27.25,126.25,\n平均,4.54,21.04,\n",
        "Total,99,99,ill\n",
    ],
)
def test_a_row_that_may_be_a_total_or_a_measurement_is_named(write, rows):
    with pytest.raises(MinstatsError, match=r"line 8 .* may be a total or a measurement; delete it"):
        load_dataset(write("a.csv", HEAD + FIRST + SECOND + rows), set_column="s")


@pytest.mark.parametrize("rows", ["Max,2,9,ill\n", "c,4,20,ill\n", "Total,1,2,ill\nTotal,3,4,ill\n"])
def test_a_last_set_that_sums_up_nothing_stays(write, rows):
    assert len(load_dataset(write("a.csv", HEAD + FIRST + SECOND + rows), set_column="s").train) == 3


def test_a_bare_row_of_sums_is_refused_but_a_shapes_centre_is_a_point(tmp_path):
    points = np.random.default_rng(0).integers(1, 99, (20, 3))
    np.savetxt(tmp_path / "a.xyz", [*points, points.sum(axis=0)])
    with pytest.raises(MinstatsError, match=r"line 21 holds the sums .* move it to the top"):
        read_points(tmp_path / "a.xyz")
    np.savetxt(tmp_path / "a.xyz", [points.sum(axis=0), *points])
    assert len(read_points(tmp_path / "a.xyz")) == 21
    np.savetxt(tmp_path / "b.xyz", [*points, *-points, [0, 0, 0]])
    assert len(read_points(tmp_path / "b.xyz")) == 41


@pytest.mark.parametrize(
    "rows",
    [
        "C,2.5369,0.1552\nO,3.2069,0.8252\nO,1.8669,-0.5148\n",
        "O,3.2069,0.8252\nO,1.8669,-0.5148\nC,2.5369,0.1552\n",
        "a,0,0\nb,123.45,0\nc,0,67.89\nd,123.45,67.89\n",
    ],
)
def test_a_central_atom_or_a_corner_is_no_summary(write, rows):
    assert len(read_points(write("a.csv", "element,x,y\n" + rows))) == rows.count("\n")


def test_a_slip_of_letter_case_makes_no_other_set_nor_group(write_table):
    columns = {"s": ["P1", "p1", "P1", "P2", "P2"], "donor": ["Ann", "ann", "Ann", "ANN", "ANN"], "v": [5, 1, 3, 2, 9]}
    path = write_table("a.csv", columns | {"label": list("aaabb")})
    with pytest.warns(MinstatsWarning, match="read 'p1' as 'P1'"):
        train = load_dataset(path, set_column="s", groups="donor").train
    assert ([cloud.ravel().tolist() for cloud in train.clouds], train.groups) == ([[5, 1, 3], [2, 9]], ["Ann"] * 2)
    assert list(read_for_prediction(path, ["v"], set_column="s")[1].sets) == ["P1", "P2"]


def test_another_kind_of_space_makes_no_other_set(write):
    path = write("a.csv", "s,v\nPat\xa0A,1\nPat A,2\nPat A,3\n")
    assert list(read_for_prediction(path, ["v"], set_column="s")[1].sets) == ["Pat A"]


def test_point_labels_in_another_spelling_are_mentioned(write):
    with pytest.warns(MinstatsWarning, match=r"separate classes: WALL, wall, wall\.$"):
        _ = load_dataset(write("a/1.csv", "x,label\n1,wall\n2,WALL\n3,wall.\n4,roof\n").parent).train


@pytest.mark.parametrize("names", ["aB aB Ab Ab c c", "aB aB c c Ab"])
def test_ids_in_which_case_may_matter_are_refused(write_table, names):
    path = write_table("a.csv", {"s": names.split(), "v": [1] * len(names.split())})
    with pytest.raises(MinstatsError, match="both 'aB' and 'Ab'"):
        read_for_prediction(path, ["v"], set_column="s")


@pytest.mark.parametrize("task", ["classify", "segment"])
def test_one_long_label_costs_in_proportion_to_the_file(write_table, cache, task):
    rows, long = np.arange(10_000), "x" * 2000
    labels = [long if (i < 2 if task == "classify" else i % 100 == 0) else "ab"[i // 5000] for i in rows]
    sets = np.where(rows < 2, -1, rows // 500) if task == "classify" else rows // 500
    path = write_table("a.csv", {"s": sets, "x": rows % 97, "label": np.array(labels, object)})
    for _ in ("parsed", "cached"):
        tracemalloc.start()
        train = load_dataset(path, set_column="s", task=task).train
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert np.ravel(train.labels[0])[0] == long
        assert peak < 60 * path.stat().st_size
    assert sum(entry.stat().st_size for entry in cache.rglob("*.npz")) < 3 * path.stat().st_size
