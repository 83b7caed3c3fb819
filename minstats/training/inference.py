"""Running a trained net on clouds of any number and size, in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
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
from minstats.training.pose import Pose
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.sampling import covering_samples, thin
from minstats.training.settings import Settings
from minstats.training.structure import is_built_in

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
    points: int | None = None  # A limit on the points of a cloud that the statistics see.
    strict: bool = True  # During training an overflow gives a poor validation score, and no error.

    def __post_init__(self) -> None:
        if self.settings.backend != "numpy":
            self.net = self.net.to(self.settings.backend)

    def per_set(self, data: PosedSplit) -> Array:
        """The net's output (sets, outputs).

        For a set larger than any that it saw in training, this is the mean over samples that have all of its points.
        """
        shared, order = self._shared(data), np.argsort(data.counts(), kind="stable")
        samples = ((i, x) for i in order for x in self._samples(data.clouds[i], data.poses[i]))
        owners, outputs = [], []
        for sets, clouds in _batches(samples):
            owners += sets
            outputs.append(np.array(to_numpy(self._run(self.net, clouds, shared[sets])), np.float64))
        sums = np.zeros((len(data), outputs[0].shape[1]))
        np.add.at(sums, owners, np.concatenate(outputs))
        means = sums / np.bincount(owners)[:, None]
        return np.array([self._checked(row, name) for row, name in zip(means, data.names, strict=True)])

    def _samples(self, cloud: Array, pose: Pose) -> Iterator[Array]:
        prepare, size = self.preprocessor, self.points or self.preprocessor.sample_size
        rare, others = prepare.rare_and_other_rows(cloud, pose, prepare.rows(pose), size)
        for rows in islice(
            covering_samples(others, size - len(rare)), 1 if self.points or prepare.one_sample else None
        ):
            yield prepare.points(cloud[np.concatenate([rare, rows])], pose)

    def per_point(self, data: PosedSplit, finish: Finish) -> list[Array]:
        """`finish` of the net's output at every point of every cloud, in the points' own order."""
        prepare, shared, results = self.preprocessor, self._shared(data), dict[int, Any]()

        def store(i: int, rows: Array, scores: Array) -> None:
            values = finish(i, rows, self._checked(scores, data.names[i]))
            if i not in results:
                results[i] = np.empty((len(data.clouds[i]), *values.shape[1:]), values.dtype)
            results[i][rows] = values

        most = self.points or SAMPLE
        whole = [i for i, c in enumerate(data.clouds) if len(prepare.rows(data.poses[i])) == len(c) <= most]
        whole.sort(key=lambda i: len(data.clouds[i]))
        inputs = ((i, prepare.points(data.clouds[i][data.poses[i].order], data.poses[i])) for i in whole)
        for sets, clouds in _batches(inputs):
            for i, scores in zip(sets, self._run(self.net, clouds, shared[sets]).to("numpy").clouds(), strict=True):
                store(i, data.poses[i].order, scores)

        in_pieces = self._with_fixed_statistics if is_built_in(self.net) else self._in_random_pieces
        for i in sorted(set(range(len(data))) - set(whole)):
            for rows, scores in in_pieces(data.clouds[i], data.poses[i], shared[[i]]):
                store(i, rows, scores)
        return [results[i] for i in range(len(data))]

    def _with_fixed_statistics(self, cloud: Array, pose: Pose, shared: Array) -> Iterator[tuple[Array, Array]]:
        """In the built-in layers, points interact only through `pool`. With its results fixed, any piece will do."""
        tables: list[Array] = []

        def record(x: Sets, chosen: Any) -> Array:
            with using(self._engine):
                tables.append(pool(x, chosen))
            return tables[-1]

        def run(rows: Array, pooling: Callable[..., Array]) -> Array:
            def net(x: Sets) -> Any:
                with using({**active.get(), pool: pooling}):
                    return self.net(x)

            return self._run(net, [self.preprocessor.points(cloud[rows], pose)], shared).to("numpy").clouds()[0]

        size = self.points or SAMPLE
        rare, others = self.preprocessor.rare_and_other_rows(cloud, pose, self.preprocessor.rows(pose), size)
        run(np.concatenate([rare, thin(others, size - len(rare))]), record)
        for start in range(0, len(cloud), PIECE):
            rows, replay = np.arange(start, min(start + PIECE, len(cloud))), iter(tables)
            yield rows, run(rows, lambda x, chosen, replay=replay: next(replay))

    def _in_random_pieces(self, cloud: Array, pose: Pose, shared: Array) -> Iterator[tuple[Array, Array]]:
        """A user's layer may relate points in any way, so it gets the whole cloud, or else fair samples of it."""

        def pieces(rows: Array) -> list[Array]:
            count = math.ceil(len(rows) / (self.points or WHOLE))
            return np.array_split(np.random.default_rng(0).permutation(rows), count) if count else []

        def run(rows: Array) -> Array:
            return self._run(self.net, [self.preprocessor.points(cloud[rows], pose)], shared).to("numpy").clouds()[0]

        seen = pieces(self.preprocessor.rows(pose))
        yield from ((rows, run(rows)) for rows in seen)
        for strays in pieces(pose.order[~np.isin(pose.order, self.preprocessor.rows(pose))]):
            yield strays, run(np.concatenate([strays, seen[0]]))[: len(strays)]

    @property
    def _engine(self) -> Any:
        """Prediction needs no gradient, so only the textbook engine differs from the default."""
        return ENGINES["textbook" if self.settings.engine == "textbook" else "explicit"]

    def _shared(self, data: PosedSplit) -> Array:
        return self.preprocessor.per_set(data)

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


def _batches(clouds: Iterable[tuple[int, Array]]) -> Iterator[tuple[list[int], list[Array]]]:
    """Numbered clouds, about BATCH_POINTS points at a time."""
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
