"""What a check hands back, and how it is printed."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal
from unittest import SkipTest

from minstats.errors import MinstatsError


class ClaimError(AssertionError):
    """A claim does not hold. `counterexample` is Python code that shows it again."""

    def __init__(self, claim: str, reason: str, counterexample: str = "") -> None:
        super().__init__(claim, reason, counterexample)
        self.claim, self.reason, self.counterexample = claim, reason, counterexample

    def __str__(self) -> str:
        headline = f"{self.claim} fails: {self.reason}"
        if not self.counterexample:
            return headline
        return f"{headline}\nTo see it again, with f as what you checked:\n\n{self.counterexample}"


class Inconclusive(SkipTest):
    """A check ran, and could not tell. That is neither a pass nor a failure, so pytest reports it as skipped."""

    def __str__(self) -> str:
        return f"inconclusive: {self.args[0]}"


class CallError(MinstatsError):
    """The function under test raised an error, which says nothing of the claim."""


@dataclass(frozen=True)
class Evidence:
    """The verdict "no" is for a property that a correct function may lack, as a sum lacks convergence."""

    claim: str
    verdict: Literal["holds", "no", "skipped", "inconclusive", "error", "FAILS"]
    detail: str
    error: Exception | None = None

    def __str__(self) -> str:
        start = f"{self.claim:<39} {self.verdict:<12} "
        return textwrap.fill(self.detail, 120, initial_indent=start, subsequent_indent=" " * len(start))

    __repr__ = __str__


class Report(list[Evidence]):
    """The evidence for several claims. It prints as a table."""

    def verdicts(self) -> dict[str, str]:
        return {evidence.claim: evidence.verdict for evidence in self}

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    __repr__ = __str__


def attempt(claim: str, check: Callable[[], Evidence], required: bool = True) -> Evidence:
    """Run a check, and turn a failure or a skip into a row of a table too."""
    try:
        found = check()
    except Inconclusive as doubt:
        return Evidence(claim, "inconclusive", doubt.args[0], doubt if required else None)
    except CallError as error:
        return Evidence(claim, "error", str(error).partition("\n")[0], error)
    except SkipTest as skip:
        return Evidence(claim, "skipped", str(skip))
    except ClaimError as error:
        return Evidence(claim, "FAILS" if required else "no", error.reason, error)
    return Evidence(claim, found.verdict, found.detail)


def concluding(claim: str, holds: bool, detail: str) -> Evidence:
    if not holds:
        raise ClaimError(claim, detail)
    return Evidence(claim, "holds", detail)
