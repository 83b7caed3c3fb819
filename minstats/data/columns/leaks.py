"""Columns whose values prove that they count rows, tell the time or repeat the label, whatever they are named.

A column is given set by set, as a list of arrays. A test of every set stops at the first that fails, so a measurement
costs little.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import NORMALS, XYZ, key
from minstats.data.columns.numbers import has_fractions
from minstats.data.dataset import TaskName

COUNTER, CLOCK, LABEL, NAME = "counter or id", "clock or counter", "copy of the label", "name or id"
# What the values leave open. The user must settle these.
COARSER = "follows from the label, so it may have been made from the label, or be known before it"
RESTARTS = "counts up in each set, so it may number rows that were sorted by label, or be an axis such as depth"
# These names declare a measurement. Tiles cut a coordinate into sets, and an atom's type implies its element.
COORDINATES = {*XYZ, *NORMALS, "lon", "long", "longitude", "lat", "latitude", "easting", "northing", "elevation"}
ELEMENTS = {"element", "atomic_number"}
# With less evidence than this, a measurement may show any of these patterns by chance.
MIN_POINTS = 20
MIN_SETS = 6

Column = Sequence[Array]


def find_leaks(
    clouds: Mapping[str, Cloud], columns: Mapping[str, Column], words: Sequence[str], task: TaskName, labels: Column
) -> dict[str, str]:
    """What each such column is. Those in `words` hold codes of text. `labels` are from `as_numbers`."""
    example = next(iter(clouds.values()))
    # A table's sets are in the order of its rows, and files in that of their names.
    places = [_natural(name) if example.rows is None else [] for name in clouds]
    order = sorted(range(len(clouds)), key=places.__getitem__)
    leaks = {}
    for name, column in columns.items():
        in_order = [column[i] for i in order]
        if key(name) in COORDINATES:
            # With no header they are coordinates only by their place, which is also where an id or a time is put.
            is_guess = example.naming == "position" and name in XYZ
            if not is_guess or (len(columns) <= len(XYZ) and not _never_repeats(column)):
                continue
            kind = _set_leak(column, in_order, False, task, labels) if _is_constant(column) else None
            kind = kind or (COUNTER if _never_repeats(column) else CLOCK if _ticks(column) else None)
        elif task == "segment" and (kind := _point_leak(column, labels)):
            kind = None if key(name) in ELEMENTS and kind == COARSER else kind
        elif _is_constant(column):
            kind = _set_leak(column, in_order, name in words, task, labels)
        else:
            kind = None if name in words else _counter(in_order, task)
        if kind:
            leaks[name] = kind
    return leaks


def _natural(name: str) -> list[str]:
    """Sorts scan2 before scan10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _is_constant(column: Column) -> bool:
    return not any(map(np.ptp, column))


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _determines(keys: Array, values: Array) -> bool:
    """Whether equal keys have equal values."""
    order = np.argsort(keys)
    return not ((np.diff(keys[order]) == 0) & (np.diff(values[order]) != 0)).any()


def _never_repeats(column: Column, pairs: int = 10) -> bool:
    """Whole numbers that all differ, though so many measurements in their range would hold this many equal pairs."""
    if any(has_fractions(values) or len(np.unique(values)) < len(values) for values in column):
        return False
    steps = np.diff(np.sort(np.concatenate(column)))
    return bool(steps.all() and (len(steps) + 1) / (2 * np.median(steps)) >= pairs)


def _ticks(column: Column) -> bool:
    """In order within each set, and no two sets overlap, as they would for a measurement that was sorted in each."""
    if len(column) < 4 or not all(map(_is_sorted, column)):
        return False
    lows, highs = np.array(sorted((values.min(), values.max()) for values in column)).T
    return bool((lows[1:] >= highs[:-1]).all() and np.median(highs - lows) > 0)


