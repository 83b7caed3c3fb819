"""Scoring a model beside its net alone, its baseline alone, and guessing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from minstats.core.backend import Array
from minstats.data.messages import notice
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.predicting.inference import Predictor
from minstats.estimators.scoring.metrics import Scores
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import Task


class Outcome(NamedTuple):
    """Each row's prediction and loss under one model."""

    predictions: Array
    losses: Array


@dataclass
class Assessment:
    """What a model and its parts answered on some labelled sets."""

    task: Task
    settings: Settings
    data: Examples
    outcomes: dict[str, Outcome]  # Of the "model" and the "guess", and perhaps of the "net" and the "baseline".

    @staticmethod
    def of(
        task: Task, settings: Settings, data: Examples, stream: Iterable[tuple[Array, Array, Blend]], with_net: bool
    ) -> "Assessment":
        """Gather the outcomes from a stream of rows, each with their estimates and the blend to apply to those."""
        truth = task.truth(data, settings)
        guess = task.guess(data, settings)
        outcomes: dict[str, Outcome] = {}

        def with_room_for_all(like: Array) -> Array:
            return np.empty_like(like, shape=(len(truth), *like.shape[1:]), order="C")

        def record(name: str, rows: Array, estimates: Array) -> None:
            predictions = task.predictions(estimates)
            losses = task.losses(estimates, truth[rows])
            if name not in outcomes:
                outcomes[name] = Outcome(with_room_for_all(predictions), with_room_for_all(losses))
            outcome = outcomes[name]
            outcome.predictions[rows] = predictions
            outcome.losses[rows] = losses

        for rows, estimates, blend in stream:
            record("model", rows, blend(estimates))
            if with_net:
                record("net", rows, estimates[:, 0])
            has_baseline = estimates.shape[1] > 1
            if has_baseline:
                record("baseline", rows, estimates[:, -1])
            record("guess", rows, guess[task.sets_of(data, rows)])
        return Assessment(task, settings, data, outcomes)

    def metrics(self) -> Scores:
        """Return the model's scores, and under each other name the main scores of that part or of the guess."""
        by_name = {
            name: self.task.metrics(*outcome, self.data, self.settings) for name, outcome in self.outcomes.items()
        }
        scores = by_name.pop("model")
        scores["beats_guessing"] = self.task.beats_guessing(scores, by_name["guess"])
        shown = (*scores["intervals"], "intervals", "by_target", "log_loss", "calibration_error")
        for name, other_scores in by_name.items():
            scores[name] = {key: other_scores[key] for key in shown if key in other_scores}
        return scores

    def by_set(self) -> list[dict[str, Any]]:
        """Return each set's name, label, prediction and loss."""
        rows = self.task.by_set(*self.outcomes["model"], self.data, self.settings)
        return [{"set": name, **row} for name, row in zip(self.data.names, rows, strict=True)]


def assess(predictor: Predictor, data: Examples) -> Assessment:
    """Run a fitted model on labelled sets, and keep what it answered."""
    model = predictor.model
    stream = ((rows, estimates, model.blend) for rows, estimates in predictor.estimates(data))
    return Assessment.of(model.task, predictor.settings, data, stream, with_net=model.choices.kernel == "blend")


def count_trained_on(data: Examples, trained: Array, what: str = "sets") -> int:
    """Return how many of the sets have one of the fingerprints `trained`, and warn if any has."""
    count = int(np.isin(data.fingerprints, trained).sum())
    if count:
        notice(f"{count:,} of the {len(data):,} {what} are identical to training sets, so the score is too high")
    return count
