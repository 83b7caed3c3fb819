"""What `check` does with an answer, and the tools that the graders share."""

import copy
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..loading import SOLUTIONS
from ..stopping import Stop
from ..verdicts import Verdict

Answer = Callable[..., Any]
Grader = Callable[[Answer, np.random.Generator], None]


class WrongAnswer(Exception):
    """Its message is the hint."""


class NoAnswer(Exception):
    """The function returned nothing."""


@dataclass(frozen=True)
class Exercise:
    number: str  # Such as "3.1".
    grader: Grader  # It has the name of the function that the student writes.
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

    def verdict(self, answer: Answer) -> Verdict:
        def attempt(*arguments):
            result = answer(*(copy.copy(each) if isinstance(each, np.ndarray) else each for each in arguments))
            if result is None:
                raise NoAnswer
            return result

        try:
            self.grader(attempt, np.random.default_rng(0))
        except NoAnswer:
            return Verdict(self.title, self.lesson, "not written")
        except WrongAnswer as hint:
            return Verdict(self.title, self.lesson, "failed", hint=str(hint))
        except Exception as error:
            return Verdict(self.title, self.lesson, "failed", f"it raised {type(error).__name__}: {error}")
        return Verdict(self.title, self.lesson, "passed")


EXERCISES: dict[str, Exercise] = {}  # By the name of the student's function, in the course's order.


def exercise(number: str, is_optional: bool = False) -> Callable[[Grader], Grader]:
    def register(grader: Grader) -> Grader:
        EXERCISES[grader.__name__] = Exercise(number, grader, is_optional)
        return grader

    return register


def check(answer: Answer) -> None:
    """Try an answer, and print the verdict. A wrong answer stops the cell, and one that is not written does not."""
    found = verdict(answer)
    print(found)
    if found.status == "failed":
        raise Stop("Change your answer, and run this cell again. Or leave it for now, and go on with the next cell.")


def yours_or_solution(answer: Answer) -> Answer:
    """Return your answer if it is right, and otherwise the course's solution, so that the lesson can go on."""
    if verdict(answer).status == "passed":
        return answer
    solved = EXERCISES[answer.__name__]
    print(f"The solution to exercise {solved.number} is used in place of yours.")
    (file,) = SOLUTIONS.glob(f"{solved.lesson:02}_*.py")
    solution: Answer = runpy.run_path(str(file))[solved.name]
    return solution


def verdict(answer: Answer) -> Verdict:
    if getattr(answer, "__name__", None) not in EXERCISES:
        raise Stop("Give `check` the exercise's function itself, under the name that the lesson gave it.")
    return EXERCISES[answer.__name__].verdict(answer)


def require(condition, hint):
    if not condition:
        raise WrongAnswer(hint)


def close(a, b):
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-5, atol=1e-7)


def expect(found, wanted, hint):
    require(np.shape(found) == np.shape(wanted), f"the shape should be {np.shape(wanted)}, not {np.shape(found)}.")
    require(close(found, wanted), hint)


def differences(f, x, upstream, h=1e-6):
    """The gradient of sum(upstream * f(x)). Graders draw the upstream at random, since ones would hide mistakes."""
    nudges = h * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([np.sum(upstream * (f(x + d) - f(x - d))) / (2 * h) for d in nudges], x.shape)


def value_and_backward(result):
    require(isinstance(result, tuple) and len(result) == 2 and callable(result[1]), "return `value, backward`.")
    return result


def gradients_of(backward, upstream, count):
    found = backward(upstream)
    require(isinstance(found, tuple) and len(found) == count, "backward returns a tuple, with one entry an input.")
    return found


def moment(x, k):
    return ((x - x.mean(axis=0)) ** k).mean(axis=0)
