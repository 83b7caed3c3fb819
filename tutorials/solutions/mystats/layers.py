"""The ops that nets are made of. Each returns its value, and a backward that returns a tuple."""

import numpy as np

from .tape import op


@op
def linear(x, W, b):
    """Lesson 4. y = x W + b, for x (..., inputs), W (inputs, outputs) and b (outputs,).

    With every leading axis of x and G counted as rows: dx = G W^T, dW = x^T G, and db is the sum of G's rows.
    """
    rows = x.reshape(-1, len(W))

    def backward(g):
        g = g.reshape(-1, len(b))
        return (g @ W.T).reshape(x.shape), rows.T @ g, g.sum(axis=0)

    return (rows @ W + b).reshape(*x.shape[:-1], -1), backward


@op
def relu(x):
    """Lesson 4. y = max(x, 0). Its slope is 1 where x > 0, and elsewhere 0."""
    return np.maximum(x, 0), lambda g: (g * (x > 0),)


@op
def add(a, b):
    """Lesson 4. y = a + b, for two arrays of one shape."""
    return a + b, lambda g: (g, g)


@op
def cross_entropy(z, *, labels):
    """Lesson 5. z is (..., classes), and labels (...) are whole numbers. With p = exp(z) / sum(exp(z)) in each row,

    loss = the mean over all rows of -log p[label], and dz = g (p - one_hot(label)) / rows.
    """
    z = z - z.max(axis=-1, keepdims=True)  # This changes no probability, and keeps exp from overflowing.
    log_p = z - np.log(np.exp(z).sum(axis=-1, keepdims=True))
    true = np.eye(z.shape[-1], dtype=z.dtype)[labels]
    return -(true * log_p).sum() / labels.size, lambda g: (g * (np.exp(log_p) - true) / labels.size,)


def initialise(rng, inputs, outputs):
    """Lesson 5. Random weights (inputs, outputs) from `rng`, with mean 0 and variance 2 / inputs."""
    return rng.normal(0, np.sqrt(2 / inputs), (inputs, outputs))


@op
def mix(rows, w):
    """Lesson 6. y = sum_i w_i rows_i, from rows (sets, 9, C) and w (9,) to (sets, C)."""
    return w @ rows, lambda g: (w[:, None] * g[:, None], np.einsum("sic,sc->i", rows, g))


@op
def beside(points, per_set):
    """Lesson 6. Give each of the points (sets, n, A) its set's row of per_set (sets, B), as (sets, n, A + B)."""
    own, copies = points.shape[2], per_set[:, None].repeat(points.shape[1], axis=1)
    return np.concatenate([points, copies], axis=2), lambda g: (g[..., :own], g[..., own:].sum(axis=1))


@op
def batch_norm(x, scale, shift, running, *, training):
    """Lesson 7. y = scale u + shift, with u = (x - m) / s and s = sqrt(v + 1e-5), for each channel of x (..., C).

    In training, m and v are the mean and the variance over all rows, dx = scale / s (G - mean(G) - u mean(G u)), and
    `running` (2, C) is changed in place: running += 0.1 ([m, v] - running).
    Otherwise m, v = running, and dx = scale / s G.
    dscale = sum(G u), dshift = sum(G), and the gradient at `running` is zeros.
    """
    rows = x.reshape(-1, len(scale))
    m, v = (rows.mean(axis=0), rows.var(axis=0)) if training else running
    if training:
        running += 0.1 * (np.stack([m, v]) - running)
    s = np.sqrt(v + 1e-5)
    u = (rows - m) / s

    def backward(g):
        g = g.reshape(rows.shape)
        to_scale, to_shift = (g * u).sum(axis=0), g.sum(axis=0)
        if training:
            g = g - (to_shift + u * to_scale) / len(g)
        return (scale / s * g).reshape(x.shape), to_scale, to_shift, np.zeros_like(running)

    return (scale * u + shift).reshape(x.shape), backward
