"""How reading speaks to the user: one-line errors that name the file, notices, and missing extras."""

import importlib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

from minstats.errors import MinstatsError, MinstatsWarning


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Turn any failure inside into one line that names `source`."""
    try:
        yield
    except (MinstatsError, MinstatsWarning):
        raise
    except OSError as error:
        raise MinstatsError(f"{source}: {error.strerror or _first_line(error)}") from error
    except Exception as error:
        # Our own checks raise a plain ValueError. Libraries answer damaged bytes with any exception at all.
        kind = "" if type(error) is ValueError else f"damaged or unreadable: {type(error).__name__}: "
        raise MinstatsError(f"{source}: {kind}{_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return "".join(str(error).splitlines()[:1])[:500]


def notice(message: str) -> None:
    warnings.warn(message, MinstatsWarning, stacklevel=3)


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def import_extra(module: str, extra: str, source: object) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MinstatsError(f'{source}: needs the {extra} extra: pip install "minstats[{extra}]"') from error
