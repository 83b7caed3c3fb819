"""Claims that two ways of computing something give the same result, on every set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack
from unittest import SkipTest

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.testing.evidence import Evidence
from minstats.testing.foreign import TorchModule
from minstats.testing.rounding import Mismatch, agree, largest
from minstats.testing.search import CheckOptions, Example, search, set_options, subject_of
from minstats.testing.strategies import batches, permutations, sets
from minstats.testing.subject import EachSet, Subject, as_module
from minstats.testing.transforms import scalings, translations

Change = Callable[[Array], Array]


def one_set(subject: Subject, options: CheckOptions, **others: st.SearchStrategy[Any]) -> st.SearchStrategy[Example]:
    return st.fixed_dictionaries({"x": sets(subject.channels, **set_options(options)), **others})


def set_and_order(subject: Subject, options: CheckOptions) -> st.SearchStrategy[Example]:
    fewest = {"min_points": min(2, options.get("max_points", 2))}  # One point has only one order.
    return sets(subject.channels, **(fewest | set_options(options))).flatmap(
        lambda x: permutations(len(x)).map(lambda order: {"x": x, "order": order})
    )


def in_both_modes(f: Any, options: CheckOptions, check: Callable[[Subject, CheckOptions], Evidence]) -> Evidence:
    """Unless a mode is asked for, a layer is also tried as in training, without its dropout."""
    subject = subject_of(f, options)
    found = check(subject, options)
    if not subject.has_modes or {"training", "example"} & options.keys():
        return found
    subject = Subject(f, subject.channels, training=True, dropout=False)
    if subject.is_random():
        return replace(found, detail=f"{found.detail}; not in training mode, where it is random")
    fewest = min(2, options.get("max_points", 2))  # A norm over one point has no variance.
    more = check(
        subject, {"min_points": fewest, **options, "training": True, "examples": options.get("examples", 60) // 3 + 1}
    )
    return replace(found, detail=f"{found.detail}; in training mode, {more.detail}")


def commutes(what: str, subject: Subject, x: Array, on_input: Change, on_output: Change = lambda y: y) -> str:
    """f(on_input(x)) = on_output(f(x)). Every symmetry is this equation."""

    def changed(x: Array) -> Array:
        return np.asarray(on_input(x.copy()), x.dtype)

    magnitude = max(largest(changed(x)), 1)
    return agree(what, lambda c: subject(changed(c[0])), lambda c: on_output(subject(c[0])), [x], magnitude)


def check_symmetry(
    claim: str,
    check: str,
    f: Any,
    examples: Callable[[Subject, CheckOptions], st.SearchStrategy[Example]],
    test: Callable[..., str],
    options: CheckOptions,
    **arguments: Any,
) -> Evidence:
    """Search with test(subject, **example), in both modes and up to thousands of points."""

    def in_one_mode(subject: Subject, options: CheckOptions) -> Evidence:
        return search(claim, check, examples(subject, options), partial(test, subject), options, ["x"], **arguments)

    return in_both_modes(f, options, in_one_mode)


def check_invariant(f: Any, transforms: st.SearchStrategy[Change], **options: Unpack[CheckOptions]) -> Evidence:
    """f(t(x)) = f(x), for each t that the strategy draws: a function from a set to a set."""

    def test(subject: Subject, x: Array, transform: Change) -> str:
        return commutes("f(t(x)) and f(x)", subject, x, transform)

    examples = partial(one_set, transform=transforms)
    return check_symmetry("invariance", "check_invariant", f, examples, test, options, transforms=transforms)


def check_equivariant(
    f: Any,
    transforms: st.SearchStrategy[Change],
    on_output: Callable[[Any, Array], Array] | None = None,
    **options: Unpack[CheckOptions],
) -> Evidence:
    """f(t(x)) = t(f(x)) or, if the output changes in another way, on_output(t, f(x))."""

    def test(subject: Subject, x: Array, transform: Change) -> str:
        expected = partial(on_output, transform) if on_output else transform
        return commutes("f(t(x)) and the transformed f(x)", subject, x, transform, expected)

    named = {"transforms": transforms} | ({"on_output": on_output} if on_output else {})
    examples = partial(one_set, transform=transforms)
    return check_symmetry("equivariance", "check_equivariant", f, examples, test, options, **named)


def check_permutation_invariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x[order]) = f(x): the paper's equation 9."""

    def test(subject: Subject, x: Array, order: Array) -> str:
        return commutes("f(x[order]) and f(x)", subject, x, lambda x: x[order])

    return check_symmetry("permutation invariance", "check_permutation_invariant", f, set_and_order, test, options)


