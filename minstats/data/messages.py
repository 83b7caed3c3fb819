"""Errors and warnings: one line each, which names the file at fault."""

import importlib
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Self

from minstats.errors import MinstatsError, MinstatsWarning

LONGEST_CAUSE = 500  # In characters. A library's message may quote a whole file.
# What to install for each extra. A hint names the library, since minstats itself is not on PyPI.
LIBRARIES = {
    "pcd": "python-neo-lzf",
    "las": '"laspy[lazrs]"',
    "hdf5": "h5py",
    "molecules": "ase",
    "parquet": "pyarrow",
    "xlsx": "openpyxl",
    "digits": "scikit-learn",
    "testing": "hypothesis",
}


class Message(str):
    """The text of an error or a warning that names an option: `problem; hint`.

    The hint spells options as Python keywords in backticks: `set_column`, or `task="segment"`. A front end may respell
    them, so the hint is kept apart, and must hold none of the user's own text, such as a path or a column's name.
    """

    problem: str
    hint: str

    def __new__(cls, problem: str, hint: str = "") -> Self:
        message = super().__new__(cls, f"{problem}; {hint}" if hint else problem)
        message.problem = problem
        message.hint = hint
        return message


def message_of(error: Exception | str) -> Message:
    """Return the message of any error or warning, with its hint if it has one."""
    text = error.args[0] if isinstance(error, Exception) and error.args else error
    return text if isinstance(text, Message) else Message(str(error))


@contextmanager
def error_context(source: object) -> Iterator[None]:
    """Turn any failure inside into one line that names `source`."""
    try:
        yield
    except (MinstatsError, MinstatsWarning):
        raise
    except OSError as error:
        raise MinstatsError(f"{source}: {error.strerror or _first_line(error)}") from error
    except MemoryError as error:
        raise MinstatsError(f"{source}: does not fit in the memory that is free") from error
    except (EOFError, zlib.error) as error:
        raise MinstatsError(f"{source}: its compressed data is truncated or damaged") from error
    except Exception as error:
        # Our own checks raise a plain ValueError. Anything else may be our fault, so the file is not blamed.
        kind = "" if type(error) is ValueError else f"unexpected {type(error).__name__}: "
        raise MinstatsError(Message(f"{source}: {kind}{_first_line(error)}", message_of(error).hint)) from error


@contextmanager
def failing_as(cause: str, exempt: type[Exception] = MemoryError) -> Iterator[None]:
    """Give `cause` for any failure of a library's parser, which on bad bytes may raise anything, in any words.

    An error of the type `exempt` passes through unchanged. Our own errors and a lack of memory always do.
    """
    try:
        yield
    except (exempt, MemoryError, MinstatsError, MinstatsWarning):
        raise
    except Exception as error:
        raise ValueError(cause) from error


def _first_line(error: Exception) -> str:
    lines = message_of(error).problem.splitlines()
    return lines[0][:LONGEST_CAUSE] if lines else ""


def notice(message: str) -> None:
    """Issue a MinstatsWarning."""
    warnings.warn(message, MinstatsWarning, stacklevel=3)


@contextmanager
def collecting_notes(notes: list[Message]) -> Iterator[None]:
    """Add the warnings from inside to `notes`, and do not show them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MinstatsWarning)
        try:
            yield
        finally:
            notes.extend(message_of(warning.message) for warning in caught)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join the first few items with commas, and count the rest."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    unshown = len(names) - most
    return f"{shown} and {unshown:,} more" if unshown > 0 else shown


def import_extra(module: str, extra: str, source: object) -> ModuleType:
    """Import an optional library, or say what to install so that `source` can be read."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MinstatsError(
            f"{source}: needs a library that is not installed: pip install {LIBRARIES[extra]}"
        ) from error
