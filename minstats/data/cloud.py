"""One set of points, ready for an estimator."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Cloud:
    points: Array  # (n, C), float64
    channels: tuple[str, ...]
    labels: Array | None = None  # One a point, if the file has them.
    unused: tuple[str, ...] = ()  # The file's columns that are neither channels nor labels.
