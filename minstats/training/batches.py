"""Drawing training batches through a pipeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from minstats.core.backend import Array, on_gpu
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.fast.threads import for_each, one_by_one
from minstats.training.targets import Targets, has_one_for_each_point
from minstats.transforms.augmentations import RandomResample
from minstats.transforms.checks import check_whole_number, checked_weights, one_each
from minstats.transforms.clouds import Clouds
from minstats.transforms.compose import SAMPLED_POINTS, Compose
from minstats.transforms.neighbourhoods import Neighbourhoods
from minstats.transforms.sampling import Sample, chunks, sample
from minstats.transforms.transform import EachCloud, Transform, are_built_in

FEWEST_STEPS = 16  # A small data set is passed through several times an epoch.
VIEW_POINTS = 1 << 17  # Views are made for about so many points at a time.
SPARE_POINTS = 128  # A view that serves several passes has so many more points than one step takes.
MOST_NUMBERS = 3 << 27  # Views are kept for further passes only if they have fewer numbers: 1.5 GB in float32.


class Batches:
    """Random batches of clouds and their targets. Each `for` loop over it is one epoch.

    A view of a cloud is a sample of it that has been augmented and has gone through the pipeline. Finding neighbours
    takes as long as the net's own work, so such a view is used in several passes, with fresh points from it each time.

    Parameters
    ----------
    clouds : list of (n, C) arrays
        The training clouds.
    targets : array, or list of arrays
        A class number or some values for each cloud. Or one for each point, as a list with an array for each cloud or
        as one array shaped (sets, points). A point that an augmentation made up gets the target -1.
    pipeline : Compose
        It must have been fitted.
    augment : list
        Augmentations, and functions (cloud, rng) -> cloud. They get a cloud after `UnitSphere`, before it is described.
    points : int
        The most points of a cloud in one step.
    batch_size : int
        The most clouds in one step. An epoch's batches are of nearly one size, and there are at least 16.
    weights : array, optional
        How often each cloud is drawn in a pass, on average. Weights whose mean is below 1, such as probabilities, are
        scaled up. A cloud with the weight 0 is never drawn, and does not count in that mean.
    per_point : bool, optional
        Whether the targets belong to the points. By default they do if they are a list of arrays, or if each cloud has
        as many targets as points.
    reuse : int
        The number of passes that one view with neighbourhoods serves.
    categories : list, optional
        Each cloud's category, if the pipeline was fitted with them.
    seed : int
        An epoch's batches depend on this and on the epoch's number alone, so a resumed run repeats them.
    backend : {"numpy", "cupy"}
        Where the batches are. The views are kept there too.

    Examples
    --------
    >>> from minstats.transforms import Compose, Jitter, Standardize, UnitSphere
    >>> clouds, labels = np.random.default_rng(0).normal(size=(8, 50, 3)), np.arange(8) % 2
    >>> pipeline = Compose([UnitSphere(), Standardize()]).fit(clouds)
    >>> x, y = next(iter(ms.Batches(clouds, labels, pipeline, augment=[Jitter()], points=20, batch_size=4)))
    >>> x, y.shape
    (Sets(4 sets, 80 points, 3 channels, float32), (4,))
    """

    def __init__(
        self,
        clouds: Any,
        targets: Any,
        pipeline: Compose,
        *,
        augment: Sequence[Any] = (),
        points: int = 128,
        batch_size: int = 32,
        weights: Any = None,
        per_point: bool | None = None,
        reuse: int = 5,
        categories: Any = None,
        seed: int = 0,
        backend: str = "numpy",
    ) -> None:
        for name, value in {"points": points, "batch_size": batch_size, "reuse": reuse}.items():
            check_whole_number(value, name)
        check_whole_number(seed, "seed", least=0)
        self.points, self.batch_size, self.seed, self.backend = points, batch_size, seed, backend

        is_prepared = isinstance(clouds, Clouds)  # An estimator has run the pipeline's first steps already.
        if not is_prepared:
            clouds = pipeline.checked(clouds)
        if hasattr(targets, "columns"):  # A loop over a data frame would give its columns.
            targets = np.asarray(targets)
        entries = one_each(targets, len(clouds), "targets")
        fit_the_points = not is_prepared and has_one_for_each_point(entries, clouds)
        if per_point is None:
            is_list_of_arrays = isinstance(targets, list | tuple) and np.ndim(entries[0]) > 0
            per_point = is_list_of_arrays or fit_the_points
        if per_point and not is_prepared:
            if not fit_the_points:
                raise MinstatsError("each cloud needs a target for each point; for rows of targets, pass an array")
            pipeline = pipeline.keeping_outliers()
        self.targets = Targets(entries, per_point, backend)
        self.weights = at_least_one_on_average(checked_weights(weights, len(clouds)))
        self.augment = [as_step(item, per_point) for item in checked_augmentations(augment)]

        if not is_prepared:
            clouds = pipeline.prepare(clouds, categories, max(4 * points, SAMPLED_POINTS))
        self.pipeline = pipeline.repeated.without(Sample)
        self.neighbourhoods = pipeline.find(Neighbourhoods)
        on_device = all(step.on_device for step in (*self.augment, *self.pipeline.steps))
        self.clouds = clouds.to(backend) if on_device else clouds

        points_in_views = np.minimum(clouds.sizes, points + SPARE_POINTS).sum()
        numbers_in_views = points_in_views * (pipeline.channels - clouds.categories)
        self.reuse = reuse if self.neighbourhoods and numbers_in_views <= MOST_NUMBERS else 1
        self.epochs_drawn = 0
        self._kept_views = lru_cache(1)(self._all_views)

    def __len__(self) -> int:
        """The number of batches in an epoch."""
        return self._steps_in_a_pass * math.ceil(FEWEST_STEPS / self._steps_in_a_pass)

    def __iter__(self) -> Iterator[tuple[Sets, Array]]:
        self.epochs_drawn += 1
        return self.epoch(self.epochs_drawn)

    @property
    def _steps_in_a_pass(self) -> int:
        return math.ceil(round(float(self.weights.sum())) / self.batch_size)

    def epoch(self, number: int) -> Iterator[tuple[Sets, Array]]:
        """Yield the batches of this epoch. The first has the number 1."""
        check_whole_number(number, "an epoch's number")
        passes, resample = len(self) // self._steps_in_a_pass, Compose(self.augment).find(RandomResample)
        rng = np.random.default_rng([self.seed, 1, number])
        batches = [sets for _ in range(passes) for sets in np.array_split(self._draw(rng), self._steps_in_a_pass)]
        if self.reuse == 1:
            yield from self._from_fresh_views(batches, self.augment, resample, rng)
            return
        for step, sets in enumerate(batches, (number - 1) * len(self)):
            yield self._batch(self._kept_views(step // self._steps_in_a_pass // self.reuse), sets, resample, rng)

    def plain(self, count: int, batch_size: int) -> Iterator[tuple[Sets, Array]]:
        """Up to so many batches as prediction will see the clouds: without the augmentations that are noise."""
        rng = np.random.default_rng([self.seed, 2])
        passes = [self._draw(rng) for _ in range(len(self) // self._steps_in_a_pass)]
        sets = np.concatenate(passes)[: count * batch_size]
        augment = [step for step in self.augment if not step.is_noise]
        return self._from_fresh_views(np.array_split(sets, math.ceil(len(sets) / batch_size)), augment, None, rng)

    def _draw(self, rng: Any) -> Array:
        """The sets of one pass. Systematic sampling draws each as often as its weight says, to within one."""
        ends, count = self.weights.cumsum(), round(self.weights.sum())
        return rng.permutation(np.searchsorted(ends, (np.arange(count) + rng.random()) * ends[-1] / count, "right"))

    def _from_fresh_views(
        self, batches: list[Array], augment: list[Transform], resample: RandomResample | None, rng: Any
    ) -> Iterator[tuple[Sets, Array]]:
        sizes = np.array([len(sets) * self.points for sets in batches])
        for some in chunks(sizes, len(self.clouds.points), VIEW_POINTS):
            views = self._views(np.concatenate([batches[i] for i in some]), augment, self.points, rng).to(self.backend)
            ends = np.cumsum([len(batches[i]) for i in some])
            yield from (self._batch(views, sets, resample, rng) for sets in np.split(np.arange(len(views)), ends[:-1]))

    def _all_views(self, number: int) -> Clouds:
        rng, needed = np.random.default_rng([self.seed, 3, number]), self.points + SPARE_POINTS
        return self._views(np.arange(len(self.clouds)), self.augment, needed, rng).to(self.backend)

    def _views(self, sets: Array, augment: list[Transform], needed: int, rng: Any) -> Clouds:
        """A view of each of these sets. Each chunk has a generator of its own, so the threads' order cannot matter."""
        sizes = np.minimum(self.clouds.sizes[sets], self.neighbourhoods.view if self.neighbourhoods else needed)
        if not self.neighbourhoods:  # A view's density is then that of the sample that a step draws.
            augment = [step for step in augment if not isinstance(step, RandomResample)]
        steps = Compose([*augment, self.pipeline])
        parts = chunks(sizes, len(self.clouds.points), VIEW_POINTS)
        generators = [rng, *rng.spawn(len(parts) - 1)]

        def of_part(i: int) -> Clouds:
            x = sample(self.clouds, sets[parts[i]], sizes[parts[i]], generators[i])
            return steps.apply(replace(x, needed=needed), generators[i])

        each = for_each if are_built_in(steps.steps) and not on_gpu(self.clouds.points) else one_by_one
        return Clouds.joined(each(range(len(parts)), of_part))

    def _batch(self, views: Clouds, sets: Array, resample: RandomResample | None, rng: Any) -> tuple[Sets, Array]:
        sets = sets[np.argsort(views.sizes[sets], kind="stable")]  # Sets of one size are worked on together.
        sizes = np.minimum(views.sizes[sets], self.points)
        x = sample(views, sets, resample.step_sizes(sizes, rng) if resample else sizes, rng)
        return x, self.targets.of(x)


def at_least_one_on_average(weights: Array) -> Array:
    """A pass draws as many sets as its weights add up to. With probabilities, that would be a single set."""
    mean = weights[weights > 0].mean()
    return weights / mean if mean < 1 else weights


def checked_augmentations(augment: Any) -> list[Any]:
    items = [augment] if callable(augment) or isinstance(augment, str | Transform) else list(augment)
    for item in items:
        if isinstance(item, type) or not (callable(item) or isinstance(item, Transform)):
            raise MinstatsError(
                f"an augmentation is an object such as Jitter(), or a function (cloud, rng) -> cloud, not {item!r}"
            )
    return items


def as_step(augmentation: Any, per_point: bool) -> Transform:
    return augmentation if isinstance(augmentation, Transform) else EachCloud(augmentation, keep_rows=per_point)
