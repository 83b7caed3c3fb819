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


@lru_cache(4096)
def key(name: str) -> str:
    """The form in which names are compared: any letter case, and without CloudCompare's `scalar_`."""
    plain = unicodedata.normalize("NFKC", name).strip().casefold()
    return re.sub(r"[\s_]+", "_", plain).removeprefix("scalar_")


@lru_cache(64)
def places_of(names: tuple[str, ...]) -> dict[str, int]:
    """Each name's place, under its `key`."""
    return {key(name): place for place, name in enumerate(names)}


def check_distinct(names: Sequence[str]) -> None:
    places = places_of(tuple(names))
    for place, name in enumerate(names):
        if places[key(name)] != place:
            raise ValueError(f"two columns are named {name!r}")


def canonical(names: Sequence[str]) -> list[str]:
    """Respell the known channels, with or without a unit such as `X (m)`; the others keep their names."""
    bare = [re.sub(r"_?[(\[].*[)\]]$", "", key(name)) for name in names]
    known = {name: name for name in CANONICAL}
    for spelling, channels in SPELLINGS.items():
        if set(spelling) <= set(bare) and not set(channels) & set(bare):
            known.update(zip(spelling, channels, strict=True))
    counts = Counter(bare)
    return [
        known[short] if short in known and counts[short] == 1 else name.strip()
        for name, short in zip(names, bare, strict=True)
    ]


def positional(count: int) -> list[str]:
    """Names for columns that have none: x, y, z, column4, column5 and so on."""
    return [XYZ[i] if i < 3 else f"column{i + 1}" for i in range(count)]


def is_positional(name: str) -> bool:
    return re.fullmatch(r"column\d+", name) is not None


def in_order(names: Sequence[str]) -> tuple[str, ...]:
    """The known channels first, in their canonical order; then the others as they came."""
    return (*(name for name in CANONICAL if name in names), *(n for n in names if n not in CANONICAL))
