"""The softmax loss and its gradient in one pass."""

from minstats.core.backend import Array, array_module
from minstats.core.losses import softmax_loss_explicit, target_score
from minstats.core.replacements import replaces
from minstats.core.tape import Backward
from minstats.fast.blocks import cut
from minstats.fast.buffers import empty
from minstats.fast.threads import for_each


@replaces(softmax_loss_explicit)
def blocked_softmax_loss(z: Array, *, labels: Array, smoothing: float) -> tuple[Array, Backward]:
    """Compute the loss, and keep softmax(z) - t from it, so that the backward takes no second exponential."""
    xp = array_module(z)
    classes, n = z.shape
    error = empty(z.shape, z)  # softmax(z) - t, where t is the smoothed one-hot label.

    def forward(columns: slice) -> Array:
        scores = z[:, columns]
        true_classes = labels[columns]
        shifted = xp.subtract(scores, scores.max(axis=0), out=error[:, columns])
        target = target_score(shifted, true_classes, smoothing)
        p = xp.exp(shifted, out=shifted)
        normalizer = p.sum(axis=0)
        p /= normalizer
        p -= smoothing / classes
        p[true_classes, xp.arange(p.shape[1])] -= 1 - smoothing
        return (xp.log(normalizer) - target).sum()

    def backward(upstream: Array) -> Array:
        return xp.multiply(error, upstream / n, out=error)  # The tape plays a backward only once.

    losses = for_each(cut(n, classes, z), forward)
    return sum(losses) / n, backward
