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
    is_usual = layer.activation is relu and type(linear) is Linear and linear.bias is not None
    if not is_usual or statistics.ndim != 3:
        return plain(StatsConv.global_branch)(layer, statistics)
    statistics = check_input(statistics, linear.weight, linear)
    return rectified_branch(statistics, linear.weight, linear.bias, layer.mix)


@Op
def rectified_branch(statistics: Array, weight: Array, bias: Array, mix: Array) -> Array:
    """Compute g = sum_s mix_s relu(W^T statistics_s + bias) for each set."""
    return mix @ relu(affine(statistics, weight, bias))


@rectified_branch.explicit
def rectified_branch_explicit(statistics: Array, weight: Array, bias: Array, mix: Array) -> tuple[Array, Backward]:
    rows = statistics.reshape(-1, len(weight))
    h = (rows @ weight).reshape(*statistics.shape[:2], -1)
    mix_on_backend = gpu.mix_rectified if on_gpu(h) else mix_rectified
    g, mix_backward = mix_on_backend(h, bias, mix)

    def backward(upstream: Array) -> tuple[Array, ...]:
        dh, dbias, dmix = mix_backward(upstream)
        dh = dh.reshape(len(rows), -1)
        dstatistics = (dh @ weight.T).reshape(statistics.shape)
        return dstatistics, rows.T @ dh, dbias, dmix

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
        dmix = (h @ upstream[..., None]).sum(axis=0)[:, 0]
        return dh, dbias, dmix

    return mix @ h, backward
