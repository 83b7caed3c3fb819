"""CUDA source, run on the CPU: the system's C++ compiler builds it behind warp.h."""

import ctypes
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

COMPILER = shutil.which("c++")
HEADER = Path(__file__).with_name("warp.h")
DTYPES = {"f": np.float32, "d": np.float64, "i": np.int32, "x": np.int64}  # As C++ mangles these types' names.


def kernel_names(code):
    return re.findall(r"^KERNEL (?:FULL_BLOCK )?(\w+)", code, re.MULTILINE)


@cache
def library(code):
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(folder, "kernels.cpp"), Path(folder, "kernels.so")
        source.write_text("\n".join([f'#include "{HEADER}"', code, *(f"EXPORT({n})" for n in kernel_names(code))]))
        subprocess.run([COMPILER, "-std=c++17", "-shared", "-fPIC", "-o", built, source], check=True)
        return ctypes.CDLL(str(built))


@cache
def parameters(code, name):
    """For each of a kernel's parameters, whether it is a pointer, and its dtype."""
    text = ctypes.create_string_buffer(1024)
    library(code)[f"describe_{name}"](text)
    return [(word.startswith("P"), DTYPES[word[-1]]) for word in text.value.decode().split()]


def run(code, name, blocks, warps, lanes, arguments):
    """CUDA would take wrong types or strides in silence, and compute nonsense. Here they are errors."""
    values = []
    for i, (argument, (pointer, dtype)) in enumerate(zip(arguments, parameters(code, name), strict=True)):
        if not isinstance(argument, np.ndarray if pointer else np.generic) or argument.dtype != dtype:
            raise TypeError(f"argument {i} of {name} must be {dtype.__name__}{'*' * pointer}, not {argument!r}")
        if not argument.flags.c_contiguous:
            raise TypeError(f"argument {i} of {name} is not in C order")
        values.append(np.array(argument.ctypes.data, np.uintp) if pointer else np.array(argument))
    places = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
    if library(code)[f"run_{name}"](blocks, warps, lanes, places):
        raise RuntimeError(f"the threads of {name} did not all reach the same shuffle or barrier")
