"""Planted faults. Each is caught by the check that it belongs to, and the code in the message shows it again."""

import re
from functools import partial

import numpy as np
import pytest

import minstats as ms
from minstats import testing
from minstats.fast import one_pass, ranks


def with_backward(definition, backward_at, value_at=None):
    statistic = ms.Statistic(definition)
    statistic.explicit(lambda x: ((value_at or definition)(x), partial(backward_at, x)))
    return statistic


def centred(x):
    return x - x.mean(axis=0)


def third_moment(x):
    return (centred(x) ** 3).mean(axis=0)


def third_moment_backward(x, upstream):
    return upstream * 3 * (centred(x) ** 2 - (centred(x) ** 2).mean(axis=0)) / len(x)


def forgetting_the_mean(x, upstream):
    return upstream * 3 * centred(x) ** 2 / len(x)


def largest(x):
    return x.max(axis=0)


def to_the_first_tie(x, upstream):
    return upstream * (np.arange(len(x))[:, None] == x.argmax(axis=0))


def to_every_tie_in_full(x, upstream):
    return upstream * (x == x.max(axis=0))


def variance_with_an_untraced_factor(x):
    """Both engines agree on this gradient, which is half of the true one."""
    return (centred(x) * ms.untraced(centred(x))).mean(axis=0)


def mean_of_zero_padded(x):
    return np.vstack([x, np.zeros((-len(x) % 16, x.shape[1]), x.dtype)]).mean(axis=0)


class Forward(ms.Module):
    def __init__(self, function):
        self.function = function

    def forward(self, x, training, rng):
        return self.function(x)


def padded_to_the_largest(x, mode):
    clouds = [np.pad(cloud, [(0, x.sizes.max() - len(cloud)), (0, 0)], mode) for cloud in x.clouds()]
    return ms.statistics(ms.Sets.of(clouds), "mean,max")


class AlwaysTraining(ms.BatchNorm):
    def forward(self, x, training, rng):
        return super().forward(x, True, rng)


class Gain(ms.Module):
    """y = gain x, whose parameter's gradient is changed by `spoil`."""

    def __init__(self, spoil):
        self.gain, self.op = np.ones((3, 1)), ms.Op(lambda x, gain: x * gain)
        self.op.explicit(lambda x, gain: (x * gain, lambda g: (g * gain, spoil(g, x).sum(axis=1, keepdims=True))))

    def forward(self, x, training, rng):
        return x.holding(self.op(x.broadcast().points, self.gain))


def softmax_with_no_gradient():
    """Its outputs sum to 1, so under an upstream of ones the true gradient is zero too."""
    op = ms.Op(partial(ms.softmax.definition, axis=1))
    op.explicit(lambda x: (op.definition(x), np.zeros_like))
    return op


def centring_in_place(x):
    x -= x.mean(axis=0)
    return (x * x).mean(axis=0)


def scaling_the_upstream(x, upstream):
    upstream /= len(x)
    return upstream * np.ones_like(x)


class OrderedInTraining(ms.Module):
    def forward(self, x, training, rng):
        return np.array([cloud[0] if training else cloud.max(axis=0) for cloud in x.clouds()])


CLAIM_OF = {
    testing.check_permutation_invariant: "permutation invariance",
    testing.check_permutation_equivariant: "permutation equivariance",
    testing.check_batch_independent: "batch independence",
    testing.check_shared_channels: "shared channels",
    testing.check_repetition_invariant: "repetition invariance",
    testing.check_shift: "shift rule",
    testing.check_scale: "scale rule",
    testing.check_gradients: "gradient",
    testing.check_gradient_equivariant: "gradient equivariance",
    testing.check_convergence: "convergence",
}
invariant, equivariant, independent, shared, repetition, shift, scale, gradient, gradient_order, convergence = CLAIM_OF

