"""LAS files: values that are declared to be no data, and a labelled copy that changes nothing else."""

import io
import struct

import laspy
import numpy as np
import pytest

import minstats as ms
from minstats.data.formats.las import copy_with_classes

COUNT = 40
TAIL = struct.pack("<H16sHQ32s", 0, b"LASF_Spec", 65535, 200, b"") + bytes(range(200))  # A record of waveforms.


def survey(version, point_format, compress, classes, records=()):
    """A file with every field filled, an accent in its header, and whatever its version allows after the points."""
    if compress:
        pytest.importorskip("lazrs")
    header = laspy.LasHeader(version="1.1" if version == "1.0" else version, point_format=point_format)
    header.add_extra_dim(laspy.ExtraBytesParams("height", "u2"))
    header.vlrs.extend(records)
    scan, rng = laspy.LasData(header), np.random.default_rng(0)
    scan.x, scan.y, scan.z = rng.uniform(0, 9, (3, COUNT))
    scan.height, scan.intensity, scan.key_point, scan.synthetic = rng.integers(2, size=(4, COUNT))
    scan.classification, scan.withheld = classes, np.arange(COUNT) == 3
    scan.write(file := io.BytesIO(), do_compress=compress)
    content = bytearray(file.getvalue())
    content[25], content[26:32] = int(version[-1]), "Relevé".encode("latin-1")
    content[90:94] = bytes(4)  # The date.
    if point_format < 6:
        struct.pack_into("<I", content, 107, COUNT)  # The count that programs from before 1.4 read.
    if version >= "1.3":
        struct.pack_into("<Q", content, 227, len(content))
    if version >= "1.4":
        struct.pack_into("<QI", content, 235, len(content), 1)
    return bytes(content) + TAIL * (version >= "1.3")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    ("version", "point_format"), [("1.0", 1), ("1.1", 0), ("1.2", 3), ("1.3", 4), ("1.4", 1), ("1.4", 6), ("1.4", 10)]
)
def test_a_labelled_copy_is_the_file_that_would_have_had_those_classes(write, version, point_format, compress):
    labels = np.random.default_rng(1).integers(32, size=COUNT - 1)
    source = write("a.las", survey(version, point_format, compress, np.full(COUNT, 7)))
    copy_with_classes(source, target := source.with_name("b.las"), labels)
    assert target.read_bytes() == survey(version, point_format, compress, np.insert(labels, 3, 7))


def test_a_copy_cancels_the_index_of_a_cloud_optimised_file(write):
    index = laspy.VLR("copc", 1, record_data=bytes(160))
    source = write("a.laz", survey("1.4", 6, True, np.full(COUNT, 7), [index]))
    copy_with_classes(source, target := source.with_name("b.laz"), np.full(COUNT - 1, 2))
    assert [(record.user_id, record.record_id) for record in laspy.read(target).vlrs] == [
        ("LASF_Spec", 4),
        ("LASF_Spec", 7),
    ]


@pytest.mark.parametrize("name", ["simple.las", "simple.laz", "extrabytes.las", "autzen.las"])
def test_a_copy_of_another_programs_file_has_the_same_points(samples, tmp_path, name):
    if name.endswith(".laz"):
        pytest.importorskip("lazrs")
    before = laspy.read(samples / "las" / name)
    before.classification = labels = np.arange(len(before)) % 32
    copy_with_classes(samples / "las" / name, tmp_path / name, labels)
    assert laspy.read(tmp_path / name).points.array.tobytes() == before.points.array.tobytes()


@pytest.mark.parametrize(
    ("kind", "no_data", "scale"), [("f8", -9999.0, None), ("f4", -0.1, None), ("i2", -1, 0.5), ("3u1", 255, None)]
)
def test_a_value_that_is_declared_to_be_no_data_is_an_empty_cell(tmp_path, kind, no_data, scale):
    width = 3 if kind == "3u1" else 1
    scaling = {"scales": np.array([scale]), "offsets": np.zeros(1)} if scale else {}
    header = laspy.LasHeader(point_format=6)
    header.add_extra_dim(laspy.ExtraBytesParams("height", kind, no_data=[no_data] * width, **scaling))
    scan = laspy.LasData(header)
    scan.x = np.arange(6)
    scan.points.array["height"].T[:] = [no_data, 2, 4, 6, 8, 10]
    scan.write(tmp_path / "a.las")
    with pytest.warns(ms.MinstatsWarning, match="filled 1 empty"):
        cloud = ms.read_cloud(tmp_path / "a.las", channels=["x", "height3" if width > 1 else "height"])
    assert (cloud.points[:, 1] / (scale or 1)).tolist() == [6, 2, 4, 6, 8, 10]
