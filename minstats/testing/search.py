"""Hypothesis looks for a counterexample and shrinks it. This turns what it finds into code to paste."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypedDict

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st

from minstats.errors import MinstatsError
from minstats.testing.evidence import CallError, ClaimError, Evidence, Inconclusive
from minstats.testing.rounding import UNSTABLE, Mismatch
from minstats.testing.subject import Subject, without_warnings

Example = dict[str, Any]
INCONCLUSIVE = {"undefined", "inconclusive", UNSTABLE}
LARGE = (1100, 4200)  # After the drawn sets come these, unless `max_points` is given.


class CheckOptions(TypedDict, total=False):
    """The keywords of every check that searches."""

    channels: int  # By default what a layer takes, and otherwise 3.
    dtype: Any  # By default both float32 and float64.
    min_points: int
    max_points: int
    training: bool  # The mode that a layer is called in. By default, a symmetry is tried in both.
    examples: int  # How many to try.
    seed: int
    example: Example  # Try this one alone.


def check_options(options: CheckOptions) -> None:
    if unknown := options.keys() - CheckOptions.__annotations__.keys():
        raise MinstatsError(f"unknown option {min(unknown)}: choose from {', '.join(CheckOptions.__annotations__)}")


def subject_of(f: Any, options: CheckOptions) -> Subject:
    check_options(options)
    return Subject(f, options.get("channels"), options.get("training", False))


def set_options(options: CheckOptions) -> dict[str, Any]:
    """The options that are for the strategies."""
    chosen = {name: value for name, value in options.items() if name in ("dtype", "min_points", "max_points")}
    return {"max_points": options.get("min_points", 1) + 199} | chosen


class Code(str):
    """Python code for a value that is too large to write out."""


def as_code(value: Any) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, list):
        return f"[{', '.join(map(as_code, value))}]"
    if not isinstance(value, np.ndarray):
        return repr(value)
    short = value.astype(str).astype(float) if value.dtype == np.float32 else value  # Its shortest exact digits.
    return f'np.array({short.tolist()}, "{value.dtype}")'


def replay(check: str, example: Example, arguments: dict[str, Any]) -> str:
    """An argument that cannot be written as code goes by its name, and such a part of the example is drawn again."""
    plain = (int, float, str, tuple, type(None))
    settings = "".join(
        f"{name}={repr(value) if isinstance(value, plain) else name}, " for name, value in arguments.items()
    )
    lines = [f"    {name}={code}," for name, value in example.items() if "<" not in (code := as_code(value))]
    start = ["import numpy as np", "from minstats.testing import *", "example = dict("]
    return "\n".join([*start, *lines, ")", f"{check}(f, {settings}example=example)"])


def enlarged(example: Example, names: Sequence[str], n: int) -> tuple[Example, Example]:
    """The example with n Gaussian points in each named set, or in the first of a batch; and the same as code."""
    values, codes = dict(example), dict(example)
    for seed, name in enumerate(names):
        old = example[name]
        x = old[0] if isinstance(old, list) else old
        new = np.random.default_rng(seed).normal(size=(n, x.shape[1])).astype(x.dtype)
        code = Code(f'np.random.default_rng({seed}).normal(size={new.shape}).astype("{x.dtype}")')
        values[name], codes[name] = ([new, *old[1:]], [code, *old[1:]]) if isinstance(old, list) else (new, code)
    if "order" in example:
        values["order"], codes["order"] = (
            np.random.default_rng(1).permutation(n),
            Code(f"np.random.default_rng(1).permutation({n})"),
        )
    return values, codes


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
    hypothesis.seed(seed)(settings(hypothesis.given(strategy)(lambda example: test(example))))()


def search(
    claim: str,
    check: str,
    strategy: st.SearchStrategy[Example],
    test: Callable[..., str],
    options: CheckOptions,
    large: Sequence[str] = (),
    **arguments: Any,
) -> Evidence:
    """Try test(**example) on many examples. It raises Mismatch, or returns a word for how the example went.

    `large` names the sets of an example, if it is also to be tried with thousands of points.
    """
    __tracebackhide__ = True
    outcomes, tried, sizes = Counter[str](), list[Example](), set[int]()
    failures: list[tuple[Example, Exception]] = []

    def run(example: Example, shown: Example | None = None) -> None:
        try:
            with without_warnings():
                outcomes[test(**example)] += 1
        except Exception as error:
            failures.append((shown or example, error))
            raise
        tried.append(example)
        arrays = (x for value in example.values() for x in (value if isinstance(value, list) else [value]))
        sizes.update(len(x) for x in arrays if np.ndim(x) == 2)

    def fails_at(example: Example, n: int) -> bool:
        with suppress(Exception):
            run(*enlarged(example, large, n))
            return False
        return True

    try:
        given = options.get("example", {})
        if given and ("transform" in given or "transforms" not in arguments):
            run(given)
        else:
            explore(strategy.map(lambda drawn: drawn | given), run, options.get("examples", 60), options.get("seed", 0))
    except Exception:
        if not failures:
            raise
    if large and not failures and not {"example", "max_points"} & options.keys():
        precise = [each for each in tried if np.ravel(each[large[0]][0]).dtype == np.float64] or tried
        for example, n in zip((precise[-1], precise[0]), LARGE, strict=True):
            if n > max(sizes) and fails_at(example, n):  # The last failure is then at the fewest points.
                bisect_left(range(n), True, options.get("min_points", 2), key=partial(fails_at, example))
                break
    if failures:
        example, error = failures[-1]  # Hypothesis ends by running the smallest once more.
        arguments |= {name: value for name, value in options.items() if name in ("channels", "training")}
        if isinstance(error, Mismatch):
            raise ClaimError(claim, str(error), replay(check, example, arguments))
        raise CallError(
            f"it raised {type(error).__name__}: {error}. That is no verdict on {claim}; if it needs more points, "
            f"pass min_points.\nTo see it again, with f as what you checked:\n\n{replay(check, example, arguments)}"
        ) from error

    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    if outcomes.keys() <= INCONCLUSIVE:
        raise Inconclusive(f"no example could tell: {tally}")
    return Evidence(claim, "holds", f"{outcomes.total()} examples of {min(sizes)} to {max(sizes):,} points: {tally}")
