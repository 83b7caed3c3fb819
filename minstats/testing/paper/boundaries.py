"""Where Theorem 1 stops. Each result has a control beside it, in which the missing condition is met."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import comb

from minstats.core.backend import Array
from minstats.core.layers import Linear, ReLU, Sequential
from minstats.core.pooling import statistics
from minstats.core.sets import Sets
from minstats.core.statistic import NINE, root
from minstats.core.statsconv import Pool, StatsConv
from minstats.testing.convergence import SIZES, Convergence, measure_convergence
from minstats.testing.evidence import Evidence, concluding
from minstats.testing.populations import Coin, Exponential, Gaussian, Pareto, TwoHalves, Uniform

USUAL_RATE = -0.5  # That of a mean, by the central limit theorem.
CENTRED = Uniform(-1, 1)


def is_refuted(found: Convergence) -> bool:
    """Tell whether the output was shown not to settle, which is more than a doubt."""
    return found.verdict[0] == "FAILS"


def extremes_drift(name: str = "max") -> Evidence:
    """P(max < t) = F(t)^n, so the median of a Gaussian's max is its quantile 2^(-1/n), which has no bound."""
    gaussian = Gaussian()
    from_zero = measure_convergence(name, gaussian, limit=np.zeros(1), sizes=SIZES, channels=1)
    expected = gaussian.quantile(0.5 ** np.divide(1, SIZES))
    # A median of 200 maxima has a standard error below 0.04.
    as_expected = np.allclose(from_zero.medians, expected, rtol=0, atol=0.16)
    detail = f"at {SIZES} points, |{name}| is {from_zero.medians.round(2)}; the closed form gives {expected.round(2)}"
    return concluding("drift", as_expected and is_refuted(measure_convergence(name, gaussian)), detail)


def extremes_converge_on_bounded_support() -> Evidence:
    """The gap between a uniform sample's max and the end of its support falls as 1/n."""
    found = measure_convergence("max,min", Uniform())
    return concluding("convergence as 1/n", found.settles() and found.has_rate(-1), str(found))


def median_needs_to_be_unique() -> Evidence:
    """The sample's median lies in whichever half drew more points, and that stays a toss of a coin."""
    apart = measure_convergence("median", TwoHalves(1))
    touching = measure_convergence("median", CENTRED)
    detail = f"{apart}. With no gap between the halves, the chance ends at {touching.chances[-1]:.2f}"
    return concluding("no settling", is_refuted(apart) and touching.settles(), detail)


def hidden_medians_need_to_be_unique() -> Evidence:
    """Two coins that show 1 with the chance 1 - 2^-1/2 each have the median 0. Their sum is 0 just half of the time."""
    adding = Linear(2, 1, rng=np.random.default_rng(0), bias=False)
    adding.weight[:] = 1
    net = Sequential(adding, ReLU(), Pool("median"))
    coin = Coin(1 - 0.5**0.5)
    hidden = measure_convergence(net, coin)
    data = measure_convergence("median", coin)
    control = measure_convergence(net, Coin(0.4))
    detail = f"the data's median settles, but after one layer {hidden.verdict[1]}. With Coin(0.4), that settles too"
    return concluding("no settling", is_refuted(hidden) and data.settles() and control.settles(), detail)


def of_the_mean(activation: Callable[[Array], Array]) -> StatsConv:
    """The layer that computes activation(mean(x)), for one channel."""
    layer = StatsConv(1, 1, "reduce", rng=np.random.default_rng(0), statistics="mean", activation=activation)
    layer.per_set.weight[:] = 1
    layer.per_set.bias = np.zeros(1, np.float32)
    return layer


def the_rate_needs_a_slope() -> Evidence:
    """A cube root is continuous, but has no slope at 0. There it turns an error of n^-1/2 into one of n^-1/6."""
    layer = of_the_mean(lambda x: root(x, 3))
    at_zero = measure_convergence(layer, CENTRED, sizes=SIZES)
    beside = measure_convergence(layer, Uniform(0, 2), sizes=SIZES)
    detail = f"the slope for a mean's cube root is {at_zero.slope:.2f} at 0, and {beside.slope:.2f} at 1"
    as_expected = at_zero.has_rate(-1 / 6) and not at_zero.has_rate(USUAL_RATE) and beside.has_rate(USUAL_RATE)
    return concluding("rate", as_expected, detail)


