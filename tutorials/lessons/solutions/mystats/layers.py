"""The ops that nets are made of.

An op returns its value and a function `backward`. That function takes the upstream gradient g, and returns a tuple with
one gradient for each of the op's arrays. In the docstrings, dx is short for the gradient of the loss at x.
"""

import numpy as np

from .tape import op


@op
def linear(x, W, b):
    """Lesson 4. y = x W + b, where x is shaped (..., inputs), W (inputs, outputs) and b (outputs,).

    Reshape x and g to two axes, so that each point is a row. Then dx = g W^T, dW = x^T g, and db is the sum of the
    rows of g. Give dx the shape of x again.
    """
    rows = x.reshape(-1, len(W))

    def backward(g):
        g = g.reshape(-1, len(b))
        return (g @ W.T).reshape(x.shape), rows.T @ g, g.sum(axis=0)

    return (rows @ W + b).reshape(*x.shape[:-1], -1), backward


@op
def relu(x):
    """Lesson 4. y = max(x, 0). Its slope is 1 where x > 0, and 0 everywhere else."""
    return np.maximum(x, 0), lambda g: (g * (x > 0),)


@op
def add(x1, x2):
    """Lesson 4. y = x1 + x2, for two arrays of the same shape."""
    return x1 + x2, lambda g: (g, g)


@op
def cross_entropy(z, *, labels):
    """Lesson 5. The logits z are shaped (..., classes), and the labels are whole numbers shaped (...).

    In each row, the probabilities are p = exp(z) / sum(exp(z)). The loss is the mean of -log p[label] over all the
    rows, and dz = g (p - one_hot(label)) / rows. The number of rows is labels.size.
    """
    z = z - z.max(axis=-1, keepdims=True)  # This changes no probability, and keeps exp from overflowing.
    log_p = z - np.log(np.exp(z).sum(axis=-1, keepdims=True))
    one_hot = np.eye(z.shape[-1], dtype=z.dtype)[labels]
    return -(one_hot * log_p).sum() / labels.size, lambda g: (g * (np.exp(log_p) - one_hot) / labels.size,)


def initialise(rng, inputs, outputs):
    """Lesson 5. Draw weights shaped (inputs, outputs) from `rng`, with the mean 0 and the variance 2 / inputs."""
    return rng.normal(0, np.sqrt(2 / inputs), (inputs, outputs))


@op
def mix(rows, w):
    """Lesson 6. y = sum_j w_j rows_j, where rows is shaped (sets, 9, C), w (9,) and y (sets, C)."""
    return w @ rows, lambda g: (w[:, None] * g[:, None], np.einsum("sjc,sc->j", rows, g))


@op
def beside(points, per_set):
    """Lesson 6. Give each point a copy of its set's row of per_set, after its own channels.

    points is shaped (sets, n, A), per_set (sets, B), and the result (sets, n, A + B).
    """
    own, copies = points.shape[2], per_set[:, None].repeat(points.shape[1], axis=1)
    return np.concatenate([points, copies], axis=2), lambda g: (g[..., :own], g[..., own:].sum(axis=1))


@op
def batch_norm(x, scale, shift, running, *, training):
    """Lesson 7. For each channel of x (..., C): sigma = sqrt(m2 + 1e-5), u = (x - m1) / sigma, y = scale u + shift.

    In training, m1 and m2 are the mean and the variance over all the rows of x, and
        dx = scale / sigma (g - mean(g) - u mean(g u)).
    Training also changes `running`, which is shaped (2, C), in place: running += 0.1 ([m1, m2] - running).

    In prediction, m1, m2 = running, and dx = scale / sigma g.

    In both, dscale = sum(g u) and dshift = sum(g), over the rows. The gradient at `running` is all zeros.
    """
    rows = x.reshape(-1, len(scale))
    m1, m2 = (rows.mean(axis=0), rows.var(axis=0)) if training else running
    if training:
        running += 0.1 * (np.stack([m1, m2]) - running)
    sigma = np.sqrt(m2 + 1e-5)
    u = (rows - m1) / sigma

    def backward(g):
        g = g.reshape(rows.shape)
        to_scale, to_shift = (g * u).sum(axis=0), g.sum(axis=0)
        if training:
            g = g - (to_shift + u * to_scale) / len(g)
        return (scale / sigma * g).reshape(x.shape), to_scale, to_shift, np.zeros_like(running)

    return (scale * u + shift).reshape(x.shape), backward


@op
def convolve(x, W, b):
    """Lesson 14. y[:, row, column] = b + sum_ij x[:, row + i, column + j] W[i, j], where i and j run from 0 to K - 1.

    x is shaped (images, height, width, C), the kernel W (K, K, C, outputs) and b (outputs,). The kernel must fit
    inside the image, so y is shaped (images, height - K + 1, width - K + 1, outputs).

    For each i and j, take the window of x that starts at row i and column j, and is as high and as wide as y. It goes
    through a linear layer with the weights W[i, j]. So dW[i, j] = window^T g, with a row for each pixel, and
    g W[i, j]^T is added to the same window of dx. db is the sum of the rows of g.
    """
    K, _, C, outputs = W.shape
    height, width = x.shape[1] - K + 1, x.shape[2] - K + 1
    windows = {(i, j): np.s_[:, i : i + height, j : j + width] for i in range(K) for j in range(K)}

    def backward(g):
        rows = g.reshape(-1, outputs)
        dx, dW = np.zeros_like(x), np.zeros_like(W)
        for (i, j), window in windows.items():
            dW[i, j] = x[window].reshape(-1, C).T @ rows
            dx[window] += g @ W[i, j].T  # The windows overlap, so a pixel's gradient is a sum.
        return dx, dW, rows.sum(axis=0)

    return b + sum(x[window] @ W[i, j] for (i, j), window in windows.items()), backward
