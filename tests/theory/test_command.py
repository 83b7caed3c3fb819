"""`minstats check`, below the command line."""

import sys

import pytest

import minstats as ms
from minstats.testing import check_permutation_invariant, command
from minstats.testing.target import build_if_needed, named_in_file

SOURCE = """
import numpy as np
import minstats as ms

def midrange(x):
    return (x.max(axis=0) + x.min(axis=0)) / 2

def first(x):
    return x[0]

def nowhere(x):
    return x.mean(axis=0) * np.nan

def deviation(x):
    return x.std(axis=0)

def fifth_column(x):
    return x[:, 4]

class Centre(ms.Module):
    def forward(self, x, training, rng):
        return x.holding(ms.concatenate(*((c - c.mean(axis=0)).T for c in x.clouds()), axis=1))

class Awkward(ms.Module):
    def __init__(self, a, b, c):
        pass

def net(channels, outputs, *, rng, width=4):
    return ms.Linear(channels, outputs, rng=rng)

layer = ms.Linear(5, 2, rng=np.random.default_rng(0))

if __name__ == "__main__":
    raise SystemExit("this part must not run")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "broken.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "cupy", None)
    return tmp_path


def test_a_correct_statistic(capsys, folder):
    assert command.run("mine.py:midrange") == 0
    out = " ".join(capsys.readouterr().out.split())
    assert "shift rule no counterexample f(x + t) = f(x) + t;" in out
    assert "backend agreement skipped the cupy backend needs CuPy" in out
    assert out.endswith("9 with no counterexample, 1 skipped")
    assert not (folder / ".hypothesis").exists()


def test_a_faulty_statistic_gets_the_whole_table_and_a_counterexample(capsys):
    assert command.run("mine.py:first") == 1
    out = " ".join(capsys.readouterr().out.split())
    assert "permutation invariance FAILS" in out
    assert "batch independence no counterexample" in out
    assert "check_permutation_invariant(f, example=example)" in out


@pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
@pytest.mark.parametrize(("name", "claim"), [("nowhere", "permutation invariance"), ("deviation", "gradient")])
def test_nothing_checked_is_no_pass(capsys, name, claim):
    assert command.run(f"mine.py:{name}") == 1
    assert f"{claim} inconclusive" in " ".join(capsys.readouterr().out.split())


def test_a_layer(capsys):
    assert command.run("mine.py:Centre") == 0
    assert "permutation equivariance no counterexample" in " ".join(capsys.readouterr().out.split())


def test_layers_and_builders_are_built():
    assert build_if_needed(named_in_file("mine.py:net")).weight.shape == (3, 8)
    assert build_if_needed(named_in_file("mine.py:layer")).weight.shape == (5, 2)
    assert isinstance(build_if_needed(ms.StatsConv), ms.StatsConv)


def test_one_failure_among_the_papers_claims_fails_the_command(capsys, monkeypatch):
    claims = {"true": lambda: check_permutation_invariant("max"), "false": lambda: check_permutation_invariant(abs)}
    monkeypatch.setattr(command, "SECTIONS", {"Claims": claims})
    assert command.run(None) == 1
    assert capsys.readouterr().out.endswith("1 with no counterexample, 1 failed\n")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("mine.py", "FILE.py:NAME"),
        ("missing.py:f", "missing.py: no such file"),
        ("mine.py:nothing", "it has midrange, first"),
        ("broken.py:f", "broken.py raised ZeroDivisionError"),
        ("mine.py:fifth_column", r"on a set shaped \(17, 3\) it raised IndexError"),
        ("mine.py:Awkward", "cannot build Awkward"),
    ],
)
def test_a_bad_target_is_named(target, message):
    with pytest.raises(ms.MinstatsError, match=message):
        command.run(target)
