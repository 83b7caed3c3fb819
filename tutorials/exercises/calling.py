"""Calling a student's answer, and taking apart what it returns, whatever that may be."""

import copy
import dis
import inspect
import linecache
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..loading import only_raises
from ..verdicts import captured
from .findings import Array, Finding, Proofs, Unusable, as_numbers

NO_COMMA = "A tuple of one entry needs a comma, as in `return (gradient,)`."


@dataclass(frozen=True)
class Answer:
    """A student's function, or a function that runs their code. Only an error in here counts as the student's."""

    function: Callable[..., Any]
    module: str | None  # Where the student's code was defined, which tells its lines from a library's.
    name: str = "it"
    given: Mapping[str, object] = field(default_factory=dict)  # The inputs of the calls that led to this one.
    printed: str = ""  # What those calls printed.
    hint_on_error: str | None = None

    def __call__(self, **inputs: object) -> "Result":
        """Pass the inputs on by position. Their names are those in the lesson, and are used to show them."""
        arguments = [_private_copy(each) for each in inputs.values()]
        given = {**self.given, **inputs}
        try:
            with captured() as printed:
                value = self.function(*arguments)
        except (Exception, SystemExit) as error:
            proves = {self.hint_on_error: True} if self.hint_on_error else {}
            finding = Finding(False, self._describe(error), given, self.printed + printed.getvalue(), proves)
            raise Unusable(finding) from None

        result = Result(value, "the result", given, self.printed + printed.getvalue(), self.module)
        if value is None:
            raise result.unusable(f"{self.name} returns None. Give its result back with `return`")
        return result

    def _describe(self, error: BaseException) -> str:
        """Give the error, with the last line of the student's own that it went through, if Python has kept its text."""
        line = ""
        for frame, number in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__") == self.module:
                line = linecache.getline(frame.f_code.co_filename, number).strip()
        place = f" in the line `{line}`" if line else ""
        cause = f": {error}" if str(error) else ""
        return f"{self.name} raised {type(error).__name__}{place}{cause}"


@dataclass(frozen=True)
class Result:
    """What an answer returned, or a part of that, with the example on which it did so."""

    value: Any
    name: str  # Such as "the gradient at x".
    given: Mapping[str, object]
    printed: str
    module: str | None

    def finding(self, is_right: bool, problem: str, compared: Mapping[str, object], proves: Proofs) -> Finding:
        return Finding(is_right, problem, {**self.given, "yours": self.value, **compared}, self.printed, proves)

    def unusable(self, problem: str, proves: Proofs | None = None) -> Unusable:
        return Unusable(self.finding(False, problem, {}, proves or {}))

    def part(self, value: object, name: str) -> "Result":
        return replace(self, value=value, name=name)

    def followed_by(self, function: Callable[..., Any], name: str, hint_on_error: str | None = None) -> Answer:
        """Go on with the same example, in a function that runs more of the student's code."""
        return Answer(function, self.module, name, self.given, self.printed, hint_on_error)

    def numbers(self, *shape: int | str) -> Array:
        """Give the value as finite numbers of this shape. An axis with a name, such as "n", may have any length."""
        array = as_numbers(self.value)
        if array is None or array.ndim == 0 or not np.isfinite(array).all():
            raise self.unusable(f"{self.name} should be an array or a list of finite numbers")
        if array.size == 0:
            raise self.unusable(f"{self.name} is empty")
        lengths = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or any(isinstance(right, int) and yours != right for yours, right in lengths):
            wanted = str(shape).replace("'", "")
            raise self.unusable(f"{self.name} is shaped {array.shape}, and should be {wanted}")
        return array.astype(float)

    def pair(self, first: str, second: str) -> tuple["Result", "Result"]:
        if not isinstance(self.value, tuple | list) or len(self.value) != 2:
            raise self.unusable(f"it should return two things: {first} and {second}")
        return self.part(self.value[0], first), self.part(self.value[1], second)

    def two_lists(self) -> tuple[Array, Array]:
        rows = self.value.tolist() if isinstance(self.value, np.ndarray) else self.value
        first, second = replace(self, value=rows).pair("the first list", "the second list")
        return first.numbers("n"), second.numbers("n")

    def value_and_backward(self) -> tuple["Result", Answer]:
        value, backward = self.pair("the value", "the function backward")
        if not callable(backward.value):
            raise self.unusable("it should return `value, backward`, where backward is a function that takes g")
        return value, self.followed_by(backward.value, "backward")

    def gradients_at(self, *inputs: str) -> list["Result"]:
        """Take apart what a backward returned."""
        names = [f"the gradient at {each}" for each in inputs]
        if not isinstance(self.value, tuple) or len(self.value) != len(inputs):
            lacks_comma = len(inputs) == 1 and isinstance(self.value, np.ndarray)
            problem = f"backward should return a tuple that holds {' and '.join(names)}"
            raise self.unusable(problem, {NO_COMMA: lacks_comma})
        return [self.part(gradient, name) for gradient, name in zip(self.value, names, strict=True)]


def _private_copy(argument: object) -> object:
    """The answer may change its arguments. Only a generator is shared, so that each call draws new numbers."""
    return argument if isinstance(argument, np.random.Generator) else copy.deepcopy(argument)


def is_blank(answer: Callable[..., Any]) -> bool:
    """Say whether a function, or a Module's `forward`, has no body yet. Its text may be lost, so read its bytecode."""
    function = getattr(answer, "forward", answer)
    if not inspect.isfunction(function):
        return False
    return only_raises(function) or _instructions(function) == _instructions(lambda: None)


def _instructions(function: Callable[..., Any]) -> list[tuple[str, object]]:
    return [(each.opname, each.argval) for each in dis.get_instructions(function) if each.opname != "NOP"]
