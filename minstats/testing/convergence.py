"""The claim that an output settles as its set grows, and how fast."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.closed_forms import limit_of
from minstats.testing.evidence import CallError, ClaimError, Evidence, Inconclusive
from minstats.testing.populations import Power, as_distribution
from minstats.testing.rounding import Mismatch
from minstats.testing.search import as_code
from minstats.testing.settling import FALSE_ALARM, Samples, Verdict
from minstats.testing.subject import Subject, without_warnings

SIZES = (64, 256, 1024, 4096)
LARGER = 16384  # It is added to those where they leave a doubt.
NEAR = 0.05  # A rate is a limit too: at these sizes the true slope may be this far from it.
SKEWED = Power(-1, 1, 1.5)
POINTS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Convergence:
    """The errors, as (sizes, repeats), and what follows from them. Errors below `floor` are rounding.

    An error is the length of a vector of `gaps`, which has one for each entry of the output.
    """

    sizes: tuple[int, ...]
    gaps: Array
    floor: float
    verdict: Verdict = ("holds", "")

    @cached_property
    def errors(self) -> Array:
        with without_warnings():
            return np.nan_to_num(np.linalg.norm(self.gaps, axis=2), nan=np.inf, posinf=np.inf)

    @property
    def medians(self) -> Array:
        return np.median(self.errors, axis=1)

    @property
    def epsilon(self) -> float:
        """Half the upper quartile of the errors at the smallest size."""
        return max(float(np.quantile(self.errors[0], 0.75, method="lower")) / 2, self.floor)

    @property
    def chances(self) -> Array:
        """At each size, the share of errors that are above epsilon or not finite."""
        return ((self.errors > self.epsilon) | np.isinf(self.errors)).mean(axis=1)

    def settles(self) -> bool:
        return self.verdict[0] == "holds"

    def _slope_of(self, medians: Array) -> Array:
        """Least squares of log error on log n, along the last axis."""
        centred = np.log(self.sizes) - np.log(self.sizes).mean()
        with without_warnings():
            return np.log(np.maximum(medians, self.floor)) @ centred / (centred @ centred)

    @property
    def slope(self) -> float:
        return float(self._slope_of(self.medians))

    def interval(self, confidence: float = 1 - FALSE_ALARM) -> tuple[float, float]:
        """For the slope. Its standard error comes from resampling the errors at each size (the bootstrap)."""
        rng = np.random.default_rng(0)
        medians = np.stack([np.median(rng.choice(row, (400, len(row))), axis=1) for row in self.errors], axis=1)
        with without_warnings():
            margin = NormalDist().inv_cdf((1 + confidence) / 2) * float(self._slope_of(medians).std())
        return self.slope - margin, self.slope + margin

    def has_rate(self, rate: float) -> bool:
        low, high = self.interval()
        # The largest entries make the error, so one that is small but much slower is looked for too.
        entries = (replace(self, gaps=gaps[..., None]) for gaps in np.moveaxis(self.gaps, 2, 0))
        slowest = max((e for e in entries if e.medians[-1] > e.floor), key=lambda e: e.slope, default=self)
        lowest = slowest.interval(1 - FALSE_ALARM / self.gaps.shape[2])[0]
        return low - NEAR <= rate <= high + NEAR and lowest - NEAR <= rate

    def __str__(self) -> str:
        low, high = self.interval()
        return (
            f"P(error > {self.epsilon:.2g}) goes from {self.chances[0]:.2f} to {self.chances[-1]:.2f} "
            f"as n goes from {self.sizes[0]} to {self.sizes[-1]}; slope {self.slope:.2f} in [{low:.2f}, {high:.2f}]"
        )


def measure_convergence(
    f: Any,
    distribution: Any = SKEWED,
    *,
    limit: Array | None = None,
    sizes: tuple[int, ...] | None = None,
    repeats: int = 200,
    channels: int | None = None,
    seed: int = 0,
) -> Convergence:
    """The distance of f's output from its limit, on `repeats` sets of each size with independent channels.

    The limit is the one given, or else the closed form of `limit_of`. With neither, a set is compared with another
    of a quarter of its size. An output with a row for each point is measured at one point, which every set is given.
    """
    chosen = list(SIZES if sizes is None else sizes)
    if len(chosen) < 2 or chosen != sorted(set(chosen)) or chosen[0] < 4 or repeats < 20:
        raise MinstatsError("convergence needs two or more rising sizes, from 4 points up, and at least 20 repeats")
    subject, rng, population = Subject(f, channels), np.random.default_rng(seed), as_distribution(distribution)
    point = population.sample(rng, (subject.channels,))
    with without_warnings():
        limit, power_tail = limit_of(f, population, point) if limit is None else limit, population.has_power_tail()

    def outputs(clouds: Array) -> list[Array]:
        if subject.per_point:
            clouds = clouds.copy()
            clouds[:, 0] = point
        try:
            return [np.array(y[0] if subject.per_point else y, float) for y in subject.outputs(clouds)]
        except Mismatch as mismatch:
            raise ClaimError("convergence", str(mismatch)) from None
        except Exception as error:
            raise CallError(f"it raised {type(error).__name__} on a set shaped {clouds.shape[1:]}: {error}") from error

    def measured(n: int) -> tuple[Array, Array]:
        """The outputs of the sets, and those of their quarters."""
        whole, quarters = list[Array](), list[Array]()
        while len(whole) < repeats:
            count = min(repeats - len(whole), max(POINTS_AT_ONCE // n, 1))
            clouds = population.sample(rng, (count, subject.channels, n)).swapaxes(1, 2)
            whole += outputs(clouds)
            quarters += outputs(clouds[:, : n // 4 * 4].reshape(4 * count, n // 4, -1))
        if len({y.shape for y in whole + quarters}) > 1:
            raise ClaimError("convergence", "the shape of the output changes from set to set")
        return np.stack(whole), np.reshape(quarters, (repeats, 4, -1))

    def judged(found: list[tuple[Array, Array]]) -> Convergence:
        whole, quarters = map(np.stack, zip(*found, strict=True))
        target = None if limit is None else np.broadcast_to(limit, whole.shape[2:]).ravel()
        whole = whole.reshape(len(chosen), repeats, -1)
        with without_warnings():
            samples = Samples(np.array(chosen), whole, whole - quarters.mean(axis=2), target, power_tail)
            gaps = whole - (np.roll(quarters[:, :, 0], 1, axis=1) if target is None else target)
            return Convergence(tuple(chosen), gaps, float(np.nanmin([*samples.floor, 1])), samples.verdict())

    found = list(map(measured, chosen))
    if sizes is None and not judged(found).settles():
        chosen.append(LARGER)
        found.append(measured(LARGER))
    return judged(found)


def confirmed(f: Any, distribution: Any, rate: float | None, **options: Any) -> Convergence:
    __tracebackhide__ = True
    found, distribution = measure_convergence(f, distribution, **options), as_distribution(distribution)
    settings = "".join(f", {name}={as_code(value)}" for name, value in ({"rate": rate} | options).items())
    code = f"import numpy as np\nfrom minstats.testing import *\ncheck_convergence(f, {distribution!r}{settings})"
    verdict, why = found.verdict
    where = f"on {distribution!r}, up to {found.sizes[-1]} points"
    if verdict == "FAILS":
        raise ClaimError("convergence", f"{where}, {why}", code)
    if verdict == "inconclusive":
        raise Inconclusive(f"{where}, {why}. Pass larger sizes or more repeats, or a distribution with lighter tails")
    if rate is not None and not found.has_rate(rate):
        raise ClaimError("rate of convergence", f"not every slope is near {rate:g}: {where}, {found}", code)
    return found


def check_convergence(f: Any, distribution: Any = SKEWED, *, rate: float | None = None, **options: Any) -> Evidence:
    """Each entry of f converges in probability and, if a rate is given, as n^rate. See `measure_convergence`."""
    found = confirmed(f, distribution, rate, **options)
    return Evidence("convergence", "holds", f"each of {found.gaps.shape[2]} entries settles; {found}")