def heavy_tails_break_high_moments() -> Evidence:
    """With P(X > x) = x^-3, the mean and the variance exist, and moment 6 does not."""
    heavy_tails = Pareto(3)
    sixth = measure_convergence("moment6", heavy_tails)
    first = measure_convergence("mean", heavy_tails)
    detail = f"moment 6 of {heavy_tails}: {sixth}. For its mean, the chance ends at {first.chances[-1]:.2f}"
    return concluding("no settling", is_refuted(sixth) and first.settles(), detail)


def a_step_at_the_limit_breaks_the_theorem() -> Evidence:
    """A step is continuous almost everywhere, as the paper asks. But step(mean) of a centred set is 0 or 1 for ever."""
    layer = of_the_mean(lambda x: 1.0 * (x > 0))
    at_limit = measure_convergence(layer, CENTRED)
    beside = measure_convergence(layer, Uniform(-0.9, 1.1))
    detail = f"{at_limit}. With the mean 0.1 from the step, the chance ends at {beside.chances[-1]:.2f}"
    return concluding("no settling", is_refuted(at_limit) and beside.settles(), detail)


def the_rate_has_conditions() -> Evidence:
    """An exponential's moment 6 rests on points too rare for these sizes.

    A fair coin's variance is 1/4 - (mean - 1/2)^2, so its error is the square of the mean's.
    """
    options: dict[str, Any] = {"sizes": SIZES, "channels": 1, "repeats": 800}
    uniform = measure_convergence("moment6", Uniform(), **options)
    exponential = measure_convergence("moment6", Exponential(), **options)
    coin = measure_convergence("moment2", Coin(), **options)
    detail = (
        f"slopes: moment 6 of a uniform {uniform.slope:.2f}, of an exponential {exponential.slope:.2f}, "
        f"the variance of a fair coin {coin.slope:.2f}"
    )
    others_differ = not (exponential.has_rate(USUAL_RATE) or coin.has_rate(USUAL_RATE))
    as_expected = uniform.has_rate(USUAL_RATE) and others_differ and coin.has_rate(-1)
    return concluding("conditions of the rate", as_expected, detail)


def bias_vanishes_as_one_over_n() -> Evidence:
    """n (E[m_k] - mu_k) tends to C(k, 2) mu_(k-2) mu_2 - k mu_k, with mu_0 = 1 and mu_1 = 0.

    n tosses of a coin have only n + 1 outcomes, so the expectation is a finite sum and needs no sampling.
    """
    from scipy.stats import binom  # It is slow to import, and nothing else needs it.

    coin = Coin(0.3)
    moments_2_to_6 = NINE[1:6]
    k: Array = np.arange(2, 7)
    mu = np.array([1, 0, *map(coin.moment, k)])
    limit = comb(k, 2) * mu[k - 2] * mu[2] - k * mu[k]

    def distance(n: int) -> float:
        outcomes = Sets.of(np.tri(n + 1, n, -1)[..., None])  # Set j has j ones.
        chances = binom.pmf(range(n + 1), n, coin.p)
        bias = chances @ statistics(outcomes, moments_2_to_6)[..., 0] - mu[2:]
        return float(np.abs(n * bias / limit - 1).max())

    small, large = distance(64), distance(512)
    detail = f"for moments 2 to 6, n * bias is within {small:.1%} of its limit at 64 points, and {large:.1%} at 512"
    return concluding("bias", large < small / 4 and large < 0.05, detail)


BOUNDARIES: dict[str, Callable[[], Evidence]] = {
    "max drifts on Gaussian data": extremes_drift,
    "min drifts on Gaussian data": lambda: extremes_drift("min"),
    "both converge as 1/n on uniform data": extremes_converge_on_bounded_support,
    "the median of two halves never settles": median_needs_to_be_unique,
    "a hidden median must be unique too": hidden_medians_need_to_be_unique,
    "heavy tails break high moments": heavy_tails_break_high_moments,
    "a step at the limit breaks Theorem 1": a_step_at_the_limit_breaks_the_theorem,
    "the rate n^-1/2 has conditions": the_rate_has_conditions,
    "it needs a differentiable activation": the_rate_needs_a_slope,
    "the moments' bias vanishes as 1/n": bias_vanishes_as_one_over_n,
}
