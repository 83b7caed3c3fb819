"""Training a fitted model further: what may change, and what must stay as it is."""

from dataclasses import fields, replace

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
OF_A_RUN = (
    *("warm_start", "epochs", "batch_size", "optimizer", "lr", "weight_decay", "clip", "seed"),
    *("smoothing", "class_weight", "augment", "ignore_label", "tile", "holdout", "folds"),
    *("engine", "backend", "dtype", "verbose"),
)


def as_built(settings: Settings, built_with: Settings) -> Settings:
    """These settings, but with the earlier value of each one that is part of the model."""
    kept = [field.name for field in fields(Settings) if field.name not in OF_A_RUN]
    return replace(settings, **{name: getattr(built_with, name) for name in kept})


def warm_settings(start: Model, built_with: Settings, settings: Settings) -> Settings:
    """The settings with the model's own tiles. One that asks for another model than `start` is refused."""
    own_tile = start.tiling.side if start.tiling else "none"
    possible = as_built(settings, built_with)
    if as_tile(settings.tile) != "auto":
        possible = replace(possible, tile=own_tile)
    if change := difference(possible.in_full(), settings.in_full()):
        raise MinstatsError(f"a warm start keeps the model's net and pipeline, which have {change}")
    return replace(settings, tile=own_tile)


def warm_task(start: Model, settings: Settings, data: Examples) -> Task:
    """The model's task, for these sets. A warning names any class that they lack, which training would unlearn."""
    task = start.task.continued(start.choices, data, settings)
    if isinstance(task, ClassTask):
        absent = task.classes[~np.isin(np.arange(task.outputs), task.truth(data, settings))]
        if len(absent):
            notice(f"the model will forget the classes that the new data lacks ({listing(absent)}): add some such sets")
    return task
