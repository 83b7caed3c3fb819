"""NumPy's functions of each number alone, for traced arrays. In each backward, g is the upstream gradient."""

from collections.abc import Callable
from typing import Any

from minstats.core.activations import exp, log, tanh
from minstats.core.backend import Array, array_module
from minstats.core.dispatch import implements
from minstats.core.guards import elementwise, refuse
from minstats.core.op import namespace
from minstats.core.primitive import as_arrays, as_operands, primitive
from minstats.core.tape import Traced, add, array_of

# Arithmetic.


@implements("add")
@primitive
def plus(a: Array, b: Array) -> Any:
    return add(a, b), lambda g: g, lambda g: g


@implements("subtract")
@primitive
def minus(a: Array, b: Array) -> Any:
    return a - b, lambda g: g, lambda g: -g


@implements("negative")
@primitive
def negative(x: Array) -> Any:
    return -x, lambda g: -g


@implements("multiply")
@primitive
@elementwise
def times(a: Array, b: Array) -> Any:
    return a * b, lambda g: g * b, lambda g: g * a


@implements("divide", "true_divide")
@primitive
@elementwise
def over(a: Array, b: Array) -> Any:
    y = a / b
    return y, lambda g: g / b, lambda g: -g * y / b


@implements("square")
def square(x: Array) -> Array:
    return constant_power(x, 2)


@primitive
@elementwise
def constant_power(x: Array, k: Array) -> Any:
    """dy/dx = k x^(k - 1). The exponent is a constant, so its backward is None."""

    def backward(g: Array) -> Array:
        lowered = k - (k != 0)  # k - 1, but 0 stays 0: x^0 is flat, and 0 x^-1 would be NaN at x = 0.
        return g * k * x**lowered

    return x**k, backward, None


@implements("power", "pow")
def power(x: Array, k: Array) -> Array:
    """A root, such as x ** 0.5, has an infinite slope at 0. As in `sqrt`, that slope is taken as 0."""
    if isinstance(k, Traced):
        refuse("being an exponent")
    x, k = as_operands(x, k)
    if isinstance(k, int | float) and not 0 < k < 1:
        return constant_power(x, k)
    is_root_of_zero = (x == 0) & (k > 0) & (k < 1)
    return where(is_root_of_zero, 0, constant_power(x, k))


@implements("sqrt")
@primitive
@elementwise
def sqrt(x: Array) -> Any:
    """dy/dx = 1 / (2 y). At 0 the slope is taken as 0, as in `root`, so that a distance of 0 gives no NaN."""
    at_zero = array_of(x) == 0
    divisor = namespace(x).sqrt(x + at_zero)
    return divisor * ~at_zero, lambda g: g * ~at_zero / (2 * divisor)


@implements("abs", "absolute")
@primitive
@elementwise
def absolute(x: Array) -> Any:
    return abs(x), lambda g: g * array_module(x).sign(x)


@implements("sin")
@primitive
@elementwise
def sin(x: Array) -> Any:
    xp = namespace(x)
    return xp.sin(x), lambda g: g * xp.cos(x)


@implements("cos")
@primitive
@elementwise
def cos(x: Array) -> Any:
    xp = namespace(x)
    return xp.cos(x), lambda g: -g * xp.sin(x)


implements("exp")(exp)
implements("log")(log)
implements("tanh")(tanh)


# Choosing between values.


@primitive
def select(a: Array, b: Array, *, condition: Array) -> Any:
    where = namespace(a, b, condition).where
    return where(condition, a, b), lambda g: where(condition, g, 0), lambda g: where(condition, 0, g)


@implements("where")
def where(condition: Array, a: Array, b: Array) -> Array:
    condition, _, _ = as_arrays(condition, a, b)  # a and b only decide the backend.
    return select(a, b, condition=array_of(condition))


def share(g: Array, wins: Array, tied: Array) -> Array:
    """Give an operand all of g where it wins, and half of g where the two are tied."""
    return g * wins + g * tied / 2


@implements("maximum")
@primitive
def maximum(a: Array, b: Array) -> Any:
    return namespace(a, b).maximum(a, b), lambda g: share(g, a > b, a == b), lambda g: share(g, b > a, a == b)


@implements("minimum")
@primitive
def minimum(a: Array, b: Array) -> Any:
    return namespace(a, b).minimum(a, b), lambda g: share(g, a < b, a == b), lambda g: share(g, b < a, a == b)


@implements("clip")
def clip(x: Array, a_min: Array = None, a_max: Array = None, *, min: Array = None, max: Array = None) -> Array:
    """The slope is 1 strictly between the bounds. At a bound it is 0, as ReLU's is."""
    low = a_min if min is None else min
    high = a_max if max is None else max
    if low is None and high is None:
        return x.copy()
    if low is not None:
        x, low = as_operands(x, low)
        x = where((x <= low) | (low != low), low, x)  # Only NaN differs from itself. As in NumPy, it is passed on.
    if high is not None:
        x, high = as_operands(x, high)
        x = where((x >= high) | (high != high), high, x)
    return x


# Functions whose result does not follow small changes of the input. They give plain arrays.


def without_gradient(name: str) -> Callable[..., Array]:
    def call(*operands: Array, **settings: Any) -> Array:
        values = [array_of(x) for x in operands]
        if name in COMPARISONS:
            values = as_operands(*values)
        return getattr(namespace(*values), name)(*values, **settings)

    return call


COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
for name in (
    *COMPARISONS,
    "isfinite",
    "isnan",
    "sign",
    "argmax",
    "argmin",
    "argsort",
    "shape",
    "zeros_like",
    "ones_like",
):
    implements(name)(without_gradient(name))
