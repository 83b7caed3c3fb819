"""Theorem 1, on layers and distributions that Hypothesis draws."""

import numpy as np
from hypothesis import strategies as st

from minstats.core.statistic import NINE
from minstats.core.statsconv import StatsConv
from minstats.testing.convergence import SIZES, Convergence, require_convergence
from minstats.testing.evidence import Evidence, Inconclusive
from minstats.testing.populations import Distribution
from minstats.testing.search import explore
from minstats.testing.strategies import distributions, statsconvs

Case = tuple[StatsConv, Distribution, int]  # With the seed of the samples.
SMOOTH_ACTIVATIONS = ("tanh", "sigmoid", "gelu", "identity")


def theorem_cases(combine: str | None = "reduce", smooth: bool = False) -> st.SearchStrategy[Case]:
    """Return a strategy of layers of the first 1 to 6 moments, with bounded distributions and seeds."""

    def layers(highest: int) -> st.SearchStrategy[StatsConv]:
        activations = SMOOTH_ACTIVATIONS if smooth else ("relu", "leaky_relu", *SMOOTH_ACTIVATIONS)
        return statsconvs(combine=combine, statistics=NINE[:highest], activations=activations)

    highest_moments = st.sampled_from([6, 5, 4, 3, 2, 1])
    return st.tuples(highest_moments.flatmap(layers), distributions(bounded=True), st.integers(0, 2**16))


def check_theorem_1(combine: str = "reduce", *, rate: bool = False, examples: int = 8, seed: int = 0) -> Evidence:
    """Check that a StatsConv of moments converges in probability to the constant that the population's moments give.

    Hypothesis draws the layers, their weights and the distributions.

    Parameters
    ----------
    combine : {"reduce", "cat", "sum"}
        For "cat" and "sum" the claim is weak density invariance: the output at a point settles as the set around it
        grows.
    rate : bool
        Whether the error must also fall as n^-1/2, which needs an activation with a slope at the limit.
    examples : int
        How many layers to draw.
    seed : int
        The same seed gives the same result.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_theorem_1(examples=1).verdict
    'holds'
    """
    found: list[Convergence] = []
    exponent = -0.5 if rate else None

    def test(case: Case) -> None:
        layer, distribution, sample_seed = case
        try:
            found.append(require_convergence(layer, distribution, exponent, repeats=100, seed=sample_seed))
        except (AssertionError, Inconclusive) as error:
            weights = {name: p.tolist() for name, p in layer.parameters().items()}
            error.add_note(f"f is a {combine} StatsConv of {layer.statistics}, with {layer.activation} and {weights}")
            raise

    explore(theorem_cases(combine, smooth=rate), test, examples, seed)
    if rate:
        ends = [each.interval() for each in found]
        detail = f"mean slope {np.mean(ends):.2f}, all in [{np.min(ends):.2f}, {np.max(ends):.2f}]"
    else:
        first, last = np.mean([each.chances[[0, -1]] for each in found], axis=0)
        detail = f"P(error > epsilon) goes from {first:.2f} to {last:.3f} as n goes from {min(SIZES)} to {max(SIZES)}"
    return Evidence("Theorem 1", "holds", f"{len(found)} layers and distributions: {detail}")
