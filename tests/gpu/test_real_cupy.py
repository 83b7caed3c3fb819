"""What the real CuPy package and NVIDIA's compiler can confirm with no GPU."""

import ast
import inspect
import re
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

import minstats as ms
from benchmarks import gpu_check
from minstats.core.statistic import HIGHEST_MOMENT
from minstats.fast import gpu
from tests.gpu import emulator, stand_in

SOURCES = [*Path(ms.__file__).parent.rglob("*.py"), Path(gpu_check.__file__)]
ARRAY_MODULE = re.compile(r"(?:(?:[\w.]+\.)?xp|cupy|(?:array_module|backend_named|namespace)\(.*?\))\.([\w.]+)")


def keywords_of(function):
    """Where Python knows no signature, or only **kwargs, the docstring's first line has it."""
    with suppress(ValueError):
        parameters = set(inspect.signature(function).parameters)
        if parameters != {"operands", "kwargs"}:
            return parameters
    return set(re.findall(r"\w+", function.__doc__.strip().splitlines()[0]))


def public_names(namespace, prefix=""):
    for name, value in vars(namespace).items():
        if isinstance(value, ModuleType | SimpleNamespace):
            yield from public_names(value, f"{prefix}{name}.")
        elif not name.startswith("_"):
            yield prefix + name


def test_the_stand_in_offers_nothing_that_cupy_lacks(real_cupy):
    for name in [*public_names(stand_in.cupy), *public_names(stand_in.ndarray, "ndarray.")]:
        assert attrgetter(name)(real_cupy) is not None
    for owner, offered in [
        (real_cupy, stand_in.FUNCTIONS),
        (real_cupy.ndarray, stand_in.METHODS),
        (real_cupy.random.Generator, stand_in.DRAWS),
    ]:
        for name, keywords in offered.items():
            assert set(keywords.split()) <= keywords_of(getattr(owner, name)), name
    for name in ("array", "asarray"):
        assert keywords_of(getattr(stand_in, name)) <= keywords_of(getattr(real_cupy, name))


def test_every_call_on_an_array_module_is_cupys_even_where_no_test_goes(real_cupy):
    seen = set()
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and (found := ARRAY_MODULE.fullmatch(ast.unparse(node.func))):
                seen.add(found[1])
                function, keywords = attrgetter(found[1])(real_cupy), {keyword.arg for keyword in node.keywords}
                if keywords:
                    allowed = {"out", "dtype"} if isinstance(function, real_cupy.ufunc) else keywords_of(function)
                    assert keywords <= allowed, f"{path.name}:{node.lineno}"
    assert {"asarray", "matmul", "add.at", "random.default_rng", "RawKernel"} <= seen


def test_without_a_card_the_real_package_gives_the_message(real_cupy):
    if real_cupy.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(ms.MinstatsError, match="needs an NVIDIA GPU"):
        ms.BatchNorm(3).to("cupy")


@pytest.fixture
def compile_for_a_gpu(real_cupy):
    from cupy.cuda import nvrtc

    try:
        nvrtc.getVersion()
    except (ImportError, OSError, RuntimeError):
        pytest.skip('NVRTC is not installed: pip install ".[cuda-checks]"')

    def compile_source(code):
        program = nvrtc.createProgram(code, "gpu.cu", (), ())
        try:
            nvrtc.compileProgram(program, ("--gpu-architecture=sm_80", "-ftz=true"))
            assert not nvrtc.getProgramLog(program).strip(), "the compiler has warnings"
            return nvrtc.getCUBIN(program)
        except nvrtc.NVRTCError:
            raise SyntaxError(nvrtc.getProgramLog(program)) from None
        finally:
            nvrtc.destroyProgram(program)

    return compile_source


@pytest.mark.parametrize(
    ("dtype", "highest"), [("float32", 1), ("float32", 6), ("float64", 6), ("float32", HIGHEST_MOMENT)]
)
def test_nvrtc_compiles_the_kernels(compile_for_a_gpu, dtype, highest):
    code = gpu.source(dtype, highest)
    machine_code = compile_for_a_gpu(code)
    assert emulator.kernel_names(code)
    assert all(f".text.{name}\0".encode() in machine_code for name in emulator.kernel_names(code))


def test_nvrtc_notices_a_mistake(compile_for_a_gpu):
    with pytest.raises(SyntaxError, match="__shuffle"):
        compile_for_a_gpu(gpu.source("float32", 6).replace("__shfl_xor_sync", "__shuffle"))
