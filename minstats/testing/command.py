"""`minstats check`: a table of claims, with the evidence for each."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from hypothesis.configuration import set_hypothesis_home_dir

from minstats.core.module import Module
from minstats.errors import MinstatsError
from minstats.testing.boundaries import BOUNDARIES
from minstats.testing.evidence import Evidence, attempt
from minstats.testing.paper import CLAIMS, IMPLEMENTATION
from minstats.testing.subject import Subject
from minstats.testing.suites import examine_layer, examine_statistic
from minstats.testing.target import built, named_in_file

SECTIONS = {"The paper's claims": CLAIMS, "Where the theory stops": BOUNDARIES, "A cat layer's code": IMPLEMENTATION}


def examine(f: Any, target: str) -> Iterator[Evidence]:
    """What gives one number for each channel is taken for a statistic."""
    subject = Subject(f)
    x = subject.ordinary()
    try:
        shape = subject(x).shape
    except Exception as error:
        raise MinstatsError(f"{target} raised {type(error).__name__} on a set shaped {x.shape}: {error}") from error
    return examine_statistic(f) if shape == x.shape[1:] and not isinstance(f, Module) else examine_layer(f)


def show(title: str, rows: Iterable[Evidence]) -> list[Evidence]:
    print(f"{title}\n{'-' * len(title)}")
    shown = []
    for row in rows:
        print(row, flush=True)
        shown.append(row)
    print()
    return shown


def run(target: str | None) -> int:
    """Check the paper's claims, or those that apply to FILE.py:NAME. The result is 1 if any fails, and otherwise 0."""
    rows: list[Evidence] = []
    # Hypothesis would leave a cache in the user's folder, and warnings wait so as not to break up the table.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(record=True) as caught:
        set_hypothesis_home_dir(scratch)
        try:
            if target is not None:
                rows = show(target, examine(built(named_in_file(target)), target))
            else:
                for title, claims in SECTIONS.items():
                    rows += show(title, (attempt(claim, check) for claim, check in claims.items()))
        finally:
            set_hypothesis_home_dir(None)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=2)

    verdicts = [row.verdict for row in rows]
    if failure := next((row.error for row in rows if row.verdict == "FAILS"), None):
        print(f"{failure}\n")
    meanings = {"holds": "hold", "no": "optional and absent", "skipped": "skipped", "FAILS": "failed"}
    print(", ".join(f"{verdicts.count(verdict)} {word}" for verdict, word in meanings.items() if verdict in verdicts))
    return int("FAILS" in verdicts)
