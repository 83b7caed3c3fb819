"""Hypothesis looks for a counterexample and shrinks it. This turns what it finds into code to paste."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypedDict
from unittest import SkipTest

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st

from minstats.errors import MinstatsError
from minstats.testing.evidence import ClaimError, Evidence
from minstats.testing.rounding import Mismatch
from minstats.testing.subject import Subject, without_warnings

Example = dict[str, Any]
INCONCLUSIVE = {"undefined", "inconclusive", "with no finite gradient"}


class CheckOptions(TypedDict, total=False):
    """The keywords of every check that searches."""

    channels: int  # By default what a layer takes, and otherwise 3.
    dtype: Any  # By default both float32 and float64.
    min_points: int
    max_points: int
    training: bool  # The mode that a layer is called in.
    examples: int  # How many to try.
    seed: int
    example: Example  # Try this one alone.


def subject_of(f: Any, options: CheckOptions) -> Subject:
    if unknown := options.keys() - CheckOptions.__annotations__.keys():
        raise MinstatsError(f"unknown option {min(unknown)}: choose from {', '.join(CheckOptions.__annotations__)}")
    return Subject(f, options.get("channels"), options.get("training", False))


def set_options(options: CheckOptions) -> dict[str, Any]:
    """The options that are for the strategies."""
    return {name: value for name, value in options.items() if name in ("dtype", "min_points", "max_points")}


def as_code(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(as_code, value))}]"
    if not isinstance(value, np.ndarray):
        return repr(value)
    short = value.astype(str).astype(float) if value.dtype == np.float32 else value  # Its shortest exact digits.
    return f'np.array({short.tolist()}, "{value.dtype}")'


def replay(check: str, example: Example, arguments: dict[str, Any]) -> str:
    settings = "".join(f"{name}={name if callable(value) else repr(value)}, " for name, value in arguments.items())
    lines = [f"    {name}={as_code(value)}," for name, value in example.items()]
    call = f"minstats.testing.{check}(f, {settings}example=example)"
    return "\n".join(["import numpy as np, minstats.testing", "example = dict(", *lines, ")", call])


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
    hypothesis.seed(seed)(settings(hypothesis.given(strategy)(test)))()


def search(
    claim: str,
    check: str,
    strategy: st.SearchStrategy[Example],
    test: Callable[..., str],
    options: CheckOptions,
    **arguments: Any,
) -> Evidence:
    """Try test(**example) on many examples. It raises Mismatch, or returns a word for how the example went."""
    __tracebackhide__ = True
    outcomes: Counter[str] = Counter()
    failures: list[tuple[Example, Exception]] = []

    def run(example: Example) -> None:
        try:
            with without_warnings():
                outcomes[test(**example)] += 1
        except Exception as error:
            failures.append((example, error))
            raise

    try:
        if "example" in options:
            run(options["example"])
        else:
            explore(strategy, run, options.get("examples", 60), options.get("seed", 0))
    except Exception:
        if not failures:
            raise
    if failures:
        example, error = failures[-1]  # Hypothesis ends by running the smallest once more.
        arguments |= {name: value for name, value in options.items() if name in ("channels", "training")}
        if isinstance(error, Mismatch):
            raise ClaimError(claim, str(error), replay(check, example, arguments))
        reason = f"it raised {type(error).__name__}: {error}"
        raise ClaimError(claim, reason, replay(check, example, arguments)) from error

    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    if outcomes.keys() <= INCONCLUSIVE:
        raise SkipTest(f"no example could tell: {tally}")
    return Evidence(claim, "holds", f"{outcomes.total()} examples: {tally}")
