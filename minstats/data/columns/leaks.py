"""Columns whose values prove that they count rows, tell the time or repeat the label, whatever they are named.

A column is given set by set, as a list of arrays. A test of every set stops at the first that fails, so a measurement
costs little.
"""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import NORMALS, XYZ, name_key
from minstats.data.columns.numbers import has_fractions
from minstats.data.dataset import TaskName

# The reasons for which a column is left out, as messages give them.
COUNTER = "counter or id"
CLOCK_OR_COUNTER = "clock or counter"
LABEL = "copy of the label"
NAME = "name or id"
# What the values leave open. The user must settle these.
FOLLOWS_FROM_LABEL = "follows from the label, so it may have been made from the label, or be known before it"
COUNTS_IN_EACH_SET = (
    "counts up in each set, so it may number rows that were sorted by label, or be an axis such as depth"
)
UNCLEAR_REASONS = (FOLLOWS_FROM_LABEL, COUNTS_IN_EACH_SET)
# These names declare a measurement. Tiles cut a coordinate into sets, and an atom's type implies its element.
COORDINATES = {*XYZ, *NORMALS, "lon", "long", "longitude", "lat", "latitude", "easting", "northing", "elevation"}
ELEMENTS = {"element", "atomic_number"}
# With less evidence than this, a measurement may show any of these patterns by chance.
MIN_POINTS = 20
MIN_SETS = 6
FEWEST_CLOCK_SETS = 4  # Fewer sets may well have ranges that do not overlap.
FEWEST_REPEATED_LABELS = MIN_SETS - 2  # The evidence of MIN_SETS sets in two classes.
EXPECTED_EQUAL_PAIRS = 10  # Measurements that should hold this many equal pairs hold none once in 20,000 times.
EXPECTED_EQUAL_SET_PAIRS = 6  # One value a set gives few pairs, so once in 400 times must do.

# A set takes up where another ends if the gap between them is under this share of a set's range.
SMALL_GAP_SHARE = 0.25
ADJOINING_SHARE = 0.8  # A recording may have breaks, so only more than this share of the sets need adjoin.
MOVING_ON_SHARE = 0.9  # A clock may be reset, so only this share of its steps need go one way.
EVEN_QUARTILE_SHARE = 0.42  # The quartiles of evenly spread values span half their range, and a bell's span less.
STEPS_PER_RESTART = 10  # A number that moves on from set to set may start again this rarely, as in a new folder.
# A second annotation errs on less than this share of the points that guessing the commonest class gets wrong.
ANNOTATION_ERROR_SHARE = 0.2

Column = Sequence[Array]


def find_leaks(
    clouds: Mapping[str, Cloud], columns: Mapping[str, Column], words: Collection[str], task: TaskName, labels: Column
) -> dict[str, str]:
    """Say what each leaking column is. Those in `words` hold codes of text. `labels` are from `label_codes`."""
    example, *_ = clouds.values()
    order = list(range(len(clouds)))
    if example.rows is None:  # A table's sets are in the order of its rows, and files in that of their names.
        sort_keys = [_natural_sort_key(name) for name in clouds]
        order.sort(key=sort_keys.__getitem__)

    leaks = {}
    for name, column in columns.items():
        in_order = [column[i] for i in order]
        # With no header, x y z are coordinates only by their place, which is also where an id or a time is put.
        if example.naming == "position" and name in XYZ:
            has_spare_columns = len(columns) > len(XYZ)  # Then the coordinates may lie further right.
            may_be_no_coordinate = has_spare_columns or _never_repeats(column)
            if not may_be_no_coordinate:
                continue
            kind = _guessed_coordinate_leak(column, in_order, task, labels)
        elif name_key(name) in COORDINATES:
            continue
        else:
            kind = _column_leak(name, column, in_order, name in words, task, labels)
        if kind:
            leaks[name] = kind
    return leaks


def _column_leak(
    name: str, column: Column, in_order: Column, is_text: bool, task: TaskName, labels: Column
) -> str | None:
    """Judge a column that is no coordinate. `in_order` is the same column, with its sets in order of collection."""
    if task == "segment" and (kind := _point_leak(column, labels)):
        if name_key(name) in ELEMENTS and kind == FOLLOWS_FROM_LABEL:
            return None
        return kind
    if _is_constant(column):
        return _set_leak(column, in_order, is_text, task, labels)
    if is_text:
        return None
    return _counter_leak(in_order, task)


