import csv
import ctypes
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

import minstats as ms
from minstats.data import make_shape_parts

DISC = "=disc $x^$"
NO_SUCH_FILE = ctypes.FormatError(2).rstrip(".") if os.name == "nt" else "No such file"  # In the system's own words.


def test_files_and_folders_are_labelled(minstats, classifier, scans, tmp_path):
    rod = scans / "rod/test/0.xyz"
    outcome = minstats("predict", classifier, rod, scans / DISC / "test", "--json", "--out", "labels")
    assert (outcome.status, outcome.err) == (0, "")
    assert [result["label"] for result in outcome.objects()] == ["rod", DISC, DISC, DISC]
    assert outcome.objects()[0]["path"] == str(rod)
    with (tmp_path / "labels/predictions.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["rod", *[f"'{DISC}"] * 3]


def test_a_mesh_in_other_units_is_labelled_by_its_surface(minstats, classifier):
    trimesh.creation.box([200, 200, 2000]).export("post.stl")
    assert minstats("predict", classifier, "post.stl").out.startswith("post.stl\trod\t")


def test_the_order_of_rows_and_columns_changes_nothing(minstats, classifier):
    points = np.random.default_rng(1).normal(size=(900, 3))
    np.save("a.npy", points)
    np.savetxt("b.csv", np.c_[points, points[:, 0]][::-1, ::-1], delimiter=";", header="heat;Z;Y;X", comments="")
    outcome = minstats("predict", classifier, "a.npy", "b.csv", "--json")
    first, second = outcome.objects()
    assert first | {"path": "b.csv"} == second
    assert "does not use: heat" in outcome.err


def test_a_stack_gives_a_label_for_each_cloud(minstats, classifier, scans):
    np.save("stack.npy", [np.loadtxt(scans / label / "test/0.xyz") for label in ("rod", DISC)])
    results = minstats("predict", classifier, "stack.npy", "--json").objects()
    assert [(result["set"], result["label"]) for result in results] == [("0", "rod"), ("1", DISC)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, NO_SUCH_FILE),
        ("", "is empty"),
        ("1 2 inf\n", "infinity"),
        ("1 2\n3 4\n", "has 2 channels"),
        ("1 2 3 4\n5 6 7 8\n", "has 4 channels"),
        ("9\n1 2 3\n4 5 6\n", "promises 9 points"),
    ],
)
def test_one_bad_file_gets_one_line_and_loses_no_other_result(minstats, classifier, scans, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.xyz").write_text(content)
    outcome = minstats("predict", classifier, "bad.xyz", scans / "rod/test/0.xyz", "--json")
    assert outcome.status == 1
    assert outcome.err.startswith("error: bad.xyz: ") and cause in outcome.err and outcome.err.count("\n") == 1
    assert [result["label"] for result in outcome.objects()] == ["rod"]


def test_columns_can_be_named_on_the_command_line(minstats, classifier, scans):
    np.savetxt("a.txt", np.c_[np.arange(40), np.loadtxt(scans / "rod/test/0.xyz")])
    assert minstats("predict", classifier, "a.txt", "--columns", "id,x,y,z").out.startswith("a.txt\trod")


def test_a_damaged_model_gets_one_line(minstats, classifier, scans, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes((classifier / "model.safetensors").read_bytes()[:-9])
    outcome = minstats("predict", "cut.safetensors", scans)
    assert outcome.status == 1 and outcome.err.startswith("error: cut.safetensors") and outcome.err.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        pytest.param(
            "a\n\x1b[2J", r"a\n\x1b[2J", marks=pytest.mark.skipif(os.name == "nt", reason="Windows forbids it")
        ),
        ("a\u2028\x9b2J", r"a\u2028\x9b2J"),
    ],
)
def test_a_files_name_cannot_forge_a_line_of_output(minstats, classifier, scans, name, shown):
    shutil.copy(scans / "rod/test/0.xyz", f"{name}.xyz")
    assert minstats("predict", classifier, ".").out.startswith(f"{shown}.xyz\trod")


def test_a_model_fitted_on_bare_arrays_takes_files(minstats, scans):
    files = sorted(scans.glob("*/train/*.xyz"))
    model = ms.SetClassifier(epochs=3, width=8, normalize="shape")
    model.fit([ms.read_points(file) for file in files], [3] * 10 + [40] * 10).save("model.safetensors")
    assert minstats("predict", "model.safetensors", files[-1], "--json").objects()[0]["label"] == 40


