"""The launches of the kernels in gpu.cu. On a GPU the host sets the pace, so each stands for many array operations.

The statistics read the packed points where they lie, so nothing is padded, sorted or copied.

A kernel and that of its gradient start with the same arguments, called `common` here. `batch` is gpu.cu's BATCH: the
points, where each set starts, and the numbers of sets, of the points' channels, and of all channels with the shared.
"""

import math
import re
import sys
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from minstats.core.backend import Array, array_module, float_type, on_gpu
from minstats.core.layout import Layout
from minstats.core.normalization import EPSILON, RunningAverages
from minstats.core.tape import Backward
from minstats.errors import MinstatsError

WARP = 32  # The threads that a GPU runs in lockstep.
WARPS = 8  # In a block. A multiprocessor holds few blocks, so blocks of one warp would leave it half empty.
MOST_WARPS = 32  # For kernels with few blocks: one for each channel of a norm, or for each parameter.


def source(dtype: Any, highest: int) -> str:
    """Return the kernels' code for float32 or float64, and refuse any other dtype.

    With the highest moment fixed in the code, sums of powers stay in registers.
    """
    number = "float" if float_type(dtype) == np.float32 else "double"
    code = Path(__file__).with_name("gpu.cu").read_text("utf-8")
    return f"typedef {number} T;\nconst int HIGHEST = {highest};\n{code}"


@cache
def _kernel(cupy: Any, name: str, dtype: Any, highest: int) -> Any:
    return cupy.RawKernel(source(dtype, highest), name)


@lru_cache(maxsize=8)  # Every layer of a net needs the same ones.
def _starts(layout: Layout) -> Array:
    return layout.xp.asarray(np.array(layout.starts, np.int64))


@cache
def parameters(name: str) -> list[str]:
    """List a kernel's parameters as gpu.cu declares them, such as "const T* bias"."""
    code = source("float32", 1)
    macros = dict(re.findall(r"^#define (\w+) (.*)", code, re.MULTILINE))
    (declared,) = re.findall(rf"^KERNEL (?:FULL_BLOCK )?{name}\((.*)\)", code, re.MULTILINE)
    expanded = ", ".join(macros.get(part, part) for part in declared.split(", "))
    return expanded.split(", ")


def declared_type(parameter: str, floats: DTypeLike) -> np.dtype[Any]:
    """Return the dtype of a kernel's parameter, or of what it points to. T stands for `floats`."""
    if "long long" in parameter:
        return np.dtype(np.int64)
    if parameter.startswith("int"):
        return np.dtype(np.int32)
    return np.dtype(floats)


def as_declared(x: Any, parameter: str, floats: DTypeLike) -> Array:
    """Give an argument its declared type, and an array C order, since a kernel sees bare memory."""
    dtype = declared_type(parameter, floats)
    is_pointer = "*" in parameter
    if not is_pointer and np.can_cast(type(x), dtype, "same_kind"):
        number = x if dtype.kind == "f" else int(x)  # Too large a Python int raises an error, and does not wrap around.
        return np.array(number, dtype)[()]  # The empty index takes the number out of the array.
    if is_pointer and on_gpu(x) and np.can_cast(x.dtype, dtype, "same_kind"):
        if x.dtype == dtype and x.flags.c_contiguous:
            return x
        if parameter.startswith("const"):  # The kernel only reads it, so a copy will do.
            return sys.modules["cupy"].ascontiguousarray(x, dtype)
    given = f"{type(x).__name__} of {getattr(x, 'dtype', x)}"
    raise MinstatsError(f"a GPU kernel's `{parameter}` must be {dtype}, in C order on the GPU, but is {given}")


def launch(name: str, blocks: int, warps: int, *arguments: Array | float, highest: int = 1) -> None:
    """Run a kernel of gpu.cu. The first argument gives the type T."""
    floats = cast(Array, arguments[0]).dtype
    checked = tuple(as_declared(x, parameter, floats) for x, parameter in zip(arguments, parameters(name), strict=True))
    if blocks:  # CUDA refuses an empty grid.
        kernel = _kernel(sys.modules["cupy"], name, floats, highest)
        kernel((blocks,), (WARP, warps), checked)


