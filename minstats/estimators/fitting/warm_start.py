"""Training a fitted model further: what may change, and what must stay as it is."""

from dataclasses import replace

import numpy as np

from minstats.data.messages import listing, notice
from minstats.data.tiles import as_tile
from minstats.errors import MinstatsError
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings, difference
from minstats.estimators.tasks.classes import ClassTask
from minstats.estimators.tasks.task import Task

# These belong to one run. Every other setting, including any that is added later, is part of the model.
RUN_SETTINGS = (
    *("warm_start", "epochs", "batch_size", "optimizer", "lr", "weight_decay", "clip", "seed"),
    *("smoothing", "class_weight", "augment", "ignore_label", "tile", "holdout", "folds"),
    *("engine", "backend", "dtype", "verbose"),
)


def as_built(settings: Settings, built_with: Settings) -> Settings:
    """Return the settings that the model was built with, but with the present values of the `RUN_SETTINGS`."""
    return replace(built_with, **{name: getattr(settings, name) for name in RUN_SETTINGS})


def warm_settings(start: Model, built_with: Settings, settings: Settings) -> Settings:
    """Return the settings with the model's own tile width. Refuse any that ask for another model than `start`."""
    own_tile = start.tiling.side if start.tiling else "none"
    allowed = as_built(settings, built_with)
    if as_tile(settings.tile) != "auto":  # A tile that the user names must be the model's own.
        allowed = replace(allowed, tile=own_tile)
    if change := difference(allowed.for_comparison(), settings.for_comparison()):
        raise MinstatsError(f"a warm start keeps the model's net and pipeline, which have {change}")
    return replace(settings, tile=own_tile)


def warm_task(start: Model, settings: Settings, data: Examples) -> Task:
    """Return the model's task for these sets, and warn of any class that they lack, which training would unlearn."""
    task = start.task.continued(start.choices, data, settings)
    if isinstance(task, ClassTask):
        is_present = np.isin(np.arange(task.outputs), task.truth(data, settings))
        absent = task.classes[~is_present]
        if len(absent):
            notice(f"the model will forget the classes that the new data lacks ({listing(absent)}): add some such sets")
    return task
