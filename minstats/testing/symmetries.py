"""Claims that a change to the set leaves the output alone, or changes it in a known way."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, Unpack

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.testing.evidence import Evidence
from minstats.testing.options import EXAMPLES, CheckOptions, strategy_options, subject_of
from minstats.testing.replay import Example
from minstats.testing.rounding import Mismatch, agree, largest
from minstats.testing.search import search
from minstats.testing.strategies import batches, permutations, sets
from minstats.testing.subject import Subject
from minstats.testing.transforms import scalings, translations

Change = Callable[[Array], Array]


def drawn_sets(subject: Subject, options: CheckOptions, fewest: int = 1) -> st.SearchStrategy[Array]:
    """Return a strategy of sets for the subject, or of the one set that the options give."""
    if "x" in options.get("example", {}):
        return st.just(options["example"]["x"])
    return sets(subject.channels, **strategy_options(options, fewest))


def one_set(subject: Subject, options: CheckOptions, **others: st.SearchStrategy[Any]) -> st.SearchStrategy[Example]:
    """Return a strategy of examples that have a set `x`, and a part for each of the other strategies."""
    return st.fixed_dictionaries({"x": drawn_sets(subject, options), **others})


def one_batch(subject: Subject, options: CheckOptions, **limits: int) -> st.SearchStrategy[Example]:
    """Return a strategy of examples that have a batch `clouds`. The limits are on its number of sets."""
    return st.fixed_dictionaries({"clouds": batches(subject.channels, **limits, **strategy_options(options))})


def set_and_order(subject: Subject, options: CheckOptions) -> st.SearchStrategy[Example]:
    """Return a strategy of sets and orders. One point has only one order, so there are two or more."""

    def with_order(x: Array) -> st.SearchStrategy[Example]:
        return permutations(len(x)).map(lambda order: {"x": x, "order": order})

    return drawn_sets(subject, options, fewest=2).flatmap(with_order)


def commutes(what: str, subject: Subject, x: Array, on_input: Change, on_output: Change = lambda y: y) -> str:
    """Test f(on_input(x)) = on_output(f(x)) on one set. Every symmetry is this equation."""

    def changed(x: Array) -> Array:
        return np.asarray(on_input(x.copy()), x.dtype)

    def input_changed(batch: list[Array]) -> Array:
        (cloud,) = batch
        return subject(changed(cloud))

    def output_changed(batch: list[Array]) -> Array:
        (cloud,) = batch
        return on_output(subject(cloud))

    magnitude = max(largest(changed(x)), 1)
    return agree(what, input_changed, output_changed, [x], magnitude)


def check_symmetry(
    claim: str,
    check: str,
    f: Any,
    examples: Callable[[Subject, CheckOptions], st.SearchStrategy[Example]],
    test: Callable[..., str],
    options: CheckOptions,
    **arguments: Any,
) -> Evidence:
    """Search with test(subject, **example). Unless a mode is asked for, a layer is tried in training mode too."""

    def search_in_mode(subject: Subject, options: CheckOptions) -> Evidence:
        return search(claim, check, examples(subject, options), partial(test, subject), options, ["x"], **arguments)

    subject = subject_of(f, options)
    found = search_in_mode(subject, options)
    if not subject.has_modes or "training" in options or "example" in options:
        return found
    subject = Subject(f, subject.channels, training=True, dropout=False)
    if subject.is_random():
        return replace(found, detail=f"{found.detail}; not in training mode, where it is random")
    fewest = strategy_options(options, 2)["min_points"]  # A norm over one point has no variance.
    fewer = options.get("examples", EXAMPLES) // 3 + 1
    in_training = search_in_mode(subject, {"min_points": fewest, **options, "training": True, "examples": fewer})
    return replace(found, detail=f"{found.detail}; in training mode, {in_training.detail}")


def check_invariant(f: Any, transforms: st.SearchStrategy[Change], **options: Unpack[CheckOptions]) -> Evidence:
    """Check that f(t(x)) = f(x), for each transform t that the strategy draws.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    transforms : SearchStrategy
        A Hypothesis strategy of functions from a set to a set, such as `rotations()`.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_invariant(lambda x: x[:, 2].max(), testing.rotations(about="z"), examples=5).verdict
    'holds'
    """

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
    """Check that f(t(x)) = t(f(x)), for each transform t that the strategy draws.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    transforms : SearchStrategy
        A Hypothesis strategy of functions from a set to a set, such as `rotations()`.
    on_output : callable, optional
        If the output changes in another way than the points, the claim is that f(t(x)) = on_output(t, f(x)).
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_equivariant("mean", testing.rotations(), examples=5).verdict
    'holds'
    """

    def test(subject: Subject, x: Array, transform: Change) -> str:
        expected = partial(on_output, transform) if on_output else transform
        return commutes("f(t(x)) and the transformed f(x)", subject, x, transform, expected)

    arguments: dict[str, Any] = {"transforms": transforms}
    if on_output:
        arguments["on_output"] = on_output
    examples = partial(one_set, transform=transforms)
    return check_symmetry("equivariance", "check_equivariant", f, examples, test, options, **arguments)


def check_permutation_invariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that the order of the points does not matter: f(x[order]) = f(x), the paper's equation 9.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_permutation_invariant("median", examples=5).verdict
    'holds'
    """

    def test(subject: Subject, x: Array, order: Array) -> str:
        return commutes("f(x[order]) and f(x)", subject, x, lambda x: x[order])

    return check_symmetry("permutation invariance", "check_permutation_invariant", f, set_and_order, test, options)


