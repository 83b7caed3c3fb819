"""What a grader finds on one example, and how the example is written out."""

import inspect
import numbers
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..verdicts import written_out

Array = NDArray[Any]
Proofs = Mapping[str, bool | np.bool_]

BRIEF = reprlib.Repr()
BRIEF.maxstring = BRIEF.maxother = 200


@dataclass(frozen=True)
class Finding:
    is_right: bool
    problem: str  # What the student is told if it is not right.
    shown: Mapping[str, object]  # The inputs, and then what was compared, by name.
    printed: str
    # These two list mistakes by their hints.
    proves: Proofs = field(default_factory=dict)  # Whether this failure alone proves each.
    fits: Mapping[str, bool] = field(default_factory=dict)  # Whether the result has the numbers that each would give.

    def example(self) -> list[str]:
        lines = []
        for name, value in self.shown.items():
            if isinstance(value, dict) and value:
                lines += [written_out(f"{name}[{key!r}]", _readable(entry)) for key, entry in value.items()]
            elif not isinstance(value, np.random.Generator):
                lines.append(written_out(name, _readable(value)))
        return lines


class Unusable(Exception):
    """The answer raised an error, or gave something with which its grader cannot go on."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def as_numbers(value: object) -> Array | None:
    """Give a copy of the value as an array of real numbers, or None if it is something else."""
    try:
        array = np.array(value)
        if array.dtype == object and all(isinstance(each, numbers.Real) for each in array.flat):  # Such as fractions.
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError):  # A list whose rows differ in length, for example.
        return None
    return array if array.dtype.kind in "fiub" else None


def _readable(value: object) -> object:
    if not isinstance(value, tuple):
        return _readable_entry(value)
    entries = [str(_readable_entry(entry)) for entry in value[: BRIEF.maxtuple]]
    if len(value) > BRIEF.maxtuple:
        entries.append("...")
    separator = ",\n " if any("\n" in entry for entry in entries) else ", "
    end = ",)" if len(value) == 1 else ")"
    return "(" + separator.join(entries) + end


def _readable_entry(value: object) -> object:
    if inspect.isfunction(value):
        return "a function"
    array = as_numbers(value)
    if array is None:
        return BRIEF.repr(value)
    if array.ndim == 0 and array.dtype.kind == "f":  # NumPy's precision applies only to arrays.
        return f"{array:.7g}"
    return array
