"""Drawing training batches through a pipeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array, on_gpu
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.fast.threads import for_each, one_by_one
from minstats.training.targets import Targets
from minstats.transforms.augmentations import RandomResample
from minstats.transforms.checks import check_whole_number, checked_weights
from minstats.transforms.clouds import Clouds
from minstats.transforms.compose import SAMPLED_POINTS, Compose
from minstats.transforms.neighbourhoods import Neighbourhoods
from minstats.transforms.sampling import Sample, chunks, sample
from minstats.transforms.transform import EachCloud, Transform, are_built_in

FEWEST_STEPS = 16  # A small data set is passed through several times an epoch.
VIEW_POINTS = 1 << 17  # Views are made for about so many points at a time.
SPARE_POINTS = 128  # A view that serves several passes has so many more points than one step takes.
MOST_KEPT_NUMBERS = 3 << 27  # Views are kept for further passes only if they have fewer numbers: 1.5 GB in float32.
SAMPLES_IN_A_CLOUD = 4  # A thinned cloud keeps the points for at least so many different samples.

# Each use of random numbers has a stream of its own, so that none changes another's draws.
DROPOUT_STREAM = 0
EPOCH_STREAM = 1
PLAIN_STREAM = 2
VIEW_STREAM = 3

Batch = tuple[Sets, Array]  # Some sets and their targets.


class Batches:
    """Random batches of clouds and their targets. Each `for` loop over it is one epoch.

    A pass draws each cloud once, or as often as its weight says. An epoch is one pass, or several over few clouds.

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
        check_whole_number(points, "points")
        check_whole_number(batch_size, "batch_size")
        check_whole_number(reuse, "reuse")
        check_whole_number(seed, "seed", least=0)
        self.points = points
        self.batch_size = batch_size
        self.seed = seed
        self.backend = backend

        is_prepared = isinstance(clouds, Clouds)  # An estimator has run the pipeline's first steps already.
        if not is_prepared:
            clouds = pipeline.checked(clouds)
        self.targets = Targets.checked(targets, clouds, per_point, backend)
        self.weights = at_least_one_on_average(checked_weights(weights, len(clouds)))
        steps = [as_step(item, self.targets.per_point) for item in checked_augmentations(augment)]
        augmentations = Compose(steps)  # It unpacks any `Compose` among them, so that each step is known by its kind.
        self.augment = list(augmentations.steps)
        self.resample = augmentations.find(RandomResample)

        if not is_prepared:
            if self.targets.per_point:
                pipeline = pipeline.keeping_outliers()
            clouds = pipeline.prepare(clouds, categories, points_to_keep(points))
        self.pipeline = pipeline.repeated.without(Sample)
        self.neighbourhoods = pipeline.find(Neighbourhoods)
        on_device = all(step.on_device for step in (*self.augment, *self.pipeline.steps))
        self.clouds = clouds.to(backend) if on_device else clouds  # Otherwise only the finished views move there.

        # Views are kept if they are costly, as those with neighbourhoods are, and if they fit in memory.
        points_in_views = np.minimum(clouds.sizes, points + SPARE_POINTS).sum()
        numbers_in_views = points_in_views * (pipeline.channels - clouds.categories)
        keeps_views = self.neighbourhoods is not None and numbers_in_views <= MOST_KEPT_NUMBERS
        self.reuse = reuse if keeps_views else 1
        self.epochs_drawn = 0
        # The latest views are remembered until a step asks for those of another number.
        self._kept_views = lru_cache(maxsize=1)(self._all_views)

    def __len__(self) -> int:
        """Return the number of batches in an epoch."""
        return self._passes_in_an_epoch * self._steps_in_a_pass

    def __iter__(self) -> Iterator[Batch]:
        self.epochs_drawn += 1
        return self.epoch(self.epochs_drawn)

    @property
    def _sets_in_a_pass(self) -> int:
        return round(float(self.weights.sum()))

    @property
    def _steps_in_a_pass(self) -> int:
        return math.ceil(self._sets_in_a_pass / self.batch_size)

    @property
    def _passes_in_an_epoch(self) -> int:
        return math.ceil(FEWEST_STEPS / self._steps_in_a_pass)

    def epoch(self, number: int) -> Iterator[Batch]:
        """Yield the batches of this epoch. The first has the number 1."""
        check_whole_number(number, "an epoch's number")
        rng = np.random.default_rng([self.seed, EPOCH_STREAM, number])
        batches = []
        for sets in self._passes(rng):
            batches += np.array_split(sets, self._steps_in_a_pass)
        if self.reuse == 1:
            yield from self._from_fresh_views(batches, self.augment, self.resample, rng)
            return
        steps_so_far = (number - 1) * len(self)
        steps_per_view = self._steps_in_a_pass * self.reuse
        for step, sets in enumerate(batches, steps_so_far):
            views = self._kept_views(step // steps_per_view)
            yield self._batch(views, sets, self.resample, rng)

    def plain(self, count: int, batch_size: int) -> Iterator[Batch]:
        """Yield up to so many batches as prediction will see the clouds: without the augmentations that are noise."""
        rng = np.random.default_rng([self.seed, PLAIN_STREAM])
        sets = np.concatenate(self._passes(rng))[: count * batch_size]
        batches = np.array_split(sets, math.ceil(len(sets) / batch_size))
        augment = [step for step in self.augment if not step.is_noise]
        return self._from_fresh_views(batches, augment, resample=None, rng=rng)

    def _passes(self, rng: Generator) -> list[Array]:
        """Draw the sets of each of an epoch's passes."""
        return [self._draw(rng) for _ in range(self._passes_in_an_epoch)]

    def _draw(self, rng: Generator) -> Array:
        """Draw the sets of one pass. Systematic sampling draws each as often as its weight says, to within one."""
        # The weights are laid end to end, and each of some evenly spaced marks draws the set on which it falls.
        ends = self.weights.cumsum()
        count = self._sets_in_a_pass
        marks = (np.arange(count) + rng.random()) * ends[-1] / count
        return rng.permutation(np.searchsorted(ends, marks, "right"))

    def _from_fresh_views(
        self, batches: list[Array], augment: list[Transform], resample: RandomResample | None, rng: Generator
    ) -> Iterator[Batch]:
        """Yield a batch for each list of sets, from views that serve only once."""
        set_counts = np.array([len(sets) for sets in batches])
        # It is quicker to make the views for several batches together.
        for chunk in chunks(set_counts * self.points, len(self.clouds.points), VIEW_POINTS):
            sets = np.concatenate([batches[i] for i in chunk])
            views = self._views(sets, augment, self.points, rng)
            ends = set_counts[chunk].cumsum()
            for own_views in np.split(views.every_set, ends[:-1]):
                yield self._batch(views, own_views, resample, rng)

    def _all_views(self, number: int) -> Clouds:
        """Make a view of every cloud, to be kept for several passes. The same number gives the same views."""
        rng = np.random.default_rng([self.seed, VIEW_STREAM, number])
        return self._views(self.clouds.every_set, self.augment, self.points + SPARE_POINTS, rng)

    def _views(self, sets: Array, augment: list[Transform], needed: int, rng: Generator) -> Clouds:
        """Make a view of each of these sets, of which `needed` points will be used, on the batches' backend."""
        if self.neighbourhoods:
            most_points = self.neighbourhoods.view
        else:  # A view's density is then that of the sample that a step draws, so it is not resampled.
            most_points = needed
            augment = [step for step in augment if not isinstance(step, RandomResample)]
        sizes = np.minimum(self.clouds.sizes[sets], most_points)
        pipeline = Compose([*augment, self.pipeline])
        parts = chunks(sizes, len(self.clouds.points), VIEW_POINTS)
        generators = [rng, *rng.spawn(len(parts) - 1)]  # With one for each part, the threads' order cannot matter.

        def views_of_part(i: int) -> Clouds:
            part = parts[i]
            x = sample(self.clouds, sets[part], sizes[part], generators[i])
            return pipeline.apply(replace(x, needed=needed), generators[i])

        may_use_threads = are_built_in(pipeline.steps) and not on_gpu(self.clouds.points)
        each = for_each if may_use_threads else one_by_one
        views = each(range(len(parts)), views_of_part)
        return Clouds.joined(views).to(self.backend)

    def _batch(self, views: Clouds, sets: Array, resample: RandomResample | None, rng: Generator) -> Batch:
        """Draw one step's points from these of the views, and look up their targets."""
        sets = sets[np.argsort(views.sizes[sets], kind="stable")]  # Sets of one size are worked on together.
        sizes = np.minimum(views.sizes[sets], self.points)
        if resample:
            sizes = resample.step_sizes(sizes, rng)
        x = sample(views, sets, sizes, rng)
        return x, self.targets.of(x)


def points_to_keep(points: int) -> int:
    """Return how many points training keeps of a large cloud, if a step takes so many of them."""
    return max(SAMPLES_IN_A_CLOUD * points, SAMPLED_POINTS)


def at_least_one_on_average(weights: Array) -> Array:
    """Scale small weights up. A pass draws as many sets as they add up to, which for probabilities is a single one."""
    mean = weights[weights > 0].mean()
    return weights / mean if mean < 1 else weights


def checked_augmentations(augment: Any) -> list[Any]:
    """Return one augmentation or several as a list, provided that each is a step or a function."""
    is_single = callable(augment) or isinstance(augment, str | Transform)
    items = [augment] if is_single else list(augment)
    for item in items:
        is_function = callable(item) and not isinstance(item, type)
        if not (is_function or isinstance(item, Transform)):
            raise MinstatsError(
                f"an augmentation is an object such as Jitter(), or a function (cloud, rng) -> cloud, not {item!r}"
            )
    return items


def as_step(augmentation: Any, per_point: bool) -> Transform:
    """Wrap a function of one cloud as a step. A step stays as it is."""
    if isinstance(augmentation, Transform):
        return augmentation
    return EachCloud(augmentation, keep_rows=per_point)
