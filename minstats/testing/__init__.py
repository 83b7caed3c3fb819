"""Test claims about functions of sets: the paper's, and your own.

A check takes a function of one (n, C) array, a statistic (or its name), a layer, a net, a fitted estimator or a
PyTorch module. It returns its `Evidence`, or raises AssertionError with the claim's name and a small counterexample.
A check that cannot run or cannot tell raises `unittest.SkipTest`, which pytest reports as skipped.
"""

from importlib.util import find_spec

from minstats.errors import MinstatsError

if find_spec("hypothesis") is None:
    raise MinstatsError("checking claims needs Hypothesis: pip install hypothesis")

from minstats.testing.claims import check_claim, check_lipschitz
from minstats.testing.closed_forms import limit_of
from minstats.testing.collisions import find_collision
from minstats.testing.consistency import (
    check_backends_agree,
    check_batch_independent,
    check_same,
    check_shared_channels,
)
from minstats.testing.convergence import Convergence, check_convergence, measure_convergence
from minstats.testing.evidence import CallError, ClaimError, Evidence, Inconclusive, Report
from minstats.testing.gradient_checks import check_gradient_equivariant, check_gradients
from minstats.testing.options import CheckOptions
from minstats.testing.paper.theorem import check_theorem_1
from minstats.testing.populations import Coin, Distribution, Exponential, Gaussian, Pareto, Power, TwoHalves, Uniform
from minstats.testing.robustness import breakdown_point, influence_curve
from minstats.testing.strategies import batches, distributions, permutations, sets, statsconvs
from minstats.testing.suites import check_layer, check_statistic
from minstats.testing.symmetries import (
    check_equivariant,
    check_invariant,
    check_permutation_equivariant,
    check_permutation_invariant,
    check_repetition_invariant,
    check_scale,
    check_shift,
)
from minstats.testing.transforms import (
    Reflection,
    Rotation,
    Scaling,
    Translation,
    reflections,
    rotations,
    scalings,
    translations,
)

__all__ = [
    "CallError", "CheckOptions", "ClaimError", "Coin", "Convergence", "Distribution", "Evidence", "Exponential",
    "Gaussian",
    "Inconclusive", "Pareto", "Power", "Reflection", "Report", "Rotation", "Scaling", "Translation", "TwoHalves",
    "Uniform", "batches", "breakdown_point", "check_backends_agree", "check_batch_independent", "check_claim",
    "check_convergence", "check_equivariant", "check_gradient_equivariant", "check_gradients", "check_invariant",
    "check_layer", "check_lipschitz", "check_permutation_equivariant", "check_permutation_invariant",
    "check_repetition_invariant", "check_same", "check_scale", "check_shared_channels", "check_shift",
    "check_statistic", "check_theorem_1", "distributions", "find_collision", "influence_curve", "limit_of",
    "measure_convergence", "permutations", "reflections", "rotations", "scalings", "sets", "statsconvs", "translations",
]  # fmt: skip
