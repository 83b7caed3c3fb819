import os
from pathlib import Path

import numpy as np
import pytest

PIECES = [b"", b"\n", b" ", b",", b";", b'"', b"#", b"-", b"9" * 12, b"nan", b"1e999", b"\0", b"\xff", b"x"]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("MINSTATS_CACHE", str(folder))
    return folder


@pytest.fixture
def samples():
    if "MINSTATS_TEST_DATA" not in os.environ:
        pytest.skip("MINSTATS_TEST_DATA is not set")
    return Path(os.environ["MINSTATS_TEST_DATA"]) / "formats"


@pytest.fixture
def write(tmp_path):
    """Write text or bytes under the test's folder, and return the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def damage():
    """Change some bytes in up to three places: differently at each call, and alike in every run."""
    rng = np.random.default_rng(0)

    def damage(content):
        content = bytearray(content)
        for at in rng.integers(len(content), size=rng.integers(1, 4)):
            content[at : at + rng.integers(4)] = PIECES[rng.integers(len(PIECES))]
        return bytes(content)

    return damage


@pytest.fixture
def write_table(write):
    """Write columns as a CSV file, by default with their names above them."""

    def write_table(name, columns, header=True):
        rows = zip(*(np.asarray(values).tolist() for values in columns.values()), strict=True)
        lines = [list(columns)] * header + list(rows)
        return write(name, "".join(",".join(map(str, line)) + "\n" for line in lines))

    return write_table
