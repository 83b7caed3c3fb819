"""Running a model on clouds of any size, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array, to_numpy
from minstats.core.gradients import ENGINES
from minstats.core.module import Module
from minstats.core.pooling import pool
from minstats.core.replacements import active, using
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.estimators.baseline.simple_model import Baseline, mean_by_source
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.scenes import blended
from minstats.transforms.sampling import random_parts
from minstats.transforms.transform import are_built_in

Stream = Iterator[tuple[Array, Array]]  # Some of a task's rows, and a value for each, until every row has had its turn.
Net = Callable[[Sets], Any]


def collect(stream: Iterable[tuple[Array, Array]], count: int) -> Array:
    """The values of all the rows, in their order."""
    result = None
    for rows, values in stream:
        result = np.empty((count, *values.shape[1:]), values.dtype) if result is None else result
        result[rows] = values
    return result


class Predictor:
    """The net and some baselines, ready to run. `points` limits what the statistics see of a cloud to one sample."""

    def __init__(
        self, model: Model, settings: Settings, baselines: Sequence[Any] = (), points: int | None = None
    ) -> None:
        self.model, self.settings, self.baselines, self.points = model, settings, baselines, points
        self.net = model.net if settings.backend == "numpy" else model.net.to(settings.backend)
        self.models: list[Net] = [self.net, *(each for each in baselines if isinstance(each, Baseline))]
        # Those of older files take the cloud before it is sampled.
        self.stored_baselines = [each for each in baselines if not isinstance(each, Baseline)]
        self.pipeline = model.pipeline
        if points and not model.task.per_point:
            limits: dict[type, dict[str, Any]] = {
                T.Sample: {"points": points, "cover": False},
                T.RarePoints: {"points": points},
                T.Neighbourhoods: {"view": points},
            }
            steps: Any = model.pipeline.steps
            self.pipeline = model.pipeline.with_steps(
                [replace(s, **limits[type(s)]) if type(s) in limits else s for s in steps]
            )

    def rows(self, data: Examples) -> int:
        return sum(map(len, data.clouds)) if self.model.task.per_point else len(data)

    def estimates(self, data: Examples, strict: bool = True) -> Stream:
        """Log-probabilities or numbers, as (rows, models, outputs). The net comes first, and then the baselines."""
        for rows, outputs in self.outputs(data):
            if strict and not (finite := np.isfinite(outputs[:, 0]).all(axis=1)).all():
                ends = np.cumsum([len(cloud) if self.model.task.per_point else 1 for cloud in data.clouds])
                raise MinstatsError(
                    f"{data.names[np.searchsorted(ends, rows[finite.argmin()], 'right')]}: the net's output is not "
                    "finite: a high moment overflowed (float64 has more range), or a statistic of your own has no "
                    "value on this set"
                )
            yield rows, self.model.task.estimates(outputs, data, rows)

    def outputs(self, data: Examples) -> Stream:
        return self._of_points(data) if self.model.task.per_point else self._of_sets(data)

    def run(self, net: Net, x: T.Clouds) -> Array:
        """A row for each set or point. With no gradient to take, only the textbook engine differs from the default."""
        with using(ENGINES["textbook" if self.settings.engine == "textbook" else "explicit"]):
            output = net(x.holding(x.points, x.shared).astype(self.settings.dtype).to(self.settings.backend))
            return to_numpy(output.broadcast().points).T if isinstance(output, Sets) else to_numpy(output)

    def _of_sets(self, data: Examples) -> Stream:
        shared = self.settings.backend == "numpy" and is_built_in(self.net) and are_built_in(self.pipeline.steps)
        return self.pipeline.once.map_chunks(self._of_chunk, data.clouds, data.categories, shared)

    def _of_chunk(self, x: T.Clouds) -> tuple[Array, Array]:
        """A set that is larger than training's samples gets the mean over samples that have all of its points."""
        samples = self.pipeline.repeated.variants(replace(x, source=np.arange(len(x))))
        outputs = mean_by_source([(each.source, self._of_input(self.models, each)) for each in samples], len(x))
        stored = [baseline(x, self.model.pipeline)[:, None] for baseline in self.stored_baselines]
        return x.source, np.hstack([outputs, *stored])

    def _of_input(self, models: Sequence[Net], x: T.Clouds) -> Array:
        """The outputs of the net, and of any baseline that takes the same input, as (rows, models, outputs)."""
        net, *baselines = models
        return np.stack([self.run(net, x), *(baseline(x) for baseline in baselines)], axis=1)

    def _of_points(self, data: Examples) -> Stream:
        """A scene is taken in overlapping tiles."""
        starts, plain = np.cumsum([0, *map(len, data.clouds)]), np.flatnonzero(data.tiles == 0)
        for sets, rows, outputs in self._of_clouds(data.take(plain)) if len(plain) else ():
            yield starts[plain[sets]] + rows, outputs
        for i in np.flatnonzero(data.tiles):
            x, y = (data.clouds[i][:, axis] for axis in self.pipeline.spatial[:2])
            for rows, outputs in blended(x, y, data.tiles[i], partial(self._of_tiles, data.take([i]))):
                yield starts[i] + rows, outputs.reshape(len(rows), 1 + len(self.baselines), -1)

    def _of_tiles(self, scene: Examples, rows: list[Array]) -> list[Array]:
        tiles = scene.take([0] * len(rows)).with_clouds([scene.clouds[0][own] for own in rows])
        outputs = collect(self._of_points(tiles), self.rows(tiles))
        return np.split(outputs.reshape(len(outputs), -1), tiles.counts.cumsum()[:-1])

    def _of_clouds(self, data: Examples) -> Iterator[tuple[Array, Array, Array]]:
        """Each of some points' cloud and row, and the outputs there."""
        once = self.pipeline.once.without(T.RarePoints)
        for x in once.keeping_outliers().in_chunks(data.clouds, data.categories):
            if (x.sizes != [len(data.clouds[i]) for i in x.source]).any():
                raise MinstatsError("a segmenter labels every point, so a step of your own must not drop any")
            is_whole = x.sizes <= (self.points or self.model.large_clouds.sample)
            for i in np.flatnonzero(~is_whole | (x.count(x.inlier) < x.sizes)):
                own, one = x if len(x) == 1 else x.select(np.array([i])), data.take([x.source[i]])
                kept = own.rows if own.inlier.all() else next(once.in_chunks(one.clouds, one.categories)).rows
                is_whole[i] &= len(kept) == len(own.rows)
                if not is_whole[i]:
                    yield from ((x.source[i], rows, outputs) for rows, outputs in self._in_parts(own, kept))
            if is_whole.any():
                x = x.select(np.flatnonzero(is_whole))
                frames = self._frames(x)
                yield x.source[x.layout.owner], x.rows, self._at_points([self.models] * len(frames), frames)

    def _frames(self, x: T.Clouds) -> list[T.Clouds]:
        axes = self.pipeline.repeated.find(T.PrincipalAxes)
        return list(replace(axes, points=None).variants(x)) if axes else [x]  # Every frame labels every point.

    def _in_parts(self, x: T.Clouds, kept: Array) -> Stream:
        """The outputs on random parts of one cloud's `kept` rows, and then on its strays, which go with one part."""
        limits, seen, frames = self.model.large_clouds, np.isin(x.rows, kept, kind="table"), self._frames(x)
        models = [self.models] * len(frames)
        size = self.points or limits.whole
        if is_built_in(self.net):  # Points interact only through `pool`, so with its results fixed, any part will do.
            models, size = [self._with_fixed_statistics(frame.where(seen)) for frame in frames], limits.piece

        def at(columns: Array) -> Array:
            sizes = np.array([len(columns)])
            return self._at_points(models, [frame.take(columns, np.zeros(1, int), sizes) for frame in frames])

        parts = random_parts(np.flatnonzero(seen), size)
        yield from ((x.rows[columns], at(columns)) for columns in parts)
        for strays in random_parts(np.flatnonzero(~seen), size):
            yield x.rows[strays], at(np.concatenate([strays, parts[0]]))[: len(strays)]

    def _with_fixed_statistics(self, x: T.Clouds) -> list[Net]:
        models: list[Net] = [FixedStatistics(model) for model in self.models]
        count = self.points or self.model.large_clouds.sample
        if rare := self.pipeline.find(T.RarePoints):
            x = replace(rare, points=count).apply(x)
        self._of_input(models, self._inputs(T.Sample(count).apply(x)))
        return models

    def _inputs(self, frame: T.Clouds) -> T.Clouds:
        return self.pipeline.repeated.without(T.Sample, T.PrincipalAxes).apply(frame)

    def _at_points(self, models: list[list[Net]], frames: list[T.Clouds]) -> Array:
        """The mean over the frames, each of which has its `models`. A stored baseline knows only the first frame."""
        inputs = list(map(self._inputs, frames))
        mean = np.mean([self._of_input(own, x) for own, x in zip(models, inputs, strict=True)], axis=0)
        stored = [baseline(frames[0], self.pipeline, inputs[0])[:, None] for baseline in self.stored_baselines]
        return np.hstack([mean, *stored], dtype=self.settings.dtype)


def is_built_in(net: Module) -> bool:
    return all(type(layer).__module__.startswith("minstats.core.") for layer in net.modules().values())


class FixedStatistics:
    """A net whose every `pool` gives what it gave in the first call."""

    def __init__(self, net: Net) -> None:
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