def check_permutation_equivariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that the rows of the output follow the points: f(x[order]) = f(x)[order], the paper's equation 10.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_permutation_equivariant(lambda x: x - x.max(axis=0), examples=5).verdict
    'holds'
    """

    def test(subject: Subject, x: Array, order: Array) -> str:
        if subject(x).shape[:1] != (len(x),):
            raise Mismatch("the output has no row for each point")
        reorder = itemgetter(order)
        return commutes("f(x[order]) and f(x)[order]", subject, x, reorder, reorder)

    return check_symmetry("permutation equivariance", "check_permutation_equivariant", f, set_and_order, test, options)


def check_repetition_invariant(f: Any, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that repeating every point changes nothing, so that f sees their distribution and not their number.

    In training, repeats would give a set more weight in its batch, so by default only prediction is tried.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_repetition_invariant("moment2", examples=5).verdict
    'holds'
    """
    subject = subject_of(f, options)

    def test(x: Array, times: int) -> str:
        repeat = partial(np.repeat, repeats=times, axis=0)
        expected: Change = repeat if subject.per_point else np.asarray
        return commutes("the outputs with and without repeats", subject, x, repeat, expected)

    strategy = one_set(subject, options, times=st.integers(2, 4))
    return search("repetition invariance", "check_repetition_invariant", strategy, test, options, ["x"])


def check_shift(f: Any, slope: float = 0, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that f(x + t) = f(x) + slope t, when all the points are shifted by t.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    slope : float
        It is 0 for a measure of spread, and 1 for a measure of location.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_shift("median", slope=1, examples=5).verdict
    'holds'
    """

    def test(subject: Subject, x: Array, shift: list[float]) -> str:
        t = np.array(shift, x.dtype)
        expected_move = slope * t if slope else 0  # With no slope, the output need not have the shape of t.
        what = f"f(x + t) and f(x) + {slope:g} t"
        return commutes(what, subject, x, lambda x: x + t, lambda y: y + expected_move)

    def examples(subject: Subject, options: CheckOptions) -> st.SearchStrategy[Example]:
        return one_set(subject, options, shift=translations(subject.channels).map(lambda t: list(t.values)))

    return check_symmetry("shift rule", "check_shift", f, examples, test, options, slope=slope)


def check_scale(f: Any, degree: float = 1, **options: Unpack[CheckOptions]) -> Evidence:
    """Check that f(a x) = a^degree f(x), for every a > 0.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    degree : float
        The power of a. Moment k has degree k.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_scale("moment2", degree=2, examples=5).verdict
    'holds'
    """

    def test(subject: Subject, x: Array, a: float) -> str:
        return commutes(f"f(a x) and a^{degree:g} f(x)", subject, x, lambda x: a * x, lambda y: a**degree * y)

    examples = partial(one_set, a=scalings().map(lambda t: t.values[0]))
    return check_symmetry("scale rule", "check_scale", f, examples, test, options, degree=degree)
