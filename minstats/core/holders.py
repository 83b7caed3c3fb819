"""Exchanging the arrays within a net, wherever it holds them.

A *holder* is a module, a list or a dict: its entries can be changed in place. A tuple cannot be, and neither can a
function that has captured something, so those are made anew.
"""

import copy
from collections.abc import Callable
from functools import partial
from operator import is_
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

from minstats.core.op import Op

Exchange = Callable[[Any], Any]


class HasParts:
    """An object whose attributes are searched for arrays. `Module` is the one kind."""


HOLDERS = (HasParts, list, dict)
MADE_ANEW = (tuple, FunctionType, MethodType, BuiltinMethodType, partial, Op)


def entries_of(holder: Any) -> Any:
    """Return the list or dict in which a holder keeps its parts."""
    return vars(holder) if isinstance(holder, HasParts) else holder


def items_of(holder: Any) -> list[tuple[Any, Any]]:
    """Return each part of a holder beside its name, key or position."""
    entries = entries_of(holder)
    return list(entries.items() if isinstance(entries, dict) else enumerate(entries))


def holders_in(root: Any) -> list[Any]:
    """Find the root and every holder within it, each once."""
    found = {}
    waiting = [root]
    while waiting:
        part = waiting.pop()
        if isinstance(part, tuple):
            waiting += part
        elif isinstance(part, HOLDERS) and id(part) not in found:
            found[id(part)] = part
            entries = entries_of(part)
            waiting += entries.values() if isinstance(entries, dict) else entries
    return list(found.values())


def exchange_in_place(holders: list[Any], exchange: Exchange) -> None:
    """Put exchange(part) in the place of each part of these holders."""
    for holder in holders:
        for key, part in items_of(holder):
            new = exchanged(part, exchange)
            if new is not part:
                entries_of(holder)[key] = new


def copy_with(root: Any, exchange: Exchange) -> Any:
    """Copy the holders, with exchange(part) in the place of all else. What was held twice is copied once."""
    copies = {id(holder): copy.copy(holder) for holder in holders_in(root)}

    def copied(part: Any) -> Any:
        return copies[id(part)] if id(part) in copies else exchange(part)

    exchange_in_place(list(copies.values()), copied)
    return exchanged(root, copied)


def exchanged(part: Any, exchange: Exchange, within: tuple[int, ...] = ()) -> Any:
    """Return exchange(part). A tuple or function is made anew if anything in it is exchanged, and is otherwise kept.

    `within` has the ids of the tuples and functions around this part.
    """
    if not isinstance(part, MADE_ANEW):
        return exchange(part)
    old = contents_of(part)
    if not old or id(part) in within:  # A function that calls itself has captured itself.
        return part
    within = (*within, id(part))
    new = [exchanged(each, exchange, within) for each in old]
    if all(map(is_, old, new)):
        return part
    return with_contents(part, new)


def contents_of(part: Any) -> list[Any]:
    """Return the entries of a tuple, or what a function has captured."""
    if isinstance(part, tuple):
        return list(part)
    if isinstance(part, Op):
        # A hand-derived backward has no gradient for what the op has captured, so such an op is left as it is.
        return [] if part.explicit_form else [part.definition]
    if isinstance(part, partial):
        return [part.func, part.args, tuple(part.keywords.values())]
    if isinstance(part, FunctionType):
        return [part.__defaults__, *map(_cell_contents, part.__closure__ or ())]
    return [part.__self__]  # A method has captured its object.


def with_contents(part: Any, contents: list[Any]) -> Any:
    """Make the same tuple or function with other contents, which are in the form that `contents_of` gives."""
    if isinstance(part, tuple):
        make = getattr(part, "_make", type(part))  # A named tuple has `_make`.
        return make(contents)
    if isinstance(part, Op):
        op = object.__new__(type(part))
        vars(op).update(vars(part), definition=contents[0])
        return op
    if isinstance(part, partial):
        function, arguments, values = contents
        return partial(function, *arguments, **dict(zip(part.keywords, values, strict=True)))
    if isinstance(part, FunctionType):
        return _function_with(part, *contents)
    if isinstance(part, MethodType):
        return MethodType(part.__func__, contents[0])
    return getattr(contents[0], part.__name__)  # A built-in method, such as `weight.dot`.


def _function_with(function: FunctionType, defaults: Any, *captured: Any) -> FunctionType:
    """Copy a function with other defaults and captured values.

    A closure keeps each captured variable in a cell. Cells that do not change are still shared with the old one.
    """
    cells = []
    for cell, value in zip(function.__closure__ or (), captured, strict=True):
        is_unchanged = value is _cell_contents(cell) and value is not function
        cells.append(cell if is_unchanged else CellType(value))
    result = FunctionType(function.__code__, function.__globals__, function.__name__, defaults, tuple(cells))
    for cell in cells:
        if _cell_contents(cell) is function:  # Where the old function called itself, the new one calls the new one.
            cell.cell_contents = result
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def _cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned.
        return None
