"""Inferring the task from the points' labels, and turning those labels into that task's targets."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import TaskName
from minstats.data.labels import to_common_type
from minstats.data.messages import Message, error_context, listing, notice
from minstats.errors import MinstatsError

MAX_NUMBERED_CLASSES = 50  # More whole numbers than this may be a regression target, such as an age.


def has_mixed_labels(cloud: Cloud) -> bool:
    return cloud.labels is not None and bool((cloud.labels != cloud.labels[0]).any())


def infer_task(source: object, clouds: Mapping[str, Cloud]) -> TaskName:
    mixed = [name for name, cloud in clouds.items() if has_mixed_labels(cloud)]
    if 2 * len(mixed) >= len(clouds):
        return "segment"
    if mixed:  # A few mislabelled rows are more likely than a segmentation task.
        found = _distinct(_point_labels(clouds)[list(clouds).index(mixed[0])])
        problem = f"{mixed[0]}: has more than one label ({found}), though most sets have one"
        raise MinstatsError(Message(problem, 'correct it, or pass `task="segment"` to label each point'))
    labels = np.concatenate(to_common_type([array[:1] for array in _point_labels(clouds)]))
    distinct = np.unique(labels).tolist()
    numbers = [_number(label) for label in distinct]
    if labels.dtype.kind == "U" and 2 * numbers.count(None) >= len(numbers):
        return "classify"
    whole = all(number is None or number.is_integer() for number in numbers)
    repeated = 3 * len(distinct) <= len(labels) or len(distinct) <= 2
    if whole and repeated and len(distinct) <= MAX_NUMBERED_CLASSES:
        return "classify"
    if not whole and not repeated:
        return "regress"
    problem = (
        f"{source}: the labels are {len(distinct)} different numbers over {len(labels)} sets, which may be "
        "classes or a quantity"
    )
    raise MinstatsError(Message(problem, 'pass `task="classify"` or `task="regress"`'))


def labels_for(task: TaskName, clouds: Mapping[str, Cloud]) -> Array | list[Array]:
    labels = _point_labels(clouds)
    if task == "segment":
        return to_common_type(labels)
    for (name, cloud), own in zip(clouds.items(), labels, strict=True):
        if has_mixed_labels(cloud):
            raise MinstatsError(f"{name}: has more than one label ({_distinct(own)}), but to {task} needs one a set")
    if task == "classify":
        classes = np.concatenate(to_common_type([array[:1] for array in labels]))
        _warn_of_case_variants(np.unique(classes).astype(str).tolist())
        return classes
    return np.array([regression_target(name, array[0]) for name, array in zip(clouds, labels, strict=True)])


def _distinct(labels: Array) -> str:
    return listing(map(repr, np.unique(labels).tolist()), 3)


def _warn_of_case_variants(classes: list[str]) -> None:
    counts = Counter(name.casefold() for name in classes)
    if alike := [name for name in classes if counts[name.casefold()] > 1]:
        notice(f"labels that differ only in letter case are separate classes: {listing(alike)}")


def regression_target(source: object, label: object) -> float:
    with error_context(source):
        number = _number(label)
        if number is None:
            raise ValueError(f"the label {str(label)!r} is not a number, which regression needs")
        return number


def _number(label: object) -> float | None:
    try:
        number = float(str(label).replace(",", "."))
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _point_labels(clouds: Mapping[str, Cloud]) -> list[Array]:
    for name, cloud in clouds.items():
        if cloud.labels is None:
            problem = f"{name}: has no labels, only the columns {', '.join(cloud.channels + cloud.unused)}"
            hint = "put the files in a folder for each class, or add a .seg file for each, or pass `label_column`"
            raise MinstatsError(Message(problem, hint))
    return [cloud.labels for cloud in clouds.values() if cloud.labels is not None]
