"""`minstats grade` grades the functions of mystats, and the answers in the saved notebooks."""

import ast
import contextlib
import json
import subprocess
import sys

import nbformat
import pytest

from minstats.cli import main
from tutorials.exercises import EXERCISES
from tutorials.loading import FOLDER, REFERENCE


def report_of(folder, capsys):
    status = main(["grade", str(folder), "--json", "--seed", "0"])
    return status, json.loads(capsys.readouterr().out)


def answer(folder, name, *sources):
    """Put these cells in the place of an exercise's cell."""
    (path,) = folder.glob(f"{EXERCISES[name].lesson:02}_*.ipynb")
    notebook = nbformat.read(path, 4)
    (place,) = (i for i, cell in enumerate(notebook.cells) if cell.source.endswith(f"\ncheck({name})"))
    notebook.cells[place : place + 1] = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(notebook, path)


def solve(folder, exercise):
    (file,) = folder.glob(f"solutions/{exercise.lesson:02}_*.py")
    (node,) = (node for node in ast.parse(file.read_bytes()).body if getattr(node, "name", "") == exercise.name)
    answer(folder, exercise.name, f"{ast.unparse(node)}\n\ncheck({exercise.name})")


def test_a_new_folder_has_passed_nothing(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    files = set(folder.rglob("*"))
    assert main(["grade"]) == 1
    out = capsys.readouterr().out
    assert out.count("not written") == 25 + len(EXERCISES)
    assert out.endswith(
        f"0 of 25 functions and 0 of {len(EXERCISES)} exercises passed.\nNext: Exercise 0.1, in lesson 0.\n"
    )
    for inner in ("mystats", "solutions"):
        with contextlib.chdir(inner):
            main(["grade"])
        assert capsys.readouterr().out == out
    assert main(["grade", "mystats", "--exit-zero"]) == 0
    assert capsys.readouterr().out.endswith("0 of 25 functions passed.\nNext: mean, in lesson 3.\n")
    assert set(folder.rglob("*")) == files


def test_a_folder_passes_once_all_is_done_that_is_not_optional(solved, capsys):
    *most, last = (exercise for exercise in EXERCISES.values() if not exercise.is_optional)
    for exercise in most:
        solve(solved, exercise)
    assert report_of(solved, capsys)[0] == 1
    solve(solved, last)
    status, report = report_of(solved, capsys)
    assert (status, report["passed"], report["total"]) == (0, 25, 25)
    left = {each["exercise"]: each["status"] for each in report["exercises"] if each["status"] != "passed"}
    assert left == dict.fromkeys(["10.2", "11.1", "11.2", "11.3"], "not written")


def test_the_clone_s_command_grades_the_folder_that_it_is_given():
    command = [sys.executable, "-m", "tutorials.grade", "--json"]
    done = subprocess.run([*command, REFERENCE], cwd=FOLDER.parent, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (0, 25)
    done = subprocess.run(command, cwd=FOLDER.parent, capture_output=True, text=True)
    assert len(json.loads(done.stdout)["exercises"]) == len(EXERCISES)


def test_one_mistake_costs_one_task_and_gets_a_small_example(solved, edit, capsys):
    edit(solved / "mystats/pooling.py", "(power - power.mean(axis=-2, keepdims=True))", "(print('here') or power)")
    status, report = report_of(solved / "mystats", capsys)
    (failure,) = (task for task in report["tasks"] if task["status"] != "passed")
    assert (status, report["passed"], failure["task"]) == (1, 24, "moment")
    assert "path through the mean" in failure["hint"]
    assert failure["example"][0].count("\n") < 6


@pytest.mark.parametrize("text", ["def mean(:", "  x = 1", "raise SystemExit(0)", "import nothing_here", "x = y"])
@pytest.mark.parametrize("file", ["__init__.py", "pooling.py", "tape.py", "nets.py"])
def test_a_broken_file_is_named_in_one_line(folder, capsys, file, text):
    (folder / "mystats" / file).write_text(f"\n{text}")
    assert main(["grade", str(folder)]) == 1
    (line,) = capsys.readouterr().out.splitlines()
    assert f" in {file}, line 2: " in line
    _, report = report_of(folder / "mystats", capsys)
    assert {(task["status"], task["problem"]) for task in report["tasks"]} == {("failed", line)}


RIGHT = "def box_size(cloud):\n    return np.ptp(cloud, axis=0)"
CHECK = "check(box_size)"


@pytest.mark.parametrize(
    ("cells", "status", "words"),
    [
        ([RIGHT, CHECK], "passed", ""),
        ([RIGHT], "passed", ""),
        (
            ["AXIS = 0", "def box_size(x):\n    return span(x)\ndef span(x):\n    return np.ptp(x, AXIS)", CHECK],
            "passed",
            "",
        ),
        (["a = {}", "a['axis'] = 0", "box_size = lambda x: np.ptp(x, **a)", CHECK], "passed", ""),
        (["a = []", "a.append(0)", "box_size = lambda x: np.ptp(x, *a)", CHECK], "passed", ""),
        (["%time 1\n!dir\nnp.ptp?\n" + RIGHT + "\n" + CHECK], "passed", ""),
        (["half written (", "1 / 0", "raise SystemExit", "return 1", RIGHT, CHECK], "passed", ""),
        (["cloud = 1 / 0", RIGHT, CHECK], "passed", ""),  # The answer's `cloud` is its own.
        (["def box_size(x):\n    return 0", RIGHT, CHECK, "box_size = 3"], "passed", ""),
        (["def box_size(x):\n    return x.max(0)", CHECK], "failed", "  yours = "),
        (["def box_size(x):\n    return x.max(0", CHECK], "failed", "SyntaxError"),
        (["zero = 1 / 0", "def box_size(x):\n    return np.ptp(x, zero)", CHECK], "failed", "ZeroDivisionError"),
        (["def box_size(x):\n    return x[99]", CHECK], "failed", "return x[99]"),
        (["# I deleted it."], "not written", ""),
    ],
)
def test_an_answer_is_graded_as_it_stands_in_the_notebook(folder, capsys, cells, status, words):
    answer(folder, "box_size", *cells)
    _, report = report_of(folder, capsys)
    (graded,) = (each for each in report["exercises"] if each["exercise"] == "1.1")
    assert graded["status"] == status
    assert words in str(graded)


@pytest.mark.parametrize("damage", [b"", b"\xff\x00\x01", b"[]", b'{"cells": [1]}', b'{"cells": '])
def test_a_damaged_notebook_costs_its_own_exercises(folder, capsys, damage):
    (folder / "00_learning.ipynb").write_bytes(damage)
    (folder / "01_order.ipynb").unlink()
    _, report = report_of(folder, capsys)
    failed = {each["exercise"]: each["problem"] for each in report["exercises"] if each["status"] != "not written"}
    assert failed == dict.fromkeys(["0.1", "0.2"], "00_learning.ipynb is no notebook, or is damaged")


@pytest.mark.parametrize("package", [None, "other"])
def test_elsewhere_it_says_how_to_get_a_folder_and_runs_nothing(tmp_path, capsys, monkeypatch, package):
    monkeypatch.chdir(tmp_path)
    if package:
        (tmp_path / "__init__.py").write_text("raise SystemExit('this is not mystats')")
    assert main(["grade"]) == 1
    assert "minstats course FOLDER" in capsys.readouterr().err
