"""Every binary and mesh format: right values from good files, one clear line from bad ones."""

import io
import re
import struct
import subprocess
import sys
import traceback
import zipfile
from importlib.util import find_spec
from pathlib import Path

import laspy
import numpy as np
import pypcd4
import pytest
import trimesh

import minstats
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


def las(compress, points=VERTICES, point_format=2, **fields):
    if compress:
        pytest.importorskip("lazrs")
    data = laspy.create(point_format=point_format)
    data.header.offsets, data.header.scales = points.min(axis=0).round(), [0.01] * 3
    data.x, data.y, data.z = points.T
    for name, values in fields.items():
        data[name] = values
    return saved(lambda file: data.write(file, do_compress=compress))


def hdf5(file):
    h5py = pytest.importorskip("h5py")
    with h5py.File(file, "w") as arrays:
        arrays["points"] = VERTICES


BINARY_FACES = b"".join(struct.pack("<B3i", 3, *face) for face in TRIANGLES)
MIXED_FACES = struct.pack(">B3iB4i", 3, 0, 1, 2, 4, 0, 2, 3, 4)
MESH = trimesh.Trimesh(VERTICES, TRIANGLES, process=False)
CLOUDS = {
    "text.ply": ply("ascii", ROWS.encode()),
    "little.ply": ply("binary_little_endian", VERTICES.astype("<f4").tobytes(), "float"),
    "big.ply": ply("binary_big_endian", VERTICES.astype(">f8").tobytes()),
    "text.pcd": pcd("ascii").replace(b"0\n", b"0 \n"),
    "binary.pcd": pcd("binary"),
    "compressed.pcd": pcd("binary_compressed"),
    "plain.las": las(False),
    "array.npy": saved(lambda file: np.save(file, VERTICES)),
    "arrays.npz": saved(lambda file: np.savez_compressed(file, VERTICES)),
    "counted.PTS": f"6\n{ROWS}".encode(),
}
# These two libraries have no wheel for a Python that has just come out.
if find_spec("lazrs"):
    CLOUDS |= {"packed.laz": las(True), "layered.laz": las(True, point_format=7)}
if find_spec("h5py"):
    CLOUDS["arrays.h5"] = saved(hdf5)
MESHES = {
    "quad.ply": ply("ascii", f"{ROWS}4 0 1 2 3\n".encode(), faces=1),
    "binary.ply": ply("binary_little_endian", VERTICES.tobytes() + BINARY_FACES, faces=2),
    "mixed.ply": ply("binary_big_endian", VERTICES.astype(">f8").tobytes() + MIXED_FACES, faces=2),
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


@pytest.mark.parametrize("name", ["a.ply", "b.ply", "a.off", "ascii.pcd", "binary.pcd", "binary_compressed.pcd"])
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
        ("a.npy", saved(lambda file: np.save(file, np.full((2, 3), np.nan))), "all 2 are NaN"),
        ("a.npy", saved(lambda file: np.save(file, [[1, 2, 3, np.nan]])), "column 'column4' is empty"),
        ("a.npy", CLOUDS["array.npy"] * 2, "more data than the array"),
        ("a.npy", "x y z\n1 2 3\n", "not an NPY file"),
        ("a.npz", CLOUDS["array.npy"], "not a ZIP file"),
        ("a.h5", "x y z\n1 2 3\n", "not an HDF5 file"),
        ("a.las", "x y z\n1 2 3\n", "not a LAS file"),
        ("a.stl", "x y z\n1 2 3\n", "not an STL file"),
        ("a.stl", MESHES["binary.stl"][:-1], "promises 2 triangles but the file holds 1"),
        ("a.stl", MESHES["text.stl"] + MESHES["text.stl"][:-20], "no 'endsolid'"),
        ("a.off", "4OFF\n1 0 0\n1 2 3 4\n", "other than three dimensions"),
        ("a.off", "OFF\n2 0 0\n1 2 3\n1 234.5 2 3\n", "vertex 2 has 4 values, not 3"),
        ("a.obj", "v 0 0 0\nv 1,5 1 1\n", "vertex 2 holds '1,5', which is not a number"),
        ("a.ply", ply("ascii", f"{ROWS}4 0 1 2\n".encode(), faces=1), "face 1 does not have the numbers"),
        ("a.pcd", pcd("binary").replace(b"SIZE 4 4 4", b"SIZE 4 4"), "3 FIELDS, but 2 values of SIZE"),
        ("a.npz", saved(lambda file: np.savez(file, a=VERTICES, b=VERTICES)), "which array"),
        ("a.docx", "words", "read as text, since its suffix is none of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(write, name, content, cause):
    if name.endswith(".h5"):
        pytest.importorskip("h5py")
    with pytest.raises(MinstatsError, match=f"{name}: .*{cause}"):
        read_cloud(write(name, content))


def test_hdf5_never_reads_another_file(tmp_path, write):
    h5py = pytest.importorskip("h5py")
    other = write("other.bin", VERTICES.tobytes())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("points", (6, 3), "f8", external=[(str(other), 0, VERTICES.nbytes)])
    with pytest.raises(MinstatsError, match="in other files"):
        read_points(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "module", "library"),
    [
        ("compressed.pcd", "lzf", "python-neo-lzf"),
        ("plain.las", "laspy", '"laspy[lazrs]"'),
        ("packed.laz", "lazrs", '"laspy[lazrs]"'),
        ("arrays.h5", "h5py", "h5py"),
    ],
)
def test_a_missing_library_is_named_with_its_command(write, monkeypatch, name, module, library):
    pytest.importorskip(module)  # It writes the file.
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MinstatsError, match=re.escape(f"pip install {library}") + "$"):
        read_points(write(name, FILES[name]))