def check_permutation_equivariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x[order]) = f(x)[order]: the paper's equation 10."""

    def test(subject: Subject, x: Array, order: Array) -> str:
        if subject(x).shape[:1] != (len(x),):
            raise Mismatch("the output has no row for each point")
        return commutes("f(x[order]) and f(x)[order]", subject, x, lambda x: x[order], lambda y: y[order])

    return check_symmetry("permutation equivariance", "check_permutation_equivariant", f, set_and_order, test, options)


def check_repetition_invariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Repeating every point changes nothing: f sees the distribution of the points, and not their number.

    In training, repeats would give a set more weight in its batch, so by default only prediction is tried.
    """
    subject = subject_of(f, options)

    def test(x: Array, times: int) -> str:
        repeat = partial(np.repeat, repeats=times, axis=0)
        expected: Change = repeat if subject.per_point else np.asarray
        return commutes("the outputs with and without repeats", subject, x, repeat, expected)

    strategy = one_set(subject, options, times=st.integers(2, 4))
    return search("repetition invariance", "check_repetition_invariant", strategy, test, options, ["x"])


def check_shift(f: Any, slope: float = 0, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x + t) = f(x) + slope t, for one shift t of all the points. A spread has slope 0, and a location 1."""

    def test(subject: Subject, x: Array, shift: list[float]) -> str:
        t = np.array(shift, x.dtype)
        what = f"f(x + t) and f(x) + {slope:g} t"
        return commutes(what, subject, x, lambda x: x + t, lambda y: y + (slope * t if slope else 0))

    def examples(subject: Subject, options: CheckOptions) -> st.SearchStrategy[Example]:
        return one_set(subject, options, shift=translations(subject.channels).map(lambda t: list(t.values)))

    return check_symmetry("shift rule", "check_shift", f, examples, test, options, slope=slope)


def check_scale(f: Any, degree: float = 1, **options: Unpack[CheckOptions]) -> Evidence:
    """f(a x) = a^degree f(x), for a > 0. Moment k has degree k."""

    def test(subject: Subject, x: Array, a: float) -> str:
        return commutes(f"f(a x) and a^{degree:g} f(x)", subject, x, lambda x: a * x, lambda y: a**degree * y)

    examples = partial(one_set, a=scalings().map(lambda t: t.values[0]))
    return check_symmetry("scale rule", "check_scale", f, examples, test, options, degree=degree)


def check_same(f: Any, reference: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """f(x) = reference(x): a fast form against a plain one, say."""
    subject = subject_of(f, options)
    other = subject_of(reference, options | {"channels": subject.channels})

    def test(x: Array) -> str:
        return agree("f(x) and reference(x)", subject.outputs, other.outputs, [x], reference=True)

    return search("equality", "check_same", one_set(subject, options), test, options, ["x"], reference=reference)


def needs_batches(f: Any) -> None:
    if hasattr(f, "predict") or isinstance(as_module(f), EachSet | TorchModule):
        raise SkipTest("a function of one set never sees a batch; as a minstats.Statistic or a layer it would")


def check_batch_independent(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """A set gets the same output alone as in any batch."""
    needs_batches(f)
    subject = subject_of(f, options)

    def test(clouds: list[Array]) -> str:
        return agree(
            "the outputs alone and in the batch",
            lambda c: [subject.outputs([x])[0] for x in c],
            subject.outputs,
            clouds,
        )

    strategy = st.fixed_dictionaries({"clouds": batches(subject.channels, min_sets=2, **set_options(options))})
    return search("batch independence", "check_batch_independent", strategy, test, options, ["clouds"])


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
    return search("shared channels", "check_shared_channels", strategy, test, options, ["clouds"])
