"""How a call of a module reaches its `forward`, and how inner layers inherit `training` and the generator."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from inspect import Parameter, signature
from typing import Any

import numpy as np

from minstats.core.backend import is_array
from minstats.errors import MinstatsError

# These are context variables, so that they reach no later call and no other thread.
# The module whose `forward` is running, with its `training` and `rng`:
enclosing: ContextVar[tuple[Any, bool, Any]] = ContextVar("enclosing", default=(None, False, None))
# The ids of the parts of the net whose gradient is being taken:
differentiated: ContextVar[frozenset[int]] = ContextVar("differentiated", default=frozenset())


def call_forward(module: Any, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Run module.forward(*inputs, **options). A `training` or `rng` that is left out is the enclosing module's."""
    positional, keywords = parameter_names(type(module).forward)
    by_position = dict(zip(positional, inputs, strict=False))  # A call may leave out the last parameters.
    given = by_position | options
    caller, training, rng = enclosing.get()
    check_is_held(module, caller)
    if given.get("training") is not None:
        training = checked_training(given["training"], module)
    if given.get("rng") is not None:
        rng = given["rng"]

    arguments = list(inputs)
    for name, value in (("training", training), ("rng", rng)):
        if name in positional[: len(inputs)]:  # The call gave it by position, perhaps as None.
            arguments[positional.index(name)] = value
        elif name in keywords:
            options[name] = value
        else:  # Only the inner layers need it.
            options.pop(name, None)

    token = enclosing.set((module, training, rng))
    try:
        return module.forward(*arguments, **options)
    finally:
        enclosing.reset(token)


@lru_cache(maxsize=256)
def parameter_names(forward: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """Return the names of the parameters that a `forward` takes by position, and of those it takes by keyword."""
    _self, *parameters = signature(forward).parameters.values()
    # The kinds are ordered, and only POSITIONAL_ONLY comes before this one.
    positional = [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    keywords = [each.name for each in parameters]
    if any(each.kind is Parameter.VAR_KEYWORD for each in parameters):
        keywords += ["training", "rng"]
    return positional, keywords


def checked_training(training: Any, module: Any) -> bool:
    """Return `training` as a bool. Unchecked, a second input that `forward` does not take would be read as it."""
    if not isinstance(training, int | np.bool_ | np.integer):
        raise MinstatsError(
            f"{type(module).__name__} was given a {type(training).__name__} where it takes training=True or False. "
            "A module takes the inputs that its forward names"
        )
    return bool(training)


def check_is_held(module: Any, caller: Any) -> None:
    """Refuse a layer that the net calls but does not hold, since it would be neither trained nor saved."""
    parts = differentiated.get()
    if id(module) in parts or id(caller) not in parts:
        return
    if any(map(is_array, module.parameters().values())):  # A copy made in `forward` has only traced ones.
        raise MinstatsError(
            f"{type(caller).__name__} calls a {type(module).__name__} that is no part of the net, and so would not be "
            "trained. Set it as an attribute in __init__, alone or in a list, tuple or dict. "
            "To leave it untrained, name that attribute in buffers"
        )
