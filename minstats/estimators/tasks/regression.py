"""A number for each set, or several."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import mean_squared_error
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.labels import as_targets
from minstats.estimators.scoring import metrics
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import SET_NETS, Loss, Task


def intercept(data: Examples, y: Array) -> float:
    """The constant in target = constant + a sum over the points, by least squares; 0 if it is within its error."""
    sums = np.array([x.sum(axis=0, dtype=float) for x in data.clouds])
    terms = [np.ones(len(data)), data.counts, *(sums.T if len(data) > 4 * sums.shape[1] else ())]
    x, unit = np.array([term / metrics.magnitude(term) / 2 for term in terms]).T, metrics.magnitude(y)
    inverse = np.linalg.pinv(x)
    weights = inverse @ (y / unit)
    error = (y / unit - x @ weights).std() * np.linalg.norm(inverse[0])
    return float(unit * x[0, 0] * weights[0]) if np.ptp(data.counts) and abs(weights[0]) > 5 * error + 1e-9 else 0.0


def scaling_of(data: Examples, totals: Any) -> Array:
    """The `target_scaling`, given which targets are sums."""
    columns, rows = data.labels.reshape(len(data), -1).T, []
    for y, power in zip(columns, np.broadcast_to(totals, len(columns)).astype(int), strict=True):
        constant = intercept(data, y) if power else 0
        values = (y - constant) / data.counts**power
        unit = metrics.magnitude(values)
        rows.append([unit * (values / unit).mean(), unit * ((values / unit).std() or 1e-12), power, constant])
    return np.array(rows).T.reshape(-1, *data.labels.shape[1:])


@dataclass
class Regression(Task):
    name, headline, nets = "regress", "r2", SET_NETS | {"small": partial(nets.small_regressor, roots=True)}
    has_totals = True
    # For a set of n points, target = constant + n^power (mean + deviation output). Several have a column each.
    target_scaling: Array

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        return as_targets(labels, names)

    @classmethod
    def of(cls, data: Examples, settings: Settings) -> Self:
        for column in data.labels.reshape(len(data), -1).T:
            if not np.ptp(column):
                raise MinstatsError(f"every target is {column[0]:g}, so there is nothing to learn")
        return cls(scaling_of(data, False))

    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        return type(self)(scaling_of(data, choices.totals or "total" in choices.count))

    @property
    def outputs(self) -> int:
        return int(self.target_scaling[0].size)

    def _origin_and_unit(self, data: Examples) -> tuple[Array, Array]:
        """For each set and target: target = origin + unit * output."""
        mean, deviation, power, constant = self.target_scaling.reshape(-1, 1, self.outputs)
        return constant + data.counts[:, None] ** power * mean, data.counts[:, None] ** power * deviation

    def _table(self, data: Examples) -> Array:
        if data.labels.shape[1:] != self.target_scaling.shape[1:]:
            raise MinstatsError(f"the model has {self.outputs} targets, but the labels are shaped {data.labels.shape}")
        return data.labels.reshape(len(data), -1)

    def targets(self, data: Examples) -> Array:
        origin, unit = self._origin_and_unit(data)
        return (self._table(data) - origin) / unit

    def loss(self, settings: Settings) -> Loss:
        return mean_squared_error

    def trial_targets(self, targets: Array) -> Array:
        return targets

    def trial_errors(self, predicted: Array, targets: Array, data: Examples) -> Array:
        errors = (predicted - targets) * (self._origin_and_unit(data)[1] / scaling_of(data, False)[1])
        return (errors**2).clip(max=4).mean(axis=1)

    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        origin, unit = self._origin_and_unit(data)
        return origin[rows, None] + unit[rows, None] * outputs

    def truth(self, data: Examples, settings: Settings) -> Array:
        return np.stack([self._table(data), self._origin_and_unit(data)[1]], axis=1)

    def losses(self, estimates: Array, truth: Array) -> Array:
        return (((estimates - truth[:, 0]) / truth[:, 1]) ** 2).mean(axis=1)

    def predictions(self, estimates: Array) -> Array:
        return estimates.reshape(-1, *self.target_scaling.shape[1:])

    def guess(self, data: Examples, settings: Settings) -> Array:
        """The mean of the targets, whose R^2 is 0."""
        shares = data.weights / data.weights.sum()
        return np.tile(shares @ self._table(data), (len(data), 1))

    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> dict[str, Any]:
        scores = metrics.regression(data.labels, predictions, data.groups, data.weights)
        return scores | {"loss": float(np.average(losses, weights=data.weights))}

    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        rows = zip(data.labels.tolist(), predictions.tolist(), losses.tolist(), strict=True)
        return [{"label": label, "prediction": prediction, "loss": loss} for label, prediction, loss in rows]

    def explained_weights(self, estimates: Array, data: Examples, target: Any) -> Array:
        if (target or 0) not in range(self.outputs):
            raise MinstatsError(f"the target is a place from 0 to {self.outputs - 1}, not {target!r}")
        return self._origin_and_unit(data)[1] * (np.arange(self.outputs) == (target or 0))
