"""Column names: the canonical ones, and their other spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

XYZ = ("x", "y", "z")
NORMALS = ("nx", "ny", "nz")
COLOURS = ("red", "green", "blue")
CANONICAL = (*XYZ, *NORMALS, *COLOURS, "intensity")
LABELS = ("label", "labels", "class", "part", "seg", "segment", "classification")

# A spelling counts only when all three names are there: a lone `r` may be a radius.
SPELLINGS = {
    ("easting", "northing", "elevation"): XYZ,
    ("normal_x", "normal_y", "normal_z"): NORMALS,
    ("r", "g", "b"): COLOURS,
    ("diffuse_red", "diffuse_green", "diffuse_blue"): COLOURS,
}


UNIT_AT_END = re.compile(r"_?[(\[].*[)\]]$")  # As in `X (m)` or `depth[cm]`.


@lru_cache(4096)
def name_key(name: str) -> str:
    """Return the form in which names are compared: in any letter case, and without CloudCompare's `scalar_`."""
    plain = unicodedata.normalize("NFKC", name).strip().casefold()
    return re.sub(r"[\s_]+", "_", plain).removeprefix("scalar_")


@lru_cache(64)
def places_of(names: tuple[str, ...]) -> dict[str, int]:
    """Return each name's place, under its `name_key`."""
    return {name_key(name): place for place, name in enumerate(names)}


def check_distinct(names: Sequence[str]) -> None:
    """Refuse two column names that would be compared as equal."""
    places = places_of(tuple(names))
    for place, name in enumerate(names):
        if places[name_key(name)] != place:
            raise ValueError(f"two columns are named {name!r}")


def canonical(names: Sequence[str]) -> list[str]:
    """Respell the known channels, with or without a unit such as `X (m)`; the others keep their names."""
    bare_names = [UNIT_AT_END.sub("", name_key(name)) for name in names]
    counts = Counter(bare_names)
    present = set(bare_names)
    known = {name: name for name in CANONICAL}
    for spelling, channels in SPELLINGS.items():
        if present.issuperset(spelling) and present.isdisjoint(channels):
            known.update(zip(spelling, channels, strict=True))

    respelled = []
    for name, bare in zip(names, bare_names, strict=True):
        if bare in known and counts[bare] == 1:
            respelled.append(known[bare])
        else:
            respelled.append(name.strip())
    return respelled


def positional(count: int) -> list[str]:
    """Return names for columns that have none: x, y, z, column4, column5 and so on."""
    return [XYZ[i] if i < 3 else f"column{i + 1}" for i in range(count)]


def is_positional(name: str) -> bool:
    """Tell whether a name only gives a column's place, as column4 does."""
    return re.fullmatch(r"column\d+", name) is not None


def in_order(names: Sequence[str]) -> tuple[str, ...]:
    """Put the known channels first, in their canonical order, and then the others as they came."""
    known = [name for name in CANONICAL if name in names]
    others = [name for name in names if name not in CANONICAL]
    return (*known, *others)
