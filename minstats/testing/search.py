"""The search for a counterexample: every small set, then random sets, then families of large ones."""

import inspect
import sys
import textwrap
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, product, starmap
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
from minstats.testing.options import EXAMPLES, SET_OPTIONS, CheckOptions, refuse, set_options
from minstats.testing.replay import Code, Example, replay, written_out
from minstats.testing.rounding import EXCUSED, Mismatch, parts
from minstats.testing.strategies import ROUND_SIZES
from minstats.testing.subject import without_warnings

Strategy = st.SearchStrategy[Example]
SUPPORT = ("exact", "true", "within rounding", "confirmed by differences")  # No other outcome speaks for a claim.
SHRINKS = 30  # After so many failures a counterexample is small enough, and each costs many calls.
SMALL_SETS = 24  # So many sets of a grid may be tried for each drawn example, which takes about as long to draw.
LARGEST = 4097  # One point more than a multiple of every smaller power of two.
FEW = (6, 4, 3, 10)  # Sets with so many more points than the fewest lie just beyond the grid, and still often tie.
SCALES = (1e-4, 1e4, 1e-8, 1e8, 1e-6, 1e-2, 1e-5, 1e-3, 1e-7, 1e6)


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
    provider = getattr(sys.modules.get("hypothesis.internal.conjecture.providers"), "HypothesisProvider", hypothesis)
    with mock.patch.object(provider, "_maybe_draw_constant", lambda *_, **__: None, create=True):
        hypothesis.seed(seed)(settings(hypothesis.given(strategy)(lambda example: test(example))))()


def size_of(example: Example) -> int:
    """The number of points in its largest set."""
    return max(len(x) for value in example.values() for x in parts(value) if np.ndim(x) == 2)


def support(outcomes: Counter[str]) -> int:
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
        """`shown` is the same example, with code in place of its large arrays."""
        if len(self.failures) > SHRINKS:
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
        tally = ", ".join(f"{count:,} {outcome}" for outcome, count in self.outcomes.most_common())
        total = f"{self.outcomes.total():,} examples of {min(self.sizes)} to {max(self.sizes):,} points: {tally}"
        summary = "; ".join([total, *covered])
        if not self.excused:
            return summary
        smallest = textwrap.shorten(written_out(min(self.excused, key=size_of)), 300)
        return f"{summary}; BUT rounding decides the result at {smallest.rstrip(',')}"


class FixedSets:
    """The stages whose sets are not drawn. They take the place of the sets `names` in examples that are."""

    def __init__(self, trials: Trials, strategy: Strategy, names: Sequence[str], options: CheckOptions) -> None:
        self.trials, self.names, self.effort = trials, names, options.get("examples", EXAMPLES)
        drawn: list[Example] = []
        explore(strategy, drawn.append, 1 + self.effort // 3, options.get("seed", 0))
        self.drawn, self.dtype = cycle(drawn), np.dtype(options.get("dtype")).name
        first, *_ = drawn
        self.channels = parts(first[names[0]])[0].shape[1]
        self.most = options.get("max_points", LARGEST)
        self.fewest = set_options(options, 2 if "order" in first else 1)["min_points"]

    def filled(self, example: Example, clouds: Sequence[Any], order: Any) -> Example:
        """The example with other sets. In a batch, the first set is replaced."""
        changed = {name: order if name == "order" else value for name, value in example.items()}
        for name, x in zip(self.names, clouds, strict=True):
            changed[name] = x
            if isinstance(batch := example[name], list):
                changed[name] = [x, *(other.astype(self.dtype) for other in batch[1:])]
        return changed

    def run(self, example: Example, clouds: Sequence[Array], shown: Example | None = None) -> None:
        """The order is reversed, which changes the winner of every tie that is broken by position."""
        backwards = np.flip(range(len(clouds[0])))
        self.trials.run(self.filled(example, [x.astype(self.dtype) for x in clouds], backwards), shown)

    def try_small(self) -> Iterator[str]:
        """Ties live on grids and on regular shapes, and a counterexample there is as small as can be."""
        where, points = grid(self.channels)
        count = len(self.names)
        cases: list[tuple[Array, ...]] = []
        for n in range(self.fewest, self.most + 1):
            if len(cases) + comb(len(points), n, repetition=True) ** count > SMALL_SETS * self.effort:
                break
            cases += product(sets_among(points, n), repeat=count)
        for clouds in cases:
            self.run(next(self.drawn), clouds)
        if cases:
            true = support(self.trials.outcomes)
            share = "all" if true == len(cases) else f"{true:,} of the"
            what = "sets" if count == 1 else "choices of equally large sets"
            yield f"true of {share} {len(cases):,} {what} of {self.fewest} to {len(clouds[0])} points {where}"
        for x in regular_shapes(self.channels):
            if self.fewest <= len(x) <= self.most:
                self.run(next(self.drawn), [x for _ in self.names])

    def run_member(self, example: Example, family: str, scale: float, seed: int, n: int) -> None:
        recipes = [(family, (n, self.channels), self.dtype, scale, own) for own, _ in enumerate(self.names, seed)]
        shown = self.filled(example, [Code(f"member{each}") for each in recipes], Code(f"np.arange({n})[::-1]"))
        self.run(example, list(starmap(member, recipes)), shown)

    def try_large(self) -> str:
        """Some code goes wrong only at a few sizes or scales, and some claims only on many points of one kind."""
        largest = min(self.most, LARGEST)
        wanted = {*ROUND_SIZES[: self.effort // 2], largest - 1, largest}
        sizes = [n for n in sorted(wanted) if self.fewest <= n <= self.most]
        families, few = list(FAMILIES)[: 1 + self.effort // 4], [min(self.fewest + more, self.most) for more in FEW]
        cases = [
            *product(few, ["whole numbers"], [1], range(self.effort)),  # They are too many to try all.
            *product(few, ["Gaussian"], SCALES[: self.effort // 6], [0]),
            *product(sizes, families, [1], [0]),
        ]
        for n, family, scale, seed in cases:
            run_at = partial(self.run_member, next(self.drawn), family, scale, seed)
            try:
                run_at(n)
            except Exception:
                bisect_left(range(n), True, self.fewest, key=partial(raises, run_at))  # It may find a smaller failure.
                raise
        return f"{len(families)} of the {len(FAMILIES)} families of sets, each at {len(sizes)} sizes"


def raises(function: Callable[[int], None], argument: int) -> bool:
    with suppress(Exception):
        function(argument)
        return False
    return True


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
    if unknown := options.keys() - CheckOptions.__annotations__.keys():
        raise MinstatsError(f"unknown option {min(unknown)}: choose from {', '.join(CheckOptions.__annotations__)}")
    trials, given = Trials(test), options.get("example", {})
    is_whole = given.keys() >= set(fields or inspect.signature(test).parameters)
    if given.keys() & {"x", "clouds", *names}:
        refuse(options, [*SET_OPTIONS, *("examples", "seed") * is_whole], "the example is tried as it is")

    fixed = FixedSets(trials, strategy, names, options) if names and not given else None
    try:
        covered = list(fixed.try_small()) if fixed else []
        small = trials.outcomes.copy()
        if is_whole:
            trials.run(given)
        else:
            explore(
                strategy,
                lambda drawn: trials.run(drawn | given),
                options.get("examples", EXAMPLES),
                options.get("seed", 0),
            )
        random = trials.outcomes - small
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
    if all(2 * support(outcomes) < outcomes.total() for outcomes in (random, trials.outcomes)):
        raise Inconclusive(f"too few examples could tell: {trials.summary([])}")
    return Evidence(claim, "holds", trials.summary(covered))
