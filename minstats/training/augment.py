"""Random changes to a training batch. "resample" and "jitter" leave the label of a sampled shape as it is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module
from minstats.core.layout import Layout
from minstats.core.module import Module
from minstats.errors import MinstatsError
from minstats.training.preprocess import Preprocessor

SAFE = ("resample", "jitter")
ROUGH = ("clutter", "uneven")  # These need `views`.
GEOMETRIC = ("rotate", "mirror", "scale", "stretch", "tilt", "shift")
FEWEST_POINTS = 16  # Resampling goes no lower: with few points, each is part of the shape.


def as_augmentations(choice: Any) -> tuple[str, ...]:
    """Names from a list or a string with commas. None means "auto"."""
    if choice is None or isinstance(choice, bool):
        choice = "none" if choice is False else "auto"
    names = [name.strip() for name in choice.split(",")] if isinstance(choice, str) else list(choice)
    if unknown := [name for name in names if name not in (*SAFE, *ROUGH, *GEOMETRIC, "auto", "none")]:
        raise MinstatsError(
            f"unknown augmentation {unknown[0]!r}: choose none, auto, or any of {', '.join(SAFE + ROUGH + GEOMETRIC)}"
        )
    return tuple(name for name in ("auto", *SAFE, *ROUGH, *GEOMETRIC) if name in names)


def check_augmentations(choice: Any, spatial: list[int]) -> None:
    if len(spatial) < 2 and (geometric := [name for name in as_augmentations(choice) if name in ROUGH + GEOMETRIC]):
        raise MinstatsError(f"{geometric[0]} needs the coordinates x and y, and these sets have none")


def safe_augmentations(choice: Any, preprocessor: Preprocessor, net: Module, are_shapes: bool) -> tuple[str, ...]:
    """The names, with "auto" replaced by those that cannot change this model's labels."""
    names = set(as_augmentations(choice))
    choices = preprocessor.choices
    if "auto" in names and not choices.every_point:
        names |= set(SAFE)
        # These change how the points are shared out, which for a distribution or for zeros may be the label.
        if are_shapes and choices.neighbours and choices.normalize != "none" and choices.zeros != "keep":
            names |= set(ROUGH)
    if "auto" in names and choices.orientation == "upright":
        names.add("rotate")  # But no mirror: no trial shows whether handedness matters.
        names -= {"jitter"} - set(as_augmentations(choice))  # In a survey, heights of a few centimetres tell.
    if "clutter" in names and choices.normalize == "none":
        raise MinstatsError("clutter is put into a cloud's unit sphere, so it needs a normalize other than none")
    if not preprocessor.spatial:
        names.discard("jitter")
    if any(s.name == "sum" for layer in net.modules().values() for s in getattr(layer, "statistics", ())):
        names.discard("resample")  # It would change the sum.
    return tuple(name for name in SAFE + ROUGH + GEOMETRIC if name in names)


def resampled(sizes: Array, rng: np.random.Generator) -> Array:
    """The sizes, times one factor from a quarter to 1."""
    return np.maximum(np.multiply(sizes, 4 ** -rng.random()).astype(int), np.minimum(sizes, FEWEST_POINTS))


def rotations(angles: Array, i: int, j: int, dimensions: int) -> Array:
    """A matrix for each angle, which turns axis i toward axis j."""
    matrices = np.tile(np.eye(dimensions), (len(angles), 1, 1))
    matrices[:, i, i] = matrices[:, j, j] = np.cos(angles)
    matrices[:, j, i], matrices[:, i, j] = np.sin(angles), -np.sin(angles)
    return matrices


@dataclass
class Augmenter:
    names: tuple[str, ...]
    spatial: list[int]  # The channels of x, y and perhaps z.
    normals: list[int]  # Those of nx, ny and nz, which must turn with the surface.
    up: int
    scaling: Array  # The (location, scale) that standardised each channel.
    spread: Array  # Each channel's usual standard deviation within a cloud, standardised.

    @staticmethod
    def of(
        names: tuple[str, ...], preprocessor: Preprocessor, channels: tuple[str, ...] | None, up: str
    ) -> "Augmenter":
        spatial, known = preprocessor.spatial, channels or ()
        wanted = ("nx", "ny", "nz")[: len(spatial)]
        normals = [known.index(name) for name in wanted] if set(wanted) <= set(known) else []
        return Augmenter(names, spatial, normals, "xyz".index(up), preprocessor.point_scaling, preprocessor.spread)

    def sizes(self, sizes: Array, rng: np.random.Generator) -> Array:
        """A new size for each batch, so that the net learns to ignore density."""
        return resampled(sizes, rng) if "resample" in self.names else sizes

    def matrices(self, count: int, rng: np.random.Generator) -> Array:
        """One linear map of space for each set."""
        d = len(self.spatial)
        horizontal = [axis for axis in range(d) if axis != self.up]
        maps = np.tile(np.eye(d), (count, 1, 1))
        if "mirror" in self.names:  # Left and right, never up and down.
            maps[:, horizontal[0], horizontal[0]] = rng.choice([-1, 1], count)
        if "stretch" in self.names:
            maps *= 1.2 ** rng.uniform(-1, 1, (count, d, 1))
        if "scale" in self.names:
            maps *= 1.15 ** rng.uniform(-1, 1, (count, 1, 1))
        if "tilt" in self.names:  # By about 7 degrees in each plane.
            for i, j in [(0, 1), (0, 2), (1, 2)][: 1 if d == 2 else 3]:
                maps = rotations(rng.normal(0, 0.12, count), i, j, d) @ maps
        if "rotate" in self.names:  # About the up axis; a flat cloud turns in its plane.
            i, j = horizontal if d == 3 else (0, 1)
            maps = rotations(rng.uniform(0, 2 * np.pi, count), i, j, d) @ maps
        return maps

    def apply(self, points: Array, layout: Layout, rng: np.random.Generator, noise: Any, jitter: Any = 1) -> None:
        """Change (channels, points) in place. `rng` draws for each set, and `noise`, on the device, for each point."""
        xp, (location, scale) = array_module(points), self.scaling

        def device(values: Array) -> Array:
            return xp.asarray(np.asarray(values, points.dtype))

        def mapped(maps: Array, x: Array) -> Array:
            return (device(maps.transpose(1, 2, 0)).take(layout.owner, axis=2) * x).sum(axis=1)

        if not self.spatial:
            return
        spatial, spread = xp.asarray(np.array(self.spatial)), self.spread[self.spatial, None]
        xyz = points[spatial]
        if set(self.names) & set(GEOMETRIC):
            maps, units = self.matrices(len(layout), rng), scale[self.spatial]
            xyz = mapped(maps * units / units[:, None], xyz)  # Each axis was standardised on its own.
            if self.normals:
                normals = xp.asarray(np.array(self.normals))
                at, unit = device(location[self.normals, None]), device(scale[self.normals, None])
                turned = mapped(np.linalg.inv(maps).transpose(0, 2, 1), points[normals] * unit + at)
                points[normals] = (turned / xp.sqrt((turned * turned).sum(axis=0) + 1e-12) - at) / unit
        if "shift" in self.names:
            xyz += device(rng.uniform(-0.2, 0.2, (len(spread), len(layout))) * spread).take(layout.owner, axis=1)
        if "jitter" in self.names:  # About 0.01 of a shape's radius.
            xyz += noise.standard_normal(xyz.shape, dtype=xyz.dtype) * device(0.03 * spread * jitter)
        points[spatial] = xyz
