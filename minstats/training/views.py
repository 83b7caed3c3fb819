"""Batches of shapes as another scanner might have seen them: sparser, uneven or cluttered, and with neighbourhoods."""

from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.layout import Layout
from minstats.core.sets import Sets
from minstats.training.augment import Augmenter
from minstats.training.batches import Examples
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import stratified
from minstats.training.scaling import compress_tails

MOST_CLUTTER = 0.1


class Views(Examples):
    """A view is the points among which neighbours are found. The net gets a sample of it, made on the host."""

    backend = "numpy"

    def move_to(self, backend: str) -> None:
        self.backend = backend

    def batch(
        self, sets: Array, most: int, rng: np.random.Generator, noise: Any, augmenter: Augmenter | None = None
    ) -> tuple[Sets, Array]:
        prepare, names = self.preprocessor, augmenter.names if augmenter else ()
        sets = sets[np.argsort(self.sizes[sets], kind="stable")]
        sizes = np.minimum(self.sizes[sets], most)
        sizes = augmenter.sizes(sizes, rng) if augmenter else sizes
        views = [self._view(i, size, names, rng) for i, size in zip(sets, sizes, strict=True)]
        layout, rows = Layout([len(view) for view in views]), np.concatenate(views)
        points = np.ascontiguousarray(self.points.take(rows, axis=0).T)
        is_real = np.ones(len(rows), bool)
        if "clutter" in names:
            is_real = ~add_clutter(points, layout, prepare, rng)
        if augmenter:  # Half of the sets get no jitter, or a flat face or a repeated point would be new in prediction.
            augmenter.apply(points, layout, rng, rng, jitter=rng.integers(2, size=len(layout))[layout.owner])

        picks = [self._pick(i, len(view), size, rng) for i, view, size in zip(sets, views, sizes, strict=True)]
        clouds, shared = Sets(points, layout).clouds(), self.shared[sets]
        inputs = prepare.with_neighbourhoods(clouds, shared, picks)
        x = Sets.of(inputs, shared=shared if shared.shape[1] else None, dtype=points.dtype).to(self.backend)
        picked = np.concatenate([start + pick for start, pick in zip(layout.starts, picks, strict=False)])
        targets = np.where(is_real, self.targets[rows], -1)[picked] if self.per_point else self.targets[sets]
        return x, x.layout.xp.asarray(targets)

    def _view(self, i: int, least: int, names: tuple[str, ...], rng: np.random.Generator) -> Array:
        """Rows of set i: a third of the time a whole view, and otherwise any number from `least` up."""
        rows = np.arange(self.starts[i], self.starts[i] + self.sizes[i])
        size, keys = min(len(rows), self.preprocessor.view_size), rng.exponential(size=len(rows))
        if "resample" in names and rng.random() < 2 / 3:
            size = round(least * (size / least) ** rng.random())
        size = max(size, least)  # A segmenter's strays come on top of a view.
        if "uneven" in names and rng.random() < 0.5:  # The density falls along some direction.
            along = self.points[rows][:, self.preprocessor.spatial] @ rng.normal(size=len(self.preprocessor.spatial))
            keys *= np.exp(rng.uniform(0, 0.7) * along / (along.std() + 1e-6))
        keys[: self.rare[i]] = 0
        return rows[np.sort(keys.argsort()[:size])]

    def _pick(self, i: int, n: int, size: int, rng: np.random.Generator) -> Array:
        """The places in a view of the points that the net gets."""
        rare = min(self.rare[i], size // 2)
        k, others = size - rare, n - rare
        rest = (stratified(np.arange(k), k, others, rng.random(k)) + rng.integers(others)) % others
        return np.concatenate([np.arange(rare), rare + rest])


def add_clutter(points: Array, layout: Layout, preprocessor: Preprocessor, rng: np.random.Generator) -> Array:
    """In half of the sets, scatter some points in the unit ball, or clump them there. Returns their mask."""
    spatial, count = preprocessor.spatial, len(layout)
    shares = MOST_CLUTTER * rng.random(count) ** 2 * (rng.random(count) < 0.5)
    moved = rng.random(points.shape[1]) < shares[layout.owner]
    owner = layout.owner[moved]

    def in_ball(n: int) -> Array:
        directions = rng.normal(size=(len(spatial), n))
        return directions / np.linalg.norm(directions, axis=0) * rng.random(n) ** (1 / len(spatial))

    radii = np.where(rng.random(count) < 0.25, rng.uniform(0.03, 0.2, count), 1)
    places = (in_ball(count) * (1 - radii))[:, owner] + radii[owner] * in_ball(len(owner))
    location, scale = preprocessor.point_scaling[:, spatial, None]
    points[np.ix_(spatial, moved)] = compress_tails((places - location) / scale)
    return moved
