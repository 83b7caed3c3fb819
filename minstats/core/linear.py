"""x @ W + b, for rows and for the points of sets."""

from minstats.core.backend import Array, array_module
from minstats.core.layout import Layout
from minstats.core.op import Op
from minstats.core.sets import Sets
from minstats.core.tape import Backward
from minstats.core.tuning.blocks import add_to_sets, set_totals, stretches
from minstats.core.tuning.buffers import empty
from minstats.core.tuning.threads import for_each


def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    """x @ W + b along the last axis of an array, or at every point of `Sets`."""
    if not isinstance(x, Sets):
        rows = x.reshape(-1, x.shape[-1]) @ weight
        return (rows if bias is None else rows + bias).reshape(*x.shape[:-1], weight.shape[1])
    if x.shared is not None:
        # [x, g] @ W = x @ W_x + g @ W_g, and the second term is the same for all of a set's points: a bias.
        own = len(x.points)
        weight, bias = weight[:own], linear(x.shared, weight[own:], bias)
    elif bias is not None:
        bias = bias * x.layout.xp.ones((len(x), 1), x.dtype)
    return x.holding(pointwise(x.points, weight, bias, layout=x.layout))


@Op
def pointwise(x: Array, weight: Array, bias: Array | None, *, layout: Layout) -> Array:
    """z = W^T x + b for points x in columns, with one row of `bias` for each set."""
    z = weight.T @ x
    return z if bias is None else z + bias.T[:, layout.owner]


@pointwise.explicit
def pointwise_explicit(x: Array, weight: Array, bias: Array | None, *, layout: Layout) -> tuple[Array, Backward]:
    """z_op = sum_c W_co x_cp + b_o, so with the upstream gradient G:

    dx = W G,    dW = x G^T,    db = the sum of G over the set's points.
    """
    xp, blocks = array_module(x), stretches(layout, max(weight.shape))
    z = empty((weight.shape[1], x.shape[1]), x)

    def forward(block: tuple[slice, Layout]) -> None:
        sets, inner = block
        columns = layout.columns(sets)
        xp.matmul(weight.T, x[:, columns], out=z[:, columns])
        if bias is not None:
            add_to_sets(z[:, columns], inner, bias[sets])

    def backward(upstream: Array) -> tuple[Array, ...]:
        dx = empty(x.shape, x)

        def gradients(block: tuple[slice, Layout]) -> tuple[Array, Array]:
            sets, inner = block
            columns = layout.columns(sets)
            g = upstream[:, columns]
            xp.matmul(weight, g, out=dx[:, columns])
            return x[:, columns] @ g.T, None if bias is None else set_totals(g, inner)

        dw, db = zip(*for_each(blocks, gradients), strict=True)
        return dx, sum(dw[1:], dw[0]), lambda: xp.concatenate(db)

    for_each(blocks, forward)
    return z, backward
