"""A counterexample as code to paste into a test."""

from itertools import groupby
from types import NoneType
from typing import Any

import numpy as np

Example = dict[str, Any]
IMPORTS = "import numpy as np\nfrom minstats.testing import *\n"
MANY_REPEATS = 8  # Where points are repeated this often on average, each is written once with its count.


class Code(str):
    """Python code for a value that is too large to write out."""

    __repr__ = str.__str__


def as_code(value: Any) -> str:
    """Write a value as Python code that makes it again."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_code, value))}]"
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.ndim == 2:
        runs = [(point, len(list(run))) for point, run in groupby(value.tolist())]
        if len(value) > MANY_REPEATS * len(runs):
            points, counts = zip(*runs, strict=True)
            return f"{as_code(np.array(points, value.dtype))}.repeat({counts}, axis=0)"
    dtype = value.dtype
    if dtype == np.float32:
        value = value.astype(str).astype(float)  # This keeps its shortest exact digits.
    return f'np.array({value.tolist()}, "{dtype}")'


def written_out(example: Example) -> str:
    """Write a line for each part. One that cannot be written as code is left out, to be drawn again."""
    lines = ""
    for name, value in example.items():
        code = as_code(value)
        if "<" not in code:  # As in <function f at 0x...>.
            lines += f"    {name}={code},\n"
    return lines


def replay(check: str, example: Example, arguments: dict[str, Any]) -> str:
    """Write the code that runs a check on one example. An argument that cannot be written as code goes by its name."""
    settings = ""
    for name, value in arguments.items():
        is_plain = isinstance(value, (int, float, str, tuple, NoneType))
        settings += f"{name}={repr(value) if is_plain else name}, "
    parts = written_out(example)
    imports = IMPORTS
    if "member(" in parts:
        imports += "from minstats.testing.families import member\n"
    return f"{imports}example = dict(\n{parts})\n{check}(f, {settings}example=example)"
