"""A data set and its splits."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from minstats.data.cloud import Array
from minstats.data.columns.schema import Schema
from minstats.data.messages import listing, notice
from minstats.data.surface import MESH_POINTS
from minstats.data.table import Table
from minstats.errors import MinstatsError

TaskName = Literal["classify", "segment", "regress"]
IgnoreLabel = int | str | Sequence[int | str] | None
TASK_NAMES: tuple[TaskName, ...] = ("classify", "segment", "regress")
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True)
class Split:
    """Some sets with their labels, such as a data set's training sets.

    Parameters
    ----------
    clouds : list of (n, C) arrays
        The sets.
    labels : array, or list of arrays
        A label, a number or a row of numbers for each set. For a segmentation, each set has an array of labels.
    names : list of str
        What to call each set in messages.
    categories : list of str, optional
        The kind of object that each set is, if that limits the parts that it can have.
    groups : list of str, optional
        Sets of one group, such as repeat scans, stay on one side when some are held out.

    Examples
    --------
    >>> from minstats.data import make_shapes
    >>> split = make_shapes(10, points=32).take([0, 1, 2])
    >>> len(split), split.clouds[0].shape, split.labels.shape
    (3, (32, 3), (3,))
    """

    clouds: list[Array]  # Each (n_i, C).
    labels: Array | list[Array]  # One a set, or a row of targets; for segmentation, one array a set.
    names: list[str]
    categories: list[str] | None = None  # What kind of object each set is, where that limits its parts.
    groups: list[str] | None = None  # Sets of one group stay on one side of a split.

    def __len__(self) -> int:
        return len(self.clouds)

    def take(self, indices: Sequence[int] | Array) -> "Split":
        """Return a split of only the sets at these places."""

        def pick(values: Any) -> Any:
            return [values[i] for i in indices] if values else values  # Categories and groups may be None.

        labels = pick(self.labels) if isinstance(self.labels, list) else self.labels[list(indices)]
        return Split(pick(self.clouds), labels, pick(self.names), pick(self.categories), pick(self.groups))


@dataclass(frozen=True)
class Options:
    """These say how to read a user's files; `load_dataset` explains each."""

    task: TaskName | None = None
    features: Sequence[str] | None = None
    set_column: str | None = None
    label_column: str | None = None
    groups: str | None = None  # A column, an array, or a pattern in the files' paths.
    columns: Sequence[str] | None = None  # Names for the columns of files with no header.
    points: int = MESH_POINTS  # How many to draw from a mesh.
    testing: bool = False  # Whether the test split is read first.
    ignored: tuple[str, ...] = ()  # The values of `ignore_label`, as text.
    labels: Path | Table | None = None  # The sheet, which has a row for each set.
    name_column: str | None = None
    covariates: Sequence[str] = ()
    exclude: Sequence[str] = ()
    schema: Schema = field(default_factory=Schema)  # With no channels, one is to be fitted.
    tile: float | str = "auto"

    def first_split(self, splits: Collection[str]) -> str:
        """Return the split that is read first, to find the task and the channels."""
        order = ("test", "validation", "train") if self.testing else ("train", "validation", "test")
        return next(split for split in order if split in splits)

    def for_parsing(self) -> tuple[object, ...]:
        """Return the options that change what is read from a file, and so need their own entry in the cache."""
        return self.features, self.set_column, self.label_column, self.columns, self.points, self.exclude


@dataclass
class Dataset:
    """A data set, as `load_dataset` returns it.

    Each split is read when it is first used, so training never reads the test split.

    Attributes
    ----------
    name : str
        Its name, or that of its path.
    task : {"classify", "segment", "regress"}
        What its labels are for.
    channels : tuple of str
        The names of the clouds' columns.
    recipe : dict
        The estimator's settings that `minstats train` starts from for this data.
    label_names : dict
        Names for labels that are only numbers.
    schema : Schema
        What each column of the files is.
    loaders : dict
        For each split that it has, the function that reads it.

    Examples
    --------
    >>> data = ms.load_dataset("shapes")
    >>> data.task, data.channels, len(data.test), data.validation
    ('classify', ('x', 'y', 'z'), 400, None)
    """

    name: str
    task: TaskName
    channels: tuple[str, ...]
    loaders: dict[str, Callable[[], Split]] = field(repr=False)
    recipe: dict[str, Any] = field(default_factory=dict)  # Defaults for the estimator's keywords.
    label_names: dict[int, str] = field(default_factory=dict)  # Names for labels that are only numbers.
    schema: Schema = field(default_factory=Schema, repr=False)

    def __post_init__(self) -> None:
        label_names = {str(label): name for label, name in self.label_names.items()}
        self.schema = replace(self.schema, channels=self.channels, label_names=label_names)

    @cached_property
    def train(self) -> Split:
        """The training sets, as a `Split`."""
        if "train" not in self.loaders:
            raise MinstatsError(f"{self.name}: has no training split, only {' and '.join(self.loaders)}")
        return self.loaders["train"]()

    @cached_property
    def validation(self) -> Split | None:
        """The validation sets, or None if the data has none of its own."""
        return self.loaders["validation"]() if "validation" in self.loaders else None

    @cached_property
    def test(self) -> Split | None:
        """The test sets, or None if the data has none."""
        return self.loaders["test"]() if "test" in self.loaders else None


def listed(items: str | Sequence[object] | None) -> tuple[str, ...]:
    """Read a list of columns, which may be one string with commas, as on the command line."""
    if items is None:
        return ()
    if isinstance(items, str):
        items = items.split(",")
    return tuple(str(item).strip() for item in items)


def check_groups(source: object, groups: Mapping[str, Collection[str]]) -> None:
    """Warn of training groups that are in another of the user's splits too. `groups` has those of each split."""
    trained = set(groups.get("train", ()))
    for split in ("validation", "test"):
        if shared := sorted(trained.intersection(groups.get(split, ()))):
            notice(f"{source}: groups in both the train and {split} splits inflate the score: {listing(shared, 5)}")
