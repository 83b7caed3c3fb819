"""`minstats check`: a table of claims, with the evidence for each."""

import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from hypothesis.configuration import set_hypothesis_home_dir

from minstats.errors import MinstatsError
from minstats.testing.evidence import CallError, Evidence, attempt
from minstats.testing.paper import SECTIONS
from minstats.testing.subject import Subject
from minstats.testing.suites import examine_layer, examine_statistic
from minstats.testing.target import build_if_needed, named_in_file

MEANINGS = {
    "no counterexample": "with no counterexample",
    "no": "optional and absent",
    "FAILS": "failed",
    "error": "raised an error",
}


def examine(f: Any, target: str) -> Iterator[Evidence]:
    """Check f as a statistic if it gives one number for each channel, and otherwise as a layer."""
    try:
        subject = Subject(f)
    except CallError as error:
        raise MinstatsError(f"{target}: {error}") from error
    if callable(f) and not subject.has_modes and subject.shape == (subject.channels,):
        return examine_statistic(f)
    return examine_layer(f)


def show(title: str, rows: Iterable[Evidence]) -> list[Evidence]:
    """Print each row as soon as its check ends, and return them all."""
    print(f"{title}\n{'-' * len(title)}")
    shown = []
    for row in rows:
        print(row, flush=True)
        shown.append(row)
    print()
    return shown


def run(target: str | None) -> int:
    """Check the paper's claims, or those that apply to FILE.py:NAME.

    The result is 1 if a claim that must hold fails, or could not be told.
    """
    rows: list[Evidence] = []
    # Hypothesis would leave a cache in the user's folder, and warnings wait so as not to break up the table.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(record=True) as caught:
        set_hypothesis_home_dir(scratch)
        try:
            if target is not None:
                f = build_if_needed(named_in_file(target))
                rows = show(target, examine(f, target))
            else:
                for title, claims in SECTIONS.items():
                    rows += show(title, (attempt(claim, check) for claim, check in claims.items()))
        finally:
            set_hypothesis_home_dir(None)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=2)

    failures = [row.error for row in rows if row.verdict in ("FAILS", "error")]
    if failures:
        print(f"{failures[0]}\n")
    counts = Counter(row.wording for row in rows)
    print(", ".join(f"{count} {MEANINGS.get(wording, wording)}" for wording, count in counts.most_common()))
    # A row has an error if its claim failed or was required and stayed in doubt. With "no", the claim was optional.
    has_unmet_claim = any(row.error and row.verdict != "no" for row in rows)
    return int(has_unmet_claim)
