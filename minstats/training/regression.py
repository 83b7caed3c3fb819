"""A number for each set, or several."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import mean_squared_error
from minstats.errors import MinstatsError
from minstats.training import metrics
from minstats.training.choices import Choices
from minstats.training.inference import Inference
from minstats.training.inputs import as_numbers
from minstats.training.posed import PosedSplit
from minstats.training.settings import Settings
from minstats.training.task import SET_NETS, LossFunction, Outcome, Task


def intercept(data: PosedSplit, y: Array) -> float:
    """The constant in target = constant + a sum over the points, by least squares; 0 if it is within its error."""
    sums = np.array([x[pose.present].sum(axis=0, dtype=float) for x, pose in zip(data.clouds, data.poses, strict=True)])
    terms = [np.ones(len(data)), data.counts(), *(sums.T if len(data) > 4 * sums.shape[1] else ())]
    x, unit = np.array([term / metrics.magnitude(term) / 2 for term in terms]).T, metrics.magnitude(y)
    inverse = np.linalg.pinv(x)
    weights = inverse @ (y / unit)
    error = (y / unit - x @ weights).std() * np.linalg.norm(inverse[0])
    return float(unit * x[0, 0] * weights[0]) if np.ptp(data.counts()) and abs(weights[0]) > 5 * error + 1e-9 else 0.0


@dataclass
class Regression(Task):
    name, headline, nets = "regress", "r2", SET_NETS | {"small": nets.small_regressor}
    has_totals = True
    # For a set of n points, target = constant + n^power (mean + deviation output). Several have a column each.
    target_scaling: Array

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        return as_numbers(labels, names)

    @classmethod
    def of(cls, data: PosedSplit, settings: Settings) -> Self:
        for column in data.labels.reshape(len(data), -1).T:
            if not np.ptp(column):
                raise MinstatsError(f"every target is {column[0]:g}, so there is nothing to learn")
        return cls._scaled(data, power=0)

    def under(self, choices: Choices, data: PosedSplit) -> Self:
        return self._scaled(data, power=int("total" in choices.count))

    @classmethod
    def _scaled(cls, data: PosedSplit, power: int) -> Self:
        def scaling(y: Array) -> list[float]:
            constant = intercept(data, y) if power else 0
            values = (y - constant) / data.counts() ** power
            unit = metrics.magnitude(values)
            return [unit * (values / unit).mean(), unit * ((values / unit).std() or 1e-12), power, constant]

        return cls(np.apply_along_axis(scaling, 0, data.labels))

    @property
    def outputs(self) -> int:
        return int(self.target_scaling.size) // 4

    def _factors(self, data: PosedSplit) -> Array:
        """n^power, shaped like the labels."""
        return np.power.outer(data.counts(), self.target_scaling[2])

    def targets(self, data: PosedSplit) -> Array:
        mean, deviation, _, constant = self.target_scaling
        if data.labels.shape[1:] != mean.shape:
            raise MinstatsError(f"the model has {self.outputs} targets, but the labels are shaped {data.labels.shape}")
        return ((data.labels - constant) / self._factors(data) - mean) / deviation

    def numbers(self, output: Array, data: PosedSplit) -> Array:
        """The inverse of `targets`."""
        mean, deviation, _, constant = self.target_scaling
        return constant + self._factors(data) * (mean + deviation * output.reshape(-1, *mean.shape))

    def loss(self, settings: Settings, has_unlabelled: bool) -> LossFunction:
        return lambda x, output, y: mean_squared_error(output, y)

    def predict(self, inference: Inference, data: PosedSplit) -> Array:
        return self.numbers(inference.per_set(data), data)

    def as_numbers(self, targets: Array) -> Array:
        return targets.reshape(len(targets), -1)

    def sharpness(self, predicted: Array, targets: Array) -> float:
        return 1

    def errors(self, predicted: Array, targets: Array, data: PosedSplit) -> Array:
        deviation = self._scaled(data, power=0).target_scaling[1]
        squares = ((self.numbers(predicted, data) - data.labels) / deviation) ** 2
        return self.as_numbers(squares.clip(max=4)).mean(axis=1)

    def outcomes(self, inference: Inference, data: PosedSplit) -> list[Outcome]:
        output = inference.per_set(data)
        losses = ((output - self.as_numbers(self.targets(data))) ** 2).mean(axis=1)
        return list(zip(self.numbers(output, data), losses.tolist(), strict=True))

    def metrics(self, outcomes: list[Outcome], data: PosedSplit, settings: Settings) -> dict[str, Any]:
        predicted, losses = zip(*outcomes, strict=True)
        return metrics.regression(data.labels, np.array(predicted), data.groups) | {"loss": float(np.mean(losses))}

    def describe(self, prediction: Array, label: Any, settings: Settings) -> dict[str, Any]:
        return {"label": label.tolist(), "prediction": prediction.tolist()}

    def question(self, inference: Inference, data: PosedSplit, target: Any) -> list[Array]:
        if (target or 0) not in range(self.outputs):
            raise MinstatsError(f"the target is a place from 0 to {self.outputs - 1}, not {target!r}")
        units = self.as_numbers(self._factors(data) * self.target_scaling[1])
        return list(units * (np.arange(self.outputs) == (target or 0)))
