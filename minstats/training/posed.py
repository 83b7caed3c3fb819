"""A checked split, with each set's pose."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.data.dataset import Split
from minstats.training.pose import Pose

DENSE = 32


@dataclass(frozen=True, kw_only=True)
class PosedSplit(Split):
    labels: Any  # As the user gave them, or None at prediction.
    groups: Any = None  # Each set's group, by number.
    poses: list[Pose]
    one_hot: Array  # (sets, categories). It has no columns where there are no categories.
    spatial: list[int]
    channels: tuple[str, ...] | None = None
    known_categories: Array | None = None  # The columns of `one_hot`.
    geometric: bool = False  # Whether those channels are known to be coordinates, and not only assumed to be.

    def take(self, indices: Sequence[int] | Array) -> Self:
        """The sets with these numbers, or under this mask."""
        rows = np.arange(len(self))[indices]

        def pick(values: Any) -> Any:
            return [values[i] for i in rows] if isinstance(values, list) else None if values is None else values[rows]

        each = ("clouds", "labels", "names", "groups", "poses", "one_hot")
        return replace(self, **{name: pick(getattr(self, name)) for name in each})

    def with_zeros(self, zeros: str) -> Self:
        """The same sets under that choice, if until now their zeros were taken for missing returns."""
        pairs = zip(self.clouds, self.poses, strict=True)
        poses = [Pose.of(x, self.spatial, zeros) if pose.has_missing and zeros == "keep" else pose for x, pose in pairs]
        return replace(self, poses=poses)

    def category_codes(self) -> Array:
        return self.one_hot @ np.arange(self.one_hot.shape[1])

    def counts(self) -> Array:
        return np.array([len(pose.present) for pose in self.poses])

    def are_shapes(self) -> bool:
        """Whether the sets are samples of shapes, as molecules and tables are not."""
        return len(self.spatial) > 1 and bool(np.median(self.counts()) >= DENSE)

    def fingerprints(self) -> Array:
        """A hash of each set. Sets with the same points, in any order and either precision, have the same one."""
        pairs = zip(self.clouds, self.poses, strict=True)
        values = (_rounded(x[pose.order]) for x, pose in pairs)
        return np.frombuffer(b"".join(hashlib.sha256(x.data).digest()[:8] for x in values), "<i8")


def _rounded(x: Array) -> Array:
    """In float32, unless that would blur the set, as it does survey coordinates. Adding turns -0 into 0."""
    largest = max(-float(x.min()), float(x.max()))
    is_sharp = 1e-30 < largest < min(1e30, 1e4 * float(np.ptp(x[:: len(x) // 16 + 1, 0])))
    return np.add(x, 0.0, dtype="<f4" if is_sharp else "<f8", order="C")
