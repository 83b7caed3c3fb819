"""Every lesson runs as a student would run it, and what it points to exists."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from minstats.cli.arguments import parser
from tutorials.build import FOLDER, LESSONS

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def test_the_readme_lists_all_eight_lessons():
    linked = re.findall(r"\]\((\w+)\.ipynb\)", (FOLDER / "README.md").read_text("utf-8"))
    assert linked == [lesson.stem for lesson in LESSONS] and len(linked) == 8


@pytest.mark.lessons
@each_lesson
def test_a_lesson_runs_with_plain_python(lesson, tmp_path):
    """A lesson asserts its own claims, so running it tests its text."""
    cache = tmp_path / "cache"
    environment = os.environ | {"MPLBACKEND": "agg", "MINSTATS_CACHE": str(cache)}
    done = subprocess.run([sys.executable, lesson], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Warning" not in done.stderr
    assert not any(path.is_file() for path in cache.rglob("*")), "a lesson must download nothing"

    source = lesson.read_text("utf-8")
    assert len(list(tmp_path.glob("runs/tutorials/*.png"))) == source.count("\nshow()") > 0
    assert done.stdout.count("waiting for your answer") == source.count("\ncheck(") > 0


@each_lesson
def test_the_commands_and_files_that_a_lesson_names_exist(lesson):
    prose = lesson.read_text("utf-8").replace("\n# ", " ")
    assert "**On the full benchmark" in prose
    for command in re.findall(r"`minstats ([^`]+)`", prose):
        assert parser().parse_args(shlex.split(command)).command == command.split()[0]
    for path in re.findall(r"`(minstats/[^`]+)`", prose):
        assert (FOLDER.parent / path).exists()
