"""Claims that two ways of computing something give the same result, on every set."""

from functools import partial
from typing import Any, Unpack
from unittest import SkipTest

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array, backend_named
from minstats.errors import MinstatsError
from minstats.testing.evidence import Evidence
from minstats.testing.gradient_checks import PERTURBATION, Loss
from minstats.testing.options import CheckOptions, strategy_options, subject_of
from minstats.testing.rounding import agree
from minstats.testing.search import SUPPORT, search
from minstats.testing.strategies import batches
from minstats.testing.subject import Subject
from minstats.testing.symmetries import one_batch, one_set


def check_same(f: Any, reference: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that two functions are equal, such as a fast form and a plain one.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    reference : callable, str, layer or model
        The function that is trusted. Only its own rounding is allowed for.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_same("max", lambda x: x.max(axis=0), examples=5).verdict
    'holds'
    """
    subject = subject_of(f, options)
    other = Subject(reference, subject.channels, subject.training)

    def test(x: Array) -> str:
        return agree("f(x) and reference(x)", subject.outputs, other.outputs, [x], trust_right=True)

    return search("equality", "check_same", one_set(subject, options), test, options, ["x"], reference=reference)


def subject_of_batches(f: Any, options: CheckOptions) -> Subject:
    """Wrap f for a claim about batches, or skip the check if f takes one set at a time."""
    subject = subject_of(f, options)
    if not subject.sees_batches:
        raise SkipTest("a function of one set never sees a batch; as a minstats.Statistic or a layer it would")
    return subject


def check_batch_independent(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that a set gets the same output alone as in any batch.

    Parameters
    ----------
    f : statistic, layer or PyTorch module
        What is checked. A PyTorch module must take a tensor (sets, points, channels).
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_batch_independent(ms.Pool(), examples=5).verdict
    'holds'
    """
    subject = subject_of_batches(f, options)

    def each_alone(clouds: list[Array]) -> list[Array]:
        return [subject.outputs([x])[0] for x in clouds]

    def test(clouds: list[Array]) -> str:
        if subject.takes_arrays:  # One array holds sets of one size.
            clouds = [np.resize(x, clouds[0].shape) for x in clouds]
        return agree("the outputs alone and in the batch", each_alone, subject.outputs, clouds)

    strategy = one_batch(subject, options, min_sets=2)
    return search("batch independence", "check_batch_independent", strategy, test, options, ["clouds"])


def check_shared_channels(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that channels which are constant within a set give one output, whether kept once or written out.

    A statistic with a wrong `constant` fails this, as does a layer that forgets `Sets.shared`.

    Parameters
    ----------
    f : statistic or layer
        What is checked.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_shared_channels("sum", examples=5).verdict
    'holds'
    """
    subject = subject_of_batches(f, options)
    if subject.channels < 2 or subject.takes_arrays:
        raise SkipTest("only Sets of two or more channels can share one")

    def test(clouds: list[Array], own: int) -> str:
        def kept_once(clouds: list[Array]) -> list[Array]:
            shared = np.array([x[0, own:] for x in clouds])
            return subject.outputs([x[:, :own] for x in clouds], shared=shared)

        def written_out(clouds: list[Array]) -> list[Array]:
            is_own = np.arange(subject.channels) < own
            return subject.outputs([np.where(is_own, x, x[0]) for x in clouds])

        return agree("the outputs for shared and broadcast channels", kept_once, written_out, clouds)

    strategy = st.fixed_dictionaries(
        {"clouds": batches(subject.channels, **strategy_options(options)), "own": st.integers(1, subject.channels - 1)}
    )
    return search("shared channels", "check_shared_channels", strategy, test, options, ["clouds"])


def check_backends_agree(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that CuPy gives the outputs and gradients that NumPy does. Without a GPU, the check is skipped.

    Parameters
    ----------
    f : callable, statistic or layer
        What is checked.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_backends_agree(ms.Pool()).verdict  # doctest: +SKIP
    'holds'
    """
    try:
        backend_named("cupy")
    except MinstatsError as error:
        raise SkipTest(str(error)) from None
    subject = subject_of(f, options)
    if subject.is_foreign:
        raise SkipTest("it takes no CuPy arrays")

    def test(clouds: list[Array]) -> str:
        of_outputs = agree("the outputs", subject.outputs, partial(subject.outputs, backend="cupy"), clouds)
        try:
            loss = Loss(subject, clouds, "explicit", PERTURBATION)
            of_gradients = loss.compare("the gradients", partial(loss.gradients, engine="explicit", backend="cupy"))
        except MinstatsError as error:
            if "autograd" not in str(error):
                raise
            return of_outputs  # With no explicit form, only the output can be had on a GPU.
        return of_gradients if of_outputs in SUPPORT else of_outputs

    strategy = one_batch(subject, options)
    return search("backend agreement", "check_backends_agree", strategy, test, options)
