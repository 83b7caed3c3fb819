"""The claim that an output settles as its set grows, and how fast."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.statistic import NINE
from minstats.errors import MinstatsError
from minstats.testing.closed_forms import limit_of
from minstats.testing.evidence import CallError, ClaimError, Evidence, Inconclusive
from minstats.testing.populations import Distribution, Power, as_distribution
from minstats.testing.replay import IMPORTS, as_code
from minstats.testing.rounding import Mismatch
from minstats.testing.settling import TEST_LEVEL, Samples, Verdict
from minstats.testing.subject import Subject, without_warnings

SIZES = (64, 256, 1024, 4096)
EXTRA_SIZE = 16384  # It is added to those where they leave a doubt.
RATE_TOLERANCE = 0.05  # A rate is a limit too: at these sizes the true slope may be this far from it.
SKEWED = Power(-1, 1, 1.5)
POINTS_AT_ONCE = 65_536  # This bounds the memory that a batch of sets takes.
BOOTSTRAP_SAMPLES = 400  # So many give a standard error to within 4%.
Draws = tuple[Array, Array]  # The outputs of some sets, and those of their quarters.


@dataclass(frozen=True, eq=False)
class Convergence:
    """The errors that `measure_convergence` found, and what follows from them.

    Parameters
    ----------
    sizes : tuple of int
        The numbers of points.
    gaps : array
        The outputs less their limits, as (sizes, repeats, entries). An error is the length of one such vector.
    floor : float
        Errors below this are rounding.
    verdict : tuple of str
        "holds", "inconclusive" or "FAILS", and the reason.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.measure_convergence("mean", channels=1).errors.shape
    (4, 200)
    """

    sizes: tuple[int, ...]
    gaps: Array
    floor: float
    verdict: Verdict = ("holds", "")

    @cached_property
    @without_warnings()
    def errors(self) -> Array:
        """The errors, as (sizes, repeats)."""
        return np.nan_to_num(np.linalg.norm(self.gaps, axis=2), nan=np.inf, posinf=np.inf)

    @property
    def medians(self) -> Array:
        """The median error at each size."""
        return np.median(self.errors, axis=1)

    @property
    def epsilon(self) -> float:
        """The bound in P(error > epsilon). It is half the upper quartile of the errors at the smallest size."""
        upper_quartile = float(np.quantile(self.errors[0], 0.75, method="lower"))
        return max(upper_quartile / 2, self.floor)

    @property
    def chances(self) -> Array:
        """At each size, the share of errors that are above epsilon or not finite."""
        return ((self.errors > self.epsilon) | np.isinf(self.errors)).mean(axis=1)

    def settles(self) -> bool:
        """Whether the verdict is that the output converges."""
        return self.verdict[0] == "holds"

    @without_warnings()
    def _slope_of(self, medians: Array) -> Array:
        """Fit log error to log n by least squares, along the last axis."""
        log_n = np.log(self.sizes)
        centred = log_n - log_n.mean()
        return np.log(np.maximum(medians, self.floor)) @ centred / (centred @ centred)

    @property
    def slope(self) -> float:
        """The slope of log median error on log n, which estimates the rate."""
        return float(self._slope_of(self.medians))

    @without_warnings()
    def interval(self, confidence: float = 1 - TEST_LEVEL) -> tuple[float, float]:
        """Give a confidence interval for the slope, by resampling the errors at each size (the bootstrap)."""
        rng = np.random.default_rng(0)
        resampled = [rng.choice(row, (BOOTSTRAP_SAMPLES, len(row))) for row in self.errors]
        medians = np.median(resampled, axis=2).T  # As (bootstrap samples, sizes).
        standard_error = float(self._slope_of(medians).std())
        margin = NormalDist().inv_cdf((1 + confidence) / 2) * standard_error
        return self.slope - margin, self.slope + margin

    def has_rate(self, rate: float) -> bool:
        """Whether the errors may fall as n to this power, with no single entry clearly slower."""
        low, high = self.interval()
        # The largest entries make the error, so one that is small but much slower is looked for too.
        count = self.gaps.shape[2]
        entries = (replace(self, gaps=gaps) for gaps in np.dsplit(self.gaps, count))
        above_rounding = (entry for entry in entries if entry.medians[-1] > entry.floor)
        slowest = max(above_rounding, key=lambda entry: entry.slope, default=self)
        low_of_slowest, _ = slowest.interval(1 - TEST_LEVEL / count)
        return max(low, low_of_slowest) - RATE_TOLERANCE <= rate <= high + RATE_TOLERANCE

    def __str__(self) -> str:
        low, high = self.interval()
        first, *_, last = self.chances
        fewest, *_, most = self.sizes
        return (
            f"P(error > {self.epsilon:.2g}) goes from {first:.2f} to {last:.2f} "
            f"as n goes from {fewest} to {most}; slope {self.slope:.2f} in [{low:.2f}, {high:.2f}]"
        )


def draw_outputs(subject: Subject, population: Distribution, point: Array, n: int, repeats: int, seed: int) -> Draws:
    """Draw sets of n points, and compute their outputs and those of their quarters."""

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

    rng = np.random.default_rng([seed, n])
    sets_at_once = max(POINTS_AT_ONCE // n, 1)
    quarter = n // 4
    whole: list[Array] = []
    quarters: list[Array] = []
    for done in range(0, repeats, sets_at_once):
        count = min(repeats - done, sets_at_once)
        clouds = population.sample(rng, (count, subject.channels, n)).swapaxes(1, 2)
        whole += outputs(clouds)
        quarters += outputs(clouds[:, : 4 * quarter].reshape(4 * count, quarter, -1))
    if len({y.shape for y in whole + quarters}) > 1:
        raise ClaimError("convergence", "the shape of the output changes from set to set")
    return np.stack(whole), np.stack(quarters)


def as_samples(sizes: Sequence[int], draws: Iterable[Draws], limit: Array | None, eps: float) -> Samples:
    """Join the draws of all sizes, with each output flattened into a vector of entries."""
    whole, quarters = map(np.stack, zip(*draws, strict=True))
    count, repeats, *output_shape = whole.shape
    if limit is not None:
        limit = np.broadcast_to(limit, output_shape).ravel()
    whole = whole.reshape(count, repeats, -1)
    quarters = quarters.reshape(count, repeats, 4, -1)
    return Samples(np.array(sizes), whole, quarters, limit, eps)


@lru_cache(maxsize=16)
def control(population: Distribution, sizes: tuple[int, ...]) -> Samples:
    """Sample those of the nine statistics that the population has. They converge, however slow they look here."""
    names = [name for name in NINE if limit_of(name, population) is not None]
    subject = Subject(names or np.size, channels=1)  # If it has none, the number of values stands in.
    draws = [draw_outputs(subject, population, point=None, n=n, repeats=200, seed=0) for n in sizes]
    return as_samples(sizes, draws, limit=None, eps=subject.eps)


@without_warnings()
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
    """Measure how far the output of f lies from its limit, on random sets of growing size.

    An output with a row for each point is measured at one point, which every set is given.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    distribution : Distribution
        The distribution of every channel. It may also be one of SciPy's.
    limit : array, optional
        By default it is the closed form of `limit_of`. Where there is none, a set is compared with another of a quarter
        of its size.
    sizes : tuple of int, optional
        By default they are 64 to 4,096, and 16,384 too if those leave a doubt.
    repeats : int
        How many sets of each size are drawn.
    channels : int, optional
        The number of channels. By default it is what a layer takes, and otherwise 3.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    Convergence
        The errors and the verdict. A failure raises no error.

    Examples
    --------
    >>> from minstats import testing
    >>> found = testing.measure_convergence("mean", testing.Uniform(), channels=1)
    >>> found.settles(), round(found.slope, 1)
    (True, -0.5)
    """
    chosen = tuple(SIZES if sizes is None else sizes)
    if len(chosen) < 2 or chosen[0] < 4 or np.diff(chosen).min() <= 0 or repeats < 20:
        raise MinstatsError("convergence needs two or more rising sizes, from 4 points up, and at least 20 repeats")
    subject = Subject(f, channels)
    population = as_distribution(distribution)
    point = population.sample(np.random.default_rng(seed), (subject.channels,))
    draws_at = cache(lambda n: draw_outputs(subject, population, point, n, repeats, seed))
    control_of = control if isinstance(population, Hashable) else control.__wrapped__  # Only a key can be cached.

    def measure_at(sizes: tuple[int, ...]) -> Convergence:
        target = limit_of(f, population, point) if limit is None else limit
        samples = as_samples(sizes, map(draws_at, sizes), target, subject.eps)
        reference = samples.limit
        if reference is None:  # Each set is compared with the first quarter of another.
            reference = np.roll(samples.quarters[:, :, 0], 1, axis=1)
        gaps = samples.outputs - reference
        is_bounded = limit_of("max,min", population) is not None
        has_moments = limit_of("moment6", population) is not None
        verdict = samples.verdict(is_bounded, has_moments, lambda: control_of(population, sizes))
        lowest_floor = float(np.nanmin([*samples.floor, 1]))  # The 1 stands in if no entry has a finite floor.
        return Convergence(sizes, gaps, lowest_floor, verdict)

    found = measure_at(chosen)
    if sizes is None and not found.settles():
        return measure_at((*chosen, EXTRA_SIZE))
    return found


def require_convergence(f: Any, distribution: Any, rate: float | None, **options: Any) -> Convergence:
    """Measure the convergence, and raise an error unless the output settles, at the rate if one is given."""
    __tracebackhide__ = True
    found = measure_convergence(f, distribution, **options)
    distribution = as_distribution(distribution)
    arguments = {"rate": rate, **options}
    settings = "".join(f", {name}={as_code(value)}" for name, value in arguments.items())
    code = f"{IMPORTS}check_convergence(f, {distribution!r}{settings})"
    verdict, why = found.verdict
    where = f"on {distribution!r}, up to {max(found.sizes)} points"
    if verdict == "FAILS":
        raise ClaimError("convergence", f"{where}, {why}", code)
    if verdict == "inconclusive":
        raise Inconclusive(f"{where}, {why}. Pass larger sizes or more repeats, or a distribution with lighter tails")
    if rate is not None and not found.has_rate(rate):
        raise ClaimError("rate of convergence", f"not every slope is near {rate:g}: {where}, {found}", code)
    return found


def check_convergence(f: Any, distribution: Any = SKEWED, *, rate: float | None = None, **options: Any) -> Evidence:
    """Check that each entry of f converges in probability as its set grows.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    distribution : Distribution
        The distribution of every channel. It may also be one of SciPy's.
    rate : float, optional
        If it is given, the error must also fall as n to this power.
    **options
        Those of `measure_convergence`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_convergence("max", testing.Uniform(), rate=-1, channels=1).verdict
    'holds'
    """
    found = require_convergence(f, distribution, rate, **options)
    return Evidence("convergence", "holds", f"each of {found.gaps.shape[2]} entries settles; {found}")
