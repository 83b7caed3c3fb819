"""Where a cloud lies and how large it is, leaving aside missing returns and stray points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minstats.core.backend import Array
from minstats.training.sampling import canonical_order, thin


def spatial_channels(channels: Sequence[str] | None, count: int) -> list[int]:
    """The coordinates: the channels named x, y and z, or without names the first three."""
    if channels is None:
        return list(range(min(count, 3)))
    names = [name.lower() for name in channels]
    return [names.index(axis) for axis in "xyz" if axis in names] if "x" in names and "y" in names else []


def missing_returns(xyz: Array) -> Array:
    """A mask of the points (axes, n) at exactly 0, if they are repeated far more than any other, unlike counts."""
    zero = ~xyz.any(axis=0)
    if len(xyz) < 2 or zero.sum() < 2 or zero.all():
        return np.zeros_like(zero)
    others = thin(np.flatnonzero(~zero), 4096)
    repeats = np.unique(xyz[:, others], axis=1, return_counts=True)[1].max() - 1
    return zero & (zero.sum() > 4 * repeats * (~zero).sum() / len(others))


def outlier_distance(distances: Array) -> float:
    """The distance from a cloud's centre beyond which its points are strays."""
    d, n = np.sort(distances), len(distances)
    if n < 16:  # In a handful of points, none is a stray.
        return math.inf
    i, few = np.arange(3 * n // 4 - 1, n - 1), (n - 1) * 95 // 100
    here, gap = d[i], d[i + 1] - d[i]
    # The body may end where the outermost 5% lie three times as far out as the rest, or behind a gap that is
    # wide both for the cloud and for the spacing of the points before it. A tail that only thins out has none.
    ends = (i >= few) & ((d[i + 1] > 3 * d[few]) | (gap > np.maximum(0.15 * here, 3 * (here - d[i - 5]))))
    ends |= gap > 30 * here  # Up to a quarter may be placeholders, such as -9999.
    ends &= here > 0
    return float(here[ends.argmax()]) if ends.any() else math.inf


@dataclass
class Pose:
    order: Array  # All the rows, in canonical order.
    present: Array  # The same without missing returns.
    body: Array  # And without strays.
    centre: Array
    radius: float
    tile: float = 0  # For a scene, the width of its tiles. The rest then describes one of those.

    @staticmethod
    def of(cloud: Array, spatial: list[int], zeros: str = "missing") -> "Pose":
        order = present = canonical_order(cloud).astype(np.int32)
        xyz = cloud.T[spatial].take(order, axis=1).astype(np.float64, copy=False)
        if zeros == "missing" and (missing := missing_returns(xyz)).any():
            present, xyz = order[~missing], xyz[:, ~missing]
        body, centre = present, np.sort(xyz)[:, len(present) // 2].copy()
        xyz -= centre[:, None]
        # Far strays cannot move the median. With them gone, the mean is a more exact centre for finding near ones.
        for _ in range(2):
            distances = np.sqrt(np.einsum("cn,cn->n", xyz, xyz))
            if not (inside := distances <= outlier_distance(distances)).all():
                body, xyz = body[inside], xyz[:, inside]
            offset = xyz.sum(axis=1) / len(body)
            xyz -= offset[:, None]
            centre += offset
        return Pose(order, present, body, centre, math.sqrt(np.einsum("cn,cn->n", xyz, xyz).max()))

    @property
    def size(self) -> float:
        return math.log(self.radius) if self.radius else math.nan

    @property
    def has_missing(self) -> bool:
        return len(self.present) < len(self.order)
