"""Checked clouds, with all that is known of each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.data.columns.labels import content
from minstats.transforms.cleaning import sorted_order

PER_SET = (
    *("clouds", "labels", "names", "groups", "weights", "categories"),
    *("counts", "tiles", "places", "fingerprints", "origins"),
)


@dataclass(frozen=True)
class Examples:
    clouds: list[Array]
    labels: Any  # As the user gave them, or None at prediction.
    names: list[str]
    groups: Array  # Each set's group, by number.
    weights: Array
    categories: Array | None
    counts: Array  # The number of points, without any missing returns that the model leaves out.
    tiles: Array  # For a scene, the width of the tiles in which it is labelled. For any other cloud, 0.
    places: Array  # Among the sets that the user gave or, for a tile, among the tiles.
    fingerprints: Array  # Only labelled sets have them.
    origins: Array  # For a tile, the fingerprint of its scene. For any other set, its own.
    channels: tuple[str, ...] | None = None
    known_categories: Array | None = None

    @staticmethod
    def of(clouds: list[Array], labels: Any, names: list[str], **known: Any) -> "Examples":
        """Unless more is known, each set is a group of its own, with the weight 1."""
        count, sizes = len(clouds), np.array([len(cloud) for cloud in clouds])
        hashes = None if labels is None else fingerprints(clouds)
        usual: dict[str, Any] = {
            "groups": np.arange(count),
            "weights": np.ones(count),
            "categories": None,
            "counts": sizes,
            "tiles": np.zeros(count),
            "places": np.arange(count),
            "fingerprints": hashes,
            "origins": hashes,
        }
        return Examples(clouds, labels, names, **usual | known)

    def __len__(self) -> int:
        return len(self.clouds)

    def take(self, indices: Sequence[int] | Array) -> Self:
        """The sets with these numbers, or under this mask."""
        rows = np.arange(len(self))[indices]

        def pick(values: Any) -> Any:
            return [values[i] for i in rows] if isinstance(values, list) else None if values is None else values[rows]

        return replace(self, **{name: pick(getattr(self, name)) for name in PER_SET})

    def with_clouds(self, clouds: list[Array], labels: Any = None) -> Self:
        """With another cloud, such as a tile, in the place of each."""
        counts = np.array([len(cloud) for cloud in clouds])
        return replace(self, clouds=clouds, labels=labels, counts=counts, tiles=np.zeros(len(clouds)))

    def category_codes(self) -> Array:
        if self.known_categories is None or self.categories is None:
            return np.zeros(len(self), int)
        return np.searchsorted(self.known_categories, self.categories)


def fingerprints(clouds: Sequence[Array]) -> Array:
    """A hash of each set. Sets with the same points, in any order and either precision, have the same one."""
    hashes = []
    for cloud in clouds:
        x = cloud[sorted_order(cloud.T)]
        largest = max(-float(x.min()), float(x.max()))
        # float32 would make one of different shapes at a survey's coordinates. Adding 0 turns -0 into 0.
        fits_float32 = 1e-30 < largest < min(1e30, 1e4 * float(np.ptp(x[:: len(x) // 16 + 1, 0])))
        hashes.append(hashlib.sha256(np.add(x, 0.0, dtype="<f4" if fits_float32 else "<f8", order="C").data).digest())
    return np.frombuffer(b"".join(digest[:8] for digest in hashes), "<i8")


def digest(*splits: Examples | None) -> str:
    """A hash of all that training can tell apart in these sets. Their names are left out, so files may be moved."""
    result = hashlib.sha256()
    for data in filter(None, splits):
        pairs = zip(data.labels, data.clouds, strict=True)
        labels = [y[sorted_order(x.T)] for y, x in pairs] if isinstance(data.labels, list) else [data.labels]
        weights = [data.weights] if np.ptp(data.weights) else []
        places = [data.places] if data.places[-1] >= len(data) else []  # Sets of weight 0 left gaps.
        groups = np.array(data.groups, float)
        for array in (data.fingerprints, data.category_codes(), groups, *labels, *weights, *places):
            result.update(content(array))
        result.update(ascii((len(data), data.channels, np.asarray(data.known_categories).tolist())).encode())
    return result.hexdigest()
