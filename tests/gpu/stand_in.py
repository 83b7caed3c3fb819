"""A strict stand-in for `cupy`, on NumPy, that counts what would cost time on a GPU.

It offers only the names and keywords listed here, which test_real_cupy.py holds against the real package.
So it shows that minstats keeps CuPy's rules, and nothing about speed or about CuPy's own arithmetic.
"""

from collections import Counter
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tests.gpu import emulator

counts = Counter()  # Of "reads" (the host waits for the device), "uploads" and "launches".

UFUNCS = (
    "absolute add cos divide equal exp floor_divide greater greater_equal invert isfinite isnan less less_equal log "
    "matmul maximum minimum multiply negative not_equal power remainder sign sin sqrt subtract tanh "
    "abs logaddexp bitwise_and bitwise_or pow square true_divide"
)
FUNCTIONS = {
    "arange": "dtype", "ascontiguousarray": "dtype", "broadcast_to": "", "concatenate": "axis out", "cumsum": "axis",
    "empty": "dtype", "empty_like": "dtype", "expand_dims": "axis", "full": "dtype", "ones": "dtype",
    "ones_like": "dtype", "searchsorted": "side", "shape": "", "sort": "axis", "split": "axis", "stack": "axis",
    "sum": "axis keepdims", "where": "", "zeros": "dtype", "zeros_like": "dtype",
    "argmax": "axis", "argmin": "axis", "argsort": "axis", "clip": "", "max": "axis keepdims", "min": "axis keepdims",
    "mean": "axis keepdims", "std": "axis ddof keepdims", "var": "axis ddof keepdims", "transpose": "axes",
    "concat": "axis", "permute_dims": "axes",
    "amax": "axis keepdims", "amin": "axis keepdims", "copy": "", "dot": "",
    "ravel": "", "repeat": "repeats axis", "squeeze": "axis",
    "take_along_axis": "axis", "reshape": "", "swapaxes": "axis1 axis2",
}  # fmt: skip
METHODS = {
    "all": "axis", "any": "axis", "argmax": "axis", "argsort": "axis", "astype": "copy", "clip": "min max out",
    "copy": "", "fill": "", "max": "axis keepdims", "mean": "axis keepdims", "min": "axis keepdims", "ravel": "",
    "reshape": "", "sort": "axis", "sum": "axis keepdims", "swapaxes": "", "take": "axis out", "transpose": "",
    "std": "axis ddof keepdims", "var": "axis ddof keepdims",
}  # fmt: skip
DRAWS = {"random": "size dtype", "standard_normal": "size dtype"}
TAKE_SEQUENCES = ("concatenate", "stack")


