"""Inferring the task from the points' labels, and turning those labels into that task's targets."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.labels import as_text, factorize, folded, is_text, to_common_type, whole_number
from minstats.data.columns.numbers import check_units, to_number
from minstats.data.dataset import TaskName
from minstats.data.messages import Message, error_context, listing, notice
from minstats.errors import MinstatsError

MAX_NUMBERED_CLASSES = 50  # More whole numbers than this may be a regression target, such as an age.
SETS_PER_NUMBERED_CLASS = 3  # Numbers that so many sets share on average may be classes.


def written_labels(cloud: Cloud) -> Array:
    """Return the labels that are not empty."""
    if cloud.labels is None:
        return np.empty(0)
    return cloud.labels if cloud.missing is None else cloud.labels[~cloud.missing]


def known_labels(cloud: Cloud, ignored: Sequence[str]) -> Array:
    """Return the labels that are neither empty nor the mark of an unlabelled point."""
    labels = written_labels(cloud)
    if ignored and cloud.unclassified is not None:
        ignored = (*ignored, str(cloud.unclassified))
    return labels[~_is_among(labels, ignored)]


def _is_among(labels: Array, marks: Sequence[str]) -> Array:
    """Tell for each label, be it text or a number, whether it is one of these marks."""
    if is_text(labels):
        return np.isin(labels, marks)
    numbers = [number for number in map(whole_number, marks) if number is not None]
    return np.isin(labels, numbers)


def has_several_labels(cloud: Cloud) -> bool:
    return is_mixed(written_labels(cloud))


def is_mixed(labels: Array) -> bool:
    """Tell whether any two labels differ."""
    return bool((labels != labels[:1]).any())


def infer_task(source: object, clouds: Mapping[str, Cloud], ignored: Sequence[str]) -> TaskName:
    """Infer the task from the points' labels, or ask for it where they leave it open."""
    _check_labels(clouds, ignored)
    mixed = [name for name, cloud in clouds.items() if has_several_labels(cloud)]
    if not mixed:
        return _classify_or_regress(source, _set_labels(clouds))
    # A set that nobody has labelled says nothing about the task.
    labelled = [cloud for cloud in clouds.values() if known_labels(cloud, ignored).size]
    if len(mixed) >= len(labelled) / 2:
        return "segment"
    # A few mislabelled rows are more likely than a segmentation task.
    name = mixed[0]
    problem = f"{name}: has more than one label ({_distinct(clouds[name])}), though most sets have one"
    raise MinstatsError(Message(problem, 'correct it, or pass `task="segment"` to label each point'))


def _classify_or_regress(source: object, labels: Array) -> TaskName:
    """Words and a few repeated whole numbers are classes. Fractions that hardly repeat are a quantity."""
    numbers = [_number(label) for label in np.unique(labels).tolist()]
    distinct = len(numbers)
    words = numbers.count(None)
    if is_text(labels) and words >= distinct / 2:
        return "classify"
    whole = all(number is None or number.is_integer() for number in numbers)
    repeated = SETS_PER_NUMBERED_CLASS * distinct <= len(labels) or distinct <= 2
    if whole and repeated and distinct <= MAX_NUMBERED_CLASSES:
        return "classify"
    if not whole and not repeated:
        return "regress"
    problem = (
        f"{source}: the labels are {distinct} different numbers over {len(labels)} sets, which may be "
        "classes or a quantity"
    )
    raise MinstatsError(Message(problem, 'pass `task="classify"` or `task="regress"`'))


