"""`minstats course` writes the lessons and a blank package into a student's folder, and says how to open them."""

import importlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from argparse import Namespace
from pathlib import Path

# What the lessons need beyond minstats: each library's module, and its name for pip.
LIBRARIES = {"jupyterlab": "jupyterlab", "hypothesis": "hypothesis", "sklearn": "scikit-learn"}


def run(options: Namespace) -> int:
    handout = importlib.import_module("minstats.course.handout")
    written, kept = handout.write_course(options.folder)
    print(f"{'Your course' if kept else 'A new, blank course'} is in this folder:\n\n    {options.folder.resolve()}")
    if kept:
        print(f"\nFiles that were there already and have not been changed: {len(kept)}. New files: {len(written)}.")

    missing = [name for module, name in LIBRARIES.items() if importlib.util.find_spec(module) is None]
    if missing:
        print(f"\nFirst install what the lessons need:\n\n    {_command('pip', 'pip')} install {' '.join(missing)}")
    print(f"\nGo to that folder, and open lesson 0:\n\n    {_command('jupyter-lab', 'jupyterlab')} 00_learning.ipynb")
    print(f"\nTo see how far you have come, run this there:\n\n    {_command('minstats', 'minstats')} grade")
    if os.name == "nt" and " " in sys.executable:
        print("\nIn PowerShell, type & and a space before a command that starts with a quotation mark.")
    return 0


def _command(program: str, module: str) -> str:
    """Say how to start a program of this Python. Its bare name may find nothing, or that of another Python."""
    found = shutil.which(program)
    if found and Path(found).parent == Path(sysconfig.get_path("scripts")):
        return program
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([sys.executable, "-m", module])
