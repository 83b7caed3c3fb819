"""`minstats grade` grades a student's folder: the functions of mystats, and the exercises in the notebooks."""

import importlib
from argparse import Namespace


def run(options: Namespace) -> int:
    report = importlib.import_module("minstats.course.report")
    has_passed = report.print_grades(options.folder, options.seed, as_json=options.json)
    return 0 if has_passed or options.exit_zero else 1
