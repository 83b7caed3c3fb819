"""Claims that two ways of computing something give the same result, on every set."""

from typing import Any, Unpack
from unittest import SkipTest

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.testing.evidence import Evidence
from minstats.testing.rounding import Mismatch, agree
from minstats.testing.search import CheckOptions, Example, search, set_options, subject_of
from minstats.testing.strategies import batches, permutations, sets
from minstats.testing.subject import EachSet, Subject, as_module


def one_set(subject: Subject, options: CheckOptions, **others: st.SearchStrategy[Any]) -> st.SearchStrategy[Example]:
    return st.fixed_dictionaries({"x": sets(subject.channels, **set_options(options)), **others})


def set_and_order(subject: Subject, options: CheckOptions) -> st.SearchStrategy[Example]:
    fewest = {"min_points": min(2, options.get("max_points", 2))}  # One point has only one order.
    return sets(subject.channels, **(fewest | set_options(options))).flatmap(
        lambda x: permutations(len(x)).map(lambda order: {"x": x, "order": order})
    )


def check_permutation_invariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x[order]) = f(x): the paper's equation 9."""
    subject = subject_of(f, options)

    def test(x: Array, order: Array) -> str:
        return agree("f(x[order]) and f(x)", lambda c: subject(c[0][order]), subject.outputs, [x])

    claim, check = "permutation invariance", "check_permutation_invariant"
    return search(claim, check, set_and_order(subject, options), test, options)


def check_permutation_equivariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x[order]) = f(x)[order]: the paper's equation 10."""
    subject = subject_of(f, options)

    def test(x: Array, order: Array) -> str:
        if subject(x).shape[:1] != (len(x),):
            raise Mismatch("the output has no row for each point")
        return agree("f(x[order]) and f(x)[order]", lambda c: subject(c[0][order]), lambda c: subject(c[0])[order], [x])

    claim, check = "permutation equivariance", "check_permutation_equivariant"
    return search(claim, check, set_and_order(subject, options), test, options)


def check_repetition_invariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Repeating every point changes nothing: f sees the distribution of the points, and not their number."""
    subject = subject_of(f, options)

    def test(x: Array, times: int) -> str:
        def once(clouds: list[Array]) -> Array:
            y = subject(clouds[0])
            return y.repeat(times, axis=0) if subject.per_point else y

        def repeated(clouds: list[Array]) -> Array:
            return subject(clouds[0].repeat(times, axis=0))

        return agree("the outputs with and without repeats", once, repeated, [x])

    strategy = one_set(subject, options, times=st.integers(2, 4))
    return search("repetition invariance", "check_repetition_invariant", strategy, test, options)


def check_shift(f: Any, slope: float = 0, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x + t) = f(x) + slope t, for one shift t of all the points. A spread has slope 0, and a location 1."""
    subject = subject_of(f, options)

    def test(x: Array, shift: list[float]) -> str:
        t = np.array(shift, x.dtype)

        def expected(clouds: list[Array]) -> Array:
            return subject(clouds[0]) + (slope * t if slope else 0)

        what = f"f(x + t) and f(x) + {slope:g} t"
        return agree(what, lambda c: subject(c[0] + t), expected, [x], magnitude=max(1, *abs(t)))

    shifts = st.lists(st.sampled_from([1, 0, -0.3, 1000]), min_size=subject.channels, max_size=subject.channels)
    return search("shift rule", "check_shift", one_set(subject, options, shift=shifts), test, options, slope=slope)


def check_scale(f: Any, degree: float = 1, **options: Unpack[CheckOptions]) -> Evidence:
    """f(a x) = a^degree f(x), for a > 0. Moment k has degree k."""
    subject = subject_of(f, options)

    def test(x: Array, a: float) -> str:
        what = f"f(a x) and a^{degree:g} f(x)"
        return agree(what, lambda c: subject(a * c[0]), lambda c: a**degree * subject(c[0]), [x])

    strategy = one_set(subject, options, a=st.sampled_from([2, 0.3, 10]))
    return search("scale rule", "check_scale", strategy, test, options, degree=degree)


def check_same(f: Any, reference: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x) = reference(x): a fast form against a plain one, say."""
    subject = subject_of(f, options)
    other = subject_of(reference, options | {"channels": subject.channels})

    def test(x: Array) -> str:
        return agree("f(x) and reference(x)", subject.outputs, other.outputs, [x])

    return search("equality", "check_same", one_set(subject, options), test, options, reference=reference)


def needs_batches(f: Any) -> None:
    if isinstance(as_module(f), EachSet):
        raise SkipTest("a function of one set never sees a batch; as a minstats.Statistic or a layer it would")


def check_batch_independent(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """A set gets the same output alone as in any batch."""
    needs_batches(f)
    subject = subject_of(f, options)

    def test(clouds: list[Array]) -> str:
        return agree("the outputs alone and in the batch", lambda c: list(map(subject, c)), subject.outputs, clouds)

    strategy = st.fixed_dictionaries({"clouds": batches(subject.channels, min_sets=2, **set_options(options))})
    return search("batch independence", "check_batch_independent", strategy, test, options)


def check_shared_channels(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Channels that are constant within a set give the same output whether kept once or written out.

    A statistic with a wrong `constant` fails this, as does a layer that forgets `Sets.shared`.
    """
    needs_batches(f)
    subject = subject_of(f, options)
    if subject.channels < 2:
        raise SkipTest("with one channel, there is none to share")

    def test(clouds: list[Array], own: int) -> str:
        def kept_once(clouds: list[Array]) -> list[Array]:
            return subject.outputs([x[:, :own] for x in clouds], shared=np.array([x[0, own:] for x in clouds]))

        def written_out(clouds: list[Array]) -> list[Array]:
            return subject.outputs([np.where(np.arange(x.shape[1]) < own, x, x[0]) for x in clouds])

        return agree("the outputs for shared and broadcast channels", kept_once, written_out, clouds)

    strategy = st.fixed_dictionaries(
        {"clouds": batches(subject.channels, **set_options(options)), "own": st.integers(1, subject.channels - 1)}
    )
    return search("shared channels", "check_shared_channels", strategy, test, options)
