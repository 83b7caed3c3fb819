"""Claims about gradients, of the input and of every parameter. They are checked in float64.

An example is judged at the very input, exact zeros included. Whole numbers and fresh layers often sit on a kink, where
finite differences cannot tell, so it is judged again with the points and parameters moved a little. Tied values move
together, which keeps the rule for ties under test.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Unpack
from unittest import SkipTest

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array, to_backend, to_numpy
from minstats.core.gradients import value_and_grad
from minstats.core.sets import Sets
from minstats.core.tape import Backward, Traced
from minstats.errors import MinstatsError, MinstatsWarning
from minstats.testing.evidence import Evidence, Inconclusive
from minstats.testing.options import CheckOptions, refuse, subject_of
from minstats.testing.replay import Example
from minstats.testing.rounding import (
    BASE_ROUNDINGS,
    FEW_MOVES,
    Mismatch,
    agree,
    direction_keeping_ties,
    distinct_points,
    flat,
    largest,
    moved,
    split_like,
)
from minstats.testing.search import search
from minstats.testing.subject import Subject, without_warnings
from minstats.testing.symmetries import one_batch, set_and_order

PERTURBATION = 0.01  # A move by this share of the points' spread leaves a kink, and keeps the example much as it was.
DIFFERENCE_STEPS = (1e-5, 1e-7)  # The long step rounds less, and the short one is less likely to cross a kink.
SLOPE_TOLERANCE = 1e-6  # The share of its terms by which a slope may be off. Differences in float64 do better.
# The central slope and the two one-sided ones, from the values at -2, -1, 0, 1 and 2 steps. At a kink, they part.
STENCILS = np.array([[0, -1, 0, 1, 0], [1, -4, 3, 0, 0], [0, 0, -3, 4, -1]]) / 2
INPUT = "the input"
LOSS = "the loss"
NOT_FINITE = "with no finite gradient"


def watched(backward: Backward, upstream: Array) -> Any:
    """Run a backward, and raise Mismatch if it changes its upstream. Two inputs of a sum share that array."""
    own = upstream.copy()
    gradients = backward(own)
    if not np.array_equal(to_numpy(own), to_numpy(upstream), equal_nan=True):
        raise Mismatch("a backward changes its upstream gradient, which other ops share: write g = g * a, not g *= a")
    return gradients


def step_unit(x: Array) -> float:
    """Choose the unit of a step: how far the values lie apart, or more if rounding would swallow that."""
    values = np.unique(x)
    spread: float = np.median(abs(values - np.median(values)))
    return max(spread, largest(x) / 1000) or 1


class Loss:
    """sum(upstream * output) at or near a batch. The upstream is random, since ones would hide errors that cancel.

    `reference` is its gradient on the given engine. If that is not finite, the example is skipped.
    """

    def __init__(self, subject: Subject, clouds: list[Array], engine: str, perturbation: float = 0) -> None:
        self.subject = subject
        self.engine = engine
        self.net = subject.nets["float64"]
        rng = np.random.default_rng(0)
        # A column that has, for each point, the step unit of its set.
        self.units = np.concatenate([np.full((len(cloud), 1), step_unit(cloud)) for cloud in clouds])
        x = np.concatenate(clouds)
        x = x + perturbation * self.units * direction_keeping_ties(x, rng)
        self.clouds = split_like(x, [cloud.astype(np.float64) for cloud in clouds])
        self.parameters = {
            name: p + perturbation * rng.normal(size=p.shape) for name, p in self.net.parameters().items()
        }
        outputs = subject.outputs(self.clouds)  # This also tests that the subject leaves its input alone.
        self.upstream = [rng.normal(size=y.shape) for y in outputs]
        self.size_of_terms = abs(flat(outputs) * flat(self.upstream)).sum()
        self.reference = self.gradients(self.clouds, engine)
        entries = flat([*self.reference.values()])
        if not np.isfinite(entries).all():
            raise SkipTest(NOT_FINITE if np.isfinite(self.size_of_terms) else "undefined")

    def value(self, arrays: dict[str, Array], x: Sets, upstream: list[Array]) -> Array:
        """Compute the loss with these arrays as the input and the parameters."""
        net = self.net if x.layout.xp is np else self.net.to("cupy")
        net = net.replacing(list(net.parameters().values()), [arrays[name] for name in self.parameters])
        outputs = self.subject.run(net, x.holding(arrays[INPUT]))
        loss = sum((y * u).sum() for y, u in zip(outputs, upstream, strict=True))
        if isinstance(loss, Traced):
            loss.tape[:] = [(sources, partial(watched, backward)) for sources, backward in loss.tape]
        return loss

    def gradients(
        self, clouds: list[Array], engine: str, upstream: list[Array] | None = None, backend: str = "numpy"
    ) -> dict[str, Array]:
        """Compute the gradients by name, and with them the loss: an explicit form has its own forward too."""
        x = Sets.of(clouds).to(backend)
        upstream = [to_backend(u, backend) for u in upstream or self.upstream]
        parameters = {name: to_backend(p, backend) for name, p in self.parameters.items()}
        arrays = {INPUT: x.points, **parameters}
        try:
            value, found = value_and_grad(self.value, engine)(arrays, x, upstream)
        except MinstatsError as error:
            if "not finite" not in str(error):
                raise
            value = np.nan
            found = {name: array * np.nan for name, array in arrays.items()}
        for name, array in arrays.items():
            shape = found[name].shape
            if shape != array.shape:
                raise Mismatch(f"the {engine} gradient of {name} is shaped {shape}, not {array.shape}")
        return {name: to_numpy(array) for name, array in {**found, LOSS: value}.items()}

    def compare(self, what: str, other: Callable[[list[Array]], dict[str, Array]]) -> str:
        """Test that another way to the gradients gives the reference, and say how it went."""
        # The gradients of identical points may cancel in their sum, so the size of its terms goes in too.
        term_size = np.array(largest(self.reference[INPUT]))

        def other_way(clouds: list[Array]) -> list[Array]:
            return [*comparable(other(clouds), clouds), term_size]

        def own_way(clouds: list[Array]) -> list[Array]:
            gradients = self.reference if clouds is self.clouds else self.gradients(clouds, self.engine)
            return [*comparable(gradients, clouds), term_size]

        return agree(what, other_way, own_way, self.clouds, are_gradients=True)


def comparable(gradients: dict[str, Array], clouds: list[Array]) -> list[Array]:
    """List the gradients, with those of identical points summed. A matrix product may round such points apart."""
    distinct = distinct_points(clouds)
    # The input's gradient is (channels, points). Each point gets the sum over its copies.
    summed = np.array([np.bincount(distinct, weights=channel)[distinct] for channel in gradients[INPUT]])
    return list((gradients | {INPUT: summed}).values())


@without_warnings()
def reference_engine(f: Any, subject: Subject) -> str:
    """Choose autograd, unless it cannot follow the definition. If the tape cannot either, skip the check."""
    if subject.is_foreign:
        raise SkipTest("its gradients are another's to check: minstats cannot trace it")
    for engine in ("autograd", "explicit"):
        try:
            with suppress(Mismatch, SkipTest):  # The search will come upon these again.
                Loss(subject, [subject.ordinary()], engine)
            return engine
        except Exception as error:
            if engine == "explicit" and not getattr(f, "explicit_form", None):
                raise SkipTest(f"it cannot be differentiated, so it cannot be trained: {error}") from None
    return "explicit"


def differences_confirm(loss: Loss, direction: dict[str, Array], of: str) -> bool:
    """Tell whether finite differences confirm the slope along a direction, and raise Mismatch if they refute it.

    The answer is False if a kink or rounding hides the slope.
    """
    x = Sets.of(loss.clouds)
    eps = loss.subject.eps
    arrays = {INPUT: x.points, **loss.parameters}
    gradients = loss.gradients(loss.clouds, "explicit")
    size = loss.size_of_terms + sum(abs(gradients[name] * array).sum() for name, array in arrays.items())

    def slope_terms(gradients: dict[str, Array]) -> Array:
        return flat([gradients[name] * d for name, d in direction.items()])

    def loss_at(t: float) -> float:
        shifted = {name: arrays[name] + t * d for name, d in direction.items()}
        return float(loss.value(arrays | shifted, x, loss.upstream))

    terms = slope_terms(gradients)
    slope = terms.sum()
    allowed = SLOPE_TOLERANCE * abs(terms).sum()
    # Where the slope is zero, what counts as small is shown by how much the loss changes over a long way.
    long_change = np.ptp([loss_at(t) for t in (-1, 0, 1)])
    wide_set = 8 * loss.units.max() * loss.subject.ordinary()
    usual_output = largest(loss.subject.probe(wide_set))
    if abs(slope) + long_change <= 2 * BASE_ROUNDINGS * eps * usual_output:
        return True  # The loss is constant but for rounding, as moment 3 of two points is.

    disagreements = []
    for h in DIFFERENCE_STEPS:
        values = [loss_at(i * h) for i in range(-2, 3)]
        central, *one_sided = STENCILS @ values / h
        kink = abs(one_sided - central).sum()
        rounding = eps * size / h
        uncertainty = 4 * kink + 8 * rounding  # Both are only estimates, so each gets a margin.
        if abs(slope - central) > allowed + uncertainty:
            disagreements.append(central)
        elif uncertainty <= 10 * max(allowed, SLOPE_TOLERANCE * long_change):  # A vaguer agreement confirms nothing.
            return True
    if len(disagreements) < len(DIFFERENCE_STEPS):
        return False

    # Where rounding decides the gradient, as at a chance tie or at the root of a zero, nothing is refuted.
    rng = np.random.default_rng(2)
    distance = BASE_ROUNDINGS * eps * max(largest(x.points), 1)
    nearby = (moved(loss.clouds, distance, rng) for _ in range(2 * FEW_MOVES))
    nearby_slopes = [slope_terms(loss.gradients(clouds, "explicit")).sum() for clouds in nearby]
    measured, _ = disagreements  # Both steps disagree. The long one is taken, since it rounds less.
    if np.ptp([slope, *nearby_slopes]) < abs(slope - measured) / 4:
        raise Mismatch(f"the gradient of {of} gives a slope of {slope:.7g}, and finite differences {measured:.7g}")
    return False


def search_gradients(
    claim: str, check: str, strategy: st.SearchStrategy[Example], test: Callable[..., str], options: CheckOptions
) -> Evidence:
    """Search in float64. A value with no finite gradient may be no mistake, but leaves the claim inconclusive."""
    if np.dtype(options.get("dtype", float)) != np.float64:
        refuse(options, ["dtype"], "gradients are checked in float64")
    evidence = search(claim, check, strategy, test, options)
    if NOT_FINITE in evidence.detail:
        message = "the gradient is not finite on some sets, which stops training. For a root of zero, use minstats.root"
        warnings.warn(message, MinstatsWarning, stacklevel=3)
        raise Inconclusive(f"{message}. {evidence.detail}")
    return evidence


def check_gradients(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that the explicit gradient agrees with autograd, entry by entry, and with finite differences.

    The check is inconclusive if a finite output on any of its examples has no finite gradient.

    Parameters
    ----------
    f : callable, statistic or layer
        What is checked, with all its parameters.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_gradients("moment3", examples=5).verdict
    'holds'
    """
    subject = subject_of(f, options)
    engine = reference_engine(f, subject)

    def judge(clouds: list[Array], perturbation: float) -> str:
        loss = Loss(subject, clouds, engine, perturbation)
        loss.compare("the two engines' values or gradients", partial(loss.gradients, engine="explicit"))
        rng = np.random.default_rng(1)
        of_points = loss.units * direction_keeping_ties(np.concatenate(loss.clouds), rng)
        is_confirmed = differences_confirm(loss, {INPUT: of_points.T}, INPUT)
        if perturbation and loss.parameters:
            of_parameters = {name: rng.normal(size=p.shape) for name, p in loss.parameters.items()}
            is_confirmed &= differences_confirm(loss, of_parameters, "the parameters")
        return "confirmed by differences" if is_confirmed else "inconclusive"

    def test(clouds: list[Array]) -> str:
        judge(clouds, 0)  # It may refute the claim, but only the second look moves the parameters.
        return judge(clouds, PERTURBATION)

    strategy = one_batch(subject, options | {"dtype": "float64"}, max_sets=3)
    return search_gradients("gradient", "check_gradients", strategy, test, options)


def check_gradient_equivariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that reordering the points reorders their gradients, and leaves those of the parameters alone.

    Parameters
    ----------
    f : callable, statistic or layer
        What is checked.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_gradient_equivariant("max", examples=5).verdict
    'holds'
    """
    subject = subject_of(f, options)
    reference_engine(f, subject)  # This skips the check if f has no gradient.

    def test(x: Array, order: Array) -> str:
        loss = Loss(subject, [x], "explicit")

        def reordered(clouds: list[Array]) -> dict[str, Array]:
            upstream = [loss.upstream[0][order]] if subject.per_point else loss.upstream
            found = loss.gradients([clouds[0][order]], "explicit", upstream)
            return found | {INPUT: found[INPUT][:, np.argsort(order)]}

        return loss.compare("the gradients in the two orders", reordered)

    strategy = set_and_order(subject, options | {"dtype": "float64"})
    return search_gradients("gradient equivariance", "check_gradient_equivariant", strategy, test, options)
