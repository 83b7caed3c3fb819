"""Softmax, and losses. A loss is a mean: over the rows of an array, or over all the points of `Sets`."""

import math
from typing import Any

from minstats.core.activations import sigmoid
from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.guards import elementwise
from minstats.core.op import Op, namespace, untraced
from minstats.core.primitive import primitive
from minstats.core.sets import Sets, as_array, concatenate
from minstats.core.tape import Backward, array_of, is_traced
from minstats.errors import MinstatsError


def as_rows(output: Array, targets: Array) -> tuple[Array, Array]:
    """Return a row of output for each set or point, and its target. For `Sets`, targets may come set by set."""
    if isinstance(output, Sets):
        if isinstance(targets, list | tuple):
            check_sizes([len(each) for each in targets], output)
            targets = concatenate(targets)
        elif isinstance(targets, Sets):
            check_sizes(targets.sizes.tolist(), output)
            targets = targets.broadcast().points.T
        output = output.broadcast().points.T
    return output, as_array(targets)


def check_sizes(target_counts: list[int], output: Sets) -> None:
    if target_counts != output.sizes.tolist():
        raise MinstatsError("each set needs one target for each of its points")


@Op
def softmax(scores: Array, *, axis: int = -1) -> Array:
    """Turn scores into probabilities. Subtracting the largest changes nothing, and keeps exp from overflowing.

    Parameters
    ----------
    scores : array
        Any real numbers.
    axis : int
        The axis along which the probabilities sum to 1.

    Examples
    --------
    >>> ms.softmax(np.array([1000.0, 1000.0])).tolist()
    [0.5, 0.5]
    """
    e = namespace(scores).exp(scores - untraced(scores).max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


@softmax.explicit
def softmax_explicit(scores: Array, *, axis: int = -1) -> tuple[Array, Backward]:
    """dp_j/dz_i = p_j ([i = j] - p_i), so dz = p (g - sum(g p))."""
    p = softmax.definition(scores, axis=axis)
    return p, lambda g: p * (g - (g * p).sum(axis=axis, keepdims=True))


def set_softmax(x: Sets) -> Sets:
    """Take the softmax over the points of each set, channel by channel.

    Parameters
    ----------
    x : Sets
        The scores. They become weights that sum to 1 within each set.

    Examples
    --------
    >>> ms.set_softmax(ms.Sets.of([np.ones((1, 1)), np.ones((2, 1))])).points.tolist()
    [[1.0, 0.5, 0.5]]
    """
    return Sets.of([softmax(cloud, axis=0) for cloud in x.clouds()])


def cross_entropy(scores: Array, labels: Array, smoothing: float = 0.0) -> Array:
    """The loss for choosing one class: the mean of -log softmax(scores)[label].

    Parameters
    ----------
    scores : array or Sets
        Shaped (sets, classes) or (sets, points, classes). `Sets` have a channel for each class.
    labels : array of int
        The true class of each set or point, counted from 0. For `Sets` it may be a list with an array for each set.
    smoothing : float
        The share of each label that is spread over all the classes.

    Examples
    --------
    >>> round(float(ms.cross_entropy(np.zeros((3, 2)), [0, 1, 1])), 3)  # log(2)
    0.693
    """
    if not 0 <= smoothing <= 1:
        raise MinstatsError(f"smoothing is a share of each label, from 0 to 1, not {smoothing}")
    scores, labels = as_rows(scores, labels)
    if scores.ndim > 2:  # A row for each point of each set.
        shape = scores.shape[:-1]
        if labels.ndim > 1 and labels.shape not in (shape, (*shape, 1)):
            raise MinstatsError(f"scores shaped {scores.shape} need labels shaped {shape}")
        scores = scores.reshape(-1, scores.shape[-1])
    count, classes = scores.shape
    if labels.size != count or labels.dtype.kind not in "iu":
        raise MinstatsError(f"cross_entropy needs {count} whole-number labels, not {labels.size} of {labels.dtype}")
    if not on_gpu(labels) and not 0 <= labels.min() <= labels.max() < classes:  # A GPU would have to be waited for.
        raise MinstatsError(f"labels must lie in 0 to {classes - 1}, but span {labels.min()} to {labels.max()}")
    labels = array_module(array_of(scores)).asarray(labels.reshape(-1))
    return softmax_loss(scores.T, labels=labels, smoothing=smoothing)


def target_score(z: Array, labels: Array, smoothing: float) -> Array:
    """Return sum_k t_k z_k for scores z (classes, n), where t is the smoothed one-hot label.

    Without smoothing, the other classes may be ruled out with a score of -inf.
    """
    true = z[labels, array_module(labels).arange(len(labels))]
    if not smoothing:
        return true
    return (1 - smoothing) * true + smoothing / len(z) * z.sum(axis=0)


@Op
def softmax_loss(z: Array, *, labels: Array, smoothing: float) -> Array:
    """For scores z (classes, n): loss = log sum_k e^(z_k) - sum_k t_k z_k, t being the smoothed one-hot label."""
    xp = namespace(z)
    n = z.shape[1]
    z = z - untraced(z).max(axis=0)
    log_normalizer = xp.log(xp.exp(z).sum(axis=0))
    return (log_normalizer - target_score(z, labels, smoothing)).sum() / n


@softmax_loss.explicit
def softmax_loss_explicit(z: Array, *, labels: Array, smoothing: float) -> tuple[Array, Backward]:
    """The slope of log sum e^z is softmax(z), so dz = (softmax(z) - t) / n."""
    classes, n = z.shape
    one_hot = (array_module(z).arange(classes)[:, None] == labels).astype(z.dtype)
    t = (1 - smoothing) * one_hot + smoothing / classes
    loss = softmax_loss.definition(z, labels=labels, smoothing=smoothing)
    return loss, lambda g: g * (softmax.definition(z, axis=0) - t) / n


def targets_like(output: Array, targets: Array) -> Array:
    """Return the targets as floats in the output's shape and dtype, and on its backend. They are never broadcast."""
    squeezed_targets = [n for n in targets.shape if n != 1]
    squeezed_output = [n for n in output.shape if n != 1]
    if squeezed_targets != squeezed_output:
        raise MinstatsError(f"an output shaped {output.shape} cannot be compared with targets shaped {targets.shape}")
    dtype = output.dtype if output.dtype.kind == "f" else "float64"
    if is_traced(targets):  # Traced targets get a gradient too.
        return targets.astype(dtype).reshape(output.shape)
    return array_module(array_of(output)).asarray(targets, dtype).reshape(output.shape)


def mean_squared_error(output: Array, targets: Array) -> Array:
    """The loss for numbers: the mean of (output - targets)^2.

    Its gradient, 2 (output - targets) / n, comes from the tape's own arithmetic.

    Parameters
    ----------
    output : array or Sets
        The net's output.
    targets : array or Sets
        The true value of each number in the output. They may be traced too, as when two outputs should agree.

    Examples
    --------
    >>> float(ms.mean_squared_error(np.array([1.0, 3.0]), [1, 1]))
    2.0
    """
    output, targets = as_rows(output, targets)
    error = output - targets_like(output, targets)
    return (error * error).sum() / error.size


def are_probabilities(values: Array) -> bool:
    """Tell whether these are numbers from 0 to 1. On a GPU only their type is checked, to save waiting for it."""
    if values.dtype.kind not in "biuf":
        return False
    return on_gpu(values) or bool(0 <= values.min() <= values.max() <= 1)


def binary_cross_entropy(scores: Array, targets: Array) -> Array:
    """The loss for answers of yes or no: the mean of -t log(p) - (1 - t) log(1 - p), with p = sigmoid(scores).

    Parameters
    ----------
    scores : array or Sets
        The net's output, before any sigmoid. The loss stays finite however large they are.
    targets : array
        The true answer t for each score: 0, 1, or a probability between them.

    Examples
    --------
    >>> float(ms.binary_cross_entropy(np.array([1000.0, 1000.0]), [1, 0]))
    500.0
    """
    scores, targets = as_rows(scores, targets)
    if not are_probabilities(array_of(targets)):
        raise MinstatsError("binary_cross_entropy needs targets between 0 and 1")
    z = scores if scores.dtype.kind == "f" else scores.astype("float64")
    return logistic_loss(z, targets_like(z, targets)).mean()


@primitive
@elementwise
def logistic_loss(z: Array, t: Array) -> Any:
    """-log(p) = log(1 + e^-z) and -log(1 - p) = log(1 + e^z), which logaddexp finds without overflow.

    dz = p - t,    dt = -z.
    """
    xp = namespace(z, t)
    is_certain = abs(array_of(z)) == math.inf
    is_right = (array_of(z) > 0) == array_of(t)
    is_certain_and_right = is_certain & is_right
    finite = xp.where(is_certain_and_right, 0, z)  # Such an answer costs nothing, where the formula has 0 * inf.
    loss = t * xp.logaddexp(0, -finite) + (1 - t) * xp.logaddexp(0, finite)
    return xp.where(is_certain_and_right, 0, loss), lambda g: g * (sigmoid(z) - t), lambda g: -g * z
