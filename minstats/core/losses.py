"""Softmax, and losses. A loss is a mean: over the rows of an array, or over all the points of `Sets`."""

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.op import Op, namespace, untraced
from minstats.core.sets import Sets
from minstats.core.tape import Backward
from minstats.errors import MinstatsError


def as_rows(output: Array, targets: Array) -> tuple[Array, Array]:
    """A row of output for each set or point, beside its target. For `Sets`, targets may come set by set."""
    if isinstance(output, Sets):
        if isinstance(targets, list | tuple):
            if [len(each) for each in targets] != output.sizes.tolist():
                raise MinstatsError("each set needs one target for each of its points")
            targets = array_module(targets[0]).concatenate(targets)
        output = output.broadcast().points.T
    return output, targets if on_gpu(targets) else np.asarray(targets)


@Op
def softmax(scores: Array, *, axis: int = -1) -> Array:
    """Probabilities from scores. Subtracting the largest changes nothing, and keeps exp from overflowing."""
    e = namespace(scores).exp(scores - untraced(scores).max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


@softmax.explicit
def softmax_explicit(scores: Array, *, axis: int = -1) -> tuple[Array, Backward]:
    """dp_j/dz_i = p_j ([i = j] - p_i), so dz = p (g - sum(g p))."""
    p = softmax.definition(scores, axis=axis)
    return p, lambda g: p * (g - (g * p).sum(axis=axis, keepdims=True))


def set_softmax(x: Sets) -> Sets:
    """The softmax over the points of each set, channel by channel: weights that sum to 1 within a set."""
    return Sets.of([softmax(cloud, axis=0) for cloud in x.clouds()])


def cross_entropy(scores: Array, labels: Array, smoothing: float = 0.0) -> Array:
    """The mean of -log softmax(scores)[label]. Smoothing spreads that share of each label over all classes."""
    scores, labels = as_rows(scores, labels)
    count, classes = scores.shape
    if labels.size != count or labels.dtype.kind not in "iu":
        raise MinstatsError(f"cross_entropy needs {count} whole-number labels, not {labels.size} of {labels.dtype}")
    if not on_gpu(labels) and not 0 <= labels.min() <= labels.max() < classes:  # A GPU would have to be waited for.
        raise MinstatsError(f"labels must lie in 0 to {classes - 1}, but span {labels.min()} to {labels.max()}")
    labels = array_module(untraced(scores)).asarray(labels.reshape(-1))
    return softmax_loss(scores.T, labels=labels, smoothing=smoothing)


def target_score(z: Array, labels: Array, smoothing: float) -> Array:
    """sum_k t_k z_k. Without smoothing, the other classes may be ruled out with a score of -inf."""
    true = z[labels, array_module(labels).arange(len(labels))]
    return (1 - smoothing) * true + smoothing / len(z) * z.sum(axis=0) if smoothing else true


@Op
def softmax_loss(z: Array, *, labels: Array, smoothing: float) -> Array:
    """For scores z (classes, n): loss = log sum_k e^(z_k) - sum_k t_k z_k, t being the smoothed one-hot label."""
    xp, n = namespace(z), z.shape[1]
    z = z - untraced(z).max(axis=0)
    return (xp.log(xp.exp(z).sum(axis=0)) - target_score(z, labels, smoothing)).sum() / n


@softmax_loss.explicit
def softmax_loss_explicit(z: Array, *, labels: Array, smoothing: float) -> tuple[Array, Backward]:
    """The slope of log sum e^z is softmax(z), so dz = (softmax(z) - t) / n."""
    classes, n = z.shape
    one_hot = (array_module(z).arange(classes)[:, None] == labels).astype(z.dtype)
    t = (1 - smoothing) * one_hot + smoothing / classes
    loss = softmax_loss.definition(z, labels=labels, smoothing=smoothing)
    return loss, lambda g: g * (softmax.definition(z, axis=0) - t) / n


def mean_squared_error(output: Array, targets: Array) -> Array:
    """The mean of (output - targets)^2. Its gradient, 2 (output - targets) / n, is the tape's own arithmetic."""
    output, targets = as_rows(output, targets)
    if [n for n in targets.shape if n != 1] != [n for n in output.shape if n != 1]:  # Never broadcast them.
        raise MinstatsError(f"an output shaped {output.shape} cannot be compared with targets shaped {targets.shape}")
    error = output - array_module(untraced(output)).asarray(targets, output.dtype).reshape(output.shape)
    return (error * error).sum() / error.size
