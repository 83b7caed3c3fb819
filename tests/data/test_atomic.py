import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from minstats.atomic import atomically, write_atomically
from minstats.data import read_cloud, write_labelled_points


def make_file(path):
    path.write_bytes(b"new")


def make_folder(path):
    (path / "inner").mkdir(parents=True)
    make_file(path / "inner/a")


def test_a_file_is_synced_and_then_replaces_the_old_one(tmp_path, monkeypatch):
    path, synced = tmp_path / "new folder/a", []
    write_atomically(str(path), b"old")
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_size, path.read_bytes())))
    write_atomically(path, b"newer")
    assert synced == [(5, b"old")]
    assert path.read_bytes() == b"newer"
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_appears_only_when_complete(tmp_path):
    with atomically(tmp_path / "folder") as temporary:
        make_folder(temporary)
        assert list(tmp_path.iterdir()) == [temporary]
    assert (tmp_path / "folder/inner/a").read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [tmp_path / "folder"]


@pytest.mark.parametrize("make", [make_file, make_folder, lambda path: None])
def test_an_interrupted_write_leaves_only_the_old_content(tmp_path, write, make):
    path = write("a", "old")
    with pytest.raises(KeyboardInterrupt), atomically(path) as temporary:
        make(temporary)
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_rename_leaves_nothing_behind(tmp_path):
    make_folder(tmp_path / "folder")
    with pytest.raises(OSError):
        write_atomically(tmp_path / "folder", b"new")
    assert list(tmp_path.iterdir()) == [tmp_path / "folder"]


def test_a_file_is_replaced_once_another_program_has_read_it(write, monkeypatch):
    path, replace = write("a", "old"), os.replace

    def replace_as_on_windows(source, target):
        if not reader.closed:
            raise PermissionError("Access is denied")
        replace(source, target)

    if os.name != "nt":
        monkeypatch.setattr(os, "replace", replace_as_on_windows)
    with path.open("rb") as reader:
        monkeypatch.setattr(time, "sleep", lambda seconds: None)
        with pytest.raises(PermissionError):
            write_atomically(path, b"new")
        monkeypatch.setattr(time, "sleep", lambda seconds: reader.close())
        write_atomically(path, b"new")
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


def test_the_longest_file_name_can_be_written(tmp_path):
    write_atomically(tmp_path / ("a" * 255), b"new")
    assert (tmp_path / ("a" * 255)).read_bytes() == b"new"


@pytest.mark.parametrize("names", [("a.ply", "b.ply"), ("a.ply", "a.ply")])
def test_two_threads_write_labelled_points_in_one_folder(tmp_path, monkeypatch, names):
    both_written = threading.Barrier(2, timeout=30)
    monkeypatch.setattr(os, "fsync", lambda file: both_written.wait())  # Neither renames before both have written.

    def write(label):
        write_labelled_points(tmp_path / names[label], np.full((1000, 3), label), np.full(1000, label))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, (0, 1)))
    assert {path.name for path in tmp_path.iterdir()} == set(names)
    for name in names:
        cloud = read_cloud(tmp_path / name, channels=["x", "y", "z"])
        (label,) = np.unique(cloud.labels)
        assert names[label] == name
        np.testing.assert_array_equal(cloud.points, np.full((1000, 3), label))