HOLED = np.insert(VERTICES, [0, 3], [[np.nan] * 3, [1, 1, np.nan]], axis=0)
LOSSY = {
    **{f"{encoding}.pcd": pcd(encoding, HOLED) for encoding in ("ascii", "binary", "binary_compressed")},
    "text.ply": ply("ascii", saved(lambda file: np.savetxt(file, HOLED)), count=8),
    "binary.ply": ply("binary_little_endian", HOLED.tobytes(), count=8),
    "a.obj": saved(lambda file: np.savetxt(file, HOLED, "v %f %f %f")),
    "a.npy": saved(lambda file: np.save(file, HOLED)),
    "a.npz": saved(lambda file: np.savez(file, points=HOLED)),
    "withheld.las": las(False, np.nan_to_num(HOLED), withheld=np.isnan(HOLED[:, 2])),
}
if find_spec("lazrs"):
    LOSSY["withheld.laz"] = las(True, np.nan_to_num(HOLED), 6, withheld=np.isnan(HOLED[:, 2]))


@pytest.mark.parametrize("name", LOSSY)
def test_missing_returns_and_withheld_points_are_dropped_and_counted(write, name):
    with pytest.warns(MinstatsWarning, match="dropped 2 of 8"):
        np.testing.assert_array_equal(read_points(write(name, LOSSY[name]))[:, :3], VERTICES)


@pytest.mark.parametrize("name", LOSSY)
@pytest.mark.parametrize(("suffix", "labels"), [(".seg", "91239456"), (".labels", "91239456"), (".seg", "123456")])
def test_a_label_file_stays_aligned_with_the_points_that_are_kept(write, name, suffix, labels):
    path = write(name, LOSSY[name])
    path.with_suffix(suffix).write_text("\n".join(labels))
    with pytest.warns(MinstatsWarning, match="dropped 2 of 8"):
        assert read_cloud(path, channels=["x", "y", "z"]).labels.tolist() == [1, 2, 3, 4, 5, 6]


def test_las_keeps_survey_precision_and_sets_its_records_aside(write):
    survey = VERTICES + np.array([4485513.72, 5400000.01, 300])
    path = write("a.las", las(False, survey, red=[65535] * 6, classification=[2, 2, 2, 6, 6, 6]))
    with pytest.warns(MinstatsWarning, match="not used as features: .*point_source_id"):
        cloud = read_cloud(path)
    assert cloud.channels == ("x", "y", "z", "red", "green", "blue", "intensity", "return_number", "number_of_returns")
    np.testing.assert_allclose(cloud.points[:, :4], np.c_[survey, [255] * 6], rtol=0, atol=1e-8)
    assert cloud.labels.tolist() == [2, 2, 2, 6, 6, 6]


def test_an_npz_names_its_features(write):
    arrays = {"xyz": VERTICES, "normals": -VERTICES, "labels": np.array(list("aabbcc")), "heat": np.arange(6)}
    cloud = read_cloud(write("a.npz", saved(lambda file: np.savez(file, **arrays))))
    assert cloud.channels == ("x", "y", "z", "nx", "ny", "nz", "heat")
    np.testing.assert_array_equal(cloud.points, np.c_[VERTICES, -VERTICES, np.arange(6)])
    assert cloud.labels.tolist() == list("aabbcc")


