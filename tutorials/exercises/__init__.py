"""The graders of the lessons' exercises. The hints are here, so reading on spoils them."""

from . import lessons_00_to_03, lessons_04_to_07, lessons_08_to_11, lessons_12_to_15  # noqa: F401
from .checking import EXERCISES, Exercise, check, verdict, yours_or_solution

__all__ = ["EXERCISES", "Exercise", "check", "verdict", "yours_or_solution"]
