"""Resuming from the checkpoints of formats 1 to 3."""

from dataclasses import replace
from typing import Any

import numpy as np

from minstats.core.statsconv import StatsConv
from minstats.estimators.choosing.choices import OPTIONS
from minstats.estimators.files.container import Record, Tensors, net_weights
from minstats.estimators.files.migration.format_1 import format_1_choices
from minstats.estimators.files.migration.format_1_hash import format_1_hash, spatial_channels
from minstats.estimators.files.migration.models import converted_choices
from minstats.estimators.files.structure import load_weights, shapes_of
from minstats.estimators.fitting.run import Run, in_tiles
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.fitting.split import hold_out, shuffled_groups
from minstats.estimators.fitting.untrained import new_model
from minstats.estimators.inputs.checks import training_examples
from minstats.estimators.inputs.examples import Examples, digest
from minstats.estimators.inputs.given import Given
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings

OLD_MOST_HELD_OUT = 2500
OTHER_DATA_HINT = (
    "; if the files are the same, that version learned unlabelled points as a class and kept columns such as ids, "
    "so pass `ignore_label=None`, or name its columns in `features`"
)


def completed_identity(then: Record, now: Record, run: Run, given: Given) -> Record:
    """Return the identity of a run of format 3 or earlier, as today's format would have recorded it."""
    identity = now | then  # Those formats did not record the arguments of the user's steps.
    # Their digest also took in the sets of weight 0.
    every_set, _ = training_examples(given, type(run.task), run.settings, run.start)
    every_set = in_tiles(replace(run, data=every_set, validation=None)).data
    if identity["data"] == digest(every_set, run.validation):
        identity["data"] = now["data"]
    return identity


def converted_record(version: int, record: Record, tensors: Tensors, now: Record, run: Run) -> Record:
    """Return a record of format 1 or 2 with its `identity` in today's terms. `now` is the identity of this run."""
    then = record["identity"]
    identity = now | then
    added = {"identity": identity, "schedule": (then["optimizer"], then["batch_size"], then["epochs"])}

    # What was a default then agrees with today's default, and the run keeps its old value.
    old_defaults = {"optimizer": "adam", "batch_size": 32, "points": 512 if version == 1 else None}
    for name, old_default in old_defaults.items():
        if then[name] == old_default and now[name] == getattr(Settings, name):
            identity[name] = now[name]
    if isinstance(then["augment"], list) and are_same_augmentations(set(then["augment"]), set(now["augment"])):
        identity["augment"] = now["augment"]
    if version != 1:
        return record | added

    # Format 1 held neither the split nor the choices, so both are worked out again.
    data = run.data
    share = 0 if run.validation else min(run.settings.holdout, OLD_MOST_HELD_OUT / len(data))
    is_held_out = hold_out(run.task.strata(data), shuffled_groups(data.groups, run.settings.seed), share)
    choices = choices_with_hash(then, tensors, run, data.take(~is_held_out))
    identity["data"] = now["data"] if choices else None
    held_out = np.flatnonzero(is_held_out).tolist()
    return record | added | {"choices": choices, "held_out": held_out, "hint": OTHER_DATA_HINT}


def are_same_augmentations(then: set[Any], now: set[Any]) -> bool:
    """Format 1 wrote "auto" out as the augmentations that it stood for."""
    written_out = (now - {"auto"}) | {"resample", "jitter"}
    return then == now or ("auto" in now and then == written_out)


def choices_with_hash(then: Record, tensors: Tensors, run: Run, training: Examples) -> Record | None:
    """Find the choices of a run of format 1: those that give a net of the stored shape, and the stored hash."""
    settings = run.settings
    task = run.task
    points = then["points"]
    coordinates = len(spatial_channels(training))
    categories = 0 if training.known_categories is None else len(training.known_categories)
    given_channels = training.clouds[0].shape[1] + categories
    stored_shapes = shapes_of(net_weights(tensors))
    for normalize in OPTIONS["normalize"] if coordinates else ["none"]:
        channels = given_channels
        if "size" in normalize:
            channels += 1
        if "position" in normalize:
            channels += coordinates
        net = settings.build_net(task.nets, channels, task.outputs)
        has_stored_shape = shapes_of(net.state()) == stored_shapes
        if has_stored_shape and format_1_hash(training, task, normalize, points, settings.dtype) == then["data"]:
            return format_1_choices(normalize, points)
    return None


def model_of_checkpoint(record: Record, tensors: Tensors, run: Run) -> Model:
    """Today's pipeline for the old choices gives nearly the same channels, so the old weights go on from there."""
    data = run.data
    held_out = record["held_out"]
    history = record["history"]
    training = data.take(np.delete(np.arange(len(data)), held_out))
    choices = converted_choices(record["choices"], len(spatial_channels(data)), run.settings.kind == "scenes")
    model = new_model(run.settings, run.task, training, choices)

    net = load_weights(model.net, net_weights(tensors))
    for layer in net.modules().values():
        if isinstance(layer, StatsConv):
            layer.roots = False  # Its weights were trained on raw moments.

    optimizer, batch_size, epochs = record["schedule"]
    epochs = epochs or old_default_epochs(record["steps"] // len(history), bool(choices.neighbours))
    return replace(model, net=net, history=history, held_out=held_out, schedule=Schedule(optimizer, batch_size, epochs))


def old_default_epochs(steps_per_epoch: int, has_neighbours: bool) -> int:
    """The old formats trained for about 9,000 steps, or 14,000 with neighbourhoods, within limits on the epochs."""
    if has_neighbours:
        epochs = min(14_000 // steps_per_epoch, max(steps_per_epoch, 25), 40)
    else:
        epochs = min(9000 // steps_per_epoch, 25)
    return max(epochs, 3)
