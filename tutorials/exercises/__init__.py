"""The graders of the lessons' exercises. The hints are here, so reading on spoils them."""

from . import lessons_0_to_7, lessons_8_to_15
from .checking import EXERCISES, Exercise, check, verdict, yours_or_solution

__all__ = ["EXERCISES", "Exercise", "check", "lessons_0_to_7", "lessons_8_to_15", "verdict", "yours_or_solution"]
