"""A checked split, with each set's pose."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.data.dataset import Split
from minstats.training.preprocess import Pose


@dataclass(frozen=True, kw_only=True)
class PosedSplit(Split):
    labels: Any  # As the user gave them, or None at prediction.
    poses: list[Pose]
    one_hot: Array  # (sets, categories). It has no columns where there are no categories.

    def take(self, indices: Sequence[int] | Array) -> Self:
        """The sets with these numbers, or under this mask."""
        rows = np.arange(len(self))[indices]

        def pick(values: Any) -> Any:
            return [values[i] for i in rows] if isinstance(values, list) else values if values is None else values[rows]

        return type(self)(**{field.name: pick(getattr(self, field.name)) for field in fields(self)})

    def category_codes(self) -> Array:
        return self.one_hot @ np.arange(self.one_hot.shape[1])
