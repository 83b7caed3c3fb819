"""Activations, exp and log. Each acts on every number alone, so its gradient is upstream * slope."""

import math
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module
from minstats.core.guards import elementwise
from minstats.core.op import Op, namespace, untraced
from minstats.core.tape import Backward
from minstats.errors import MinstatsError

LEAK = 0.01


@Op
def relu(x: Array) -> Array:
    """Return max(x, 0). Its slope at 0 is taken as 0.

    Parameters
    ----------
    x : array
        The numbers, in any shape.

    Examples
    --------
    >>> ms.relu(np.array([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return namespace(x).where(untraced(x) <= 0, 0, x)


@relu.explicit
def relu_explicit(x: Array) -> tuple[Array, Backward]:
    return relu.definition(x), lambda upstream: upstream * (x > 0)


def leaky_slope(x: Array) -> Array:
    return (x > 0).astype(x.dtype).clip(LEAK, 1)


@Op
def leaky_relu(x: Array) -> Array:
    """Return x above 0, and 0.01 x below.

    Parameters
    ----------
    x : array
        The numbers, in any shape.

    Examples
    --------
    >>> ms.leaky_relu(np.array([-1.0, 2.0])).tolist()
    [-0.01, 2.0]
    """
    return x * leaky_slope(untraced(x))


@leaky_relu.explicit
def leaky_relu_explicit(x: Array) -> tuple[Array, Backward]:
    slope = leaky_slope(x)
    return x * slope, lambda upstream: upstream * slope


@Op
def tanh(x: Array) -> Array:
    """Return the hyperbolic tangent, which lies between -1 and 1.

    Parameters
    ----------
    x : array
        The numbers, in any shape.

    Examples
    --------
    >>> ms.tanh(np.array([0.0, 50.0])).tolist()
    [0.0, 1.0]
    """
    return namespace(x).tanh(x)


@tanh.explicit
@elementwise
def tanh_explicit(x: Array) -> tuple[Array, Backward]:
    """dy/dx = 1 - y^2."""
    y = tanh.definition(x)
    return y, lambda upstream: upstream * (1 - y * y)


@Op
def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + e^-x). Below 0 it is written as e^x / (1 + e^x), so that nothing overflows.

    Parameters
    ----------
    x : array
        The numbers, in any shape.

    Examples
    --------
    >>> ms.sigmoid(np.array([-1000.0, 0.0])).tolist()
    [0.0, 0.5]
    """
    xp = namespace(x)
    is_negative = untraced(x) < 0
    e = xp.exp(xp.where(is_negative, x, -x))
    return xp.where(is_negative, e, 1) / (1 + e)


@sigmoid.explicit
@elementwise
def sigmoid_explicit(x: Array) -> tuple[Array, Backward]:
    """dy/dx = y (1 - y), and 1 - y = sigmoid(-x) keeps its digits where y is near 1."""
    y = sigmoid.definition(x)
    return y, lambda upstream: upstream * y * sigmoid.definition(-x)


# GELU uses t = tanh(a (x + b x^3)), with these values of a and b (Hendrycks and Gimpel, 2016).
GELU_A = math.sqrt(2 / math.pi)
GELU_B = 0.044715
GELU_LIMIT = 10  # Beyond this, t is exactly 1 or -1. Stopping there keeps x^3 from overflowing.


@Op
def gelu(x: Array) -> Array:
    """Return the usual approximation of x P(N(0, 1) < x): x (1 + t) / 2, with t = tanh(a (x + b x^3)).

    Parameters
    ----------
    x : array
        The numbers, in any shape.

    Examples
    --------
    >>> ms.gelu(np.array([-1.0, 1.0])).round(2).tolist()
    [-0.16, 0.84]
    """
    xp = namespace(x)
    c = xp.clip(x, -GELU_LIMIT, GELU_LIMIT)
    t = xp.tanh(GELU_A * (c + GELU_B * c * c * c))
    return xp.maximum(x, -GELU_LIMIT) * ((1 + t) / 2)


@gelu.explicit
@elementwise
def gelu_explicit(x: Array) -> tuple[Array, Backward]:
    """By the product rule, dy/dx = (1 + t) / 2 + x (1 - t^2) a (1 + 3 b x^2) / 2."""

    def backward(upstream: Array) -> Array:
        c = x.clip(-GELU_LIMIT, GELU_LIMIT)
        t = array_module(x).tanh(GELU_A * (c + GELU_B * c * c * c))
        twice_the_slope = 1 + t + c * (1 - t * t) * GELU_A * (1 + 3 * GELU_B * c * c)
        return upstream * twice_the_slope / 2

    return gelu.definition(x), backward


@Op
def identity(x: Array) -> Array:
    return x


@identity.explicit
def identity_explicit(x: Array) -> tuple[Array, Backward]:
    return x, lambda upstream: upstream


@Op
def exp(x: Array) -> Array:
    """Return e^x.

    Parameters
    ----------
    x : array
        The numbers, in any shape.

    Examples
    --------
    >>> ms.exp(np.zeros(1)).tolist()
    [1.0]
    """
    return namespace(x).exp(x)


@exp.explicit
@elementwise
def exp_explicit(x: Array) -> tuple[Array, Backward]:
    """dy/dx = y."""
    y = exp.definition(x)
    return y, lambda upstream: upstream * y


@Op
def log(x: Array) -> Array:
    """Return the natural logarithm.

    Parameters
    ----------
    x : array
        The numbers, in any shape.

    Examples
    --------
    >>> ms.log(np.ones(1)).tolist()
    [0.0]
    """
    return namespace(x).log(x)


@log.explicit
@elementwise
def log_explicit(x: Array) -> tuple[Array, Backward]:
    """dy/dx = 1 / x."""
    return log.definition(x), lambda upstream: upstream / x


ACTIVATIONS = {op.name: op for op in (relu, leaky_relu, tanh, sigmoid, gelu, identity)}


def as_activation(choice: Any) -> Op:
    """Make an activation from its name, an op, a plain function, or None for none."""
    if callable(choice):
        if choice not in ACTIVATIONS.values():
            x = np.linspace(0.5, 1.5, 6).reshape(2, 3)
            among_others = choice(x)[:1, :1]
            alone = choice(x[:1, :1])
            if not np.allclose(among_others, alone, equal_nan=True):  # It would mix points and sets.
                raise MinstatsError("an activation must act on each number alone")
        return choice if isinstance(choice, Op) else Op(choice)
    name = choice or "identity"
    if name not in ACTIVATIONS:
        raise MinstatsError(f"unknown activation {choice!r}: choose from {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]
