"""Any claim about sets, as a predicate or an inequality."""

import dis
import inspect
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Unpack

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.climbing import climb, heights, steady_heights, tightest_entry
from minstats.testing.evidence import Evidence
from minstats.testing.families import FAMILIES
from minstats.testing.foreign import as_array
from minstats.testing.options import CheckOptions, refuse, set_options, subject_of
from minstats.testing.replay import Example
from minstats.testing.rounding import EXCUSED, Mismatch, agree, flat, is_short
from minstats.testing.search import search
from minstats.testing.strategies import neighbours, sets
from minstats.testing.subject import without_warnings

EXAMPLES = 150  # More than a symmetry gets, since a claim may be false on few sets.
FACTORS = np.linspace(1, 1 + 2**-11, 65)[1:].tolist()  # Their products with short numbers are not rounded.
MANY = 512  # Every family is climbed at this size, where a claim about all pairs of points is still quick.


class Case(NamedTuple):
    """An example of an inequality, and how near it comes to a violation."""

    height: float
    points: int
    example: Example
    clouds: list[Array]


def asserts(function: Any, depth: int = 3) -> bool:
    """Whether its code, or that of a function that it names, has an assert or calls something like assert_equal."""
    function = inspect.unwrap(getattr(function, "func", function))
    if depth < 0 or not hasattr(function, "__code__"):
        return depth >= 0 and callable(function) and asserts(type(function).__call__, depth - 1)
    named = inspect.getclosurevars(function)
    helpers = {**named.nonlocals, **named.globals}.values()
    return "assert" in dis.Bytecode(function).dis().lower() or any(asserts(helper, depth - 1) for helper in helpers)


def is_true(outcome: Callable[[list[Array]], Any], clouds: list[Array]) -> str:
    """A false entry is excused only if rounding, in the sets' own precision, can be seen to decide it."""

    def truth(clouds: list[Array]) -> Array:
        result = outcome(clouds)
        answer = flat(list(map(as_array, result if isinstance(result, tuple) else [result])))
        if answer.dtype != bool:
            raise TypeError("a claim asserts, or returns booleans, or returns a pair (a, b) for a <= b")
        return answer

    true = truth(clouds)
    if true.all():
        return "true" if true.size else "undefined"
    # Slightly larger copies have the same ties, and round in other ways. Short numbers are not rounded at all, so on
    # them only a root or a quotient can be to blame, and its rounding turns the answer to and fro.
    copies = (truth([x * factor for x in clouds]) for factor in FACTORS)
    answers = np.array([true, *(answer for answer in copies if answer.shape == true.shape)])
    is_exact = is_short(clouds) and answers[1:].all()
    if (ever_true := answers.any(axis=0)).all() and not is_exact:
        return EXCUSED
    raise Mismatch("it is false" if true.size == 1 else f"it is false in entry {ever_true.argmin()}")


def as_sides(pair: tuple[Any, Any]) -> Array:
    """The a and b of an inequality a <= b, shaped (2, entries)."""
    return np.array(np.broadcast_arrays(*map(as_array, pair))).reshape(2, -1)


def starts(cases: list[Case], effort: int) -> Iterator[tuple[Example, list[Array]]]:
    """Where to climb from: the smallest sizes, the tightest sizes, and every family at one large size.

    The end of each climb joins the cases. If one of the large ones ends highest, it is climbed again with more points.
    """
    if len({case.height for case in cases}) < 2:  # Nothing shows which way is up.
        return
    tightest: dict[int, Case] = {}  # At each size.
    for case in sorted(cases, key=attrgetter("height"), reverse=True):
        tightest.setdefault(case.points, case)
    count = 1 + effort // 100
    sizes = {*sorted(tightest)[: count + 1], *list(tightest)[:count]}
    many = min(tightest, key=lambda n: abs(n - MANY))
    families = deque((case for case in cases if case.points == many), len(FAMILIES))
    for case in [*(tightest[n] for n in sorted(sizes)), *families]:
        yield case.example, case.clouds
    best = max(cases, key=attrgetter("height"))
    if best.points == many:
        more = max(tightest) - many
        yield best.example, [np.pad(x, [(0, more), (0, 0)], "edge") for x in best.clouds]


