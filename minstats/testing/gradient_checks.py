"""Claims about gradients, of the input and of every parameter. They are checked in float64.

At a kink there is no one right gradient, and whole numbers and fresh layers sit exactly on kinks. So the points
and parameters are first perturbed. Tied values move together, which keeps the rule for ties under test.
"""

import warnings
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
from minstats.testing import foreign
from minstats.testing.evidence import Evidence, Inconclusive
from minstats.testing.rounding import TRIALS, Mismatch, agree, direction_keeping_ties, flat, largest, moved, precision
from minstats.testing.search import CheckOptions, search, set_options, subject_of
from minstats.testing.strategies import batches
from minstats.testing.subject import Subject, without_warnings
from minstats.testing.symmetries import set_and_order

PERTURBATION = 0.01
STEPS = (1e-5, 1e-7)  # The long step rounds less, and the short one is less likely to cross a kink.
TOLERANCE = 1e-6
INPUT, VALUE = "the input", "the loss"
NOT_FINITE = "with no finite gradient"


def watched(backward: Backward, upstream: Array) -> Any:
    """Two inputs of a sum get one array as their gradient, so a backward that changes it spoils the other's."""
    own = upstream.copy()
    gradients = backward(own)
    if not np.array_equal(to_numpy(own), to_numpy(upstream), equal_nan=True):
        raise Mismatch("a backward changes its upstream gradient, which other ops share: write g = g * a, not g *= a")
    return gradients


class Loss:
    """sum(upstream * output) near a batch. The upstream is random, since ones would hide errors that cancel."""

    def __init__(self, subject: Subject, clouds: list[Array]) -> None:
        rng = np.random.default_rng(0)
        subject.outputs(clouds)  # It must leave its input alone.
        self.subject, self.net = subject, subject.nets[np.dtype("float64")]
        self.clouds = moved([np.asarray(cloud, np.float64) for cloud in clouds], PERTURBATION, rng)
        self.parameters = {
            name: p + PERTURBATION * rng.normal(size=p.shape) for name, p in self.net.parameters().items()
        }
        outputs = self.outputs(self.arrays(self.clouds), Sets.of(self.clouds))
        self.upstream = [rng.normal(size=np.shape(y)) for y in outputs]
        self.size = np.abs(flat(outputs) * flat(self.upstream)).sum()
        self.eps = precision(flat(outputs))

    def arrays(self, clouds: list[Array]) -> dict[str, Array]:
        return {INPUT: Sets.of(clouds).points, **self.parameters}

    def outputs(self, arrays: dict[str, Array], x: Sets) -> list[Array]:
        net = self.net if x.layout.xp is np else self.net.to("cupy")
        net = net.replacing(list(net.parameters().values()), [arrays[name] for name in self.parameters])
        return self.subject.run(net, x.holding(arrays[INPUT]))

    def value(self, arrays: dict[str, Array], x: Sets, upstream: list[Array]) -> Array:
        loss = sum((y * u).sum() for y, u in zip(self.outputs(arrays, x), upstream, strict=True))
        if isinstance(loss, Traced):
            loss.tape[:] = [(sources, partial(watched, backward)) for sources, backward in loss.tape]
        return loss

    def gradients(
        self, clouds: list[Array], engine: str, upstream: list[Array] | None = None, backend: str = "numpy"
    ) -> dict[str, Array]:
        """By name, and with them the loss itself: an explicit form has its own forward too."""
        arrays = {name: to_backend(array, backend) for name, array in self.arrays(clouds).items()}
        upstream = [to_backend(u, backend) for u in upstream or self.upstream]
        try:
            value, found = value_and_grad(self.value, engine)(arrays, Sets.of(clouds).to(backend), upstream)
        except MinstatsError as error:
            if "not finite" not in str(error):
                raise
            value, found = np.nan, {name: array * np.nan for name, array in arrays.items()}
        for name, array in arrays.items():
            if found[name].shape != array.shape:
                raise Mismatch(f"the {engine} gradient of {name} is shaped {found[name].shape}, not {array.shape}")
        return {name: to_numpy(gradient) for name, gradient in (found | {VALUE: value}).items()}


def comparable(gradients: dict[str, Array], clouds: list[Array]) -> list[Array]:
    """The gradients, with those of identical points summed. A matrix product may round such points apart."""
    owners = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
    _, distinct = np.unique(np.column_stack([owners, np.concatenate(clouds)]), axis=0, return_inverse=True)
    summed = np.zeros_like(gradients[INPUT].T)
    np.add.at(summed, distinct.ravel(), gradients[INPUT].T)
    return list((gradients | {INPUT: summed[distinct.ravel()]}).values())


def engines_for(f: Any, subject: Subject) -> list[str]:
    """Both, unless autograd cannot follow the definition. If the tape cannot either, there is no gradient."""

    def failure(engine: str) -> Exception | None:
        try:
            with without_warnings():
                loss = Loss(subject, [subject.ordinary()])
                loss.gradients(loss.clouds, engine)
        except Mismatch:
            return None  # The search will find it.
        except Exception as error:
            return error
        return None

    if foreign.is_torch_module(f) or hasattr(f, "predict"):
        raise SkipTest("its gradients are another's to check: minstats cannot trace it")
    if (error := failure("autograd")) is None:
        return ["explicit", "autograd"]
    if getattr(f, "explicit_form", None) or failure("explicit") is None:
        return ["explicit"]
    raise SkipTest(f"it cannot be differentiated, so it cannot be trained: {error}")


