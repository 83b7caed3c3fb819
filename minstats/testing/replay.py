"""A counterexample as code to paste into a test."""

from itertools import groupby
from typing import Any

import numpy as np

Example = dict[str, Any]
LONG_RUN = 8  # Where points are repeated this often on average, each is written once with its count.


class Code(str):
    """Python code for a value that is too large to write out."""

    __repr__ = str.__str__


def as_code(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(as_code, value))}]"
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.ndim == 2:
        points, counts = zip(*((point, len(list(run))) for point, run in groupby(value.tolist())), strict=True)
        if len(value) > LONG_RUN * len(points):
            return f"{as_code(np.array(points, value.dtype))}.repeat({counts}, axis=0)"
    short = value.astype(str).astype(float) if value.dtype == np.float32 else value  # Its shortest exact digits.
    return f'np.array({short.tolist()}, "{value.dtype}")'


def written_out(example: Example) -> str:
    """A line for each part. One that cannot be written as code is left out, to be drawn again."""
    return "".join(f"    {name}={code},\n" for name, value in example.items() if "<" not in (code := as_code(value)))


def replay(check: str, example: Example, arguments: dict[str, Any]) -> str:
    """An argument that cannot be written as code goes by its name."""
    plain = (int, float, str, tuple, type(None))
    settings = "".join(
        f"{name}={repr(value) if isinstance(value, plain) else name}, " for name, value in arguments.items()
    )
    parts = written_out(example)
    imports = "import numpy as np\nfrom minstats.testing import *\n"
    if "member(" in parts:
        imports += "from minstats.testing.families import member\n"
    return f"{imports}example = dict(\n{parts})\n{check}(f, {settings}example=example)"
