"""The names of a pipeline's channels, and finding those channels among the columns of a data frame."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from minstats.errors import MinstatsError

# As in nx, normal_x, "Normal X", NormalX and CloudCompare's scalar_Nx, perhaps with a unit in brackets.
NORMAL = re.compile(r"(?:scalar[\s_]+)?(?:n|normal[\s_]*)([xyz])[\s_]*(?:[(\[].*[)\]])?", re.IGNORECASE)


def respelled(names: Sequence[str]) -> tuple[str, ...]:
    """Turn a normal's other spellings into nx, ny and nz, by which the steps know it."""
    result = list(names)
    for i, name in enumerate(names):
        if match := NORMAL.fullmatch(name.strip()):
            usual = f"n{match[1].lower()}"
            if usual not in result:
                result[i] = usual
    return tuple(result)


def unnamed(count: int) -> tuple[str, ...]:
    """Return what so many channels are called if they were given no names."""
    return tuple(f"channel {c}" for c in range(count))


def columns_of(cloud: Any) -> list[str]:
    """Return the column names of a pandas, Polars or PyArrow frame. An array has none, nor a frame made from one."""
    columns = list(getattr(cloud, "column_names", getattr(cloud, "columns", [])))
    return columns if all(isinstance(name, str) for name in columns) else []


def matched_by_name(cloud: Any, names: Sequence[str], label: str) -> Any:
    """Return a frame's columns of these names, in this order. Anything else is left to be taken by position."""
    columns = columns_of(cloud)
    if not columns or tuple(names) == unnamed(len(names)):
        return cloud
    found = [column_named(name, columns, label) for name in names]
    return np.column_stack([np.asarray(cloud[column]) for column in found])


def column_named(name: str, columns: list[str], label: str) -> str:
    """Find the one column of this name or, failing that, of this name in another case or spelling."""

    def key(spelling: str) -> str:
        return respelled([spelling])[0].casefold()

    found = [column for column in columns if column == name]
    if not found:
        found = [column for column in columns if key(column) == key(name)]
    if len(found) != 1:
        raise MinstatsError(
            f"{label}: needs one column {name}, but has {', '.join(columns)}. To go by position, pass an array"
        )
    return found[0]
