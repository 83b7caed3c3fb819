"""Running a trained net on clouds of any number and size, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats.core.backend import Array, to_numpy
from minstats.core.gradients import ENGINES
from minstats.core.module import Module
from minstats.core.pooling import pool
from minstats.core.replacements import active, using
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Pose, Preprocessor
from minstats.training.sampling import thin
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
        """The net's output (sets, outputs)."""
        prepare, most, outputs = self.preprocessor, self.points or self.settings.points, dict[int, Any]()
        shared = self._shared(data)
        for batch in _batches({i: min(len(cloud), most) for i, cloud in enumerate(data.clouds)}):
            seen = [
                prepare.points(data.clouds[i][thin(prepare.rows(data.poses[i]), most)], data.poses[i]) for i in batch
            ]
            outputs.update(zip(batch, to_numpy(self._run(self.net, seen, shared[batch])), strict=True))
        return np.array([self._checked(outputs[i], name) for i, name in enumerate(data.names)], np.float64)

    def per_point(self, data: PosedSplit, finish: Finish) -> list[Array]:
        """`finish` of the net's output at every point of every cloud, in the points' own order."""
        prepare, shared, results = self.preprocessor, self._shared(data), dict[int, Any]()

        def store(i: int, rows: Array, scores: Array) -> None:
            values = finish(i, rows, self._checked(scores, data.names[i]))
            if i not in results:
                results[i] = np.empty((len(data.clouds[i]), *values.shape[1:]), values.dtype)
            results[i][rows] = values

        most = self.points or SAMPLE
        whole = {i: len(c) for i, c in enumerate(data.clouds) if len(prepare.rows(data.poses[i])) == len(c) <= most}
        for batch in _batches(whole):
            clouds = [prepare.points(data.clouds[i][data.poses[i].order], data.poses[i]) for i in batch]
            for i, scores in zip(batch, self._run(self.net, clouds, shared[batch]).to("numpy").clouds(), strict=True):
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

        run(thin(self.preprocessor.rows(pose), self.points or SAMPLE), record)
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
        return self.preprocessor.per_set(data.poses, data.one_hot)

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


def _batches(sizes: dict[int, int]) -> Iterator[list[int]]:
    """The sets in order of size, about BATCH_POINTS at a time."""
    batch, points = [], 0
    for i in sorted(sizes, key=sizes.__getitem__):
        batch.append(i)
        points += max(sizes[i], 32)
        if points >= BATCH_POINTS:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch
