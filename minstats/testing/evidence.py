"""What a check hands back, and how it is printed."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal
from unittest import SkipTest

from minstats.errors import MinstatsError


class ClaimError(AssertionError):
    """A claim does not hold.

    Parameters
    ----------
    claim, reason : str
        The name of the claim, and what went wrong.
    counterexample : str
        Python code that shows the failure again.

    Examples
    --------
    >>> from minstats import testing
    >>> try:
    ...     testing.check_permutation_invariant(lambda x: x[0])
    ... except testing.ClaimError as error:
    ...     print(error.claim)
    permutation invariance
    """

    def __init__(self, claim: str, reason: str, counterexample: str = "") -> None:
        super().__init__(claim, reason, counterexample)
        self.claim = claim
        self.reason = reason
        self.counterexample = counterexample

    def __str__(self) -> str:
        headline = f"{self.claim} fails: {self.reason}"
        if not self.counterexample:
            return headline
        return f"{headline}\nTo see it again, with f as what you checked:\n\n{self.counterexample}"


class Inconclusive(SkipTest):
    """A check ran, and could not tell. That is neither a pass nor a failure, so pytest reports it as skipped.

    Examples
    --------
    >>> from minstats import testing
    >>> try:
    ...     testing.check_permutation_invariant(lambda x: x[0] * np.nan, examples=1)
    ... except testing.Inconclusive as doubt:
    ...     print(str(doubt)[:41])
    inconclusive: too few examples could tell
    """

    def __str__(self) -> str:
        return f"inconclusive: {self.args[0]}"


class CallError(MinstatsError):
    """The function under test raised an error, which says nothing about the claim.

    Examples
    --------
    >>> from minstats import testing
    >>> try:
    ...     testing.check_shift(lambda x: x[:, 7])
    ... except testing.CallError as error:
    ...     print(type(error.__cause__).__name__)
    IndexError
    """


@dataclass(frozen=True)
class Evidence:
    """What a check found.

    Parameters
    ----------
    claim : str
        The name of the claim.
    verdict : str
        "holds", "FAILS", "inconclusive", "skipped" or "error". It is "no" for a property that a correct function may
        lack, as a sum lacks convergence. A search is no proof, so "holds" is printed as "no counterexample".
    detail : str
        What was tried, and how it went.
    error : Exception, optional
        The error behind the verdict.
    tightest : dict, optional
        For an inequality a <= b, the example that came nearest to a violation.
    ratio : float
        a / b on that example.
    success : str
        The words that are printed for "holds". An experiment that shows an effect has "as predicted".

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_scale("max", examples=5).verdict
    'holds'
    """

    claim: str
    verdict: Literal["holds", "no", "skipped", "inconclusive", "error", "FAILS"]
    detail: str
    error: Exception | None = None
    tightest: dict[str, Any] | None = None
    ratio: float = float("nan")
    success: str = "no counterexample"

    @property
    def wording(self) -> str:
        """The verdict as it is printed."""
        return self.success if self.verdict == "holds" else self.verdict

    def __str__(self) -> str:
        start = f"{self.claim:<39} {self.wording:<17} "
        return textwrap.fill(self.detail, 120, initial_indent=start, subsequent_indent=" " * len(start))

    __repr__ = __str__


class Report(list[Evidence]):
    """A list of the evidence for several claims. It prints as a table.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.Report([testing.check_scale("max", examples=5)]).verdicts()
    {'scale rule': 'holds'}
    """

    def verdicts(self) -> dict[str, str]:
        """The verdict for each claim, by its name."""
        return {evidence.claim: evidence.verdict for evidence in self}

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    __repr__ = __str__


def attempt(claim: str, check: Callable[[], Evidence], required: bool = True) -> Evidence:
    """Run a check, and turn a failure or a skip into a row of a table too."""
    try:
        return replace(check(), claim=claim)
    except Inconclusive as doubt:
        return Evidence(claim, "inconclusive", doubt.args[0], doubt if required else None)
    except CallError as error:
        return Evidence(claim, "error", str(error).partition("\n")[0], error)
    except SkipTest as skip:
        return Evidence(claim, "skipped", str(skip))
    except ClaimError as error:
        return Evidence(claim, "FAILS" if required else "no", error.reason, error)


def concluding(claim: str, holds: bool, detail: str) -> Evidence:
    """End an experiment: return its evidence if it came out as predicted, and otherwise raise ClaimError."""
    if not holds:
        raise ClaimError(claim, detail)
    return Evidence(claim, "holds", detail, success="as predicted")
