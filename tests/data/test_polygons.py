"""A polygon is sampled evenly and only inside itself, whatever its shape, its plane and its first corner."""

import struct

import numpy as np
import pytest

from minstats.data import read_cloud
from minstats.data.formats.polygons import triangulate
from minstats.errors import MinstatsWarning

# Each outline with its area.
ELL = [(3, 1), (1, 1), (1, 3), (0, 3), (0, 0), (3, 0)], 5
DART = [(0, 0), (2, 1), (4, 0), (2, 3)], 4
COMB = [(0, 0), (5, 0), (5, 2), (4, 2), (4, 1), (3, 1), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (0, 2)], 8
CONVEX = [(0, 0), (1, 0), (2, 0), (2, 1), (0, 1)], 2

CORNERS = np.c_[ELL[0], np.zeros(6)]
ROWS = "".join(f"{x} {y} {z}\n" for x, y, z in CORNERS)
PLY = (
    "ply\nformat {} 1.0\nelement vertex 6\nproperty double x\nproperty double y\nproperty double z\n"
    "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
)
FILES = {
    "a.obj": "".join(f"v {row}\n" for row in ROWS.splitlines()) + "f 1 2 3 4 5 6\n",
    "a.off": f"OFF\n6 2 0\n{ROWS}6 0 1 2 3 4 5 255 0 0\n2 0 1\n",
    "text.ply": f"{PLY.format('ascii')}{ROWS}6 0 1 2 3 4 5\n",
    "binary.ply": PLY.format("binary_little_endian").encode() + struct.pack("<18dB6i", *CORNERS.flat, 6, *range(6)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_concave_face_is_sampled_only_inside(write, name):
    x, y, _ = read_cloud(write(name, FILES[name]), points=5000).points.T
    cells = np.histogram2d(x, y, bins=3, range=[(0, 3), (0, 3)])[0]
    assert not cells[1:, 1:].any()
    assert np.abs(np.r_[cells[0], cells[1:, 0]] - 1000).max() < 115  # Four standard deviations.


@pytest.mark.parametrize(("outline", "area"), [ELL, DART, COMB, CONVEX])
@pytest.mark.parametrize("turn", [1, -1])
def test_the_triangles_have_the_polygons_area_and_face_as_it_does(outline, area, turn):
    rng = np.random.default_rng(0)
    for first in range(len(outline)):
        plane = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
        vertices = np.array(outline) @ plane + [5e5, 4e6, 0]
        polygon = np.roll(np.arange(len(outline)), first)[::turn].tolist()
        a, b, c = vertices[triangulate(vertices, [polygon]).T]
        areas = turn * np.cross(b - a, c - a) @ np.cross(*plane) / 2
        assert areas.sum() == pytest.approx(area) and areas.min() > -1e-6


def test_a_face_goes_with_its_missing_vertex(write):
    path = write("a.obj", "v nan nan nan\nv 0 0 7\nv 1 0 7\nv 0 1 7\nv 9 9 9\nf 1 2 5\nf 2 3 4\n")
    with pytest.warns(MinstatsWarning, match="dropped 1 of 5"):
        points = read_cloud(path).points
    assert len(points) == 2048 and (points[:, 2] == 7).all() and points[:, :2].sum(axis=1).max() <= 1
