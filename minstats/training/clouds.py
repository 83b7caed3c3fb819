"""Checked clouds with all that is known about them, before any preprocessing is chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.training.batches import Examples
from minstats.training.preprocess import Pose, Preprocessor
from minstats.training.sampling import thin


@dataclass
class Clouds:
    clouds: list[Array]
    names: list[str]
    poses: list[Pose]
    categories: Array  # (sets, categories), one-hot. It has no columns where there are no categories.
    labels: Any = None  # As the user gave them: an array, or for segmentation a list of arrays.

    def __len__(self) -> int:
        return len(self.clouds)

    def __getitem__(self, mask: Array) -> "Clouds":
        def pick(values: list[Any]) -> list[Any]:
            return [values[i] for i in np.flatnonzero(mask)]

        labels = pick(self.labels) if isinstance(self.labels, list) else self.labels[mask]
        return Clouds(pick(self.clouds), pick(self.names), pick(self.poses), self.categories[mask], labels)

    def category_codes(self) -> Array:
        return self.categories @ np.arange(self.categories.shape[1])

    def shared(self, preprocessor: Preprocessor) -> Array:
        """The per-set features."""
        return np.hstack([preprocessor.per_set(self.poses), self.categories])

    def examples(self, preprocessor: Preprocessor, targets: Any, most: int, dtype: str) -> Examples:
        """Up to `most` points of each cloud, preprocessed and packed, with `targets` as the loss takes them."""
        per_point = isinstance(targets, list)  # A segmenter must learn to label strays too.
        rows = [thin(pose.order if per_point else preprocessor.rows(pose), most) for pose in self.poses]
        sizes = np.array([len(each) for each in rows])
        points = np.empty((sizes.sum(), self.clouds[0].shape[1]), dtype)
        for cloud, pose, chosen, stop in zip(self.clouds, self.poses, rows, sizes.cumsum(), strict=True):
            points[stop - len(chosen) : stop] = preprocessor.points(cloud[chosen], pose)
        if per_point:
            targets = np.concatenate([codes[chosen] for codes, chosen in zip(targets, rows, strict=True)])
        return Examples(points, sizes, self.shared(preprocessor).astype(dtype), targets, per_point)
