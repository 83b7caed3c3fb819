"""Finding a student's answer to an exercise in a saved notebook, without running the whole lesson."""

import ast
import contextlib
import json
import linecache
import re
import symtable
import sys
from pathlib import Path
from typing import Any

# A line that IPython runs and Python does not, such as `%timeit f(x)`, `!minstats grade` or `np.ptp?`.
IPYTHON_LINE = re.compile(r"^( *)(%+[a-z].*|![^=].*|[\w.]+\?+)$", re.MULTILINE)


class Unreadable(Exception):
    """The answer cannot be taken from the notebook. The message says why."""


def answer_in(notebook: Path, name: str) -> Any:
    """Run just the statements that the answer depends on, and return it. Return None if there is no such name."""
    statements = _statements_before_check(notebook, name)
    scope: dict[str, Any] = {"__name__": "lesson"}
    folder = str(notebook.parent.resolve())
    sys.path.insert(0, folder)  # As in Jupyter, the files beside the notebook can be imported.
    try:
        with contextlib.chdir(folder):
            for number, statement in enumerate(_needed_for(name, statements)):
                _run(ast.unparse(statement), f"{name}, statement {number}", scope)
    finally:
        sys.path.remove(folder)
    return scope.get(name)


def _run(text: str, file: str, scope: dict[str, Any]) -> None:
    """Run code as if it came from a file of this name, so that an error in it can quote its line."""
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    exec(compile(text, file, "exec"), scope)


def _statements_before_check(notebook: Path, name: str) -> list[ast.stmt]:
    statements: list[ast.stmt] = []
    for source in _code_cells(notebook):
        try:
            symtable.symtable(source, "cell", "exec")  # It finds errors that the parser lets through.
            statements += ast.parse(source).body
        except SyntaxError as error:
            if f"def {name}(" in source or f"class {name}(" in source:  # Any other cell may be left half written.
                raise Unreadable(f"line {error.lineno} of its cell has a SyntaxError: {error.msg}") from None
    checks = [i for i, statement in enumerate(statements) if ast.unparse(statement) == f"check({name})"]
    return statements[: checks[-1]] if checks else statements


def _code_cells(notebook: Path) -> list[str]:
    """Give each cell as plain Python. IPython could do that, but grading should need no more than minstats."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError):
        raise Unreadable(f"{notebook.name} is no notebook, or is damaged") from None
    return [IPYTHON_LINE.sub(r"\1pass", source) for source in sources]


def _needed_for(name: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    """Keep the statements that set or change this name, those that do so for a name which they use, and so on."""
    symbols = [symtable.symtable(ast.unparse(statement), "cell", "exec") for statement in statements]
    imported = {symbol.get_name() for table in symbols for symbol in table.get_symbols() if symbol.is_imported()}
    sets = [_set_by(table) for table in symbols]
    for names, statement in zip(sets, statements, strict=True):
        names |= _changed_by(statement) - imported  # A call such as np.save(...) does not change np.

    needed: set[str] = set()
    wanted = {name}
    while wanted:
        needed |= wanted
        kept = [i for i, names in enumerate(sets) if names & needed]
        wanted = {used for i in kept for used in _used_by(symbols[i])} - needed
    return [statements[i] for i in kept]


def _set_by(table: symtable.SymbolTable) -> set[str]:
    return {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned() or symbol.is_imported()}


def _used_by(table: symtable.SymbolTable) -> set[str]:
    """Find the global names that a statement reads, also within its functions. Their own variables do not count."""
    names = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return names.union(*map(_used_by, table.get_children()))


def _changed_by(statement: ast.stmt) -> set[str]:
    """Find the name `a` in statements such as `a[i] = 1`, `a.b = 1` and `a.append(1)`."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return set()
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) | ast.Attribute(ast.Name(name), ctx=ast.Store()):
                names.add(name)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
                names.add(name)
    return names
