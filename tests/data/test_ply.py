"""The layouts that PLY allows beyond a vertex element followed by triangles."""

import struct

import numpy as np
import pytest

from minstats.data import read_cloud, read_points
from minstats.errors import MinstatsError, MinstatsWarning

pytestmark = pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])

XYZ = ["float x", "float y", "float z"]
SQUARE = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]


def ply(form, *elements):
    """Each element is a name, its properties, and its rows. Python's floats are stored as float, its ints as int."""
    header, body = f"ply\nformat {form} 1.0\n", b""
    for name, properties, rows in elements:
        header += f"element {name} {len(rows)}\n" + "".join(f"property {p}\n" for p in properties)
        for row in rows:
            layout = (">" if "big" in form else "<") + "".join("f" if isinstance(v, float) else "i" for v in row)
            body += f"{' '.join(map(str, row))}\n".encode() if form == "ascii" else struct.pack(layout, *row)
    return f"{header}end_header\n".encode() + body


def vertices(name="vertex"):
    return name, XYZ, np.array(SQUARE, float).tolist()


@pytest.mark.parametrize("name", ["vertex", "testing"])
def test_the_points_may_have_any_name_and_any_place(write, form, name):
    grid = ("range_grid", ["list int int vertex_indices"], [[0], [1, 2], [0]])
    content = ply(form, grid, vertices(name), ("camera", ["float view_px"], [[2.0]]))
    assert read_points(write("a.ply", content)).tolist() == SQUARE


def test_two_elements_of_points_are_refused(write, form):
    with pytest.raises(MinstatsError, match="several elements: training, testing"):
        read_points(write("a.ply", ply(form, vertices("training"), vertices("testing"))))


def test_a_list_among_a_points_values_is_left_out(write, form):
    rows = [[1.0, 2.0, 3.0, 2, 7, 7, 4], [4.0, 5.0, 6.0, 0, 5]]
    path = write("a.ply", ply(form, ("vertex", [*XYZ, "list int int views", "int label"], rows)))
    with pytest.warns(MinstatsWarning, match="left out views"):
        cloud = read_cloud(path)
    assert (cloud.points.tolist(), cloud.labels.tolist()) == ([[1, 2, 3], [4, 5, 6]], [4, 5])


@pytest.mark.parametrize(
    "faces",
    [
        ("face", ["list int int vertex_index"], [[4, 0, 1, 3, 3], [3, 0, 3, 2]]),
        ("face", ["list int int vertex_indices"], [[3, 0, 1, 3], [5, 0, 0, 3, 2, 2], [1, 0]]),
        ("face", ["int flags", "list int float texcoord", "list int int vertex_indices"], [[9, 1, 0.5, 4, 0, 1, 3, 2]]),
        ("tristrips", ["list int int vertex_indices"], [[7, 0, 1, 2, 3, -1, 0, 1]]),
    ],
)
def test_faces_of_every_kind_give_the_same_surface(write, form, faces):
    x, y, nz = read_cloud(write("a.ply", ply(form, vertices(), faces)), channels=["x", "y", "nz"]).points.T
    assert np.abs(np.histogram2d(x, y, bins=2, range=[(0, 1), (0, 1)])[0] - 512).max() < 80
    assert (nz == 1).all()