def _counter(column: Column, task: TaskName) -> str | None:
    """Whether the values run on from set to set. If they are alike in every set, they cannot tell the sets apart."""
    if _never_repeats(column):
        return COUNTER
    lows, highs = np.array([(values.min(), values.max()) for values in column]).T
    width = np.median(highs - lows)
    # Most sets take up where another ends, so they are stretches of one recording, even if their rows are shuffled.
    gaps = [lows[order[1:]] - highs[order[:-1]] for order in (np.arange(len(lows)), np.argsort(lows))]
    if _ticks(column) or any(len(gap) > 2 and np.mean((gap >= 0) & (4 * gap < width)) > 0.8 for gap in gaps):
        return CLOCK
    # A clock that pauses or overlaps fills each set's range evenly. A target that was swept moves features so too.
    steps = np.diff(lows + highs) / 2
    moves_on = len(lows) >= 2 * MIN_SETS and any(np.mean(sign * steps > width / 4) >= 0.9 for sign in (1, -1))
    if (
        moves_on
        and task != "regress"
        and np.median([np.ptp(np.quantile(v, [0.25, 0.75])) for v in column]) > 0.42 * width
    ):
        return CLOCK
    restarts = all(v[0] in (0, 1) and (np.diff(v) == 1).all() for v in column)
    return RESTARTS if restarts and task == "segment" else None


def _set_leak(column: Column, in_order: Column, is_text: bool, task: TaskName, targets: Column) -> str | None:
    """For a column with one value a set: whether it names or numbers the sets, or copies any of their targets."""
    each = np.array([values[0] for values in column])
    distinct = len(np.unique(each))
    if is_text and distinct > len(each) / 3 + 1:
        return NAME
    for labels in targets if task != "segment" and distinct > 1 else ():
        follows = len(each) - len(np.unique(labels)) >= MIN_SETS - 2 and _determines(labels, each)
        if (is_text or (follows and task == "classify")) and _determines(each, labels):
            return LABEL  # Another name for the class, or a subtype of it.
        if follows and task == "classify":
            return COARSER
        # Repeat scans share a target and an age alike, so a copy must also keep the targets' order.
        if (
            task == "regress"
            and not is_text
            and (follows or distinct >= MIN_SETS)
            and _is_sorted(each[np.argsort(labels)])
        ):
            return LABEL
    # A number that moves on from set to set may start again in a new folder.
    steps = np.diff([values[0] for values in in_order])
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    counts = rises + falls + 1 >= MIN_SETS and (
        10 * min(rises, falls) <= rises + falls or _never_repeats([each], MIN_SETS)
    )
    return COUNTER if counts and not is_text else None


def _point_leak(column: Column, labels: Column) -> str | None:
    """For a segmenter: whether a column is a code for the class, a second annotation, or the ids of instances."""
    is_code = not any(map(has_fractions, column)) or all(map(_determines, labels, column))
    if not is_code or all(np.isnan(own).all() for own in labels):
        return None
    pairs = [(values[~np.isnan(own)], own[~np.isnan(own)]) for values, own in zip(column, labels, strict=True)]
    values, own = map(np.concatenate, zip(*pairs, strict=True))
    counts = np.unique(own, return_counts=True)[1]
    if np.ptp(values) and len(own) - len(counts) >= MIN_POINTS / 2 and _determines(own, values):
        return LABEL if _determines(values, own) else COARSER
    if len(counts) > 2 and np.count_nonzero(values != own) < 0.2 * (len(own) - counts.max()):
        return LABEL
    if has_fractions(values) or not all(_determines(*pair) for pair in pairs):
        return None
    # Each repeat of a value in a set of several classes could have had another label.
    if sum(len(ids) - len(np.unique(ids)) for ids, classes in pairs if len(np.unique(classes)) > 1) < MIN_POINTS:
        return None
    # A count or an intensity may separate the classes too, but then each class is one range of its values.
    distinct, places = np.unique(values, return_index=True)
    sizes = np.unique(own[places], return_counts=True)[1]
    in_ranges = _determines(values, own) and np.count_nonzero(np.diff(own[places])) < len(sizes)
    shared = sum(len(np.unique(ids)) for ids, _ in pairs) > len(distinct) or len(labels) == 1
    return None if in_ranges and shared and np.median(sizes) > 1 else LABEL
