"""The paper's claims about StatsConv, each with the experiment that tests it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from minstats.core.gradients import value_and_grad
from minstats.core.losses import cross_entropy
from minstats.core.module import Module
from minstats.core.nets import UNet, resnet18, small_classifier
from minstats.core.optimizers import Adam
from minstats.core.sets import Sets
from minstats.core.statsconv import StatsConv
from minstats.testing import consistency, symmetries
from minstats.testing.convergence import check_convergence
from minstats.testing.evidence import Evidence, concluding
from minstats.testing.gradient_checks import check_gradient_equivariant, check_gradients
from minstats.testing.options import CheckOptions
from minstats.testing.paper.theorem import check_theorem_1
from minstats.testing.populations import Power

CLASS_DISTRIBUTIONS = [Power(-1, 1, exponent) for exponent in (0.6, 1, 1.6)]
BATCH_SETS = 30  # The classifier is trained and tested on batches of so many sets.
# Fewer examples than by default keep the whole command under half a minute.
FOR_LAYER: CheckOptions = {"examples": 30}
FOR_NET: CheckOptions = {"examples": 12}


def perturbed(net: Module) -> Module:
    """Add noise to a fresh net, whose zero biases and zero residual blocks would hide parts of it from a check."""
    rng = np.random.default_rng(0)
    return net.map(lambda array: array + rng.uniform(0, 0.1, array.shape))


def layer(combine: str) -> Module:
    """Build a small seeded StatsConv, with no parameter left at zero."""
    return perturbed(StatsConv(3, 8, combine, rng=np.random.default_rng(0)))


def net(build: Callable[..., Module]) -> Module:
    """Build a narrow seeded net, with no parameter left at zero."""
    return perturbed(build(3, 4, rng=np.random.default_rng(0), width=4))


def pooling_is_a_special_case(statistic: str) -> Evidence:
    """With one statistic, W_g = I, b_g = 0 and no activation, the all-reduce layer is the plain pooling."""
    special = StatsConv(3, 3, "reduce", rng=np.random.default_rng(0), statistics=statistic, activation=None)
    special.per_set.weight[:] = np.eye(3)
    special.per_set.bias = None
    return consistency.check_same(special, lambda x: getattr(np, statistic)(x, axis=0))


def trained_net_is_density_invariant(statistics: str | None = None) -> Evidence:
    """The default classifier learns three distributions from sets of 64 points, and then sees larger ones.

    With moments alone its output must settle too. A hidden feature's max creeps into the cube's corners too slowly.
    """
    rng = np.random.default_rng(0)
    classes = len(CLASS_DISTRIBUTIONS)
    labels = np.arange(BATCH_SETS) % classes
    classifier = small_classifier(3, classes, rng=rng, width=8, statistics=statistics)

    def batch(n: int) -> Sets:
        return Sets.of([CLASS_DISTRIBUTIONS[label].sample(rng, (n, 3)) for label in labels])

    loss_and_gradients = value_and_grad(lambda f, x: cross_entropy(f(x, training=True, rng=rng), labels))
    optimizer = Adam(classifier, 0.02, clip=2)
    for _ in range(80):
        _, gradients = loss_and_gradients(classifier, batch(64))
        optimizer.step(gradients)

    def count_right(n: int) -> int:
        predicted = classifier(batch(n)).argmax(axis=1)
        return int(np.sum(predicted == labels))

    on_small, on_large = count_right(64), count_right(4096)
    detail = f"{on_small} and {on_large} of {BATCH_SETS} new sets right at 64 and 4096 points"
    if statistics:
        detail += f"; {check_convergence(classifier, CLASS_DISTRIBUTIONS[-1], repeats=100).detail}"
    return concluding("density invariance", min(on_small, on_large) >= 0.9 * BATCH_SETS, detail)


CLAIMS: dict[str, Callable[[], Evidence]] = {
    "permutation invariance (9): reduce": lambda: symmetries.check_permutation_invariant(layer("reduce"), **FOR_LAYER),
    "permutation invariance (9): ResNet18": lambda: symmetries.check_permutation_invariant(net(resnet18), **FOR_NET),
    "permutation equivariance (10): cat": lambda: symmetries.check_permutation_equivariant(layer("cat"), **FOR_LAYER),
    "permutation equivariance (10): sum": lambda: symmetries.check_permutation_equivariant(layer("sum"), **FOR_LAYER),
    "permutation equivariance (10): UNet": lambda: symmetries.check_permutation_equivariant(net(UNet), **FOR_NET),
    "Theorem 1: convergence in probability": check_theorem_1,
    "Theorem 1: at the rate n^-1/2": partial(check_theorem_1, rate=True),
    "weak density invariance: cat": partial(check_theorem_1, "cat"),
    "weak density invariance: sum": partial(check_theorem_1, "sum"),
    "weak density invariance: a trained net": partial(trained_net_is_density_invariant, "mean,moment2,moment3"),
    "with all nine, it keeps its labels": trained_net_is_density_invariant,
    "max alone is PointNet's pooling": partial(pooling_is_a_special_case, "max"),
    "sum alone is DeepSets' pooling": partial(pooling_is_a_special_case, "sum"),
}

# What the paper takes for granted, and an implementation can get wrong.
IMPLEMENTATION: dict[str, Callable[[], Evidence]] = {
    "batch independence": lambda: consistency.check_batch_independent(layer("cat"), **FOR_LAYER),
    "repetition invariance": lambda: symmetries.check_repetition_invariant(layer("cat"), **FOR_LAYER),
    "gradient": lambda: check_gradients(layer("cat"), **FOR_LAYER),
    "gradient equivariance": lambda: check_gradient_equivariant(layer("cat"), **FOR_LAYER),
    "backend agreement": lambda: consistency.check_backends_agree(layer("cat"), **FOR_LAYER),
}
