import os
import zipfile
from pathlib import Path

import pytest

from minstats.data import load_dataset
from minstats.data.layouts import folders
from minstats.errors import MinstatsError, MinstatsWarning


@pytest.fixture
def reads(write, monkeypatch):
    """A small data set, and the list of the files that get parsed."""
    write("data/a.csv", "A title\nx,y,label\n1,2,é\n3,4,b\n")
    write("data/b.xyz", "5 6\n7 8\n")
    write("data/b.seg", "1\n2\n")
    parsed, read_cloud = [], folders.read_set

    def counting(path, *arguments, **options):
        parsed.append(path.name)
        return read_cloud(path, *arguments, **options)

    monkeypatch.setattr(folders, "read_set", counting)
    return parsed


def load(tmp_path, **options):
    with pytest.warns(MinstatsWarning, match="A title"):  # Said again when the cache answers.
        train = load_dataset(tmp_path / "data", **options).train
    return [cloud.tolist() for cloud in train.clouds], [labels.tolist() for labels in train.labels]


def test_the_second_load_parses_nothing(tmp_path, reads):
    assert load(tmp_path) == load(tmp_path) == ([[[1, 2], [3, 4]], [[5, 6], [7, 8]]], [["é", "b"], ["1", "2"]])
    assert reads == ["a.csv", "b.xyz"]


@pytest.fixture
def keep_dates(monkeypatch):
    """Hide a file's changes from `stat`, as on Windows, where its ctime is when it was created."""

    def keep_dates(file):
        before, stat = file.stat(), Path.stat
        monkeypatch.setattr(Path, "stat", lambda path, **options: before if path == file else stat(path, **options))

    return keep_dates


def test_a_change_is_noticed_though_size_and_dates_are_kept(tmp_path, write, reads, cache, keep_dates):
    load(tmp_path)
    keep_dates(tmp_path / "data/b.seg")
    write("data/b.seg", "2\n1\n")
    assert load(tmp_path)[1][1] == ["2", "1"]
    assert len(list(cache.rglob("*.npz"))) == 1


def test_a_changed_archive_is_unpacked_again_though_size_and_dates_are_kept(tmp_path, keep_dates):
    def pack_and_load(row):
        with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
            archive.writestr("a/1.xyz", row)
            archive.writestr("b/1.xyz", "7 8 9")
        return load_dataset(tmp_path / "data.zip").train.clouds[0].tolist()

    assert pack_and_load("1 2 3") == [[1, 2, 3]]
    keep_dates(tmp_path / "data.zip")
    assert pack_and_load("4 5 6") == [[4, 5, 6]]


def test_a_file_with_only_a_new_date_is_not_parsed_again(tmp_path, reads):
    load(tmp_path)
    os.utime(tmp_path / "data/b.seg", (1e9, 1e9))
    load(tmp_path)
    assert reads == ["a.csv", "b.xyz"]


def test_other_options_get_their_own_entry(tmp_path, reads):
    load(tmp_path)
    assert load(tmp_path, features=["y", "x"])[0][1] == [[6, 5], [8, 7]]


def test_a_damaged_entry_is_rebuilt(tmp_path, reads, cache):
    first = load(tmp_path)
    (entry,) = cache.rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:200])
    assert load(tmp_path) == first
    assert len(reads) == 4


def test_a_cache_that_cannot_be_written_is_only_mentioned(tmp_path, write, reads, monkeypatch):
    monkeypatch.setenv("MINSTATS_CACHE", str(write("a file", "in the way")))
    with pytest.warns(MinstatsWarning, match="cannot cache"):
        assert len(load(tmp_path)[0]) == 2


def test_no_changed_byte_of_an_entry_changes_the_result(tmp_path, reads, cache):
    first = load(tmp_path)
    (entry,) = cache.rglob("*.npz")
    whole = entry.read_bytes()
    for at in range(0, len(whole), 7):
        entry.write_bytes(whole[:at] + bytes([whole[at] ^ 0x21]) + whole[at + 1 :])
        assert load(tmp_path) == first
    entry.unlink()
    entry.mkdir()
    assert load(tmp_path) == first
    assert entry.is_file()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
@pytest.mark.parametrize("holds_other_things", [False, True])
def test_only_its_owner_can_read_the_cache_even_if_it_was_open(tmp_path, reads, cache, holds_other_things):
    load(tmp_path)
    (cache / "unpacked").mkdir()
    if holds_other_things:
        (cache / "thesis.txt").touch()
    for folder in (cache, cache / "parsed", cache / "unpacked"):
        folder.chmod(0o755)
    load(tmp_path)
    for path in (cache / "parsed", cache / "unpacked", *cache.rglob("*.npz")):
        assert not path.stat().st_mode & 0o077
    assert cache.stat().st_mode & 0o777 == (0o755 if holds_other_things else 0o700)


def test_the_notes_of_a_failed_reading_are_shown(write, tmp_path):
    write("data/a.csv", "A title\nx,y,label\n1,inf,a\n")
    with pytest.warns(MinstatsWarning, match="A title"), pytest.raises(MinstatsError, match="infinity"):
        load_dataset(tmp_path / "data")
