"""Saving a run after each epoch, and taking it up again exactly."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

from minstats.core.backend import Array, array_module
from minstats.core.optimizers import Optimizer
from minstats.errors import MinstatsError
from minstats.estimators.files import migration
from minstats.estimators.files.container import FORMAT, read_container, write_container
from minstats.estimators.files.modelfile import OwnCode, describe, restore
from minstats.estimators.inputs.examples import Examples, digest
from minstats.estimators.model import Model
from minstats.estimators.settings import Settings, difference
from minstats.estimators.tasks.task import Task


class Checkpoint:
    """A run's checkpoint file, if it has one: the model so far, its optimiser, and what the run was made from."""

    def __init__(self, path: Any, settings: Settings, task: Task, data: Examples, validation: Examples | None) -> None:
        self.path, self.settings, self.task, self.data, self.validation = path, settings, task, data, validation
        self.steps, self.tensors = 0, dict[str, Array]()

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What a run that resumes must have in common with the earlier one."""
        return self.settings.in_full() | {"task": self.task.name, "data": digest(self.data, self.validation)}

    def read(self, digest_with_weightless: Callable[[], str]) -> Model | None:
        """The model as the earlier run left it, if there was one. Format 3's digest took in the sets of weight 0."""
        if self.path is None:
            raise MinstatsError("resume needs the checkpoint to resume from")
        if not os.path.exists(self.path):
            self.settings.say("there is no checkpoint yet, so training starts at the beginning")
            return None
        version, record, self.tensors = read_container(self.path, "checkpoint")
        settings = self.settings
        if version < migration.FIRST_WITH_PARTS:
            record = migration.convert_checkpoint(version, record, self.tensors, self)
        if version < FORMAT:  # Those did not record the arguments of the user's steps.
            record["identity"] = self.identity | record["identity"]
            if record["identity"]["data"] == digest_with_weightless():
                record["identity"]["data"] = self.identity["data"]
        if change := difference(record["identity"], self.identity):
            hint = record.get("hint", "") if "training data" in change else ""
            raise MinstatsError(f"{self.path}: cannot resume: that run had {change}{hint}")
        self.steps = record["steps"]
        try:
            if version < migration.FIRST_WITH_PARTS:
                return migration.model_of_checkpoint(record, self.tensors, settings, self.task, self.data)
            return restore(record, self.tensors, OwnCode(settings.statistics, settings.net, settings.pipeline))[1]
        except MinstatsError as error:
            raise MinstatsError(f"{self.path}: cannot resume: that run had another net ({error})") from error

    def restore(self, model: Model, optimizer: Optimizer) -> None:
        for name, array in optimizer.state.items() if self.tensors else ():
            array[...] = array_module(array).asarray(self.tensors[name])
        optimizer.steps = self.steps

    def save(self, model: Model, optimizer: Optimizer) -> None:
        if self.path is not None:
            record, tensors = describe(self.settings, model)
            record |= {"identity": self.identity, "steps": optimizer.steps}
            write_container(self.path, "checkpoint", record, tensors | optimizer.state)
