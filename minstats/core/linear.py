"""x @ W + b, for rows and for the points of sets."""

from minstats.core.backend import Array
from minstats.core.layout import Layout
from minstats.core.op import Op
from minstats.core.replacements import replaceable
from minstats.core.sets import Sets, sum_by_set
from minstats.core.tape import Backward


@replaceable
def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    """x @ W + b along the last axis of an array, or at every point of `Sets`."""
    if not isinstance(x, Sets):
        return affine(x, weight, bias)
    for_points = weight
    if x.shared is not None:
        # [x, g] @ W = x @ W_x + g @ W_g, and the second term is the same for all of a set's points: a bias.
        own = len(x.points)
        for_points = weight[:own]
        bias = affine(x.shared, weight[own:], bias)
    elif bias is not None:
        bias = bias * x.layout.xp.ones((len(x), 1), x.dtype)
    return x.holding(pointwise(x.points, for_points, bias, layout=x.layout))


@Op
def affine(x: Array, weight: Array, bias: Array | None) -> Array:
    """z = x W + b for x in rows."""
    rows = x.reshape(-1, len(weight))
    z = (rows @ weight).reshape(*x.shape[:-1], weight.shape[1])
    return z if bias is None else z + bias


@affine.explicit
def affine_explicit(x: Array, weight: Array, bias: Array | None) -> tuple[Array, Backward]:
    """With the upstream gradient G:    dx = G W^T,    dW = x^T G,    db = the sum of G's rows."""

    def backward(upstream: Array) -> tuple[Array, ...]:
        g = upstream.reshape(-1, weight.shape[1])
        dx = (g @ weight.T).reshape(x.shape)
        dweight = x.reshape(-1, len(weight)).T @ g
        return dx, dweight, g.sum(axis=0)

    return affine.definition(x, weight, bias), backward


@Op
def pointwise(x: Array, weight: Array, bias: Array | None, *, layout: Layout) -> Array:
    """z = W^T x + b for points x in columns, with one row of `bias` for each set."""
    z = weight.T @ x
    return z if bias is None else z + bias.T[:, layout.owner]


@pointwise.explicit
def pointwise_explicit(x: Array, weight: Array, bias: Array | None, *, layout: Layout) -> tuple[Array, Backward]:
    """The same, transposed:    dx = W G,    dW = x G^T,    db = the sum of G over the set's points."""
    z = pointwise.definition(x, weight, bias, layout=layout)
    return z, lambda g: (weight @ g, x @ g.T, sum_by_set(g, layout))
