"""The learning curves: the net's scores after each epoch, on samples that are prepared once."""

from dataclasses import replace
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

VALIDATION_POINTS, TRAINING_POINTS = 50_000, 12_000
FEWEST_SETS = 16


class Curves:
    """The steps' own loss has smoothing, dropout and augmentation, so it cannot be compared with a validation loss."""

    def __init__(self, model: Model, settings: Settings, training: Examples, validation: Examples) -> None:
        self.model, self.settings = model, settings
        self.training = self._prepared(training, TRAINING_POINTS)
        self.validation = (
            self._prepared(model.measured(validation, settings), VALIDATION_POINTS) if validation else None
        )
        x = self.training[1][0].select(np.zeros(1, int)).to(settings.backend)
        with using(ENGINES[settings.engine]):
            model.task.check_output(x, model.net(x))

    def _prepared(self, data: Examples, total: int) -> tuple[Examples, list[T.Clouds]]:
        """Sets from all through the data, and one sample of each, with about `total` points between them."""
        pipeline, points = self.model.pipeline, self.model.choices.points
        width = max(len(pipeline.names) / USUAL_CHANNELS, 1)
        sets = int(total / width / data.counts.clip(32, points).mean())
        data = data.take(thin(np.arange(len(data)), max(sets, FEWEST_SETS)))
        x = replace(pipeline.prepare(data.clouds, data.categories), needed=points)
        x = T.Sample(points).apply(pipeline.repeated.apply(x))
        if self.model.task.per_point:
            rows = np.split(x.rows, x.starts[1:])
            data = data.with_clouds(rows, [labels[own] for labels, own in zip(data.labels, rows, strict=True)])
        return data, [x.select(sets) for sets in chunks(x.sizes, len(x.points))]

    def scores(self) -> dict[str, float | None]:
        validation = self._metrics(*self.validation) if self.validation else {}
        return {
            "validation_loss": validation.get("loss"),
            "validation_score": validation.get(validation.get("headline", "")),
            "training_loss": self._metrics(*self.training).get("loss"),
        }

    def _metrics(self, data: Examples, samples: list[T.Clouds]) -> dict[str, Any]:
        task, predictor = self.model.task, Predictor(self.model, self.settings)
        if not task.can_score(data, self.settings):
            return {}
        outputs = np.concatenate([to_numpy(predictor.run(predictor.net, x)) for x in samples])
        estimates = task.estimates(outputs[:, None].astype(float), data, np.arange(len(outputs)))[:, 0]
        losses = task.losses(estimates, task.truth(data, self.settings))
        return task.metrics(task.predictions(estimates), losses, data, self.settings)
