"""A module is a function with trainable arrays."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core.backend import Array, float_type, is_array, overlap, to_backend
from minstats.core.calling import call_forward
from minstats.core.holders import HasParts, copy_with, items_of
from minstats.core.replacements import replaceable
from minstats.core.tape import array_of
from minstats.errors import MinstatsError


class Module(HasParts):
    """The base class of every layer and net.

    A subclass sets arrays and other modules as attributes, alone or in lists or dicts, and writes `forward`.
    Every array of floats is a parameter, unless its name is among `buffers`.

    To run a module, call it with the inputs that its `forward` takes. The call may also give `training` and `rng`.
    If it does not, they are those of the enclosing module, or else False and None. `forward` receives them if it has
    parameters with these names.

    Examples
    --------
    >>> class Gain(ms.Module):
    ...     def __init__(self):
    ...         self.gain = np.array([2.0])
    ...     def forward(self, x):
    ...         return self.gain * x
    >>> Gain()(np.ones(2)).tolist(), list(Gain().parameters())
    ([2.0, 2.0], ['gain'])
    """

    buffers: ClassVar[tuple[str, ...]] = ()

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """Compute the output. A subclass names its own inputs, and `training` and `rng` if it reads them."""
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(self, x)")

    @replaceable
    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return call_forward(self, inputs, options)

    def modules(self) -> dict[str, "Module"]:
        """Return this module and all within it, each under the prefix that its arrays' names have."""
        return {name: part for name, part in walk(self) if isinstance(part, Module)}

    def state(self, buffers: bool = True) -> dict[str, Array]:
        """Return the parameters and the buffers by name. An array that is used twice is listed once."""
        found: dict[int, tuple[str, Array]] = {}  # For the id of each array: its first name, and the array.
        for name, part in walk(self, buffers=buffers):
            if _is_floats(part):
                found.setdefault(id(part), (name.removesuffix("."), part))
        return dict(found.values())

    def parameters(self) -> dict[str, Array]:
        """Return the trained arrays by name. They are the net's own: changing one in place changes the net."""
        return _checked_separate(self.state(buffers=False))

    def replacing(self, old: list[Array], new: list[Array]) -> Self:
        """Return a copy with new arrays in place of the old ones. It shares the others with this module."""
        swaps = {id(before): after for before, after in zip(old, new, strict=True)}
        result: Self = copy_with(self, lambda part: swaps.get(id(part), part))
        return result

    def map(self, function: Callable[[Array], Array]) -> Self:
        """Return a copy with `function` applied to each of its arrays."""
        arrays = list(_checked_separate(self.state()).values())
        return self.replacing(arrays, [function(array) for array in arrays])

    def astype(self, dtype: Any) -> Self:
        """Return a copy that computes in float32 or float64."""
        return self.map(lambda array: array.astype(float_type(dtype)))

    def to(self, backend: str) -> Self:
        """Return a copy on the backend "numpy" or "cupy". Masks and indices move with the parameters."""
        _checked_separate(self.state())
        arrays = [part for _, part in walk(self) if not isinstance(part, Module) and part.dtype.kind in "biuf"]
        return self.replacing(arrays, [to_backend(array.copy(), backend) for array in arrays])


_CONTAINERS = (Module, list, tuple, dict)


def _is_floats(part: Any) -> bool:
    return not isinstance(part, Module) and part.dtype.kind == "f"


def _checked_separate(arrays: dict[str, Array]) -> dict[str, Array]:
    """Refuse two arrays in the same memory: a step would lose one's gradient, and a copy would untie them."""
    by_owner: dict[int, list[str]] = {}
    for name, array in arrays.items():
        owner = array
        while getattr(owner, "base", None) is not None:
            owner = owner.base
        by_owner.setdefault(id(owner), []).append(name)
    for names in by_owner.values():
        for a, b in combinations(names, 2):
            if overlap(arrays[a], arrays[b]):
                raise MinstatsError(
                    f"{a} and {b} share memory. "
                    "To tie weights, keep one array, and take its transpose or slice in forward"
                )
    return arrays


def walk(part: Any, prefix: str = "", buffers: bool = True, around: tuple[int, ...] = ()) -> list[tuple[str, Any]]:
    """List every module and array within a module or a container, each under its name with a dot at the end.

    `around` has the ids of the containers that lead to this part.
    """
    if id(part) in around:  # A layer may refer back to the net around it.
        return []
    found = []
    skipped: tuple[str, ...] = ()
    if isinstance(part, Module):
        found.append((prefix, part))
        if not buffers:
            skipped = part.buffers
    around = (*around, id(part))
    for name, child in items_of(part):
        if name in skipped:
            continue
        if isinstance(child, _CONTAINERS):
            found += walk(child, f"{prefix}{name}.", buffers, around)
            continue
        is_plain = isinstance(child, np.ndarray)  # The quick test. The other finds traced arrays, and those on a GPU.
        if is_plain or (hasattr(child, "shape") and is_array(array_of(child))):
            found.append((f"{prefix}{name}.", child))
    return found
