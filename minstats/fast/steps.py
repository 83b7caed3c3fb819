"""Threads for a whole forward pass, gradient or optimiser step."""

from typing import Any

from minstats.core.backend import Array
from minstats.core.module import Module
from minstats.core.optimizers import Optimizer, clipped
from minstats.core.replacements import plain, replaces
from minstats.core.tape import differentiate
from minstats.fast.blocks import cut
from minstats.fast.threads import for_each, own_threads

replaces(differentiate)(own_threads()(plain(differentiate)))


@replaces(Module.__call__)
def threaded_call(module: Module, x: Any, training: bool = False, rng: Any = None) -> Any:
    with own_threads():
        return module.forward(x, training, rng)


@replaces(Optimizer.descend)
def blocked_descend(optimizer: Optimizer, lr: float, p: Array, g: Array) -> None:
    with own_threads():
        vectors = p, g if optimizer.clip is None else clipped(g, optimizer.clip), *optimizer.state.values()
        for_each(cut(len(p), len(vectors), p), lambda part: optimizer.update(lr, *(x[part] for x in vectors)))
