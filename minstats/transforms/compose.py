"""A pipeline: steps in a row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.fast.threads import MOST_THREADS, for_each, one_by_one
from minstats.transforms.checks import as_list, checked_clouds, one_each
from minstats.transforms.cleaning import MissingReturns, Strays, sorted_order
from minstats.transforms.clouds import Clouds, channels_named
from minstats.transforms.names import columns_of, matched_by_name, respelled, unnamed
from minstats.transforms.sampling import CHUNK, Sample, affordable_points, chunks, thin
from minstats.transforms.transform import Augmentation, Transform, are_built_in, learned

Step = TypeVar("Step", bound=Transform)
Result = TypeVar("Result")
MOST_PIPELINE_SETS = 400  # A pipeline is fitted on so many clouds,
SAMPLED_POINTS = 4096  # and on so many points of each.
DESCRIBED_IN_FIT = 64  # In fitting, a costly step need describe only so many points of a cloud for the later steps.
LEAST_SET_COST = 32  # However small a set is, it takes as much work as so many points.


def as_arrays(clouds: list[Any], chosen: Iterable[int], channels: Sequence[str]) -> list[Array]:
    """Return the chosen clouds as checked arrays, with these channels or, if none are named, as many as the first."""
    by_label = {f"set {i}": clouds[i] for i in chosen}
    matched = [matched_by_name(cloud, channels, label) for label, cloud in by_label.items()]
    arrays, _ = checked_clouds(matched, list(by_label), len(channels))
    return arrays


def thinned(cloud: Array, most: int) -> Array:
    """Return at most so many points of a cloud. The order of its rows has no say in which."""
    if len(cloud) <= most:
        return cloud
    return cloud[thin(sorted_order(cloud.T), most)]


@dataclass(repr=False)
class Compose(Transform):
    """A pipeline: the steps from raw clouds to the `Sets` that a net takes.

    Parameters
    ----------
    steps : list of Transform
        They are applied in turn.
    coordinates : int
        How many of the first channels are coordinates, if the channels have no names. With names, x, y and z are.

    Attributes
    ----------
    channels : int
        Once it is fitted, how many channels it gives the net.

    Examples
    --------
    >>> from minstats.transforms import Compose, Neighbourhoods, Sort, Standardize, UnitSphere
    >>> clouds = np.random.default_rng(0).normal(size=(8, 50, 3))
    >>> pipeline = Compose([Sort(), UnitSphere(), Neighbourhoods(k=8), Standardize()]).fit(clouds)
    >>> pipeline(clouds[:2])
    Sets(2 sets, 100 points, 19 channels, float32)
    """

    steps: Sequence[Transform] = field(default_factory=list)
    coordinates: int = 3
    names: tuple[str, ...] = learned()
    spatial: list[int] = learned()
    categories: list[Any] = learned()
    channels: int = learned()

    def __post_init__(self) -> None:
        steps: list[Transform] = []
        for step in self.steps:
            if not isinstance(step, Transform):
                raise MinstatsError(f"a pipeline's steps must be transforms, such as UnitSphere(), and not {step!r}")
            if isinstance(step, Compose):
                steps += step.steps
            else:
                steps.append(step)
        self.steps = steps

    def __repr__(self) -> str:
        return "\n".join(["Compose([", *(f"    {step!r}," for step in self.steps), "])"])

    def fit(  # type: ignore[override]
        self,
        clouds: Any,
        channels: Sequence[str] | None = None,
        categories: Any = None,
        *,
        known_categories: Any = None,
    ) -> Self:
        """Learn the scales from some of these clouds, and forget whatever an earlier `fit` learned.

        Parameters
        ----------
        clouds : list of (n, C) arrays, or of data frames
            The training clouds. A frame's columns are matched by name, here and in every later call.
        channels : list of str, optional
            The channels' names. By default they are the columns of the first frame. Normals that are named nx, ny and
            nz, or normal_x, normal_y and normal_z, turn with the cloud.
        categories : list, optional
            Each cloud's kind of object, if the net is to be told it.
        known_categories : list, optional
            Categories that the pipeline should know even if none of these clouds has them.
        """
        self._refuse_augmentations()
        clouds = as_list(clouds)
        chosen = thin(np.arange(len(clouds)), MOST_PIPELINE_SETS)
        names = tuple(columns_of(clouds[0]) if channels is None else channels)
        arrays = as_arrays(clouds, chosen, names)

        all_categories = None
        chosen_categories = None
        if categories is not None:
            all_categories = one_each(categories, len(clouds), "categories")
            chosen_categories = np.array(all_categories)[chosen]
            if known_categories is not None:
                all_categories = [*known_categories, *all_categories]
        self.name_channels(arrays[0], names, all_categories)
        if channels is None and not self.spatial:  # A frame with no x and y is like an array with no names.
            self.spatial = self._first_channels()

        counts = np.array([len(cloud) for cloud in arrays])
        most = affordable_points(counts, len(self.names), SAMPLED_POINTS)
        x = self.pack([thinned(cloud, most) for cloud in arrays], chosen_categories)
        x = replace(x, counts=counts, needed=DESCRIBED_IN_FIT)  # `Count` must see the sizes from before thinning.
        self.fit_apply(x)
        return self

    def name_channels(self, cloud: Array, channels: Sequence[str] | None, categories: Any) -> None:
        """Learn what the channels are called, which of them are coordinates, and which categories there are."""
        if channels:
            self.names = respelled(channels)
            self.spatial = channels_named(channels, "xyz")
        else:
            self.names = unnamed(cloud.shape[1])
            self.spatial = self._first_channels()
        self.categories = [] if categories is None else np.unique(categories).tolist()

    def _first_channels(self) -> list[int]:
        """Return the channels that are taken for coordinates where no name says which are."""
        return list(range(min(len(self.names), self.coordinates)))

    def _refuse_augmentations(self) -> None:
        for step in self.steps:
            if isinstance(step, Augmentation):
                raise MinstatsError(
                    f"{type(step).__name__} is an augmentation, and a pipeline also serves prediction: "
                    f"take it out of the steps, and pass augment=[{step!r}] to Batches or to the estimator"
                )

    def checked(self, clouds: Any) -> list[Array]:
        """Return the clouds as arrays that have this pipeline's channels."""
        self._check_fitted()
        clouds = as_list(clouds)
        return as_arrays(clouds, range(len(clouds)), self.names)

    def fit_apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        """Fit each step on what the steps before it make of these clouds, and return the last one's result."""
        for step in self.steps:
            step.fit(x)
            x = step.apply(x, rng)
        self.channels = x.channels
        return x

    def __call__(self, clouds: Any, categories: Any = None) -> Clouds:
        """Run the steps, and return one set for each cloud.

        The points that are left keep their order. The result's `rows` says which of the cloud's rows they are.
        """
        x = self.apply(self.pack(self.checked(clouds), categories))
        return x.sorted_by(x.rows)

    def pack(self, clouds: Sequence[Array], categories: Any = None) -> Clouds:
        """Pack arrays into the `Clouds` that the first step takes, without running any step."""
        self._check_fitted()
        one_hot = None
        if categories is not None or self.categories:
            one_hot = self._one_hot(categories, len(clouds))
        return Clouds.pack(clouds, self.names, self.spatial, one_hot)

    def _one_hot(self, categories: Any, count: int) -> Array:
        """Return a row for each of `count` sets, with a 1 at its category."""
        if categories is None:
            categories = [None] * count
        places = []
        for category in one_each(categories, count, "categories"):
            if category not in self.categories:
                raise MinstatsError(
                    f"this pipeline needs each set's category, one of {self.categories}, not {category}"
                )
            places.append(self.categories.index(category))
        return np.eye(len(self.categories))[places]

    def _check_fitted(self) -> None:
        if self.names is None:
            raise MinstatsError("this pipeline is not fitted yet: call its fit with the training clouds")

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        for step in self.steps:
            x = step.apply(x, rng)
        return x

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        if not self.steps:
            yield x
            return
        first, *later = self.steps
        for variant in first.variants(x):
            yield from self.with_steps(later).variants(variant)

    def in_chunks(self, clouds: Sequence[Array], categories: Any = None) -> Iterator[Clouds]:
        """Yield the result for a few clouds at a time, which bounds the memory. Those of like size go together."""
        return self.map_chunks(lambda x: x, clouds, categories)

    def map_chunks(
        self,
        function: Callable[[Clouds], Result],
        clouds: Sequence[Array],
        categories: Any = None,
        is_thread_safe: bool = True,
    ) -> Iterator[Result]:
        """Run the steps on a few clouds at a time, the smallest first, and yield what a function makes of each result.

        `is_thread_safe` says whether several threads may call the function at once.
        """
        self._check_fitted()
        sizes = np.array([len(cloud) for cloud in clouds])
        costs = sizes.clip(LEAST_SET_COST)

        def split(sets: Array, points: int) -> list[Array]:
            return [sets[places] for places in chunks(costs[sets], len(self.names), points)]

        def of_chunk(sets: Array) -> Result:
            own_categories = None if categories is None else [categories[i] for i in sets]
            x = self.pack([clouds[i] for i in sets], own_categories)
            return function(self.apply(replace(x, source=sets)))

        each = for_each if is_thread_safe and are_built_in(self.steps) else one_by_one
        smallest_first = np.argsort(sizes, kind="stable")
        # The work goes in rounds of one chunk for each thread, so that only a round's results are held at a time.
        for sets in split(smallest_first, MOST_THREADS * CHUNK):
            yield from each(split(sets, CHUNK), of_chunk)

    def prepare(
        self,
        clouds: Sequence[Array],
        categories: Any = None,
        most: int = SAMPLED_POINTS,
        then: Sequence[Transform] = (),
    ) -> Clouds:
        """Run the steps that training runs only once, thin each cloud to `most` points, and run the steps `then`."""
        steps = self.with_steps([*self.once.steps, Sample(most), *then])
        x = Clouds.joined(list(steps.in_chunks(clouds, categories)))
        is_in_order = (np.diff(x.source) > 0).all()  # The chunks came by size, and not in the clouds' order.
        return x if is_in_order else x.select(x.source.argsort())

    def with_steps(self, steps: Sequence[Transform]) -> Self:
        """Return a pipeline with these steps, and with this one's channel names and categories."""
        return replace(self, steps=steps)

    @property
    def once(self) -> Self:
        """The first steps, which training runs once for each cloud. Augmentation comes after them."""
        return self.with_steps(self.steps[: self._first_repeated])

    @property
    def repeated(self) -> Self:
        """The other steps, which follow each augmentation."""
        return self.with_steps(self.steps[self._first_repeated :])

    @property
    def _first_repeated(self) -> int:
        """The place at which `repeated` begins.

        All the steps up to the last `whole_cloud` one run once. So do the next ones, until one is `after_augmenting`.
        """
        first = len(self.steps)
        for place, step in reversed(list(enumerate(self.steps))):
            if step.whole_cloud:
                break
            if step.after_augmenting:
                first = place
        return first

    def find(self, kind: type[Step]) -> Step | None:
        """Return the last step of this class, or None if there is none."""
        return next((step for step in reversed(self.steps) if isinstance(step, kind)), None)

    def without(self, *kinds: type[Transform]) -> Self:
        """Return a pipeline without the steps of these classes."""
        return self.with_steps([step for step in self.steps if not isinstance(step, kinds)])

    def keeping_outliers(self) -> Self:
        """Return a pipeline that only marks strays and missing returns, since a segmenter must label them too."""
        steps = []
        for step in self.steps:
            if isinstance(step, Strays | MissingReturns):
                step = replace(step, action="mark")
            steps.append(step)
        return self.with_steps(steps)
