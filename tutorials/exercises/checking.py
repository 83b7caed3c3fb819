"""The list of exercises, and how a grader's findings become the verdict that `check` prints."""

import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats import Op

from ..loading import SOLUTIONS
from ..stopping import Stop
from ..verdicts import Verdict, captured
from .calling import Answer, is_blank
from .comparing import Findings, hint_for
from .findings import Finding, Unusable

Function = Callable[..., Any]
Grader = Callable[[Answer, np.random.Generator], Findings]

ADVICE = "Here is one way to solve it."
OUR_FAULT = "the grader broke down, which is the course's fault. Your answer may be right: compare it with the solution"


@dataclass(frozen=True)
class Exercise:
    number: str  # Such as "3.1".
    grader: Grader  # It has the name of the student's function. Its docstring is advice, which blames no mistake.
    is_optional: bool

    @property
    def name(self) -> str:
        return self.grader.__name__

    @property
    def title(self) -> str:
        return f"Exercise {self.number}"

    @property
    def lesson(self) -> int:
        return int(self.number.partition(".")[0])

    @property
    def advice(self) -> str:
        words = (inspect.getdoc(self.grader) or "").split()
        return " ".join([ADVICE, *words])

    def verdict(self, answer: Function) -> Verdict:
        answer = _definition_of(answer)
        if is_blank(answer):
            return Verdict(self.title, self.lesson, "not written")
        try:
            with captured(), np.errstate(all="ignore"):
                return self._judge(Answer(answer, getattr(answer, "__module__", None)))
        except Exception as error:
            return Verdict(self.title, self.lesson, "failed", f"{OUR_FAULT} ({type(error).__name__}: {error})")

    def _judge(self, answer: Answer) -> Verdict:
        findings: list[Finding] = []
        unusable = None
        try:
            for finding in self.grader(answer, np.random.default_rng(0)):
                findings.append(finding)
        except Unusable as stop:
            unusable = stop.finding
            findings.append(unusable)

        failure = next((finding for finding in findings if not finding.is_right), None)
        if failure is None:
            return Verdict(self.title, self.lesson, "passed", printed=findings[0].printed)
        hint = hint_for(failure, findings)
        if hint is None and failure is not unusable:  # An error, or the wrong kind of result, is its own explanation.
            hint = self.advice
        return Verdict(self.title, self.lesson, "failed", failure.problem, failure.example(), hint, failure.printed)


EXERCISES: dict[str, Exercise] = {}  # By the name of the student's function, in the course's order.


def exercise(number: str, is_optional: bool = False) -> Callable[[Grader], Grader]:
    def register(grader: Grader) -> Grader:
        EXERCISES[grader.__name__] = Exercise(number, grader, is_optional)
        return grader

    return register


def check(answer: Function) -> None:
    """Try an answer, and print the verdict. A wrong answer stops the cell, and one that is not written does not."""
    found = verdict(answer)
    print(found)
    if found.status == "failed":
        raise Stop("Change your answer, and run this cell again. Or leave it for now, and go on with the next cell.")


def yours_or_solution(answer: Function) -> Function:
    """Return your answer if it is right, and otherwise the course's solution, so that the lesson can go on."""
    if verdict(answer).status == "passed":
        return answer
    solved = _exercise_of(answer)
    print(f"The solution to exercise {solved.number} is used in place of yours.")
    (file,) = SOLUTIONS.glob(f"{solved.lesson:02}_*.py")
    solution: Function = runpy.run_path(str(file))[solved.name]
    return solution


def verdict(answer: Function) -> Verdict:
    return _exercise_of(answer).verdict(answer)


def _exercise_of(answer: Function) -> Exercise:
    name = getattr(_definition_of(answer), "__name__", "")
    if name not in EXERCISES:
        raise Stop("Give `check` the exercise's function itself. If you have renamed it, give it its old name back.")
    return EXERCISES[name]


def _definition_of(answer: Function) -> Function:
    """A student may have put `@ms.Op` above their answer, which hides its name and its code."""
    return answer.definition if isinstance(answer, Op) else answer
