"""Gives a script the same helpers, and the same mystats, as the notebooks in ../lessons have."""

import runpy
from pathlib import Path

globals().update(runpy.run_path(str(Path(__file__).resolve().parents[1] / "lessons" / "course.py"), run_name="course"))
