"""Which rows of a long table form each set."""

from collections import defaultdict

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.labels import factorize_names, folded
from minstats.data.columns.numbers import MISSING
from minstats.data.messages import listing, notice


def rows_by_set(values: Array, column: str) -> dict[str, Array]:
    """The rows of each value, in order of first appearance. A set's rows need not be adjacent."""
    names, codes = factorize_names(values)
    each = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    spellings: dict[str, dict[str, Array]] = defaultdict(dict)
    for name, rows in zip(names, each, strict=True):
        if name in MISSING:
            raise ValueError(f"point {rows[0] + 1:,} has no set in column {column!r} (it reads {name!r})")
        alike = spellings[folded(name)]
        alike[name] = np.union1d(alike[name], rows) if name in alike else rows

    plain = [rows for alike in spellings.values() if len(alike) == 1 for rows in alike.values()]
    usual_size = float(np.median([len(rows) for rows in plain])) if plain else None
    in_blocks = bool(plain) and all(map(_is_block, plain))
    sets, merged = {}, []
    for alike in spellings.values():
        name, *others = sorted(alike, key=lambda spelling: -len(alike[spelling]))
        sets[name] = np.sort(np.concatenate(list(alike.values())))
        for other in others:
            # A slip is too few rows to be a set, and lies with the rest of its set if the other sets' rows do.
            few = 2 * len(alike[other]) <= (usual_size or len(alike[name]))
            if not few or (in_blocks and not _is_block(sets[name])):
                raise ValueError(
                    f"column {column!r} holds both {name!r} and {other!r}, which may be one set or two; spell them "
                    "alike, or make them differ by more than letter case or spacing"
                )
            merged.append(f"{other!r} as {name!r}")
    if merged:
        notice(f"in column {column!r}, read {listing(merged, 5)}")
    return sets


def _is_block(rows: Array) -> bool:
    return bool(rows[-1] - rows[0] < len(rows))
