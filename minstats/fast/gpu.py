"""The statistics on a GPU: one launch forward and one backward, whatever the sets' number and sizes.

The kernels are in gpu.cu. They read the packed points where they lie, so nothing is padded, sorted or copied.
"""

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, float_type
from minstats.core.layout import Layout

WARP = 32


def source(dtype: Any, highest: int) -> str:
    """With the highest moment fixed at compilation, the sums of powers stay in registers."""
    number = "float" if float_type(dtype) == np.float32 else "double"
    code = Path(__file__).with_name("gpu.cu").read_text("utf-8")
    return f"typedef {number} T;\nconst int HIGHEST = {highest};\n{code}"


@cache
def _kernel(cupy: Any, name: str, dtype: Any, highest: int) -> Any:
    return cupy.RawKernel(source(dtype, highest), name)


@lru_cache(maxsize=8)  # Every layer of a net needs the same ones.
def _starts(layout: Layout) -> Array:
    return layout.xp.asarray(np.array(layout.starts, np.int64))


def launch(name: str, points: Array, layout: Layout, *arguments: Array | int, highest: int = 1) -> None:
    """Run a kernel with one warp for each channel of each set. It sees bare memory, so arrays go in C order."""
    cupy = sys.modules["cupy"]
    given = points, _starts(layout), len(layout), len(points), *arguments
    plain = tuple(np.int32(each) if isinstance(each, int) else cupy.ascontiguousarray(each) for each in given)
    if len(points):  # CUDA refuses an empty grid.
        _kernel(cupy, name, points.dtype, highest)((len(layout) * len(points),), (WARP,), plain)


def statistics(points: Array, layout: Layout, plan: Any) -> tuple[Array, Callable[[Array], Array]]:
    """`one_pass.built_in_explicit`, for its `Plan`."""
    xp, dtype = array_module(points), points.dtype
    row_count, statistics = plan.uses.shape
    rows = xp.empty((len(layout), len(points), row_count), dtype)
    table = xp.empty((len(layout), statistics, len(points)), dtype)
    common = row_count, statistics, plan.uses.T, plan.weight, rows
    launch("one_pass", points, layout, *common, plan.ranks, table, highest=plan.highest)

    def backward(upstream: Array) -> Array:
        gradient, upstream = xp.empty(points.shape, dtype), upstream.astype(dtype, copy=False)
        launch("one_pass_gradient", points, layout, *common, upstream, gradient, highest=plan.highest)
        return gradient

    return table, backward


def sum_by_set(points: Array, layout: Layout) -> Array:
    """The sum over each set's points, as (sets, channels)."""
    totals = array_module(points).empty((len(layout), len(points)), points.dtype)
    launch("sum_by_set", points, layout, totals)
    return totals
