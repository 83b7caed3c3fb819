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
from minstats.core.tape import Traced, array_of
from minstats.errors import MinstatsError

_threads: dict[int, int] = {}  # For each holder that is in use, by its id: the thread that takes its gradient.
_released = threading.Condition()


@contextmanager
def reserved(net: Module | None) -> Iterator[list[Any]]:
    """The net's holders. They can hold only one call's traced parameters, so other threads wait for their turn."""
    thread = threading.get_ident()
    holders = {id(holder): holder for holder in holders_in(net)}
    with _released:
        while in_use := holders.keys() & _threads.keys():
            if any(_threads[key] == thread for key in in_use):
                raise MinstatsError(NESTED)
            _released.wait()
        _threads.update(dict.fromkeys(holders, thread))
    try:
        yield list(holders.values())
    finally:
        with _released:
            for key in holders:
                del _threads[key]
            _released.notify_all()


@contextmanager
def traced_parameters(net: Module, holders: list[Any], arrays: list[Array], traced: list[Array]) -> Iterator[None]:
    """Put a traced array in the place of each parameter. The parameters return even after an error."""
    to_traced = {id(array): each for array, each in zip(arrays, traced, strict=True)}
    to_array = {id(each): array for array, each in zip(arrays, traced, strict=True)}

    def trace(part: Any) -> Any:
        if id(part) in to_traced:
            return to_traced[id(part)]
        if is_array(part) and part.base is not None and any(overlap(part, array) for array in arrays):
            raise MinstatsError(
                f"{type(net).__name__} keeps a view of a parameter, which would pass no gradient back. "
                "Keep only the parameter, and take its transpose or slice in forward"
            )
        return part

    def restore(part: Any) -> Any:
        return to_array[id(part)] if id(part) in to_array else _plain(part)

    before, at_start = _entries(holders), None
    token = differentiated.set(frozenset(map(id, holders)))
    try:
        exchange_in_place(holders, trace)
        at_start = _entries(holders)
        yield
    finally:
        differentiated.reset(token)
        assigned = []
        is_changed = at_start is not None and not all(map(_has_entries, holders, at_start))
        if is_changed:  # What the function changed is kept, unless it is a parameter.
            exchange_in_place(holders_in((net, *holders)), restore)
            assigned = [name for name, array in net.state(buffers=False).items() if id(array) not in to_traced]
        if assigned or not is_changed:
            _put_back(holders, before)
    if assigned:
        _refuse_assignment(net, assigned[0])


def _entries(holders: list[Any]) -> list[Any]:
    return [entries_of(holder).copy() for holder in holders]


def _has_entries(holder: Any, old: Any) -> bool:
    """Whether it holds the very same objects. `==` would compare arrays entry by entry."""
    entries = entries_of(holder)
    if len(entries) != len(old) or not all(map(is_, entries, old)):
        return False
    return isinstance(entries, list) or all(map(is_, entries.values(), old.values()))


def _put_back(holders: list[Any], before: list[Any]) -> None:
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
    """What a function returned, with plain arrays in place of those that were computed from these traced ones."""

    def plain(part: Any) -> Any:
        if isinstance(part, Sets):
            return part.map(plain)
        if isinstance(part, Traced) and not (traced and part.tape is traced[0].tape):
            raise MinstatsError(NESTED)
        return untraced(part)

    return copy_with(result, plain)


def _plain(part: Any) -> Any:
    if isinstance(part, Traced):
        return untraced(part)
    if isinstance(part, Sets) and any(array_of(x) is not x for x in (part.points, part.shared)):
        return part.map(untraced)
    return part
