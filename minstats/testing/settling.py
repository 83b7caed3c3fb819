"""Whether each entry of an output settles as its set grows, judged from samples at several sizes.

An entry settles if its spread over the sets falls, its mean stops moving, and it goes to the limit, where one is given.
Each test has three outcomes, since a finite experiment cannot tell very slow convergence from none.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from minstats.core.backend import Array
from minstats.testing.rounding import precision

FALSE_ALARM = 0.001  # For each test, the chance that it rejects a true claim. The entries share it.
FALLS, STAYS = -1 / 5, -1 / 10  # A spread falls if it goes as n to the first power, and stays above the second.
FADES, PERSISTS = -1 / 4, -1 / 6  # The same for a drift.
Verdict = tuple[Literal["holds", "inconclusive", "FAILS"], str]


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """Over axis 1, with the standard error."""
    return values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(values.shape[1])


@dataclass(frozen=True, eq=False)
class Samples:
    """Arrays (sizes, repeats, entries): the outputs, and how far each lies from the mean output of its set's quarters.

    Such a step has the expectation E f(n) - E f(n / 4), and little noise, since a set and its quarters share theirs.
    """

    sizes: Array
    outputs: Array
    steps: Array
    limit: Array | None
    power_tail: bool  # Whether the population lacks some moment.

    @property
    def floor(self) -> Array:
        """For each entry, the size of a difference that is only rounding."""
        last = self.outputs[-1]
        return 256 * precision(last.ravel()) * np.median(abs(last), axis=0) + 1e-13

    @property
    def z(self) -> float:
        """Widened as Student's t is, since the errors are estimated."""
        z = NormalDist().inv_cdf(1 - FALSE_ALARM / self.outputs.shape[2])
        return z + (z**3 + z) / (2 * len(self.outputs[0]))

    def verdict(self) -> Verdict:
        if not np.isfinite(self.outputs[-1]).all():
            if not np.isfinite(self.outputs).any():
                return "inconclusive", "the output is never finite"
            return "FAILS", f"at {self.sizes[-1]} points, the output is not always finite"
        verdicts = [self._drift(), self._spread(0.025), self._spread(0.15)]  # Where both fail, the drift says more.
        verdicts += [self._limit()] if all(verdict == "holds" for verdict, _ in verdicts) else []
        return min(verdicts, key=lambda each: ("FAILS", "inconclusive", "holds").index(each[0]))

    def _spread(self, share: float) -> Verdict:
        """The spread is the mean deviation, with this share of the values drawn in at each end."""
        clipped = self.outputs.clip(*np.quantile(self.outputs, [share, 1 - share], axis=1, keepdims=True))
        spread, error = mean_and_error(abs(clipped - clipped.mean(axis=1, keepdims=True)))
        spread, growth = np.maximum(spread, self.floor), (self.sizes[-1] / self.sizes)[:, None]
        near, far = (max(np.searchsorted(self.sizes, self.sizes[-1] / k, "right") - 1, 0) for k in (16, 64))
        falls = (spread[-1] <= self.floor) | (spread[-1] <= (spread * growth**FALLS)[near])
        if falls.all():
            return "holds", ""
        excess = np.log(spread[-1] / (spread * growth**STAYS)[far]) / np.hypot(*(error / spread)[[far, -1]] + 1e-3)
        # While rare points decide an output, its spread may grow for a long time before it falls.
        is_heavy = abs(self.outputs - np.median(self.outputs, axis=1, keepdims=True)).max(axis=1) > 10 * spread
        stays = ~falls & (excess > self.z) & (self.power_tail | ~is_heavy[far:].any(axis=0))
        i = int(stays.argmax() if stays.any() else falls.argmin())
        what = (
            f"the spread of entry {i} goes from {spread[far, i]:.2g} at {self.sizes[far]} points to {spread[-1, i]:.2g}"
        )
        return "FAILS" if stays.any() else "inconclusive", what

    def _drift(self) -> Verdict:
        step, error = mean_and_error(self.steps[-3:])
        growth = (self.sizes[-1] / self.sizes[-3:-1])[:, None]
        # The last step is compared with the largest that the two before it would have shrunk to.
        expected = np.nan_to_num(abs(step[:-1]) * growth**FADES)
        uncertain = np.hypot(
            error[-1], np.take_along_axis(error[:-1] * growth**FADES, expected.argmax(axis=0)[None], 0)[0]
        )
        excess = (abs(step[-1]) - expected.max(axis=0)) / (uncertain + self.floor)
        persists = (excess > self.z) & (abs(step[-1]) > np.nan_to_num(abs(step[:-1]) * growth**PERSISTS).max(axis=0))
        # To pass, a step that stands out from the noise must also be clearly less than the one before it.
        unsure = (abs(step[-1]) > self.z * error[-1] + self.floor) & (
            abs(step[-1]) > abs(step[-2]) * growth[-1] ** FADES
        )
        if not (persists | unsure).any():
            return "holds", ""
        i = int(np.where(persists if persists.any() else unsure, excess, -np.inf).argmax())
        moves = ", ".join(f"{value:+.2g}" for value in step[:, i])
        return (
            "FAILS" if persists.any() else "inconclusive",
            f"entry {i} drifts: by {moves}, each time that n is quadrupled",
        )

    def _limit(self) -> Verdict:
        if self.limit is None:
            return "holds", ""
        (mean, error), (step, step_error) = mean_and_error(self.outputs[-1:]), mean_and_error(self.steps[-1:])
        to_come = (abs(step) + self.z * step_error) / (4**-FADES - 1)  # The sum of all further steps, at the most.
        skew = abs(mean - np.median(self.outputs[-1], axis=0))
        excess = (abs(mean - self.limit) / (self.z * error + skew + to_come + self.floor))[0]
        i = int(excess.argmax())
        what = f"entry {i} tends to {mean[0, i]:.5g}, and not to the limit {self.limit[i]:.5g}"
        return ("FAILS", what) if excess[i] > 1 else ("holds", "")
