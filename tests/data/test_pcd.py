"""PCD as PCL's several versions, and lidar drivers, write it."""

import struct

import lzf
import numpy as np
import pytest

from minstats.data import read_cloud, read_points
from minstats.errors import MinstatsWarning

POINTS = np.array([[1, 2, 3], [4, 5, 6]], "<f4")
FORMS = ["ascii", "binary", "binary_compressed"]


def pcd(form, *fields):
    """Each field is a name and an array of shape (points, count)."""
    lines = {
        "FIELDS": [name for name, _ in fields],
        "SIZE": [a.itemsize for _, a in fields],
        "TYPE": [a.dtype.kind.upper() for _, a in fields],
        "COUNT": [a.shape[1] for _, a in fields],
        "POINTS": [len(fields[0][1])],
        "DATA": [form],
    }
    header = "".join(f"{keyword} {' '.join(map(str, values))}\n" for keyword, values in lines.items()).encode()
    rows = list(zip(*(a for _, a in fields), strict=True))
    if form == "ascii":
        return header + "".join(" ".join(str(v) for part in row for v in part) + "\n" for row in rows).encode()
    if form == "binary":
        return header + b"".join(part.tobytes() for row in rows for part in row)
    data = b"".join(a.tobytes() for name, a in fields if name != "_")
    packed = lzf.compress(data, 2 * len(data))
    return header + struct.pack("<II", len(packed), len(data)) + packed


def columns(names, values):
    return [(name, values[:, [i]]) for i, name in enumerate(names.split())]


@pytest.mark.parametrize(
    "header",
    [
        "# .PCD v.5\nVERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\nPOINTS 2\n",
        "VERSION .6\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nHEIGHT 2\n",
        "COLUMNS x y z\nPOINTS 2\n",
    ],
)
def test_every_version_is_read(write, header):
    binary = f"{header}DATA binary\n".encode()
    for content in (
        f"{header}DATA ascii\n1 2 3\n4 5 6\n",
        binary + POINTS.tobytes(),
        binary + POINTS.tobytes() + bytes(4096 - len(binary)),
        binary.ljust(4096, b"\0") + POINTS.tobytes(),
    ):
        np.testing.assert_array_equal(read_points(write("a.pcd", content)), POINTS)


@pytest.mark.parametrize("form", FORMS)
def test_padding_is_skipped_and_a_field_may_have_several_values(write, form):
    padding = [("_", np.full((2, count), 9, "u1")) for count in (4, 0, 11)]
    histogram = ("histogram", np.array([[10, 11], [12, 13]], "<u2"))
    content = pcd(form, *columns("x y z", POINTS), padding[0], histogram, *padding[1:])
    assert read_points(write("a.pcd", content)).tolist() == [[1, 2, 3, 10, 11], [4, 5, 6, 12, 13]]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["<f4", "<u4", "<i4"])
def test_a_packed_colour_is_unpacked(write, form, kind):
    packed = np.array([[0x00010203], [0xFF7E80FE]], "<u4").view(kind)
    content = pcd(form, *columns("x y z", POINTS), ("rgb", packed))
    assert read_points(write("a.pcd", content))[:, 3:].tolist() == [[1, 2, 3], [126, 128, 254]]


def test_text_keeps_its_digits(write):
    content = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 1\nDATA ascii\n612345.67 5432109.87 12.34\n"
    assert read_points(write("a.pcd", content)).tolist() == [[612345.67, 5432109.87, 12.34]]


@pytest.mark.parametrize("form", FORMS)
def test_a_point_without_a_normal_is_kept_with_the_zero_vector(write, form):
    values = np.c_[POINTS, [[0, 0, 1, 0.5], [np.nan] * 4]]
    path = write("a.pcd", pcd(form, *columns("x y z normal_x normal_y normal_z curvature", values)))
    with pytest.warns(MinstatsWarning, match="1 of 2 points have a NaN normal"):
        assert read_cloud(path).points.tolist() == [[1, 2, 3, 0, 0, 1, 0.5], [4, 5, 6, 0, 0, 0, 0]]
