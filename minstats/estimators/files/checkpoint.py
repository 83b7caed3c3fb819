"""Saving a run after each epoch, and taking it up again exactly."""

import os
from dataclasses import dataclass, field

from minstats.core.backend import array_module
from minstats.core.optimizers import Optimizer
from minstats.errors import MinstatsError
from minstats.estimators.files.container import FORMAT, FilePath, Record, Tensors, read_container, write_container
from minstats.estimators.files.migration import FIRST_WITH_PARTS
from minstats.estimators.files.migration.checkpoints import completed_identity, converted_record, model_of_checkpoint
from minstats.estimators.files.modelfile import OwnCode, describe, restore
from minstats.estimators.fitting.run import Run
from minstats.estimators.inputs.examples import digest
from minstats.estimators.inputs.given import Given
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings, difference


@dataclass(frozen=True)
class Checkpoint:
    """A run's checkpoint file, with what an earlier run left in it if this one resumes."""

    path: FilePath
    settings: Settings
    identity: Record  # All that a run that resumes must have in common with the earlier one.
    resumed: Model | None = None  # The earlier run's model,
    steps: int = 0  # the steps that its optimiser had taken,
    tensors: Tensors = field(default_factory=dict)  # and the file's arrays, with the optimiser's state among them.

    def restore_optimizer(self, optimizer: Optimizer) -> None:
        """Put a new optimiser into the state in which the earlier run left its own."""
        if self.resumed:
            for name, array in optimizer.state.items():
                array[...] = array_module(array).asarray(self.tensors[name])
            optimizer.steps = self.steps

    def save(self, model: Model, optimizer: Optimizer) -> None:
        """Write the model in training and its optimiser, as they are after an epoch."""
        record, tensors = describe(self.settings, model)
        record.update(identity=self.identity, steps=optimizer.steps)
        write_container(self.path, "checkpoint", record, tensors | optimizer.state)


def open_checkpoint(path: FilePath | None, resume: bool, run: Run, given: Given) -> Checkpoint | None:
    """Return the run's checkpoint, if the user wants one. To resume, it is read and checked against the run."""
    if path is None:
        if resume:
            raise MinstatsError("resume needs the checkpoint to resume from")
        return None
    settings = run.settings
    identity = settings.for_comparison() | {"task": run.task.name, "data": digest(run.data, run.validation)}
    if resume:
        if os.path.exists(path):
            return read_checkpoint(path, identity, run, given)
        settings.say("there is no checkpoint yet, so training starts at the beginning")
    return Checkpoint(path, settings, identity)


def read_checkpoint(path: FilePath, identity: Record, run: Run, given: Given) -> Checkpoint:
    """Read what an earlier run left, and refuse it if that run had other settings or data."""
    settings = run.settings
    version, record, tensors = read_container(path, "checkpoint")
    needs_conversion = version < FIRST_WITH_PARTS  # Such a file does not store the fields of a `Model` one by one.
    if needs_conversion:
        record = converted_record(version, record, tensors, identity, run)
    earlier_identity = record["identity"]
    if version < FORMAT:
        earlier_identity = completed_identity(earlier_identity, identity, run, given)
    if change := difference(earlier_identity, identity):
        hint = record.get("hint", "") if "training data" in change else ""  # Only a converted record has one.
        raise MinstatsError(f"{path}: cannot resume: that run had {change}{hint}")

    try:
        if needs_conversion:
            model = model_of_checkpoint(record, tensors, run)
        else:
            _, model = restore(record, tensors, OwnCode(settings.statistics, settings.net, settings.pipeline))
    except MinstatsError as error:
        raise MinstatsError(f"{path}: cannot resume: that run had another net ({error})") from error
    return Checkpoint(path, settings, identity, model, record["steps"], tensors)
