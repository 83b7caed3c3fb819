"""Choosing which of a cloud's points a net sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from minstats.core.backend import Array
from minstats.core.layout import Layout
from minstats.transforms.clouds import Clouds, positions
from minstats.transforms.standard_scores import location_and_scale, standardize
from minstats.transforms.transform import Transform, generator_for_points, learned

CHUNK = 1 << 15  # Points that are worked on at a time. No result depends on it.
USUAL_CHANNELS = 32  # In a chunk, a point with more channels counts as several.
SAMPLE_NUMBERS = 1 << 23  # The most numbers (points times channels) in a sample on which something is fitted or tried.
FEWEST_SAMPLED = 16  # However wide the sets, such a sample has so many points of each.


@lru_cache(64)
def fixed_uniform(count: int) -> Array:
    """Return so many numbers that are uniform in [0, 1), and always the same ones."""
    return np.random.default_rng(0).random(count)


def stratified(j: Array, k: Array, n: Array, u: Array, turn: Array = 0) -> Array:
    """Return the place of point j of a sample of k, which is drawn from n sorted points.

    The n points are cut into k equal ranges, and u in [0, 1) says how far into range j the point lies. Each `turn`
    moves on by one point, and goes round within the range. So no point is taken twice in a sample, and the k points
    cover the cloud more evenly than independent ones would.
    """
    start = j * n // k
    stop = (j + 1) * n // k
    width = stop - start
    offset = (u * width).astype(np.int64)
    return start + (offset + turn) % width


def thin(items: Array, most: int) -> Array:
    """Return at most `most` of the items, from all through them, and always the same ones."""
    count = len(items)
    if count <= most:
        return items
    return items[stratified(np.arange(most), most, count, fixed_uniform(most))]


def random_parts(items: Array, size: int) -> list[Array]:
    """Deal the items into parts of at most this size, always in the same way."""
    count = len(items)
    if not count:
        return []
    if count <= size:
        return [items]
    shuffled = np.random.default_rng(0).permutation(items)
    return np.array_split(shuffled, math.ceil(count / size))


def chunks(sizes: Array, channels: int, points: int = CHUNK) -> list[Array]:
    """Group consecutive sets into chunks of about so many points, or fewer if they are wide. Return their places."""
    numbers = sizes * max(channels, USUAL_CHANNELS)
    starts = np.cumsum(numbers) - numbers
    chunk_of_set = starts // (points * USUAL_CHANNELS)
    boundaries = np.flatnonzero(np.diff(chunk_of_set)) + 1
    return np.split(np.arange(len(sizes)), boundaries)


def affordable_points(sizes: Array, channels: int, most: int) -> int:
    """Return how many points a sample may take of each of these sets: `most`, or fewer if that is too many numbers."""
    while most > FEWEST_SAMPLED:
        numbers = np.minimum(sizes, most).sum() * channels
        if numbers <= SAMPLE_NUMBERS:
            break
        most = most * 7 // 8  # Small steps, so that little more is given up than must be.
    return most


def rare_in_sample(rare: Array, sizes: Array) -> Array:
    """Return how many of each set's rare points a sample of this size takes. They may fill half of it."""
    return np.minimum(rare, sizes // 2)


def sample(x: Clouds, sets: Array, sizes: Array, rng: Generator | None = None, turns: Array = 0) -> Clouds:
    """Draw a sample of each of these sets: its rare points, and then a `stratified` choice of its common ones.

    Without `rng` the sample is always the same, and each further turn takes the next point of every range.
    """
    xp = x.layout.xp
    layout = Layout(sizes, xp)
    total = layout.starts[-1]

    # For each set, k of its n common points are wanted. They follow the rare ones, in the cloud as in the sample.
    rare = rare_in_sample(x.rare[sets], sizes)
    k = sizes - rare
    n = x.sizes[sets] - rare
    start_in_cloud = rare + x.starts[sets]
    start_in_sample = rare + layout.starts[:-1]
    turn = np.broadcast_to(turns, sizes.shape)
    # The ranges differ in size. A random shift gives each point an equal chance.
    shift = rng.integers(n) if rng else np.zeros_like(sizes)

    # From here on, each name has a value for every point of the sample. One table makes one copy to a GPU.
    table = xp.asarray(np.array([k, n, start_in_cloud, start_in_sample, shift, turn]))
    k, n, start_in_cloud, start_in_sample, shift, turn = table.take(layout.owner, axis=1)

    j = xp.arange(total) - start_in_sample  # The point's range. It is negative at the rare points.
    if rng:
        drawn_on_host = generator_for_points(rng).random(total)
        u = xp.asarray(drawn_on_host)
    else:  # Range j has the same u in every set, so a sample does not depend on the other sets.
        u = fixed_uniform(int(sizes.max()))[j]
    among_common = (stratified(j, k, n, u, turn) + shift) % n
    columns = start_in_cloud + xp.where(j < 0, j, among_common)
    return x.take(columns, sets, sizes)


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

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        if x.sizes.max() <= self.points:
            return x
        return sample(x, x.every_set, np.minimum(x.sizes, self.points), rng, x.turn)

    def variants(self, x: Clouds) -> Iterator[Clouds]:
        sizes = np.minimum(x.sizes, self.points)
        if self.cover:  # Each turn takes the next point of every range, so the widest range says how many it needs.
            rare = rare_in_sample(x.rare, sizes)
            samples_per_set = np.ceil((x.sizes - rare) / (sizes - rare)).astype(int)
        else:
            samples_per_set = np.ones_like(sizes)
        sets = np.repeat(x.every_set, samples_per_set)
        sizes = sizes[sets]
        turns = positions(samples_per_set)
        for chunk in chunks(sizes, len(x.points)):
            yield sample(x, sets[chunk], sizes[chunk], turns=turns[chunk])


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

    def apply(self, x: Clouds, rng: Generator | None = None) -> Clouds:
        count = max(2, self.points // self.one_in)
        is_rare = np.zeros_like(x.inlier)
        if self.points >= 4 * count:  # The two kinds of rare point must fit in half a sample.
            for i in np.flatnonzero(x.sizes > self.points):
                own = x.span(i)
                is_rare[own.start + self._rarest(x.points[:, own], count)] = True
        rare_first = x.sorted_by(~is_rare)
        return replace(rare_first, rare=x.count(is_rare))

    def _rarest(self, cloud: Array, count: int) -> Array:
        """Return the places of a cloud's `count` most extreme points, and of its `count` most isolated ones."""
        z = standardize(cloud, self.scaling, self.tail).T.astype(np.float32)
        references = thin(z, self.references)
        median = np.median(references, axis=0)
        scores_by_part = []
        for part in np.array_split(z, math.ceil(len(z) / CHUNK)):
            extremity = abs(part - median).max(axis=1)
            scores_by_part.append([extremity, isolation(part, references)])
        scores = np.hstack(scores_by_part)  # (2, points)
        highest = np.argpartition(-scores, count, axis=1)[:, :count]
        return highest.ravel()


def isolation(points: Array, references: Array) -> Array:
    """Return the squared distance from each point, a row, to the second nearest of the reference points."""
    # |p - r|^2 = |p|^2 - 2 p . r + |r|^2
    squares = (points**2).sum(axis=1, keepdims=True) - 2 * points @ references.T
    squares += (references**2).sum(axis=1)
    nearest = squares.argmin(axis=1)
    squares[np.arange(len(points)), nearest] = np.inf
    return squares.min(axis=1)