FAULTS = {
    "the first point leaks into the output": (invariant, lambda x: x.mean(axis=0) + 1e-6 * x[0]),
    "only the first 32 points are read": (invariant, lambda x: x[:32].mean(axis=0)),
    "only the first 4,096 points are read": (invariant, lambda x: x[:4096].mean(axis=0)),
    "a huge entry beside the first point": (invariant, lambda x: np.r_[1e15, x[0]]),
    "an infinity with the first point's sign": (invariant, lambda x: np.copysign(np.inf, x[0])),
    "the order matters only in training": (invariant, OrderedInTraining()),
    "a function that changes its input": (invariant, centring_in_place),
    "a statistic that changes its input": (invariant, ms.Statistic(centring_in_place)),
    "a backward that changes its upstream": (gradient, with_backward(partial(np.mean, axis=0), scaling_the_upstream)),
    "the median of points that were never sorted": (invariant, lambda x: x[len(x) // 2]),
    "the first of the tied points wins": (invariant, lambda x: x[x[:, 0].argmax()]),
    "the first of the farthest points wins": (invariant, lambda x: x[(x * x).sum(axis=1).argmax()]),
    "a point sees its neighbour in the array": (equivariant, lambda x: x + 0.01 * np.roll(x, 1, axis=0)),
    "a point knows its index": (equivariant, lambda x: x + 1e-4 * np.arange(len(x))[:, None]),
    "the points come back sorted": (equivariant, lambda x: x[np.lexsort(x.T)]),
    "zero padding to the largest set": (independent, Forward(partial(padded_to_the_largest, mode="constant"))),
    "padding by repeating points": (independent, Forward(partial(padded_to_the_largest, mode="wrap"))),
    "batch statistics at prediction": (independent, AlwaysTraining(3)),
    "a leak between sets through a mean with no axis": (independent, ms.Statistic(lambda x: x.max(0) - x.mean())),
    "a sum that claims to keep a constant": (shared, ms.Statistic(lambda x: x.sum(axis=0), constant=1)),
    "a layer that reads only its own points": (shared, Forward(lambda x: x.holding(2 * x.points))),
    "zero padding to a multiple of 16": (repetition, mean_of_zero_padded),
    "a variance that divides by n - 1": (repetition, lambda x: (centred(x) ** 2).sum(axis=0) / max(len(x) - 1, 1)),
    "an interpolated quantile": (repetition, lambda x: np.quantile(x, 0.25, axis=0)),
    "a raw moment passed off as central": (shift, lambda x: (x**3).mean(axis=0)),
    "an epsilon under the root": (scale, lambda x: np.sqrt(x.var(axis=0) + 1e-8)),
    "a gradient wrong by 0.1%": (
        gradient,
        with_backward(third_moment, lambda x, g: 1.001 * third_moment_backward(x, g)),
    ),
    "a moment's gradient forgets the mean": (gradient, with_backward(third_moment, forgetting_the_mean)),
    "every tie gets the whole gradient": (gradient, with_backward(largest, to_every_tie_in_full)),
    "a definition that hides from both engines": (gradient, ms.Statistic(variance_with_an_untraced_factor)),
    "an explicit value that is not the definition's": (
        gradient,
        with_backward(third_moment, third_moment_backward, lambda x: third_moment(x) + 0.01),
    ),
    "a gradient that only random upstreams expose": (gradient, softmax_with_no_gradient()),
    "a parameter's gradient wrong by 0.1%": (gradient, Gain(lambda g, x: 0.999 * g * x)),
    "a tie goes to the first index": (gradient_order, with_backward(largest, to_the_first_tie)),
    "a sum passed off as convergent": (convergence, lambda x: x.sum(axis=0)),
    "a sum over the root of n": (convergence, lambda x: (x - 0.2).sum(axis=0) / np.sqrt(len(x))),
    "a mean of at most 100 points": (convergence, lambda x: x[:100].mean(axis=0)),
    "a mean that drifts as 0.01 log n": (convergence, lambda x: x.mean(axis=0) + 0.01 * np.log(len(x))),
    "a drift beside a noisy entry": (
        convergence,
        lambda x: np.r_[1e3 * x.mean(), np.median(x) + 0.01 * np.log(len(x))],
    ),
    "a sum of logarithmic growth": (convergence, lambda x: np.log(np.exp(x).sum(axis=0))),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_and_its_counterexample_runs(name):
    check, f = FAULTS[name]
    with pytest.raises(AssertionError, match=f"^{CLAIM_OF[check]} fails") as caught:
        check(f)
    assert "it raised" not in caught.value.reason
    assert caught.value.counterexample in str(caught.value)
    with pytest.raises(testing.ClaimError) as again:
        exec(caught.value.counterexample, {"f": f})
    assert again.value.reason == caught.value.reason


@pytest.mark.parametrize("f", [with_backward(third_moment, third_moment_backward), Gain(lambda g, x: g * x)])
def test_without_its_fault_the_same_code_passes(f):
    assert testing.check_gradients(f, examples=25).verdict == "holds"


@pytest.mark.parametrize(
    ("suite", "name"),
    [
        (testing.check_statistic, "the first point leaks into the output"),
        (testing.check_statistic, "a leak between sets through a mean with no axis"),
        (testing.check_statistic, "a gradient wrong by 0.1%"),
        (testing.check_layer, "a point knows its index"),
        (testing.check_layer, "batch statistics at prediction"),
        (testing.check_layer, "a layer that reads only its own points"),
    ],
)
def test_the_suites_reach_the_check_that_a_fault_belongs_to(suite, name):
    check, f = FAULTS[name]
    with pytest.raises(AssertionError, match=f"^{CLAIM_OF[check]} fails"):
        suite(f, examples=25)


@pytest.mark.parametrize(("channels", "entry"), [(1, "the output"), (2, "entry [01]")])
def test_a_failure_to_settle_names_the_entry_and_both_sizes(channels, entry):
    found = testing.measure_convergence(lambda x: x[0], testing.Gaussian(), channels=channels, sizes=(64, 256, 1024))
    assert re.fullmatch(rf"the \w+ error of {entry} goes from \S+ at 64 points to \S+ at 1,024", found.verdict[1])


@pytest.mark.parametrize("seed", range(3))
def test_the_nine_statistics_drift_on_gaussian_data(seed):
    for f in (ms.Pool(), ms.StatsConv(3, 8, "reduce", rng=np.random.default_rng(seed)))[bool(seed) :]:
        with pytest.raises(AssertionError, match="drifts"):
            convergence(f, testing.Gaussian(), seed=seed)


def test_a_wrong_limit_is_caught():
    with pytest.raises(AssertionError, match=r"not to the limit 0\.505"):
        convergence("mean", testing.Uniform(), limit=0.505)


def test_an_unstable_function_does_not_excuse_itself():
    def one_pass(x):
        return (x * x).mean(axis=0) - x.mean(axis=0) ** 2

    far = (np.random.default_rng(0).normal(size=(100, 3)) + 1e4).astype(np.float32)
    with pytest.raises(AssertionError, match=r"^equality fails"):
        testing.check_same(one_pass, partial(np.var, axis=0), example={"x": far})
    with pytest.raises(testing.Inconclusive, match="unstable in float32"):
        invariant(one_pass, example={"x": far, "order": np.arange(100)[::-1]})


@pytest.mark.parametrize("engine", ["explicit", "textbook"])
def test_a_careless_statistic_spoils_no_other(engine):
    def loss(x, which):
        table = ms.statistics(x, which)
        return (table * table).sum()

    careless = ms.Statistic(centring_in_place)
    careless.explicit(lambda x: (centring_in_place(x), lambda g: scaling_the_upstream(x, g) * 2 * x))
    x = ms.Sets.of(np.random.default_rng(0).normal(3, 1, (2, 5, 3)))
    found, right = (ms.value_and_grad(loss, engine)(x, [first, "max"]) for first in (careless, "moment2"))
    assert found[0] == pytest.approx(right[0])
    np.testing.assert_allclose(found[1].points, right[1].points)


def test_a_small_entry_with_a_slow_rate_is_caught():
    with pytest.raises(AssertionError, match=r"^rate of convergence fails"):
        convergence(lambda x: np.r_[1e3 * x.mean(), x[: round(len(x) ** 0.6)].mean()], testing.Uniform(), rate=-0.5)


def test_a_fault_is_seen_in_float32_too():
    with pytest.raises(AssertionError, match="float32"):
        invariant(lambda x: x.mean(axis=0) + 1e-3 * x[0], dtype="float32")


def test_an_error_of_a_thousandth_deep_inside_a_net_is_caught(monkeypatch):
    honest = one_pass.gradient_polynomial
    monkeypatch.setattr(one_pass, "gradient_polynomial", lambda *arguments: 1.001 * honest(*arguments))
    net = ms.small_classifier(3, 2, rng=np.random.default_rng(0), width=4)
    with pytest.raises(AssertionError, match="two engines' values or gradients differ"):
        gradient(net, example={"clouds": [np.random.default_rng(0).normal(size=(9, 3))]})


def test_a_broken_tie_rule_inside_a_layer_is_caught(monkeypatch):
    def first_takes_all(x, value, upstream, out):
        out += (np.arange(x.shape[-1]) == (x == value[..., None]).argmax(axis=-1)[..., None]) * upstream[..., None]

    monkeypatch.setattr(ranks, "share_gradient", first_takes_all)
    with pytest.raises(AssertionError, match=r"^gradient equivariance fails"):
        gradient_order(ms.StatsConv(3, 4, rng=np.random.default_rng(0)))


def test_theorem_1_fails_for_moments_that_converge_to_something_else(monkeypatch):
    honest = one_pass.moments
    monkeypatch.setattr(one_pass, "moments", lambda x, n, *rest: honest(x, n * 1.2, *rest))
    with pytest.raises(AssertionError, match=r"(?s)^convergence fails.*f is a reduce StatsConv"):
        testing.check_theorem_1(examples=1)


def test_a_rate_that_is_too_slow_is_caught():
    def mean_of_some(x):
        return x[: round(len(x) ** 0.7)].mean(axis=0)

    with pytest.raises(AssertionError, match=r"^rate of convergence fails"):
        convergence(mean_of_some, testing.Uniform(), limit=0.5, rate=-0.5)


def hausdorff(x, y):
    apart = abs(x[:, None] - y).max(axis=2)
    return max(apart.min(axis=0).max(), apart.min(axis=1).max())


def mean_is_injective(x, y):
    return x.mean() != y.mean() or np.array_equal(np.sort(x, axis=0), np.sort(y, axis=0))


def wrong_at_zero():
    op = ms.Op(lambda x: x * x + x)
    op.explicit(lambda x: (x * x + x, lambda g: g * (2 * x + 1) * (x != 0)))
    return op


WEIGHTS = np.linspace(-1, 1, 12)[np.random.default_rng(0).permutation(12)]
claim, lipschitz, same = testing.check_claim, testing.check_lipschitz, testing.check_same

FALSE_CLAIMS = {
    # Each of these could pass for rounding.
    "two sets with exactly one mean": (claim, mean_is_injective, {}),
    "an overflow in float32": (claim, lambda x: np.isfinite(np.exp(x)), {"example": {"x": np.float32([[90.1]])}}),
    "a promotion to float64": (claim, lambda x: (x * np.ones(1)).dtype == x.dtype, {"dtype": "float32"}),
    "a count that is off by one": (same, lambda x: min(len(x), 4096), {"reference": len, "dtype": "float32"}),
    "zero counted as positive": (same, lambda x: (x >= 0).mean(), {"reference": lambda x: (x > 0).mean()}),
    "a tiny output that knows the order": (invariant, lambda x: 1e-20 * np.sin(x[-1]), {"dtype": "float32"}),
    "a gradient that is wrong at zero alone": (gradient, wrong_at_zero(), {}),
    # These are false only on unusual sets.
    "no point lies 7 deviations out": (claim, lambda x: abs(x - x.mean()).max() <= 7 * x.std(), {"channels": 1}),
    "a small range is taken for none": (scale, lambda x: np.ptp(x, axis=0) * (np.ptp(x, axis=0) > 1e-5), {}),
    "huge values are clipped": (same, lambda x: x.clip(-1e5, 1e5), {"reference": lambda x: x}),
    "a point is lost at 128 points": (invariant, lambda x: x[int(len(x) == 128) :].sum(axis=0), {}),
    "a last block of one point is lost": (invariant, lambda x: x[: -1 if len(x) % 1024 == 1 else None].sum(0), {}),
    # These take a climb.
    "a bound that is 10% too small": (lipschitz, lambda x: x.mean(0) @ WEIGHTS, {"bound": 5.9, "channels": 12}),
    "a narrow steep stretch": (lipschitz, lambda x: np.tanh(8 * x - 3).mean(), {"bound": 7.2, "channels": 1}),
    "a small jump on a slope": (lipschitz, lambda x: (x + 1e-3 * (x > 0.3)).mean(), {"bound": 1000}),
    "the mean in the Hausdorff distance": (lipschitz, "mean", {"bound": 10, "distance": hausdorff, "channels": 1}),
    "the median is near the mean": (claim, lambda x: (abs(x.mean() - np.median(x)), 0.9 * x.std()), {"channels": 1}),
}


@pytest.mark.parametrize("name", FALSE_CLAIMS)
def test_a_false_claim_is_refuted_and_its_counterexample_runs(name):
    check, f, options = FALSE_CLAIMS[name]
    with pytest.raises(testing.ClaimError) as caught:
        check(f, **options)
    with pytest.raises(testing.ClaimError):
        exec(caught.value.counterexample, {"f": f, **options})


def test_a_rare_large_error_is_no_convergence():
    with pytest.raises(testing.ClaimError, match="rare error"):
        convergence(lambda x: x.mean() + 5 * (x[0, 0] < 0.01), testing.Uniform(), channels=1)


def test_a_limit_that_the_output_moves_away_from_does_not_hold():
    assert not testing.measure_convergence("mean", testing.Pareto(1.2), limit=2.0, channels=1).settles()


def test_a_gradient_that_is_not_finite_at_an_exact_zero_is_inconclusive():
    with pytest.raises(testing.Inconclusive, match="no finite gradient"):
        gradient(lambda x: (x**0.5).sum(axis=0), example={"clouds": [np.array([[0.0, 1, 2], [3, 4, 5]])]})
