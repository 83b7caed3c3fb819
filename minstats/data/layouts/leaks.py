"""Columns whose values show that they count rows, tell the time or repeat the label, whatever they are named."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minstats.data.channels import NORMALS, XYZ, key
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import TaskName

COUNTER, CLOCK, LABEL, NAME = "counter or id", "clock or counter", "copy of the label", "name or id"
GEOMETRY = {*XYZ, *NORMALS, "lon", "long", "longitude", "lat", "latitude", "easting", "northing", "elevation"}
# Measurements that often go in whole steps, and would pass for a counter or a code.
QUANTITIES = {"depth", "height", "wavelength", "wavenumber", "frequency", "mz", "m/z", "atomic_number"}
# With less evidence than this, a measurement may show any of these patterns by chance.
MIN_POINTS = 20
MIN_SETS = 6


@dataclass(frozen=True)
class Column:
    """One channel, set by set. A test of every set stops at the first that fails, so a measurement costs little."""

    sets: Sequence[Array]
    place: int

    def __iter__(self) -> Iterator[Array]:
        return (points[:, self.place] for points in self.sets)

    def joined(self) -> Array:
        return np.concatenate(list(self))


def find_leaks(
    clouds: Mapping[str, Cloud], sets: Sequence[Array], channels: Sequence[str], task: TaskName, labels: Sequence[Array]
) -> dict[str, str]:
    """What each such channel is. `sets` hold the clouds' `channels`; `labels` are from `as_numbers`."""
    rows = [cloud.rows for cloud in clouds.values() if cloud.rows is not None]
    row_order = np.argsort(np.concatenate(rows)) if rows else None
    names = list(clouds)
    set_order = list(range(len(sets))) if rows else sorted(range(len(sets)), key=lambda i: _natural(names[i]))
    nameless = all(cloud.naming == "position" for cloud in clouds.values())
    leaks = {}
    for place, name in enumerate(channels):
        column = Column(sets, place)
        # The first three columns of a file with no header are coordinates only by their place, which is also where
        # a row number or a time is usually put. Tiles cut a coordinate into sets, and height may give the label.
        by_place = nameless and name in XYZ
        if key(name) in QUANTITIES:
            continue
        if key(name) in GEOMETRY and not (by_place and (len(channels) > len(XYZ) or _counts_table(column))):
            continue
        if task == "segment" and not by_place and _gives_point_labels(column, labels):
            leaks[name] = LABEL
        elif all(values.min() == values.max() for values in column):
            each = np.array([values[0] for values in column])
            if task != "segment" and _gives_set_labels(each, np.concatenate(labels), task):
                leaks[name] = LABEL
            elif _counts_sets(each[set_order]):
                leaks[name] = COUNTER
        elif _counts_rows(column) or _never_repeats(column):
            leaks[name] = COUNTER
        elif _runs_on(column, row_order) or (
            not by_place and (_is_cut_into_sets(column) or (task != "regress" and _moves_on(column, set_order)))
        ):
            leaks[name] = CLOCK
    return leaks


def text_leak(sets: Sequence[Array], task: TaskName, labels: Sequence[Array]) -> str | None:
    """The same for a column of text, as each set's codes. They have no order, so they can count nothing."""
    column = Column([codes[:, None] for codes in sets], 0)
    if task == "segment" and _gives_point_labels(column, labels):
        return LABEL
    if any(map(np.ptp, column)):
        return None
    each = np.array([codes[0] for codes in sets])
    if len(np.unique(each)) > len(each) / 3 + 1:
        return NAME
    if task == "segment" or not np.ptp(each):
        return None
    own = np.concatenate(labels)  # A subtype gives its class away, as much as a class's other name does.
    return LABEL if _determines(each, own) or (task == "classify" and _determines(own, each)) else None


def is_row_number(values: Array) -> bool:
    return len(values) >= MIN_POINTS and values.dtype.kind in "fiu" and _counts_rows(Column([values[:, None]], 0))


def _natural(name: str) -> list[str]:
    """Sorts scan2 before scan10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _is_whole(values: Array) -> bool:
    return bool((values == np.round(values)).all())


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _counts_rows(column: Column) -> bool:
    """Each set holds consecutive numbers, in any order. From 400 in every set, they are an axis such as wavelength."""
    if not all(np.ptp(v) == len(v) - 1 and _is_whole(v) and len(np.unique(v)) == len(v) for v in column):
        return False
    starts = {values.min() for values in column}
    return len(starts) > 1 or starts <= {0, 1}


def _counts_table(column: Column) -> bool:
    return _counts_rows(column) and _never_repeats(column)


def _never_repeats(column: Column) -> bool:
    """Whole numbers that all differ, though so many measurements in their range would hold ten equal pairs."""
    if not all(_is_whole(values) and len(np.unique(values)) == len(values) for values in column):
        return False
    return _all_differ(column.joined(), pairs=10)


def _all_differ(values: Array, pairs: int) -> bool:
    values = np.sort(values)
    steps = np.diff(values)
    return bool(steps.all() and len(values) / (2 * np.median(steps)) >= pairs)


def _counts_sets(each: Array) -> bool:
    """One value a set, which numbers the sets, or moves on from set to set but for a restart in a new folder."""
    steps = np.sign(np.diff(each))
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if rises + falls + 1 < MIN_SETS:
        return False
    return 10 * min(rises, falls) <= rises + falls or (_is_whole(each) and _all_differ(each, pairs=MIN_SETS))


def _spans(column: Column) -> tuple[Array, Array]:
    """The width of each set's range, from the lowest set up, and the gaps between them, negative for an overlap."""
    lows, highs = np.array(sorted((values.min(), values.max()) for values in column)).T
    return highs - lows, lows[1:] - highs[:-1]


