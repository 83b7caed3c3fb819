"""Choosing which of a cloud's points a net sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.layout import Layout
from minstats.transforms.clouds import Clouds
from minstats.transforms.standard_scores import location_and_scale, standardize
from minstats.transforms.transform import Transform, generator_for_points, learned

CHUNK = 1 << 15  # Points that are worked on at a time. No result depends on it.
USUAL_CHANNELS = 32  # In a chunk, a point with more channels counts as several.
SAMPLE_NUMBERS = 1 << 23  # A sample of the data, on which something is fitted or tried, has about so many at most.
FEWEST_SAMPLED = 16  # However wide the sets, such a sample has so many points of each.


@lru_cache(64)
def fixed_uniform(count: int) -> Array:
    return np.random.default_rng(0).random(count)


def stratified(j: Array, k: Array, n: Array, u: Array, turn: Array = 0) -> Array:
    """Cut n sorted points into k equal ranges, and take the point at the share u of range j, or `turn` points on.

    No point is taken twice, and the k points cover the cloud more evenly than independent ones would.
    """
    start = j * n // k
    width = (j + 1) * n // k - start
    return start + ((u * width).astype(np.int64) + turn) % width


def thin(items: Array, most: int) -> Array:
    """At most `most` of the items, from all through them, and always the same ones."""
    return items if len(items) <= most else items[stratified(np.arange(most), most, len(items), fixed_uniform(most))]


def random_parts(items: Array, size: int) -> list[Array]:
    """The items dealt into parts of at most this size, always in the same way."""
    if len(items) <= size:
        return [items] if len(items) else []
    return np.array_split(np.random.default_rng(0).permutation(items), math.ceil(len(items) / size))


def chunks(sizes: Array, channels: int, points: int = CHUNK) -> list[Array]:
    """The places of consecutive sets, with about so many points between them, or fewer if they have many channels."""
    numbers = sizes * max(channels, USUAL_CHANNELS)
    starts = np.cumsum(numbers) - numbers
    chunk_of_set = starts // (points * USUAL_CHANNELS)
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(chunk_of_set)) + 1)


def affordable_points(sizes: Array, channels: int, most: int) -> int:
    """Return how many points a sample may take of each of these sets: `most`, or fewer if that is too many numbers."""
    while most > FEWEST_SAMPLED and np.minimum(sizes, most).sum() * channels > SAMPLE_NUMBERS:
        most = most * 7 // 8
    return most


def sample(x: Clouds, sets: Array, sizes: Array, rng: Any = None, turns: Array = 0) -> Clouds:
    """A stratified sample of each of these sets, with its rare points first. Without `rng` it is always the same."""
    layout, xp = Layout(sizes, x.layout.xp), x.layout.xp
    rare = np.minimum(x.rare[sets], sizes // 2)
    others, zeros = x.sizes[sets] - rare, np.zeros_like(sizes)
    shift = rng.integers(others) if rng else zeros  # The ranges differ in size. This gives each point an equal chance.
    table = [layout.starts[:-1], rare, sizes - rare, others, shift, x.starts[sets], zeros + turns]
    first, rare, k, n, shift, start, turn = xp.asarray(np.array(table)).take(layout.owner, axis=1)
    j = xp.arange(len(k)) - first - rare  # It is negative at the rare points.
    u = xp.asarray(generator_for_points(rng).random(len(k))) if rng else fixed_uniform(int(sizes.max()))[j]
    return x.take(start + rare + xp.where(j < 0, j, (stratified(j, k, n, u, turn) + shift) % n), sets, sizes)


@dataclass
class Sample(Transform):
    """Take at most so many points of each cloud.

    The sorted points are cut into that many equal ranges, and one is taken from each. The max and the high moments grow
    with the number of points, so a net should meet sets of the size that it trained on.

    Parameters
    ----------
    points : int
        The size of a sample. A smaller cloud stays whole.
    cover : bool
        Whether a prediction is averaged over samples that between them have every point, or rests on one sample.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> clouds = [np.random.default_rng(0).normal(size=(n, 3)) for n in (1000, 20)]
    >>> T.Compose([T.Sort(), T.Sample(64)]).fit(clouds)(clouds).sizes.tolist()
    [64, 20]
    """

    points: int
    cover: bool = True
    after_augmenting = on_device = True

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        if x.sizes.max() <= self.points:
            return x
        return sample(x, np.arange(len(x)), np.minimum(x.sizes, self.points), rng, x.turn)

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        sizes = np.minimum(x.sizes, self.points)
        rare = np.minimum(x.rare, sizes // 2)
        counts = np.ceil((x.sizes - rare) / (sizes - rare)).astype(int) if self.cover else np.ones_like(sizes)
        sets, turns = np.repeat(np.arange(len(x)), counts), np.concatenate(list(map(np.arange, counts)))
        for some in chunks(sizes[sets], len(x.points)):  # Each further sample takes the next point of every range.
            yield sample(x, sets[some], sizes[sets[some]], turns=turns[some])


@dataclass
class RarePoints(Transform):
    """Have every sample of a cloud include its most extreme and its most isolated points.

    The channels are standardised first. A point is extreme if any of its channels is far from that channel's median. It
    is isolated if it is far from the second nearest of some reference points; the nearest may be the point itself.

    Parameters
    ----------
    points : int
        The size of the samples. A smaller cloud is seen whole, and needs no such care.
    one_in : int
        One point in so many of a sample, and at least two, are kept for each of the two reasons.
    references : int
        How many reference points there are.
    tail : float
        As in `Standardize`.

    Examples
    --------
    >>> from minstats import transforms as T
    >>> cloud = np.random.default_rng(0).normal(size=(5000, 3))
    >>> cloud[123] = 9
    >>> pipeline = T.Compose([T.RarePoints(64), T.Sample(64)]).fit([cloud])
    >>> 123 in pipeline([cloud]).rows
    True
    """

    points: int
    one_in: int = 128
    references: int = 64
    tail: float = 6
    scaling: Array = learned()
    whole_cloud = True

    def fit(self, x: Clouds) -> None:
        self.scaling = location_and_scale(x.points)

    def apply(self, x: Clouds, rng: Any = None) -> Clouds:
        is_common, count = np.ones_like(x.inlier), max(2, self.points // self.one_in)
        for i in np.flatnonzero((x.sizes > self.points) & (self.points >= 4 * count)):
            start, stop = x.layout.starts[i : i + 2]
            is_common[start + self._rarest(x.points[:, start:stop], count)] = False
        return replace(x.reordered(np.lexsort([is_common, x.layout.owner])), rare=x.count(~is_common))

    def _rarest(self, cloud: Array, count: int) -> Array:
        z = standardize(cloud, self.scaling, self.tail).T.astype(np.float32)
        references = thin(z, self.references)
        middle, scores = np.median(references, axis=0), []
        for part in np.array_split(z, math.ceil(len(z) / CHUNK)):
            squares = (part * part).sum(axis=1)[:, None] - 2 * part @ references.T + (references**2).sum(axis=1)
            squares[np.arange(len(part)), squares.argmin(axis=1)] = np.inf
            scores.append([abs(part - middle).max(axis=1), squares.min(axis=1)])
        return np.argpartition(-np.hstack(scores), count, axis=1)[:, :count].ravel()
