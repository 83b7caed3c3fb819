"""Gives the lessons in this folder the course's helpers. You do not need to read or change it."""

from functools import partial
from pathlib import Path

from minstats.course.diagrams import *  # noqa: F403
from minstats.course.drawing import *  # noqa: F403
from minstats.course.exercises import check, yours_or_solution  # noqa: F401
from minstats.course.library import load_library
from minstats.course.stopping import advise_on_errors

mystats = partial(load_library, Path(__file__).parent / "mystats")
advise_on_errors()
