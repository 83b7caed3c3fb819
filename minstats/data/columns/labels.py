"""Labels come back as they were written: whole numbers as integers, everything else as text."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.numbers import MISSING, are_numbers, check_grouping, has_fractions, is_number

# CloudCompare writes the label 3 as 3.000000. A leading zero marks a code, such as 007, and stays text.
WHOLE = re.compile(
    r"(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0*)?"  # 3 or 3.000000, with few enough digits to fit 64 bits.
    r"|(-?[0-9]\.[0-9]{6,}e\+[0-9]{2})"  # 3.000000e+00
)
UNLABELLED = -1
# NumPy pads every string of an array to the longest, so longer names than this are shared Python objects.
MAX_PADDED = 32
EXACT_FLOAT_LIMIT = 2**53  # Beyond this, a float cannot hold every whole number.


def is_text(labels: Array) -> bool:
    """Tell whether an array holds strings, either NumPy's or Python's."""
    return labels.dtype.kind in "UO"


def factorize(values: Array) -> tuple[list[str], Array]:
    """Return the distinct values as text, in order of first appearance, and each value's place among them."""
    if not is_text(values):
        values = values.astype(str)
    places: dict[object, int] = {}
    each_place = (places.setdefault(value, len(places)) for value in values.tolist())
    codes = np.fromiter(each_place, np.intp, len(values))
    return [str(value) for value in places], codes


def factorize_names(values: Array) -> tuple[list[str], Array]:
    """Factorize names, and normalise each. Two of them may then be equal."""
    names, codes = factorize(values)
    return list(map(normalize_name, names)), codes


def as_text(names: Sequence[str], codes: Array) -> Array:
    """Return the name of each code, which undoes `factorize`."""
    longest = max(map(len, names))
    dtype = object if longest > MAX_PADDED else str
    return np.array(names, dtype)[codes]


def bytes_for_hashing(array: Array) -> bytes:
    """Return an array's values as bytes. Text is spelled out, since `tobytes` would give its objects' addresses."""
    if not is_text(array):
        return array.tobytes()
    names, codes = factorize(array.ravel())
    return ascii(names).encode() + codes.tobytes()


def normalize_name(name: str) -> str:
    """Spaces around a name, and how its accents are encoded, make no other name."""
    return unicodedata.normalize("NFC", name.strip())


def folded(name: str) -> str:
    """Return one form for names that differ only as typing does: in letter case or width, spaces, or a last dot."""
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return " ".join(words).removesuffix(".")


def parse_labels(values: Array, decimal_mark: str = ".") -> tuple[Array, Array | None]:
    """Return a column's labels, with UNLABELLED for an empty one, and which are empty if any is."""
    if values.dtype.kind in "iub":
        return values.astype(np.int64), None
    if values.dtype.kind == "f":
        labels, missing = _labels_of_floats(values)
    else:
        labels, missing = _labels_of_text(values, decimal_mark)
    if missing.any():
        return labels, missing
    return labels, None


def _labels_of_floats(values: Array) -> tuple[Array, Array]:
    infinite = np.isinf(values)
    if infinite.any():
        raise ValueError(f"point {infinite.argmax() + 1:,} has a label that is not finite")
    missing = np.isnan(values)
    values = np.where(missing, UNLABELLED, values)
    are_whole = not has_fractions(values) and np.abs(values).max() < EXACT_FLOAT_LIMIT
    return values.astype(np.int64 if are_whole else np.float64), missing


def _labels_of_text(values: Array, decimal_mark: str) -> tuple[Array, Array]:
    names, codes = factorize_names(values)
    missing = np.array([name in MISSING for name in names])[codes]
    if are_numbers(names):
        check_grouping(list(filter(is_number, names)), decimal_mark)
    names = [str(UNLABELLED) if name in MISSING else name for name in names]
    numbers = [whole_number(name) for name in names]
    if None in numbers:
        return as_text(names, codes), missing
    return np.array(numbers, dtype=np.int64)[codes], missing


def whole_number(text: str) -> int | None:
    """Return the whole number that a text spells, or None if it spells none."""
    match = WHOLE.fullmatch(text)
    if match is None:
        return None
    digits, scientific = match.groups()
    if digits:
        return int(digits)
    value = float(scientific)  # As numpy.savetxt writes it.
    if value.is_integer() and abs(value) < EXACT_FLOAT_LIMIT:
        return int(value)
    return None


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
    numbers = [number for number in map(whole_number, names) if number is not None]
    if list(map(str, numbers)) == list(names):
        return numbers
    return [unicodedata.normalize("NFC", name) for name in names]