def _guessed_coordinate_leak(column: Column, in_order: Column, task: TaskName, labels: Column) -> str | None:
    """Judge a column that may be a coordinate by the surest tests only, since tiles also run on from set to set."""
    if _is_constant(column) and (kind := _set_leak(column, in_order, False, task, labels)):
        return kind
    if _never_repeats(column):
        return COUNTER
    if _runs_like_a_clock(column):
        return CLOCK_OR_COUNTER
    return None


def _natural_sort_key(name: str) -> list[str]:
    """Return a key that sorts scan2 before scan10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _is_constant(column: Column) -> bool:
    """Tell whether a column has one value in each set."""
    return not any(map(np.ptp, column))


def _is_sorted(values: Array) -> bool:
    """Tell whether values never fall, or never rise."""
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _count_distinct(values: Array) -> int:
    return len(np.unique(values))


def _count_repeats(values: Array) -> int:
    """Count the values that equal an earlier one."""
    return len(values) - _count_distinct(values)


def _determines(keys: Array, values: Array) -> bool:
    """Tell whether equal keys have equal values."""
    order = np.argsort(keys)
    same_key = np.diff(keys[order]) == 0
    value_steps = np.diff(values[order])
    return not value_steps[same_key].any()


def _never_repeats(column: Column, pairs: int = EXPECTED_EQUAL_PAIRS) -> bool:
    """Tell whether whole numbers all differ, though measurements as dense as they would hold this many equal pairs."""
    if any(has_fractions(values) or _count_repeats(values) for values in column):
        return False
    values = np.sort(np.concatenate(column))
    steps = np.diff(values)
    if not steps.all():
        return False
    # n values about d apart span n d whole numbers, so each of their n^2 / 2 pairs is equal once in n d times.
    expected_pairs = len(values) / (2 * np.median(steps))
    return bool(expected_pairs >= pairs)


def _ranges(column: Column) -> list[tuple[float, float]]:
    """Return each set's lowest and highest value."""
    return [(values.min(), values.max()) for values in column]


def _runs_like_a_clock(column: Column) -> bool:
    """Tell whether each set is in order and no two overlap. A sorted measurement is in order too, but overlaps."""
    if len(column) < FEWEST_CLOCK_SETS or not all(map(_is_sorted, column)):
        return False
    lows, highs = np.transpose(sorted(_ranges(column)))
    are_apart = (lows[1:] >= highs[:-1]).all()
    return bool(are_apart and np.median(highs - lows) > 0)


def _counter_leak(column: Column, task: TaskName) -> str | None:
    """Judge whether values run on from set to set. If they are alike in every set, they cannot tell the sets apart."""
    if _never_repeats(column):
        return COUNTER
    lows, highs = np.transpose(_ranges(column))
    width = np.median(highs - lows)
    by_start = np.argsort(lows)
    if _runs_like_a_clock(column) or _adjoin(lows, highs, width) or _adjoin(lows[by_start], highs[by_start], width):
        return CLOCK_OR_COUNTER
    # A clock that pauses or overlaps fills each set's range evenly. A target that was swept moves features so too.
    middles = (lows + highs) / 2
    if task != "regress" and _move_on(middles, width) and _is_evenly_spread(column, width):
        return CLOCK_OR_COUNTER
    if task == "segment" and all(map(_numbers_its_rows, column)):
        return COUNTS_IN_EACH_SET
    return None


def _adjoin(lows: Array, highs: Array, width: float) -> bool:
    """Tell whether most sets take up where the last ends, as stretches of one recording do even with shuffled rows."""
    gaps = lows[1:] - highs[:-1]
    are_small = (gaps >= 0) & (gaps < SMALL_GAP_SHARE * width)
    return bool(len(lows) >= FEWEST_CLOCK_SETS and are_small.mean() > ADJOINING_SHARE)


def _move_on(middles: Array, width: float) -> bool:
    """Tell whether nearly every set lies clearly beyond the last, always in one direction."""
    if len(middles) < 2 * MIN_SETS:
        return False
    steps = np.diff(middles)
    clear_step = SMALL_GAP_SHARE * width
    share_rising = np.mean(steps > clear_step)
    share_falling = np.mean(steps < -clear_step)
    return bool(max(share_rising, share_falling) >= MOVING_ON_SHARE)


def _is_evenly_spread(column: Column, width: float) -> bool:
    quartile_spans = [np.ptp(np.quantile(values, [0.25, 0.75])) for values in column]
    return bool(np.median(quartile_spans) > EVEN_QUARTILE_SHARE * width)


