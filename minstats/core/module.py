"""A module is a function with trainable arrays."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core.backend import Array, float_type, on_gpu, to_backend
from minstats.core.op import Op, untraced
from minstats.core.replacements import replaceable


class Module:
    """Subclasses set arrays and other modules as attributes, alone or in lists or dicts, and write `forward`.

    Every array of floats is a parameter, unless its name is among `buffers`.
    """

    buffers: ClassVar[tuple[str, ...]] = ()

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(self, x, training, rng)")

    @replaceable
    def __call__(self, x: Any, training: bool = False, rng: Any = None) -> Any:
        return self.forward(x, training, rng)

    def modules(self) -> dict[str, "Module"]:
        """This module and all within it, each under the prefix that its arrays' names have."""
        return {name: part for name, part in _walk(self, "") if isinstance(part, Module)}

    def state(self, buffers: bool = True) -> dict[str, Array]:
        """Every array by name. An array that is used twice is listed once."""
        found: dict[int, tuple[str, Array]] = {}
        for name, part in _walk(self, "", buffers):
            if _is_floats(part):
                found.setdefault(id(part), (name[:-1], part))
        return dict(found.values())

    def parameters(self) -> dict[str, Array]:
        """The trainable arrays by name. They are the net's own: changing one in place changes the net."""
        return self.state(buffers=False)

    def replacing(self, old: list[Array], new: list[Array]) -> Self:
        """A copy with new arrays in place of the old ones. It shares the others with this module."""
        swaps = {id(before): after for before, after in zip(old, new, strict=True)}
        result: Self = _rebuild(self, swaps)
        return result

    def map(self, function: Callable[[Array], Array]) -> Self:
        arrays = list(self.state().values())
        return self.replacing(arrays, [function(array) for array in arrays])

    def astype(self, dtype: Any) -> Self:
        """A copy that computes in float32 or float64."""
        return self.map(lambda array: array.astype(float_type(dtype)))

    def to(self, backend: str) -> Self:
        """A copy on "numpy" or "cupy"."""
        return self.map(lambda array: to_backend(array.copy(), backend))


def _is_floats(part: Any) -> bool:
    array = untraced(part)
    return (isinstance(array, np.ndarray) or on_gpu(array)) and array.dtype.kind == "f"


def _walk(part: Any, prefix: str, buffers: bool = True) -> Iterator[tuple[str, Any]]:
    yield prefix, part
    if isinstance(part, Module):
        part = {name: child for name, child in vars(part).items() if buffers or name not in part.buffers}
    if isinstance(part, list | tuple | dict):
        for name, child in part.items() if isinstance(part, dict) else enumerate(part):
            if not isinstance(child, Op):
                yield from _walk(child, f"{prefix}{name}.", buffers)


def _rebuild(part: Any, swaps: dict[int, Array]) -> Any:
    if isinstance(part, Module):
        result = copy.copy(part)
        vars(result).update(_rebuild(vars(part), swaps))
        return result
    if isinstance(part, dict):
        mapping = copy.copy(part)
        mapping.update({name: _rebuild(child, swaps) for name, child in part.items()})
        return mapping
    if isinstance(part, list | tuple):
        return getattr(part, "_make", type(part))(_rebuild(child, swaps) for child in part)  # _make: a named tuple.
    return swaps.get(id(part), part)
