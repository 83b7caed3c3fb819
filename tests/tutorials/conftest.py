import shutil

import pytest

from tutorials.handout import write_course


def pytest_configure(config):
    config.addinivalue_line("markers", "lessons: runs a whole lesson; `make lessons` selects these")


@pytest.fixture
def folder(tmp_path):
    """A new student's folder. The one in the repository may hold somebody's work."""
    write_course(tmp_path / "course")
    return tmp_path / "course"


@pytest.fixture
def solved(folder):
    """A folder in which every function of mystats is written."""
    shutil.copytree(folder / "solutions" / "mystats", folder / "mystats", dirs_exist_ok=True)
    return folder


@pytest.fixture
def edit():
    def replace(file, old, new):
        text = file.read_text("utf-8")
        assert old in text
        file.write_text(text.replace(old, new), "utf-8")

    return replace