def bare(x):
    """What NumPy should see for an argument."""
    if isinstance(x, ndarray):
        return x._memory
    if isinstance(x, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(x)(map(bare, x)) if isinstance(x, list | tuple) else x


def operand(x):
    if not isinstance(x, ndarray | int | float | np.generic):
        raise TypeError(f"Unsupported type {type(x)}")
    return bare(x)


def bare_index(index):
    """Indices may come from the host. How many places a mask picks is known only on the device."""
    if isinstance(index, tuple):
        return tuple(map(bare_index, index))
    if isinstance(index, np.ndarray | list):
        index = asarray(index, None if np.size(index) else int)
    if isinstance(index, ndarray) and index.dtype == bool:
        counts["reads"] += 1
    return bare(index)


def result_of(result, sources):
    """Even a single number stays on the device. A view of a source, or an empty array, costs no launch."""
    if isinstance(result, list):
        return [result_of(each, sources) for each in result]
    if isinstance(result, tuple):  # A shape.
        return result
    is_view = any(isinstance(source, np.ndarray) and np.may_share_memory(result, source) for source in sources)
    if not is_view and np.size(result):
        counts["launches"] += 1
    return None if result is None else ndarray(np.asarray(result))


def call(function, keywords, *arguments, **options):
    name = function.__name__
    if unknown := options.keys() - set(keywords.split()):
        raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
    if name in TAKE_SEQUENCES and not all(isinstance(each, ndarray) for each in arguments[0]):
        raise TypeError("Only cupy arrays can be joined")
    if function is np.ndarray.sort and not arguments[0].flags.c_contiguous:
        raise NotImplementedError("Sorting non-contiguous array is not supported.")
    arguments = bare(arguments)
    result = function(*arguments, **{key: bare(value) for key, value in options.items()})
    if options.get("out") is not None:
        counts["launches"] += 1
        return options["out"]
    if name.startswith("empty"):  # No launch; and whoever reads it before writing it should notice.
        result.fill(np.nan if result.dtype.kind == "f" else 99)
        return ndarray(result)
    return result_of(result, arguments)


class ufunc:
    def __init__(self, name):
        self.inner = getattr(np, name)

    def __call__(self, *inputs, **options):
        for each in inputs:
            operand(each)
        with np.errstate(all="ignore"):  # A GPU raises no floating-point flags.
            return call(self.inner, "out", *inputs, **options)

    def at(self, target, index, values):
        if self.inner is not np.add:
            raise NotImplementedError(f"{self.inner.__name__}.at is not supported")
        counts["launches"] += 1
        np.add.at(bare(target), bare_index(index), operand(values))


class ndarray(NDArrayOperatorsMixin):
    """No subclass of NumPy's array, so that nothing can take it for one."""

    def __init__(self, memory):
        self._memory = memory

    def get(self):
        counts["reads"] += 1
        return self._memory.copy()

    def item(self):
        return self.get().item()

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def __bool__(self):
        return bool(self.get())

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index):
        index = bare_index(index)
        parts = index if isinstance(index, tuple) else (index,)
        if all(isinstance(part, int | np.integer) for part in parts):
            index = (*parts, ...)  # One number is a view too.
        return result_of(self._memory[index], [self._memory])

    def __setitem__(self, index, values):
        counts["launches"] += 1
        self._memory[bare_index(index)] = operand(values)

    @property
    def T(self):
        return ndarray(self._memory.T)

    @property
    def base(self):
        """An array and all its views lead to the same owner."""
        return self._memory

    @property
    def data(self):
        return SimpleNamespace(ptr=self._memory.ctypes.data)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, function, method, *inputs, **options):
        if any(hasattr(type(x), "__array_ufunc__") and not isinstance(x, ndarray | np.ndarray) for x in inputs):
            return NotImplemented  # A traced value takes over.
        if not hasattr(cupy, function.__name__) or method != "__call__":
            return NotImplemented
        if "out" in options:
            (options["out"],) = options["out"]
        return getattr(cupy, function.__name__)(*inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        if function.__name__ not in FUNCTIONS:
            return NotImplemented
        return getattr(cupy, function.__name__)(*arguments, **options)


def method(name):
    return lambda *arguments, **options: call(getattr(np.ndarray, name), METHODS[name], *arguments, **options)


for name in METHODS:
    setattr(ndarray, name, method(name))
for name in ("shape", "ndim", "size", "dtype", "flags", "nbytes"):
    setattr(ndarray, name, property(lambda self, name=name: getattr(self._memory, name)))


def array(obj, dtype=None, *, order="K"):
    """As in CuPy, a transposed array stays transposed in memory."""
    counts["launches" if isinstance(obj, ndarray) else "uploads"] += 1
    memory = np.array(obj._memory if isinstance(obj, ndarray) else obj, dtype, order=order)
    if memory.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {memory.dtype}")
    return ndarray(memory)


def asarray(a, dtype=None):
    return a if isinstance(a, ndarray) and (dtype is None or a.dtype == dtype) else array(a, dtype)


def default_rng(seed):
    """It draws NumPy's numbers, unlike CuPy, so that whole runs on the two backends can be compared."""
    inner = np.random.default_rng(seed)
    return SimpleNamespace(**{name: partial(call, getattr(inner, name), DRAWS[name]) for name in DRAWS})


class RawKernel:
    """Runs the kernel's own source, on the CPU."""

    whole_blocks = False  # One thread for each warp or block is quick. test_kernels.py runs them all.

    def __init__(self, code, name):
        self.code, self.name = code, name

    def __call__(self, grid, block, args):
        if grid[0] < 1 or block[0] != 32 or not 1 <= block[1] <= 32:
            raise ValueError(f"cannot launch {grid} blocks of {block} threads")
        counts["launches"] += 1
        blocks = grid[0] * (1 if f"FULL_BLOCK {self.name}(" in self.code else block[1])
        shape = (grid[0], block[1], 32) if self.whole_blocks else (blocks, 1, 1)
        emulator.run(self.code, self.name, *shape, bare(args))


linalg = ModuleType("cupy.linalg")
linalg.norm = partial(call, np.linalg.norm, "ord axis keepdims")
cupy = ModuleType("cupy")
vars(cupy).update(
    {name: ufunc(name) for name in UFUNCS.split()},
    **{name: partial(call, getattr(np, name), keywords) for name, keywords in FUNCTIONS.items()},
    ndarray=ndarray,
    array=array,
    asarray=asarray,
    may_share_memory=lambda a, b: np.may_share_memory(bare(a), bare(b)),
    shares_memory=lambda a, b: call(np.shares_memory, "", a, b),
    einsum=partial(call, np.einsum, "optimize"),
    linalg=linalg,
    RawKernel=RawKernel,
    is_available=lambda: True,
    random=SimpleNamespace(default_rng=default_rng),
    cuda=SimpleNamespace(
        runtime=SimpleNamespace(
            getDevice=lambda: 0,
            getDeviceProperties=lambda device: {"name": b"stand-in"},
            deviceSynchronize=lambda: counts.update(["reads"]),
        )
    ),
    __version__="stand-in",
)
