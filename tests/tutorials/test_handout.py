"""`minstats course` writes a folder that needs nothing outside it, and never replaces a student's work."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys

import nbformat
import pytest

from minstats.cli import main
from tutorials.build import SCRIPTS
from tutorials.handout import course_files
from tutorials.loading import LESSONS, is_unwritten, load
from tutorials.tasks import TASKS


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_has_each_lesson_unrun_and_a_blank_package(tmp_path):
    folder = tmp_path / "new" / "Zoë's course"
    assert main(["course", str(folder)]) == 0
    notebooks = {f"{script.stem}.ipynb" for script in SCRIPTS}
    assert {path.name for path in folder.iterdir()} == {"course.py", "glossary.md", "mystats", "solutions", *notebooks}
    for name in notebooks:
        notebook = nbformat.read(folder / name, 4)
        nbformat.validate(notebook)
        assert not any(cell.get("outputs") or cell.get("execution_count") or cell.metadata for cell in notebook.cells)
    assert all(is_unwritten(load(folder / "mystats"), name) for name in TASKS)


def test_every_link_leads_to_a_file_within_the_folder(folder):
    texts = [(folder / "glossary.md").read_text("utf-8")]
    for path in folder.glob("*.ipynb"):
        texts += [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown"]
    links = {link for text in texts for link in re.findall(r"\]\(([^)#]+)", text)}
    assert {"glossary.md", "solutions/00_learning.py", "mystats/pooling.py", "01_order.ipynb"} <= links
    assert links <= course_files().keys()


def test_the_folder_in_the_repository_is_the_one_that_is_handed_out():
    for name, text in course_files().items():
        if not name.startswith("mystats/"):  # It may hold a student's work.
            assert (LESSONS / name).read_text("utf-8") == text, f"{name} is out of step: run make notebooks"


def test_a_second_run_changes_no_file_and_brings_back_a_deleted_one(folder, capsys):
    lesson = (folder / "03_gradients.ipynb").read_bytes()
    for path in contents(folder):
        path.write_text(f"my work on {path.name}", "utf-8")
    (folder / "03_gradients.ipynb").unlink()
    before = contents(folder)
    assert main(["course", str(folder)]) == 0
    assert contents(folder) == before | {folder / "03_gradients.ipynb": lesson}
    assert f"have not been changed: {len(before)}. New files: 1." in capsys.readouterr().out


def test_a_file_in_the_folder_s_place_is_left_alone(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["course", str(tmp_path / "notes")]) == 1
    assert re.fullmatch(r"error: .*notes.*\n", capsys.readouterr().err)
    assert (tmp_path / "notes").read_text() == "mine"


def test_it_names_just_the_libraries_that_are_missing(tmp_path, capsys, monkeypatch):
    for missing, advice in [(set(), []), ({"sklearn", "jupyterlab"}, ["jupyterlab scikit-learn"])]:
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda name, missing=missing: None if name in missing else name)
            main(["course", str(tmp_path)])
        assert re.findall(r"pip install (.*)", capsys.readouterr().out) == advice


@pytest.mark.skipif(os.name == "nt", reason="shlex splits as a Unix shell does")
def test_the_command_that_it_prints_works_where_the_path_lacks_minstats(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    main(["course", str(tmp_path)])
    command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert command[0] == sys.executable
    assert "0 of 25 functions" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
