"""Finding out what a label depends on, by trying each choice on the training data.

Normalising, resampling and dropping strays make a model blind to units, density and outliers. A shape needs that, and
it ruins sets that differ in just those. So each is tried both ways, with a quick model: the statistics of a random,
untrained layer, and ridge regression on them. The net is given more only where that is clearly better on held-out sets.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.pooling import statistics
from minstats.core.sets import Sets
from minstats.training.augment import FEWEST_POINTS, resampled
from minstats.training.choices import MANY_POINTS, OPTIONS, USUAL_POINTS, Choices
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Preprocessor
from minstats.training.ridge import held_out_predictions
from minstats.training.sampling import stratified, thin
from minstats.training.scaling import HEAVY
from minstats.training.settings import Settings
from minstats.training.split import hold_out, make_folds
from minstats.training.tasks import Task

MOST_SETS, MOST_POINTS, FOLDS = 600, 2_000_000, 5
WIDTH, LABELLED_POINTS = 64, 6000
NEGLIGIBLE, POOR, FAILING = 0.02, 0.2, 0.5  # Errors, as a share of a blind guess's.
NOISE = 0.005  # Clouds that differ by less than this share of their radius were normalised already.
MAP = 10  # Clouds that lie this many radii apart are places on a map.
DENSE = 32  # With coordinates and this many points, a set is a sampled shape, as a molecule is not.


def choose(settings: Settings, task: Task, data: PosedSplit) -> Choices:
    most = min(MOST_SETS, max(100, MOST_POINTS // data.counts().mean()))
    if len(data) > most:
        spare = hold_out(task.strata(data), np.arange(len(data)), 1 - most / len(data), np.random.default_rng(0))
        data = data.take(~spare)
    options = candidates(settings, task, data)
    best = Choices(**{name: values[0] for name, values in options.items()})
    folds = make_folds(task.strata(data), data.groups, FOLDS)
    if folds.max() == 0:
        return best
    errors = cache(partial(errors_of, task, data, folds))
    is_shape = len(data.spatial) > 1 and np.median(data.counts()) >= DENSE

    def improves(old: Choices, new: Choices) -> bool:
        # Where a scan was made, and how densely, often go with its class in one data set and not in the next. No
        # trial can see that, so they are a last resort.
        place = new.has_position and not old.has_position and (data.geometric or is_map(data))
        density = new.count != old.count == "none" and is_shape and not task.has_totals
        if errors(old).mean() < (FAILING if place or density else NEGLIGIBLE):
            return False
        # Any shape is a little clearer from more of its points. That is no reason to stop resampling it, nor to
        # rely on its size, since prediction sees them all.
        if (new.rare_points, new.points) != (old.rare_points, old.points):
            return clearly_better(errors(new), errors(old), 0.5 if is_shape else 0.25)
        whole = replace(old, rare_points=options["rare_points"][-1])
        return clearly_better(errors(new), min(errors(old), errors(whole), key=np.mean))

    while (better := best_change(best, options, improves, errors)) != best:  # Forward selection.
        best = better
    for name, values in options.items():  # A later choice may have made an earlier one needless.
        simpler = replace(best, **{name: values[0]})
        if simpler != best and not clearly_better(errors(best), errors(simpler)):
            best = simpler
    return best


def best_change(
    start: Choices,
    options: dict[str, Sequence[Any]],
    improves: Callable[[Choices, Choices], bool],
    errors: Callable[[Choices], Array],
) -> Choices:
    """The choices after the one change that helps most. Of one choice's values, the earliest that will do is taken."""
    changed = []
    for name, values in options.items():
        best = start
        for value in values[values.index(getattr(start, name)) + 1 :]:
            if improves(best, other := replace(start, **{name: value})):
                best = other
        changed += [best] * (best != start)
    return min(changed, key=lambda choices: errors(choices).mean(), default=start)


def clearly_better(errors: Array, than: Array, share: float = 0.25) -> bool:
    """Whether this share of the error is gone, and by more than luck in a paired t-test over the sets.

    That test needs many sets. Where the other trial was poor there is little to lose, and a likelihood ratio will do.
    """
    gain = than - errors
    if gain.mean() <= max(share * than.mean(), NEGLIGIBLE):
        return False
    likely = than.mean() > POOR and errors.mean() < than.mean() * math.exp(-9 / len(gain))
    return bool(likely or gain.mean() > 3 * gain.std() / math.sqrt(len(gain)))


