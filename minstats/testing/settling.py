"""Whether each entry of an output settles as its set grows, judged from samples at several sizes.

Convergence in probability means that every quantile of the error goes to 0. So three measures must fall: the usual
error, the rare one, and the drift of the mean. Each has three outcomes, since an experiment cannot tell very slow
convergence from none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from minstats.core.backend import Array

FALSE_ALARM = 0.001  # The level of each test. The entries share it.
# Rates, as powers of n. A measure passes if it FALLS, and can fail only if it is FLAT. On unbounded data, a drift
# as slow as EXTREMES is taken for that of the max, which has no end.
FALLS, EXTREMES, FLAT = -1 / 5, -1 / 6, -1 / 25
USUAL, RARE, DRIFT = "usual error", "rare error", "drift"
Verdict = tuple[Literal["holds", "inconclusive", "FAILS"], str]


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """Over axis 1, with the standard error."""
    return values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(values.shape[1])


@dataclass(frozen=True, eq=False)
class Samples:
    """The outputs of sets, as (sizes, repeats, entries), and of their quarters, as (sizes, repeats, 4, entries)."""

    sizes: Array
    outputs: Array
    quarters: Array
    limit: Array | None
    eps: float

    @cached_property
    def floor(self) -> Array:
        """For each entry, the size of a difference that is only rounding."""
        size = np.median(abs(self.outputs), axis=1).max(axis=0)
        return 256 * self.eps * (size + min(size.max(), 1)) + 1e-300  # An entry may be small because its terms cancel.

    @property
    def z(self) -> float:
        """How many standard errors make a difference significant, from Student's t."""
        _, repeats, entries = self.outputs.shape
        return float(stdtrit(repeats - 1, 1 - FALSE_ALARM / entries))

    @property
    def growth(self) -> Array:
        """How many times as large as each size the last one is."""
        return self.sizes.max() / self.sizes

    @property
    def steps(self) -> tuple[Array, Array]:
        """E f(n) - E f(n / 4), with its standard error. That is small, since the quarters share the noise."""
        return mean_and_error(self.outputs - self.quarters.mean(axis=2))

    def measure(self, name: str) -> Array:
        """A lower bound, the estimate and an upper bound, each shaped (sizes, entries)."""
        margins = self.z / np.sqrt(2) * np.array([-1, 0, 1])  # Two of these bounds make one comparison.
        if name == DRIFT:
            step, error = self.steps
            return np.maximum(abs(step) + margins[:, None, None] * error, self.floor)
        groups = self.outputs, self.quarters.reshape(len(self.sizes), -1, self.outputs.shape[2])
        errors = np.hstack([abs(y - np.median(y, axis=1, keepdims=True)) for y in groups])
        level = 0.8 if name == USUAL else 0.998
        levels = level + margins * np.sqrt(level * (1 - level) / errors.shape[1])  # A quantile's rank is binomial.
        return np.maximum(np.quantile(errors, levels.clip(0, 1), axis=1), self.floor)

    def slopes(self, name: str) -> Array:
        """The power of n that a measure follows from each earlier size to the last, with its bounds as above.

        The earlier sizes end at a quarter of the last for the drift, and at a sixteenth for the quantiles.
        An entry whose measure is already lost in rounding or noise gets minus infinity.
        """
        bounds, growth = self.measure(name), self.growth
        earlier = max((growth >= (4 if name == DRIFT else 16)).sum(), 1)
        slopes = np.log(bounds[:, -1:] / bounds[::-1, :earlier]) / np.log(growth[:earlier, None])
        lowest = bounds[1, -1] - (self.z * self.steps[1][-1] if name == DRIFT else 0)
        return np.where(lowest <= self.floor, -np.inf, np.nan_to_num(slopes))

    def verdict(self, is_bounded: bool, has_moments: bool, control: Callable[[], "Samples"]) -> Verdict:
        """`control` has statistics that are known to converge. To fail, an entry must be slower than all of them."""
        if not np.isfinite(self.outputs[-1]).all():
            if not np.isfinite(self.outputs).any():
                return "inconclusive", "the output is never finite"
            return "FAILS", f"at {self.sizes.max()} points, the output is not always finite"
        # While far points decide an entry, as they do a high moment, its error may grow for long before it falls.
        is_early = has_moments & (not is_bounded) & (self.measure(RARE) > 8 * self.measure(USUAL))[1].any(axis=0)
        doubts = []
        for name in (DRIFT, USUAL, RARE):
            low, slope, high = self.slopes(name)
            flat = EXTREMES if name == DRIFT and not is_bounded else FLAT
            is_slow = slope[-1] > FALLS
            is_flat = is_slow & (~is_early | (name == DRIFT)) & (high[-1] > flat) & (slope > flat)
            # Neighbouring steps of a drift are too noisy to tell slow from flat, so only its longest spans count.
            least = np.where(is_flat, low, -np.inf)[: 2 if name == DRIFT and is_bounded else None].max(axis=0)
            if least.max() > FALLS and least.max() > control().slopes(name)[2, -2:].min(axis=0).max():
                return "FAILS", self._course(name, int(least.argmax()))
            doubts += [self._course(name, int(i)) for i in np.flatnonzero(is_slow)[:1]]
        return ("inconclusive", doubts[0]) if doubts else self._limit()

    def _course(self, name: str, i: int) -> str:
        if name == DRIFT:
            moves = ", ".join(f"{step:+.2g}" for step in self.steps[0][-3:, i])
            return f"entry {i} drifts: by {moves}, each time that n is quadrupled"
        first, *_, last = self.measure(name)[1, :, i]
        return f"the {name} of entry {i} goes from {first:.2g} at {self.sizes[0]} points to {last:.2g}"

    def _limit(self) -> Verdict:
        """The outputs settle. Their mean must be within reach of the limit, and their distance from it must fall."""
        if self.limit is None:
            return "holds", ""
        *_, at_largest = zip(self.outputs, *mean_and_error(self.outputs), *self.steps, strict=True)
        outputs, mean, error, step, step_error = at_largest
        to_come = (abs(step) + self.z * step_error) / (4**-FALLS - 1)  # The most that all further steps add.
        skew = abs(mean - np.median(outputs, axis=0))
        excess = abs(mean - self.limit) / (self.z * error + skew + to_come + self.floor)
        first, *_, last = np.median(abs(self.outputs - self.limit), axis=1)
        is_slow = last > np.maximum(first * self.growth.max() ** FALLS, self.floor)
        i = int((excess if excess.max() > 1 else is_slow).argmax())
        what = f"entry {i} comes to {mean[i]:.5g}, and not to the limit {self.limit[i]:.5g}"
        return ("FAILS", what) if excess[i] > 1 else ("inconclusive", what) if is_slow[i] else ("holds", "")
