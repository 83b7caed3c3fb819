"""Running a trained net on clouds of any number and size, in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from minstats.core.backend import Array, to_numpy
from minstats.core.gradients import ENGINES
from minstats.core.module import Module
from minstats.core.pooling import pool
from minstats.core.replacements import active, using
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.training.kernel import WEIGHT, KernelMachine, summaries
from minstats.training.pose import Pose
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import covering_samples, thin
from minstats.training.settings import Settings
from minstats.training.structure import is_built_in
from minstats.training.tiling import blended, tiles_of

BATCH_POINTS = 1 << 14
SAMPLE = 1 << 14  # A built-in segmenter takes the statistics of a larger cloud from this many of its points.
PIECE = 1 << 16  # It then labels this many at a time.
WHOLE = 1 << 18  # A segmenter with a layer of the user's own sees a cloud whole, up to this many points.
Finish = Callable[[int, Any, Array], Array]  # Of a set's number, some of its rows, and the net's output there.


@dataclass
class Inference:
    net: Module
    preprocessor: Preprocessor
    settings: Settings
    kernel: KernelMachine | None = None
    points: int | None = None  # A limit on the points of a cloud that the statistics see.
    strict: bool = True  # During training an overflow gives a poor validation score, and no error.

    def __post_init__(self) -> None:
        if self.settings.backend != "numpy":
            self.net = self.net.to(self.settings.backend)

    def per_set(self, data: PosedSplit) -> Array:
        """The net's output (sets, outputs).

        For a set larger than any that it saw in training, this is the mean over samples that have all of its points.
        """
        shared, order = self.preprocessor.per_set(data), np.argsort(data.counts(), kind="stable")
        samples = ((i, x) for i in order for _, x in self.samples(data.clouds[i], data.poses[i], shared[i]))
        owners, outputs = [], []
        for sets, clouds in in_batches(samples):
            owners += sets
            outputs.append(np.array(to_numpy(self._run(self.net, clouds, shared[sets])), np.float64))
        sums = np.zeros((len(data), outputs[0].shape[1]))
        np.add.at(sums, owners, np.concatenate(outputs))
        means = sums / np.bincount(owners)[:, None]
        if self.kernel:
            means = (1 - WEIGHT) * means + WEIGHT * self.kernel(summaries(self.preprocessor, data))
        return np.array([self._checked(row, name) for row, name in zip(means, data.names, strict=True)])

    def samples(self, cloud: Array, pose: Pose, shared: Array) -> Iterator[tuple[Array, Array]]:
        """Rows of a cloud, and the net's input there."""
        prepare, size = self.preprocessor, self.points or self.preprocessor.sample_size
        view_size = (self.points or prepare.view_size) if prepare.choices.neighbours else size
        rare, others = prepare.rare_and_other_rows(cloud, pose, prepare.rows(pose), size)
        views = covering_samples(others, view_size - len(rare))
        for view in islice(views, 1 if self.points or prepare.one_sample else None):
            seen = np.concatenate([rare, view])
            points = prepare.points(cloud[seen], pose).astype(self.settings.dtype)
            (inputs,) = prepare.with_neighbourhoods([points], shared[None])
            for rows in covering_samples(np.arange(len(rare), len(inputs)), size - len(rare)):
                places = np.concatenate([np.arange(len(rare)), rows])
                yield seen[places], inputs[places]

    def _inputs(self, cloud: Array, pose: Pose, shared: Array, rows: Array) -> Array:
        """The net's input at these rows, which are all of the cloud or a fair sample of it."""
        prepare, points = self.preprocessor, self.preprocessor.points(cloud[rows], pose)
        if not prepare.choices.neighbours:
            return points
        views = _random_parts(np.arange(len(rows)), prepare.view_size)  # At a density that training saw.
        parts = [points[view].astype(self.settings.dtype) for view in views]
        inputs = np.vstack(prepare.with_neighbourhoods(parts, np.tile(shared, (len(views), 1))))
        return inputs[np.concatenate(views).argsort()]

    def per_point(self, data: PosedSplit, finish: Finish) -> list[Array]:
        """`finish` of the net's output at every point of every cloud, in the points' own order."""
        results: dict[int, Array] = {}
        for i, rows, scores in self.at_every_point(data):
            values = finish(i, rows, self._checked(scores, data.names[i]))
            if i not in results:
                results[i] = np.empty((len(data.clouds[i]), *values.shape[1:]), values.dtype)
            results[i][rows] = values
        return [results[i] for i in range(len(data))]

    def at_every_point(self, data: PosedSplit) -> Iterator[tuple[int, Array, Array]]:
        """As `scores`, with each scene taken in overlapping tiles."""

        def scores_of(scene: PosedSplit, rows: list[Array]) -> list[Array]:
            return self.per_point(tiles_of(scene, rows, self.preprocessor.choices.zeros), lambda i, rows, y: y)

        if plain := [i for i, pose in enumerate(data.poses) if not pose.tile]:
            yield from ((plain[i], rows, scores) for i, rows, scores in self.scores(data.take(plain)))
        for i in (i for i, pose in enumerate(data.poses) if pose.tile):
            x, y = (data.clouds[i][:, axis] for axis in data.spatial[:2])
            for rows, scores in blended(x, y, data.poses[i].tile, partial(scores_of, data.take([i]))):
                yield i, rows, scores

    def scores(self, data: PosedSplit) -> Iterator[tuple[int, Array, Array]]:
        """A set's number, some of its rows, and the net's output there, until every point has had its turn."""
        prepare, shared, most = self.preprocessor, self.preprocessor.per_set(data), self.points or SAMPLE
        whole = [i for i, c in enumerate(data.clouds) if len(prepare.rows(data.poses[i])) == len(c) <= most]
        whole.sort(key=lambda i: len(data.clouds[i]))
        inputs = ((i, self._inputs(data.clouds[i], data.poses[i], shared[i], data.poses[i].order)) for i in whole)
        for sets, clouds in in_batches(inputs):
            for i, scores in zip(sets, self._run(self.net, clouds, shared[sets]).to("numpy").clouds(), strict=True):
                yield i, data.poses[i].order, scores
        for i in sorted(set(range(len(data))) - set(whole)):
            yield from ((i, *part) for part in self._in_parts(data.clouds[i], data.poses[i], shared[[i]]))

    def _in_parts(self, cloud: Array, pose: Pose, shared: Array) -> Iterator[tuple[Array, Array]]:
        """The net's output on random parts of a cloud, and then on its strays, which go with one of the parts."""
        seen, size = self.preprocessor.rows(pose), self.points or WHOLE
        net: Callable[[Sets], Any] = self.net

        def run(rows: Array, net: Callable[[Sets], Any]) -> Array:
            return self._run(net, [self._inputs(cloud, pose, shared[0], rows)], shared).to("numpy").clouds()[0]

        if is_built_in(self.net):  # Points interact only through `pool`, so with its results fixed, any part will do.
            count, size = self.points or SAMPLE, PIECE
            rare, others = self.preprocessor.rare_and_other_rows(cloud, pose, seen, count)
            net = FixedStatistics(self.net)
            run(np.concatenate([rare, thin(others, count - len(rare))]), net)
        parts = _random_parts(seen, size)
        yield from ((rows, run(rows, net)) for rows in parts)
        for strays in _random_parts(pose.order[~np.isin(pose.order, seen)], size):
            yield strays, run(np.concatenate([strays, parts[0]]), net)[: len(strays)]

    @property
    def _engine(self) -> Any:
        """Prediction needs no gradient, so only the textbook engine differs from the default."""
        return ENGINES["textbook" if self.settings.engine == "textbook" else "explicit"]

    def _run(self, net: Callable[[Sets], Any], clouds: list[Array], shared: Array) -> Any:
        with using(self._engine):
            x = Sets.of(clouds, shared=shared if shared.shape[1] else None, dtype=self.settings.dtype)
            return net(x.to(self.settings.backend))

    def _checked(self, output: Array, name: str) -> Array:
        if self.strict and not np.isfinite(output).all():
            raise MinstatsError(
                f"{name}: the net's output is not finite: a high moment overflowed (float64 has more range), "
                "or a statistic of your own has no value on this set"
            )
        return output


