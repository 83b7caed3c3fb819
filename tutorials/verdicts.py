"""The verdict on a function of mystats or on an exercise, and how a student is shown it."""

import contextlib
import io
import os
import sys
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Status = Literal["passed", "failed", "not written"]

SIGNS = {"passed": "✓", "failed": "✗", "not written": "·"}
# Jupyter shows grey, and a bold colour, so dark that its dark theme hides them. So "not written" has no colour.
COLOURS = {"passed": 32, "failed": 31}


@dataclass(frozen=True)
class Verdict:
    name: str  # Such as "median" or "Exercise 3.1".
    lesson: int
    status: Status
    problem: str | None = None
    example: list[str] = field(default_factory=list)  # The inputs, and then the student's result and the right one.
    hint: str | None = None
    printed: str = ""  # What the student's code printed on that example.

    def mark(self) -> str:
        """Give the status, with a sign and a colour where they can be shown. The words say the same without them."""
        text: str = "FAILED" if self.status == "failed" else self.status
        if "utf" in (sys.stdout.encoding or "utf").lower():
            text = f"{SIGNS[self.status]} {text}"
        if self.status in COLOURS and _shows_colour():
            text = f"\x1b[{COLOURS[self.status]}m{text}\x1b[0m"
        return text

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.mark()}"]
        if self.problem:
            lines[0] += f": {self.problem}"
        if self.example:
            lines += ["For example:", *self.example]
        if self.printed:
            lines += ["On one example, your code printed:", textwrap.indent(self.printed.rstrip(), "  ")]
        if self.hint:
            lines.append(f"Hint: {self.hint}")
        elif any(line.startswith("  right") for line in self.example):
            lines.append("This is none of the mistakes that the grader knows. Work the example by hand, and compare.")
        return "\n".join(lines)


def _shows_colour() -> bool:
    """A notebook and a terminal show colours. A file, a pipe and Windows' old console would show their codes."""
    is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    is_terminal = sys.stdout.isatty() and (os.name != "nt" or "WT_SESSION" in os.environ)
    return (is_notebook or is_terminal) and not os.environ.get("NO_COLOR")


def written_out(name: str, value: object) -> str:
    """Write one line of an example, such as `x = [1 2]`. The rows of a matrix stand below one another."""
    start = f"  {name} = "
    with np.printoptions(precision=6, suppress=True, threshold=80, linewidth=100):
        rows = str(value).replace("\n\n", "\n").split("\n")
    return start + ("\n" + " " * len(start)).join(rows)


@contextlib.contextmanager
def captured() -> Iterator[io.StringIO]:
    """Collect what the student's code prints. It is tried many times, and its output is shown for one try at most."""
    text = io.StringIO()
    with contextlib.redirect_stdout(text), contextlib.redirect_stderr(text), warnings.catch_warnings(action="ignore"):
        yield text
