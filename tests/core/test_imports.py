"""The core stands on NumPy alone, and each level only on those above it."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import minstats as ms

PACKAGE = Path(ms.__file__).parent
LEVELS = [
    ["errors", "atomic"],
    ["core.backend", "core.layout", "core.replacements", "core.calling"],
    ["core.guards", "core.dispatch", "core.tape", "core.autograd_repairs", "core.autograd_bridge", "core.op"],
    ["core.primitive", "core.holders"],
    ["core.sets"],
    [f"core.{name}" for name in ("moments", "order", "statistic", "pooling", "roots")]
    + [f"core.{name}" for name in ("linear", "activations", "normalization", "functions", "losses", "neighbourhood")],
    ["core.reductions", "core.indexing", "core.contractions"],
    ["core.searching"],
    ["core.module", "core.tracing", "core.layers", "core.statsconv", "core.gradients", "core.optimizers"],
    ["core.nets"],
    ["fast"],
    ["transforms"],
    ["training"],
    ["testing"],
    ["data"],
    ["estimators"],
    ["course"],
    ["cli", "__main__"],
]
FRAMEWORK = ("errors", "atomic", "core", "fast", "transforms", "training", "testing")
# The GPU's backend and a user's PyTorch module are imported only on request, by name.
FRAMEWORK_LIBRARIES = {"numpy", "autograd", "scipy", "safetensors", "threadpoolctl", "tqdm", "hypothesis"}
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py", PACKAGE / "core" / "__init__.py"})


def level_of(module):
    levels = [i for i, names in enumerate(LEVELS) if any(f"{module}.".startswith(f"minstats.{n}.") for n in names)]
    assert levels, f"{module} belongs to no level"
    return levels[0]


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path.name} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_level_imports_only_from_itself_and_above():
    for path in SOURCES:
        module = name_of(path)
        for imported in imports_of(path):
            if imported.startswith("minstats.") and imported != "minstats.__version__":
                assert level_of(imported) <= level_of(module), f"{module} imports {imported}"


def test_the_framework_imports_no_tool_and_only_its_own_libraries():
    for path in SOURCES:
        if name_of(path).split(".")[1] in FRAMEWORK:
            for imported in imports_of(path):
                library, _, rest = imported.partition(".")
                if library == "minstats":
                    assert rest.partition(".")[0] in (*FRAMEWORK, "__version__"), f"{path.name} imports {imported}"
                else:
                    assert library in FRAMEWORK_LIBRARIES | sys.stdlib_module_names, f"{path.name} imports {imported}"


def test_using_the_framework_loads_no_tool():
    names = "ms.save_weights, ms.train, ms.Batches, ms.transforms.Compose, ms.testing.check_layer"
    code = f"import sys, minstats as ms; {names}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=PACKAGE.parent)
    assert {name.split(".")[1] for name in run.stdout.split() if name.startswith("minstats.")} == set(FRAMEWORK)


def import_order(imports):
    """`imports` has the dotted names that each module imports, inside its functions too. A cycle raises an error."""
    graph = {
        module: {name if name in imports else name.rpartition(".")[0] for name in names} & imports.keys()
        for module, names in imports.items()
    }
    return list(TopologicalSorter(graph).static_order())


def test_no_modules_import_one_another():
    assert len(import_order({name_of(path): list(imports_of(path)) for path in SOURCES})) == len(SOURCES)
    with pytest.raises(CycleError):
        import_order({"p.a": ["p.b.f"], "p.b": ["p.c"], "p.c": ["p.a.g"]})


def test_importing_minstats_allocates_no_large_array():
    code = "import numpy, tracemalloc as t; t.start(); import minstats; print(t.get_traced_memory()[1])"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=PACKAGE.parent)
    assert int(run.stdout) < 16 << 20


def test_importing_minstats_loads_only_numpy_and_the_core():
    code = "import sys, numpy; before = set(sys.modules); import minstats; print(*set(sys.modules) - before)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=PACKAGE.parent)
    loaded = run.stdout.split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names <= {"minstats", "numpy"}
    assert {name.split(".")[1] for name in loaded if name.startswith("minstats.")} == {"core", "fast", "errors"}


def test_every_public_name_exists():
    assert all(getattr(ms, name) is not None for name in ms.__all__)
    with pytest.raises(AttributeError, match="nothing"):
        _ = ms.nothing


def test_the_public_packages_need_no_import_of_their_own():
    code = "import minstats as ms; ms.transforms.Compose, ms.data.make_shapes, ms.testing.check_layer"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=PACKAGE.parent)
