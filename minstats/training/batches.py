"""Preprocessed examples, kept on the device, and the batches drawn from them."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array, backend_named
from minstats.core.layout import Layout
from minstats.core.sets import Sets
from minstats.training.augment import Augmenter
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import stratified, thin

FEWEST_STEPS = 16  # A small data set is passed through several times an epoch.
RAREST = 8  # A rare class is repeated until it is seen at least 1/8 as often as the commonest.


class Examples:
    """`targets` has one entry for each set or, if `per_point`, for each point.

    The first `rare` points of a set are in every sample of it.
    """

    preprocessor: Preprocessor

    def __init__(
        self, points: Array, sizes: Array, shared: Array, targets: Array, per_point: bool, rare: Array | None = None
    ) -> None:
        self.points, self.shared, self.targets = points, shared, targets
        self.sizes, self.starts, self.per_point = sizes, sizes.cumsum() - sizes, per_point
        self.rare = np.zeros_like(sizes) if rare is None else rare
        self.xp: Any = np
        self.draws = np.arange(len(sizes))  # The sets of one pass.
        if not per_point and targets.dtype.kind == "i":
            counts = np.bincount(targets)
            self.draws = np.repeat(self.draws, np.ceil(counts.max() / RAREST / counts[targets]).astype(int))

    @classmethod
    def of(cls, data: PosedSplit, preprocessor: Preprocessor, targets: Any, dtype: str) -> Self:
        """Enough points of each cloud for varied samples, preprocessed, with `targets` as the loss takes them."""
        per_point, size = isinstance(targets, list), preprocessor.choices.points
        rows, rare = [], []
        for cloud, pose in zip(data.clouds, data.poses, strict=True):
            seen = pose.order if per_point else preprocessor.rows(pose)  # A segmenter must learn to label strays too.
            kept, others = preprocessor.rare_and_other_rows(cloud, pose, seen, size)
            rows.append(np.concatenate([kept, thin(others, max(4 * size, 4096))]))
            rare.append(len(kept))
        sizes = np.array([len(each) for each in rows])
        points = np.empty((sizes.sum(), data.clouds[0].shape[1]), dtype)
        for cloud, pose, chosen, stop in zip(data.clouds, data.poses, rows, sizes.cumsum(), strict=True):
            points[stop - len(chosen) : stop] = preprocessor.points(cloud[chosen], pose)
        if per_point:
            targets = np.concatenate([codes[chosen] for codes, chosen in zip(targets, rows, strict=True)])
        self = cls(points, sizes, preprocessor.per_set(data).astype(dtype), targets, per_point, np.array(rare))
        self.preprocessor = preprocessor
        return self

    def move_to(self, backend: str) -> None:
        self.xp = backend_named(backend)
        self.points, self.shared, self.targets = map(self.xp.asarray, (self.points, self.shared, self.targets))

    def __len__(self) -> int:
        return len(self.sizes)

    def steps(self, batch_size: int) -> int:
        """How many batches an epoch has."""
        in_a_pass = math.ceil(len(self.draws) / batch_size)
        return in_a_pass * math.ceil(FEWEST_STEPS / in_a_pass)

    def epoch(self, batch_size: int, rng: np.random.Generator) -> Iterator[Array]:
        """The sets of each batch. The batches are of nearly one size, so BatchNorm never meets a small last one."""
        in_a_pass = math.ceil(len(self.draws) / batch_size)
        for _ in range(self.steps(batch_size) // in_a_pass):
            yield from np.array_split(rng.permutation(self.draws), in_a_pass)

    def batch(
        self, sets: Array, most: int, rng: np.random.Generator, noise: Any, augmenter: Augmenter | None = None
    ) -> tuple[Sets, Array]:
        """At most `most` points of each of these sets, and their targets."""
        xp = self.xp
        sets = sets[np.argsort(self.sizes[sets], kind="stable")]  # Neighbours of one size are worked on together.
        sizes = np.minimum(self.sizes[sets], most)
        layout = Layout(augmenter.sizes(sizes, rng) if augmenter else sizes, xp)
        rare = np.minimum(self.rare[sets], layout.sizes // 2)
        others = self.sizes[sets] - rare
        offset = rng.integers(others)  # Shifts the strata, which differ in size, so that each point has equal chance.
        table = np.array([layout.starts[:-1], rare, layout.sizes - rare, others, offset, self.starts[sets]])
        first, rare, k, n, offset, start = xp.asarray(table).take(layout.owner, axis=1)
        j = xp.arange(len(k)) - first - rare  # Negative at the rare points.
        rows = start + rare + xp.where(j < 0, j, (stratified(j, k, n, noise.random(len(k))) + offset) % n)

        points = xp.ascontiguousarray(self.points.take(rows, axis=0).T)
        if augmenter:
            augmenter.apply(points, layout, rng, noise)
        sets = xp.asarray(sets)
        shared = self.shared[sets] if self.shared.shape[1] else None
        return Sets(points, layout, shared), self.targets[rows if self.per_point else sets]
