"""The search for a counterexample: every small set, then random sets, then families of large ones."""

import inspect
import sys
import textwrap
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import cycle, product
from typing import Any
from unittest import SkipTest, mock

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption
from scipy.special import comb

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.evidence import CallError, ClaimError, Evidence, Inconclusive
from minstats.testing.families import FAMILIES, grid, member, regular_shapes, sets_among
from minstats.testing.options import EXAMPLES, SET_OPTIONS, CheckOptions, refuse, strategy_options
from minstats.testing.replay import Code, Example, replay, written_out
from minstats.testing.rounding import EXCUSED, Mismatch, parts
from minstats.testing.strategies import ROUND_SIZES
from minstats.testing.subject import without_warnings

Strategy = st.SearchStrategy[Example]
SUPPORT = ("exact", "true", "within rounding", "confirmed by differences")  # No other outcome speaks for a claim.
MOST_FAILURES = 30  # After so many failures a counterexample is small enough, and each costs many calls.
GRID_SETS_PER_EXAMPLE = 24  # Trying so many sets of a grid takes about as long as drawing one example.
LARGEST_FAMILY_SIZE = 4097  # One point more than a multiple of every smaller power of two.
BEYOND_THE_GRID = (6, 4, 3, 10)  # Sets with so many more points than the fewest still often tie.
# A search of little effort tries only the first few scales.
FAMILY_SCALES = (1e-4, 1e4, 1e-8, 1e8, 1e-6, 1e-2, 1e-5, 1e-3, 1e-7, 1e6)


def explore(strategy: st.SearchStrategy[Any], test: Callable[[Any], None], examples: int, seed: int) -> None:
    """Run Hypothesis alike everywhere: seeded, silent, with no database, and whatever profile is loaded."""
    settings = hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    # Newer versions mix in the constants of every local module that has been imported, and have no setting against it.
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")
    provider = getattr(providers, "HypothesisProvider", hypothesis)
    with mock.patch.object(provider, "_maybe_draw_constant", lambda *_, **__: None, create=True):

        @hypothesis.seed(seed)
        @settings
        @hypothesis.given(strategy)
        def run(example: Any) -> None:
            test(example)

        run()


def size_of(example: Example) -> int:
    """Count the points in an example's largest set."""
    arrays = (x for value in example.values() for x in parts(value))
    return max(len(x) for x in arrays if np.ndim(x) == 2)


def support(outcomes: Counter[str]) -> int:
    """Count the examples that speak for a claim."""
    return sum(outcomes[outcome] for outcome in SUPPORT)


class Trials:
    """The record of trying test(**example), which raises Mismatch or returns a word for how the example went."""

    def __init__(self, test: Callable[..., str]) -> None:
        self.test = test
        self.outcomes: Counter[str] = Counter()
        self.sizes: set[int] = set()
        self.excused: list[Example] = []
        self.failures: list[tuple[Example, Exception]] = []

    def run(self, example: Example, shown: Example | None = None) -> None:
        """Try an example and record how it went. `shown` is the same one, with code in place of its large arrays."""
        if len(self.failures) > MOST_FAILURES:
            return
        try:
            outcome = self.test(**example)
        except SkipTest as skip:
            outcome = str(skip)
        except UnsatisfiedAssumption:
            outcome = "skipped"
        except Exception as error:
            self.failures.append((shown or example, error))
            raise
        self.outcomes[outcome] += 1
        self.sizes.add(size_of(example))
        if outcome == EXCUSED:
            self.excused.append(example)

    def summary(self, covered: list[str]) -> str:
        """Say what was tried and how it went. `covered` describes the stages whose sets were not drawn."""
        tally = ", ".join(f"{count:,} {outcome}" for outcome, count in self.outcomes.most_common())
        total = f"{self.outcomes.total():,} examples of {min(self.sizes)} to {max(self.sizes):,} points: {tally}"
        summary = "; ".join([total, *covered])
        if not self.excused:
            return summary
        smallest = textwrap.shorten(written_out(min(self.excused, key=size_of)), 300)
        return f"{summary}; BUT rounding decides the result at {smallest.rstrip(',')}"


