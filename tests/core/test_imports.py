"""The core stands on NumPy alone, and each level only on those above it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import minstats as ms

PACKAGE = Path(ms.__file__).parent
LEVELS = [
    ["errors"],
    ["core.backend", "core.layout"],
    ["core.tuning"],
    ["core.tape", "core.autograd_bridge", "core.op"],
    ["core.sets"],
    [f"core.{name}" for name in ("moments", "order", "statistic", "pooling")]
    + [f"core.{name}" for name in ("linear", "activations", "normalization", "losses")],
    ["core.module", "core.layers", "core.statsconv", "core.gradients", "core.optimizers"],
    ["core.nets"],
    ["data"],
    ["training", "report"],
    ["testing"],
    ["cli", "__main__"],
]
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py", PACKAGE / "core" / "__init__.py"})


def level_of(module):
    levels = [i for i, names in enumerate(LEVELS) if any(f"{module}.".startswith(f"minstats.{n}.") for n in names)]
    assert levels, f"{module} belongs to no level"
    return levels[0]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path.name} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_level_imports_only_from_itself_and_above():
    for path in SOURCES:
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for imported in imports_of(path):
            if imported.startswith("minstats.") and imported != "minstats.__version__":
                assert level_of(imported) <= level_of(module), f"{module} imports {imported}"


def test_importing_minstats_loads_only_numpy_and_the_core():
    code = "import sys, numpy; before = set(sys.modules); import minstats; print(*set(sys.modules) - before)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=PACKAGE.parent)
    loaded = run.stdout.split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names <= {"minstats", "numpy"}
    assert {name.split(".")[1] for name in loaded if name.startswith("minstats.")} == {"core", "errors"}


def test_every_public_name_exists():
    assert all(getattr(ms, name) is not None for name in ms.__all__)
    with pytest.raises(AttributeError, match="nothing"):
        _ = ms.nothing
