"""A command's time and peak memory, on Linux or macOS."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measured(*arguments: object) -> dict[str, Any]:
    """The `seconds`, `megabytes` and `output` of `python ARGUMENTS`.

    A child's peak starts from its parent's, so a small process stands between the two.
    """
    command = [sys.executable, "-m", "benchmarks.process", *map(str, arguments)]
    return dict(json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout))


if __name__ == "__main__":
    start = time.perf_counter()
    output = subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "megabytes": peak_megabytes(resource.RUSAGE_CHILDREN), "output": output}))
