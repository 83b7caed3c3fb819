"""Downloads, from a server on loopback, and the unpacking of archives."""

import hashlib
import socket
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from minstats.data import limits, load_dataset
from minstats.data.named import downloads
from minstats.data.named.recipes import RECIPES
from minstats.errors import MinstatsError

TRIANGLE = "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"


def zip_of(path, names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, TRIANGLE)
    return path


@pytest.fixture
def archive(tmp_path):
    names = [f"ModelNet10/{label}/{split}/a.off" for label in ("bed", "desk") for split in ("train", "test")]
    return zip_of(tmp_path / "ModelNet10.zip", [*names, "__MACOSX/ModelNet10/._bed", "ModelNet10/README.txt"])


@pytest.fixture
def server(tmp_path):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}/", requests
        httpd.shutdown()


@pytest.fixture
def closed():
    with socket.socket() as reserved:  # Bound but not listening: connections are refused.
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/"


@pytest.fixture
def mirrors(monkeypatch, archive):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    checksums = {archive.name: hashlib.sha256(archive.read_bytes()).hexdigest()}
    return lambda *urls: monkeypatch.setitem(downloads.SOURCES, "modelnet10", downloads.Source(urls, checksums))


def test_a_data_set_is_downloaded_once_from_the_mirror_that_answers(mirrors, server, closed):
    url, requests = server
    mirrors(closed, url)
    for _ in range(2):
        dataset = load_dataset("modelnet10")
        assert dataset.train.labels.tolist() == dataset.test.labels.tolist() == ["bed", "desk"]
    assert (dataset.name, dataset.recipe) == ("modelnet10", RECIPES["modelnet10"])
    assert requests == ["/ModelNet10.zip"]


def test_a_wrong_checksum_keeps_nothing(mirrors, server, archive, cache):
    mirrors(server[0])
    archive.write_bytes(b"something else")
    with pytest.raises(MinstatsError, match="checksum is wrong"):
        load_dataset("modelnet10")
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_without_a_network_the_message_says_where_the_file_goes(mirrors, closed, archive, cache):
    mirrors(closed)
    with pytest.raises(MinstatsError) as error:
        load_dataset("modelnet10")
    assert f"Get ModelNet10.zip from {closed} and put it in {cache / 'modelnet10'}" in str(error.value)
    (cache / "modelnet10").mkdir(exist_ok=True)
    archive.rename(cache / "modelnet10" / archive.name)
    assert len(load_dataset("modelnet10").train) == 2


@pytest.mark.parametrize("name", ["../../../out.off", "a/../../out.off", "..\\out.off", "C:/out.off", "{}/out.off"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, cache, name):
    with pytest.raises(MinstatsError, match="outside its folder"):
        load_dataset(zip_of(tmp_path / "bad.zip", [name.format(tmp_path)]))
    assert not [*cache.rglob("*.off"), *tmp_path.rglob("*.off")]


def test_a_tar_is_unpacked_unless_it_holds_a_link(tmp_path, write):
    for label in "ab":
        write(f"data/{label}/1.off", TRIANGLE)

    def pack(*more):
        with tarfile.open(tmp_path / "data.tar.gz", "w:gz") as tar:
            tar.add(tmp_path / "data", "data")
            for member in more:
                tar.addfile(member)
        return tmp_path / "data.tar.gz"

    assert load_dataset(pack()).train.labels.tolist() == ["a", "b"]
    link = tarfile.TarInfo("data/link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with pytest.raises(MinstatsError, match="is a link"):
        load_dataset(pack(link))


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_ARCHIVE_FILES"])
def test_an_archive_past_the_limits_is_refused(archive, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(MinstatsError, match="more than the limit"):
        load_dataset(archive)


def test_a_failed_download_gives_its_cause_in_plain_words(mirrors, server, closed):
    for url, cause in ((closed, "the connection failed"), (server[0] + "moved/", "the server answered 404")):
        mirrors(url)
        with pytest.raises(MinstatsError, match=cause):
            load_dataset("modelnet10")


@pytest.mark.parametrize(("mode", "end"), [("", 1024), ("", 1200), ("", 1540), ("gz", -4), ("gz", 60), ("xz", 60)])
def test_a_truncated_tar_is_refused_even_between_two_files(tmp_path, write, mode, end):
    path = tmp_path / f"data.tar.{mode}".rstrip(".")
    with tarfile.open(path, f"w:{mode}", format=tarfile.GNU_FORMAT) as tar:
        for name in ("a/1.off", "b/1.off"):
            tar.add(write(name, TRIANGLE), name)
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(MinstatsError, match="truncated or damaged"):
        load_dataset(path)


@pytest.mark.parametrize(("at", "value", "cause"), [(8, 1, "under a password"), (10, 9, "a method that Python lacks")])
def test_a_sound_zip_that_cannot_be_unpacked_is_not_called_damaged(archive, at, value, cause):
    content = bytearray(archive.read_bytes())
    content[content.index(b"PK\1\2") + at] = value
    archive.write_bytes(content)
    with pytest.raises(MinstatsError, match=f"{cause}; unpack it first"):
        load_dataset(archive)
