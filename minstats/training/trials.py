"""Finding out what a label depends on, by trying each choice on the training data.

Normalising, resampling and dropping strays make a model blind to units, density and outliers. A shape needs that, and
it ruins sets that differ in just those. So each is tried both ways with the `quick_model`, and the net is given more
only where that is clearly better on held-out sets.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.training.augment import FEWEST_POINTS
from minstats.training.choices import MANY_POINTS, OPTIONS, USUAL_POINTS, Choices
from minstats.training.posed import PosedSplit
from minstats.training.quick_model import errors_of
from minstats.training.sampling import thin
from minstats.training.scaling import HEAVY
from minstats.training.settings import Settings
from minstats.training.split import hold_out, make_folds
from minstats.training.task import Task

MOST_SETS, MOST_POINTS, FOLDS = 600, 2_000_000, 5
NEGLIGIBLE, POOR, FAILING = 0.02, 0.2, 0.5  # Errors, as a share of a blind guess's.
NOISE = 0.005  # Clouds that differ by less than this share of their radius were normalised already.
LITTLE_DATA = 1000  # With fewer points in all, a net overfits the channels of their neighbourhoods.
MANY_CHANNELS = 10  # With fewer, a net does well on a handful of sets.
TILES = 2  # Clouds that lie this many radii apart, as the tiles of a survey do, have no front.
MAP = 10  # Clouds that lie this many radii apart are places on a map.


def choose(settings: Settings, task: Task, data: PosedSplit) -> Choices:
    check_given(settings, task, data)
    most = min(MOST_SETS, max(100, MOST_POINTS // data.counts().mean()))
    if len(data) > most:
        spare = hold_out(task.strata(data), np.arange(len(data)), 1 - most / len(data), np.random.default_rng(0))
        data = data.take(~spare)
    neighbours = usual_neighbours(settings, task, data)
    options = candidates(settings, task, data, neighbours)
    # For small sets they cost little, and decide what else matters. Shapes are tried without them.
    options["neighbours"] = [() if data.are_shapes() else neighbours]
    best = Choices(**{name: values[0] for name, values in options.items()})
    folds = make_folds(task.strata(data), data.groups, FOLDS)
    if folds.max() == 0:
        return replace(best, neighbours=neighbours)
    errors = cache(partial(errors_of, task, data, folds))

    better = partial(clearly_better, least=negligible(task, data))

    def improves(old: Choices, new: Choices, last_resort: bool) -> bool:
        least = least_error_for(task, data, old, new)
        if errors(old).mean() < least or last_resort != (least >= POOR):
            return False
        # Any shape is a little clearer from more of its points. That is no reason to stop resampling it, nor to
        # rely on its size, since prediction sees them all.
        if (new.rare_points, new.points) != (old.rare_points, old.points):
            return better(errors(new), errors(old), 0.5 if data.are_shapes() else 0.25)
        whole = replace(old, rare_points=options["rare_points"][-1])
        return better(errors(new), min(errors(old), errors(whole), key=np.mean))

    while changed := (  # Forward selection.
        best_change(best, options, partial(improves, last_resort=False), errors)
        or best_change(best, options, partial(improves, last_resort=True), errors)
    ):
        best = changed
    for name, values in options.items():  # A later choice may have made an earlier one needless.
        simpler = replace(best, **{name: values[0]})
        if simpler != best and not better(errors(best), errors(simpler)):
            best = simpler
    if best.has_position and settings.orientation == "auto" and best.orientation == "upright":
        best = replace(best, orientation="keep")  # Training would turn such clouds out of their places.
    if settings.kernel == "auto" and suits_kernel(task, data, best):
        blend = replace(best, kernel="blend")
        best = best if better(errors(best), errors(blend), 0.5) else blend  # The quick model has many tries.
    best, data = replace(best, neighbours=neighbours), data.with_zeros(best.zeros)
    if best.every_point:
        return best
    # A point's neighbourhood is taken in the whole view, so half as many points tell as much of a set.
    points = USUAL_POINTS // 2 if neighbours and best.points == USUAL_POINTS and not task.per_point else best.points
    points = settings.points or even_density(task, data, points)
    return replace(best, points=points, view=even_density(task, data, best.view))


def check_given(settings: Settings, task: Task, data: PosedSplit) -> None:
    """Refuse a choice of the user's that cannot apply to this data."""
    if len(data.spatial) < 2 and (settings.neighbour_sizes() or settings.orientation in ("upright", "none")):
        raise MinstatsError("neighbours and orientation need the coordinates x and y, and these sets have none")
    if settings.orientation == "none" and not usual_neighbours(settings, task, data):
        raise MinstatsError("with orientation none, the net knows the shape from neighbours alone, and there are none")
    if settings.kernel == "blend" and (task.per_point or len(data) > 5000):
        raise MinstatsError("a kernel machine gives one answer for a whole set, from up to 5,000 training sets")


