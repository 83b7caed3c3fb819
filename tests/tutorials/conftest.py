import pytest

from tutorials.loading import write_blank


def pytest_configure(config):
    config.addinivalue_line("markers", "lessons: runs a whole lesson; `make lessons` selects these")


@pytest.fixture
def blank_package(tmp_path):
    """The one in the repository may hold a student's work."""
    write_blank(tmp_path / "mystats")
    return tmp_path / "mystats"
