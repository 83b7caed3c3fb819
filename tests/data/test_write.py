import csv
import tracemalloc

import numpy as np
import pytest
import trimesh

from minstats.data import read_cloud, write, write_labelled_points
from minstats.errors import MinstatsError

POINTS = np.array([[4485513.72, 5400000.01, 3], [0.1, 0.2, 0.3], [4485513.72, 5400000.01, 3]])


def test_every_point_is_written_exactly_and_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "WRITTEN_AT_ONCE", 2)
    write_labelled_points(tmp_path / "a.ply", POINTS, np.array([200, 3, 200]))
    assert read_cloud(tmp_path / "a.ply").labels.tolist() == [200, 3, 200]
    other_reader = trimesh.load(tmp_path / "a.ply")
    np.testing.assert_array_equal(other_reader.vertices, POINTS)
    first, second, third = other_reader.colors.tolist()
    assert first == third != second


def test_names_are_numbered_by_the_classes_and_cannot_break_the_header(tmp_path):
    classes = np.array(["a\nend_header ", "forêt", "wall"])
    write_labelled_points(tmp_path / "a.ply", POINTS, classes[[2, 2, 0]], classes)
    assert read_cloud(tmp_path / "a.ply").labels.tolist() == [2, 2, 0]
    assert b'comment label 2 "wall"\n' in (tmp_path / "a.ply").read_bytes()
    np.testing.assert_array_equal(trimesh.load(tmp_path / "a.ply").vertices, POINTS)


def test_a_failed_write_leaves_no_file(tmp_path):
    with pytest.raises(MinstatsError, match="not among the classes"):
        write_labelled_points(tmp_path / "a.ply", POINTS, np.array([1, 2, 9]), np.array([1, 2]))
    assert not list(tmp_path.iterdir())


def test_a_large_cloud_takes_little_more_memory_than_its_points(tmp_path):
    points, labels = np.ones((1_000_000, 3)), np.zeros(1_000_000, dtype=int)
    tracemalloc.start()
    write_labelled_points(tmp_path / "a.ply", points, labels)
    read_cloud(tmp_path / "a.ply", channels=["x", "y", "z"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * points.nbytes


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write.write_csv(tmp_path / "a.csv", ["=name", "value"], [["=1+1", -2.5], ["@é,\n", "-x"]])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "value"], ["'=1+1", "-2.5"], ["'@é,\n", "'-x"]]


def test_numbers_that_come_as_text_stay_numbers_as_written(tmp_path):
    write.write_csv(tmp_path / "a.csv", ["a"], [["-2.50", "+1E-3", "0007", "-1,5", "-1+1", " =a", 'a"b', 0.1 + 0.2]])
    line = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1]
    assert line == """-2.50,+1E-3,0007,"-1,5","'-1+1","' =a","a""b",0.30000000000000004"""


@pytest.mark.parametrize("text", ["+49 170 123", "-1 10", "-1.2.3", "+1'000"])
def test_groups_of_digits_stay_text(tmp_path, text):
    write.write_csv(tmp_path / "a.csv", ["a", "b"], [[text, "-12%"]])
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1] == f'"\'{text}",-12%'