def usual_neighbours(settings: Settings, task: Task, data: PosedSplit) -> tuple[int, ...]:
    if (given := settings.neighbour_sizes()) is not None:
        return given
    if len(data.spatial) < 2 or settings.net != "small" or (not data.geometric and has_heavy_tails(data)):
        return ()
    if data.counts().sum() < LITTLE_DATA and settings.orientation != "none":
        return ()
    if not data.are_shapes():
        return (1, 2, 3, 4, 6, 10)
    return (8, 32) if task.per_point else (16,)


def suits_kernel(task: Task, data: PosedSplit, choices: Choices) -> bool:
    """Whether the sets are fewer than their means, minima and maxima, and those can tell the label."""
    channels = data.clouds[0].shape[1]
    is_few = channels >= MANY_CHANNELS and len(data) < 3 * channels
    return is_few and not (task.per_point or choices.every_point or data.are_shapes())


def least_error_for(task: Task, data: PosedSplit, old: Choices, new: Choices) -> float:
    """How much error must be left for this change to be tried.

    Where a scan was made, and how densely, often go with its label in one data set and not in the next. No trial can
    see that, so they are a last resort: wholly so for what is surely a shape, and less so for what only may be one.
    """
    if new.has_position and not old.has_position:
        return FAILING if data.geometric or is_map(data) else POOR
    if new.count != old.count == "none" and data.are_shapes():
        return POOR if task.has_totals and data.clouds[0].shape[1] > len(data.spatial) else FAILING
    return negligible(task, data)


def negligible(task: Task, data: PosedSplit) -> float:
    """A number can always be more exact. For a shape that is not worth a dependence on its units."""
    return 1e-4 if task.has_totals and not data.are_shapes() else NEGLIGIBLE


def even_density(task: Task, data: PosedSplit, points: int) -> int:
    """If shapes' numbers of points go with their labels, a size that nearly all of them have.

    A sample's max, moments and neighbourhoods betray its size, so the net would learn the density from them.
    """
    counts = data.counts()
    if task.per_point or not data.are_shapes() or np.quantile(counts, 0.1) >= min(points, counts.max()):
        return points
    seen, labels = np.log(np.minimum(counts, points)), task.as_numbers(task.targets(data))
    explained = np.linalg.lstsq(labels - labels.mean(axis=0), seen - seen.mean())[0] @ (labels - labels.mean(axis=0)).T
    by_chance = min(2 * labels.shape[1] / len(data), 0.6)
    return (
        min(max(int(np.quantile(counts, 0.1)), 64), points)
        if explained.var() > max(0.1, by_chance) * seen.var()
        else points
    )


