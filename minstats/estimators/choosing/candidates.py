"""The pipelines that are worth trying on some data: one to start from for each kind of set, and changes to it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import OPTIONS, Choices
from minstats.estimators.choosing.kinds import KINDS, USUAL_POINTS
from minstats.estimators.choosing.pipelines import GEOMETRIC, as_augmentations
from minstats.estimators.choosing.traits import Traits
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task
from minstats.transforms.augmentations import FEWEST_POINTS
from minstats.transforms.clouds import channels_named
from minstats.transforms.compose import SAMPLED_POINTS

# The choices that trials make, in the order in which they are tried.
TRIED = ("zeros", "log", "orientation", "rare_points", "count", "normalize", "coordinates", "points", "view")
FEWEST_POINTS_FOR_NEIGHBOURS = 1000  # With fewer points in all, a net overfits the channels of their neighbourhoods.
MOLECULE_LIMIT = 256  # Sets that typically have so many points are not taken for molecules.
SHARE_OF_SMALL_SETS = 0.1  # This share of the sets may have too few points to fill a sample.
SMALLEST_COMMON_SAMPLE = 64  # However small those sets are, the others' shapes must still show.
LEAST_FILLED = 1 / 8  # A larger sample is tried only if some set would fill more than this share of it.
VIEWS_IN_A_DENSE_SET = 2  # A larger view is tried only if some set has more points than so many usual views.


def given_choices(settings: Settings) -> dict[str, Any]:
    """Return the choices that the user has made, by their names in `Choices`."""
    given = {name: value for name in OPTIONS if (value := getattr(settings, name)) != "auto"}
    if settings.points:
        given["points"] = settings.points
    if (sizes := settings.neighbour_sizes()) is not None:
        given["neighbours"] = sizes
    return given


class Candidates:
    """The pipelines that suit the data and the settings. Whatever the user has set is the same in all of them."""

    def __init__(self, settings: Settings, task: Task, data: Examples, clouds: T.Clouds) -> None:
        self.task = task
        self.counts = clouds.counts
        self.largest = clouds.counts.max()
        self.given = given_choices(settings)
        self.has_default_net = settings.net == "small"
        self.augmentations = {name for name in as_augmentations(settings.augment) if isinstance(name, str)}

        is_named = bool(data.channels)
        first_three = list(range(len(clouds.names)))[:3]
        spatial = channels_named(data.channels, "xyz") if data.channels else first_three
        self.coordinate_count = len(spatial)
        self.traits = Traits.of(clouds, spatial, is_named)

        is_turned = self.given.get("orientation", "keep") != "keep"
        self.needs_plane = bool(self.given.get("neighbours")) or is_turned
        # A user who asks for anything geometric has said that the first channels are coordinates.
        is_geometric = (
            self.needs_plane or self.augmentations & GEOMETRIC or settings.up or "shape" in settings.normalize
        )
        self.coordinates_are_unknown = not (is_named or is_geometric)

    def starts(self) -> list[Choices]:
        """Return the first pipeline of each kind of set that the data and the settings fit."""
        self._check_given()
        if "kind" in self.given:
            return [self.start(self.given["kind"])]
        starts = []
        if self.coordinate_count:
            starts.append(self.start("shapes"))
        molecules = self.start("molecules")
        if self.coordinate_count > 1 and molecules.neighbours and np.median(self.counts) < MOLECULE_LIMIT:
            starts.append(molecules)
        if not self.coordinate_count or self.coordinates_are_unknown:
            starts.append(self.start("table"))
        return starts

    def _check_given(self) -> None:
        """Refuse settings that no pipeline can meet on these sets."""
        kind_needs_plane = "kind" in self.given and KINDS[self.given["kind"]].needs_plane
        if self.coordinate_count < 2 and (self.needs_plane or kind_needs_plane):
            raise MinstatsError(
                "neighbours, orientation and that kind need the coordinates x and y: these sets have none"
            )
        if self.given.get("orientation") == "none" and self.given.get("neighbours") == ():
            raise MinstatsError("with orientation none, the net knows the shape from neighbours alone: there are none")

    def start(self, name: str) -> Choices:
        """Return the first pipeline of a kind of set, adapted to the task, the data and the settings."""
        kind = KINDS[name]
        coordinates = self.coordinate_count if kind.start.coordinates else 0
        start = replace(
            kind.start,
            coordinates=coordinates,
            heights=kind.start.heights and coordinates > 2,
            kernel="blend" if self.has_default_net else "none",
        )
        if coordinates < 2:
            start = replace(start, orientation="keep")
        if start.has_plane and self.traits.origin_is_usual and not self.traits.has_zeros:
            start = replace(start, zeros="keep")  # The origin is a real place, where a new track may rest.
        if self.task.per_point:
            start = replace(start, **kind.changes_for_segmenter)

        if not self._uses_neighbours(coordinates):
            start = replace(start, neighbours=(), points=USUAL_POINTS)
            if start.orientation == "none":  # The net then needs the coordinates after all.
                start = replace(start, orientation="axes")
        if kind.hides_count and not self.task.per_point:
            # A sample's max, moments and neighbourhoods betray its size, so this is a size that nearly all sets have.
            common = max(int(np.quantile(self.counts, SHARE_OF_SMALL_SETS)), SMALLEST_COMMON_SAMPLE)
            start = replace(start, points=min(start.points, common), view=min(start.view, common))

        start = replace(start, **self.given)
        return start if coordinates else replace(start, normalize="none")

    def _uses_neighbours(self, coordinates: int) -> bool:
        if "neighbours" in self.given:
            return bool(self.given["neighbours"])
        if self.given.get("orientation") == "none":
            return True
        return coordinates > 1 and self.has_default_net and self.counts.sum() >= FEWEST_POINTS_FOR_NEIGHBOURS

    def open_choices(self) -> list[str]:
        """Return the names of the choices that the user has left to the trials."""
        names = [name for name in TRIED if name not in self.given]
        if "count" in names:
            names.append("totals")
        return names

    def moot(self, choices: Choices) -> tuple[str, ...]:
        """Return the choices that the user left open, and that make no difference on this data."""
        return tuple(name for name, matters in self._matters(choices).items() if not matters and name not in self.given)

    def _matters(self, choices: Choices) -> dict[str, bool]:
        """Return whether each choice can make a difference on this data. One that is not listed always can."""
        return {
            "normalize": choices.coordinates > 0,
            "orientation": choices.has_plane,
            "zeros": choices.has_plane and self.traits.has_zeros,
            "coordinates": self.coordinates_are_unknown,
            "log": self.traits.has_heavy_tails,
            "count": self.traits.counts_vary,
            "points": self.largest > choices.points,
        }

    def variants(self, choices: Choices, name: str) -> Iterable[Choices]:
        """Return these choices with each value of one of them that is worth a trial."""
        if name == "totals":
            return self._with_other_totals(choices)
        matters = self._matters(choices).get(name, True)
        # Even where every set fits in the present sample, another size of sample changes the price.
        if not (matters or name == "points"):
            return []
        if name == "count":
            choices = replace(choices, totals=())
        return [replace(choices, **{name: value}) for value in self._values(choices, name)]

    def _values(self, choices: Choices, name: str) -> Iterable[Any]:
        """Return the values to try for a choice that matters. Of two at one price, the first is tried first."""
        kind = KINDS[choices.kind]
        start = self.start(choices.kind)
        match name:
            case "zeros" | "log":
                return OPTIONS[name]
            case "orientation" if kind.is_tile:
                return ["upright", "keep"]
            case "orientation" if choices.coordinates > 2:
                return [start.orientation, "axes", "upright", "keep"]
            case "orientation":
                return [start.orientation, "axes", "keep"]
            case "rare_points" if not kind.is_graph and (choices.coordinates or self.largest > FEWEST_POINTS):
                return OPTIONS[name]
            case "count":
                return OPTIONS[name] if self.task.has_totals else ["none", "input"]
            case "normalize":
                return [value for value in OPTIONS[name] if self._may_normalize(value)]
            case "coordinates" if choices.coordinates and self.coordinate_count > 2:
                return [2, 3]
            case "points" if not self.task.per_point:
                if self.largest <= start.points:
                    return [start.points]
                larger = [size for size in (USUAL_POINTS, SAMPLED_POINTS) if self.largest > LEAST_FILLED * size]
                return [start.points, *larger]
            case "view" if choices.neighbours and self.largest > VIEWS_IN_A_DENSE_SET * start.view:
                return [start.view, SAMPLED_POINTS]
        return []

    def _may_normalize(self, value: str) -> bool:
        """Return whether this value of `normalize` is worth a trial: the size or place that it keeps must vary.

        Places on a map are never used. Nor are those of unnamed channels, which are tried as a table instead.
        """
        may_use_place = self.traits.places_vary and not (self.traits.is_map or self.coordinates_are_unknown)
        if value == "none":
            return may_use_place and "clutter" not in self.augmentations
        if "size" in value and not self.traits.sizes_vary:
            return False
        return may_use_place or "position" not in value

    def _with_other_totals(self, choices: Choices) -> Iterator[Choices]:
        """Of several targets, each may be a sum over the points or not. Change that for one target at a time."""
        targets = self.task.outputs
        if not (self.task.has_totals and self.traits.counts_vary and targets > 1):
            return
        for target in range(targets):
            totals = list(choices.totals or ["total" in choices.count] * targets)
            totals[target] = not totals[target]
            if "input" in choices.count:
                count = "total+input" if any(totals) else "input"
            else:
                count = "total" if any(totals) else "none"
            is_mixed = len(set(totals)) > 1
            yield replace(choices, count=count, totals=tuple(totals) if is_mixed else ())
