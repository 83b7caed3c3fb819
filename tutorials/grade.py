"""Grade a mystats package, task by task: python -m tutorials.grade [FOLDER]"""

import argparse
import contextlib
import json
import secrets
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from minstats import testing
from tutorials.loading import REFERENCE, STUDENT, borrow, function_of, is_unwritten, load
from tutorials.tasks import TASKS, Misshapen

EXAMPLES, MOST_POINTS = 40, 9


def written_out(name, value):
    start = f"  {name} = "
    with np.printoptions(precision=6, suppress=True, threshold=80, linewidth=100):
        return start + str(value).replace("\n\n", "\n").replace("\n", "\n" + " " * len(start))


def where_and_what(error, folder):
    """One line, with the last place in the student's own files."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent == Path(folder).resolve()]
    place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return f"it raised {type(error).__name__}{place}: {error}"


def is_close(found, wanted):
    found, wanted = np.asarray(found), np.asarray(wanted, float)
    if found.shape != wanted.shape or found.dtype.kind not in "fiub":
        return False
    return np.allclose(found, wanted, rtol=1e-5, atol=1e-7 * max(abs(wanted).max(), 1))


def fault_of(name, mine, reference, folder, seed):
    """None, or what is wrong with this task, on the smallest example that shows it."""
    (trial, hints), faults = TASKS[name], []

    def agrees(x, draw):
        given, wanted = trial(reference, x, np.random.default_rng(draw))
        fault = {"example": [written_out(*pair) for pair in given.items()], "hint": None}
        try:
            found = trial(mine, x.copy(), np.random.default_rng(draw))[1]
            what = next((what for what in wanted if not is_close(found[what], wanted[what])), None)
        except (Exception, SystemExit) as error:
            problem = str(error) if isinstance(error, Misshapen) else where_and_what(error, folder)
            faults.append(fault | {"problem": problem, "hint": " ".join(list(hints.values())[:2])})
            return False
        if what is not None:
            fault["example"] += [written_out("yours", found[what]), written_out("right", wanted[what])]
            shapes = np.shape(found[what]), np.shape(wanted[what])
            how = "is not right" if shapes[0] == shapes[1] else "is shaped {}, and should be {}".format(*shapes)
            faults.append(fault | {"problem": f"`{what}` {how}", "hint": hints[what.split()[0].strip(",")]})
        return what is None

    options = {"dtype": "float64", "max_points": MOST_POINTS, "examples": EXAMPLES, "seed": seed}
    try:
        # As a pair it is exact: a predicate that some nearby set satisfies would be excused as rounding.
        testing.check_claim(lambda x, draw: (1 - agrees(x, draw), 0), {"draw": st.integers(0, 2**16)}, **options)
    except testing.ClaimError as error:
        scope = {}
        exec(error.counterexample.rpartition("\n")[0], scope)
        agrees(**scope["example"])
    return faults[-1] if faults else None


def grade(folder, names=TASKS, seed=None):
    """A result for each task. It runs with the reference's version of all the others, so one fault counts once."""
    seed = secrets.randbelow(2**32) if seed is None else seed
    with tempfile.TemporaryDirectory() as scratch:
        set_hypothesis_home_dir(scratch)
        try:
            for name in names:
                reference = load(REFERENCE)
                result = {"task": name, "lesson": int(function_of(reference, name).__doc__.split()[1].strip("."))}
                with contextlib.redirect_stdout(sys.stderr):  # A student's prints must not spoil the JSON.
                    result |= _graded(name, folder, reference, seed)
                yield result
        finally:
            set_hypothesis_home_dir(None)


def _graded(name, folder, reference, seed):
    try:
        mine = borrow(load(Path(folder).resolve()), reference, TASKS.keys() - {name})
        if is_unwritten(mine, name):
            return {"status": "not written"}
    except (Exception, SystemExit) as error:
        return {
            "status": "failed",
            "problem": f"on import, {where_and_what(error, folder)}",
            "example": [],
            "hint": None,
        }
    fault = fault_of(name, mine, reference, folder, seed)
    return {"status": "failed", **fault} if fault else {"status": "passed"}


def explained(result):
    lines = [f"{result['task']}: {result['problem']}", *["For example:"] * bool(result["example"]), *result["example"]]
    return "\n".join(lines + [f"Hint: {result['hint']}"] * bool(result["hint"]))


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tutorials.grade", description="Grade a mystats package.")
    parser.add_argument("folder", metavar="FOLDER", nargs="?", type=Path, default=STUDENT, help="this runs its code")
    parser.add_argument("--json", action="store_true", help="print one JSON object, with every failure")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(2**32), help="to repeat a grading")
    options = parser.parse_args(arguments)
    folders = [each for each in (options.folder / "mystats", options.folder) if (each / "__init__.py").is_file()]
    if not folders:
        print(f"error: {options.folder}: is no mystats package, and holds none", file=sys.stderr)
        return 1

    results = []
    for result in grade(folders[0], seed=options.seed):
        results.append(result)
        if not options.json:
            print(f"lesson {result['lesson']}  {result['task']:<16} {result['status']}", flush=True)
    passed = sum(result["status"] == "passed" for result in results)
    if options.json:
        print(json.dumps({"passed": passed, "total": len(results), "seed": options.seed, "tasks": results}))
    else:
        print(f"\n{passed} of {len(results)} passed.")
        if failed := [result for result in results if result["status"] == "failed"]:
            print(f"\n{explained(failed[0])}")
        elif waiting := [result for result in results if result["status"] != "passed"]:
            print("Next: {task}, in lesson {lesson}.".format(**waiting[0]))
    return int(passed < len(results))


if __name__ == "__main__":
    sys.exit(main())
