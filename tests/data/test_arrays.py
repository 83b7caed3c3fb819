"""How points lie in NPY, NPZ and HDF5 files, and their labels in a file beside them."""

import numpy as np
import pytest

from minstats.data import load_dataset, read_cloud, read_points
from minstats.errors import MinstatsError, MinstatsWarning

POINTS = np.arange(12.0).reshape(4, 3)


def hdf5(folder, arrays):
    h5py = pytest.importorskip("h5py")
    with h5py.File(folder / "a.h5", "w") as file:
        file.update(arrays)
    return folder / "a.h5"


def test_hdf5_points_are_found_in_a_group(tmp_path):
    cloud = read_cloud(hdf5(tmp_path, {"site/scan/points": POINTS, "truth/labels": [5, 5, 6, 6]}))
    assert (cloud.points.tolist(), cloud.labels.tolist()) == (POINTS.tolist(), [5, 5, 6, 6])


def test_hdf5_points_at_the_top_win_and_two_groups_are_refused(tmp_path):
    groups = {"a/points": -POINTS, "b/points": -POINTS}
    np.testing.assert_array_equal(read_points(hdf5(tmp_path, {"scan": POINTS, **groups})), POINTS)
    with pytest.raises(MinstatsError, match=r"which array .*a/points, b/points"):
        read_points(hdf5(tmp_path, groups))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("is_variable_length", [False, True])
def test_hdf5_text_and_placeholders_do_not_stop_a_file(tmp_path, encoding, is_variable_length):
    h5py = pytest.importorskip("h5py")
    kind = h5py.string_dtype("ascii") if is_variable_length else bytes
    names = ["Tür", "Tür", "Wand", "Wand"]
    labels = np.array([name.encode(encoding) for name in names], kind)
    path = hdf5(tmp_path, {"points": POINTS, "labels": labels, "author": labels[0], "meta": h5py.Empty("f4")})
    with pytest.warns(MinstatsWarning, match="left out author"):
        assert read_cloud(path).labels.tolist() == names


def test_hdf5_names_a_compression_that_it_lacks(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        points = file.create_dataset("points", (4, 3), "f8", chunks=(4, 3), compression=300, allow_unknown_filter=True)
        points.id.write_direct_chunk((0, 0), b"packed")
    with pytest.raises(MinstatsError, match="a plugin that h5py lacks"):
        read_points(tmp_path / "a.h5")


def test_each_axis_may_be_an_array(tmp_path):
    np.savez(tmp_path / "a.npz", Z=POINTS[:, 2], X=POINTS[:, 0], Y=POINTS[:, 1], label=[1, 1, 2, 2])
    cloud = read_cloud(tmp_path / "a.npz")
    assert (cloud.points.tolist(), cloud.labels.tolist()) == (POINTS.tolist(), [1, 1, 2, 2])


def test_normals_without_names_are_known_among_missing_values(tmp_path):
    np.save(tmp_path / "a.npy", [[1, 2, 3, 0, 0, 1], [np.nan] * 6, [4, 5, 6, *[np.nan] * 3]])
    with pytest.warns(MinstatsWarning, match="dropped 1 of 3|1 of 2 points have a NaN normal"):
        cloud = read_cloud(tmp_path / "a.npy")
    assert cloud.channels[3:] == ("nx", "ny", "nz")
    assert cloud.points.tolist() == [[1, 2, 3, 0, 0, 1], [4, 5, 6, 0, 0, 0]]


def test_the_colours_of_missing_returns_do_not_change_the_scale(write):
    with pytest.warns(MinstatsWarning, match="dropped 1 of 2"):
        points = read_points(write("a.obj", "v nan nan nan nan nan nan\nv 1 2 3 0 1 0\n"))
    assert points.tolist() == [[1, 2, 3, 0, 255, 0]]


@pytest.mark.filterwarnings("error")
def test_a_folder_of_scans_with_labels_files_is_segmented(tmp_path, write):
    for name in "abc":
        write(f"scans/{name}.txt", "0.5 1 2\n3.5 1 0\n1.5 7 1\n")
        write(f"scans/{name}.labels", "2\n1\n2\n")
    dataset = load_dataset(tmp_path / "scans")
    assert dataset.task == "segment"
    assert [labels.tolist() for labels in dataset.train.labels] == [[2, 1, 2]] * 3