def candidates(settings: Settings, task: Task, data: PosedSplit) -> dict[str, Sequence[Any]]:
    """For each choice, the user's value, or else those that would make a difference on this data."""
    radii, centres = np.array([pose.radius for pose in data.poses]), np.array([pose.centre for pose in data.poses])
    counts = data.counts()
    size = np.ptp(radii) > NOISE * np.median(radii)
    position = np.ptp(centres, axis=0).max(initial=0) > NOISE * np.median(radii)
    place = not (data.geometric and is_map(data))
    useless = {
        "zeros": {"keep": not any(pose.has_missing for pose in data.poses)},
        "rare_points": {"keep": counts.max() <= FEWEST_POINTS and not data.spatial},
        "normalize": {
            "shape+size": not size,
            "shape+position": not (place and position),
            "shape+size+position": not (place and size and position),
            "none": not (place and (size or position)),
        },
        "count": {v: not np.ptp(counts) or ("total" in v and not task.has_totals) for v in OPTIONS["count"][1:]},
        "log": {},
    }
    options: dict[str, Sequence[Any]] = {
        name: [v for v in values if not useless[name].get(v)]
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


def is_map(data: PosedSplit) -> bool:
    scatter = np.linalg.norm(np.std([pose.centre for pose in data.poses], axis=0))
    return bool(scatter > MAP * np.mean([pose.radius for pose in data.poses]) > 0)


def errors_of(task: Task, data: PosedSplit, folds: Array, choices: Choices) -> Array:
    """Each set's held-out error under these choices, as a share of a blind guess's."""
    data, task = data.with_zeros(choices.zeros), task.under(choices, data)
    preprocessor, rng = Preprocessor.fit(choices, data, task.per_point), np.random.default_rng(0)
    samples = []
    for cloud, pose in zip(data.clouds, data.poses, strict=True):
        size = min(len(preprocessor.rows(pose)), choices.points)
        rare, others = preprocessor.rare_and_other_rows(cloud, pose, preprocessor.rows(pose), size)
        if not choices.every_point:
            size = int(resampled(size, rng))
        samples.append(preprocessor.points(cloud[np.concatenate([rare, draw(others, size - len(rare), rng)])], pose))
    shared, targets = preprocessor.per_set(data), task.targets(data)

    if task.per_point:
        each = math.ceil(LABELLED_POINTS / len(data))
        rows = [thin(pose.order[codes[pose.order] >= 0], each) for pose, codes in zip(data.poses, targets, strict=True)]
        owner = np.repeat(np.arange(len(data)), list(map(len, rows)))
        points = np.vstack(
            [preprocessor.points(x[r], p) for x, r, p in zip(data.clouds, rows, data.poses, strict=True)]
        )
        context = np.hstack([shared, statistics(Sets.of(samples), "min,max").reshape(len(data), -1) / 2])[owner]
        context -= context.mean(axis=0)
        x = np.hstack([random_features(points, WIDTH), random_features(np.hstack([points, context]), 2 * WIDTH)])
        targets = np.concatenate([codes[r] for codes, r in zip(targets, rows, strict=True)])
    else:
        owner = np.arange(len(data))
        x = np.hstack([set_features(samples), shared, random_features(shared, 8 * shared.shape[1])])

    predictions = held_out_predictions(x, task.as_numbers(targets), folds[owner])
    errors = min((task.errors(p, targets, data) for p in predictions), key=np.mean)
    rows_of_set = np.bincount(owner)
    return np.bincount(owner, errors)[rows_of_set > 0] / rows_of_set[rows_of_set > 0]


def draw(rows: Array, size: int, rng: np.random.Generator) -> Array:
    """A sample as training draws it."""
    return rows[stratified(np.arange(size), size, len(rows), rng.random(size))]


def random_layer(inputs: int, outputs: int, rng: np.random.Generator) -> Callable[[Array], Array]:
    """relu(W x + b) for x in columns, with random W and b."""
    weight = (rng.normal(size=(outputs, inputs)) / math.sqrt(inputs or 1)).astype(np.float32)
    bias = rng.normal(0, 0.7, (outputs, 1)).astype(np.float32)
    return lambda x: (weight @ x + bias).clip(0)


def random_features(rows: Array, count: int) -> Array:
    return random_layer(rows.shape[1], count, np.random.default_rng(0))(rows.T.astype(np.float32)).T


def set_features(samples: list[Array]) -> Array:
    """Statistics of each channel and of a random layer, and how far some random places are from the nearest point."""
    rng, channels, rows = np.random.default_rng(0), samples[0].shape[1], []
    layer, places = random_layer(channels, WIDTH, rng), rng.normal(0, 0.8, (WIDTH // 2, channels)).astype(np.float32)
    for sample in samples:
        x = sample.T.astype(np.float32, order="C")
        hidden, nearest = layer(x), ((x * x).sum(axis=0) - 2 * places @ x).min(axis=1)
        rows.append(np.concatenate([x.mean(1), x.std(1), x.min(1), x.max(1), hidden.mean(1), hidden.max(1), nearest]))
    return np.array(rows)