TEXTS = ["text.ply", "quad.ply", "text.pcd", "plain.off", "materials.obj", "text.stl"]


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("ascii", "\r"), ("ascii", " \n\n")]
)
def test_text_reads_alike_however_it_was_saved(write, name, encoding, end):
    expected = read_cloud(write(name, FILES[name])).points
    path = write(name, FILES[name].decode().replace("\n", end).encode(encoding))
    np.testing.assert_array_equal(read_cloud(path).points, expected)


def test_a_byte_order_mark_alone_gives_one_line(write):
    path = write("a.obj", b"\xef\xbb\xbf")
    # In a process of its own, since pytest would take the decoding library's log.
    result = subprocess.run([sys.executable, "-m", "minstats", "describe", path], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert line.endswith("a.obj: holds no points")


def test_binary_stl_may_start_with_solid_and_end_with_padding(write):
    content = b"solid" + MESHES["binary.stl"][5:] + b"\0\0"
    np.testing.assert_array_equal(read_points(write("a.stl", content)), VERTICES[np.ravel(TRIANGLES)])


def test_colours_that_only_some_vertices_have_are_left_out(write):
    with pytest.warns(MinstatsWarning, match="left out red, green, blue"):
        assert read_points(write("a.obj", "v 1 2 3\nv 4 5 6 0 0 1\n")).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_an_obj_line_that_is_not_understood_is_named(write):
    with pytest.warns(MinstatsWarning, match="skipped .*'v4 5 6'"):
        assert read_points(write("a.obj", "g one\nv 1 2 3\nv4 5 6\n")).tolist() == [[1, 2, 3]]


def test_laz_from_before_chunks_is_read(write):
    """The first compressor wrote what is now one chunk, with no table and no chunk size."""
    content = bytearray(las(True))
    settings = content.index(b"laszip encoded") + 52
    struct.pack_into("<H", content, settings, 1)
    struct.pack_into("<I", content, settings + 12, 0)
    (points_at,) = struct.unpack_from("<I", content, 96)
    (table_at,) = struct.unpack_from("<q", content, points_at)
    path = write("a.laz", content[:points_at] + content[points_at + 8 : table_at])
    np.testing.assert_array_equal(read_points(path)[:, :3], VERTICES)


@pytest.mark.parametrize("point_format", range(11))
def test_laz_of_several_chunks_is_read_in_every_point_format(write, point_format):
    points = np.arange(150_003.0).reshape(-1, 3)
    path = write("a.laz", las(True, points, point_format))
    np.testing.assert_allclose(read_points(path)[:, :3], points, rtol=0, atol=1e-8)


@pytest.mark.parametrize("fault", ["layer", "chunks", "table"])
def test_laz_that_would_crash_its_decompressor_is_refused(write, capfd, fault):
    content = bytearray(las(True, point_format=7))
    (points_at,) = struct.unpack_from("<I", content, 96)
    (table_at,) = struct.unpack_from("<q", content, points_at)
    chunk_size_at = content.index(b"laszip encoded") + 64
    places = {"layer": [points_at + 48], "chunks": [table_at + 4], "table": [chunk_size_at, points_at, points_at + 4]}
    for at in places[fault]:
        content[at : at + 4] = b"\xff" * 4
    with pytest.raises(MinstatsError, match=r"compressed .* damaged$"):
        read_points(write("a.laz", content))
    assert not capfd.readouterr().err


FUZZED = dict(FILES)
FUZZED["table.csv"] = b'A title\n//X;Y;Z;label\n3\n1,5;2;3;"a b"\n4;5,5;6;c\n7;8;9;c\n'


@pytest.mark.filterwarnings("ignore", "error::RuntimeWarning")
@pytest.mark.parametrize("name", FUZZED)
def test_a_damaged_file_gives_finite_points_or_one_line_of_our_own(write, damage, capfd, name):
    whole = FUZZED[name]
    cuts = [whole[:end] for end in range(1, len(whole), len(whole) // 40 + 1)]
    for content in [*cuts, *(damage(whole) for _ in range(80))]:
        try:
            points = read_cloud(write(name, content), points=16).points
        except MinstatsError as error:
            assert name in str(error) and "\n" not in str(error)
            origin = traceback.extract_tb(error.__cause__.__traceback__)[-1]
            assert Path(minstats.__file__).parent in Path(origin.filename).parents, error
            assert origin.line.startswith("raise ValueError"), error
        else:
            assert points.size and np.isfinite(points).all()
    assert not capfd.readouterr().err