class FixedStatistics:
    """A net whose every `pool` gives what it gave in the first call."""

    def __init__(self, net: Module) -> None:
        self.net, self.tables = net, list[Array]()

    def __call__(self, x: Sets) -> Any:
        engine, earlier = active.get(), iter(self.tables.copy())

        def fixed(x: Sets, chosen: Any) -> Array:
            if (table := next(earlier, None)) is None:
                with using(engine):
                    self.tables.append(table := pool(x, chosen))
            return table

        with using({**engine, pool: fixed}):
            return self.net(x)


def _random_parts(rows: Array, size: int) -> list[Array]:
    """The rows in parts of nearly equal size, always the same ones."""
    if len(rows) <= size:
        return [rows] if len(rows) else []
    return np.array_split(np.random.default_rng(0).permutation(rows), math.ceil(len(rows) / size))


def in_batches(clouds: Iterable[tuple[Any, Array]]) -> Iterator[tuple[list[Any], list[Array]]]:
    """Clouds with their keys, about BATCH_POINTS points at a time."""
    numbers, batch, points = [], [], 0
    for i, cloud in clouds:
        numbers.append(i)
        batch.append(cloud)
        points += max(len(cloud), 32)
        if points >= BATCH_POINTS:
            yield numbers, batch
            numbers, batch, points = [], [], 0
    if batch:
        yield numbers, batch
