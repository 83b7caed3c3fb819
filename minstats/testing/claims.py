"""Any claim about sets, as a predicate or an inequality."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Unpack

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.climbing import Sides, climb, heights, steady_heights, tightest_entry
from minstats.testing.evidence import Evidence
from minstats.testing.families import FAMILIES
from minstats.testing.foreign import as_array
from minstats.testing.options import CheckOptions, refuse, strategy_options, subject_of
from minstats.testing.replay import Example
from minstats.testing.rounding import BASE_ROUNDINGS, EXCUSED, Mismatch, agree, flat, is_short
from minstats.testing.search import search
from minstats.testing.strategies import neighbours, sets
from minstats.testing.subject import DEFAULT_CHANNELS, without_warnings

CLAIM_EXAMPLES = 150  # More than a symmetry gets, since a claim may be false on few sets.
# These 64 factors lie just above 1. They have so few bits that a product with a short number (`is_short`) is exact.
NUDGES = np.linspace(1, 1 + 2**-11, 65)[1:].tolist()
EXAMPLES_PER_CLIMB = 100  # A search climbs from more sizes for every so many examples that it draws.
CLIMBED_SIZE = 512  # Every family is climbed at this size, where a claim about all pairs of points is still quick.


class Case(NamedTuple):
    """An example of an inequality, and how near it comes to a violation."""

    height: float
    points: int
    example: Example
    clouds: list[Array]


def asserts(function: Any, depth: int = 3) -> bool:
    """Tell whether a function has an assert or a call like assert_equal, or names one that has, up to `depth` deep."""
    if depth < 0:
        return False
    function = inspect.unwrap(getattr(function, "func", function))  # A partial has `func`.
    if not hasattr(function, "__code__"):
        return callable(function) and asserts(type(function).__call__, depth - 1)
    named = inspect.getclosurevars(function)
    helpers = {**named.nonlocals, **named.globals}.values()
    bytecode = dis.Bytecode(function).dis().lower()
    return "assert" in bytecode or any(asserts(helper, depth - 1) for helper in helpers)


def judge_predicate(outcome: Callable[[list[Array]], Any], clouds: list[Array]) -> str:
    """Test a predicate. A false entry is excused only if rounding, in the sets' precision, is seen to decide it."""

    def evaluate(clouds: list[Array]) -> Array:
        result = outcome(clouds)
        results = result if isinstance(result, tuple) else [result]
        answer = flat([as_array(each) for each in results])
        if answer.dtype != bool:
            raise TypeError("a claim asserts, or returns booleans, or returns a pair (a, b) for a <= b")
        return answer

    here = evaluate(clouds)
    if here.all():
        return "true" if here.size else "undefined"
    # Slightly larger copies have the same ties, and round in other ways. Short numbers are not rounded at all, so on
    # them only a root or a quotient can be to blame, and its rounding would make some other copies false too.
    copies = (evaluate([x * factor for x in clouds]) for factor in NUDGES)
    answers = np.array([here, *(answer for answer in copies if answer.shape == here.shape)])
    is_lone_exception = is_short(clouds) and answers[1:].all()  # It is false only at this very set.
    ever_true = answers.any(axis=0)
    if ever_true.all() and not is_lone_exception:
        return EXCUSED
    raise Mismatch("it is false" if here.size == 1 else f"it is false in entry {ever_true.argmin()}")


def is_inequality(result: Any) -> bool:
    """Tell a pair of numbers or arrays (a, b), which claims that a <= b, from booleans."""
    return isinstance(result, tuple) and len(result) == 2 and as_array(result[0]).dtype != bool


def as_sides(pair: tuple[Any, Any]) -> Array:
    """Stack the a and b of an inequality a <= b into one array (2, entries)."""
    return np.array(np.broadcast_arrays(*map(as_array, pair))).reshape(2, -1)


def starting_points(cases: list[Case], examples: int) -> Iterator[tuple[Example, list[Array]]]:
    """Yield the cases to climb from: the smallest sizes, the tightest sizes, and every family at one large size.

    The caller adds the end of each climb to `cases` before it asks for the next start. If one of the large ones ends
    highest, it is climbed again with more points.
    """
    if len({case.height for case in cases}) < 2:  # Nothing shows which way is up.
        return
    by_height = attrgetter("height")
    tightest_by_size: dict[int, Case] = {}  # The tightest sizes come first.
    for case in sorted(cases, key=by_height, reverse=True):
        tightest_by_size.setdefault(case.points, case)
    count = 1 + examples // EXAMPLES_PER_CLIMB
    smallest_sizes = sorted(tightest_by_size)[: count + 1]
    tightest_sizes = list(tightest_by_size)[:count]
    chosen = [tightest_by_size[n] for n in sorted({*smallest_sizes, *tightest_sizes})]
    large_size = min(tightest_by_size, key=lambda n: abs(n - CLIMBED_SIZE))
    large_cases = [case for case in cases if case.points == large_size]
    families = large_cases[-len(FAMILIES) :]  # They were tried last.
    for case in [*chosen, *families]:
        yield case.example, case.clouds
    best = max(cases, key=by_height)
    if best.points == large_size:
        more = max(tightest_by_size) - large_size
        yield best.example, [np.pad(x, [(0, more), (0, 0)], "edge") for x in best.clouds]


