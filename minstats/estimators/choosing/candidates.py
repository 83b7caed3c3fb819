"""The pipelines that are worth trying on some data: one to start from for each kind of set, and changes to it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.pooling import statistics
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import OPTIONS, Choices
from minstats.estimators.choosing.pipelines import GEOMETRIC, as_augmentations
from minstats.estimators.fitting.split import hold_out, shuffled_groups
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.transforms.augmentations import FEWEST_POINTS
from minstats.transforms.clouds import channels_named
from minstats.transforms.compose import SAMPLED_POINTS
from minstats.transforms.sampling import affordable_points

USUAL_POINTS = 512
STARTS = {
    "shapes": Choices("shapes", "shape", "axes", "sample", points=128, neighbours=(12, 40)),
    "molecules": Choices("molecules", "shape+size", "none", "whole", USUAL_POINTS, neighbours=(1, 2, 3, 4, 6, 10)),
    "table": Choices("table", "none", "keep", "sample", USUAL_POINTS, neighbours=(), coordinates=0),
    "scenes": Choices("scenes", "shape", "upright", "sample", USUAL_POINTS, neighbours=(8, 32), heights=True),
}
TRIAL_SETS, TRIAL_POINTS = 600, 500_000
LITTLE_DATA = 1000  # With fewer points in all, a net overfits the channels of their neighbourhoods.
NOISE = 0.005  # Clouds that differ by less than this share of their radius were normalised already.
SAME_RANGE = 0.1  # The ends of a sample differ by about this share of its range by chance.
MAP = 10  # Clouds that lie this many radii apart are places on a map.


def trial_sets(task: Task, data: Examples) -> tuple[Examples, T.Clouds]:
    """Some of the sets, and those packed and sorted. Of a large one, a sample with its rarest points will do."""
    most = np.clip(TRIAL_POINTS // data.counts.clip(max=2 * SAMPLED_POINTS).mean(), 100, TRIAL_SETS)
    if len(data) > most:
        data = data.take(hold_out(task.strata(data), shuffled_groups(np.arange(len(data))), most / len(data)))
    pipeline = T.Compose([T.Sort()], coordinates=0)
    points = affordable_points(data.counts, data.clouds[0].shape[1], 2 * SAMPLED_POINTS)
    if data.counts.max() > points:
        pipeline.steps = [T.Sort(), T.RarePoints(points, one_in=max(points // 8, 8))]
    x = pipeline.fit(data.clouds, None, data.categories).prepare(data.clouds, data.categories, points)
    if task.per_point:  # From here on, a point's row is its place in its sample.
        labels = [own[rows] for own, rows in zip(data.labels, np.split(x.rows, x.starts[1:]), strict=True)]
        data, x = replace(data, labels=labels), replace(x, rows=T.clouds.positions(x.sizes))
    return data, replace(x, rare=0 * x.rare)


def range_varies(x: T.Clouds, channel: int) -> bool:
    """Return whether a channel's ends differ from set to set. Those of a pixel's brightness do not."""
    lowest, highest = statistics(x.holding(x.points[[channel]]), "min,max")[:, :, 0].T
    return bool(max(lowest.std(), highest.std()) > SAME_RANGE * np.median(highest - lowest))


class Candidates:
    """Whatever the user has set is the same in all of them."""

    def __init__(self, settings: Settings, task: Task, data: Examples, clouds: T.Clouds) -> None:
        self.settings, self.task, self.data, self.counts = settings, task, data, clouds.counts
        self.given: dict[str, Any] = {name: v for name in OPTIONS if (v := getattr(settings, name)) != "auto"}
        self.given |= {"points": settings.points} if settings.points else {}
        self.given |= {} if (sizes := settings.neighbour_sizes()) is None else {"neighbours": sizes}
        self.spatial = channels_named(data.channels, "xyz") if data.channels else list(range(len(clouds.names))[:3])
        self.needs_plane = bool(self.given.get("neighbours")) or self.given.get("orientation", "keep") != "keep"
        augment = {name for name in as_augmentations(settings.augment) if isinstance(name, str)}
        is_geometric = self.needs_plane or augment & GEOMETRIC or settings.up or "shape" in settings.normalize
        self.is_open = not (data.channels or is_geometric)  # Whether it is still unknown which are the coordinates.

        x = T.MissingReturns().apply(replace(clouds, spatial=self.spatial))
        self.has_zeros, self.counts_vary = len(x.rows) < len(clouds.rows), np.ptp(self.counts) + np.ptp(x.counts) > 0
        self.third_range_varies = len(self.spatial) > 2 and range_varies(x, self.spatial[2])
        (log := T.LogScale()).fit(replace(x, spatial=self.spatial if data.channels else []))
        x = T.UnitSphere().apply(T.Strays().apply(x))
        self.has_heavy_tails, noise = bool(log.channels), NOISE * np.median(x.radius)
        self.sizes_vary, self.places_vary = np.ptp(x.radius) > noise, np.ptp(x.centre, axis=0).max(initial=0) > noise
        self.is_map = bool(data.channels) and np.linalg.norm(x.centre.std(axis=0)) > MAP * x.radius.mean() > 0

    def starts(self) -> Iterator[Choices]:
        """One for each kind of set that the data and the settings fit."""
        d, given = len(self.spatial), self.given
        if d < 2 and (self.needs_plane or given.get("kind") in ("molecules", "scenes")):
            raise MinstatsError(
                "neighbours, orientation and that kind need the coordinates x and y: these sets have none"
            )
        if given.get("orientation") == "none" and not given.get("neighbours", True):
            raise MinstatsError("with orientation none, the net knows the shape from neighbours alone: there are none")
        fits = {
            "shapes": d > 0,
            "molecules": d > 1
            and np.median(self.counts) < USUAL_POINTS / 2
            and bool(self.start("molecules").neighbours),
            "table": not d or self.is_open,
        }
        yield from map(self.start, [given["kind"]] if "kind" in given else [kind for kind in fits if fits[kind]])

    def start(self, kind: str) -> Choices:
        start, d = STARTS[kind], 0 if kind == "table" else len(self.spatial)
        has_neighbours = d > 1 and self.settings.net == "small" and self.counts.sum() >= LITTLE_DATA
        if self.task.per_point and kind == "shapes":
            start = replace(start, neighbours=STARTS["scenes"].neighbours, points=USUAL_POINTS // 2)
        if not self.given.get("neighbours", has_neighbours or self.given.get("orientation") == "none"):
            start = replace(
                start, neighbours=(), points=USUAL_POINTS, orientation=start.orientation.replace("none", "axes")
            )
        if kind == "shapes" and not self.task.per_point:
            # A sample's max, moments and neighbourhoods betray its size, so this is a size that nearly all sets have.
            common = max(int(np.quantile(self.counts, 0.1)), 64)
            start = replace(start, points=min(start.points, common), view=min(start.view, common))
        start = replace(start, coordinates=d, orientation=start.orientation if d > 1 else "keep")
        start = replace(start, heights=start.heights and d > 2)
        start = replace(start, kernel="blend" if self.settings.net == "small" else "none")
        start = replace(start, **self.given)
        return start if d else replace(start, normalize="none")

    def changes(self) -> list[Callable[[Choices], Iterator[Choices]]]:
        """For each choice that is left open, a function that gives some choices with its other values."""
        names = ("zeros", "log", "orientation", "rare_points", "count", "normalize", "coordinates", "points", "view")
        changes: list[Any] = [partial(self._changed, name) for name in names if name not in self.given]
        return changes if "count" in self.given else [*changes, self._totals]

    def moot(self, choices: Choices) -> tuple[str, ...]:
        """Return the choices that the user left open, and that make no difference on this data."""
        matters = {
            "normalize": choices.coordinates > 0,
            "orientation": choices.coordinates > 1,
            "zeros": choices.coordinates > 1 and self.has_zeros,
            "coordinates": self.is_open,
            "log": self.has_heavy_tails,
            "count": self.counts_vary,
            "points": self.counts.max() > choices.points,
        }
        return tuple(name for name in matters if not matters[name] and name not in self.given)

    def _changed(self, name: str, choices: Choices) -> Iterator[Choices]:
        d, largest, start = choices.coordinates, self.counts.max(), self.start(choices.kind)
        orientations = ["upright"] if choices.kind == "scenes" else [start.orientation, "axes", *["upright"] * (d > 2)]
        more_points = [n for n in (USUAL_POINTS, SAMPLED_POINTS) if largest > max(n / 8, start.points)]
        values: dict[str, Any] = {
            "zeros": OPTIONS["zeros"] if self.has_zeros and d > 1 else [],
            "log": OPTIONS["log"] if self.has_heavy_tails else [],
            "orientation": [*orientations, "keep"] if d > 1 else [],
            "coordinates": [2, 3] if len(self.spatial) > 2 and d and self.is_open else [],
            "rare_points": OPTIONS["rare_points"]
            if choices.kind != "molecules" and (d or largest > FEWEST_POINTS)
            else [],
            "count": [v for v in OPTIONS["count"] if self.counts_vary and (self.task.has_totals or "total" not in v)],
            "normalize": filter(partial(self._may_normalize, choices), OPTIONS["normalize"]) if d else [],
            "points": [] if self.task.per_point else [start.points, *more_points],
            "view": [start.view, SAMPLED_POINTS] if choices.neighbours and largest > 2 * start.view else [],
        }
        choices = replace(choices, totals=()) if name == "count" else choices
        return (replace(choices, **{name: value}) for value in values[name])

    def _may_normalize(self, choices: Choices, value: str) -> bool:
        """Whether what the net would be told varies at all. Unnamed channels whose place matters are a table."""
        may_use_place = self.places_vary and not self.is_map and not self.is_open
        if value == "none":
            return may_use_place and "clutter" not in as_augmentations(self.settings.augment)
        return ("size" not in value or self.sizes_vary) and ("position" not in value or may_use_place)

    def _totals(self, choices: Choices) -> Iterator[Choices]:
        """Of several targets, each may be a sum or not."""
        if self.task.has_totals and self.counts_vary and self.task.outputs > 1:
            now = choices.totals or ("total" in choices.count,) * self.task.outputs
            for totals in (tuple(was != (i == j) for j, was in enumerate(now)) for i in range(len(now))):
                count = "+".join(["total"] * any(totals) + ["input"] * ("input" in choices.count)) or "none"
                yield replace(choices, count=count, totals=totals if len(set(totals)) > 1 else ())
