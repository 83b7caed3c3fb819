"""Every lesson runs as a student would run it, and what it points to exists."""

import copy
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from minstats.cli.arguments import parser
from tutorials.build import SCRIPTS, cells_of, run, script_named, tidy
from tutorials.grading import lesson_of
from tutorials.loading import FOLDER, REFERENCE, function_of, load
from tutorials.tasks import TASKS

each_lesson = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
# Python hides a DeprecationWarning that names a line of a library, such as ours.
STRICT = (
    "import warnings\nwarnings.filterwarnings('error', category=DeprecationWarning, module='minstats|mystats|__main__')"
)


def tasks_set_in(script):
    calls = re.findall(r"= mystats\((.*)\)$", script.read_text("utf-8"), re.MULTILINE)
    return re.findall(r'"(\w+)"', " ".join(calls))


def printed_by(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def test_the_readme_lists_all_the_lessons_with_their_minutes():
    rows = re.findall(
        r"\]\(outputs/(\w+)\.ipynb\).* (\d+) \|$", (FOLDER / "README.md").read_text("utf-8"), re.MULTILINE
    )
    assert rows == [
        (each.stem, re.search(r"takes about (\d+) minutes", each.read_text("utf-8"))[1]) for each in SCRIPTS
    ]


@pytest.mark.lessons
@each_lesson
def test_a_lesson_runs_and_each_cell_bears_running_again(script, folder, tmp_path, monkeypatch):
    """A lesson asserts its own claims, so running it tests its text.

    The second pass goes from the last cell to the first, so each cell meets whatever any later cell has left behind.
    """
    monkeypatch.setenv("MINSTATS_CACHE", str(tmp_path / "cache"))
    notebook = nbformat.read(folder / f"{script.stem}.ipynb", 4)
    first = [cell for cell in notebook.cells if cell.cell_type == "code"]
    second = [new_code_cell(cell.source) for cell in first]
    notebook.cells = [new_code_cell(STRICT), *first, *reversed(second)]
    run(notebook, folder)

    tidy(copy.deepcopy(notebook))  # It refuses warnings.
    assert list(map(printed_by, second)) == list(map(printed_by, first))
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*")), "a lesson must download nothing"
    source = script.read_text("utf-8")
    assert sum("image/png" in output.get("data", {}) for cell in first for output in cell.outputs) == source.count(
        "\nshow("
    )
    assert len(re.findall(r"Exercise \d+\.\d: .*not written", "".join(map(printed_by, first)))) == source.count(
        "\ncheck("
    )


@pytest.mark.lessons
@pytest.mark.parametrize("lesson", ["0", "4"])
def test_a_lesson_runs_with_plain_python(lesson, tmp_path):
    script = script_named(lesson)
    environment = os.environ | {"MPLBACKEND": "agg"}
    done = subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert len(list(tmp_path.glob("runs/tutorials/*.png"))) == script.read_text("utf-8").count("\nshow(") > 0


@each_lesson
def test_the_commands_and_files_that_a_lesson_names_exist(script):
    prose = " ".join(text for kind, text in cells_of(script) if kind == "markdown").replace("\n", " ")
    assert "`make " not in prose, "a student may have no clone"
    for command in re.findall(r"`minstats ([a-z][^`]+)`", prose):
        assert parser().parse_args(shlex.split(command)).command == command.split()[0]
    for path in re.findall(r"\]\(([^)#]+)", prose):
        assert (FOLDER / "outputs" / path).exists(), path


@each_lesson
def test_a_lesson_has_goals_a_question_exercises_and_links(script):
    source = script.read_text("utf-8")
    for part in ("**Goals.**", "**Predict.**", "\ncheck(", f"(../lessons/solutions/{script.name})"):
        assert part in source
    for following in SCRIPTS[SCRIPTS.index(script) + 1 :][:1]:
        assert f"]({following.stem}.ipynb)" in source.rpartition("# %% [markdown]")[2]
    reference = load(REFERENCE)
    for name in tasks_set_in(script):
        assert f"(../lessons/mystats/{Path(function_of(reference, name).__code__.co_filename).name})" in source


def test_every_task_is_set_in_the_lesson_that_its_docstring_names():
    graded = [(name, number) for number, script in enumerate(SCRIPTS) for name in tasks_set_in(script)]
    reference = load(REFERENCE)
    assert graded == [(name, lesson_of(name, reference)) for name in TASKS]