@without_warnings()
def search_claim(
    title: str,
    check: str,
    claim: Callable[..., Any],
    names: Sequence[str],
    strategy: st.SearchStrategy[Example],
    options: CheckOptions,
    what: str,
    **arguments: Any,
) -> Evidence:
    """Search for an example that violates the claim. For an inequality, the evidence gets the tightest case.

    title, check  the names of the claim and of the function that checks it
    names         the claim's sets, which the search may change
    what          the words for the two sides of an inequality
    """
    if "example" not in options:
        options = {"examples": CLAIM_EXAMPLES, **options}
    cases: list[Case] = []

    def with_sets(example: Example, clouds: list[Array]) -> Example:
        return example | {name: x.copy() for name, x in zip(names, clouds, strict=True)}

    def outcome(example: Example, clouds: list[Array]) -> Any:
        try:
            result = claim(**with_sets(example, clouds))
        except AssertionError:
            return False
        if result is None and asserts(claim):
            return True
        return result

    def sides_of(example: Example) -> Sides:
        return lambda clouds: as_sides(outcome(example, clouds))

    def test(**example: Any) -> str:
        clouds = [example[name] for name in names]
        result = outcome(example, clouds)
        if not is_inequality(result):
            return judge_predicate(partial(outcome, example), clouds)
        a, b = as_sides(result)
        sides = sides_of(example)
        height = steady_heights(sides, clouds, heights(a, b)).max()
        cases.append(Case(height, len(clouds[0]), example, clouds))
        if (a < b).all():  # The usual case needs no more calls.
            return "true"
        return agree(what, lambda batch: sides(batch)[0], lambda batch: sides(batch)[1], clouds, at_most=True)

    def climbed() -> Iterator[Example]:
        rng = np.random.default_rng(options.get("seed", 0))
        for example, clouds in starting_points(cases, options["examples"]):
            start = [x.astype(options.get("dtype", float)) for x in clouds]
            yield with_sets(example, climb(sides_of(example), start, rng))

    evidence = search(title, check, strategy, test, options, names, climbed(), **arguments)
    if not cases:
        return evidence
    # Float32 can round a loose case into a tight one, so the wider dtype wins first, and only then the height.
    tightest = max(cases, key=lambda case: (case.clouds[0].itemsize, case.height))
    _, (a, b) = tightest_entry(sides_of(tightest.example), tightest.clouds)
    detail = f"{evidence.detail}; in the tightest case, {what} are {a:.4g} and {b:.4g}"
    return replace(evidence, detail=detail, tightest=tightest.example, ratio=float(a / b))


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
    parameters = inspect.signature(claim).parameters
    names = [name for name, p in parameters.items() if p.default is p.empty and name not in given]
    if not names:
        raise MinstatsError("a claim takes at least one set, as in lambda x: x.min() <= x.max()")

    @st.composite
    def examples(draw: st.DrawFn) -> Example:
        """A later set is often a neighbour of the first, since independent sets seldom have anything in common."""
        channels = options.get("channels", DEFAULT_CHANNELS)
        choices = strategy_options(options)
        first = draw(sets(channels, **choices))
        independent = sets(channels, **choices | {"dtype": first.dtype})
        later = neighbours(first) | independent | neighbours(first)  # Listed twice, to be drawn more often.
        clouds = [first, *(draw(later) for _ in names[1:])]
        return dict(zip(names, clouds, strict=True)) | draw(st.fixed_dictionaries(given))

    arguments = {"given": given} if given else {}
    fields = [*names, *given]
    what = "the two sides"
    return search_claim("the claim", "check_claim", claim, names, examples(), options, what, fields=fields, **arguments)


def largest_move(x: Array, y: Array) -> float:
    """Measure the distance between two sets of one shape as the largest change of any value."""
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
        outputs = np.array([subject(x), subject(y)], float)
        eps = max(np.finfo(x.dtype).eps, subject.eps)
        rounding = (BASE_ROUNDINGS + len(x)) * eps * abs(outputs).max(axis=0)
        before, after = outputs
        change = np.maximum(abs(before - after) - rounding, 0)
        return change, bound * distance(x, y)

    def with_neighbour(x: Array) -> st.SearchStrategy[Example]:
        return neighbours(x).map(lambda y: {"x": x, "y": y})

    pairs = sets(subject.channels, **strategy_options(options)).flatmap(with_neighbour)
    names = ["x", "y"]
    arguments: dict[str, Any] = {} if distance is largest_move else {"distance": distance}
    what = "the change of f and its bound"
    evidence = search_claim(
        "Lipschitz bound", "check_lipschitz", claim, names, pairs, options, what, fields=names, bound=bound, **arguments
    )
    return replace(evidence, detail=f"{evidence.detail}. The best constant is {bound * evidence.ratio:.4g} or more")
