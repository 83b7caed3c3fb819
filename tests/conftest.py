import sys
from unittest import SkipTest

import pytest
from hypothesis import settings

# The same examples on every run and machine, however slow it is.
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cupy_fully_loaded():
    """CuPy leaves these to load on first touch. Hypothesis touches every module, even while a test hides CuPy."""
    for name in ("cupy.testing", "cupyx"):
        getattr(sys.modules.get(name), "__file__", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A check that cannot tell raises SkipTest. Of our own code it must always tell; a real skip uses `pytest.skip`."""
    try:
        return (yield)
    except SkipTest as inconclusive:
        raise AssertionError(f"a check was inconclusive: {inconclusive}") from inconclusive
