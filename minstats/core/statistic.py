"""What a statistic is, the built-in ones by name, and how a user's function becomes one."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.moments import mean, mean_explicit, moment, moment_explicit, total, total_explicit
from minstats.core.op import Op, untraced
from minstats.core.order import quantile, quantile_explicit
from minstats.errors import MinstatsError

NINE = ("mean", "moment2", "moment3", "moment4", "moment5", "moment6", "max", "min", "median")
HIGHEST_MOMENT = 100  # Long before this, float32 overflows on ordinary data.


class Statistic(Op):
    """An op from one (n, C) set to C numbers, each from its own channel alone.

    Parameters
    ----------
    definition : callable
        The function of one set.
    name : str, optional
        Its name in messages and model files. By default it is the function's own.
    constant : float, optional
        What it gives for a channel whose points all equal g, as a multiple of g: 1 for a location such as the mean, and
        0 for a dispersion. Declaring it lets the default engine skip a net's shared channels.

    Examples
    --------
    >>> spread = ms.Statistic(lambda x: x.max(axis=0) - x.min(axis=0), "spread", constant=0)
    >>> ms.statistics([np.array([[4.0], [1.0], [2.0], [9.0]])], spread).tolist()
    [[[8.0]]]
    """

    def __init__(
        self, definition: Callable[[Array], Array], name: str | None = None, constant: float | None = None
    ) -> None:
        super().__init__(definition, name)
        self.constant = constant

    def __call__(self, *inputs: Array, **settings: Any) -> Array:
        if isinstance(self, BUILT_IN):
            return super().__call__(*inputs, **settings)
        # Other statistics share the points and the upstream gradient, so a user's gets copies of both.
        # Multiplying by 1 makes them on every engine: it copies a value, and in the backward pass its gradient.
        value = super().__call__(*(x * 1 for x in inputs), **settings)
        return value * 1


class Moment(Statistic):
    def __init__(self, k: int) -> None:
        if k == 1:
            super().__init__(mean, constant=1)
            self.explicit(mean_explicit)
        else:
            super().__init__(partial(moment, k=k), f"moment{k}", constant=0)
            self.explicit(partial(moment_explicit, k=k))
        self.k = k


class Quantile(Statistic):
    def __init__(self, q: float) -> None:
        name = {0.0: "min", 0.5: "median", 1.0: "max"}.get(q, f"quantile{np.format_float_positional(q)}")
        super().__init__(partial(quantile, q=q), name, constant=1)
        self.explicit(partial(quantile_explicit, q=q))
        self.q = q


class Sum(Statistic):
    """n times the mean. On a constant channel it is n * g, so it has no `constant`."""

    def __init__(self) -> None:
        super().__init__(total, "sum")
        self.explicit(total_explicit)


BUILT_IN = (Moment, Quantile, Sum)


@cache
def statistic_named(name: str) -> Statistic:
    spelled = {"mean": "moment1", "min": "quantile0", "median": "quantile0.5", "max": "quantile1"}.get(name, name)
    if spelled == "sum":
        return Sum()
    if re.fullmatch(r"moment[1-9]\d*", spelled):
        k = int(spelled.removeprefix("moment"))
        if k <= HIGHEST_MOMENT:
            return Moment(k)
    if re.fullmatch(r"quantile(0(\.\d+)?|1(\.0)?)", spelled):
        return Quantile(float(spelled.removeprefix("quantile")))
    raise MinstatsError(
        f"unknown statistic {name!r}: choose from mean, moment2 to moment{HIGHEST_MOMENT}, max, min, median, sum, "
        "and quantile0.25 or any other from 0 to 1"
    )


def as_statistics(choice: Any) -> tuple[Statistic, ...]:
    """Statistics from names (in a list, or in one string with commas), functions, or None for the nine."""
    if choice is None:
        choice = NINE
    if isinstance(choice, str):
        choice = [name.strip() for name in choice.split(",")]
    if not isinstance(choice, Iterable):
        choice = [choice]
    statistics = tuple(statistic_named(each) if isinstance(each, str) else _checked(each) for each in choice)
    if not statistics:
        raise MinstatsError("choose at least one statistic")
    return statistics


def _checked(function: Any) -> Statistic:
    """Make a user's function a statistic, after checking on a small set that it treats each channel alone.

    The default engine passes several sets as one with more channels, so mixing channels would mix sets.
    """
    if isinstance(function, BUILT_IN):
        return function
    if not callable(function):
        raise MinstatsError(f"a statistic is a name or a function, not {function!r}")
    statistic = function if isinstance(function, Statistic) else Statistic(function, getattr(function, "name", None))
    points = 7
    channels = 3
    x = np.random.default_rng(0).uniform(0.5, 1.5, (points, channels))
    together = statistic.definition(x.copy())
    if np.shape(together) != (channels,):
        raise MinstatsError(
            f"statistic {statistic.name} must turn (n, C) into (C,), but {x.shape} gave {np.shape(together)}"
        )
    apart = np.concatenate([statistic.definition(x[:, [channel]]) for channel in range(channels)])
    if not np.allclose(together, apart, rtol=1e-4, atol=1e-6, equal_nan=True):
        raise MinstatsError(f"statistic {statistic.name} mixes channels: take every mean, sum or max along axis=0")
    return statistic


def root(x: Array, k: int = 2) -> Array:
    """Return the k-th root of abs(x), with the sign of x. At 0, where the true slope is infinite, its slope is 0.

    Parameters
    ----------
    x : array
        The numbers, in any shape.
    k : int
        2 gives the square root, and 3 the cube root.

    Examples
    --------
    >>> ms.root(np.array([-4.0, 0.0, 9.0])).tolist()
    [-2.0, 0.0, 3.0]
    """
    plain = untraced(x)
    sign = (plain > 0).astype(plain.dtype) - (plain < 0)
    magnitude = x * sign + (plain == 0)  # 1 stands in for 0, so that the slope is finite. The sign of 0 cancels it.
    return sign * magnitude ** (1 / k)