def test_a_segmenter_writes_every_point_in_its_order_and_coordinates(minstats, segmenter, tmp_path):
    rng = np.random.default_rng(1)
    heights = rng.integers(2, size=3000)
    points = np.c_[rng.random((3000, 2)), heights] + [4485513.72, 5400000.01, 300]
    (tmp_path / "site").mkdir()
    np.save("site/a.npy", points)
    np.savetxt("site/a.xyz", points[:50])
    for _ in range(2):  # The second run must not take the first one's output for input.
        results = minstats("predict", segmenter, "site", "--out", "site", "--json").objects()
        outputs = [Path(result["output"]).as_posix() for result in results]
        assert outputs == ["site/a.labelled.ply", "site/a-2.labelled.ply"]
    written = ms.read_cloud("site/a.labelled.ply", channels=["x", "y", "z"])
    np.testing.assert_array_equal(written.points, points)
    np.testing.assert_array_equal(written.labels, heights)
    assert results[0]["counts"] == {"floor": 3000 - heights.sum(), "roof": heights.sum()}


def test_a_segmenter_labels_a_meshs_vertices(minstats, segmenter):
    vertices = [[x, y, z] for z in (1, 0) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
    trimesh.Trimesh(vertices, [[0, 1, 2, 3], [4, 5, 6, 7]], process=False).export("room.off")
    assert minstats("predict", segmenter, "room.off").out == f"room.off\tpredictions{os.sep}room.labelled.ply\n"
    written = ms.read_cloud("predictions/room.labelled.ply", channels=["x", "y", "z"])
    assert (written.points.tolist(), written.labels.tolist()) == (vertices, [1] * 4 + [0] * 4)


def test_a_mesh_supplies_the_normals_that_a_segmenter_needs(minstats):
    # Only the normals tell the labels apart: the points lie anywhere.
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(12, 40))
    clouds = np.dstack([rng.random((12, 40, 3)), np.zeros((12, 40, 2)), 2 * labels - 1])
    model = ms.SetSegmenter(epochs=6, width=8, normalize="shape")
    model.fit(clouds, labels, channels=["x", "y", "z", "nx", "ny", "nz"]).save("model.safetensors")
    vertices = [[x, y, z] for z in (1, 0) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
    trimesh.Trimesh(vertices, [[3, 2, 1, 0], [4, 5, 6, 7]], process=False).export("room.off")
    assert minstats("predict", "model.safetensors", "room.off").status == 0
    written = ms.read_cloud("predictions/room.labelled.ply", channels=["x", "y", "z"])
    assert written.labels.tolist() == [0] * 4 + [1] * 4


def test_a_segmented_long_table_keeps_its_rows(minstats, segmenter, tmp_path):
    rng = np.random.default_rng(2)
    rows = [f"{rng.choice(['a', '@b'])},{rng.random()},{rng.random()},{i % 2}\n" for i in range(100)]
    (tmp_path / "rooms.csv").write_text("room,x,y,z\n" + "".join(rows))
    assert minstats("predict", segmenter, "rooms.csv", "--set-column", "room").status == 0
    with (tmp_path / "predictions/rooms.labelled.csv").open(encoding="utf-8-sig") as file:
        written = list(csv.DictReader(file))
    assert [row["x"] for row in written] == [row.split(",")[1] for row in rows]
    assert [row["predicted"] for row in written] == ["floor", "roof"] * 50
    assert {row["room"] for row in written} == {"a", "'@b"}


def test_the_category_is_given_or_taken_from_the_folder(minstats, tmp_path):
    shapes = make_shape_parts(10, points=32)
    model = ms.SetSegmenter(epochs=1, width=8, normalize="shape")
    model.fit(shapes.clouds, shapes.labels, categories=shapes.categories).save("model.safetensors")
    (tmp_path / "Lamp").mkdir()
    for name in ("a.npy", "Lamp/a.npy"):
        np.save(name, shapes.clouds[0])
    assert "needs --category, one of airplane, chair" in minstats("predict", "model.safetensors", "a.npy").err
    for arguments, category in ((["a.npy", "--category", "mug"], "mug/"), (["Lamp"], "lamp/")):
        (result,) = minstats("predict", "model.safetensors", *arguments, "--json").objects()
        assert all(part.startswith(category) for part in result["counts"])
