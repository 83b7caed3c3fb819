"""Compare the defaults of two commits on validation data, in about ten minutes. No test split is read.

The commits run side by side, on one thread each, and both with this checkout's benchmark code.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import minstats as ms
from benchmarks.defaults.fields import FIELDS, modelnet10
from benchmarks.tables import table

ROOT = Path(__file__).parents[2]
QUICK = FIELDS | {"modelnet10": modelnet10}
HERE = "."  # In place of a commit: the checkout as it is, with any changes.


def print_scores(data: Path, names: list[str]) -> None:
    """Score whichever minstats was imported, and print a line of JSON for each data set."""
    warnings.simplefilter("ignore", ms.MinstatsWarning)
    for name in names:
        field = QUICK[name](data)
        start = time.process_time()
        scores = field.minstats_scores(field.validations)
        seconds = time.process_time() - start
        print(json.dumps({"name": name, "metric": field.metric, "seconds": seconds} | scores), flush=True)


def package_of(commit: str, scratch: Path) -> Path:
    """Return a folder that holds the package as it was at this commit."""
    if commit == HERE:
        return ROOT
    folder = Path(tempfile.mkdtemp(dir=scratch))
    archive = subprocess.run(["git", "archive", commit, "minstats"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def start_scoring(package: Path, data: Path, names: list[str]) -> subprocess.Popen[str]:
    # Python looks in the working folder first, so that is where minstats comes from.
    command = [sys.executable, "-m", __spec__.name, str(data), "--json", "--only", *names]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, cwd=package, env=environment, stdout=subprocess.PIPE, text=True)


def comparison(before: list[dict], after: list[dict]) -> str:
    rows = []
    for old, new in zip(before, after, strict=True):
        scores = [f"{old[part]:.3f} to {new[part]:.3f}" for part in ("model", "net", "baseline")]
        rows.append([f"{old['name']}, {old['metric']}", *scores, f"{old['seconds']:.0f} to {new['seconds']:.0f}"])
    return table(["validation score", "model", "its net", "its baseline", "seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.defaults.compare", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR", help="the folder of `python -m benchmarks.defaults`")
    parser.add_argument("before", nargs="?", default="HEAD", help="a commit (default: HEAD)")
    parser.add_argument("after", nargs="?", default=HERE, help="another commit (default: the checkout as it is)")
    parser.add_argument("--only", nargs="+", choices=QUICK, default=list(QUICK), metavar="NAME", help="some data sets")
    parser.add_argument("--json", action="store_true", help="score only the checkout, and print JSON")
    options = parser.parse_args()
    data = options.data.resolve()
    if options.json:
        print_scores(data, options.only)
        return
    with tempfile.TemporaryDirectory() as scratch:
        packages = [package_of(commit, Path(scratch)) for commit in (options.before, options.after)]
        runs = [start_scoring(package, data, options.only) for package in packages]
        outputs = [run.communicate()[0] for run in runs]
    if any(run.returncode for run in runs):
        sys.exit("a run failed")
    before, after = ([json.loads(line) for line in output.splitlines()] for output in outputs)
    print(comparison(before, after))


if __name__ == "__main__":
    main()
