"""Grading the functions of mystats: the search for an example on which one fails, and the hint that fits it."""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .loading import REFERENCE, borrow, decorators_of, function_of, has_function, is_unwritten, load, where_and_what
from .mistakes import MISTAKES, reference_with
from .tasks import TASKS, Misshapen, Named
from .verdicts import Verdict, captured, written_out


class Case(NamedTuple):
    """A set to try a task on, and the seed of all else that its trial draws."""

    x: NDArray[Any]
    draw: int


class Fault(NamedTuple):
    result: str | None  # The name of the first result that is wrong, if the trial got as far as results.
    problem: str
    example: list[str]
    hint: str | None = None  # Where the fault itself shows its cause.


MOST_POINTS = 8
# Every grading tries these sets of halves, which have ties. Each common mistake shows on one of them.
ORDINARY = [Case(np.random.default_rng(draw).integers(-4, 5, (4 + draw % 3, 3)) / 2, draw) for draw in range(8)]
FLOAT32_HINT = (
    "NumPy gives float64 when a float32 array meets a float64 or an int64, be it an array or a NumPy number. Python's "
    "own numbers are safe. Use np.ones_like, np.zeros_like, dtype=x.dtype or float(...)."
)
ERROR_HINTS: dict[type, str] = {
    NotImplementedError: "Delete the line `raise NotImplementedError`. Your code takes its place.",
    NameError: "Check the name's spelling. If it comes from NumPy or another file, import it at the top of this one.",
}
NOT_REPEATABLE = Fault(None, "it gives different results when it is called twice in the same way", [])


def lesson_of(name: str, reference: ModuleType) -> int:
    """Read a task's lesson from its docstring, which starts with words such as "Lesson 3."."""
    docstring = function_of(reference, name).__doc__ or ""
    return int(docstring.split()[1].rstrip("."))


def grade(name: str, folder: Path, seed: int) -> Verdict:
    """Grade one task, with the reference's version of all the others, so that one fault counts once."""
    with captured():
        reference = load(REFERENCE)
        lesson = lesson_of(name, reference)
        mine = borrow(load(folder), reference, TASKS.keys() - {name})
        if not has_function(mine, name):
            return Verdict(name, lesson, "failed", "mystats/__init__.py imports no function of that name")
        if is_unwritten(mine, name):
            return Verdict(name, lesson, "not written")
        if decorators_of(mine, name) != decorators_of(reference, name):
            return Verdict(name, lesson, "failed", _decorator_problem(name, reference))

        def fault_in(case: Case) -> Fault | None:
            return fault_on(name, mine, reference, folder, case)

        case = next(filter(fault_in, _cases(seed)), None)
        with captured() as printed:
            fault = fault_in(case or ORDINARY[0]) or NOT_REPEATABLE
        if case is None:
            return Verdict(name, lesson, "passed", printed=printed.getvalue())
        hint = fault.hint or hint_for(name, mine, case, fault.result)
        return Verdict(name, lesson, "failed", fault.problem, fault.example, hint, printed.getvalue())


def _decorator_problem(name: str, reference: ModuleType) -> str:
    if decorators_of(reference, name):
        return "it needs the one line `@op` above its `def`, or the tape cannot record it"
    return "it is no op, so take away the line with `@` above its `def`"


def _cases(seed: int) -> Iterator[Case]:
    """Draw sets from the smallest up, so that the first one that fails is easy to work by hand."""
    rng = np.random.default_rng(seed)
    for n in range(1, MOST_POINTS + 1):
        halves = rng.integers(-4, 5, (n, 3)) / 2
        with_constant_channel = np.column_stack([halves[:, :2], np.full(n, 1.5)])
        decimals = rng.normal(size=(n, 3)).round(2)
        for x in (halves, with_constant_channel, decimals, decimals * 10, decimals / 100):
            yield Case(x, int(rng.integers(2**16)))
    yield from ORDINARY
    for x, draw in ORDINARY:
        yield Case(x.astype(np.float32), draw)


def fault_on(name: str, mine: ModuleType, reference: ModuleType, folder: Path, case: Case) -> Fault | None:
    """Compare the student's function with the reference's on one case."""
    given, wanted = TASKS[name](reference, case.x.copy(), np.random.default_rng(case.draw))
    found = _outcome(name, mine, case)

    def fault(result: str | None, problem: str, hint: str | None = None, **compared: object) -> Fault:
        example = [written_out(key, value) for key, value in (given | compared).items()]
        return Fault(result, problem, example, hint)

    if isinstance(found, Misshapen):
        return fault(None, str(found))
    if isinstance(found, BaseException):
        return fault(None, where_and_what(found, folder), _hint_for_error(found))

    for result, right in wanted.items():
        yours = found[result]
        if case.x.dtype == np.float32:  # Only the types are judged, since float32 rounds too much to judge the values.
            if np.asarray(right).dtype == np.float32 and yours.dtype != np.float32:
                return fault(result, f"given float32, `{result}` comes out as {yours.dtype}", FLOAT32_HINT)
        elif not _is_close(yours, right):
            problem = f"`{result}` is not right"
            if yours.shape != np.shape(right):
                problem = f"`{result}` is shaped {yours.shape}, and should be {np.shape(right)}"
            return fault(result, problem, yours=yours, right=right)
    return None


def _hint_for_error(error: BaseException) -> str | None:
    """A trial that knows why an error comes at some step adds a note to it."""
    notes = getattr(error, "__notes__", [None])
    return ERROR_HINTS.get(type(error), notes[-1])


def _outcome(name: str, package: ModuleType, case: Case) -> Named | BaseException:
    """Give what the trial saw, by name, or else the error that stopped it."""
    try:
        _, seen = TASKS[name](package, case.x.copy(), np.random.default_rng(case.draw))
        return {result: np.asarray(value) for result, value in seen.items()}
    except (Exception, SystemExit) as error:
        return error


def _is_close(found: NDArray[Any], wanted: Any) -> bool:
    wanted = np.asarray(wanted, float)
    if found.shape != wanted.shape or found.dtype.kind not in "fiub":
        return False
    size = max(abs(wanted).max(), 1)
    return np.allclose(found, wanted, rtol=1e-5, atol=1e-7 * size)


def hint_for(name: str, mine: ModuleType, case: Case, result: str | None) -> str | None:
    """Give the hint of the one common mistake that has the student's own wrong results, if there is such a mistake."""
    cases = [case, *ORDINARY]
    yours = [_outcome(name, mine, each) for each in cases]
    hints = set()
    for old, new, hint in MISTAKES[name]:
        mistaken = reference_with(name, old, new)
        theirs = (_outcome(name, mistaken, each) for each in cases)
        if all(_is_alike(first, second, result) for first, second in zip(yours, theirs, strict=True)):
            hints.add(hint)
    return hints.pop() if len(hints) == 1 else None


def _is_alike(first: Named | BaseException, second: Named | BaseException, result: str | None) -> bool:
    """Say whether two outcomes have the same result of this name, or the same error."""
    if isinstance(first, BaseException) or isinstance(second, BaseException):
        return repr(first) == repr(second)
    if result is None:
        return True
    try:
        return _is_close(_comparable(first[result]), _comparable(second[result]))
    except (TypeError, ValueError):  # It is no array of numbers.
        return False


def _comparable(result: Any) -> NDArray[Any]:
    """Turn every number that is not finite into one arbitrary number. An overflow may end in NaN or in infinity."""
    numbers = np.asarray(result, float)
    return np.where(np.isfinite(numbers), numbers, np.pi)
