"""What `minstats grade` prints: a verdict on each function of mystats, and on each exercise in the notebooks."""

import json
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minstats import MinstatsError

from .answers import Unreadable, answer_in
from .exercises import EXERCISES, Exercise
from .grading import grade, lesson_of
from .handout import OUTPUTS
from .loading import REFERENCE, BrokenPackage, load
from .stopping import Stop
from .tasks import TASKS
from .verdicts import Verdict, captured

OPTIONAL = {exercise.title for exercise in EXERCISES.values() if exercise.is_optional}


def print_grades(folder: Path | None, seed: int | None, as_json: bool) -> bool:
    """Grade a folder of the course, or a package alone. Say whether all has passed that is not optional."""
    folder = folder or _folder_here()
    package = _package_in(folder)
    if seed is None:
        seed = secrets.randbelow(2**32)
    if seed < 0:
        raise MinstatsError(f"--seed must not be negative, but is {seed}")

    if as_json:
        verdicts = list(_verdicts(folder, package, seed))
        print(json.dumps(_as_json(verdicts, seed)))
        return not _still_to_do(verdicts)

    try:
        with captured():
            load(package)
    except BrokenPackage as error:
        print(error)
        return False
    verdicts = []
    for verdict in _verdicts(folder, package, seed):
        verdicts.append(verdict)
        note = " (optional)" if verdict.name in OPTIONAL else ""
        print(f"lesson {verdict.lesson:<2}  {verdict.name:<16} {verdict.mark()}{note}", flush=True)
    _print_summary(verdicts)
    return not _still_to_do(verdicts)


def _folder_here() -> Path:
    """A student who is in mystats or in solutions means the folder of the course that holds it."""
    here = Path.cwd()
    is_inside = here.name in ("mystats", "solutions") and (here.parent / "course.py").is_file()
    return here.parent if is_inside else here


def _package_in(folder: Path) -> Path:
    if (folder / "mystats" / "__init__.py").is_file():
        return folder / "mystats"
    if (folder / "pooling.py").is_file():  # A package that was handed in may have any name.
        return folder
    raise MinstatsError(
        f"{folder.resolve()}: holds no mystats. Go to your folder of the course, or make one: minstats course FOLDER"
    )


def _verdicts(folder: Path, package: Path, seed: int) -> Iterator[Verdict]:
    """Grade in the order of the course. A folder with no notebooks at all is a package that was handed in alone."""
    reference = load(REFERENCE)
    notebooks = [folder / lesson.name for lesson in OUTPUTS]
    has_notebooks = any(notebook.is_file() for notebook in notebooks)
    for notebook in notebooks:
        lesson = int(notebook.name[:2])
        for name in [name for name in TASKS if lesson_of(name, reference) == lesson]:
            try:
                yield grade(name, package, seed)
            except BrokenPackage as error:
                yield Verdict(name, lesson, "failed", str(error))
        for exercise in EXERCISES.values():
            if has_notebooks and exercise.lesson == lesson:
                yield _grade_exercise(exercise, notebook)


def _grade_exercise(exercise: Exercise, notebook: Path) -> Verdict:
    def failed(problem: str) -> Verdict:
        return Verdict(exercise.title, exercise.lesson, "failed", problem)

    with captured():
        try:
            answer = answer_in(notebook, exercise.name) if notebook.is_file() else None
            if answer is None:
                return Verdict(exercise.title, exercise.lesson, "not written")
            return exercise.verdict(answer)
        except (Unreadable, Stop) as error:
            return failed(str(error))
        except (Exception, SystemExit) as error:
            return failed(f"code that your answer uses raised {type(error).__name__}: {error}")


def _still_to_do(verdicts: list[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.status != "passed" and verdict.name not in OPTIONAL]


def _passed(verdicts: list[Verdict]) -> int:
    return sum(verdict.status == "passed" for verdict in verdicts)


def _tasks_and_exercises(verdicts: list[Verdict]) -> tuple[list[Verdict], list[Verdict]]:
    tasks = [verdict for verdict in verdicts if verdict.name in TASKS]
    exercises = [verdict for verdict in verdicts if verdict.name not in TASKS]
    return tasks, exercises


def _print_summary(verdicts: list[Verdict]) -> None:
    tasks, exercises = _tasks_and_exercises(verdicts)
    count = f"{_passed(tasks)} of {len(tasks)} functions"
    if exercises:
        count += f" and {_passed(exercises)} of {len(exercises)} exercises"
    print(f"\n{count} passed.")

    failed = [verdict for verdict in verdicts if verdict.status == "failed"]
    waiting = _still_to_do(verdicts)
    if failed:
        print(f"\n{failed[0]}")
    elif waiting:
        print(f"Next: {waiting[0].name}, in lesson {waiting[0].lesson}.")


def _as_json(verdicts: list[Verdict], seed: int) -> dict[str, Any]:
    tasks, exercises = _tasks_and_exercises(verdicts)
    return {
        "passed": _passed(tasks),
        "total": len(tasks),
        "seed": seed,
        "tasks": [{"task": task.name} | _details(task) for task in tasks],
        "exercises": [
            {"exercise": exercise.name.split()[-1], "optional": exercise.name in OPTIONAL} | _details(exercise)
            for exercise in exercises
        ],
    }


def _details(verdict: Verdict) -> dict[str, Any]:
    details: dict[str, Any] = {"lesson": verdict.lesson, "status": verdict.status, "printed": verdict.printed}
    if verdict.status == "failed":
        details |= {"problem": verdict.problem, "example": verdict.example, "hint": verdict.hint}
    return details
