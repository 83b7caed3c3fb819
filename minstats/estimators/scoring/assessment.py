"""Scoring a model beside its net alone, its baseline alone, and guessing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.data.messages import notice
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.predicting.inference import Predictor
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task


@dataclass
class Assessment:
    task: Task
    settings: Settings
    data: Examples
    # For the "model", the "net", the "baseline" and the "guess": each row's prediction and loss.
    outcomes: dict[str, Sequence[Array]]

    @staticmethod
    def of(
        task: Task, settings: Settings, data: Examples, stream: Iterable[tuple[Array, Array, Blend]], with_net: bool
    ) -> "Assessment":
        """From some rows at a time, with their estimates and the blend that is to be applied to them."""
        truth, outcomes = task.truth(data, settings), dict[str, Sequence[Array]]()
        guess = task.guess(data, settings)
        for rows, estimates, blend in stream:
            scored = {"model": blend(estimates)} | ({"net": estimates[:, 0]} if with_net else {})
            scored |= {"baseline": estimates[:, -1]} if estimates.shape[1] > 1 else {}
            scored["guess"] = guess[task.sets_of(data, rows)]
            for name, own in scored.items():
                found = task.predictions(own), task.losses(own, truth[rows])
                if name not in outcomes:
                    outcomes[name] = [np.empty((len(truth), *each.shape[1:]), each.dtype) for each in found]
                outcomes[name][0][rows], outcomes[name][1][rows] = found
        return Assessment(task, settings, data, outcomes)

    def metrics(self) -> dict[str, Any]:
        found = {name: self.task.metrics(*own, self.data, self.settings) for name, own in self.outcomes.items()}  # type: ignore[call-arg]
        scores = found.pop("model")
        scores["beats_guessing"] = self.task.beats_guessing(scores, found["guess"])
        shown = (*scores["intervals"], "intervals", "by_target", "log_loss", "calibration_error")
        return scores | {name: {key: own[key] for key in shown if key in own} for name, own in found.items()}

    def by_set(self) -> list[dict[str, Any]]:
        rows = self.task.by_set(*self.outcomes["model"], self.data, self.settings)  # type: ignore[call-arg]
        return [{"set": name, **row} for name, row in zip(self.data.names, rows, strict=True)]


def assess(predictor: Predictor, data: Examples) -> Assessment:
    model = predictor.model
    stream = ((rows, estimates, model.blend) for rows, estimates in predictor.estimates(data))
    return Assessment.of(model.task, predictor.settings, data, stream, with_net=model.choices.kernel == "blend")


def count_trained_on(data: Examples, trained: Array, what: str = "sets") -> int:
    """How many of the sets have one of the fingerprints `trained`. A warning says so if any has."""
    count = int(np.isin(data.fingerprints, trained).sum())
    if count:
        notice(f"{count:,} of the {len(data):,} {what} are identical to training sets, so the score is too high")
    return count
