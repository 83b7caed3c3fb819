"""What the commands print."""

import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minstats.data.messages import Message, message_of

KEYWORD_IN_HINT = re.compile(r'`(\w+)(?:="?(\w+)"?)?`')  # Such as `set_column` or `tile="none"`.


def printable(text: object) -> str:
    """Escape line breaks and control codes, since names come from files and the terminal would act on them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    """Print a line for the user that is no part of the results."""
    print(printable(message), file=sys.stderr, flush=True)


def say_error(error: Exception) -> None:
    say(f"error: {with_flags(error)}")


def number_of_sets(count: int) -> str:
    return "1 set" if count == 1 else f"{count:,} sets"


def with_flags(error: Exception | str) -> str:
    """Return an error's or a warning's text, with the Python keywords in its hint respelled as flags."""

    def flag(match: re.Match[str]) -> str:
        keyword, value = match.groups()
        name = keyword.replace("_", "-")
        return f"--{name} {value.lower()}" if value else f"--{name}"

    message = message_of(error)
    return Message(message.problem, KEYWORD_IN_HINT.sub(flag, message.hint))


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(_plain(value), indent=indent)


def _plain(value: Any) -> Any:
    """Return the value in the types that JSON has. It knows neither NumPy's types nor NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Print a table, with its first column aligned to the left and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    name_width, *widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *values in cells:
        print(name.ljust(name_width), *map(str.rjust, values, widths), sep="  ")
