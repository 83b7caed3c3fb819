"""Finding a student's answer to an exercise in a saved notebook, without running the whole lesson."""

import ast
import contextlib
import json
import symtable
import sys
from pathlib import Path
from typing import Any

from minstats.data.messages import import_extra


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
            for statement in _needed_for(name, statements):
                exec(ast.unparse(statement), scope)
    finally:
        sys.path.remove(folder)
    return scope.get(name)


def _statements_before_check(notebook: Path, name: str) -> list[ast.stmt]:
    statements: list[ast.stmt] = []
    for source in _code_cells(notebook):
        try:
            statements += ast.parse(source).body
        except SyntaxError as error:
            if f"def {name}(" in source or f"class {name}(" in source:  # Any other cell may be left half written.
                raise Unreadable(f"line {error.lineno} of its cell has a SyntaxError: {error.msg}") from None
    checks = [i for i, statement in enumerate(statements) if ast.unparse(statement) == f"check({name})"]
    return statements[: checks[-1]] if checks else statements


def _code_cells(notebook: Path) -> list[str]:
    """Give each cell as plain Python, with IPython's own lines, such as `%timeit f(x)`, turned into calls."""
    transformer = import_extra("IPython.core.inputtransformer2", "tutorials", notebook.name).TransformerManager()
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError):
        raise Unreadable(f"{notebook.name} is no notebook, or is damaged") from None
    return [transformer.transform_cell(source) for source in sources]


def _needed_for(name: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    """Keep the statements that set this name, those that set a name which they use, and so on."""
    names = [global_names(statement) for statement in statements]
    needed: set[str] = set()
    wanted = {name}
    while wanted:
        needed |= wanted
        wanted = {each for sets, uses in names if sets & needed for each in uses} - needed
    return [statement for statement, (sets, _) in zip(statements, names, strict=True) if sets & needed]


def global_names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """Give the global names that a statement sets, and those that it uses. A function's own variables are neither."""
    table = symtable.symtable(ast.unparse(statement), "cell", "exec")
    sets = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
        sets |= _changed_in_place(statement)

    uses = set()
    scopes = [table]
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        uses |= {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return sets, uses


def _changed_in_place(statement: ast.stmt) -> set[str]:
    """Find the name `a` in an assignment to `a[i]` or to `a.b`."""
    parts = [node for node in ast.walk(statement) if isinstance(node, ast.Subscript | ast.Attribute)]
    wholes = [part.value for part in parts if isinstance(part.ctx, ast.Store)]
    return {whole.id for whole in wholes if isinstance(whole, ast.Name)}
