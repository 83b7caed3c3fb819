"""How a function of the core is exchanged for an equivalent one, without the core knowing of it.

`minstats.fast` registers its replacements in FAST. The default engine uses them, and the other two do not.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Replacements = Mapping[Callable[..., Any], Callable[..., Any]]

FAST: dict[Callable[..., Any], Callable[..., Any]] = {}
# A context variable, so that the engine given to one call affects neither later calls nor other threads.
active: ContextVar[Replacements] = ContextVar("replacements", default=FAST)


@contextmanager
def using(replacements: Replacements) -> Iterator[None]:
    """Make these the active replacements for the length of a `with` block."""
    token = active.set(replacements)
    try:
        yield
    finally:
        active.reset(token)


def replaceable(function: Function) -> Function:
    """Let a function be replaced. An op's explicit form needs no such mark."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        chosen = active.get().get(call, function)
        return chosen(*arguments, **keywords)

    return cast(Function, call)


def replaces(function: Callable[..., Any]) -> Callable[[Function], Function]:
    """Register the default engine's replacement for an explicit form or a replaceable function."""

    def register(replacement: Function) -> Function:
        FAST[function] = replacement
        return replacement

    return register


def plain(function: Function) -> Function:
    """Return a replaceable function, or the form of a primitive, as the core wrote it, for a replacement to call."""
    return cast(Function, function.__wrapped__)  # type: ignore[attr-defined]
