"""The learning curves: the net's scores after each epoch, on samples that are prepared once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import to_numpy
from minstats.core.gradients import ENGINES
from minstats.core.replacements import using
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.inference import Predictor
from minstats.estimators.settings import Settings
from minstats.transforms.sampling import USUAL_CHANNELS, chunks, thin

Epoch = dict[str, Any]  # One entry of a model's history.

# The curves are scored after every epoch, so their samples have only about so many points in all.
VALIDATION_CURVE_POINTS = 50_000
TRAINING_CURVE_POINTS = 12_000
FEWEST_CURVE_SETS = 16  # With fewer sets, a curve would be mostly noise.
LEAST_COST_IN_POINTS = 32  # A smaller set takes about as long as one of so many points.


@dataclass(frozen=True)
class CurveSample:
    """Sets from all through the data, with one fixed sample of the points of each."""

    data: Examples  # A segmenter's labels are those of the sampled points.
    chunks: list[T.Clouds]  # The samples, as the net takes them.

    @staticmethod
    def of(model: Model, data: Examples, total_points: int) -> "CurveSample":
        """Take as many sets as have about `total_points` between their samples, or fewer if they are wide."""
        pipeline = model.pipeline
        points = model.choices.points
        cost_of_point = max(len(pipeline.names) / USUAL_CHANNELS, 1)
        points_of_set = data.counts.clip(LEAST_COST_IN_POINTS, points).mean()
        set_count = max(int(total_points / cost_of_point / points_of_set), FEWEST_CURVE_SETS)
        data = data.take(thin(np.arange(len(data)), set_count))

        prepared = pipeline.prepare(data.clouds, data.categories)
        described = pipeline.repeated.apply(replace(prepared, needed=points))  # The steps may skip further points.
        x = T.Sample(points).apply(described)
        if model.task.per_point:
            sampled_rows = np.split(x.rows, x.starts[1:])
            labels = [own[rows] for own, rows in zip(data.labels, sampled_rows, strict=True)]
            data = data.with_clouds(sampled_rows, labels)  # Scoring needs only the length of each cloud.
        return CurveSample(data, [x.select(sets) for sets in chunks(x.sizes, channels=len(x.points))])


class Curves:
    """Scores a model in training on some of its training sets and of its validation sets.

    The steps' own loss has smoothing, dropout and augmentation, so it cannot be compared with a validation loss.
    """

    def __init__(self, model: Model, settings: Settings, training: Examples, validation: Examples) -> None:
        self.model = model
        self.settings = settings
        self.training = CurveSample.of(model, training, TRAINING_CURVE_POINTS)
        self.validation = None
        if validation:
            self.validation = CurveSample.of(model, model.measured(validation, settings), VALIDATION_CURVE_POINTS)

        # A net whose output has the wrong shape is refused now, and not in the middle of a training step.
        first_set = self.training.chunks[0].select(np.zeros(1, int)).to(settings.backend)
        with using(ENGINES[settings.engine]):
            model.task.check_output(first_set, model.net(first_set))

    def scores(self) -> dict[str, float | None]:
        """Return the value of each curve for the net as it is now, or None where there is nothing to score."""
        validation = self._metrics(self.validation) if self.validation else {}
        headline = validation.get("headline", "")  # It names the main score, if there are any scores.
        return {
            "validation_loss": validation.get("loss"),
            "validation_score": validation.get(headline),
            "training_loss": self._metrics(self.training).get("loss"),
        }

    def _metrics(self, sample: CurveSample) -> dict[str, Any]:
        task = self.model.task
        data = sample.data
        if not task.can_score(data, self.settings):
            return {}
        predictor = Predictor(self.model, self.settings)
        outputs = np.concatenate([to_numpy(predictor.run(predictor.net, x)) for x in sample.chunks])
        # A task takes the outputs of several models side by side, and here there is only the net.
        of_one_model = outputs[:, None].astype(float)
        estimates = task.estimates(of_one_model, data, np.arange(len(outputs)))[:, 0]
        losses = task.losses(estimates, task.truth(data, self.settings))
        return task.metrics(task.predictions(estimates), losses, data, self.settings)


def with_mean_curves(history: list[Epoch], fold_histories: Sequence[list[Epoch]]) -> list[Epoch]:
    """Return the history with the means of the folds' curves in place of its own."""
    averaged = []
    for epoch, *of_folds in zip(history, *fold_histories, strict=True):
        means = {}
        for curve in ("training_loss", "validation_loss", "validation_score"):
            values = [fold[curve] for fold in of_folds if fold[curve] is not None]
            means[curve] = float(np.mean(values))
        averaged.append(epoch | means)
    return averaged
