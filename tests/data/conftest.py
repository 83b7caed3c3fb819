import os
from pathlib import Path

import pytest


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
