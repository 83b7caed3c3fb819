"""The global branch of a StatsConv as one op. Its arrays are small, so each op costs more than its arithmetic."""

from minstats.core.activations import relu
from minstats.core.backend import Array, on_gpu
from minstats.core.layers import Linear, check_input
from minstats.core.linear import affine
from minstats.core.op import Op
from minstats.core.replacements import plain, replaces
from minstats.core.statsconv import StatsConv
from minstats.core.tape import Backward
from minstats.fast import gpu
from minstats.fast.elementwise import rectify


@replaces(StatsConv.global_branch)
def global_branch_as_one_op(layer: StatsConv, statistics: Array) -> Array:
    linear = layer.per_set
    if layer.activation is not relu or type(linear) is not Linear or linear.bias is None or statistics.ndim != 3:
        return plain(StatsConv.global_branch)(layer, statistics)
    return rectified_branch(check_input(statistics, linear.weight, linear), linear.weight, linear.bias, layer.mix)


@Op
def rectified_branch(statistics: Array, weight: Array, bias: Array, mix: Array) -> Array:
    return mix @ relu(affine(statistics, weight, bias))


@rectified_branch.explicit
def rectified_branch_explicit(statistics: Array, weight: Array, bias: Array, mix: Array) -> tuple[Array, Backward]:
    rows = statistics.reshape(-1, len(weight))
    h = (rows @ weight).reshape(*statistics.shape[:2], -1)
    g, to_h = (gpu.mix_rectified if on_gpu(h) else mix_rectified)(h, bias, mix)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dh, dbias, dmix = to_h(upstream)
        dh = dh.reshape(len(rows), -1)
        return (dh @ weight.T).reshape(statistics.shape), rows.T @ dh, dbias, dmix

    return g, backward


def mix_rectified(h: Array, bias: Array, mix: Array) -> tuple[Array, Backward]:
    """g = sum_s mix_s relu(h_s + bias), for h (sets, statistics, width), which it overwrites."""
    h += bias
    rectify(h, h)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dh = (h > 0).astype(h.dtype)
        dh *= upstream[:, None]
        dbias = (mix @ dh).sum(axis=0)
        dh *= mix[:, None]
        return dh, dbias, (h @ upstream[..., None]).sum(axis=0)[:, 0]

    return mix @ h, backward
