"""Tracing a net's own parameters for the length of one call, and leaving the net as plain NumPy would.

No copy of the net is made. So every way to a layer, such as a stored method or another name for the net, leads to the
traced parameters, and whatever `forward` changes is changed in the net itself.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from operator import is_
from typing import Any, NoReturn

from minstats.core.backend import Array, is_array, overlap
from minstats.core.calling import differentiated
from minstats.core.guards import NESTED
from minstats.core.holders import copy_with, entries_of, exchange_in_place, holders_in
from minstats.core.module import Module
from minstats.core.op import untraced
from minstats.core.sets import Sets
from minstats.core.tape import Traced, is_traced
from minstats.errors import MinstatsError

_reserving_thread: dict[int, int] = {}  # For each holder that is in use, by its id: the thread that takes its gradient.
_released = threading.Condition()


@contextmanager
def reserved(net: Module | None) -> Iterator[list[Any]]:
    """Reserve the net's holders, and yield them. They hold one call's traced parameters, so other threads wait."""
    thread = threading.get_ident()
    holders = {id(holder): holder for holder in holders_in(net)}
    with _released:
        while in_use := holders.keys() & _reserving_thread.keys():
            if any(_reserving_thread[key] == thread for key in in_use):
                raise MinstatsError(NESTED)
            _released.wait()
        _reserving_thread.update(dict.fromkeys(holders, thread))
    try:
        yield list(holders.values())
    finally:
        with _released:
            for key in holders:
                del _reserving_thread[key]
            _released.notify_all()


@contextmanager
def traced_parameters(net: Module, holders: list[Any], arrays: list[Array], traced: list[Array]) -> Iterator[None]:
    """Put a traced array in the place of each parameter. The parameters return even after an error."""
    to_traced = {id(array): each for array, each in zip(arrays, traced, strict=True)}
    to_array = {id(each): array for array, each in zip(arrays, traced, strict=True)}

    def trace(part: Any) -> Any:
        if id(part) in to_traced:
            return to_traced[id(part)]
        is_view = is_array(part) and part.base is not None
        if is_view and any(overlap(part, array) for array in arrays):
            raise MinstatsError(
                f"{type(net).__name__} keeps a view of a parameter, which would pass no gradient back. "
                "Keep only the parameter, and take its transpose or slice in forward"
            )
        return part

    def restore(part: Any) -> Any:
        return to_array[id(part)] if id(part) in to_array else _plain(part)

    plain_entries = _copy_entries(holders)
    traced_entries = None  # It stays None if tracing the parameters fails.
    token = differentiated.set(frozenset(map(id, holders)))
    try:
        exchange_in_place(holders, trace)
        traced_entries = _copy_entries(holders)
        yield
    finally:
        differentiated.reset(token)
        new_parameters = []
        is_changed = traced_entries is not None and not all(map(_has_entries, holders, traced_entries))
        if is_changed:  # What the function changed is kept, unless it is a parameter.
            exchange_in_place(holders_in((net, *holders)), restore)
            parameters = net.state(buffers=False)
            new_parameters = [name for name, array in parameters.items() if id(array) not in to_traced]
        # If nothing changed, the old entries are the quickest way back. A new parameter undoes every change.
        if new_parameters or not is_changed:
            _put_back(holders, plain_entries)
    if new_parameters:
        _refuse_assignment(net, new_parameters[0])


def _copy_entries(holders: list[Any]) -> list[Any]:
    return [entries_of(holder).copy() for holder in holders]


def _has_entries(holder: Any, old: Any) -> bool:
    """Tell whether a holder still has the very same objects. `==` would compare arrays number by number."""
    entries = entries_of(holder)
    if len(entries) != len(old):
        return False
    if isinstance(entries, dict) and not all(map(is_, entries.values(), old.values())):
        return False
    return all(map(is_, entries, old))  # The items of a list, or the keys of a dict.


def _put_back(holders: list[Any], before: list[Any]) -> None:
    """Give each holder the entries that it had before."""
    for entries, old in zip(map(entries_of, holders), before, strict=True):
        if isinstance(entries, list):
            entries[:] = old
        else:
            for key in entries.keys() - old.keys():
                del entries[key]
            for key, part in old.items():
                entries[key] = part


def _refuse_assignment(net: Module, name: str) -> NoReturn:
    """An array of floats that is no buffer is a parameter, and the gradient has none for a new one."""
    modules = net.modules()
    prefix = max((prefix for prefix in modules if name.startswith(prefix)), key=len)
    attribute = name.removeprefix(prefix).partition(".")[0]
    raise MinstatsError(
        f"{type(modules[prefix]).__name__} assigned floats to self.{attribute} while its gradient was being taken. "
        f'Make parameters in __init__, and declare any other array with buffers = ("{attribute}",)'
    )


def plain_values(result: Any, traced: list[Array]) -> Any:
    """Return a function's result, with plain arrays in place of those that came from these traced ones."""

    def plain(part: Any) -> Any:
        if isinstance(part, Sets):
            return part.map(plain)
        if isinstance(part, Traced):
            is_on_this_tape = bool(traced) and part.tape is traced[0].tape
            if not is_on_this_tape:
                raise MinstatsError(NESTED)
        return untraced(part)

    return copy_with(result, plain)


def _plain(part: Any) -> Any:
    """Untrace what `forward` has stored in the net. Anything else stays the very same object."""
    if isinstance(part, Traced):
        return untraced(part)
    if isinstance(part, Sets) and (is_traced(part.points) or is_traced(part.shared)):
        return part.map(untraced)
    return part
