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

TEST_LEVEL = 0.001  # The level of each test. The entries share it.
# A slope is the power of n that a measure follows.
FALLING_SLOPE = -1 / 5  # A measure passes if it falls at least so fast.
EXTREMES_SLOPE = -1 / 6  # On unbounded data, a slower drift is taken for that of the max, which has no end.
FLAT_SLOPE = -1 / 25  # Any other measure can fail only if it is flatter than this.
USUAL_ERROR = "usual error"
RARE_ERROR = "rare error"
DRIFT = "drift"
ERROR_QUANTILES = {USUAL_ERROR: 0.8, RARE_ERROR: 0.998}
FAR_POINTS_DECIDE = 8  # They do where the rare error is this many times the usual one. For a Gaussian it is 2.4.
LOWER, ESTIMATE, UPPER = range(3)  # The rows of a measure, or of its slopes.
Verdict = tuple[Literal["holds", "inconclusive", "FAILS"], str]


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """Average over the repeats, which are axis 1, and give the standard error too."""
    repeats = values.shape[1]
    return values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(repeats)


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
        size_of_terms = min(size.max(), 1)  # An entry may be small because its terms cancel.
        return 256 * self.eps * (size + size_of_terms) + 1e-300

    @property
    def z(self) -> float:
        """How many standard errors make a difference significant, from Student's t."""
        _, repeats, entries = self.outputs.shape
        return float(stdtrit(repeats - 1, 1 - TEST_LEVEL / entries))

    @property
    def growth(self) -> Array:
        """How many times as large as each size the last one is."""
        return self.sizes.max() / self.sizes

    @property
    def steps(self) -> tuple[Array, Array]:
        """E f(n) - E f(n / 4), with its standard error. That is small, since the quarters share the noise."""
        return mean_and_error(self.outputs - self.quarters.mean(axis=2))

    def measure(self, name: str) -> Array:
        """Estimate a measure. The result is a lower bound, the estimate and an upper bound, each (sizes, entries)."""
        margins = self.z / np.sqrt(2) * np.array([-1, 0, 1])  # Two of these bounds make one comparison.
        if name == DRIFT:
            step, error = self.steps
            return np.maximum(abs(step) + np.multiply.outer(margins, error), self.floor)
        size_count, _, entries = self.outputs.shape
        groups = self.outputs, self.quarters.reshape(size_count, -1, entries)
        errors = np.hstack([abs(y - np.median(y, axis=1, keepdims=True)) for y in groups])
        level = ERROR_QUANTILES[name]
        level_error = np.sqrt(level * (1 - level) / errors.shape[1])  # A quantile's rank is binomial.
        levels = np.clip(level + margins * level_error, 0, 1)
        return np.maximum(np.quantile(errors, levels, axis=1), self.floor)

    def slopes(self, name: str) -> Array:
        """Find the power of n that a measure follows from each earlier size to the last, with its bounds as above.

        The earlier sizes end at a quarter of the last for the drift, and at a sixteenth for the quantiles.
        An entry whose measure is already lost in rounding or noise gets minus infinity.
        """
        bounds = self.measure(name)
        least_growth = 4 if name == DRIFT else 16
        span_count = max(np.sum(self.growth >= least_growth), 1)
        ratios = bounds[:, -1:] / bounds[::-1, :span_count]  # A ratio's lower bound divides by the upper bound.
        slopes = np.log(ratios) / np.log(self.growth[:span_count, None])
        last = bounds[ESTIMATE, -1]
        if name == DRIFT:
            _, step_errors = self.steps
            last = last - self.z * step_errors[-1]
        return np.where(last <= self.floor, -np.inf, np.nan_to_num(slopes))

    def verdict(self, is_bounded: bool, has_moments: bool, control: Callable[[], "Samples"]) -> Verdict:
        """Judge whether every entry settles.

        `control` has statistics that are known to converge. To fail, an entry must be slower than all of them.
        """
        is_finite = np.isfinite(self.outputs)
        if not is_finite.any():
            return "inconclusive", "the output is never finite"
        if not is_finite[-1].all():
            return "FAILS", f"at {self.sizes.max()} points, the output is not always finite"
        doubts = []
        for name in (DRIFT, USUAL_ERROR, RARE_ERROR):
            low, slope, high = self.slopes(name)  # Each is (spans of sizes, entries), with the shortest span last.
            is_slow = slope[-1] > FALLING_SLOPE
            threshold = EXTREMES_SLOPE if name == DRIFT and not is_bounded else FLAT_SLOPE
            is_flat = is_slow & (high[-1] > threshold) & (slope > threshold)
            if name != DRIFT and has_moments and not is_bounded:
                is_flat &= ~self._decided_by_far_points()
            flat_slopes = np.where(is_flat, low, -np.inf)
            if name == DRIFT and is_bounded:
                # Neighbouring steps of a drift are too noisy to tell slow from flat, so only its longest spans count.
                flat_slopes = flat_slopes[:2]
            of_each_entry = flat_slopes.max(axis=0)
            slowest = of_each_entry.max()
            if slowest > FALLING_SLOPE and slowest > control().slowest_slope(name):
                return "FAILS", self._course(name, of_each_entry.argmax())
            if is_slow.any():
                doubts.append(self._course(name, is_slow.argmax()))
        if doubts:
            return "inconclusive", doubts[0]
        return self._verdict_on_limit()

    def slowest_slope(self, name: str) -> Array:
        """Bound the slope of the slowest entry from above, by the better of its two shortest spans."""
        return self.slopes(name)[UPPER, -2:].min(axis=0).max()

    def _decided_by_far_points(self) -> Array:
        """Mark the entries, such as high moments, whose error may grow for long before it falls."""
        has_long_tail = self.measure(RARE_ERROR) > FAR_POINTS_DECIDE * self.measure(USUAL_ERROR)
        return has_long_tail[ESTIMATE].any(axis=0)

    def _course(self, name: str, i: int) -> str:
        """Say how a measure of entry i changes as the set grows."""
        entry = _name_of_entry(i, self.outputs)
        if name == DRIFT:
            steps, _ = self.steps
            moves = ", ".join(f"{step:+.2g}" for step in steps[-3:, i])
            return f"{entry} drifts by {moves} each time that n is quadrupled"
        first, *_, last = self.measure(name)[ESTIMATE, :, i]
        fewest, *_, most = self.sizes
        return f"the {name} of {entry} goes from {first:.2g} at {fewest:,} points to {last:.2g} at {most:,}"

    def _verdict_on_limit(self) -> Verdict:
        """Judge outputs that settle. Their mean must be within reach of the limit, and their distance must fall."""
        if self.limit is None:
            return "holds", ""
        at_each_size = (self.outputs, *mean_and_error(self.outputs), *self.steps)
        outputs, mean, error, step, step_error = (values[-1] for values in at_each_size)  # At the largest size.
        largest_step = abs(step) + self.z * step_error
        to_come = largest_step / (4**-FALLING_SLOPE - 1)  # All further steps, as a geometric series.
        skew = abs(mean - np.median(outputs, axis=0))
        reach = self.z * error + skew + to_come + self.floor
        excess = abs(mean - self.limit) / reach
        if excess.max() > 1:
            return "FAILS", describe_miss(excess.argmax(), mean, self.limit)
        first, *_, last = np.median(abs(self.outputs - self.limit), axis=1)
        is_slow = last > np.maximum(first * self.growth.max() ** FALLING_SLOPE, self.floor)
        if is_slow.any():
            return "inconclusive", describe_miss(is_slow.argmax(), mean, self.limit)
        return "holds", ""


def describe_miss(i: int, mean: Array, limit: Array) -> str:
    """Say how entry i misses its limit."""
    return f"{_name_of_entry(i, mean)} comes to {mean[i]:.5g}, and not to the limit {limit[i]:.5g}"


def _name_of_entry(i: int, outputs: Array) -> str:
    return "the output" if outputs.shape[-1] == 1 else f"entry {i}"
