"""What spans a whole step: its threads, and all the gradients or parameters at once."""

import gc
from collections.abc import Callable

from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.gradients import copies_like
from minstats.core.module import Module
from minstats.core.optimizers import Optimizer, clipped, flatten, pieces_like, write_back
from minstats.core.replacements import plain, replaces
from minstats.core.tape import differentiate
from minstats.fast import gpu
from minstats.fast.blocks import cut
from minstats.fast.threads import for_each, own_threads, threaded

# Every call of a module runs on our own threads.
replaces(Module.__call__)(threaded(plain(Module.__call__)))


@replaces(differentiate)
@threaded
def without_garbage_collection(
    function: Callable[[list[Array]], Array], arrays: list[Array]
) -> tuple[Array, list[Array]]:
    """Differentiate, while Python's search for garbage waits until the tape is empty again.

    A long tape is thousands of live objects, and would set off searches of the whole process that find nothing.
    """
    if not gc.isenabled():
        return plain(differentiate)(function, arrays)
    gc.disable()
    try:
        return plain(differentiate)(function, arrays)
    finally:
        gc.enable()


@replaces(copies_like)
def one_copy(arrays: list[Array], values: list[Array]) -> list[Array]:
    """Copy the values as views of one new array, which takes one call in place of one for each."""
    kinds = {(type(x), x.dtype) for x in arrays}
    if len(kinds) != 1:
        return plain(copies_like)(arrays, values)
    xp = array_module(arrays[0])
    dtype = arrays[0].dtype
    # `pieces_like` takes arrays by name, so their positions serve as names.
    named = {str(i): xp.asarray(value, dtype) for i, value in enumerate(values)}
    flat = flatten(named.values())
    return list(pieces_like(flat, named).values())


@replaces(write_back)
def write_back_at_once(flat: Array, arrays: dict[str, Array]) -> None:
    """On a GPU, copy to all the parameters with one kernel, since a launch for each costs more than the copying."""
    if on_gpu(flat) and all(x.dtype == flat.dtype and x.flags.c_contiguous for x in arrays.values()):
        gpu.write_back(flat, list(arrays.values()))
    else:
        plain(write_back)(flat, arrays)


@replaces(Optimizer.descend)
def blocked_descend(optimizer: Optimizer, lr: float, p: Array, g: Array) -> None:
    """Apply the optimiser's rule block by block, so that its several passes over the vectors stay in the cache."""
    with own_threads():
        vectors = p, clipped(g, optimizer.clip), *optimizer.state.values()

        def update(part: slice) -> None:
            optimizer.update(lr, *(vector[part] for vector in vectors))

        for_each(cut(len(p), len(vectors), p), update)
