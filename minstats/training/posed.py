"""A checked split, with each set's pose."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.data.dataset import Split
from minstats.training.pose import Pose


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

    def fingerprints(self) -> Array:
        """A hash of each set. Sets with the same points, in any order, have the same one."""
        pairs = zip(self.clouds, self.poses, strict=True)
        values = (np.add(x[pose.order], 0.0, dtype="<f8", order="C") for x, pose in pairs)  # Adding turns -0 into 0.
        return np.frombuffer(b"".join(hashlib.sha256(x.data).digest()[:8] for x in values), "<i8")
