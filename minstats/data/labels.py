"""Labels come back as they were written: whole numbers as integers, everything else as text."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from minstats.data.cloud import Array

# CloudCompare writes the label 3 as 3.000000. A leading zero marks a code, such as 007, and stays text.
WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0*)?|(-?[0-9]\.[0-9]{6,}e\+[0-9]{2})")
MISSING = {"", "nan", "NaN", "NA", "N/A", "#N/A", "NULL"}


def normalize_names(values: Array, what: str) -> Array:
    """Names as strings. Spaces around a name, and how its accents are encoded, make no other name."""
    distinct, index = np.unique(values.astype(str), return_inverse=True)
    names = [unicodedata.normalize("NFC", name.strip()) for name in distinct.tolist()]
    for number, name in enumerate(names):
        if name in MISSING:
            raise ValueError(f"point {np.argmax(index == number) + 1:,} has no {what} (it reads {name!r})")
    return np.array(names, dtype=str)[index]


def parse_labels(values: Array) -> Array:
    if values.dtype.kind in "iub":
        return values.astype(np.int64)
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise ValueError(f"point {np.argmin(np.isfinite(values)) + 1:,} has a label that is not finite")
        whole = (values == np.round(values)).all() and np.abs(values).max() < 2**53
        return values.astype(np.int64 if whole else np.float64)
    text = normalize_names(values, "label")
    distinct, index = np.unique(text, return_inverse=True)
    numbers = [_whole_number(name) for name in distinct.tolist()]
    return text if None in numbers else np.array(numbers, dtype=np.int64)[index]


def _whole_number(text: str) -> int | None:
    match = WHOLE.fullmatch(text)
    if match is None:
        return None
    if match[1]:
        return int(match[1])
    value = float(match[2])  # As numpy.savetxt writes it.
    return int(value) if value.is_integer() and abs(value) < 2**53 else None


def to_common_type(labels: Sequence[Array]) -> list[Array]:
    """If any file's labels are text then all are, so that 1 in one file equals "1" in another."""
    if any(array.dtype.kind == "U" for array in labels):
        return [array.astype(str) for array in labels]
    return list(labels)


def folder_labels(names: Sequence[str]) -> Sequence[int | str]:
    """Folders named 3, 40 and 200 give integers; any other names stay as they are."""
    if all(str(_whole_number(name)) == name != "None" for name in names):
        return [int(name) for name in names]
    return [unicodedata.normalize("NFC", name) for name in names]
