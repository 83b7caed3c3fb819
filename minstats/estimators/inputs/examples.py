"""Checked clouds, with all that is known of each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.data.columns.labels import bytes_for_hashing
from minstats.transforms.cleaning import sorted_order

FIELDS_OF_ALL_SETS = ("channels", "known_categories")  # Every other field of `Examples` has an entry for each set.

# A cloud is hashed in float32 only if that can hold it: its values lie in this range, and not too far from the origin
# for its extent. At a survey's coordinates, float32 would round different shapes to the same one.
FLOAT32_RANGE = (1e-30, 1e30)
MOST_EXTENTS_FROM_ORIGIN = 1e4
EXTENT_POINTS = 16  # The extent is judged from about so many points.


@dataclass(frozen=True)
class Examples:
    """Some sets, with their labels and all else that is known of each."""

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
        count = len(clouds)
        hashes = None if labels is None else fingerprints(clouds)
        usual: dict[str, Any] = {
            "groups": np.arange(count),
            "weights": np.ones(count),
            "categories": None,
            "counts": sizes_of(clouds),
            "tiles": np.zeros(count),
            "places": np.arange(count),
            "fingerprints": hashes,
            "origins": hashes,
        }
        return Examples(clouds, labels, names, **(usual | known))

    def __len__(self) -> int:
        return len(self.clouds)

    def take(self, indices: Sequence[int] | Array) -> Self:
        """Return the sets with these numbers, or under this mask."""
        rows = np.arange(len(self))[indices]
        taken: dict[str, Any] = {}
        for name, values in vars(self).items():
            if values is not None and name not in FIELDS_OF_ALL_SETS:
                taken[name] = [values[row] for row in rows] if isinstance(values, list) else values[rows]
        return replace(self, **taken)

    def with_clouds(self, clouds: list[Array], labels: Any = None) -> Self:
        """Return the examples with another cloud, such as a tile, in the place of each."""
        return replace(self, clouds=clouds, labels=labels, counts=sizes_of(clouds), tiles=np.zeros(len(clouds)))

    def category_codes(self) -> Array:
        """Return the place of each set's category among the known ones. Without categories, it is 0."""
        if self.known_categories is None or self.categories is None:
            return np.zeros(len(self), int)
        return np.searchsorted(self.known_categories, self.categories)


def sizes_of(clouds: Sequence[Array]) -> Array:
    return np.array([len(cloud) for cloud in clouds])


def fingerprints(clouds: Sequence[Array]) -> Array:
    """Return a 64-bit hash of each set. The same points, in any order and either precision, give the same one."""
    hashes = []
    for cloud in clouds:
        points = cloud[sorted_order(cloud.T)]
        dtype = "<f4" if fits_float32(points) else "<f8"
        canonical = np.add(points, 0.0, dtype=dtype, order="C")  # Adding 0 turns -0 into 0.
        hashes.append(hashlib.sha256(canonical.data).digest()[:8])
    return np.frombuffer(b"".join(hashes), "<i8")


def fits_float32(points: Array) -> bool:
    """Say whether these sorted points keep their shape in float32."""
    largest = max(-float(points.min()), float(points.max()))
    stride = len(points) // EXTENT_POINTS + 1
    extent = float(np.ptp(points[::stride, 0]))
    low, high = FLOAT32_RANGE
    return low < largest < min(high, MOST_EXTENTS_FROM_ORIGIN * extent)


def digest(*splits: Examples | None) -> str:
    """Hash all that training can tell apart in these sets. Their names are left out, so files may be moved."""
    result = hashlib.sha256()
    for data in filter(None, splits):  # A split that is None or has no sets is skipped.
        arrays = [data.fingerprints, data.category_codes(), np.array(data.groups, float)]
        if isinstance(data.labels, list):  # A segmenter's labels are put in the order of the sorted points.
            arrays += [labels[sorted_order(cloud.T)] for labels, cloud in zip(data.labels, data.clouds, strict=True)]
        else:
            arrays.append(data.labels)
        if np.ptp(data.weights):  # Equal weights are the same as none.
            arrays.append(data.weights)
        if data.places[-1] >= len(data):  # Sets of weight 0 left gaps.
            arrays.append(data.places)
        for array in arrays:
            result.update(bytes_for_hashing(array))
        outline = (len(data), data.channels, np.asarray(data.known_categories).tolist())
        result.update(ascii(outline).encode())
    return result.hexdigest()
