"""Distributions of one channel whose statistics are known in closed form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import log1p, ndtri

from minstats.core.backend import Array
from minstats.errors import MinstatsError

THIN_TAILS = np.array([1e-4, 1e-7, 1e-10, 1e-13])  # Shares of a population, each a thousandth of the last.


def shifted_moment(moment: Callable[[int], float], k: int, c: float) -> float:
    """E[(X + c)^k] = sum_j C(k, j) E[X^j] c^(k - j), where moment(j) is E[X^j]."""
    return sum(math.comb(k, j) * moment(j) * c ** (k - j) for j in range(k + 1))


class Distribution(ABC):
    """A distribution of one channel, with `sample`, and with `moment` and `quantile` in closed form.

    A statistic that the population lacks is infinite or NaN.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Uniform().sample(np.random.default_rng(0), (100, 3)).shape
    (100, 3)
    """

    @abstractmethod
    def raw_moment(self, k: int) -> float:
        """E[X^k]."""

    @abstractmethod
    def quantile(self, q: Array) -> Array:
        """The value that a share q of the population lies below, for a number or an array."""

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """An array of independent values, which are the quantiles of uniform numbers."""
        return self.quantile(rng.random(shape))

    def moment(self, k: int) -> float:
        """The mean m for k = 1, and otherwise E[(X - m)^k]."""
        m = self.raw_moment(1)
        if k == 1:
            return m
        return shifted_moment(self.raw_moment, k, -m)


@dataclass(frozen=True)
class Power(Distribution):
    """low + (high - low) U, where P(U < u) = u^exponent on [0, 1].

    Parameters
    ----------
    low, high : float
        The ends of the support.
    exponent : float
        The distribution is skewed unless this is 1.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Power(0, 1, 3).moment(1)
    0.75
    """

    low: float = 0.0
    high: float = 1.0
    exponent: float = 1.0

    def raw_moment(self, k: int) -> float:
        """From E[U^j] = exponent / (exponent + j)."""
        a = self.exponent
        width = self.high - self.low
        return shifted_moment(lambda j: width**j * a / (a + j), k, self.low)

    def moment(self, k: int) -> float:
        """Compute a central moment with the support moved to start at 0, where the formula loses fewer digits."""
        if k == 1:
            return self.raw_moment(1)
        from_zero = Power(0, self.high - self.low, self.exponent)
        return Distribution.moment(from_zero, k)

    def quantile(self, q: Array) -> Array:
        return self.low + (self.high - self.low) * q ** (1 / self.exponent)


@dataclass(frozen=True)
class Uniform(Power):
    """The uniform distribution on an interval.

    Parameters
    ----------
    low, high : float
        The ends of the interval.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Uniform(0, 4).quantile(0.25)
    1.0
    """

    exponent: float = field(default=1.0, init=False, repr=False)


@dataclass(frozen=True)
class Gaussian(Distribution):
    """The normal distribution. Its max and min have no limit.

    Parameters
    ----------
    mean, deviation : float
        The mean and the standard deviation.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Gaussian().moment(4)
    3.0
    """

    mean: float = 0.0
    deviation: float = 1.0

    def raw_moment(self, k: int) -> float:
        return shifted_moment(Gaussian(0, self.deviation).moment, k, self.mean)

    def moment(self, k: int) -> float:
        """deviation^k (k - 1)(k - 3)...1 for even k."""
        if k == 1:
            return self.mean
        return 0.0 if k % 2 else self.deviation**k * math.prod(range(1, k, 2))

    def quantile(self, q: Array) -> Array:
        return self.mean + self.deviation * ndtri(q)


@dataclass(frozen=True)
class Exponential(Distribution):
    """The exponential distribution. Its high moments converge slowly.

    Parameters
    ----------
    mean : float
        The mean.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Exponential(2.0).moment(2)
    4.0
    """

    mean: float = 1.0

    def raw_moment(self, k: int) -> float:
        return math.factorial(k) * self.mean**k

    def quantile(self, q: Array) -> Array:
        return -self.mean * log1p(-q)


@dataclass(frozen=True)
class Pareto(Distribution):
    """The distribution with P(X > x) = x^-tail for x >= 1.

    Parameters
    ----------
    tail : float
        Moments of this order and above are infinite.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Pareto(3).moment(1)
    1.5
    """

    tail: float = 3.0

    def raw_moment(self, k: int) -> float:
        return self.tail / (self.tail - k) if k < self.tail else math.inf

    def quantile(self, q: Array) -> Array:
        return np.exp(-log1p(-q) / self.tail)


@dataclass(frozen=True)
class Coin(Distribution):
    """A value that is either 1 or 0.

    Parameters
    ----------
    p : float
        The probability of 1.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Coin(0.5).moment(2)
    0.25
    """

    p: float = 0.5

    def raw_moment(self, k: int) -> float:
        return self.p if k else 1.0

    def quantile(self, q: Array) -> Array:
        is_ambiguous = abs(q - 1 + self.p) < 1e-15  # There, every number from 0 to 1 is a quantile.
        return np.where(is_ambiguous, np.nan, q > 1 - self.p)[()]  # [()] gives a number for a number.


@dataclass(frozen=True)
class TwoHalves(Distribution):
    """The uniform distribution on two intervals of length 1. Every number between them is a median.

    Parameters
    ----------
    gap : float
        The distance between the intervals.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.limit_of("median", testing.TwoHalves()) is None
    True
    """

    gap: float = 1.0

    def raw_moment(self, k: int) -> float:
        if k % 2:
            return 0.0
        start = self.gap / 2
        return Uniform(start, start + 1).raw_moment(k)

    def quantile(self, q: Array) -> Array:
        outward = np.copysign(self.gap / 2, q - 0.5)
        return np.where(q == 0.5, np.nan, 2 * q - 1 + outward)[()]  # [()] gives a number for a number.


@dataclass(frozen=True)
class FromSciPy(Distribution):
    """A frozen distribution such as scipy.stats.gamma(2), or a random variable such as scipy.stats.Normal()."""

    source: Any

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        if hasattr(self.source, "rvs"):
            values = self.source.rvs(size=shape, random_state=rng)
        else:
            values = self.source.sample(shape, rng=rng)
        return np.asarray(values, float)

    def raw_moment(self, k: int) -> float:
        """SciPy integrates numerically where it knows no formula, and so gives a number for some infinite moments.

        Far out in a tail x^-t, the quantiles grow by one factor, 1000^(1/t), whenever the tail is 1000 times thinner.
        """
        for end in (0, 1):
            levels = abs(end - THIN_TAILS)  # They come ever nearer to this end.
            quantiles = [abs(self.quantile(q)) + 1e-300 for q in levels]  # The logarithm must not get a zero.
            near, _, far = np.diff(np.log10(quantiles))  # Each is 3 / t.
            is_power_law = far > 0.95 * near
            if is_power_law and k * far > 2.97:  # That is k >= t, with 1% to spare.
                return math.nan
        return float(self.source.moment(k))

    def quantile(self, q: float) -> float:
        if 0 < q < 1:
            inverse_cdf = getattr(self.source, "ppf", None) or self.source.icdf
            return float(inverse_cdf(q))
        ends = self.source.support()
        return float(ends[int(q)])

    def __repr__(self) -> str:
        return "distribution"


def as_distribution(distribution: Any) -> Distribution:
    """Return one of our distributions as it is, and wrap one of SciPy's."""
    if isinstance(distribution, Distribution):
        return distribution
    if not hasattr(distribution, "support"):
        raise MinstatsError(
            f"a distribution is one of minstats.testing's, or SciPy's of one variable, not {distribution!r}"
        )
    return FromSciPy(distribution)
