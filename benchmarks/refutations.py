"""How many of the twenty false claims in claims.py minstats.testing refutes, and how many of the ten true ones.

    python -m benchmarks.refutations

The claims are model-written. Each check runs with its default options.
"""

import time
from collections import Counter
from typing import Any

from benchmarks.claims import CLAIMS
from minstats.testing.evidence import attempt


def main() -> None:
    verdicts: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    for claim in CLAIMS:
        if claim.witness and not claim.witness():
            raise SystemExit(f"its witness does not refute this claim: {claim.sentence}")
        check: Any = claim.check
        start = time.process_time()
        verdict = attempt(claim.sentence, check).verdict
        verdicts[claim.is_true][verdict] += 1
        print(f"{claim.is_true!s:6}{verdict:13}{time.process_time() - start:6.1f} s  {claim.sentence}", flush=True)
    print(f"false claims: {dict(verdicts[False])}\ntrue claims: {dict(verdicts[True])}")


if __name__ == "__main__":
    main()
