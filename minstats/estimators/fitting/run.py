"""A run is one call of `Estimator.fit`. This file gathers all that it starts from."""

from dataclasses import dataclass, replace

from minstats.data.columns.schema import Schema
from minstats.data.tiles import are_scenes
from minstats.estimators.choosing.selection import choose_tile
from minstats.estimators.fitting.warm_start import warm_task
from minstats.estimators.inputs.checks import examples, training_examples
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.given import Given
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.scenes import Tiling, are_tiles, extents_and_centres, has_x_and_y, lie_apart, tiles_of
from minstats.estimators.tasks.task import Task


@dataclass(frozen=True)
class Run:
    """The checked input of one call of `Estimator.fit`."""

    settings: Settings
    task: Task
    data: Examples
    validation: Examples | None  # The user's own validation sets. Without them, some of `data` are held out.
    schema: Schema | None  # What each column was, if the sets were data frames.
    start: Model | None  # The model that a warm start goes on from.


def checked_run(given: Given, task_type: type[Task], settings: Settings, start: Model | None) -> Run:
    """Check the user's sets, learn the task from their labels, and cut any scenes into tiles."""
    given, places = given.without_zero_weights()
    data, expected = training_examples(given, task_type, settings, start)
    data = replace(data, places=places)

    validation = None
    if given.validation is not None:
        clouds, labels, *others = given.validation
        categories = others[0] if others else None
        validation = examples(Given(clouds, labels, categories), expected, task_type, settings)

    task = warm_task(start, settings, data) if start else task_type.of(data, settings)
    return in_tiles(Run(settings, task, data, validation, expected.schema, start))


def in_tiles(run: Run) -> Run:
    """If a segmenter's clouds are scenes, return a run on their tiles, with settings that say so."""
    settings = run.settings
    data = run.data
    settings_allow_it = settings.kind in ("auto", "scenes") and settings.tile != "none"
    if not (run.task.per_point and settings_allow_it and has_x_and_y(data)):
        return run

    # Unnamed channels count as coordinates only if the user has said that these are scenes.
    channels = data.channels or ("xyz" if settings.kind == "scenes" else "")
    are_large = are_scenes(data.clouds, channels)
    is_left_open = settings.kind == "auto" and settings.tile == "auto"
    if is_left_open and not look_like_scenes(data, settings, are_large):
        return run

    settings = replace(settings, kind="scenes")
    if not are_large:  # The user has cut the tiles already.
        return replace(run, settings=settings)

    width = choose_tile(settings, run.task, data) if settings.tile == "auto" else float(settings.tile)
    validation = run.validation
    extents, _ = extents_and_centres(data)
    if extents.max() > Tiling.wider * width:  # A cloud that is only a little wider than a tile stays whole.
        data = tiles_of(data, width)
        validation = tiles_of(validation, width) if validation else None
    return replace(run, settings=replace(settings, tile=width), data=data, validation=validation)


def look_like_scenes(data: Examples, settings: Settings, are_large: bool) -> bool:
    """Scenes have z up and no categories. Large clouds must also lie apart, and small ones must look like tiles."""
    if data.categories is not None or settings.up not in (None, "z"):
        return False
    return lie_apart(data) if are_large else are_tiles(data)