def labels_for(task: TaskName, clouds: Mapping[str, Cloud], ignored: Sequence[str]) -> Array | list[Array]:
    """Turn the points' labels into a task's targets: an array for each set to segment, or else one a set."""
    _check_labels(clouds, ignored)
    if task == "segment":
        each = to_common_type([_point_labels(cloud, ignored) for cloud in clouds.values()])
        _warn_of_spellings({name for array in each if is_text(array) for name in array.tolist()})
        return each
    for name, cloud in clouds.items():
        if has_several_labels(cloud):
            raise MinstatsError(f"{name}: has more than one label ({_distinct(cloud)}), but to {task} needs one a set")
    labels = _set_labels(clouds)
    if partly := [name for name, cloud in clouds.items() if cloud.missing is not None]:
        problem = f"sets with empty labels take the one label of their other points: {listing(partly, 2)}"
        notice(Message(problem, 'to label each point, pass `task="segment"`'))
    if task == "regress":
        with error_context("the labels"):
            check_units(list(map(str, labels)))
        return np.array([regression_target(name, label) for name, label in zip(clouds, labels, strict=True)])
    _warn_of_spellings(factorize(labels)[0])
    return labels.astype(str) if is_text(labels) else labels


def label_codes(task: TaskName, labels: Array | list[Array], ignored: Sequence[str]) -> list[Array]:
    """Return each target as floats, with a code for each name. To segment, return each set's, with NaN for no label."""
    codes: dict[str, int] = {}

    def convert(array: Array, marks: Sequence[str]) -> Array:
        numbers = array
        if is_text(array):
            names, places = factorize(array)
            name_codes = [codes.setdefault(name, len(codes)) for name in names]
            numbers = np.array(name_codes)[places]
        return np.where(_is_among(array, marks), np.nan, numbers)

    if task == "segment":
        return [convert(np.asarray(own), marks=ignored) for own in labels]
    targets = np.reshape(labels, (len(labels), -1)).T
    return [convert(target, marks=()) for target in targets]


def _check_labels(clouds: Mapping[str, Cloud], ignored: Sequence[str]) -> None:
    """Refuse a set with no labels, and an empty label if nothing may be ignored."""
    for name, cloud in clouds.items():
        if cloud.labels is None:
            problem = f"{name}: has no labels, only the columns {listing(cloud.channels + cloud.unused)}"
            hint = (
                "put the files in a folder for each class, add a .seg file for each, or pass `labels` or `label_column`"
            )
            raise MinstatsError(Message(problem, hint))
        if cloud.missing is not None and not ignored:
            point = np.argmax(cloud.missing) if cloud.rows is None else cloud.rows[cloud.missing][0]
            raise MinstatsError(f"{name}: point {point + 1:,} has no label")


def _point_labels(cloud: Cloud, ignored: Sequence[str]) -> Array:
    """Return a set's labels, with the first of `ignored` for each point that the file leaves unlabelled."""
    assert cloud.labels is not None
    unlabelled = cloud.missing if cloud.unclassified is None else cloud.labels == cloud.unclassified
    if not ignored or unlabelled is None or not unlabelled.any():
        return cloud.labels
    if not is_text(cloud.labels) and (number := whole_number(ignored[0])) is not None:
        return np.where(unlabelled, number, cloud.labels)
    names, codes = factorize(cloud.labels)
    return as_text([*names, ignored[0]], np.where(unlabelled, len(names), codes))


def _set_labels(clouds: Mapping[str, Cloud]) -> Array:
    """Return the first label of each set."""
    firsts = []
    for name, cloud in clouds.items():
        labels = written_labels(cloud)
        if not len(labels):
            raise MinstatsError(f"{name}: has no label: it is empty for every point")
        firsts.append(labels[:1].copy())  # A mere slice would keep all of the set's labels in memory.
    return np.concatenate(to_common_type(firsts))


def _distinct(cloud: Cloud) -> str:
    """List a set's different labels for a message."""
    return listing(map(repr, np.unique(written_labels(cloud)).tolist()), 3)


def _warn_of_spellings(classes: Collection[str]) -> None:
    counts = Counter(map(folded, classes))
    if alike := sorted(name for name in classes if counts[folded(name)] > 1):
        notice(f"labels that differ only in letter case or spacing are separate classes: {listing(alike)}")


def regression_target(source: object, label: object) -> float:
    """Read a label as a finite number, or say whose label is none."""
    with error_context(source):
        number = _number(label)
        if number is None:
            raise ValueError(f"the label {str(label)!r} is not a number, which regression needs")
        return number


def _number(label: object) -> float | None:
    number = to_number(str(label))
    return number if number is not None and np.isfinite(number) else None
