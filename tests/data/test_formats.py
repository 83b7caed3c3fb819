"""Every binary and mesh format: right values from good files, one clear line from bad ones."""

import io
import struct
import sys
import zipfile

import h5py
import laspy
import numpy as np
import pypcd4
import pytest
import trimesh

from minstats.data import limits, read_cloud, read_points
from minstats.errors import MinstatsError, MinstatsWarning

# The last vertex belongs to no face and the one before repeats the first: both must be kept.
VERTICES = np.array([[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 0], [0, 0, 0], [5, 5, 5]], dtype=float)
ROWS = "".join(f"{x} {y} {z}\n" for x, y, z in VERTICES)
TRIANGLES = [[0, 1, 2], [0, 2, 3]]


def ply(form, body, kind="double", faces=0, count=6):
    header = f"ply\nformat {form} 1.0\nelement vertex {count}\n"
    header += "".join(f"property {kind} {name}\n" for name in "xyz")
    header += f"element face {faces}\nproperty list uchar int vertex_indices\nend_header\n"
    return header.encode() + body


def saved(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def pcd(encoding, points=VERTICES):
    return saved(lambda file: pypcd4.PointCloud.from_xyz_points(points).save(file, pypcd4.Encoding(encoding)))


def las(compress, points=VERTICES, **fields):
    data = laspy.create(point_format=2)
    data.header.offsets, data.header.scales = points.min(axis=0).round(), [0.01] * 3
    data.x, data.y, data.z = points.T
    for name, values in fields.items():
        data[name] = values
    return saved(lambda file: data.write(file, do_compress=compress))


def hdf5(file):
    with h5py.File(file, "w") as arrays:
        arrays["points"] = VERTICES


BINARY_FACES = b"".join(struct.pack("<B3i", 3, *face) for face in TRIANGLES)
MESH = trimesh.Trimesh(VERTICES, TRIANGLES, process=False)
CLOUDS = {
    "text.ply": ply("ascii", ROWS.encode()),
    "little.ply": ply("binary_little_endian", VERTICES.astype("<f4").tobytes(), "float"),
    "big.ply": ply("binary_big_endian", VERTICES.astype(">f8").tobytes()),
    "text.pcd": pcd("ascii").replace(b"0\n", b"0 \n"),
    "binary.pcd": pcd("binary"),
    "compressed.pcd": pcd("binary_compressed"),
    "plain.las": las(False),
    "packed.laz": las(True),
    "array.npy": saved(lambda file: np.save(file, VERTICES)),
    "arrays.npz": saved(lambda file: np.savez_compressed(file, VERTICES)),
    "arrays.h5": saved(hdf5),
    "counted.PTS": f"6\n{ROWS}".encode(),
}
MESHES = {
    "quad.ply": ply("ascii", f"{ROWS}4 0 1 2 3\n".encode(), faces=1),
    "binary.ply": ply("binary_little_endian", VERTICES.tobytes() + BINARY_FACES, faces=2),
    "plain.off": f"OFF\n# a comment\n6 1 0\n{ROWS}4 0 1 2 3\n".encode(),
    "glued.off": f"OFF6 2 0\n{ROWS}3 0 1 2\n3 0 2 3\n".encode(),
    "materials.obj": (
        "".join(f"v {row}\n" for row in ROWS.splitlines()[:4])
        + "vt 0 0\nusemtl a\nf 1/1 2/1 3/1\nusemtl b\nf -4 -2 -1\nv 0 0 0\nv 5 5 5\n"
    ).encode(),
    "binary.stl": MESH.export(file_type="stl"),
    "text.stl": MESH.export(file_type="stl_ascii").encode(),
}
FILES = CLOUDS | MESHES


@pytest.mark.parametrize("name", FILES)
def test_points_come_in_the_files_order(write, name):
    points = read_points(write(name, FILES[name]))
    assert points.dtype == np.float64
    expected = VERTICES[np.ravel(TRIANGLES)] if name.endswith(".stl") else VERTICES
    np.testing.assert_array_equal(points[:, :3], expected)


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_is_sampled_evenly_over_its_surface(write, name):
    points = read_cloud(write(name, MESHES[name])).points
    assert points.shape == (2048, 3)
    cells = np.histogram2d(points[:, 0], points[:, 1], bins=2, range=[(0, 2), (0, 1)])[0]
    assert cells.sum() == 2048 and not points[:, 2].any()
    assert np.abs(cells - 512).max() < 80  # Four standard deviations.


def test_the_sample_follows_area_and_seed_but_not_the_order_of_faces(write):
    corners = "OFF\n6 2 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 1\n0 3 1\n"
    path = write("a.off", corners + "3 0 1 2\n3 3 4 5\n")
    points = read_cloud(path, points=4000).points
    assert points[:, 2].mean() == pytest.approx(0.9, abs=0.02)
    swapped = write("b.off", corners + "3 3 4 5\n3 0 1 2\n")
    np.testing.assert_array_equal(read_cloud(swapped, points=4000).points, points)
    assert not np.array_equal(read_cloud(path, points=4000, seed=1).points, points)


def test_a_mesh_supplies_normals_when_they_are_asked_for(write):
    cloud = read_cloud(write("a.off", MESHES["plain.off"]), channels=["nx", "ny", "nz"])
    assert np.unique(cloud.points, axis=0).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".obj")])  # OBJ has no counts.
