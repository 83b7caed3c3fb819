"""A model's net and baselines, ready to run on the net's input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import cycle

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array, to_numpy
from minstats.core.gradients import ENGINES
from minstats.core.holders import holders_in
from minstats.core.module import Module
from minstats.core.pooling import pool
from minstats.core.replacements import using
from minstats.core.sets import Sets
from minstats.core.statistic import Statistic
from minstats.core.statsconv import PoolingLayer
from minstats.estimators.baseline.simple_model import Baseline
from minstats.estimators.baseline.stored import StoredBaseline
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings

Stream = Iterator[tuple[Array, Array]]  # Some of a task's rows, and a value for each, until every row has had its turn.
Outputs = Callable[[T.Clouds], Array]  # From the net's input to an array (rows, models, outputs).


def collect(stream: Iterable[tuple[Array, Array]], count: int) -> Array:
    """Return the values of all `count` rows of a stream, in the rows' order."""
    result = None
    for rows, values in stream:
        if result is None:
            result = np.empty((count, *values.shape[1:]), values.dtype)
        result[rows] = values
    return result


class Runner:
    """It runs a model's net and some of its baselines.

    If `points` is given, the statistics of each set are taken from one sample of so many points.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        baselines: Sequence[Baseline | StoredBaseline] = (),
        points: int | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.points = points
        self.net = model.net if settings.backend == "numpy" else model.net.to(settings.backend)
        self.baselines = [each for each in baselines if isinstance(each, Baseline)]
        self.stored_baselines = [each for each in baselines if not isinstance(each, Baseline)]
        self.pipeline = model.pipeline
        if points and not model.task.per_point:
            self.pipeline = model.pipeline.with_steps([limited(step, points) for step in model.pipeline.steps])

    @cached_property
    def is_built_in(self) -> bool:
        """Whether the net has no layer of the user's, which might keep a state or relate points in any way."""
        return all(type(layer).__module__.startswith("minstats.core.") for layer in layers_of(self.net))

    def run(self, net: Module, x: T.Clouds) -> Array:
        """Return the net's output, with a row for each set or point."""
        # With no gradient to take, only the textbook engine differs from the default.
        engine = "textbook" if self.settings.engine == "textbook" else "explicit"
        plain_sets = x.holding(x.points, x.shared)  # These are `Sets`, without what only the pipeline needs.
        with using(ENGINES[engine]):
            output = net(plain_sets.astype(self.settings.dtype).to(self.settings.backend))
            if isinstance(output, Sets):
                return to_numpy(output.broadcast().points).T
            return to_numpy(output)

    def outputs_on(self, x: T.Clouds) -> Array:
        """Return the outputs of the net, and of the baselines that share its input, as (rows, models, outputs)."""
        return self._stacked(self.net, self.baselines, x)

    def with_statistics_of(self, sample: T.Clouds) -> Outputs:
        """Return a function like `outputs_on` for any part of one cloud, which has this sample's statistics throughout.

        It runs a copy of the net, whose layers hold the statistics that they took of the sample.
        """
        tables = []

        def pool_and_keep(x: Sets, chosen: tuple[Statistic, ...]) -> Array:
            table = pool(x, chosen)
            tables.append(table)
            return table

        self.run(with_pooling(self.net, pool_and_keep), sample)
        held_tables = cycle(tables)  # Every run of the net asks for them in the same order.
        net = with_pooling(self.net, lambda x, chosen: next(held_tables))
        baselines = [partial(baseline.on_part, sample=sample) for baseline in self.baselines]
        return partial(self._stacked, net, baselines)

    def _stacked(self, net: Module, baselines: Sequence[Callable[[Sets], Array]], x: T.Clouds) -> Array:
        return np.stack([self.run(net, x), *(baseline(x) for baseline in baselines)], axis=1)


def layers_of(net: Module) -> list[Module]:
    """Return the net and every module in it. `net.modules()` would name them too, which takes longer."""
    return [part for part in holders_in(net) if isinstance(part, Module)]


def with_pooling(net: Module, pooling: Callable[[Sets, tuple[Statistic, ...]], Array]) -> Module:
    """Return a copy of the net whose layers get their statistics from this function. It shares the net's weights."""
    result = net.replacing(old=[], new=[])  # This copies the layers, and none of their arrays.
    for layer in layers_of(result):
        if isinstance(layer, PoolingLayer):
            vars(layer)["pool"] = pooling
    return result


def limited(step: T.Transform, points: int) -> T.Transform:
    """Return the step as it is for a prediction that rests on one sample of so many points."""
    if type(step) is T.Sample:
        return replace(step, points=points, cover=False)
    if type(step) is T.RarePoints:
        return replace(step, points=points)
    if type(step) is T.Neighbourhoods:
        return replace(step, view=points)
    return step
