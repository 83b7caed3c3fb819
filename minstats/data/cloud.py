"""One set of points, ready for an estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]
Naming = Literal["header", "given", "position"]  # What named the columns: the file, the user, or neither.


@dataclass(frozen=True)
class Cloud:
    """One set of points, as `read_cloud` returns it.

    Attributes
    ----------
    points : array
        A row for each point and a column for each channel, in float64.
    channels : tuple of str
        The names of those columns.
    labels : array or None
        A label for each point, if the file has them. An empty one is -1.
    unused : tuple of str
        The file's columns that are neither channels nor labels.
    missing, unclassified, rows, naming, levels, excluded
        What `load_dataset` needs to know of how the file was read.

    Examples
    --------
    >>> np.savetxt("scan.csv", [[0, 0, 1, 7], [2, 1, 0, 9]], "%d", ",", header="x,y,z,label", comments="")
    >>> cloud = ms.read_cloud("scan.csv")
    >>> cloud.points.shape, cloud.channels, cloud.labels.tolist()
    ((2, 3), ('x', 'y', 'z'), [7, 9])
    """

    points: Array  # (n, C), float64
    channels: tuple[str, ...]
    labels: Array | None = None  # One a point, if the file has them.
    unused: tuple[str, ...] = ()  # The file's columns that are neither channels nor labels.
    missing: Array | None = None  # Which labels are empty in the file, if any is. In `labels` they are -1.
    unclassified: int | None = None  # The class that the file's format reserves for points with no label.
    rows: Array | None = None  # Each point's row, if the set is a part of a table.
    naming: Naming = "header"
    # For each channel that holds codes of text, the words that the codes stand for.
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # What was left out on purpose: the items of `exclude` that the file has, and the columns in `Table.cloud`'s `skip`.
    excluded: tuple[str, ...] = ()