def test_a_truncated_file_is_refused(write, name):
    with pytest.raises(MinstatsError, match=name) as error:
        read_points(write(name, FILES[name][:-20]))
    assert "\n" not in str(error.value)


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return saved(lambda file: np.lib.format.write_array_header_1_0(file, header))


def zipped(content):
    def save(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("points.npy", content)

    return saved(save)


def promising(count):
    return {
        "a.ply": ply("binary_little_endian", VERTICES.tobytes(), count=count),
        "b.ply": ply("ascii", ROWS.encode(), count=count),
        "a.off": f"OFF\n{count} 0 0\n{ROWS}".encode(),
        **{
            f"{encoding}.pcd": pcd(encoding).replace(b"POINTS 6", b"POINTS %d" % count)
            for encoding in ("ascii", "binary", "binary_compressed")
        },
        "a.las": CLOUDS["plain.las"][:107] + struct.pack("<I", count) + CLOUDS["plain.las"][111:],
        "a.npy": npy_header((count, 3)) + VERTICES.tobytes(),
        "a.npz": zipped(npy_header((count, 3)) + VERTICES.tobytes()),
    }


@pytest.mark.parametrize("name", promising(7))
@pytest.mark.parametrize(("count", "cause"), [(7, "truncated: the header promises"), (4 * 10**9, "the limit")])
def test_a_header_that_promises_too_much_is_refused(write, name, count, cause):
    with pytest.raises(MinstatsError, match=f"{name}: .*{cause}"):
        read_points(write(name, promising(count)[name]))


@pytest.mark.parametrize("name", ["a.ply", "b.ply", "a.off", "ascii.pcd", "binary_compressed.pcd"])
def test_a_header_that_promises_too_little_loses_no_points(write, name):
    with pytest.raises(MinstatsError, match=r"holds .*(declares|header)"):
        read_points(write(name, promising(5)[name]))


def test_las_metadata_that_is_not_there_is_refused(write):
    content = CLOUDS["plain.las"][:100] + struct.pack("<I", 100_000) + CLOUDS["plain.las"][104:]
    with pytest.raises(MinstatsError, match="promises 100,000 records"):
        read_points(write("a.las", content))


def test_a_file_past_the_size_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(MinstatsError, match="the limit is 10"):
        read_points(write("a.xyz", ROWS))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", ply("ascii", b"", count=0), "holds no points"),
        ("a.ply", ply("ascii", f"{ROWS}3 0 1 6\n".encode(), faces=1), "refers to a vertex"),
        ("a.obj", "v 0 0 0\nv 1 1 1\nf 0 1 2\n", "refers to a vertex"),
        ("a.obj", "v 0 0 0\nv 1 1", "truncated"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 1 1\n2 2 2\n3 0 1 2\n", "no area"),
        ("a.npy", saved(lambda file: np.save(file, np.array([{}]))), "pickled"),
        ("a.npy", saved(lambda file: np.save(file, np.zeros((2, 4, 3)))), "holds 2 clouds"),
        ("a.npy", saved(lambda file: np.save(file, np.zeros((0, 3)))), "holds no points"),
        ("a.npy", saved(lambda file: np.save(file, np.full((2, 3), np.nan))), "point 1 has NaN"),
        ("a.npz", saved(lambda file: np.savez(file, a=VERTICES, b=VERTICES)), "which array"),
        ("a.docx", "words", "not one that minstats reads"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(write, name, content, cause):
    with pytest.raises(MinstatsError, match=f"{name}: .*{cause}"):
        read_cloud(write(name, content))


def test_hdf5_never_reads_another_file(tmp_path, write):
    other = write("other.bin", VERTICES.tobytes())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("points", (6, 3), "f8", external=[(str(other), 0, VERTICES.nbytes)])
    with pytest.raises(MinstatsError, match="in other files"):
        read_points(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("binary.pcd", "pypcd4", "pcd"), ("plain.las", "laspy", "las"), ("arrays.h5", "h5py", "hdf5")],
)
def test_a_missing_extra_is_named_with_its_command(write, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MinstatsError, match=rf'pip install "minstats\[{extra}\]"'):
        read_points(write(name, FILES[name]))


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_missing_returns_are_dropped_and_counted(write, encoding):
    path = write("a.pcd", pcd(encoding, np.insert(VERTICES, [0, 3], np.nan, axis=0)))
    with pytest.warns(MinstatsWarning, match="dropped 2 of 8"):
        np.testing.assert_array_equal(read_points(path), VERTICES)


def test_las_keeps_survey_precision_and_sets_its_records_aside(write):
    survey = VERTICES + np.array([4485513.72, 5400000.01, 300])
    path = write("a.las", las(False, survey, red=[65535] * 6, classification=[2, 2, 2, 6, 6, 6]))
    with pytest.warns(MinstatsWarning, match="not used as features: .*point_source_id"):
        cloud = read_cloud(path)
    assert cloud.channels == ("x", "y", "z", "red", "green", "blue", "intensity")
    np.testing.assert_allclose(cloud.points[:, :4], np.c_[survey, [255] * 6], rtol=0, atol=1e-8)
    assert cloud.labels.tolist() == [2, 2, 2, 6, 6, 6]


def test_an_npz_names_its_features(write):
    arrays = {"xyz": VERTICES, "normals": -VERTICES, "labels": np.array(list("aabbcc")), "heat": np.arange(6)}
    cloud = read_cloud(write("a.npz", saved(lambda file: np.savez(file, **arrays))))
    assert cloud.channels == ("x", "y", "z", "nx", "ny", "nz", "heat")
    np.testing.assert_array_equal(cloud.points, np.c_[VERTICES, -VERTICES, np.arange(6)])
    assert cloud.labels.tolist() == list("aabbcc")


# HDF5 is parsed by h5py alone.
FUZZED = {name: content for name, content in FILES.items() if not name.endswith(".h5")}
FUZZED["table.csv"] = b'A title\n//X;Y;Z;label\n3\n1,5;2;3;"a b"\n4;5,5;6;c\n7;8;9;c\n'


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FUZZED)
def test_a_damaged_file_gives_finite_points_or_one_line(write, damage, name):
    for _ in range(80):
        try:
            points = read_cloud(write(name, damage(FUZZED[name])), points=16).points
        except MinstatsError as error:
            assert name in str(error) and "\n" not in str(error)
        else:
            assert points.size and np.isfinite(points).all()
