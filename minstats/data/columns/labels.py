"""Labels come back as they were written: whole numbers as integers, everything else as text."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.numbers import MISSING, are_numbers, check_grouping, has_fractions, is_number

# CloudCompare writes the label 3 as 3.000000. A leading zero marks a code, such as 007, and stays text.
WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0*)?|(-?[0-9]\.[0-9]{6,}e\+[0-9]{2})")
UNLABELLED = -1
# NumPy pads every string of an array to the longest, so longer names than this are shared Python objects.
MAX_PADDED = 32


def is_text(labels: Array) -> bool:
    return labels.dtype.kind in "UO"


def factorize(values: Array) -> tuple[list[str], Array]:
    """The distinct values as text, in order of first appearance, and each value's place among them."""
    places: dict[object, int] = {}
    keys = (values if is_text(values) else values.astype(str)).tolist()
    codes = np.fromiter((places.setdefault(key, len(places)) for key in keys), np.intp, len(keys))
    return [str(key) for key in places], codes


def factorize_names(values: Array) -> tuple[list[str], Array]:
    """As `factorize`, with each name normalised. Two of them may then be equal."""
    names, codes = factorize(values)
    return list(map(normalize_name, names)), codes


def as_text(names: Sequence[str], codes: Array) -> Array:
    """The inverse of `factorize`."""
    return np.array(names, dtype=object if max(map(len, names)) > MAX_PADDED else str)[codes]


def content(array: Array) -> bytes:
    """An array's values, for hashing. The bytes of an array of objects would be addresses."""
    if not is_text(array):
        return array.tobytes()
    names, codes = factorize(array.ravel())
    return ascii(names).encode() + codes.tobytes()


def normalize_name(name: str) -> str:
    """Spaces around a name, and how its accents are encoded, make no other name."""
    return unicodedata.normalize("NFC", name.strip())


def folded(name: str) -> str:
    """Names with one folded form differ only as typing does: in letter case or width, spaces, or a last full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def parse_labels(values: Array, decimal_mark: str = ".") -> tuple[Array, Array | None]:
    """The labels, with UNLABELLED for an empty one, and which are empty if any is."""
    if values.dtype.kind in "iub":
        return values.astype(np.int64), None
    if values.dtype.kind == "f":
        if np.isinf(values).any():
            raise ValueError(f"point {np.argmax(np.isinf(values)) + 1:,} has a label that is not finite")
        missing = np.isnan(values)
        values = np.where(missing, UNLABELLED, values)
        whole = not has_fractions(values) and np.abs(values).max() < 2**53
        labels = values.astype(np.int64 if whole else np.float64)
    else:
        names, codes = factorize_names(values)
        missing = np.array([name in MISSING for name in names])[codes]
        if are_numbers(names):
            check_grouping(list(filter(is_number, names)), decimal_mark)
        names = [str(UNLABELLED) if name in MISSING else name for name in names]
        numbers = [whole_number(name) for name in names]
        labels = as_text(names, codes) if None in numbers else np.array(numbers, dtype=np.int64)[codes]
    return labels, missing if missing.any() else None


def whole_number(text: str) -> int | None:
    match = WHOLE.fullmatch(text)
    if match is None:
        return None
    if match[1]:
        return int(match[1])
    value = float(match[2])  # As numpy.savetxt writes it.
    return int(value) if value.is_integer() and abs(value) < 2**53 else None


def without_decimals(name: str) -> str:
    """3.0 is the name 3, since a program may write a whole number either way."""
    number = whole_number(name)
    return name if number is None else str(number)


def to_common_type(labels: Sequence[Array]) -> list[Array]:
    """If any file's labels are text then all are, so that 1 in one file equals "1" in another."""
    if any(map(is_text, labels)):
        return [array if is_text(array) else as_text(*factorize(array)) for array in labels]
    return list(labels)


def folder_labels(names: Sequence[str]) -> Sequence[int | str]:
    """Folders named 3, 40 and 200 give integers; any other names stay as they are."""
    if all(str(whole_number(name)) == name != "None" for name in names):
        return [int(name) for name in names]
    return [unicodedata.normalize("NFC", name) for name in names]
