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
from minstats.estimators.scoring.metrics import Scores, magnitude
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.task import SET_NETS, Loss, Task

SETS_FOR_A_TERM = 4  # The channels' sums are fitted only where there are more than so many sets for each.
INTERCEPT_STANDARD_ERRORS = 5  # A smaller intercept may be luck,
INTERCEPT_ROUNDING = 1e-9  # or, where the fit is exact, rounding.
LEAST_DEVIATION = 1e-12  # Targets that do not vary are divided by this.
WORST_TRIAL_ERROR = 4  # In variances of the target. Without a limit, a single set could decide a trial.


def intercept(data: Examples, y: Array) -> float:
    """Return the constant in target = constant + a sum over the points, by least squares, or 0 if it is in doubt."""
    if not np.ptp(data.counts):  # Among sets of one size, a constant is a sum too.
        return 0.0
    terms = [np.ones(len(data)), data.counts]
    channel_sums = np.array([cloud.sum(axis=0, dtype=float) for cloud in data.clouds]).T
    if len(data) > SETS_FOR_A_TERM * len(channel_sums):
        terms.extend(channel_sums)
    x = np.array([term / magnitude(term) / 2 for term in terms]).T  # Every term then lies within -1 and 1.
    unit = magnitude(y)
    y = y / unit

    inverse = np.linalg.pinv(x)
    weights = inverse @ y
    residuals = y - x @ weights
    standard_error = residuals.std() * np.linalg.norm(inverse[0])
    if abs(weights[0]) > INTERCEPT_STANDARD_ERRORS * standard_error + INTERCEPT_ROUNDING:
        constant_term = x[0, 0]  # The column of ones was scaled like the others.
        return float(unit * constant_term * weights[0])
    return 0.0


def scaling_of(data: Examples, totals: bool | tuple[bool, ...] = False) -> Array:
    """Return the `target_scaling` of these labels. `totals` says whether all the targets are sums, or each one."""
    columns = data.labels.reshape(len(data), -1).T
    scalings = []
    for y, is_total in zip(columns, np.broadcast_to(totals, len(columns)), strict=True):
        power = 1 if is_total else 0
        constant = intercept(data, y) if is_total else 0
        values = (y - constant) / data.counts**power
        unit = magnitude(values)
        scaled = values / unit
        mean = unit * scaled.mean()
        deviation = unit * (scaled.std() or LEAST_DEVIATION)
        scalings.append([mean, deviation, power, constant])
    shape_of_a_label = data.labels.shape[1:]  # It is () for a single target.
    return np.array(scalings).T.reshape(-1, *shape_of_a_label)


@dataclass
class Regression(Task):
    """The task of predicting one number for each set, or several."""

    name = "regress"
    headline = "r2"
    nets = SET_NETS | {"small": partial(nets.small_regressor, roots=True)}
    has_totals = True

    # The rows are mean, deviation, power and constant, and several targets have a column each.
    # For a set of n points, target = constant + n^power (mean + deviation * output).
    target_scaling: Array

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        return as_targets(labels, names)

    @classmethod
    def of(cls, data: Examples, settings: Settings) -> Self:
        for column in data.labels.reshape(len(data), -1).T:
            if not np.ptp(column):
                raise MinstatsError(f"every target is {column[0]:g}, so there is nothing to learn")
        return cls(scaling_of(data))

    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        totals = choices.totals or "total" in choices.count
        return type(self)(scaling_of(data, totals))

    @property
    def outputs(self) -> int:
        return int(self.target_scaling[0].size)

    def _origin_and_unit(self, data: Examples) -> tuple[Array, Array]:
        """Return, for each set and target, the two numbers in target = origin + unit * output."""
        mean, deviation, power, constant = self.target_scaling.reshape(-1, 1, self.outputs)
        growth = data.counts[:, None] ** power
        return constant + growth * mean, growth * deviation

    def _table(self, data: Examples) -> Array:
        """Return the labels with a column for each target."""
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
        _, unit = self._origin_and_unit(data)
        _, deviation, _, _ = scaling_of(data)  # A blind guess is wrong by this much.
        errors = (predicted - targets) * (unit / deviation)
        return (errors**2).clip(max=WORST_TRIAL_ERROR).mean(axis=1)

    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        origin, unit = self._origin_and_unit(data)
        return origin[rows, None] + unit[rows, None] * outputs

    def truth(self, data: Examples, settings: Settings) -> Array:
        """Return each set's labels, and the units in which its errors are measured, as (sets, 2, targets)."""
        _, unit = self._origin_and_unit(data)
        return np.stack([self._table(data), unit], axis=1)

    def losses(self, estimates: Array, truth: Array) -> Array:
        labels, unit = truth.swapaxes(0, 1)
        errors = (estimates - labels) / unit
        return (errors**2).mean(axis=1)

    def predictions(self, estimates: Array) -> Array:
        return estimates.reshape(-1, *self.target_scaling.shape[1:])

    def guess(self, data: Examples, settings: Settings) -> Array:
        """Guess the mean of the targets, whose R^2 is 0."""
        shares = data.weights / data.weights.sum()
        return np.tile(shares @ self._table(data), (len(data), 1))

    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> Scores:
        scores = metrics.regression(data.labels, predictions, data.groups, data.weights)
        return scores | {"loss": float(np.average(losses, weights=data.weights))}

    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        rows = zip(data.labels.tolist(), predictions.tolist(), losses.tolist(), strict=True)
        return [{"label": label, "prediction": prediction, "loss": loss} for label, prediction, loss in rows]

    def explained_weights(self, estimates: Array, data: Examples, target: Any) -> Array:
        target_place = target or 0
        if target_place not in range(self.outputs):
            raise MinstatsError(f"the target is a place from 0 to {self.outputs - 1}, not {target!r}")
        _, unit = self._origin_and_unit(data)
        return np.where(np.arange(self.outputs) == target_place, unit, 0)