def _runs_on(column: Column, row_order: Array | None) -> bool:
    """In order within each set, and going on from one set to the next, as a measurement sorted in each does not."""
    if not all(map(_is_sorted, column)) or len(column.sets) < 4:
        return False
    widths, gaps = _spans(column)
    if (gaps >= 0).all():
        return bool(np.median(widths) > 0)
    if row_order is None or not _is_sorted(values := column.joined()[row_order]):
        return False
    # The sets' rows are interleaved. A clock keeps its pace, while a sorted measurement thins out at its ends.
    paces = [np.median(steps) for steps in np.array_split(np.abs(np.diff(values)), 8)]
    return bool(max(paces) < 2 * np.median(paces))


def _is_cut_into_sets(column: Column) -> bool:
    """Each set takes up where another ends, so the sets are stretches of one recording, even with shuffled rows."""
    for one, other in pairwise(column):
        if one.min() < other.max() and other.min() < one.max():
            return False
    widths, gaps = _spans(column)
    return len(widths) >= 4 and bool((gaps >= 0).all() and 4 * np.median(gaps) < np.median(widths))


def _moves_on(column: Column, set_order: Sequence[int]) -> bool:
    """Spread evenly within each set, and moving on from each set to the next, with pauses or with overlaps.

    In a regression, a target that was swept in order moves true features in just this way.
    """
    if len(set_order) < 2 * MIN_SETS:
        return False
    lows, highs = np.array([(values.min(), values.max()) for values in column])[list(set_order)].T
    steps, width = np.diff(lows + highs) / 2, np.median(highs - lows)
    if not any(np.mean(sign * steps > width / 4) >= 0.9 for sign in (1, -1)):
        return False
    return bool(np.median([np.ptp(np.quantile(values, [0.25, 0.75])) for values in column]) > 0.42 * width)


def _determines(keys: Array, values: Array) -> bool:
    """Whether equal keys have equal values."""
    order = np.argsort(keys)
    return not ((np.diff(keys[order]) == 0) & (np.diff(values[order]) != 0)).any()


def _gives_set_labels(each: Array, labels: Array, task: TaskName) -> bool:
    """A code for the class or for a group of classes; or the target in other units, rounded or transformed."""
    distinct = len(np.unique(each))
    is_code = distinct > 1 and len(each) - len(np.unique(labels)) >= MIN_SETS - 2 and _determines(labels, each)
    if task == "classify":
        return is_code
    # Repeat scans share a target and an age alike, so a quantity must also keep the targets' order.
    return (is_code or distinct >= MIN_SETS) and _is_sorted(each[np.argsort(labels)])


def _gives_point_labels(column: Column, labels: Sequence[Array]) -> bool:
    """A code for the class or for a group of classes, a second annotation, or the ids of instances."""

    def pairs() -> Iterator[tuple[Array, Array]]:
        for values, own in zip(column, labels, strict=True):
            if (labelled := ~np.isnan(own)).any():
                yield values[labelled], own[labelled]

    def joined() -> tuple[Array, Array]:
        values, own = zip(*pairs(), strict=True)
        return np.concatenate(values), np.concatenate(own)

    if next(pairs(), None) is None:
        return False
    if all(_determines(own, values) for values, own in pairs()):
        values, own = joined()
        if np.ptp(values) and len(own) - len(np.unique(own)) >= MIN_POINTS / 2 and _determines(own, values):
            return True
    if not all(map(_is_whole, column)):
        return False
    if all(2 * np.count_nonzero(values == own) > len(own) for values, own in pairs()):
        values, own = joined()
        counts = np.unique(own, return_counts=True)[1]
        if len(counts) > 2 and np.count_nonzero(values != own) < 0.2 * (len(own) - counts.max()):
            return True
    if not all(_determines(values, own) for values, own in pairs()):
        return False
    # Each repeat of a value in a set of several classes could have had another label.
    if sum(len(values) - len(np.unique(values)) for values, own in pairs() if np.ptp(own)) < MIN_POINTS:
        return False
    # A count or an intensity may separate the classes too, but then each class is one range of its values.
    values, own = joined()
    distinct, first = np.unique(values, return_index=True)
    sizes = np.unique(own[first], return_counts=True)[1]
    in_ranges = _determines(values, own) and np.count_nonzero(np.diff(own[first])) < len(sizes)
    shared = sum(len(np.unique(values)) for values, _ in pairs()) > len(distinct) or len(labels) == 1
    return not (in_ranges and shared and np.median(sizes) > 1)
