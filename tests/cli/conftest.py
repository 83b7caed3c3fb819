import json
from dataclasses import dataclass

import numpy as np
import pytest

from minstats.cli import main

QUICK = ["--epochs", "3", "--width", "8", "--normalize", "shape"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def errors(self):
        return [line for line in self.err.splitlines() if line.startswith("error: ")]


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINSTATS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def minstats(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        return Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def quick():
    return QUICK


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """Rods and discs as CLASS/SPLIT/N.xyz. One class's name would be a formula, and broken mathtext."""
    folder, rng = tmp_path_factory.mktemp("scans"), np.random.default_rng(0)
    for label, extent in (("rod", [0.1, 0.1, 1]), ("=disc $x^$", [1, 1, 0.1])):
        for split, count in (("train", 10), ("test", 3)):
            (folder / label / split).mkdir(parents=True)
            for i in range(count):
                np.savetxt(folder / label / split / f"{i}.xyz", rng.uniform(-1, 1, (40, 3)) * extent)
    return folder


@pytest.fixture(scope="session")
def classifier(tmp_path_factory, scans):
    folder = tmp_path_factory.mktemp("classifier")
    assert main(["train", str(scans), "--out", str(folder), *QUICK]) == 0
    return folder


@pytest.fixture(scope="session")
def segmenter(tmp_path_factory):
    """Labels points as roof or floor by their height."""
    folder, rng = tmp_path_factory.mktemp("segmenter"), np.random.default_rng(0)
    (folder / "rooms").mkdir()
    for i in range(12):
        rows = [f"{rng.random()},{rng.random()},{j % 2},{['floor', 'roof'][j % 2]}\n" for j in range(40)]
        (folder / "rooms" / f"{i}.csv").write_text("x,y,z,label\n" + "".join(rows))
    assert main(["train", str(folder / "rooms"), "--out", str(folder), *QUICK, "--epochs", "6"]) == 0
    return folder