def _numbers_its_rows(values: Array) -> bool:
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def _set_leak(column: Column, in_order: Column, is_text: bool, task: TaskName, targets: Column) -> str | None:
    """Judge whether a column with one value a set names or numbers the sets, or copies any of their targets."""
    set_values = np.array([values[0] for values in column])
    distinct = _count_distinct(set_values)
    most_categories = len(set_values) / 3 + 1  # A category is shared by about three sets or more.
    if is_text and distinct > most_categories:
        return NAME
    if task != "segment" and distinct > 1:
        for labels in targets:
            if kind := _copy_of_target(set_values, labels, is_text, task):
                return kind
    if is_text:
        return None

    steps = np.diff([values[0] for values in in_order])
    rises = np.sum(steps > 0)
    falls = np.sum(steps < 0)
    changes = rises + falls
    goes_one_way = STEPS_PER_RESTART * min(rises, falls) <= changes
    runs = changes + 1  # A run is a stretch of sets with one value.
    if runs >= MIN_SETS and (goes_one_way or _never_repeats([set_values], EXPECTED_EQUAL_SET_PAIRS)):
        return COUNTER
    return None


def _copy_of_target(set_values: Array, labels: Array, is_text: bool, task: TaskName) -> str | None:
    """Judge whether the sets' values, one for each, repeat their labels or follow from them."""
    follows = _count_repeats(labels) >= FEWEST_REPEATED_LABELS and _determines(labels, set_values)
    if follows and task == "classify":
        return LABEL if _determines(set_values, labels) else FOLLOWS_FROM_LABEL
    if is_text:
        return LABEL if _determines(set_values, labels) else None  # Another name for the class, or a subtype of it.
    # Repeat scans share a target and an age alike, so a copy must also keep the targets' order.
    has_evidence = follows or _count_distinct(set_values) >= MIN_SETS
    if task == "regress" and has_evidence and _is_sorted(set_values[np.argsort(labels)]):
        return LABEL
    return None


def _point_leak(column: Column, labels: Column) -> str | None:
    """Judge, for a segmenter, whether a column is a code for the class, a second annotation, or ids of instances."""
    # A column with fractions is a measurement, unless in every set it has one value for each class.
    if any(map(has_fractions, column)) and not all(map(_determines, labels, column)):
        return None
    labelled = [~np.isnan(classes) for classes in labels]
    column = [values[kept] for values, kept in zip(column, labelled, strict=True)]
    labels = [classes[kept] for classes, kept in zip(labels, labelled, strict=True)]
    values = np.concatenate(column)
    classes = np.concatenate(labels)
    if not classes.size:
        return None

    # A code for the class has one value in each class.
    _, class_sizes = np.unique(classes, return_counts=True)
    repeats = classes.size - class_sizes.size
    if np.ptp(values) and repeats >= MIN_POINTS / 2 and _determines(classes, values):
        return LABEL if _determines(values, classes) else FOLLOWS_FROM_LABEL

    # A second annotation equals the labels at nearly every point.
    errors_of_guessing = classes.size - class_sizes.max()
    disagreements = np.count_nonzero(values != classes)
    if class_sizes.size > 2 and disagreements < ANNOTATION_ERROR_SHARE * errors_of_guessing:
        return LABEL

    # Ids of instances are whole numbers, each of which lies within one class.
    if has_fractions(values) or not _are_pure_ids(column, labels):
        return None

    # A count or an intensity may separate the classes too, but then each class is one range of its values.
    distinct, first_places = np.unique(values, return_index=True)
    class_of_value = classes[first_places]
    _, values_per_class = np.unique(class_of_value, return_counts=True)
    class_changes = np.count_nonzero(np.diff(class_of_value))
    class_count = values_per_class.size
    in_ranges = _determines(values, classes) and class_changes < class_count
    sets_share_values = sum(map(_count_distinct, column)) > distinct.size or len(labels) == 1
    if in_ranges and sets_share_values and np.median(values_per_class) > 1:
        return None
    return LABEL


def _are_pure_ids(column: Column, labels: Column) -> bool:
    """Tell whether each value has one class within its set, and repeats too often for that to be chance."""
    if not all(map(_determines, column, labels)):
        return False
    # Each repeat of a value in a set of several classes could have had another label.
    mixed_sets = [ids for ids, classes in zip(column, labels, strict=True) if _count_distinct(classes) > 1]
    return sum(map(_count_repeats, mixed_sets)) >= MIN_POINTS
