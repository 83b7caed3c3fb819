"""The base class of every step."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.transforms.clouds import Clouds, positions
from minstats.transforms.row_order import check_row_order


def learned() -> Any:
    """Declare a step's field that `fit` fills in. It is stored, but not printed."""
    return field(default=None, repr=False, kw_only=True)


class Transform:
    """One step of a pipeline, or one augmentation.

    A step of your own needs only `apply`. Make it a dataclass, so that it prints its arguments. Whatever numbers and
    arrays it holds are saved with a model.

    Examples
    --------
    >>> class Absolute(ms.transforms.Transform):
    ...     def apply(self, x, rng=None):
    ...         return x.with_channels(x.spatial, abs(x.xyz))
    >>> cloud = np.array([[-1.0, 2, -3]])
    >>> ms.transforms.Compose([Absolute()]).fit([cloud])([cloud]).clouds()
    [array([[1., 2., 3.]])]
    """

    whole_cloud: ClassVar[bool] = False  # It must see all of a cloud, so training runs it once, before augmenting.
    after_augmenting: ClassVar[bool] = False  # It must see what the augmentations did.
    is_noise: ClassVar[bool] = False  # As an augmentation, it makes clouds worse than those of prediction.
    on_device: ClassVar[bool] = False  # It works on CuPy arrays too.

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        """Return the transformed clouds. `rng` is a random generator in training, and None in prediction."""
        raise NotImplementedError(f"{type(self).__name__} needs a method apply(self, x, rng=None)")

    def fit(self, x: Clouds) -> None:
        """Learn whatever `apply` needs from some training clouds, as they arrive at this step."""

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        """Yield each version of the clouds over which a prediction is averaged. Most steps have only one."""
        yield self.apply(x)


class Augmentation(Transform):
    """A random change. It needs a generator, so it belongs among the augmentations of training and in no pipeline."""


@dataclass
class EachCloud(Augmentation):
    """A user's function (cloud, rng) -> cloud as an augmentation. It is called with each cloud as an (n, C) array.

    Set `keep_rows` if the points have labels. A function that drops or reorders rows is then refused.
    """

    function: Callable[[Array, Generator], Array]
    keep_rows: bool = False
    is_order_checked: bool = field(default=False, init=False, repr=False)  # Only the first call checks it.

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        without_shared_channels = x.holding(x.points)
        before = without_shared_channels.clouds()
        if self.keep_rows and not self.is_order_checked:
            channels = x.spatial or list(range(len(x.points)))
            check_row_order(self._changed, max(before, key=len), channels)
            self.is_order_checked = True
        after = [self._changed(cloud, rng) for cloud in before]

        # A new row is taken to come from the old row at its place. A longer cloud goes round again.
        sizes = np.array([len(cloud) for cloud in after])
        old_rows = positions(sizes) % np.repeat(x.sizes, sizes)
        x = x.take(np.repeat(x.starts, sizes) + old_rows, x.every_set, sizes)
        return replace(x, points=np.ascontiguousarray(np.concatenate(after).T, x.dtype))

    def _changed(self, cloud: Array, rng: Generator) -> Array:
        """Call the function on a copy of one cloud, and check the shape of its result."""
        result = np.asarray(self.function(cloud.copy(), rng))
        shapes = f"but made {result.shape} of {cloud.shape}"
        keeps_channels = result.shape[1:] == cloud.shape[1:]
        if not keeps_channels or not len(result):
            raise MinstatsError(f"an augmentation must keep the channels and a point, {shapes}")
        if self.keep_rows and len(result) != len(cloud):
            raise MinstatsError(f"an augmentation must keep the points that have the labels, {shapes}")
        return result


def are_built_in(steps: Iterable[Transform]) -> bool:
    """Say whether all the steps are the library's own. A user's code may keep a state, so threads must not run it."""
    return all(kind.__module__.startswith("minstats.") and kind is not EachCloud for kind in map(type, steps))


def generator_for_points(rng: Generator) -> Generator:
    """Make a generator for numbers that are drawn for each point, so that their count changes no later draw.

    It is NumPy's on either backend. Each new generator of CuPy's would first set up thousands of states on the GPU.
    """
    return np.random.default_rng(int(rng.integers(2**32)))
