"""A pipeline: steps in a row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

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
MOST_SETS, SAMPLED_POINTS = 400, 4096  # A pipeline is fitted on so many clouds, and on so many points of each.


def as_arrays(clouds: list[Any], channels: Sequence[str], labels: list[str]) -> list[Array]:
    """Checked arrays, with these channels if any are named. `labels` says what to call each cloud in a message."""
    matched = [matched_by_name(cloud, channels, label) for cloud, label in zip(clouds, labels, strict=True)]
    return checked_clouds(matched, labels, len(channels))[0]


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
                raise MinstatsError(f"a pipeline's steps must be Transform objects, and {step!r} is none")
            steps += step.steps if isinstance(step, Compose) else [step]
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
        chosen = thin(np.arange(len(clouds)), MOST_SETS)
        names = tuple(columns_of(clouds[0]) if channels is None else channels)
        some = as_arrays([clouds[i] for i in chosen], names, [f"set {i}" for i in chosen])

        if categories is None:
            kinds = every_kind = None
        else:
            categories = one_each(categories, len(clouds), "categories")
            kinds = np.array(categories)[chosen]
            every_kind = categories if known_categories is None else [*known_categories, *categories]
        self.name_channels(some[0], names, every_kind)
        if channels is None and not self.spatial:  # A frame with no x and y is like an array with no names.
            self.spatial = self._first_channels()

        counts = np.array([len(cloud) for cloud in some])
        most = affordable_points(counts, len(self.names), SAMPLED_POINTS)
        thinned = [x[thin(sorted_order(x.T), most)] if len(x) > most else x for x in some]
        self.fit_apply(replace(self.pack(thinned, kinds), counts=counts, needed=64))
        return self

    def name_channels(self, cloud: Array, channels: Sequence[str] | None, categories: Any) -> None:
        if channels:
            self.names = respelled(channels)
            self.spatial = channels_named(channels, "xyz")
        else:
            self.names = unnamed(cloud.shape[1])
            self.spatial = self._first_channels()
        self.categories = [] if categories is None else np.unique(categories).tolist()

    def _first_channels(self) -> list[int]:
        return list(range(min(len(self.names), self.coordinates)))

    def _refuse_augmentations(self) -> None:
        for step in self.steps:
            if isinstance(step, Augmentation):
                raise MinstatsError(
                    f"{type(step).__name__} is an augmentation, and a pipeline also serves prediction: "
                    f"take it out of the steps, and pass augment=[{step!r}] to Batches or to the estimator"
                )

    def checked(self, clouds: Any) -> list[Array]:
        """The clouds as arrays that have this pipeline's channels."""
        self._check_fitted()
        clouds = as_list(clouds)
        return as_arrays(clouds, self.names, [f"set {i}" for i in range(len(clouds))])

    def fit_apply(self, x: Clouds, rng: Any = None) -> Clouds:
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
        return x.reordered(np.lexsort([x.rows, x.layout.owner]))

    def pack(self, clouds: Sequence[Array], categories: Any = None) -> Clouds:
        """Pack arrays into the `Clouds` that the first step takes, without running any step."""
        self._check_fitted()
        if categories is None and not self.categories:
            return Clouds.pack(clouds, self.names, self.spatial)
        kinds = [None] * len(clouds) if categories is None else one_each(categories, len(clouds), "categories")
        if unknown := [kind for kind in kinds if kind not in self.categories]:
            raise MinstatsError(f"this pipeline needs each set's category, one of {self.categories}, not {unknown[0]}")
        one_hot = np.eye(len(self.categories))[list(map(self.categories.index, kinds))]
        return Clouds.pack(clouds, self.names, self.spatial, one_hot)

    def _check_fitted(self) -> None:
        if self.names is None:
            raise MinstatsError("this pipeline is not fitted yet: call its fit with the training clouds")

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        for step in self.steps:
            x = step.apply(x, rng)
        return x

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        if not self.steps:
            yield x
            return
        for variant in self.steps[0].variants(x):
            yield from self.with_steps(self.steps[1:]).variants(variant)

    def in_chunks(self, clouds: Sequence[Array], categories: Any = None) -> Iterator[Clouds]:
        """The result for a few clouds at a time, which bounds the memory. Those of like size go together."""
        return self.map_chunks(lambda x: x, clouds, categories)

    def map_chunks(
        self, function: Callable[[Clouds], Result], clouds: Sequence[Array], categories: Any = None, shared: bool = True
    ) -> Iterator[Result]:
        """The function of each of the results of `in_chunks`. `shared` says whether threads may call it at once."""
        self._check_fitted()
        sizes = np.array([len(cloud) for cloud in clouds]).clip(32)  # Each set has a cost of its own too.
        order = np.argsort([len(cloud) for cloud in clouds], kind="stable")

        def of_chunk(sets: Array) -> Result:
            kinds = None if categories is None else [categories[i] for i in sets]
            return function(self.apply(replace(self.pack([clouds[i] for i in sets], kinds), source=sets)))

        each = for_each if shared and are_built_in(self.steps) else one_by_one
        for places in chunks(sizes[order], len(self.names), MOST_THREADS * CHUNK):
            sets = order[places]
            yield from each([sets[some] for some in chunks(sizes[sets], len(self.names))], of_chunk)

    def prepare(
        self,
        clouds: Sequence[Array],
        categories: Any = None,
        most: int = SAMPLED_POINTS,
        then: Sequence[Transform] = (),
    ) -> Clouds:
        """The clouds after the steps that training runs only once, thinned to `most` points, and after any others."""
        steps = self.with_steps([*self.once.steps, Sample(most), *then])
        x = Clouds.joined(list(steps.in_chunks(clouds, categories)))
        return x if (np.diff(x.source) > 0).all() else x.select(x.source.argsort())

    def with_steps(self, steps: Sequence[Transform]) -> Self:
        return replace(self, steps=steps)

    @property
    def once(self) -> Self:
        """The first steps, which training runs once for each cloud. Augmentation comes after them."""
        last = max((i for i, step in enumerate(self.steps) if step.whole_cloud), default=-1)
        later = (i for i, step in enumerate(self.steps) if i > last and step.after_augmenting)
        return self.with_steps(self.steps[: next(later, len(self.steps))])

    @property
    def repeated(self) -> Self:
        """The other steps, which follow each augmentation."""
        return self.with_steps(self.steps[len(self.once.steps) :])

    def find(self, kind: type[Step]) -> Step | None:
        """Return the last step of this class, or None if there is none."""
        return next((step for step in reversed(self.steps) if isinstance(step, kind)), None)

    def without(self, *kinds: type[Transform]) -> Self:
        return self.with_steps([step for step in self.steps if not isinstance(step, kinds)])

    def keeping_outliers(self) -> Self:
        """Return a pipeline that only marks strays and missing returns, since a segmenter must label them too."""
        return self.with_steps(
            [replace(s, action="mark") if isinstance(s, Strays | MissingReturns) else s for s in self.steps]
        )
