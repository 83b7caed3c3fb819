"""Distributions of one channel whose statistics are known in closed form."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError


class Distribution(ABC):
    """A statistic that the population lacks is infinite or NaN."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array: ...

    @abstractmethod
    def raw_moment(self, k: int) -> float:
        """E[X^k]."""

    @abstractmethod
    def quantile(self, q: float) -> float: ...

    def has_power_tail(self) -> bool:
        """Whether some moment is infinite: far out, the quantiles go on growing by the same factor."""
        for end in (0, 1):
            a, b, c, d = (abs(self.quantile(abs(end - 10.0**-k))) + 1e-300 for k in (4, 7, 10, 13))
            if math.log(d / c) > max(0.95 * math.log(b / a), 0.3):
                return True
        return False

    def moment(self, k: int) -> float:
        """The mean m for k = 1, and otherwise E[(X - m)^k] = sum_j C(k, j) E[X^j] (-m)^(k - j)."""
        m = self.raw_moment(1)
        if k == 1:
            return m
        return sum(math.comb(k, j) * self.raw_moment(j) * (-m) ** (k - j) for j in range(k + 1))


@dataclass(frozen=True)
class Power(Distribution):
    """low + (high - low) U, where P(U < u) = u^exponent on [0, 1]: bounded, and skewed unless the exponent is 1."""

    low: float = 0.0
    high: float = 1.0
    exponent: float = 1.0

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.low + (self.high - self.low) * rng.random(shape) ** (1 / self.exponent)

    def raw_moment(self, k: int) -> float:
        """From E[U^j] = exponent / (exponent + j)."""
        a, width = self.exponent, self.high - self.low
        return sum(math.comb(k, j) * width**j * a / (a + j) * self.low ** (k - j) for j in range(k + 1))

    def moment(self, k: int) -> float:
        """A shift changes no central moment, and would cost the formula its digits."""
        return Distribution.moment(self if k == 1 else Power(0, self.high - self.low, self.exponent), k)

    def quantile(self, q: float) -> float:
        return self.low + (self.high - self.low) * math.pow(q, 1 / self.exponent)


class Uniform(Power):
    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        super().__init__(low, high)

    def __repr__(self) -> str:
        return f"Uniform({self.low}, {self.high})"


@dataclass(frozen=True)
class Gaussian(Distribution):
    mean: float = 0.0
    deviation: float = 1.0

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.normal(self.mean, self.deviation, shape)

    def raw_moment(self, k: int) -> float:
        return self.mean**k + sum(math.comb(k, j) * self.moment(j) * self.mean ** (k - j) for j in range(2, k + 1))

    def moment(self, k: int) -> float:
        """deviation^k (k - 1)(k - 3)...1 for even k."""
        if k == 1:
            return self.mean
        return 0.0 if k % 2 else self.deviation**k * math.prod(range(1, k, 2))

    def quantile(self, q: float) -> float:
        return NormalDist(self.mean, self.deviation).inv_cdf(q) if 0 < q < 1 else math.copysign(math.inf, q - 0.5)


@dataclass(frozen=True)
class Exponential(Distribution):
    mean: float = 1.0

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.exponential(self.mean, shape)

    def raw_moment(self, k: int) -> float:
        return math.factorial(k) * self.mean**k

    def quantile(self, q: float) -> float:
        return -self.mean * math.log1p(-q) if q < 1 else math.inf


@dataclass(frozen=True)
class Pareto(Distribution):
    """P(X > x) = x^-tail for x >= 1. Moments of order `tail` and above are infinite."""

    tail: float = 3.0

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return 1 + rng.pareto(self.tail, shape)

    def raw_moment(self, k: int) -> float:
        return self.tail / (self.tail - k) if k < self.tail else math.inf

    def quantile(self, q: float) -> float:
        return math.pow(1 - q, -1 / self.tail) if q < 1 else math.inf


@dataclass(frozen=True)
class Coin(Distribution):
    """1 with probability p, and otherwise 0."""

    p: float = 0.5

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return (rng.random(shape) < self.p).astype(float)

    def raw_moment(self, k: int) -> float:
        return self.p if k else 1.0

    def quantile(self, q: float) -> float:
        return math.nan if math.isclose(q, 1 - self.p) else float(q > 1 - self.p)


@dataclass(frozen=True)
class TwoHalves(Distribution):
    """Uniform on two intervals of length 1 that lie `gap` apart. Every number in the gap is a median."""

    gap: float = 1.0

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        u = rng.uniform(-1, 1, shape)
        return u + np.copysign(self.gap / 2, u)

    def raw_moment(self, k: int) -> float:
        return 0.0 if k % 2 else Uniform(self.gap / 2, self.gap / 2 + 1).raw_moment(k)

    def quantile(self, q: float) -> float:
        return math.nan if q == 0.5 else 2 * q - 1 + math.copysign(self.gap / 2, q - 0.5)


@dataclass(frozen=True)
class FromSciPy(Distribution):
    """A frozen distribution such as scipy.stats.gamma(2), or a random variable such as scipy.stats.Normal()."""

    source: Any

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        draw = self.source
        return np.asarray(
            draw.rvs(size=shape, random_state=rng) if hasattr(draw, "rvs") else draw.sample(shape, rng=rng), float
        )

    def raw_moment(self, k: int) -> float:
        """SciPy integrates numerically where it knows no formula, and so gives a number for some infinite moments."""
        return math.nan if k > 2 and self.has_power_tail() else float(self.source.moment(k))

    def quantile(self, q: float) -> float:
        return float(
            (getattr(self.source, "ppf", None) or self.source.icdf)(q) if 0 < q < 1 else self.source.support()[int(q)]
        )

    def __repr__(self) -> str:
        return "distribution"


def as_distribution(distribution: Any) -> Distribution:
    if isinstance(distribution, Distribution):
        return distribution
    if not hasattr(distribution, "support"):
        raise MinstatsError(
            f"a distribution is one of minstats.testing's, or SciPy's of one variable, not {distribution!r}"
        )
    return FromSciPy(distribution)
