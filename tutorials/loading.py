"""Loading a student's mystats, with the reference standing in for some of its functions."""

import ast
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType, ModuleType

FOLDER = Path(__file__).resolve().parent
LESSONS = FOLDER / "lessons"
SOLUTIONS = LESSONS / "solutions"
REFERENCE = SOLUTIONS / "mystats"


class BrokenPackage(Exception):
    """mystats cannot be imported. The message is one line, which names the file."""


def load(folder: Path) -> ModuleType:
    """Import the package as its files now are, whatever was loaded before."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "mystats"]:
        del sys.modules[name]
    spec = importlib.util.spec_from_file_location("mystats", folder.resolve() / "__init__.py")
    assert spec and spec.loader
    package = sys.modules["mystats"] = importlib.util.module_from_spec(spec)
    # Cached bytecode goes by the second and the size, and would miss a quick edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(package)
    except (Exception, SystemExit) as error:
        raise BrokenPackage(f"mystats cannot be loaded: {where_and_what(error, folder)}") from None
    finally:
        sys.dont_write_bytecode = before
    return package


def where_and_what(error: BaseException, folder: Path) -> str:
    """Describe an error in one line, with the last place in the student's own files that it went through."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    cause = str(error)
    if isinstance(error, SyntaxError):  # A file that cannot be parsed never runs, so it has no frame.
        places.append((error.filename or "", error.lineno))
        cause = error.msg
    own = [f" in {Path(file).name}, line {line}" for file, line in places if Path(file).parent == folder.resolve()]
    place = own[-1] if own else ""
    return f"it raised {type(error).__name__}{place}: {cause}"


def function_of(package: ModuleType, name: str) -> FunctionType:
    """Find a function of the package. For an op, this is the function under its decorator."""
    function: FunctionType = inspect.unwrap(getattr(package, name))
    return function


def decorators_of(package: ModuleType, name: str) -> int:
    """Count a function's decorators. An op has one, and the other functions have none."""
    function, count = getattr(package, name), 0
    while hasattr(function, "__wrapped__"):
        function, count = function.__wrapped__, count + 1
    return count


def has_function(package: ModuleType, name: str) -> bool:
    return hasattr(package, name) and inspect.isfunction(function_of(package, name))


def is_unwritten(package: ModuleType, name: str) -> bool:
    return only_raises(function_of(package, name))


def only_raises(function: FunctionType) -> bool:
    """Say whether a function's whole body is `raise NotImplementedError`."""
    return function.__code__.co_names == ("NotImplementedError",)


def redirect(own: FunctionType, other: Callable[..., object]) -> None:
    """Make a function call another in place of its body. It stays the same object, so its callers see the change."""

    def body(*arguments: object, _other: Callable[..., object] = other, **settings: object) -> object:
        return _other(*arguments, **settings)  # It comes as a default, since a function cannot be given a new closure.

    vars(own)["__signature__"] = inspect.signature(own)
    own.__code__ = body.__code__
    own.__defaults__ = None
    own.__kwdefaults__ = body.__kwdefaults__


def borrow(package: ModuleType, reference: ModuleType, names: Iterable[str]) -> ModuleType:
    """Give these functions the reference's bodies. Everything that calls them, or that they call, stays the same."""
    names = [name for name in names if has_function(package, name)]
    for name in names:
        if decorators_of(package, name) != decorators_of(reference, name):
            own = function_of(package, name)
            _rebind(package, name, package.op(own) if decorators_of(reference, name) else own)

    # A borrowed body has the reference's imports. So it needs none of the student's, and hides none that is missing.
    students = {name: getattr(package, name) for name in reference.__all__ if hasattr(package, name)}
    for name in names:
        theirs = function_of(reference, name)
        borrowed = FunctionType(theirs.__code__, theirs.__globals__ | students, argdefs=theirs.__defaults__)
        redirect(function_of(package, name), borrowed)
    return package


def _rebind(package: ModuleType, name: str, function: object) -> None:
    """Give a name to another function, in the package and in each of its files that imports the name."""
    old = getattr(package, name)
    files = [each for each in vars(package).values() if isinstance(each, ModuleType)]
    for module in [package, *files]:
        if vars(module).get(name) is old:
            setattr(module, name, function)


def tasks_in(file: Path) -> list[ast.FunctionDef]:
    """Find the definitions that are left to the student: those whose docstring starts with their lesson."""
    functions = [node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.FunctionDef)]
    return [node for node in functions if (ast.get_docstring(node) or "").startswith("Lesson ")]


def blank(file: Path) -> str:
    """Give the text of a file of the reference as it is handed out, with no bodies in its tasks."""
    lines = file.read_text("utf-8").split("\n")
    for node in reversed(tasks_in(file)):
        docstring = node.body[0]
        lines[docstring.end_lineno : node.end_lineno] = ["    raise NotImplementedError"]
    return "\n".join(lines)


def blank_files() -> dict[str, str]:
    """Give the text of each file of a blank package, by its name."""
    return {file.name: blank(file) for file in REFERENCE.glob("*.py")}


def write_blank(folder: Path) -> None:
    """Write a blank package into a new folder, so that nobody's work is replaced."""
    folder.mkdir(parents=True)
    for name, text in blank_files().items():
        (folder / name).write_text(text, "utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("usage: python -m tutorials.loading NEW_FOLDER")
    write_blank(Path(sys.argv[1]))
