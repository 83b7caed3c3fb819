"""A student who is stuck is told what to do, and sees no traceback."""

import os
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tutorials.build import run, script_named
from tutorials.library import load_library
from tutorials.stopping import Stop

WITHOUT_N = " / x.shape[-2], x.shape)", ", x.shape)"


def run_script(script, folder):
    """Run it in the student's folder, where it finds that folder's mystats."""
    (folder / "lesson.py").write_text(script, "utf-8")
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    return subprocess.run(
        [sys.executable, "lesson.py"], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )


def test_a_later_lesson_names_the_function_that_fails_and_goes_on_once_it_is_borrowed(solved, edit):
    edit(solved / "mystats/pooling.py", *WITHOUT_N)
    until_training = script_named("6").read_text("utf-8").partition("## Is it better")[0]
    done = run_script(until_training, solved)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    for words in ("`mean` from lesson 3", "divide g by n", "mystats/pooling.py", 'BORROW = ["mean"]'):
        assert words in done.stderr

    edit(solved / "mystats/__init__.py", "BORROW = []", 'BORROW = ["mean"]')
    assert run_script(until_training, solved).returncode == 0


def test_a_function_that_fails_holds_up_only_the_cells_that_call_it(solved, edit):
    edit(solved / "mystats/pooling.py", *WITHOUT_N)
    my = load_library(solved / "mystats", "relu")
    assert my.relu(-1.0) == 0
    with pytest.raises(Stop, match="`mean` from lesson 3"):
        my.nine_statistics(None)


@pytest.mark.parametrize("names", ['"moment"', '("moment")', '["moment"]', '("moment",)', '{"moment"}'])
def test_a_name_can_be_borrowed_with_or_without_a_list(solved, edit, capsys, names):
    edit(solved / "mystats/pooling.py", "(power * c)", "(power + c)")
    edit(solved / "mystats/__init__.py", "BORROW = []", f"BORROW = {names}")
    load_library(solved / "mystats", "moment")
    assert capsys.readouterr().out.endswith("FAILED. The reference is used in its place.\n")


@pytest.mark.parametrize(
    ("names", "words"),
    [("[moment]", "in quotes"), ("moment", "in quotes"), ("None", "in quotes"), ('"momnet"', "'momnet'. Choose from")],
)
def test_a_wrong_borrow_is_explained(folder, edit, names, words):
    edit(folder / "mystats/__init__.py", "BORROW = []", f"BORROW = {names}")
    with pytest.raises(Stop, match=words):
        load_library(folder / "mystats")


def test_in_a_notebook_a_cell_stops_with_advice_and_no_frames(solved, edit):
    edit(solved / "mystats/pooling.py", *WITHOUT_N)
    # Each cell, the start of the advice, and the verdict that it prints first.
    cells = [
        ("mystats('mean')", "Mend `mean` in mystats/pooling.py", "FAILED"),
        ("mystats().mean(None)", "This cell needs `mean` from lesson 3", ""),
        ("def box_size(x):\n    return x\ncheck(box_size)", "Change your answer", "FAILED"),
        ("check(3)", "Give `check` the exercise's function", ""),
        ("accuracy = 0.5\nassert accuracy > 0.9", "Line 2: assert accuracy > 0.9", ""),
        ("my.mean", "Line 1: my.mean", ""),
        ("import minstats\nminstats.Pool('average')", "MinstatsError: unknown statistic", ""),
        ("open('mystats/pooling.py', 'w').write('def mean(:')\nmystats('relu')", "mystats cannot be loaded", ""),
    ]
    sources = ["from course import check, mystats", *(f"{source}\nprint('went on')" for source, *_ in cells), "1 / 0"]
    notebook = new_notebook(cells=[new_code_cell(source) for source in sources])
    run(notebook, solved, allow_errors=True)
    nbformat.validate(notebook)

    for cell, (_, advice, verdict) in zip(notebook.cells[1:-1], cells, strict=True):
        *printed, error = cell.outputs
        assert error.traceback[0].startswith(advice)
        assert "Traceback" not in str(error.traceback) and "went on" not in str(printed)
        assert verdict in str(printed)
    (line,) = notebook.cells[-2].outputs[-1].traceback
    assert "SyntaxError in pooling.py, line 1" in line
    assert "Traceback" in str(notebook.cells[-1].outputs[-1].traceback), "a student's own experiment keeps its frames"