class FixedSets:
    """The stages of a search that try fixed sets: the small ones on a grid, and the large families.

    An example may have other parts, such as a shift. So one is drawn, and its sets under `names` are replaced.
    """

    def __init__(self, trials: Trials, strategy: Strategy, names: Sequence[str], options: CheckOptions) -> None:
        self.trials = trials
        self.names = names
        self.effort = options.get("examples", EXAMPLES)
        drawn: list[Example] = []
        explore(strategy, drawn.append, 1 + self.effort // 3, options.get("seed", 0))
        self.drawn = cycle(drawn)
        self.dtype = np.dtype(options.get("dtype", float)).name
        example, *_ = drawn
        first_set, *_ = parts(example[names[0]])
        _, self.channels = first_set.shape
        self.most = options.get("max_points", LARGEST_FAMILY_SIZE)
        by_default = 2 if "order" in example else 1  # One point cannot be reordered.
        self.fewest = strategy_options(options, by_default)["min_points"]

    def filled(self, example: Example, clouds: Sequence[Any], order: Any) -> Example:
        """Copy an example with other sets and another order. In a batch, the first set is replaced."""
        changed = {name: order if name == "order" else value for name, value in example.items()}
        for name, x in zip(self.names, clouds, strict=True):
            old = example[name]
            if isinstance(old, list):
                changed[name] = [x, *(other.astype(self.dtype) for other in old[1:])]
            else:
                changed[name] = x
        return changed

    def run(self, example: Example, clouds: Sequence[Array], shown: Example | None = None) -> None:
        """Try these sets. Their order is the reverse, which changes the winner of every tie broken by position."""
        backwards = np.flip(range(len(clouds[0])))
        clouds = [x.astype(self.dtype) for x in clouds]
        self.trials.run(self.filled(example, clouds, backwards), shown)

    def try_small(self) -> list[str]:
        """Try the sets on a grid and the regular shapes, where ties live, and say what was covered."""
        where, points = grid(self.channels)
        count = len(self.names)
        cases: list[tuple[Array, ...]] = []
        for n in range(self.fewest, self.most + 1):
            more_cases = comb(len(points), n, repetition=True) ** count
            if len(cases) + more_cases > GRID_SETS_PER_EXAMPLE * self.effort:
                break
            cases += product(sets_among(points, n), repeat=count)
            size_reached = n
        for clouds in cases:
            self.run(next(self.drawn), clouds)
        supporting = support(self.trials.outcomes)
        for x in regular_shapes(self.channels):
            if self.fewest <= len(x) <= self.most:
                self.run(next(self.drawn), [x] * count)
        if not cases:
            return []
        total = len(cases)
        share = "all" if supporting == total else f"{supporting:,} of the"
        what = "sets" if count == 1 else "choices of equally large sets"
        return [f"true of {share} {total:,} {what} of {self.fewest} to {size_reached} points {where}"]

    def run_member(self, example: Example, family: str, scale: float, seed: int, n: int) -> None:
        """Try a family's sets of n points. A failure shows the call that makes each set, in place of its numbers."""
        shape = (n, self.channels)
        calls = [(family, shape, self.dtype, scale, own_seed) for own_seed, _ in enumerate(self.names, start=seed)]
        as_code = [Code(f"member{arguments}") for arguments in calls]
        shown = self.filled(example, as_code, Code(f"np.arange({n})[::-1]"))
        self.run(example, [member(*arguments) for arguments in calls], shown)

    def try_large(self) -> str:
        """Try the families, and say what was covered.

        Some code goes wrong only at a few sizes or scales, and some claims only on many points of one kind.
        The effort buys one more size for every 2 examples, one more family for every 4, and one more scale for every 6.
        """
        largest_size = min(self.most, LARGEST_FAMILY_SIZE)
        wanted = {*ROUND_SIZES[: self.effort // 2], largest_size - 1, largest_size}
        family_sizes = [n for n in sorted(wanted) if self.fewest <= n <= self.most]
        small_sizes = [min(self.fewest + more, self.most) for more in BEYOND_THE_GRID]
        families = list(FAMILIES)[: 1 + self.effort // 4]
        cases = [
            *product(small_sizes, ["whole numbers"], [1], range(self.effort)),  # They are too many to try all.
            *product(small_sizes, ["Gaussian"], FAMILY_SCALES[: self.effort // 6], [0]),
            *product(family_sizes, families, [1], [0]),
        ]
        for n, family, scale, seed in cases:
            run_at = partial(self.run_member, next(self.drawn), family, scale, seed)
            try:
                run_at(n)
            except Exception:
                # The trials record each smaller failure that this bisection comes upon.
                bisect_left(range(n), True, lo=self.fewest, key=partial(raises, run_at))
                raise
        return f"{len(families)} of the {len(FAMILIES)} families of sets, each at {len(family_sizes)} sizes"


def raises(function: Callable[[int], None], argument: int) -> bool:
    """Tell whether the call raises an error."""
    try:
        function(argument)
    except Exception:
        return True
    return False


def mostly_supports(outcomes: Counter[str]) -> bool:
    """Tell whether at least half of the examples speak for the claim."""
    return 2 * support(outcomes) >= outcomes.total()


@without_warnings()
def search(
    claim: str,
    check: str,
    strategy: Strategy,
    test: Callable[..., str],
    options: CheckOptions,
    names: Sequence[str] = (),
    further: Iterable[Example] = (),
    fields: Collection[str] = (),
    **arguments: Any,
) -> Evidence:
    """Try test(**example) on many examples. It raises Mismatch, or returns a word for how the example went.

    names      the sets of an example, if the small and the large sets are to be tried in their place too
    further    examples to try after those
    fields     the parts of an example, by default the parameters of `test`
    arguments  those of the check itself, for the code that replays a counterexample
    """
    __tracebackhide__ = True
    known = CheckOptions.__annotations__
    if unknown := options.keys() - known:
        raise MinstatsError(f"unknown option {min(unknown)}: choose from {', '.join(known)}")
    given = options.get("example", {})
    is_complete = given.keys() >= set(fields or inspect.signature(test).parameters)
    if given.keys() & {"x", "clouds", *names}:
        unused = (*SET_OPTIONS, "examples", "seed") if is_complete else SET_OPTIONS
        refuse(options, unused, "the example is tried as it is")

    trials = Trials(test)
    fixed = FixedSets(trials, strategy, names, options) if names and not given else None
    try:
        covered = fixed.try_small() if fixed else []
        small_outcomes = trials.outcomes.copy()
        if is_complete:
            trials.run(given)
        else:
            count = options.get("examples", EXAMPLES)
            explore(strategy, lambda drawn: trials.run(drawn | given), count, options.get("seed", 0))
        random_outcomes = trials.outcomes - small_outcomes
        if fixed:
            covered.append(fixed.try_large())
            for example in further:
                trials.run(example)
    except Exception:
        if not trials.failures:
            raise
        example, error = trials.failures.pop()  # Each failure was on a smaller example than the one before.
        arguments |= {name: value for name, value in options.items() if name in ("channels", "training")}
        code = replay(check, example, arguments)
        if isinstance(error, Mismatch):
            raise ClaimError(claim, str(error), code) from None
        raise CallError(
            f"it raised {type(error).__name__}: {error}. That is no verdict on {claim}; if it needs more points, "
            f"pass min_points.\nTo see it again, with f as what you checked:\n\n{code}"
        ) from error

    # The random examples may be enough, since a true claim can be undefined on a flat grid, or skip the large sets.
    if mostly_supports(random_outcomes) or mostly_supports(trials.outcomes):
        return Evidence(claim, "holds", trials.summary(covered))
    raise Inconclusive(f"too few examples could tell: {trials.summary([])}")