def against_differences(loss: Loss, gradients: dict[str, Array], direction: dict[str, Array], of: str) -> bool:
    """Compare the slope along a direction with finite differences. False if a kink or rounding hid the answer."""
    arrays, x = loss.arrays(loss.clouds), Sets.of(loss.clouds)
    rounding = 8 * loss.eps * (loss.size + sum(np.abs(gradients[name] * arrays[name]).sum() for name in arrays))

    def terms(gradients: dict[str, Array]) -> Array:
        return flat([gradients[name] * d for name, d in direction.items()])

    def at(t: float) -> float:
        shifted = {name: arrays[name] + t * d for name, d in direction.items()}
        return float(loss.value(arrays | shifted, x, loss.upstream))

    slope, allowed = terms(gradients).sum(), TOLERANCE * np.abs(terms(gradients)).sum()
    disagreements = []
    for h in STEPS:
        far_left, left, here, right, far_right = (at(i * h) for i in (-2, -1, 0, 1, 2))
        central = (right - left) / (2 * h)
        # Where the loss is smooth, these one-sided slopes are as good as the central one. At a kink they part.
        from_left = (3 * here - 4 * left + far_left) / (2 * h)
        from_right = (4 * right - 3 * here - far_right) / (2 * h)
        uncertainty = 4 * (abs(from_left - central) + abs(from_right - central)) + rounding / h
        if abs(slope - central) > allowed + uncertainty:
            disagreements.append(central)
        elif uncertainty <= 10 * max(allowed, TOLERANCE):
            return True
    if len(disagreements) < len(STEPS):
        return False
    # Some kinks survive the perturbation, as a root of the variance of a constant channel does. There rounding decides.
    rng, distance = np.random.default_rng(2), 32 * loss.eps * max(largest(x.points), 1)
    nearby = [terms(loss.gradients(moved(loss.clouds, distance, rng), "explicit")).sum() for _ in range(2 * TRIALS)]
    if np.ptp(nearby) < abs(slope - disagreements[0]) / 4:
        raise Mismatch(
            f"the gradient of {of} gives a slope of {slope:.7g}, and finite differences {disagreements[0]:.7g}"
        )
    return False


def finite_gradients(loss: Loss, engine: str) -> dict[str, Array] | None:
    gradients = loss.gradients(loss.clouds, engine)
    return gradients if all(np.isfinite(g).all() for g in gradients.values()) else None


def check_gradients(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """The explicit engine agrees with autograd, entry by entry, and with finite differences."""
    subject = subject_of(f, options)
    engines = engines_for(f, subject)

    def test(clouds: list[Array]) -> str:
        loss = Loss(subject, clouds)
        reference = finite_gradients(loss, engines[-1])
        if reference is None:
            return NOT_FINITE if np.isfinite(loss.size) else "undefined"
        if len(engines) == 2:

            def explicit(clouds: list[Array]) -> list[Array]:
                return comparable(loss.gradients(clouds, "explicit"), clouds)

            def traced(clouds: list[Array]) -> list[Array]:
                return comparable(reference if clouds is loss.clouds else loss.gradients(clouds, "autograd"), clouds)

            agree("the two engines' values or gradients", explicit, traced, loss.clouds, one_scale=True)
        rng = np.random.default_rng(1)
        directions = {INPUT: {INPUT: direction_keeping_ties(np.concatenate(loss.clouds), rng).T}}
        if loss.parameters:
            directions["the parameters"] = {name: rng.normal(size=p.shape) for name, p in loss.parameters.items()}
        confirmed = [against_differences(loss, reference, direction, of) for of, direction in directions.items()]
        return "confirmed by differences" if all(confirmed) else "inconclusive"

    choices = set_options(options | {"dtype": "float64"})
    strategy = st.fixed_dictionaries({"clouds": batches(subject.channels, max_sets=3, **choices)})
    return if_finite(search("gradient", "check_gradients", strategy, test, options))


def if_finite(evidence: Evidence) -> Evidence:
    """Where a value has no finite gradient, that may be no mistake, but there is nothing to confirm."""
    if NOT_FINITE in evidence.detail:
        message = "the gradient is not finite on some sets, which stops training. For a root of zero, use minstats.root"
        warnings.warn(message, MinstatsWarning, stacklevel=3)
        raise Inconclusive(f"{message}. {evidence.detail}")
    return evidence


def check_gradient_equivariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Reordering the points reorders their gradients, and leaves those of the parameters alone."""
    subject = subject_of(f, options)
    engines = engines_for(f, subject)

    def test(x: Array, order: Array) -> str:
        loss = Loss(subject, [x])
        if finite_gradients(loss, engines[-1]) is None:
            return NOT_FINITE if np.isfinite(loss.size) else "undefined"

        def reordered(clouds: list[Array]) -> list[Array]:
            upstream = [loss.upstream[0][order]] if subject.per_point else loss.upstream
            found = loss.gradients([clouds[0][order]], "explicit", upstream)
            return comparable(found | {INPUT: found[INPUT][:, np.argsort(order)]}, clouds)

        def plain(clouds: list[Array]) -> list[Array]:
            return comparable(loss.gradients(clouds, "explicit"), clouds)

        return agree("the gradients in the two orders", plain, reordered, loss.clouds, one_scale=True)

    strategy = set_and_order(subject, options | {"dtype": "float64"})
    return if_finite(search("gradient equivariance", "check_gradient_equivariant", strategy, test, options))