@without_warnings()
def hunt(
    claim: Callable[..., Any],
    names: Sequence[str],
    strategy: st.SearchStrategy[Example],
    options: CheckOptions,
    words: tuple[str, str, str],
    **arguments: Any,
) -> Evidence:
    """Search for an example that violates the claim. `names` are its sets, which the search may change.

    `words` name the claim, its check and its two sides. For an inequality, the evidence gets the tightest case.
    """
    name, check, what = words
    options = options if "example" in options else {"examples": EXAMPLES, **options}
    found: list[Case] = []

    def outcome(example: Example, clouds: list[Array]) -> Any:
        try:
            result = claim(**example | {name: x.copy() for name, x in zip(names, clouds, strict=True)})
        except AssertionError:
            return False
        return True if result is None and asserts(claim) else result

    def sides(example: Example, clouds: list[Array]) -> Array:
        return as_sides(outcome(example, clouds))

    def test(**example: Any) -> str:
        clouds, both = [example[name] for name in names], partial(sides, example)
        result = outcome(example, clouds)
        if not (isinstance(result, tuple) and len(result) == 2 and as_array(result[0]).dtype != bool):
            return is_true(partial(outcome, example), clouds)
        a, b = as_sides(result)
        found.append(Case(steady_heights(both, clouds, heights(a, b)).max(), len(clouds[0]), example, clouds))
        if (a < b).all():  # The usual case needs no more calls.
            return "true"
        return agree(what, lambda c: both(c)[0], lambda c: both(c)[1], clouds, at_most=True)

    def further() -> Iterator[Example]:
        rng = np.random.default_rng(options.get("seed", 0))
        for example, clouds in starts(found, options["examples"]):
            start = [x.astype(options.get("dtype")) for x in clouds]
            yield example | dict(zip(names, climb(partial(sides, example), start, rng), strict=True))

    evidence = search(name, check, strategy, test, options, names, further(), **arguments)
    if not found:
        return evidence
    # Float32 can round a loose case into a tight one, so it counts only where nothing else was tried.
    *_, example, clouds = max(found, key=lambda case: (case.clouds[0].itemsize, case.height))
    _, (a, b) = tightest_entry(partial(sides, example), clouds)
    detail = f"{evidence.detail}; in the tightest case, {what} are {a:.4g} and {b:.4g}"
    return replace(evidence, detail=detail, tightest=example, ratio=float(a / b))


def check_claim(
    claim: Callable[..., Any],
    given: Mapping[str, st.SearchStrategy[Any]] | None = None,
    **options: Unpack[CheckOptions],
) -> Evidence:
    """Search for sets on which a claim of your own is false.

    Parameters
    ----------
    claim : callable
        It gets an (n, C) set for each of its parameters. It returns booleans that must all be true, or it asserts, or
        it returns a pair (a, b), which claims that a <= b to within rounding. For a pair, the search climbs toward a
        violation, and the evidence has the tightest case that it found.
    given : dict, optional
        A Hypothesis strategy for each parameter that is not a set, under the parameter's name.
    **options
        See `CheckOptions`.

    Examples
    --------
    The range of a set is at least twice its standard deviation, and no larger factor would do.

    >>> from minstats import testing
    >>> evidence = testing.check_claim(lambda x: (2 * x.std(), np.ptp(x)), channels=1, examples=20)
    >>> round(evidence.ratio, 2)
    1.0
    """
    refuse(options, ["training"], "a claim calls what it likes, in the mode that it likes")
    given = dict(given or {})
    names = [n for n, p in inspect.signature(claim).parameters.items() if p.default is p.empty and n not in given]
    if not names:
        raise MinstatsError("a claim takes at least one set, as in lambda x: x.min() <= x.max()")

    @st.composite
    def examples(draw: st.DrawFn) -> Example:
        """A later set is often a neighbour of the first, since independent sets seldom have anything in common."""
        channels, choices = options.get("channels", 3), set_options(options)
        first = draw(sets(channels, **choices))
        each = sets(channels, **choices | {"dtype": first.dtype})
        clouds = [first, *(draw(neighbours(first) | each | neighbours(first)) for _ in names[1:])]
        return dict(zip(names, clouds, strict=True)) | draw(st.fixed_dictionaries(given))

    words, named = ("the claim", "check_claim", "the two sides"), {"given": given} if given else {}
    return hunt(claim, names, examples(), options, words, fields=[*names, *given], **named)


def largest_move(x: Array, y: Array) -> float:
    return float(abs(x.astype(float) - y).max())


def check_lipschitz(
    f: Any, bound: float = 1, distance: Callable[[Array, Array], float] = largest_move, **options: Unpack[CheckOptions]
) -> Evidence:
    """Check that no entry of f changes by more than bound * distance(x, y), when the points of x move to those of y.

    Parameters
    ----------
    f : callable, str, layer or model
        The function of a set.
    bound : float
        The Lipschitz constant that is claimed. The evidence's `ratio` times this is the best constant found.
    distance : callable
        The distance between two sets of the same size. By default it is the largest move of any value.
    **options
        See `CheckOptions`.

    Examples
    --------
    >>> from minstats import testing
    >>> evidence = testing.check_lipschitz(lambda x: np.ptp(x, axis=0), bound=10, channels=1, examples=20)
    >>> round(10 * evidence.ratio, 2)
    2.0
    """
    subject = subject_of(f, options)

    def claim(x: Array, y: Array) -> tuple[Array, float]:
        before, after = outputs = np.array([subject(x), subject(y)], float)
        rounding = (32 + len(x)) * max(np.finfo(x.dtype).eps, subject.eps) * abs(outputs).max(axis=0)
        return np.maximum(abs(before - after) - rounding, 0), bound * distance(x, y)

    pairs = sets(subject.channels, **set_options(options)).flatmap(
        lambda x: neighbours(x).map(lambda y: {"x": x, "y": y})
    )
    named: dict[str, Any] = {} if distance is largest_move else {"distance": distance}
    words = "Lipschitz bound", "check_lipschitz", "the change of f and its bound"
    evidence = hunt(claim, "xy", pairs, options, words, fields="xy", bound=bound, **named)
    return replace(evidence, detail=f"{evidence.detail}. The best constant is {bound * evidence.ratio:.4g} or more")
