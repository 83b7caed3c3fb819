"""pyproject.toml makes a warning fail a test if it blames our code, so we hear of a deprecation before our users do."""

import warnings

import pytest

from minstats.errors import MinstatsWarning, UnfamiliarWarning


def call_from(module, warning):
    """Call a function that warns its caller, as NumPy's do, from a module of that name."""
    exec("warn()", {"__name__": module, "warn": lambda: warnings.warn(warning, stacklevel=2)})


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning, RuntimeWarning])
@pytest.mark.parametrize(
    "module", ["minstats", "minstats.course.report", "tutorials.build", "benchmarks.speed", "__main__", __name__]
)
def test_a_warning_about_our_code_is_an_error(module, category):
    with pytest.raises(category):
        call_from(module, category("this will stop working"))


@pytest.mark.parametrize(
    ("module", "warning"),
    [
        ("laspy.vlrs", DeprecationWarning("this will stop working")),
        ("minstats.data", MinstatsWarning("dropped a point")),
        (__name__, UnfamiliarWarning("set 0", "is too large")),
    ],
)
def test_our_own_notes_and_warnings_about_other_libraries_are_only_shown(module, warning):
    with warnings.catch_warnings(record=True) as shown:
        call_from(module, warning)
    assert [each.message for each in shown] == [warning]
