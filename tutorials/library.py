"""What `my = mystats(...)` does in a lesson: it grades the functions that were just built, and loads the package."""

import json
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from .grading import grade
from .loading import REFERENCE, BrokenPackage, borrow, function_of, has_function, is_unwritten, load, redirect
from .stopping import Stop
from .tasks import TASKS
from .verdicts import Verdict, captured

SEED = 0  # While a student mends a function, its example stays the same.


def load_library(folder: Path, *names: str) -> ModuleType:
    """Grade these functions, and return your package, with the reference for whatever is unwritten or borrowed.

    If one of them fails, the cell stops. If another function fails, the first cell that calls it stops.
    """
    try:
        with captured():
            package = load(folder)
    except BrokenPackage as error:
        raise Stop(f"{error}. Mend that, save the file, and run this cell again.") from None
    reference = load(REFERENCE)
    present = [name for name in TASKS if has_function(package, name)]
    borrowed = _names_to_borrow(package) | {name for name in present if is_unwritten(package, name)}

    failed = []
    for name in names:
        verdict = grade(name, folder, SEED)
        if name in borrowed and name in present:
            print(f"{name}: {verdict.mark()}. The reference is used in its place.")
            continue
        print(verdict)
        if verdict.status == "failed":
            failed.append(name)
    if failed:
        raise Stop(_what_to_do(failed[0], package, reference))

    others = [grade(name, folder, SEED) for name in present if name not in {*names, *borrowed}]
    package = borrow(load(folder), reference, borrowed)  # Loaded last, so that `import mystats` finds this one.
    for verdict in others:
        if verdict.status == "failed":
            _stop_when_called(package, verdict, reference)
    return package


def _names_to_borrow(package: ModuleType) -> set[str]:
    names = getattr(package, "BORROW", [])
    if isinstance(names, str):
        names = [names]
    is_list = isinstance(names, list | tuple | set)
    if not (is_list and all(isinstance(name, str) for name in names)):
        raise Stop('In mystats/__init__.py, BORROW must be a list of names in quotes, such as ["mean", "median"].')
    for name in names:
        if name not in TASKS:
            raise Stop(f"In mystats/__init__.py, BORROW has {name!r}. Choose from these: {', '.join(TASKS)}.")
    return set(names)


def _what_to_do(name: str, package: ModuleType, reference: ModuleType, cell: str = "this cell") -> str:
    file = Path(function_of(reference, name).__code__.co_filename).name
    names = json.dumps(sorted({*_names_to_borrow(package), name}))
    return (
        f"Mend `{name}` in mystats/{file}, save the file, and run {cell} again.\n"
        f"Or borrow it for now. In mystats/__init__.py, change the last line that sets BORROW to:\n"
        f"    BORROW = {names}\n"
        f"Then save that file, and run {cell} again."
    )


def _stop_when_called(package: ModuleType, verdict: Verdict, reference: ModuleType) -> None:
    """Keep a function that fails from spoiling a lesson's results. A lesson that never calls it is not held up."""
    cause = f"This cell needs `{verdict.name}` from lesson {verdict.lesson}, which fails."
    advice = _what_to_do(verdict.name, package, reference, "the lesson from the top")

    def stop(*arguments: object, **settings: object) -> NoReturn:
        raise Stop(f"{cause}\n\n{verdict}\n\n{advice}")

    redirect(function_of(package, verdict.name), stop)
