"""All the claims that apply to a statistic or a layer, in one call."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from minstats.core.op import Op
from minstats.core.statistic import Statistic, statistic_named
from minstats.errors import MinstatsError
from minstats.testing import consistency, symmetries
from minstats.testing.convergence import check_convergence
from minstats.testing.evidence import ClaimError, Evidence, Inconclusive, Report, attempt
from minstats.testing.foreign import with_one_output
from minstats.testing.gradient_checks import check_gradient_equivariant, check_gradients
from minstats.testing.options import CheckOptions, subject_of
from minstats.testing.subject import Subject, without_warnings

Checks = dict[str, Callable[[], Evidence]]


def essential_checks(f: Any, subject: Subject, options: CheckOptions) -> Checks:
    """Collect the checks that every correct statistic and layer passes."""
    in_float64: Any = {name: value for name, value in options.items() if name != "dtype"}
    checks: Checks = {
        "permutation invariance": partial(symmetries.check_permutation_invariant, f, **options),
        "permutation equivariance": partial(symmetries.check_permutation_equivariant, f, **options),
        "batch independence": partial(consistency.check_batch_independent, f, **options),
        "shared channels": partial(consistency.check_shared_channels, f, **options),
        "gradient": partial(check_gradients, f, **in_float64),
        "gradient equivariance": partial(check_gradient_equivariant, f, **in_float64),
        "backend agreement": partial(consistency.check_backends_agree, f, **options),
    }
    del checks["permutation invariance" if subject.per_point else "permutation equivariance"]
    if subject.training:  # In training, BatchNorm is meant to see the whole batch.
        del checks["batch independence"]
    return checks


def density_checks(f: Any, subject: Subject, options: CheckOptions, repeats: int) -> Checks:
    """Collect the checks that the number of points does not matter, which a correct function may fail."""
    checks: Checks = {"repetition invariance": partial(symmetries.check_repetition_invariant, f, **options)}
    if not subject.training:  # Convergence is a claim about prediction.
        seed = options.get("seed", 0)
        checks["convergence"] = partial(check_convergence, f, repeats=repeats, channels=subject.channels, seed=seed)
    return checks


@without_warnings()
def shift_and_scale_checks(f: Any, subject: Subject, options: CheckOptions) -> Checks:
    """Guess the slope and the degree from one ordinary set, and then put the guesses to the test."""
    x = subject.ordinary()
    here, shifted, doubled = map(subject.probe, (x, x + 1, 2 * x))
    if (shifted - here).mean() > 0.5:
        slope = 1
        shift_rule = "f(x + t) = f(x) + t"
    else:
        slope = 0
        shift_rule = "f(x + t) = f(x)"
    measured = np.log2(np.linalg.norm(doubled) / np.linalg.norm(here))
    degree = round(measured * 60) / 60 if math.isfinite(measured) else 0  # Sixtieths cover the roots up to the sixth.

    def check_rule(rule: str, check: Callable[..., Evidence], value: float) -> Evidence:
        found = check(f, value, **options)
        return replace(found, detail=f"{rule}; {found.detail}")

    return {
        "shift rule": partial(check_rule, shift_rule, symmetries.check_shift, slope),
        "scale rule": partial(check_rule, f"f(a x) = a^{degree:g} f(x)", symmetries.check_scale, degree),
    }


def examine(required: Checks, optional: Checks, require: str | Iterable[str]) -> Iterator[Evidence]:
    """Yield the evidence of each check. `require` names the optional claims that must hold too."""
    wanted = {require} if isinstance(require, str) else set(require)
    checks = required | optional
    if unknown := wanted.difference(checks):
        raise MinstatsError(f"cannot require {min(unknown)!r}: choose from {', '.join(optional)}")
    for claim, check in checks.items():
        found = attempt(claim, check, claim in required or claim in wanted)
        if claim in wanted and found.verdict in ("inconclusive", "skipped"):
            raise Inconclusive(f"{claim} is required, and was not shown: {found.detail}")
        yield found


def examine_statistic(f: Any, require: str | Iterable[str] = (), **options: Unpack[CheckOptions]) -> Iterator[Evidence]:
    """Yield the evidence for each claim about a statistic, failures included."""
    if isinstance(f, str):
        f = statistic_named(f)
    subject = subject_of(f.definition if isinstance(f, Statistic) else f, options)
    if subject.shape != (subject.channels,):
        reason = f"{subject.channels} channels gave the shape {subject.shape}. For other functions, use check_layer"
        yield Evidence("one number a channel", "FAILS", reason, ClaimError("one number a channel", reason))
        return
    if not isinstance(f, Statistic):
        name = getattr(f, "name", getattr(f, "__name__", None))
        definition = f if isinstance(f, Op) else with_one_output(f)
        f = Statistic(definition, name)
    subject = subject_of(f, options)
    optional = shift_and_scale_checks(f, subject, options) | density_checks(f, subject, options, repeats=200)
    yield from examine(essential_checks(f, subject, options), optional, require)


def examine_layer(f: Any, require: str | Iterable[str] = (), **options: Unpack[CheckOptions]) -> Iterator[Evidence]:
    """Yield the evidence for each claim about a layer, failures included."""
    options = {"examples": 25, **options}
    subject = subject_of(f, options)
    required = essential_checks(f, subject, options)
    yield from examine(required, density_checks(f, subject, options, repeats=50), require)


def report_or_raise(evidence: Iterator[Evidence]) -> Report:
    """Gather the evidence into a report, and raise the error of the first failure."""
    __tracebackhide__ = True
    report = Report()
    for each in evidence:
        has_failed = each.verdict in ("FAILS", "error")
        # If even the first claim cannot be told, returning a report would look like a pass.
        first_is_in_doubt = each.verdict == "inconclusive" and not report
        if each.error and (has_failed or first_is_in_doubt):
            raise each.error
        report.append(each)
    return report


def check_statistic(f: Any, require: str | Iterable[str] = (), **options: Unpack[CheckOptions]) -> Report:
    """Check every claim that applies to a statistic. The first failure raises an error.

    A correct statistic may lack a "shift rule", a "scale rule", "repetition invariance" and "convergence". These are
    reported, and raise only if they are required.
    Gradients are always checked in float64.

    Parameters
    ----------
    f : str, Statistic or callable
        A function from an (n, C) set to C numbers.
    require : str or list of str
        Claims that must hold. Each raises an error if it fails, is inconclusive or is skipped.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_statistic("sum", examples=3).verdicts()["repetition invariance"]
    'no'
    """
    __tracebackhide__ = True
    return report_or_raise(examine_statistic(f, require, **options))


def check_layer(layer: Any, require: str | Iterable[str] = (), **options: Unpack[CheckOptions]) -> Report:
    """Check every claim that applies to a layer, a net or any function of a set. The first failure raises an error.

    "repetition invariance" and "convergence" are reported, and raise only if they are required.
    Gradients are always checked in float64.

    Parameters
    ----------
    layer : layer, callable or model
        What is checked. It is left as it was.
    require : str or list of str
        Claims that must hold. Each raises an error if it fails, is inconclusive or is skipped.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_layer(ms.Pool("mean"), examples=3).verdicts()["gradient"]
    'holds'
    """
    __tracebackhide__ = True
    return report_or_raise(examine_layer(layer, require, **options))
