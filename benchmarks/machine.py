"""What a measurement was taken on."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info


def commit() -> str:
    """The commit, marked if the code that runs differs from it."""
    if shutil.which("git") is None:
        return "unknown"

    def git(*arguments: str) -> str:
        root = Path(__file__).parent.parent
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True).stdout.strip()

    changed = git("status", "--porcelain", "--", "benchmarks/*.py", "minstats")
    return (git("rev-parse", "--short", "HEAD") or "unknown") + ("+changes" if changed else "")


def machine() -> dict[str, object]:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    blas = [library for library in threadpool_info() if library["user_api"] == "blas"]
    return {
        "Processor": f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores",
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "BLAS": ", ".join(f"{b['internal_api']} {b['version']} ({b.get('architecture')} kernel)" for b in blas),
        **({"PyTorch": str(sys.modules["torch"].__version__)} if "torch" in sys.modules else {}),
    }
