"""Layers and nets. They only call ops, so the tape finds their gradients, and they need no backward of their own.

Each takes its parameters as a dict, `params`, which a function in parameters.py makes. part(params, "first") picks out
the parameters of the layer that is named "first".
"""

from .layers import add, batch_norm, beside, linear, mix, relu
from .parameters import part
from .pooling import nine_statistics


def dense(params, x, training):
    """A linear layer. If it has a BatchNorm's parameters too, a BatchNorm follows it."""
    x = linear(x, params["W"], params["b"])
    if "scale" not in params:
        return x
    return batch_norm(x, params["scale"], params["shift"], params["running"], training=training)


def global_branch(params, x):
    """Lesson 6. summary = sum_j w_j relu(s_j W + b), where s_j is statistic j of x.

    x is shaped (sets, n, C), and the summary (sets, outputs). `params` has "W", "b" and "w".
    """
    return mix(relu(linear(nine_statistics(x), params["W"], params["b"])), params["w"])


def statsconv(params, x, training):
    """Lesson 6. beside(relu(dense(x)), global_branch(x)). The two parts of `params` are "point" and "global"."""
    return beside(relu(dense(part(params, "point"), x, training)), global_branch(part(params, "global"), x))


def residual_block(params, x, training):
    """Lesson 7. relu(x + dense(statsconv(x))). The two parts of `params` are "conv" and "dense"."""
    change = dense(part(params, "dense"), statsconv(part(params, "conv"), x, training), training)
    return relu(add(x, change))


def classifier(params, x, training):
    """Lesson 7. From x (sets, n, C) to logits (sets, classes), through these layers, each with its part of `params`:

    1. statsconv "first"
    2. residual_block "block"
    3. dense "wide", and relu
    4. global_branch "pool"
    5. dense "hidden", and relu
    6. dense "last"
    """
    x = statsconv(part(params, "first"), x, training)
    x = residual_block(part(params, "block"), x, training)
    x = relu(dense(part(params, "wide"), x, training))
    x = global_branch(part(params, "pool"), x)
    x = relu(dense(part(params, "hidden"), x, training))
    return dense(part(params, "last"), x, training)


def segmenter(params, x, training):
    """Lesson 9. From x (sets, n, C) to logits (sets, n, classes), through these layers:

    1. statsconv "first"
    2. residual_block "block"
    3. dense "hidden", and relu
    4. dense "last"
    """
    x = statsconv(part(params, "first"), x, training)
    x = residual_block(part(params, "block"), x, training)
    x = relu(dense(part(params, "hidden"), x, training))
    return dense(part(params, "last"), x, training)
