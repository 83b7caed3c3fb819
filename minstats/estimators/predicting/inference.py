"""Running a model on any number of sets, in bounded memory."""

from dataclasses import replace

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.estimators.baseline.simple_model import mean_by_source
from minstats.estimators.inputs.examples import Examples, sizes_of
from minstats.estimators.predicting.points import outputs_of_points
from minstats.estimators.predicting.runner import Runner, Stream
from minstats.transforms.transform import are_built_in


class Predictor(Runner):
    """It takes raw clouds through the pipeline to the outputs. A row is a set or, for a segmenter, a point."""

    def rows(self, data: Examples) -> int:
        """Return how many rows these sets have."""
        return sum(map(len, data.clouds)) if self.model.task.per_point else len(data)

    def estimates(self, data: Examples, strict: bool = True) -> Stream:
        """Yield log-probabilities or numbers, as (rows, models, outputs). The net comes first, and then the baselines.

        If `strict`, an output of the net that is not finite is an error.
        """
        for rows, outputs in self.outputs(data):
            if strict:
                self._check_finite(data, rows, outputs[:, 0])
            yield rows, self.model.task.estimates(outputs, data, rows)

    def outputs(self, data: Examples) -> Stream:
        """Yield the raw outputs, as (rows, models, outputs)."""
        if self.model.task.per_point:
            return outputs_of_points(self, data)
        is_thread_safe = self.settings.backend == "numpy" and self.is_built_in and are_built_in(self.pipeline.steps)
        return self.pipeline.once.map_chunks(self._of_sets, data.clouds, data.categories, is_thread_safe)

    def _of_sets(self, x: T.Clouds) -> tuple[Array, Array]:
        """Return the sets' rows and outputs. A large set gets the mean over samples that cover all its points."""
        samples = self.pipeline.repeated.variants(replace(x, source=np.arange(len(x))))
        outputs = mean_by_source([(sample.source, self.outputs_on(sample)) for sample in samples], len(x))
        stored = [baseline(x, self.model.pipeline)[:, None] for baseline in self.stored_baselines]
        return x.source, np.hstack([outputs, *stored])

    def _check_finite(self, data: Examples, rows: Array, outputs: Array) -> None:
        is_finite = np.isfinite(outputs).all(axis=1)
        if is_finite.all():
            return
        culprit = rows[is_finite.argmin()]
        if self.model.task.per_point:
            culprit = sets_of_points(data, culprit)
        raise MinstatsError(
            f"{data.names[culprit]}: the net's output is not finite: a high moment overflowed (float64 has more "
            "range), or a statistic of your own has no value on this set"
        )


def sets_of_points(data: Examples, rows: Array) -> Array:
    """Return the set that each of a segmenter's rows belongs to."""
    ends = sizes_of(data.clouds).cumsum()
    return np.searchsorted(ends, rows, "right")