def launch_warps(name: str, count: int, *arguments: Array | float, highest: int = 1) -> None:
    """Run a kernel with one warp for each of `count` pieces of work."""
    launch(name, math.ceil(count / WARPS), WARPS, *arguments, highest=highest)


def statistics(points: Array, shared: Array | None, layout: Layout, plan: Any) -> tuple[Array, Backward]:
    """Do the work of `one_pass.built_in_explicit` for its `Plan`, with a warp for each channel of each set."""
    xp = array_module(points)
    dtype = points.dtype
    sets = len(layout)
    channels = len(points)
    if shared is None:
        shared = xp.empty((sets, 0), dtype)
    width = channels + shared.shape[1]
    row_count, statistic_count = plan.uses.shape
    rows = xp.empty((sets, channels, row_count), dtype)
    table = xp.empty((sets, statistic_count, width), dtype)
    batch = points, _starts(layout), sets, channels, width
    common = *batch, row_count, statistic_count, plan.uses.T, plan.weight, plan.multiples, rows
    launch_warps("one_pass", sets * width, *common, plan.ranks, shared, table, highest=plan.highest)

    def backward(upstream: Array) -> tuple[Array, ...]:
        gradients = xp.empty(points.shape, dtype), xp.empty(shared.shape, dtype)
        launch_warps("one_pass_gradient", sets * width, *common, upstream, *gradients, highest=plan.highest)
        return gradients

    return table, backward


def sum_by_set(points: Array, layout: Layout) -> Array:
    """Sum over each set's points, which gives (sets, channels)."""
    sets = len(layout)
    channels = len(points)
    totals = array_module(points).empty((sets, channels), points.dtype)
    batch = points, _starts(layout), sets, channels, channels  # No channel is shared.
    launch_warps("sum_by_set", sets * channels, *batch, totals)
    return totals


def add_to_sets(points: Array, layout: Layout, values: Array) -> None:
    """Do the work of `products.add_to_sets`, for points in C order."""
    sets = len(layout)
    channels = len(points)
    batch = points, _starts(layout), sets, channels, channels  # No channel is shared.
    launch_warps("add_to_sets", sets * channels, *batch, values, points)


def batch_norm(x: Array, scale: Array, shift: Array, track: RunningAverages, then_relu: bool) -> tuple[Array, Backward]:
    """Do the work of `norms.blocked_batch_norm`, with a block of warps for each channel."""
    xp = array_module(x)
    channels, n = x.shape
    x = xp.ascontiguousarray(x)
    y = xp.empty(x.shape, x.dtype)
    saved = xp.empty((channels, 2), x.dtype)  # Each channel's mean and r, for the backward.
    common = x, n, int(then_relu), scale, y, saved
    running = track.mean, track.variance, float(track.momentum)
    launch("batch_norm", channels, MOST_WARPS, *common, shift, EPSILON, *running)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = xp.empty(x.shape, x.dtype)
        dscale, dshift = xp.empty((2, channels), x.dtype)
        launch("batch_norm_gradient", channels, MOST_WARPS, *common, upstream, dx, dscale, dshift)
        return dx, dscale, dshift

    return y, backward


def mix_rectified(h: Array, bias: Array, mix: Array) -> tuple[Array, Backward]:
    """Do the work of `global_branch.mix_rectified`, with a warp for each channel."""
    xp = array_module(h)
    sets, statistics, width = h.shape
    common = h, sets, statistics, width, bias, mix
    g = xp.empty((sets, width), h.dtype)
    launch_warps("mix_rectified", width, *common, g)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dh = xp.empty(h.shape, h.dtype)
        dbias = xp.empty(width, h.dtype)
        dmix = xp.empty((statistics, width), h.dtype)
        launch_warps("mix_rectified_gradient", width, *common, upstream, dh, dbias, dmix)
        return dh, dbias, dmix.sum(axis=1)

    return g, backward


def write_back(flat: Array, arrays: list[Array]) -> None:
    """Do the work of `optimizers.write_back` in one launch, for arrays in C order."""
    addresses = [array.data.ptr for array in arrays]
    sizes = [array.size for array in arrays]
    starts = [0, *accumulate(sizes[:-1])]
    places = array_module(flat).asarray(np.array([addresses, starts, sizes], np.int64))
    launch("write_back", len(arrays), MOST_WARPS, flat, len(arrays), places)