def best_change(
    start: Choices,
    options: dict[str, Sequence[Any]],
    improves: Callable[[Choices, Choices], bool],
    errors: Callable[[Choices], Array],
) -> Choices | None:
    """The choices after the one change that helps most. Of one choice's values, the earliest that will do is taken."""
    changed = []
    for name, values in options.items():
        best = start
        for value in values[values.index(getattr(start, name)) + 1 :]:
            if improves(best, other := replace(start, **{name: value})):
                best = other
        changed += [best] * (best != start)
    return min(changed, key=lambda choices: errors(choices).mean(), default=None)


def clearly_better(errors: Array, than: Array, share: float = 0.25, least: float = NEGLIGIBLE) -> bool:
    """Whether this share of the error is gone, and by more than luck in a paired t-test over the sets.

    That test needs many sets. Where the other trial was poor there is little to lose, and a likelihood ratio will do.
    """
    gain = than - errors
    if gain.mean() <= max(share * than.mean(), least):
        return False
    likely = than.mean() > POOR and errors.mean() < than.mean() * math.exp(-9 / len(gain))
    return bool(likely or gain.mean() > 3 * gain.std() / math.sqrt(len(gain)))


def candidates(
    settings: Settings, task: Task, data: PosedSplit, neighbours: tuple[int, ...]
) -> dict[str, Sequence[Any]]:
    """For each choice, the user's value, or else those that would make a difference on this data."""
    radii, centres = np.array([pose.radius for pose in data.poses]), np.array([pose.centre for pose in data.poses])
    counts = data.counts()
    size = np.ptp(radii) > NOISE * np.median(radii)
    position = np.ptp(centres, axis=0).max(initial=0) > NOISE * np.median(radii)
    place = not (data.geometric and is_map(data))  # Whether position may be used at all.
    molecules = bool(neighbours) and not data.are_shapes()
    outdoors = data.geometric and len(data.spatial) == 3 and settings.up in (None, "z") and is_map(data, TILES)
    no_effect = {
        "zeros": {"keep": not any(pose.has_missing for pose in data.poses)},
        "rare_points": dict.fromkeys(("keep", "whole"), counts.max() <= FEWEST_POINTS and not data.spatial),
        "normalize": {
            "shape+size": not size,
            "shape+position": not (place and position),
            "shape+size+position": not (place and size and position),
            "none": not (place and (size or position)),
        },
        "count": {v: not np.ptp(counts) or ("total" in v and not task.has_totals) for v in OPTIONS["count"][1:]},
        "log": {},
        "orientation": {"upright": not outdoors, "none": not molecules},
        "kernel": {"blend": True},  # It is a model and no way to prepare the data, so it is tried last.
    }
    options: dict[str, Sequence[Any]] = {
        name: [v for v in values if not no_effect[name].get(v)]
        if (given := getattr(settings, name)) == "auto"
        else [given]
        for name, values in OPTIONS.items()
    }
    if not data.spatial or (settings.normalize == "auto" and not data.geometric and has_heavy_tails(data)):
        options["normalize"] = ["none"]
    more = [MANY_POINTS] if counts.max() > USUAL_POINTS and not task.per_point else []
    return options | {"points": [settings.points] if settings.points else [USUAL_POINTS, *more]}


def has_heavy_tails(data: PosedSplit) -> bool:
    """Whether most sets have one, strays aside, in the channels that were taken for coordinates. No shape does."""
    some = data.take(thin(np.arange(len(data)), 30))
    bodies = (x[thin(pose.body, 512)].T[data.spatial] for x, pose in zip(some.clouds, some.poses, strict=True))
    radii = (pose.radius for pose in some.poses)
    heavy = [
        max(np.ptp(np.quantile(x, [0.25, 0.75], axis=1), axis=0)) * HEAVY < r
        for x, r in zip(bodies, radii, strict=True)
    ]
    return bool(np.mean(heavy) > 0.5)


def is_map(data: PosedSplit, radii: float = MAP) -> bool:
    scatter = np.linalg.norm(np.std([pose.centre for pose in data.poses], axis=0))
    return bool(scatter > radii * np.mean([pose.radius for pose in data.poses]) > 0)
