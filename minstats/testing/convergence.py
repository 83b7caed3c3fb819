"""The claim that an output settles as its set grows, and how fast.

A finite experiment cannot prove a limit, so the claim is made definite. Let epsilon be half the upper quartile
of the errors at the smallest size. At the largest, the chance of an error above epsilon is CHANCE or less.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.closed_forms import limit_of
from minstats.testing.evidence import ClaimError, Evidence
from minstats.testing.populations import Distribution, Power
from minstats.testing.search import as_code
from minstats.testing.subject import Subject, without_warnings

SIZES = (64, 256, 1024, 4096)
CHANCE = 0.05
NEAR = 0.05  # A rate is a limit too: at these sizes the true slope may be this far from it.
FALSE_ALARM = 0.001  # For each of the two tests, the chance that it rejects a true claim.
SKEWED = Power(-1, 1, 1.5)
POINTS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Convergence:
    """The errors, as (sizes, repeats), and what follows from them. Errors below `floor` are rounding."""

    sizes: tuple[int, ...]
    errors: Array
    floor: float

    @property
    def medians(self) -> Array:
        return np.median(self.errors, axis=1)

    @property
    def epsilon(self) -> float:
        """Halved, so that errors which shrink a little and then stay do not pass."""
        return max(float(np.quantile(self.errors[0], 0.75, method="lower")) / 2, self.floor)

    @property
    def chances(self) -> Array:
        """At each size, the share of errors that are above epsilon or not finite."""
        return ((self.errors > self.epsilon) | np.isinf(self.errors)).mean(axis=1)

    def settles(self) -> bool:
        """The binomial test: could a true chance of CHANCE give this many large errors at the largest size?"""
        n = self.errors.shape[1]
        ways = (math.log(math.comb(n, k)) for k in range(n + 1))
        chance_of = [math.exp(w + k * math.log(CHANCE) + (n - k) * math.log(1 - CHANCE)) for k, w in enumerate(ways)]
        return sum(chance_of[round(self.chances[-1] * n) :]) > FALSE_ALARM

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
        return low - NEAR <= rate <= high + NEAR

    def __str__(self) -> str:
        low, high = self.interval()
        return (
            f"P(error > {self.epsilon:.2g}) goes from {self.chances[0]:.2f} to {self.chances[-1]:.2f} "
            f"as n goes from {self.sizes[0]} to {self.sizes[-1]}; slope {self.slope:.2f} in [{low:.2f}, {high:.2f}]"
        )


def measure_convergence(
    f: Any,
    distribution: Distribution = SKEWED,
    *,
    limit: Array | None = None,
    sizes: tuple[int, ...] = SIZES,
    repeats: int = 200,
    channels: int | None = None,
    seed: int = 0,
) -> Convergence:
    """The distance of f's output from its limit, on `repeats` sets of each size with independent channels.

    The limit is the one given, or else the closed form of `limit_of`. With neither, a set is compared with another
    of a quarter of its size: converging outputs close up, and drifting ones do not. An output with a row for each
    point is measured at one point, which every set is given.
    """
    if len(sizes) < 2 or list(sizes) != sorted(set(sizes)) or sizes[0] < 4 or repeats < 20:
        raise MinstatsError("convergence needs two or more rising sizes, from 4 points up, and at least 20 repeats")
    subject, rng = Subject(f, channels), np.random.default_rng(seed)
    point = distribution.sample(rng, (subject.channels,))
    limit = limit_of(f, distribution, point) if limit is None else limit

    def outputs(n: int) -> Array:
        found: list[Array] = []
        while len(found) < repeats:
            count = min(repeats - len(found), max(POINTS_AT_ONCE // n, 1))
            clouds = distribution.sample(rng, (count, subject.channels, n)).swapaxes(1, 2)
            if subject.per_point:
                clouds[:, 0] = point
            found += [np.array(y[0] if subject.per_point else y, float) for y in subject.outputs(clouds)]
        return np.stack(found)

    samples = [outputs(n) for n in sizes]
    # Neighbouring sizes must be independent for the interval to be right, so each is compared with fresh sets.
    targets = [outputs(n // 4) if limit is None else limit for n in sizes]
    with without_warnings():
        gaps = np.stack([(y - target).reshape(repeats, -1) for y, target in zip(samples, targets, strict=True)])
        errors = np.nan_to_num(np.linalg.norm(gaps, axis=2), nan=np.inf, posinf=np.inf)
    typical = np.median(np.linalg.norm(np.nan_to_num(samples[0], posinf=0, neginf=0).reshape(repeats, -1), axis=1))
    return Convergence(tuple(sizes), errors, floor=1e-12 * float(typical) + 1e-300)


def confirmed(f: Any, distribution: Distribution, rate: float | None, **options: Any) -> Convergence:
    __tracebackhide__ = True
    found = measure_convergence(f, distribution, **options)
    settings = "".join(f", {name}={as_code(value)}" for name, value in ({"rate": rate} | options).items())
    code = f"import numpy as np\nfrom minstats.testing import *\ncheck_convergence(f, {distribution!r}{settings})"
    if not found.settles():
        raise ClaimError("convergence", f"on {distribution!r}, {found}", code)
    if rate is not None and not found.has_rate(rate):
        raise ClaimError("rate of convergence", f"the slope is not near {rate:g}: on {distribution!r}, {found}", code)
    return found


def check_convergence(
    f: Any, distribution: Distribution = SKEWED, *, rate: float | None = None, **options: Any
) -> Evidence:
    """f converges in probability and, if a rate is given, as n^rate. The options are `measure_convergence`'s."""
    return Evidence("convergence", "holds", str(confirmed(f, distribution, rate, **options)))
